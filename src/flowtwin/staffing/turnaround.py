"""Estimates what a log does not record: how long staff stay busy after each step, and how much they hurry.

With too small a turnaround, waiting is mistaken for service, so recovered service times are longer for steps that
found others there than for those that found the pool quiet. The turnaround is the value at which that vanishes.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.signal import lfilter

from flowtwin.arrays import Flags, Floats
from flowtwin.clock import DAY, HOUR
from flowtwin.staffing.pool_steps import PoolSteps
from flowtwin.staffing.queues import HURRY_FULL_AT, Hurry

LEAST_STEPS = 100
MOST_TURNAROUND = 0.75  # of the time that a step keeps a server busy
# Real turnarounds vary, so some steps wait even in a half-empty pool. Only the quietest are sure not to.
QUIET_POWER = 4
PACE_SPANS = (2, 8, 32)  # in mean service times
QUEUEING = 1.3  # a crowd, for each server, in which a step has to wait
ARRIVAL_WINDOWS = (10, 60, 120, 240, 480, 960)  # minutes before a start
LEAST_DAYS = 20
LEAST_HURRY = 0.05
MOST_HURRY = 0.3
CLEAR_T_VALUE = 3


class _Growth(NamedTuple):
    """How service times grow within classes: in minutes with company, and relative to their mean with the queue."""

    with_company: float
    with_queue: float
    queue_t_value: float


def estimate_turnaround_and_hurry(work: PoolSteps, given: float | None) -> tuple[float, Hurry]:
    """The turnaround, unless it is `given`, and the hurry."""
    if work.trusted.sum() < LEAST_STEPS:
        return given or 0.0, Hurry()
    turnaround, hurry = _from_crowds(work, given)
    if hurry.most or turnaround == np.inf:
        return turnaround, hurry
    return turnaround, _hurry_on_busy_days(work, work.starts(turnaround))


def _from_crowds(work: PoolSteps, given: float | None) -> tuple[float, Hurry]:
    if work.has_starts:
        return _from_starts(work) if given is None else given, _hurry(work, work.starts(0.0))
    if given is not None:
        return given, _hurry(work, work.swept(given))
    turnaround = _root(work, lambda minutes: _growth(work, work.swept(minutes), hurrying=True).with_company)
    hurry = _hurry(work, work.swept(turnaround)) if turnaround < np.inf else Hurry()
    if 0 < hurry.most < MOST_HURRY:
        return turnaround, hurry
    # Hurrying beyond belief is more likely to be breaks that are put off, which the mean turnaround has to carry.
    turnaround = _root(work, lambda minutes: _growth(work, work.swept(minutes), hurrying=False).with_company)
    return turnaround, _hurry(work, work.swept(turnaround)) if hurry.most and turnaround < np.inf else Hurry()


def _from_starts(work: PoolSteps) -> float:
    """Where starts are recorded, the turnaround is the one that explains their waits."""
    known = ~np.isnan(work.recorded_start) & work.trusted
    start = np.maximum(work.recorded_start, work.ready)[known]
    return _root(work, lambda minutes: float((start - work.swept(minutes)[known]).mean()))


def _root(work: PoolSteps, excess: Callable[[float], float]) -> float:
    """The first turnaround at which `excess` falls to zero, or infinity if none that can be believed does."""
    low = 0.0
    busy = float((work.done - work.swept(0.0)).mean())
    if busy <= 0 or excess(0.0) <= 0:
        return 0.0
    for high in busy * np.geomspace(0.1, 4, 12):
        if excess(high) <= 0:
            return float(brentq(excess, low, high, xtol=busy / 1000))
        if high > MOST_TURNAROUND * (high + (work.done - work.swept(high)).mean()):
            break
        low = high
    return np.inf


def _hurry(work: PoolSteps, start: Floats) -> Hurry:
    """Hurrying counts only if each half of the log shows it, and so do the steps that met a queue, on their own.

    Turnarounds that vary can pass the first test, but not the second.
    """
    earlier = np.arange(len(work)) < len(work) // 2
    for rows in (earlier, ~earlier, work.crowd > QUEUEING):
        if (rows & work.trusted).sum() < LEAST_STEPS:
            return Hurry()
        if _growth(work, start, hurrying=True, rows=rows).queue_t_value > -CLEAR_T_VALUE:
            return Hurry()
    return _as_hurry(work, start, -_growth(work, start, hurrying=True).with_queue)


def _hurry_on_busy_days(work: PoolSteps, start: Floats) -> Hurry:
    """Slow shifts make queues, which can hide that queues make staff hurry.

    Arrivals do not depend on the staff's pace, so the part of the queue that comes from more arrivals than are usual
    at that hour shows the hurry alone. That is less precise, but has no bias.
    """
    service = work.done - start
    kept = work.trusted
    queue = _pressure(work.queue_at(start)) * service.mean()
    came = -np.diff([np.searchsorted(work.arrivals, start - back) for back in ARRIVAL_WINDOWS], axis=0).T
    columns = np.column_stack([service, queue, came])
    table = pd.DataFrame((columns - work.class_means(columns, kept))[kept])
    unusual = (table - table.groupby(start[kept] % DAY // HOUR).transform("mean")).to_numpy()
    residual = unusual[:, 0]
    queue = unusual[:, 1]
    came = unusual[:, 2:]
    caused = came @ np.linalg.lstsq(came, queue)[0]
    days = np.unique(start[kept] // DAY, return_inverse=True)[1]
    if days.max() < LEAST_DAYS or caused @ queue <= 0:
        return Hurry()
    slope = -(caused @ residual) / (caused @ queue)
    noise = np.linalg.norm(np.bincount(days, caused * (residual + slope * queue))) / (caused @ queue)
    return _as_hurry(work, start, slope) if slope > CLEAR_T_VALUE * noise else Hurry()


def _as_hurry(work: PoolSteps, start: Floats, slope: float) -> Hurry:
    """From a share of the mean service time to a share of the unhurried one."""
    most = slope / (1 + slope * _pressure(work.queue_at(start)).mean())
    return Hurry(float(min(most, MOST_HURRY)), HURRY_FULL_AT) if most >= LEAST_HURRY else Hurry()


def _pressure(waiting_per_server: Floats) -> Floats:
    """How much of the full hurry a queue calls for, from 0 to 1."""
    return np.clip(waiting_per_server / HURRY_FULL_AT, 0, 1)


def _growth(work: PoolSteps, start: Floats, hurrying: bool, rows: Flags | bool = True) -> _Growth:
    """A regression of service times on company and, if staff may be `hurrying`, on the queue.

    The queue at a recovered start shares that start's error, so the crowd found on arrival stands in for it as an
    instrument. The recent pace is held equal, because a slow shift makes both long services and crowds.
    """
    service = work.done - start
    means = work.class_means(service, work.trusted)
    company = 1 - (1 - np.minimum(work.crowd, 1)) ** QUIET_POWER
    queues = [_pressure(waiting) * service.mean() * hurrying for waiting in (work.queue_at(start), work.crowd - 1)]
    columns = np.column_stack([company, *queues, *_recent_pace(work, (service - means) * work.trusted, means)])
    rows = rows & work.trusted
    columns = (columns - work.class_means(columns, work.trusted))[rows]
    residual = (service - means)[rows]
    columns -= columns.mean(axis=0)
    # Column 1 is the queue at the start, and column 2 its instrument.
    causes = np.delete(columns, 2, axis=1)
    instruments = np.delete(columns, 1, axis=1)
    solver = np.linalg.pinv(instruments.T @ causes) @ instruments.T
    effects = solver @ residual
    standard_error = np.linalg.norm(solver[1]) * residual.std() + 1e-12
    return _Growth(float(effects[0]), float(effects[1]), float(effects[1] / standard_error))


def _recent_pace(work: PoolSteps, residual: Floats, means: Floats) -> list[Floats]:
    """How much slower than usual the steps were that had been completed when each step became ready."""
    width = max(means.mean() / 2, (work.done.max() - work.ready[0]) / (20 * len(work)), 1e-9)
    completed, now = (((times - work.ready[0]) // width).astype(int) for times in (work.done, work.ready))
    sums = np.array([np.bincount(completed + 1, values) for values in (residual, means)])
    recent = (lfilter([1.0], [1.0, -np.exp(-1 / (2 * span))], sums)[:, now] for span in PACE_SPANS)
    return [means * late / (usual + 3 * means.mean() + 1e-9) for late, usual in recent]
