"""A long search of the true department for the cheapest plan that meets its targets.

Each count of shifts keeps its best placing so far. The cheapest plan among these sets a price, and the placings are
improved at the most beds that would beat that price. Rounds use ever more replications, which all plans share.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from math import ceil

import numpy as np

from generated import department as d
from generated import plans
from generated.department import Department
from generated.plans import SHIFT_HOURS, Plan
from generated.queues import OverloadError
from generated.truth import Stream, generator

TARGET_SHARE = 0.8  # of today's 90th percentile of TPIA
LEFT_ALLOWANCE = 0.005  # over today's share who leave
AMPLE_PLAN = Plan(120, (0, 8, 16) * 15)
AMPLE_MARGIN = 1.1  # on what ample staff give, where they miss the target

CHECK_REPLICATIONS = 600
ROUNDS = (16, 48, 96)  # replications
SEARCH_VISITS = 42_000_000  # simulated in all, which takes about a minute
FIRST_LOOK = 4  # replications, before which no plan is dropped
NEAR_STRAIN = 1.12  # A challenger within this is worth fresh starts.
SHAKEN_MOVES = 3
MOST_RESTARTS = 100  # A small department's placings can all be known before the visits are spent.
SHIFT_COUNTS = 9  # that are tried, from the fewest with any hope
BED_COUNTS = 30
HOPELESS_STRAIN = 1.4  # Moving the shifts of a fitted placing gains less than this.
CHECKED_STRAIN = 1.06  # The search's own replications may be this unlucky.
MOVES_HOURS = (1, -1, 2, -2, 4, -4, 8, -8)


@dataclass(frozen=True)
class Targets:
    tpia_p90: int
    left_share: float


class Trials:
    """Plans' KPIs over their targets, in shared replications. A plan's strain is the larger of the two means."""

    def __init__(self, department: Department, targets: Targets, stream: Stream):
        self.department = department
        self.targets = targets
        self.visits = 0
        self._ratios = {}
        self._draw = lambda index: plans.draw_weeks(department, stream, index)
        if stream == Stream.PLAN_SEARCH:
            self._draw = cache(self._draw)

    def ratios(self, plan: Plan, replications: int) -> np.ndarray:
        """Of shape (replications, targets)."""
        known = self._ratios.setdefault((plan.beds, plan.physicians_by_hour), [])
        department = plan.staffing(self.department)
        known += [self._run(department, index) for index in range(len(known), replications)]
        return np.array(known[:replications])

    def _run(self, department: Department, index: int) -> tuple[float, float]:
        replication = replace(self._draw(index), department=department)
        self.visits += len(replication.arrivals.time)
        try:
            kpis = plans.scored_kpis(replication)
        except OverloadError:
            return (100.0, 100.0)  # far past any target, but finite, so that differences exist
        return (kpis["tpia_p90"] / self.targets.tpia_p90, kpis["left_share"] / self.targets.left_share)

    def strain(self, plan: Plan, replications: int) -> float:
        return self.ratios(plan, replications).mean(axis=0).max()

    def meets(self, plan: Plan, replications: int, strain: float = 1.0) -> bool:
        """A plan that misses by four standard errors is dropped early."""
        for count in _stages(replications):
            ratios = self.ratios(plan, count)
            if (ratios.mean(axis=0) - 4 * _standard_error(ratios)).max() > strain:
                return False
        return self.strain(plan, replications) <= strain

    def beats(self, plan: Plan, rival: Plan, replications: int) -> bool:
        """A plan that falls behind is dropped early, and one must win by more than its luck."""
        level = self.ratios(rival, replications).mean(axis=0)
        for count in _stages(replications):
            change = self.ratios(plan, count) - self.ratios(rival, count)
            doubt = _standard_error(change)
            if (level + change.mean(axis=0) - doubt).max() >= level.max():
                return False
        return (level + change.mean(axis=0) + doubt / 2).max() < level.max()


def _stages(replications: int) -> Iterator[int]:
    count = FIRST_LOOK
    while count < replications:
        yield count
        count *= 2
    yield replications


def _standard_error(samples: np.ndarray) -> np.ndarray:
    return samples.std(axis=0, ddof=1) / np.sqrt(len(samples))


def _covering(beds: int, placings: list[list[int]]) -> list[Plan]:
    """The distinct plans that leave no hour without a physician."""
    candidates = dict.fromkeys(Plan(beds, tuple(sorted(start % 24 for start in starts))) for starts in placings)
    return [plan for plan in candidates if min(plan.physicians_by_hour) > 0]


def _moved(plan: Plan) -> list[Plan]:
    """With one shift moved, and then with a shift and its relief, or all shifts, moved by an hour."""
    starts = plan.shift_starts
    placings = []
    for hours, index in product(MOVES_HOURS, range(len(starts))):
        placings.append([*starts[:index], starts[index] + hours, *starts[index + 1 :]])
    for hours, start in product((1, -1), starts):
        if (relief := (start + SHIFT_HOURS) % 24) in starts:
            others = list(starts)
            others.remove(start)
            others.remove(relief)
            placings.append([*others, start + hours, relief + hours])
    placings += [[start + hours for start in starts] for hours in (1, -1)]
    return _covering(plan.beds, placings)


def _fitted(beds: int, shifts: int, profile: np.ndarray) -> Plan:
    """A placing whose physicians follow the profile, by least squares."""
    wanted = profile / profile.sum() * shifts * SHIFT_HOURS

    def misfit(plan: Plan) -> float:
        return ((plan.physicians_by_hour - wanted) ** 2 / wanted).sum()

    plan = Plan(beds, tuple(sorted(index * SHIFT_HOURS % 24 for index in range(shifts))))
    while misfit(best := min(_moved(plan), key=misfit)) < misfit(plan):
        plan = best
    return plan


class Search:
    def __init__(self, department: Department, targets: Targets):
        self.trials = Trials(department, targets, Stream.PLAN_SEARCH)
        self.rng = generator(department, Stream.PLAN_MOVES)
        self.todays_beds = max(department.beds.pool.servers_by_hour)
        self.fewest_beds = self._fewest_beds()
        fewest_shifts = self._fewest_shifts()
        counts = range(fewest_shifts, fewest_shifts + SHIFT_COUNTS)
        self.placings = {shifts: self._first_plan(shifts, self.todays_beds + 2).shift_starts for shifts in counts}

    def _fewest_beds(self) -> int:
        """With any hope, given ample physicians."""
        beds = self.todays_beds
        while beds > 1 and self.trials.meets(replace(AMPLE_PLAN, beds=beds - 1), ROUNDS[0], strain=1.2):
            beds -= 1
        return beds

    def _fewest_shifts(self) -> int:
        """With any hope. Ample beds can lengthen the waits, as fewer leave, so today's are tried too."""
        shifts = ceil(sum(self.trials.department.pools[d.PHYSICIANS].servers_by_hour) / SHIFT_HOURS) + 1
        while shifts > 24 // SHIFT_HOURS:
            plan = self._first_plan(shifts - 1, self.todays_beds)
            candidates = (plan, replace(plan, beds=AMPLE_PLAN.beds))
            if not any(self.trials.meets(candidate, ROUNDS[0], HOPELESS_STRAIN) for candidate in candidates):
                break
            shifts -= 1
        return shifts

    def _first_plan(self, shifts: int, beds: int) -> Plan:
        """The best of a few placings that follow the arrivals, later and flatter by various amounts."""
        arrivals = np.array(self.trials.department.demand.hourly_profile)
        profiles = [np.roll(arrivals, lag) ** power for lag, power in product((1, 2, 0), (0.7, 1.0))]
        return self._best([_fitted(beds, shifts, profile) for profile in profiles], ROUNDS[0])

    def _best(self, candidates: list[Plan], replications: int) -> Plan:
        best = candidates[0]
        for plan in candidates[1:]:
            if self.trials.beats(plan, best, replications):
                best = plan
        return best

    def by_cost(self) -> list[Plan]:
        counts = range(self.fewest_beds, self.fewest_beds + BED_COUNTS)
        candidates = [Plan(beds, starts) for beds in counts for starts in self.placings.values()]
        return sorted(candidates, key=lambda plan: plan.cost_a_week)

    def _challengers(self, replications: int) -> list[Plan]:
        """For each count of shifts, the best plan that is cheaper than any that meets the targets. Nearest first."""
        cheaper = {}
        for plan in self.by_cost():
            if self.trials.meets(plan, replications):
                break
            if self.trials.meets(plan, ROUNDS[0], HOPELESS_STRAIN):
                cheaper.setdefault(plan.shift_starts, []).append(plan)
        challengers = [self._best(candidates[::-1], replications) for candidates in cheaper.values()]
        return sorted(challengers, key=lambda plan: self.trials.strain(plan, replications))

    def _borrowed(self, plan: Plan) -> list[Plan]:
        """The placings with a shift more or fewer, brought to the plan's count."""
        shifts = len(plan.shift_starts)
        placings = []
        if more := self.placings.get(shifts + 1):
            placings += [[*more[:index], *more[index + 1 :]] for index in range(len(more))]
        if fewer := self.placings.get(shifts - 1):
            placings += [[*fewer, start] for start in range(0, 24, 2)]
        return _covering(plan.beds, placings)

    def _improved(self, plan: Plan, replications: int, visits: float) -> Plan:
        tried = set()
        while self.trials.visits < visits:
            untried = [move for move in _moved(plan) if _difference(move, plan) not in tried]
            if not untried:
                break
            if self.trials.beats(untried[0], plan, replications):
                plan = untried[0]
            else:
                tried.add(_difference(untried[0], plan))
        return plan

    def improve(self, replications: int, visits: float) -> None:
        """Until no challenger's placing gets better, or so many visits have been simulated."""
        settled = set()
        while self.trials.visits < visits:
            unsettled = [plan for plan in self._challengers(replications) if plan not in settled]
            if not unsettled:
                return
            # Those that have had the fewest turns go first, so that one count of shifts does not take the round.
            turns = [len(plan.shift_starts) for plan in settled]
            challenger = min(unsettled, key=lambda plan: turns.count(len(plan.shift_starts)))
            plan = self._best([challenger, *self._borrowed(challenger)], replications)
            plan = self._improved(plan, replications, visits)
            self.placings[len(plan.shift_starts)] = plan.shift_starts
            settled.add(plan)

    def restart(self, replications: int, visits: float) -> None:
        """Shake the nearest challengers out of their local optima, until so many visits have been simulated."""
        for _ in range(MOST_RESTARTS):
            challengers = self._challengers(replications)
            if self.trials.visits >= visits or not challengers:
                return
            near = [plan for plan in challengers if self.trials.strain(plan, replications) < NEAR_STRAIN]
            challenger = plan = self._any(near or challengers[:1])
            for _ in range(SHAKEN_MOVES):
                plan = self._any(_moved(plan))
            plan = self._improved(plan, ROUNDS[0], visits)
            if self.trials.beats(plan, challenger, replications):
                self.placings[len(plan.shift_starts)] = plan.shift_starts

    def _any(self, candidates: list[Plan]) -> Plan:
        return candidates[self.rng.integers(len(candidates))]


def _difference(plan: Plan, other: Plan) -> tuple[int, ...]:
    return tuple(np.subtract(plan.physicians_by_hour, other.physicians_by_hour))


def cheapest_plan(department: Department, targets: Targets) -> Plan:
    search = Search(department, targets)
    few, more, most = ROUNDS
    search.improve(few, 0.4 * SEARCH_VISITS)
    search.restart(more, 0.7 * SEARCH_VISITS)
    search.improve(more, 0.85 * SEARCH_VISITS)
    search.improve(most, SEARCH_VISITS)
    check = Trials(department, targets, Stream.PLAN_CHECK)
    for plan in search.by_cost():
        if search.trials.meets(plan, most, CHECKED_STRAIN) and check.meets(plan, CHECK_REPLICATIONS):
            return plan
    raise ValueError(f"No plan that was tried for department {department.number} meets {targets}.")


def _targets(department: Department, today: dict[str, float]) -> Targets:
    minutes = round(TARGET_SHARE * today["tpia_p90"])
    ample = plans.checked_kpis(AMPLE_PLAN.staffing(department), ROUNDS[0])["tpia_p90"]
    if ample > minutes:
        minutes = ceil(AMPLE_MARGIN * ample)
    return Targets(minutes, round(today["left_share"] + LEFT_ALLOWANCE, 4))


def best_plan(department: Department) -> dict:
    """The targets, today's figures, and the cheapest plan with its figures, as they are written to a file."""
    today = plans.checked_kpis(department, CHECK_REPLICATIONS)
    targets = _targets(department, today)
    plan = cheapest_plan(department, targets)
    return {
        "target": f"tpia_p90 <= {targets.tpia_p90}",
        "tpia_p90_cap": targets.tpia_p90,
        "left_cap": targets.left_share,
        "todays_cost": plans.todays_cost(department),
        "todays_kpis": today,
        "beds": plan.beds,
        "shift_starts": plan.shift_starts,
        "physicians_by_hour": plan.physicians_by_hour,
        "cost_a_week": plan.cost_a_week,
        "confirmed_replications": CHECK_REPLICATIONS,
        "confirmed_kpis": plans.checked_kpis(plan.staffing(department), CHECK_REPLICATIONS),
    }
