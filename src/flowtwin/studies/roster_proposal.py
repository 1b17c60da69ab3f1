"""What should we do: the roster with the fewest hours that meets the targets, or the best use of a budget."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pandas as pd

from flowtwin.clock import HOUR
from flowtwin.display import shown
from flowtwin.errors import InputError, within
from flowtwin.logs.kpis import TARGET_STAY_MINUTES, TargetStays
from flowtwin.logs.names import find_name
from flowtwin.progress import Progress, labelled, silent
from flowtwin.scenarios import BASELINE, Capacity, Scenario
from flowtwin.simulation.execution import Workers
from flowtwin.simulation.summary import Summary, kpi_names, pool_kpi
from flowtwin.staffing.roster_file import roster_frame
from flowtwin.studies.design import MOST_REPLICATIONS, StudyDesign, design_study
from flowtwin.studies.intervals import Reach, interval
from flowtwin.studies.replicating import Outputs, simulate_all
from flowtwin.studies.roster_search import OVERLOADED_MISS, RosterSearch
from flowtwin.studies.shift_patterns import Cover, ShiftPatterns
from flowtwin.studies.study import Study
from flowtwin.studies.targets import Target, checked_stays
from flowtwin.studies.whatif import run
from flowtwin.twin.twin import Twin

SEARCH_REPLICATIONS = 6
CASES_PER_ROUND = 200_000  # sets how many placings a round of the search tries
LEAVING_SLACK = 0.005
MOST_CONFIRMATIONS = 4
CLOSE_CALL_FACTOR = 3
ONE_SIDED = 0.83  # of the half-width of a 95% interval: a target is then met with 95% confidence
MOST_SHIFTS = 2000
PROPOSED = "proposed"


@dataclass(frozen=True)
class Proposal:
    """`study` sets the proposal beside today's roster, on seeds that the search never saw.

    If no roster for the pool meets the targets, there are no `starts`, and the study shows what unlimited staff do.
    `trade_off` has the best placing that was tried for each number of hours a day, on the search's own seeds.
    """

    pool: str
    targets: tuple[Target, ...]
    met: bool
    shift_hours: int
    starts: tuple[int, ...]
    today_hours: float
    study: Study
    trade_off: pd.DataFrame
    budget_hours: float | None = None

    @property
    def hours(self) -> int:
        """Staff hours a day."""
        return len(self.starts) * self.shift_hours

    @property
    def shifts(self) -> pd.DataFrame:
        """`from`, `until` and `staff`."""
        hours, staff = np.unique(np.array(self.starts, dtype=int), return_counts=True)
        ends = [(hour + self.shift_hours) % 24 or 24 for hour in hours]
        return pd.DataFrame(
            {
                "from": [f"{hour:02}:00" for hour in hours],
                "until": [f"{hour:02}:00" for hour in ends],
                "staff": staff,
            }
        )

    @property
    def roster(self) -> pd.DataFrame | None:
        """The whole roster, in the format of a roster file."""
        roster = self.study.twin.conditions(self.study.scenarios[1].scenario).roster
        return roster_frame(roster) if self.starts and roster else None

    def _repr_html_(self) -> str:
        results = self.study.results
        targets = " and ".join(map(str, self.targets))
        verdict = f"{self.hours} hours a day, against {self.today_hours:.4g} today, {'' if self.met else 'do not '}meet"
        title = f"{self.pool}: {verdict if self.starts else 'no roster meets'} {targets}"
        judged = results[results["kpi"].isin([target.kpi for target in self.targets])]
        return shown(self.shifts, judged, title=title, notes=self.study.scenarios[1].warnings)


def staff(
    twin: Twin,
    pool: str,
    targets: Sequence[str],
    *,
    hours: float | None = None,
    shift_hours: int = 8,
    min_cover: int = 1,
    max_left_share: float | None = None,
    target_stay_minutes: TargetStays = TARGET_STAY_MINUTES,
    days: int | None = None,
    replications: int = 20,
    seed: int = 0,
    workers: Workers = Workers(),
    progress: Progress = silent,
) -> Proposal:
    """Find one daily pattern of shifts for a pool. With a budget of `hours` a day, place those as well as possible.

    No more may leave unseen than `max_left_share`, which is by default today's share plus half a point.
    """
    target_stay_minutes = checked_stays(target_stay_minutes)
    pool, wanted = _checked(twin, pool, [targets] if isinstance(targets, str) else targets, target_stay_minutes)
    within("--shift", shift_hours, 1, 24)
    within("--min-cover", min_cover, 0, 100)
    within("--max-left", max_left_share or 0, 0, 1)
    least_hours = max(math.ceil(24 * min_cover / shift_hours), 1) * shift_hours
    within("--hours", least_hours if hours is None else hours, least_hours, MOST_SHIFTS * shift_hours)
    confirmation = design_study(twin.current, days, None, replications, seed)
    outputs = Outputs(target_stay_minutes)
    # No --seed reaches the search's streams, so the confirmation is always on new ones.
    search_design = replace(confirmation, replications=SEARCH_REPLICATIONS, seed=seed + 2**32)
    today = twin.conditions(BASELINE)
    (usual,) = simulate_all(twin.current, [today], search_design, outputs, workers, labelled(progress, "today"))
    left = np.mean([summary.profile.kpis["left_share"] for summary in usual])
    if max_left_share is None:
        max_left_share = min(round(left + LEAVING_SLACK, 4), 1.0)
    cap = Target("left_share", max_left_share)
    shifts = _shifts(twin, pool, usual, shift_hours, min_cover)
    search = RosterSearch(
        model=twin.current,
        today=today,
        pool=pool,
        shifts=shifts,
        targets=wanted,
        cap=cap,
        design=search_design,
        breadth=_breadth(twin, search_design),
        outputs=outputs,
        workers=workers,
        progress=progress,
    )
    ample = (max(math.ceil(3 * shifts.load.max()) + 4, min_cover),) * 24
    (unlimited,) = simulate_all(twin.current, [search.conditions(ample)], search_design, outputs, workers, silent)
    count = int(hours // shift_hours) if hours else None
    if count is None and search.judge(np.array([]), unlimited).miss <= 0:
        count = search.fewest(math.ceil(sum(ample) / shift_hours))
    starts: tuple[int, ...]
    if count is None:
        starts = ()
        study = _confirm(twin, search, "unlimited staff", ample, confirmation, progress)
        met = False
    else:
        attempts = 1 if hours else MOST_CONFIRMATIONS
        starts, study, met = _confirmed(twin, search, count, confirmation, attempts, progress)
    assert today.roster
    today_week = next(each.week for each in today.roster.pools if each.name == pool)
    today_hours = float(today_week.sum()) / 7 / HOUR
    return Proposal(
        pool=pool,
        targets=(*wanted, cap) if twin.options.left else tuple(wanted),
        met=met,
        shift_hours=shift_hours,
        starts=starts,
        today_hours=today_hours,
        study=study,
        trade_off=_trade_off(search, today_hours, usual),
        budget_hours=hours,
    )


def _checked(twin: Twin, pool: str, targets: Sequence[str], stays: TargetStays) -> tuple[str, list[Target]]:
    if twin.roster is None:
        raise InputError(
            "This twin was fitted without a roster, and knows nothing of staff. Fit it with --roster FILE."
        )
    pool = find_name(pool, [each.name for each in twin.roster.pools], "pool", "--pool")
    if not targets:
        raise InputError("Give at least one --target, like 'tpia_p90<=60'.")
    return pool, [Target.parse(text, kpi_names(twin.current, stays)) for text in targets]


def _shifts(twin: Twin, pool: str, usual: Sequence[Summary], length: int, min_cover: int) -> ShiftPatterns:
    load = np.mean([summary.profile.by_hour[pool_kpi("offered_load", pool)] for summary in usual], axis=0)
    found = twin.record.pools[pool]
    staffing = twin.current.staffing
    assert staffing
    own = next(queue for queue in staffing.queues if queue.name == pool)
    hazards = [patience.hazard[-1] for patience in staffing.patience if patience.is_for(own)]
    leaving = max((float(np.median(hazard)) for hazard in hazards), default=0.0)
    return ShiftPatterns(
        length=length,
        min_cover=min_cover,
        load=np.nan_to_num(load),
        busy_minutes=max(found.service_mean + found.turnaround, 1e-3),
        leaving_per_minute=leaving,
    )


def _breadth(twin: Twin, search_design: StudyDesign) -> int:
    cases = (
        twin.current.arrivals.per_day * (search_design.days + search_design.warm_up_days) * search_design.replications
    )
    return int(np.clip(CASES_PER_ROUND // cases, 4, 40))


def _confirmed(
    twin: Twin, search: RosterSearch, count: int, confirmation: StudyDesign, attempts: int, progress: Progress
) -> tuple[tuple[int, ...], Study, bool]:
    """The winner of a search has had luck on its side. If it fails on fresh seeds, it gets one more shift."""
    for attempt in range(attempts):
        starts = search.polished(count + attempt).starts
        again = replace(confirmation, seed=(confirmation.seed + attempt) % 2**32)
        study = _confirm(twin, search, PROPOSED, search.shifts.cover(starts), again, progress)
        if _meets(study, search, margin=0) and not _meets(study, search) and _is_noisy(study, search):
            # Too close to call. More replications cost less than a shift that is not needed.
            again = replace(again, replications=min(CLOSE_CALL_FACTOR * again.replications, MOST_REPLICATIONS))
            study = _confirm(twin, search, PROPOSED, search.shifts.cover(starts), again, progress)
        if met := _meets(study, search):
            break
    search.sample(range(max(len(starts) - 2, search.shifts.fewest), len(starts) + 3))
    return tuple(sorted(starts.tolist())), study, met


def _confirm(
    twin: Twin, search: RosterSearch, name: str, cover: Cover, confirmation: StudyDesign, progress: Progress
) -> Study:
    changes = np.append(np.flatnonzero(np.diff(cover, prepend=-1)), 24)
    tables = []
    for start, end in pairwise(changes):
        hours = f"{start:02}:00-{end:02}:00"
        tables.append(Capacity(pool=search.pool, servers=cover[start], hours=hours))
    return run(
        twin,
        [Scenario(name, capacity=tables)],
        days=confirmation.days,
        replications=confirmation.replications,
        seed=confirmation.seed,
        target_stay_minutes=search.outputs.target_stay_minutes,
        workers=search.workers,
        progress=labelled(progress, "on fresh seeds"),
    )


def _meets(study: Study, search: RosterSearch, margin: float = ONE_SIDED) -> bool:
    """With that share of each interval to spare. The cap on leaving is held to the twin's own share."""
    result = study.scenarios[1]

    def is_met(target: Target) -> bool:
        values, fit_errors = result.samples(target.kpi)
        reach = Reach.of(values, fit_errors * (target is not search.cap))
        spare = margin * reach.whole if len(values) > 1 else 0.0
        return bool(target.miss(interval(values).mean + np.array([-spare, spare])).max() <= 0)

    return search.pool not in result.overloaded_pools and all(map(is_met, (*search.targets, search.cap)))


def _is_noisy(study: Study, search: RosterSearch) -> bool:
    """Whether more replications would narrow the interval of some target by much."""
    reaches = [study.scenarios[1].reach(target.kpi) for target in search.targets]
    return any(reach.noise > reach.fit for reach in reaches)


def _trade_off(search: RosterSearch, today_hours: float, usual: Sequence[Summary]) -> pd.DataFrame:
    counts = {len(candidate.starts) for candidate in search.tried.values()}
    best = (search.best(count) for count in sorted(counts))
    rows = [("today", today_hours, search.judge(np.array([]), usual))]
    rows += [("shifts", len(candidate.starts) * search.shifts.length, candidate) for candidate in best]
    return pd.DataFrame(
        {
            "roster": name,
            "hours": hours,
            "meets": each.miss <= 0,
            "overloaded": each.miss >= OVERLOADED_MISS,
            **each.kpis.mean(),
        }
        for name, hours, each in rows
    )
