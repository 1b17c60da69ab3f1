"""Estimates what a log does not record: how long staff stay busy after each step, and how much they hurry.

With too small a turnaround, waiting is mistaken for service, so recovered service times are longer for steps that
found others there than for those that found the pool quiet. The turnaround is the value at which that vanishes.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import brentq

from flowtwin.arrays import Flags, Floats
from flowtwin.autoregression import decaying_sums
from flowtwin.clock import DAY, HOUR
from flowtwin.staffing.pool_steps import PoolSteps
from flowtwin.staffing.queues import HURRY_FULL_AT, Hurry

LEAST_STEPS = 100  # Fewer cannot show how service times go with the crowd.
MOST_TURNAROUND = 0.75  # of the time that a step keeps a server busy
# Real turnarounds vary, so some steps wait even in a half-empty pool. Only the quietest are sure not to.
QUIET_POWER = 4
PACE_SPANS = (2, 8, 32)  # in mean service times
QUEUEING = 1.3  # a crowd, for each server, in which a step has to wait
ARRIVAL_WINDOWS = (10, 60, 120, 240, 480, 960)  # minutes before a start
LEAST_DAYS = 20  # Errors are clustered by day, and fewer clusters understate them.
LEAST_HURRY = 0.05  # of a service time. Less is within the bias of recovered starts.
MOST_HURRY = 0.3  # of a service time. More is likelier to be breaks that are put off.
CLEAR_T_VALUE = 3  # standard errors
TRIED_TURNAROUNDS = np.geomspace(0.1, 4, 12)  # in mean busy times, to bracket the root
MOST_BINS_A_STEP = 20  # bounds the memory that a sparse log takes
PACE_PRIOR_STEPS = 3  # The recent pace leans on the usual one as if by so many steps.


class _Growth(NamedTuple):
    """How service times grow within classes: in minutes with company, and relative to their mean with the queue."""

    with_company: float
    with_queue: float
    queue_t_value: float


def estimate_turnaround_and_hurry(steps: PoolSteps, given: float | None) -> tuple[float, Hurry]:
    """The turnaround, unless it is `given`, and the hurry."""
    if steps.trusted.sum() < LEAST_STEPS:
        return given or 0.0, Hurry()
    turnaround, hurry = _from_crowds(steps, given)
    if hurry.most or turnaround == np.inf:
        return turnaround, hurry
    return turnaround, _hurry_on_busy_days(steps, steps.starts(turnaround))


def _from_crowds(steps: PoolSteps, given: float | None) -> tuple[float, Hurry]:
    if steps.has_starts:
        return _from_starts(steps) if given is None else given, _hurry(steps, steps.starts(0.0))
    if given is not None:
        return given, _hurry(steps, steps.swept(given))
    turnaround = _root(steps, lambda minutes: _growth(steps, steps.swept(minutes), hurrying=True).with_company)
    hurry = _hurry(steps, steps.swept(turnaround)) if turnaround < np.inf else Hurry()
    if 0 < hurry.most < MOST_HURRY:
        return turnaround, hurry
    # Hurrying beyond belief is more likely to be breaks that are put off, which the mean turnaround has to carry.
    turnaround = _root(steps, lambda minutes: _growth(steps, steps.swept(minutes), hurrying=False).with_company)
    if hurry.most and turnaround < np.inf:
        return turnaround, _hurry(steps, steps.swept(turnaround))
    return turnaround, Hurry()


def _from_starts(steps: PoolSteps) -> float:
    """Where starts are recorded, the turnaround is the one that explains their waits."""
    known = ~np.isnan(steps.recorded_start) & steps.trusted
    start = np.maximum(steps.recorded_start, steps.ready)[known]
    return _root(steps, lambda minutes: float((start - steps.swept(minutes)[known]).mean()))


def _root(steps: PoolSteps, excess: Callable[[float], float]) -> float:
    """The first turnaround at which `excess` falls to zero, or infinity if none that can be believed does."""
    low = 0.0
    busy = float((steps.done - steps.swept(0.0)).mean())
    if busy <= 0 or excess(0.0) <= 0:
        return 0.0
    for high in busy * TRIED_TURNAROUNDS:
        if excess(high) <= 0:
            return float(brentq(excess, low, high, xtol=busy / 1000))
        if high > MOST_TURNAROUND * (high + (steps.done - steps.swept(high)).mean()):
            break
        low = high
    return np.inf


def _hurry(steps: PoolSteps, start: Floats) -> Hurry:
    """Hurrying counts only if each half of the log shows it, and so do the steps that met a queue, on their own.

    Turnarounds that vary can pass the first test, but not the second.
    """
    earlier = np.arange(len(steps)) < len(steps) // 2
    for rows in (earlier, ~earlier, steps.crowd > QUEUEING):
        if (rows & steps.trusted).sum() < LEAST_STEPS:
            return Hurry()
        if _growth(steps, start, hurrying=True, rows=rows).queue_t_value > -CLEAR_T_VALUE:
            return Hurry()
    slope = -_growth(steps, start, hurrying=True).with_queue
    return _as_hurry(slope, steps.queue_at(start))


def _hurry_on_busy_days(steps: PoolSteps, start: Floats) -> Hurry:
    """Slow shifts make queues, which can hide that queues make staff hurry.

    Arrivals do not depend on the staff's pace, so the part of the queue that comes from more arrivals than are usual
    at that hour shows the hurry alone. That is less precise, but has no bias.
    """
    service = steps.done - start
    kept = steps.trusted
    queue = _pressure(steps.queue_at(start)) * service.mean()
    arrived_by = [np.searchsorted(steps.arrivals, start - back) for back in ARRIVAL_WINDOWS]
    came = -np.diff(arrived_by, axis=0).T
    columns = np.column_stack([service, queue, came])
    table = pd.DataFrame((columns - steps.class_means(columns, kept))[kept])
    hour = start[kept] % DAY // HOUR
    usual = table.groupby(hour).transform("mean")
    unusual = (table - usual).to_numpy()
    residual = unusual[:, 0]
    queue = unusual[:, 1]
    came = unusual[:, 2:]
    caused = came @ np.linalg.lstsq(came, queue)[0]
    days = np.unique(start[kept] // DAY, return_inverse=True)[1]
    if days.max() < LEAST_DAYS or caused @ queue <= 0:
        return Hurry()
    slope = -(caused @ residual) / (caused @ queue)
    errors_by_day = np.bincount(days, caused * (residual + slope * queue))
    noise = np.linalg.norm(errors_by_day) / (caused @ queue)
    return _as_hurry(slope, steps.queue_at(start)) if slope > CLEAR_T_VALUE * noise else Hurry()


def _as_hurry(slope: float, waiting_per_server: Floats) -> Hurry:
    """From a share of the mean service time to a share of the unhurried one."""
    most = slope / (1 + slope * _pressure(waiting_per_server).mean())
    return Hurry(float(min(most, MOST_HURRY)), HURRY_FULL_AT) if most >= LEAST_HURRY else Hurry()


def _pressure(waiting_per_server: Floats) -> Floats:
    """How much of the full hurry a queue calls for, from 0 to 1."""
    return np.clip(waiting_per_server / HURRY_FULL_AT, 0, 1)


def _growth(steps: PoolSteps, start: Floats, hurrying: bool, rows: Flags | bool = True) -> _Growth:
    """A regression of service times on company and, if staff may be `hurrying`, on the queue.

    The queue at a recovered start shares that start's error, so the crowd found on arrival stands in for it as an
    instrument. The recent pace is held equal, because a slow shift makes both long services and crowds.
    """
    service = steps.done - start
    means = steps.class_means(service, steps.trusted)
    company = 1 - (1 - np.minimum(steps.crowd, 1)) ** QUIET_POWER
    queue = _pressure(steps.queue_at(start)) * service.mean() * hurrying
    instrument = _pressure(steps.crowd - 1) * service.mean() * hurrying
    slower = (service - means) * steps.trusted
    paces = _recent_pace(steps.ready, steps.done, slower, means)
    columns = np.column_stack([company, queue, instrument, *paces])
    rows = rows & steps.trusted
    columns = (columns - steps.class_means(columns, steps.trusted))[rows]
    residual = (service - means)[rows]
    columns -= columns.mean(axis=0)
    # Column 1 is the queue at the start, and column 2 its instrument.
    causes = np.delete(columns, 2, axis=1)
    instruments = np.delete(columns, 1, axis=1)
    solver = np.linalg.pinv(instruments.T @ causes) @ instruments.T
    effects = solver @ residual
    standard_error = np.linalg.norm(solver[1]) * residual.std() + 1e-12
    return _Growth(
        with_company=float(effects[0]),
        with_queue=float(effects[1]),
        queue_t_value=float(effects[1] / standard_error),
    )


def _recent_pace(ready: Floats, done: Floats, residual: Floats, means: Floats) -> list[Floats]:
    """How much slower than usual the steps were that had been completed when each step became ready."""
    narrowest = (done.max() - ready[0]) / (MOST_BINS_A_STEP * len(ready))
    width = max(means.mean() / 2, narrowest, 1e-9)
    ready_bin = ((ready - ready[0]) // width).astype(int)
    # A completion is known from the next bin on.
    known_bin = ((done - ready[0]) // width).astype(int) + 1
    late_by_bin = np.bincount(known_bin, residual)
    usual_by_bin = np.bincount(known_bin, means)
    prior = PACE_PRIOR_STEPS * means.mean()
    paces = []
    for span in PACE_SPANS:
        carryover = np.exp(-1 / (2 * span))
        late = decaying_sums(late_by_bin, carryover)[ready_bin]
        usual = decaying_sums(usual_by_bin, carryover)[ready_bin]
        paces.append(means * late / (usual + prior + 1e-9))
    return paces
