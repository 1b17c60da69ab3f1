"""The steps whose waits a twin gets wrong: overall, at some hours, or in how they answer to a crowd.

Averages of whole visits can match while the wrong step is the bottleneck, and what-ifs depend on which one it is.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from flowtwin.clock import DAY, HOUR
from flowtwin.privacy import OTHER
from flowtwin.simulation.model import Model
from flowtwin.staffing.recovered_pool import PoolFindings
from flowtwin.twin.step_sums import DAY_PARTS, Gap, StepSums

CLEAR = 3.0  # standard errors, since every step is tested
CLEAR_BY_HOUR = 4.0  # since it is tested for each part of the day
# A gap is material if it passes all of these shares:
OF_FIGURE = 0.25  # of the wait, or of what the crowd adds
OF_SOJOURN = 0.12  # of the step's whole time
OF_STAY = 0.005  # of the mean stay
GROSS_OF_FIGURE = 0.5  # One figure is then twice the other.
GROSS_OF_STAY = 0.03
RECOVERED_RATIO = 1.5  # between a pool's simulated and recovered waits
MOST_ABSENCE = 0.3  # A pool that is short more often than this has too many on its roster.
OVERALL = ""
CROWD = "crowd"
ROSTER = "roster"


@dataclass(frozen=True)
class Mismatch:
    """Minutes of `waiting`, or else of the whole step. `aspect` is `OVERALL`, `CROWD`, or hours of arrival.

    One of a pool's `ROSTER` has no minutes. One that is `learned` is of the cases that the twin was fitted to.
    """

    step: str
    aspect: str
    waiting: bool
    observed: float
    simulated: float
    gross: bool
    learned: bool = False

    @property
    def size(self) -> float:
        return abs(self.simulated - self.observed)

    @property
    def subject(self) -> str:
        if self.aspect == ROSTER:
            return f'the roster of "{self.step}"'
        what = f'the wait for "{self.step}"' if self.waiting else f'the time that "{self.step}" takes'
        if self.aspect == CROWD:
            return f"what busy spells do to {what}"
        return f"{what} for those who arrive {self.aspect}" if self.aspect else what

    def __str__(self) -> str:
        if self.aspect == ROSTER:
            return (
                f'The log does not bear out the roster of "{self.step}". The twin makes up for that with other habits, '
                "so it can match the past and still misjudge one server more or less. Check who was really on duty."
            )
        sign = "+" if self.aspect == CROWD else ""
        log = "the log that it learned from" if self.learned else "the log"
        figures = f"{self.simulated:{sign},.1f} minutes in the twin, against {self.observed:{sign},.1f} in {log}"
        sentence = f"It does not match {self.subject}: {figures}."
        if self.aspect == CROWD and not self.waiting and self.observed > self.simulated:
            return (
                f"{sentence} That step may have a limit that the twin lacks: give its staff or beds a pool in a roster."
            )
        return sentence


def step_mismatches(model: Model, sums: StepSums) -> tuple[Mismatch, ...]:
    steps = (name for name in model.activities if name not in (OTHER, *model.options.left))
    return merged(mismatch for name in steps for mismatch in _of_step(model, sums, name))


def pool_mismatches(model: Model, sums: StepSums, findings: dict[str, PoolFindings]) -> Iterator[Mismatch]:
    """The pools whose roster is in doubt, or whose simulated wait is far from the recovered one, whatever the noise."""
    for queue in model.queues:
        if findings[queue.name].contradictions or queue.absence > MOST_ABSENCE:
            yield Mismatch(queue.name, ROSTER, True, 0.0, 0.0, gross=False)
        if queue.work or any(model.pooled_activities.count(name) > 1 for name in queue.activities):
            continue  # No start of its own is recovered.
        activities = [model.activities.index(name) for name in queue.activities]
        gap = sums.overall(activities)
        simulated = gap.simulated - sums.service(activities)
        recovered = findings[queue.name].wait_mean
        less, more = sorted((simulated, recovered))
        # The recovered wait is of the whole log, so the sojourns of the weeks that count must differ too.
        if more > RECOVERED_RATIO * less and min(more - less, 2 * gap.size) > OF_SOJOURN / 2 * gap.observed:
            gross = more > 2 * less and (more - less) * sums.share_of_stay(activities) > GROSS_OF_STAY
            yield Mismatch(queue.name, OVERALL, True, recovered, simulated, gross)


def merged(mismatches: Iterable[Mismatch]) -> tuple[Mismatch, ...]:
    """The gross ones first, and then the larger. Of the gaps in one step's level, only the worst."""
    worst: dict[tuple[str, str], Mismatch] = {}
    for each in sorted(mismatches, key=lambda each: (not each.gross, -each.size)):
        kind = each.aspect if each.aspect in (CROWD, ROSTER) else OVERALL
        worst.setdefault((each.step, kind), each)
    return tuple(worst.values())


def _of_step(model: Model, sums: StepSums, name: str) -> Iterator[Mismatch]:
    activity = [model.activities.index(name)]
    waiting = name in model.waiting_activities
    service = sums.service(activity)
    overall = sums.overall(activity)

    def judged(aspect: str, gap: Gap, less: float, share_of_cases: float) -> Iterator[Mismatch]:
        observed = gap.observed - less
        simulated = gap.simulated - less
        of_figure = gap.size / max(abs(observed), abs(simulated), 1e-9)
        of_stay = gap.size * sums.share_of_stay(activity) * share_of_cases
        material = gap.size > OF_SOJOURN * overall.observed and of_stay > OF_STAY
        is_clear = gap.beyond(CLEAR if aspect in (OVERALL, CROWD) else CLEAR_BY_HOUR) > 0
        if is_clear and material and (of_figure > OF_FIGURE or not (waiting or aspect == CROWD)):
            gross = of_figure > GROSS_OF_FIGURE and of_stay > GROSS_OF_STAY
            yield Mismatch(name, aspect, waiting, observed if aspect == CROWD else max(observed, 0), simulated, gross)

    yield from judged(CROWD, sums.by_crowd(activity), 0.0, 1.0)
    if off_throughout := list(judged(OVERALL, overall, service, 1.0)):
        yield from off_throughout
        return
    hours = DAY // HOUR // DAY_PARTS
    for part, gap in enumerate(sums.by_day_part(activity)):
        yield from judged(f"{part * hours:02}:00-{(part + 1) * hours:02}:00", gap, service, 1 / DAY_PARTS)
