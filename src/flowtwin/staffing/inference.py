"""Finds the limits that a log shows and its roster leaves out, so that nothing which answers to load is frozen."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components

from flowtwin.arrays import Floats, Ints
from flowtwin.clock import DAY, HOUR, WEEK, minute_of_week
from flowtwin.logs.eventlog import EventLog
from flowtwin.privacy import OTHER
from flowtwin.staffing.holds import first_in_hold, last_rows_of_holds, takings
from flowtwin.staffing.inferred_servers import beds_by_hour, staff_by_hour
from flowtwin.staffing.patience import PATIENT
from flowtwin.staffing.pool_steps import JUST_BEFORE, QUIET_SHARE, PoolSteps, StaffedPool
from flowtwin.staffing.roster import PoolRoster
from flowtwin.staffing.unstamped_beds import first_cleaning, swept_beds, waiting_to_go
from flowtwin.state.occupancy import present_at

LEAST_STEPS = 300
MOST_CASES = 60_000  # the latest
MOST_ACTIVITIES = 30  # the commonest
ALIKE_HOURS = 2  # Steps are compared within these, since busy hours have more staff.
CLEAR = 6.0  # standard errors of steps that are taken as independent, which they are not
LEAST_ELASTICITY = 0.1  # percent longer for each percent more cases in the step
LEAST_SHARED_ELASTICITY = 0.03  # the same, for cases in another step
LEAST_SHARE_OF_STAY = 0.005  # that is spent waiting there
LONGEST_STEP = 4 * HOUR  # in quiet times. Staff do not keep to one patient for longer.


@dataclass(frozen=True)
class _Passage:
    """The steps of one activity. `hour` tells which are compared with each other."""

    name: str
    ready: Floats
    done: Floats
    hour: Ints

    def present(self, at: "_Passage") -> Ints:
        return present_at(at.ready - JUST_BEFORE, self.ready, self.done)

    def unusual(self, values: Floats | Ints) -> Floats:
        series = pd.Series(values, dtype=float)
        return (series - series.groupby(self.hour).transform("mean")).to_numpy()

    @property
    def sojourn(self) -> Floats:
        return self.done - self.ready


def inferred_pools(log: EventLog, rostered: tuple[PoolRoster, ...] = ()) -> tuple[PoolRoster, ...]:
    """Beds, if the count of cases beyond some step has a ceiling, and staff for the other steps that have a queue."""
    log = log.select(np.arange(len(log.cases)) >= len(log.cases) - MOST_CASES) if len(log.cases) > MOST_CASES else log
    names = {pool.name for pool in rostered}
    pools = []
    if not any(pool.is_held for pool in rostered) and (beds := _beds(log, _passages(log, log.ready), names)):
        pools.append(beds)
    # Being seen takes staff, also where it is the first step in a bed.
    by_staff = {*log.options.seen, *log.options.starts}
    ready = log.ready.copy()
    served = set()
    for pool in (*rostered, *pools):
        served |= set(pool.activities) - (by_staff if pool.is_held else set())
    for pool in (*rostered, *pools):
        if pool.is_held and not served >= set(pool.activities):
            _leave_out_waits(log, pool, ready)
    passages = _passages(log, ready)
    for members in _sharing_staff([each for each in passages if each.name not in served and _has_queue(each, log)]):
        activities = tuple(each.name for each in members)
        pools.append(_pool(_unused(f"{activities[0]} staff", names), activities, staff_by_hour(log, activities, ready)))
    return tuple(pools)


def _leave_out_waits(log: EventLog, beds: PoolRoster, ready: Floats) -> None:
    taking, last_row = takings(log, beds)
    nobody_left = np.full(len(ready), PATIENT)
    steps = PoolSteps.of(log, StaffedPool.during(log, beds), np.empty((len(log.cases), 0)), nobody_left, ready, taking)
    going = waiting_to_go(log, last_row[steps.rows])
    ready[steps.rows] = swept_beds(steps, going[1], first_cleaning(steps, going, least=0.0))


def _passages(log: EventLog, ready: Floats) -> Iterator[_Passage]:
    """The commonest first."""
    minute = minute_of_week(log.clock.wall(ready))
    hour = minute % DAY // (ALIKE_HOURS * HOUR) * 2 + (minute >= 5 * DAY)
    counts = np.bincount(log.activity)
    for number in np.argsort(-counts, kind="stable")[:MOST_ACTIVITIES]:
        name = log.activities[number]
        rows = np.flatnonzero(log.activity == number)
        if len(rows) >= LEAST_STEPS and name not in (OTHER, *log.options.left):
            yield _Passage(name, ready[rows], log.done[rows], hour[rows])


def _waits_matter(sojourn: Floats, crowd: Ints, log: EventLog) -> bool:
    quiet = sojourn[crowd <= np.quantile(crowd, QUIET_SHARE)].mean()
    waited = (sojourn.mean() - quiet) * len(sojourn)
    return bool(quiet <= LONGEST_STEP and waited > LEAST_SHARE_OF_STAY * (log.departure - log.arrival).sum())


def _has_queue(steps: _Passage, log: EventLog) -> bool:
    """Slow days make crowds too, so the crowd counts only as far as it comes from more cases having lately entered."""
    sojourn = steps.sojourn
    present = steps.present(steps)
    if not _waits_matter(sojourn, present, log):
        return False
    entered = np.sort(steps.ready)
    lately = steps.ready - max(2 * sojourn.mean(), HOUR)
    inflow = steps.unusual(np.searchsorted(entered, steps.ready) - np.searchsorted(entered, lately))
    longer = steps.unusual(sojourn)
    evidence = longer @ inflow / max(longer.std() * np.linalg.norm(inflow), 1e-9)
    slope = longer @ inflow / max(steps.unusual(present) @ inflow, 1e-9)
    return bool(evidence > CLEAR and slope * present.mean() > LEAST_ELASTICITY * sojourn.mean())


def _beds(log: EventLog, passages: Iterator[_Passage], names: set[str]) -> PoolRoster | None:
    """The ceiling holds for all later steps too, so the beds are taken at the step that has most cases beyond it."""
    last_row = last_rows_of_holds(log, ())
    found = []
    for steps in passages:
        rows = np.flatnonzero(first_in_hold(log.is_any((steps.name,)), last_row))
        occupancy = present_at(log.done[rows], log.done[rows], log.done[last_row[rows]])
        if _waits_matter((log.done - log.ready)[rows], occupancy, log):
            beds = beds_by_hour(log, log.done[rows], log.done[last_row[rows]])
            found += [] if beds is None else [(occupancy.mean(), steps.name, beds)]
    if not found:
        return None
    _, activity, beds = max(found, key=lambda each: each[0])
    return _pool(_unused("beds", names), (activity,), beds, held_until=())


def _sharing_staff(queueing: list[_Passage]) -> list[list[_Passage]]:
    shares = np.array([[_holds_up(one, other) for other in queueing] for one in queueing], dtype=bool)
    groups, group = connected_components(shares & shares.T, directed=False) if queueing else (0, np.empty(0))
    return [[queueing[member] for member in np.flatnonzero(group == each)] for each in range(groups)]


def _holds_up(one: _Passage, other: _Passage) -> bool:
    """Whether the `other` takes longer with more cases in the `one`, however many it has itself."""
    if one is other:
        return True
    own = other.present(other)
    controls = np.column_stack([other.unusual(each) for each in (own, np.minimum(own, 1), np.sqrt(own))])
    present = one.present(other)
    columns = np.column_stack([other.unusual(present), other.unusual(other.sojourn)])
    crowd, longer = (columns - controls @ np.linalg.lstsq(controls, columns)[0]).T
    evidence = longer @ crowd / max(longer.std() * np.linalg.norm(crowd), 1e-9)
    slope = longer @ crowd / max(crowd @ crowd, 1e-9)
    return bool(evidence > CLEAR and slope * present.mean() > LEAST_SHARED_ELASTICITY * other.sojourn.mean())


def _pool(name: str, activities: tuple[str, ...], by_hour: Ints, held_until: tuple[()] | None = None) -> PoolRoster:
    week = np.resize(np.repeat(by_hour, HOUR), WEEK)
    return PoolRoster(name, activities, week, held_until=held_until, inferred=True)


def _unused(name: str, names: set[str]) -> str:
    return f"other {name}" if name.casefold() in map(str.casefold, names) else name
