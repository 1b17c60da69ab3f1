"""Undoes what a turnaround that varies does to service times that were recovered with a fixed one.

The differences end up in the service times of the steps that waited: these spread out, their classes blur, and a few
are cut off at zero. The total is nearly right, and steps that found the pool quiet show the true classes and shape.
"""

from dataclasses import replace

import numpy as np
from scipy.stats import rankdata

from flowtwin.arrays import Flags, Floats
from flowtwin.engine.queue_replay import serve
from flowtwin.engine.shifts import Shifts
from flowtwin.staffing.pool_steps import LEAST_CLASS_MEAN, QUIET, PoolSteps
from flowtwin.staffing.queues import Queue, Turnaround

MATERIAL_TURNAROUND = 0.1  # of the mean service time
LEAST_QUIET_STEPS = 200
VARIATIONS = np.array([0.0, 0.4, 0.7, 1.0, 1.4])
REPLAYED_STEPS = 200_000


def deconvolve(work: PoolSteps, service: Floats, queue: Queue, rng: np.random.Generator) -> tuple[Floats, Queue]:
    """Service times with the classes and shape of the quiet steps, and a turnaround that varies as the log shows."""
    quiet = (work.crowd < QUIET) & work.trusted
    minutes = queue.turnaround.minutes
    if minutes <= MATERIAL_TURNAROUND * service.mean() or quiet.sum() < LEAST_QUIET_STEPS:
        return service, queue
    means = np.maximum(work.class_means(service, np.where(quiet, 1.0, 0.01)), LEAST_CLASS_MEAN * service.mean())
    total = service[work.trusted].sum()
    shaped = service if work.has_starts else _shaped_as_quiet(work, service, means, quiet, rng)
    variation, excess = _replay(work, shaped * total / shaped[work.trusted].sum(), means, queue, rng)
    if not work.has_starts:
        shaped = shaped * (total - excess * work.trusted.sum()) / shaped[work.trusted].sum()
    return shaped, replace(queue, turnaround=Turnaround(minutes, variation))


def _shaped_as_quiet(work: PoolSteps, service: Floats, means: Floats, quiet: Flags, rng: np.random.Generator) -> Floats:
    """Each other step keeps its rank within its class, and takes the quiet steps' service time of that rank."""
    ratio = service / np.maximum(work.class_means(service, work.trusted & ~quiet), LEAST_CLASS_MEAN * service.mean())
    shaped = service.copy()
    for rows in (work.activity == activity for activity in range(work.activity_count)):
        sure = rows & quiet
        blurred = rows & ~quiet
        if sure.sum() >= LEAST_QUIET_STEPS / 4:
            rank = (rankdata(ratio[blurred] + 1e-9 * rng.random(blurred.sum())) - 0.5) / max(blurred.sum(), 1)
            shaped[blurred] = means[blurred] * np.quantile((service / means)[sure], rank)
    return shaped


def _replay(
    work: PoolSteps, service: Floats, means: Floats, queue: Queue, rng: np.random.Generator
) -> tuple[float, float]:
    """The turnaround's variation, and the minutes that recovery then adds to the mean service time.

    The more turnarounds vary, the more steps must have begun during a mean one. Replays with known times show how many.
    """
    minutes = queue.turnaround.minutes
    repeats = int(np.clip(REPLAYED_STEPS // len(work), 2, 20))
    rank = work.ready - queue.credit_minutes(work.features[:, 1:])[work.activity, np.arange(len(work))]
    # After the last shift, one server at least stays on, so that every step is served.
    shifts = Shifts(work.shifts.starts, np.append(work.shifts.servers[:-1], max(work.shifts.servers[-1], 1)))
    overlap, excess = np.zeros((2, len(VARIATIONS)))
    for _ in range(repeats):
        drawn = means * rng.permutation(service / means)
        uniform = rng.random(len(work))
        for at, variation in enumerate(VARIATIONS):
            pauses = Turnaround(minutes, variation).draw(uniform)
            pauses *= minutes / pauses.mean()
            start = serve(work.ready, rank, drawn + pauses, shifts)
            replayed = replace(work, done=start + drawn)
            overlap[at] += replayed.overlap(minutes).mean() / repeats
            excess[at] += (replayed.done - replayed.swept(minutes) - drawn).mean() / repeats
    observed = work.overlap(minutes)[work.trusted].mean()
    overlap = np.maximum.accumulate(overlap)
    return float(np.interp(observed, overlap, VARIATIONS)), float(np.interp(observed, overlap, excess))
