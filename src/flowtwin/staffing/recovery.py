"""Learns the queues behind a log from its roster."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from flowtwin.arrays import Flags, Floats, Ints
from flowtwin.errors import InputError, listing
from flowtwin.logs.eventlog import EventLog
from flowtwin.logs.parallel import with_parallel_steps
from flowtwin.staffing.bed_recovery import recover_beds
from flowtwin.staffing.completion_recovery import recover_from_completions
from flowtwin.staffing.inference import inferred_pools
from flowtwin.staffing.patience import PATIENT, abandoned_waits
from flowtwin.staffing.pool_steps import StaffedPool
from flowtwin.staffing.queues import Patience, Staffing
from flowtwin.staffing.recovered_pool import PoolFindings, RecoveredPool
from flowtwin.staffing.roster import PoolRoster, Roster
from flowtwin.staffing.start_recovery import recover_from_starts
from flowtwin.staffing.timeline import Timeline
from flowtwin.state.attributes import Attribute, learn_attributes
from flowtwin.state.steps import Steps

MOST_SWEEPS = 3
SWEEP_TOLERANCE = 3.0  # minutes. With a cleaning that is further off, the waits for beds are recovered again.


@dataclass(frozen=True)
class StaffingStudy:
    """The queues behind a log. The arrays have an entry for each event, and `activity` counts in `activities`.

    `service` is the unhurried service time: NaN outside the pools, and where the log contradicts the roster.
    `wanted` is the activity whose wait the event abandoned, or `PATIENT`.
    """

    recovered: dict[str, RecoveredPool]
    patience: tuple[Patience, ...]
    activities: tuple[str, ...]
    activity: Ints
    service: Floats
    wanted: Ints

    @property
    def pools(self) -> dict[str, PoolFindings]:
        return {name: pool.findings for name, pool in self.recovered.items()}

    @property
    def pooled(self) -> Flags:
        served = [name for pool in self.recovered.values() for name in pool.activities]
        return np.isin(self.activities, served)[self.activity]

    @property
    def abandoning(self) -> tuple[str, ...]:
        """The activities that record giving up a wait."""
        numbers = np.unique(self.activity[self.wanted != PATIENT])
        return tuple(self.activities[number] for number in numbers)

    def completed(self, roster: Roster) -> Roster:
        """With the pools that were inferred beside it."""
        pools = (pool.direct.pool.roster for pool in self.recovered.values())
        return replace(roster, pools=(*roster.pools, *(pool for pool in pools if pool.inferred)))

    def staffing(self, roster: Roster) -> Staffing:
        """The recovered pools, in order of need, with the servers that the roster gives them."""
        rostered = {pool.name: pool for pool in self.completed(roster).pools}
        queues = tuple(pool.queue(rostered[name]) for name, pool in self.recovered.items())
        return Staffing(queues, self.patience, roster.source)

    def without_abandonment(self, steps: Steps) -> Steps:
        """Route a case that gave up toward what it waited for, and learn no more from it. Patience decides the rest."""
        wanted = np.full(len(steps), PATIENT)
        numbers = np.append(pd.Index(steps.activities).get_indexer(self.activities), PATIENT)
        events = np.delete(np.arange(len(steps)), steps.bounds[:-1])
        wanted[events] = numbers[self.wanted]
        gave_up = wanted != PATIENT
        following = steps.following.copy()
        following[np.flatnonzero(gave_up) - 1] = wanted[gave_up]
        gone = pd.Series(gave_up).groupby(steps.case).cummax()
        return replace(steps, following=following).select(~gone.to_numpy())


def study_staffing(
    log: EventLog, roster: Roster, attributes: tuple[Attribute, ...] | None = None, since: float = -np.inf
) -> StaffingStudy:
    """Recover every pool's service starts, discipline and patience, and calibrate it on the steps from `since`.

    Limits that the log shows and the roster leaves out become pools too.
    """
    log = with_parallel_steps(log)
    attributes = learn_attributes(log.attributes) if attributes is None else attributes
    for pool in roster.pools:
        place = f'{roster.source}: the pool "{pool.name}"'
        _check_activities(log, pool.activities, place)
        _check_can_be_told(log, pool, roster, place)
    every_pool = (*roster.pools, *inferred_pools(log, roster.pools))
    pools = [StaffedPool.during(log, pool) for pool in _in_order_of_need(log, every_pool)]
    wanted = abandoned_waits(log, tuple(name for pool in pools for name in pool.activities))

    def studied(cleanings: Mapping[str, float]) -> dict[str, RecoveredPool]:
        timeline = Timeline(log, attributes, roster.source, since, log.ready.copy(), wanted.copy(), pools.copy())
        return _in_turn(timeline, cleanings)

    cleanings = {pool.name: pool.turnaround for pool in every_pool if pool.turnaround is not None}
    for _ in range(MOST_SWEEPS):
        recovered = studied(cleanings)
        swept = {name: pool for name, pool in recovered.items() if pool.direct.holds and not pool.direct.holds.stamped}
        cleanings |= {name: pool.findings.turnaround for name, pool in swept.items()}
        if all(abs(cleanings[name] - pool.direct.turnaround.minutes) < SWEEP_TOLERANCE for name, pool in swept.items()):
            break
    # A step that needs a bed which its patient has already is as long as it seems.
    service = np.where(log.is_any(tuple(name for p in pools for name in p.activities)), log.done - log.ready, np.nan)
    for each in recovered.values():
        service[each.direct.steps.rows] = each.calibration.figures.minutes
    patience = tuple(each for pool in recovered.values() for each in pool.patience)
    return StaffingStudy(recovered, patience, log.activities, log.activity, service, wanted)


def _in_turn(timeline: Timeline, cleanings: Mapping[str, float]) -> dict[str, RecoveredPool]:
    log = timeline.log
    recovered = {}
    while timeline.to_come:
        pool = timeline.to_come.pop(0)
        if pool.roster.is_held:
            own = recover_beds(timeline, pool, cleanings.get(pool.name))
        elif log.is_any(tuple(set(pool.activities) & set(log.options.starts))).any():
            own = recover_from_starts(timeline, pool)
        else:
            own = recover_from_completions(timeline, pool)
        recovered[pool.name] = own
        if beds := own.direct.unstamped_beds:
            recovered[beds.pool.name] = recovered[beds.pool.name].cleaned_as(own.calibration)
    return recovered


def _in_order_of_need(log: EventLog, pools: tuple[PoolRoster, ...]) -> list[PoolRoster]:
    """As visits come to them. For one step, a bed is taken first, so that no staff stand by until there is one."""
    position = np.arange(len(log.done)) - log.bounds[log.case]
    usual = pd.Series(position).groupby(log.events["activity"], observed=True).mean()

    def place(pool: PoolRoster) -> tuple[float, bool]:
        sharing = [each for each in pools if set(each.activities) & set(pool.activities)] if pool.is_held else [pool]
        return usual.reindex([name for each in sharing for name in each.activities]).min(), not pool.is_held

    return sorted(pools, key=place)


def _check_can_be_told(log: EventLog, pool: PoolRoster, roster: Roster, place: str) -> None:
    if pool.is_held:
        names = list(dict.fromkeys([*pool.activities, *(pool.held_until or ())]))
        if together := [name for name, row in zip(names, log.options.beside(names), strict=False) if row.any()]:
            raise InputError(
                f"{place} is taken or given back at {listing(together)}, which run side by side. List only the step at "
                "which a patient takes it, and a later one for held_until."
            )
    elif set(pool.activities) & set(log.options.starts):
        for other in roster.pools:
            shared = [name for name in other.activities if name in pool.activities]
            if shared and other is not pool and not other.is_held:
                raise InputError(
                    f'{place} shares {listing(shared)} with "{other.name}". With only starts stamped, the log cannot '
                    "tell whose work causes the waits. Keep these steps with the staff that patients wait for."
                )


def _check_activities(log: EventLog, activities: tuple[str, ...], place: str) -> None:
    if not log.is_any(activities).any():
        raise InputError(f"{place} serves no step in the cases that are learned from. Take it out of the roster.")
    on_arrival = log.done == log.arrival[log.case]
    for name in activities:
        rows = log.is_any((name,))
        if name in log.options.left:
            raise InputError(f'{place} lists "{name}", which is leaving and needs no staff. Take it out.')
        if rows.any() and on_arrival[rows].all():
            raise InputError(f'{place} lists "{name}", which only marks the arrival and takes no time. Take it out.')
