"""What an analyst should know about a fit before relying on it."""

from collections.abc import Iterator

from flowtwin.errors import listing
from flowtwin.logs.doubts import doubts
from flowtwin.privacy import spelled_count
from flowtwin.staffing.calibration import PoolCalibration
from flowtwin.staffing.pool_notes import learned_of
from flowtwin.staffing.recovered_pool import PoolFindings
from flowtwin.twin.training_data import TrainingData
from flowtwin.twin.uncertainty import arrivals_error

FEW_CASES = 2000  # With fewer, the policy's own errors are large, and the variants hold those only roughly.
LOOSE_ARRIVALS = 0.03  # the half-width of the interval of their rate
CLEAR_MISFIT = 3  # Beyond it, a pool works in some way that the model lacks.
LATE_SHARE = 0.1  # of the service time
OFF_BY = 0.1  # of the mean stay
MATERIAL_UNLEARNED = 0.01  # of the cases. The last few of any log come too late to learn from.
UNNAMED = (
    "Neither --seen nor --left was given. If some cases give up waiting, name that activity with --left: otherwise "
    "nobody in the twin gives up in a longer queue, and it overstates what staffing changes do."
)
NO_ANSWER_TO_LOAD = (
    "The log does not show that crowds slow cases down, so in this twin more arrivals change no one's wait."
)


def fit_notes(data: TrainingData, stay_ratio: float) -> Iterator[str]:
    log = data.log
    learned = int(data.learned.sum())
    if set_aside := len(log.set_aside):
        yield f"Rows of the log that were set aside: {spelled_count(set_aside)}. The inspect command lists them."
    offered = int(data.part.sum())
    if (unlearned := offered - learned) > MATERIAL_UNLEARNED * offered or not log.whole[data.part].all():
        yield (
            f"Cases that were not learned from: {spelled_count(unlearned)}. They are cut off, or came so late that "
            "the log could hold only the quick ones whole."
        )
    yield from (note.shareable for note in doubts(log))
    if data.study and not (log.options.seen or log.options.left):
        yield UNNAMED
    if learned < FEW_CASES:
        yield f"The twin learned from only {learned:,} cases, so its intervals are wide, and less sure themselves."
    if (reach := 2 * arrivals_error(data)) > LOOSE_ARRIVALS:
        yield (
            f"Given its length and how its days differ, the log fixes the rate of arrivals only to within {reach:.1%}. "
            "A queue multiplies that, which widens every interval. A longer log would narrow them."
        )
    for what, recency in (("Stays or routes", data.recency), ("Arrivals", data.arrival_recency)):
        if recency.half_life_weeks:
            yield (
                f"{what} in recent weeks differ from older ones, so the twin leans on them: a week counts half after "
                f"{recency.half_life_weeks:g} weeks, which forecast the log's own weeks best."
            )
    if rounds := data.timetable.rounds:
        yield f"Many steps of {listing(rounds)} end at set times of day, and they do so in the twin too."
    if wards := data.timetable.wards:
        yield f"Steps of {listing(wards)} end more readily at some hours, as boarding does, and so they do in the twin."
    if data.timetable.opening:
        yield "Work all but stops for part of the week, so steps outside a pool pause in those hours."
    if abs(stay_ratio - 1) > OFF_BY:
        yield f"On the arrivals that it learned from, the twin's mean stay is off by {stay_ratio - 1:+.0%}."
    for names in log.options.parallel or ():
        yield f"{listing(names)} run side by side: what follows them waits for the slowest."
    if data.study:
        for name, pool in data.study.recovered.items():
            yield from learned_of(pool)
            yield from _pool_notes(name, pool.findings)
            yield from _calibration_notes(name, pool.calibration)
            if (late := -pool.calibration.habits.turnaround.minutes) > LATE_SHARE * pool.findings.service_mean:
                yield f'Steps of "{name}" seem to be recorded about {late:.1f} minutes after the staff have moved on.'


def _calibration_notes(name: str, calibration: PoolCalibration) -> Iterator[str]:
    if calibration.open_questions:
        yield (
            f'The log is too short, or "{name}" too seldom have a queue, to show '
            f"{', or '.join(calibration.open_questions)}. The intervals allow for that."
        )
    if calibration.misfit > CLEAR_MISFIT:
        yield (
            f'"{name}" may work in some way that the twin has no rule for, such as handovers, or steps '
            "that are recorded in batches. The intervals are wider for that."
        )


def _pool_notes(name: str, pool: PoolFindings) -> Iterator[str]:
    yield from (f"The log contradicts the roster for {found}." for found in pool.contradictions)
    if pool.turnaround > pool.service_mean:
        yield (
            f'"{name}" spend more time between steps ({pool.turnaround:.1f} minutes) than on them '
            f"({pool.service_mean:.1f}). If the roster counts staff who do other work, one more will help more "
            "than the twin says."
        )
