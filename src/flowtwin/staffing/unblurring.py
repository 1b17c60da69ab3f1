"""Undoes what a turnaround that varies does to service times that were recovered with a fixed one.

The differences end up in the service times of the steps that waited: these spread out, their classes blur, and a few
are cut off at zero. The total is nearly right, and steps that found the pool quiet show the true classes and shape.
"""

from dataclasses import replace
from heapq import heappop, heappush

import numpy as np
from numba import njit
from scipy.stats import rankdata

from flowtwin.arrays import Floats, Ints
from flowtwin.staffing.queues import Turnaround
from flowtwin.staffing.work import QUIET, Work

MATERIAL_TURNAROUND = 0.1  # of the mean service time
LEAST_QUIET_STEPS = 200
VARIATIONS = np.array([0.0, 0.5, 1.0, 1.5])
REPLAYED_STEPS = 200_000


def unblur(work: Work, service: Floats, minutes: float, rng: np.random.Generator) -> tuple[Floats, Turnaround]:
    """Service times with the classes and shape of the quiet steps, and a turnaround that varies as the log shows."""
    quiet = (work.crowd < QUIET) & work.trusted
    if minutes <= MATERIAL_TURNAROUND * service.mean() or quiet.sum() < LEAST_QUIET_STEPS:
        return service, Turnaround(minutes)
    floor = 0.2 * service.mean()
    means = np.maximum(work.class_means(service, np.where(quiet, 1.0, 0.01)), floor)
    if not work.has_starts:
        ratio = service / np.maximum(work.class_means(service, work.trusted & ~quiet), floor)
        total = service[work.trusted].sum() - work.overlap(minutes)[work.trusted].sum()
        service = service.copy()
        for rows in (work.activity == activity for activity in range(work.activities)):
            sure, blurred = rows & quiet, rows & ~quiet
            if sure.sum() >= LEAST_QUIET_STEPS / 4:
                rank = (rankdata(ratio[blurred] + 1e-9 * rng.random(blurred.sum())) - 0.5) / max(blurred.sum(), 1)
                service[blurred] = means[blurred] * np.quantile((service / means)[sure], rank)
        service *= total / service[work.trusted].sum()
    return service, Turnaround(minutes, _variation(work, service, means, minutes, rng))


def _variation(work: Work, service: Floats, means: Floats, minutes: float, rng: np.random.Generator) -> float:
    """The more turnarounds vary, the longer steps wait in a pool that looks half free. Replays show by how much."""
    repeats, waits = int(np.clip(REPLAYED_STEPS // len(work), 2, 20)), np.zeros(len(VARIATIONS))
    for _ in range(repeats):
        drawn, uniform = means * rng.permutation(service / means), rng.random(len(work))
        for at, variation in enumerate(VARIATIONS):
            pauses = Turnaround(minutes, variation).draw(uniform)
            done = _first_come_first_served(work.ready, drawn + pauses, work.shifts.starts, work.shifts.servers) + drawn
            waits[at] += _hidden_wait(replace(work, done=done, abandoned=np.empty((2, 0))), means, minutes) / repeats
    return float(np.interp(_hidden_wait(work, means, minutes), np.maximum.accumulate(waits), VARIATIONS))


def _hidden_wait(work: Work, means: Floats, minutes: float) -> float:
    """How much longer the recovered services are in a half-free pool than in any other."""
    beyond = work.done - work.swept(minutes) - means
    half_free = (work.crowd >= QUIET) & (work.crowd < 1)
    groups = (half_free & work.trusted, ~half_free & work.trusted)
    return float(beyond[groups[0]].mean() - beyond[groups[1]].mean()) if all(map(np.any, groups)) else 0.0


@njit(cache=True)
def _first_come_first_served(ready: Floats, busy: Floats, shift_starts: Floats, servers: Ints) -> Floats:
    start, free_at, now, shift = np.empty(len(ready)), [np.inf], ready[0], 0
    for step in range(len(ready)):
        now = max(now, ready[step])
        while True:
            while shift + 1 < len(shift_starts) and shift_starts[shift + 1] <= now:
                shift += 1
            while free_at[0] <= now:
                heappop(free_at)
            change = min(free_at[0], shift_starts[shift + 1] if shift + 1 < len(shift_starts) else np.inf)
            if len(free_at) <= servers[shift] or change == np.inf:
                break
            now = change
        start[step] = now
        heappush(free_at, now + busy[step])
    return start
