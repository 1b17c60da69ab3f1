"""A first estimate of how long staff stay busy after each step, from which calibration starts.

With too small a turnaround, waiting is mistaken for service, so recovered service times are longer for steps that
found others there than for those that found the pool quiet. The turnaround is the value at which that vanishes.
"""

from collections.abc import Callable

import numpy as np
from scipy.optimize import brentq

from flowtwin.arrays import Floats
from flowtwin.autoregression import decaying_sums
from flowtwin.staffing.pool_steps import PoolSteps

LEAST_STEPS = 100  # Fewer cannot show how service times go with the crowd.
MOST_TURNAROUND = 0.75  # of the time that a step keeps a server busy
# Real turnarounds vary, so some steps wait even in a half-empty pool. Only the quietest are sure not to.
QUIET_POWER = 4
TRIED_TURNAROUNDS = np.geomspace(0.1, 4, 12)  # in mean busy times, to bracket the root
PACE_SPANS = (2, 8, 32)  # in mean service times
PACE_PRIOR_STEPS = 3  # The recent pace leans on the usual one as if by so many steps.
MOST_BINS_A_STEP = 20  # bounds the memory that a sparse log takes
CLEAR_GROWTH = 3  # standard errors
PRECISION = 0.002  # of the mean busy time


def first_turnaround(steps: PoolSteps) -> float:
    """In minutes, or infinity if none that can be believed explains the log."""
    if steps.trusted.sum() < LEAST_STEPS:
        return 0.0
    if steps.has_starts:
        known = ~np.isnan(steps.recorded_start) & steps.trusted
        start = np.maximum(steps.recorded_start, steps.ready)[known]
        return _root(steps, lambda minutes: float((start - steps.swept(minutes)[known]).mean()))
    if _growth_with_company(steps, steps.done - steps.swept(0.0)) < CLEAR_GROWTH:
        return 0.0  # In a pool where nobody waits, no turnaround would undo a growth that is chance.
    return _root(steps, lambda minutes: _growth_with_company(steps, steps.done - steps.swept(minutes)))


def _root(steps: PoolSteps, excess: Callable[[float], float]) -> float:
    """The first turnaround at which `excess` falls to zero."""
    low = 0.0
    busy = float((steps.done - steps.swept(0.0)).mean())
    if busy <= 0 or excess(0.0) <= 0:
        return 0.0
    for high in busy * TRIED_TURNAROUNDS:
        if excess(high) <= 0:
            return float(brentq(excess, low, high, xtol=PRECISION * busy))
        if high > MOST_TURNAROUND * (high + (steps.done - steps.swept(high)).mean()):
            break
        low = high
    return np.inf


def _growth_with_company(steps: PoolSteps, service: Floats) -> float:
    """In standard errors, within classes. The recent pace is held equal, since a slow shift makes crowds too."""
    means = steps.class_means(service, steps.trusted)
    company = 1 - (1 - np.minimum(steps.crowd, 1)) ** QUIET_POWER
    paces = _recent_pace(steps.ready, steps.done, (service - means) * steps.trusted, means)
    causes = np.column_stack([each - steps.class_means(each, steps.trusted) for each in (company, *paces)])
    causes = causes[steps.trusted]
    residual = (service - means)[steps.trusted]
    slope = np.linalg.lstsq(causes, residual)[0][0]
    return float(slope * np.linalg.norm(causes[:, 0]) / (residual.std() + 1e-9))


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
