"""What a log shows of each visit around a past period, with the waits taken out of its steps."""

from dataclasses import replace

import numpy as np

from flowtwin.arrays import Floats
from flowtwin.clock import DAY, HOUR
from flowtwin.engine.queue_rule import hurried
from flowtwin.logs.eventlog import EventLog
from flowtwin.simulation.model import Model
from flowtwin.simulation.real_patients import KeptVisits, PastPeriod
from flowtwin.staffing.holds import takings
from flowtwin.staffing.patience import PATIENT
from flowtwin.staffing.pool_steps import PoolSteps, StaffedPool
from flowtwin.staffing.queues import Queue
from flowtwin.staffing.unstamped_beds import swept_beds
from flowtwin.state.steps import UNKNOWN, activity_numbers

AFTERMATH = 3 * HOUR  # Someone who went longer ago keeps no server busy.
LEAD_IN = 3 * DAY  # in which the sweep of a queue finds its feet


def past_period(model: Model, log: EventLog, start: float, end: float) -> PastPeriod:
    """Between these two instants. Later patients are in it while they may still hold up those of the period."""
    known = activity_numbers(log, model.activities) != UNKNOWN
    last_arrival = end + max(model.observed.long_stay_minutes, HOUR)
    nearby = (log.departure > start - LEAD_IN) & (log.arrival < last_arrival) & (np.bincount(log.case, known) > 0)
    log = replace(log, events=log.events[known].reset_index(drop=True)).select(nearby)
    began = _work(model, log)[1]
    minutes = np.array([_work(model.with_habits(variant.pools), log)[0] for variant in model.variants])
    sojourn = log.done - log.ready
    pooled = log.is_any(model.pooled_activities)
    begun = np.fmin(began, log.done) <= start
    minutes = np.where(begun & pooled, sojourn, minutes)
    gave_up = log.is_any(tuple(patience.left for patience in model.patience))
    patience = np.full(len(log.cases), np.nan)
    patience[log.case[gave_up]] = sojourn[gave_up]
    cases = log.departure > start - AFTERMATH
    rows = log.planned_order[(cases[log.case] & ~gave_up)[log.planned_order]]
    visits = KeptVisits(
        bounds=np.append(0, np.cumsum(np.bincount(log.case[rows], minlength=len(cases))[cases])),
        activity=activity_numbers(log, model.activities)[rows],
        minutes=minutes[:, rows],
        begun=begun[rows],
        endured=(np.fmin(began, log.done) - log.ready)[rows],
        goes_on=(~np.isnan(patience) | ~log.cases["finished"].to_numpy(bool))[cases],
        patience=patience[cases],
    )
    wall = np.maximum.accumulate(log.clock.wall(log.arrival[cases]))
    period = log.clock.wall(np.array([start, end])).tolist()
    return PastPeriod(wall, log.attributes[cases].reset_index(drop=True), visits, *period)


def shows_its_work(queue: Queue) -> bool:
    """Whether a log has the length of each piece of it, in its completions."""
    return not (queue.roster.is_held or queue.work)


def _work(model: Model, log: EventLog) -> tuple[Floats, Floats]:
    """The minutes of each step without its waits, and when staff began it. Either is NaN where the log hides it."""
    minutes = model.timetable.sojourns(log)
    pooled = log.is_any(model.pooled_activities)
    minutes[pooled] = np.where(log.is_any(model.waiting_activities), np.nan, log.done - log.ready)[pooled]
    began = np.full(len(minutes), np.nan)
    ready = log.ready.copy()
    no_features = np.empty((len(log.cases), 0))
    nobody_left = np.full(len(minutes), PATIENT)
    for number, queue in enumerate(model.queues):
        if not log.is_any(queue.activities).any():
            continue
        pool = StaffedPool.during(log, queue.roster)
        if shows_its_work(queue):
            steps = PoolSteps.of(log, pool, no_features, nobody_left, ready)
            began[steps.rows], minutes[steps.rows] = _unhurried(steps, queue)
            ready[steps.rows] = began[steps.rows]
        elif queue.roster.is_held and any(
            set(queue.activities) & set(q.activities) for q in model.queues[number + 1 :]
        ):
            taking, last_row = takings(log, queue.roster)
            pool = replace(pool, servers=replace(pool.servers, corridor=queue.corridor))
            steps = PoolSteps.of(log, pool, no_features, nobody_left, ready, taking)
            ready[steps.rows] = swept_beds(steps, log.done[last_row[steps.rows]], queue.turnaround.minutes)
    return minutes, began


def _unhurried(steps: PoolSteps, queue: Queue) -> tuple[Floats, Floats]:
    """The starts, and the minutes that each step would have taken with nobody waiting."""
    on_minutes = on_turnaround = np.ones(len(steps))
    for _ in range(2):  # The queue decides the turnaround, and so the starts, which give the queue.
        start = steps.starts(queue.turnaround.minutes * on_turnaround)
        on_minutes, on_turnaround = np.array([hurried(queue.hurry, each) for each in steps.queue_at(start)]).T
    return start, np.maximum(steps.done - start, 0.0) / on_minutes
