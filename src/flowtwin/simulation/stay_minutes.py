"""Where the minutes of simulated stays go: to which step, and to waiting or to work.

A step has the time from the stamp before it to its own. Of steps that run side by side, the last to end has all of
it, since it alone holds the visit up. So a visit's minutes add up to its stay.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from flowtwin.arrays import Floats, Ints
from flowtwin.logs.eventlog import EventLog
from flowtwin.simulation.profile import hour_of_day
from flowtwin.simulation.scorecard import Breakdown
from flowtwin.simulation.simulated import Simulated
from flowtwin.simulation.summary import pool_kpi
from flowtwin.staffing.roster import PoolRoster

WAITING, WORKING = "waiting", "working"
BOARDING, OTHER_WAITING = "boarding", "other_waiting"
SHARE = "share"
BY_STEP, BY_HOUR, BY_CLASS = "step", "hour", "class"


def stay_minutes(result: Simulated, boarding: tuple[str, ...], splits: Sequence[Breakdown]) -> pd.DataFrame:
    """The minutes of the mean stay, in a row for each `view`, `attribute` and `value`. Hours are those of arrival.

    The columns are the `share` of cases, `waiting[POOL]`, `boarding`, `other_waiting` and `working`.
    """
    log = result.everyone
    events = _holding_up(log)
    scored = result.scored & log.whole
    events = events[scored[log.case[events]]]
    minutes = _by_cause(result, events, boarding)
    steps = np.array(log.activities)[log.activity[events]]
    by_step = minutes.groupby(steps).sum() / scored.sum()
    by_step[SHARE] = pd.Series(log.case[events]).groupby(steps).nunique() / scored.sum()
    since_arrival = pd.Series((log.done - log.arrival[log.case])[events])
    in_order = since_arrival.groupby(steps).median().sort_values(kind="stable").index
    rows = {(BY_STEP, "", str(step)): by_step.loc[step] for step in in_order}

    by_case = minutes.groupby(log.case[events]).sum()
    hour = hour_of_day(log.arrival)
    groups = {(BY_HOUR, "", str(each)): hour == each for each in range(24)}
    for split in splits:
        groups |= {(BY_CLASS, split.name, value): cases for value, cases in split.values(log).items()}
    for key, cases in groups.items():
        own = cases[by_case.index]
        rows[key] = pd.Series({**by_case[own].mean(), SHARE: own.mean() if len(own) else np.nan})
    return pd.DataFrame(rows.values(), pd.MultiIndex.from_tuples(rows, names=["view", "attribute", "value"]))


def _holding_up(log: EventLog) -> Ints:
    """The last event of each case, the one that it waited for, and so on."""
    awaited = log.awaited
    chain = [log.bounds[1:] - 1]
    while len(chain[-1]):
        earlier = awaited[chain[-1]]
        chain.append(earlier[earlier >= 0])
    return np.sort(np.concatenate(chain))


def _by_cause(result: Simulated, events: Ints, boarding: tuple[str, ...]) -> pd.DataFrame:
    log = result.everyone
    whole = (log.done - log.ready)[events]
    roster = result.replication.conditions.roster
    causes = {}
    left_over = whole
    for pool in roster.pools if roster else ():
        queued = np.minimum(_queued(result, pool, events), left_over)
        causes[pool_kpi(WAITING, pool.name)] = queued
        left_over = left_over - queued
    causes[BOARDING] = left_over * log.is_any(boarding)[events]
    left_over = left_over - causes[BOARDING]
    working = np.minimum(left_over, _most_work(log)[events])
    return pd.DataFrame(causes | {OTHER_WAITING: left_over - working, WORKING: working})


def _most_work(log: EventLog) -> Floats:
    """That can lie before each event's stamp. Work that is stamped as it begins counts in the step that follows."""
    begins_work = log.is_any(log.options.starts)
    follows_a_start = (log.awaited >= 0) & begins_work[log.awaited]
    since_start = np.nan_to_num(log.done - log.events["start"].to_numpy(float), nan=np.inf)
    only_waits = begins_work | log.is_any(log.options.left)
    return np.where(follows_a_start, np.inf, np.where(only_waits, 0.0, since_start))


def _queued(result: Simulated, pool: PoolRoster, events: Ints) -> Floats:
    """The minutes of each of these events that passed in the pool's queue."""
    log = result.everyone
    queue = result.usage[pool.name].queue
    until = queue.waited_until
    waits = pd.DataFrame(
        {"patient": queue.case, "minutes": until - queue.requested, "time": (queue.requested + until) / 2}
    )
    steps = pd.DataFrame(
        {"patient": result.logged[log.case[events]], "time": log.done[events], "row": np.arange(len(events))}
    )
    in_time = (table.sort_values("time", kind="stable") for table in (waits, steps))
    waits = pd.merge_asof(*in_time, on="time", by="patient", direction="forward").dropna()
    queued = np.bincount(waits["row"].astype(int), waits["minutes"], len(events))
    return queued * log.is_any((*pool.activities, *log.options.left))[events]


def boarders_share(result: Simulated, pool: PoolRoster, boarding: tuple[str, ...]) -> float:
    """Of the time for which a pool's beds are in use, that of patients who wait for a ward."""
    held = pd.DataFrame(result.usage[pool.name].work._asdict())
    held = held[held["case"].isin(result.logged[result.scored])]
    both = held.merge(result.stretches(boarding), left_on="case", right_on="patient")
    overlap = np.minimum(both["ended"], both["until"]) - np.maximum(both["granted"], both["since"])
    return float(overlap.clip(lower=0).sum() / max((held["ended"] - held["granted"]).sum(), 1e-9))
