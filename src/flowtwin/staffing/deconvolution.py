"""Undoes what a turnaround that varies does to service times that were recovered with a fixed one.

The differences end up in the service times of the steps that waited: these spread out, their classes blur, and a few
are cut off at zero. The total is nearly right, and steps that found the pool quiet show the true classes and shape.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from flowtwin.arrays import Flags, Floats
from flowtwin.engine.queue_replay import serve
from flowtwin.engine.shifts import Shifts
from flowtwin.staffing.pool_steps import LEAST_CLASS_MEAN, QUIET, PoolSteps
from flowtwin.staffing.queues import Turnaround

MATERIAL_TURNAROUND = 0.1  # of the mean service time
LEAST_QUIET_STEPS = 200  # Fewer do not show the shape of a distribution.
BUSY_WEIGHT = 0.01  # of a step that met a crowd, which then only decides the classes that no quiet step has
VARIATIONS = np.array([0.0, 0.4, 0.7, 1.0, 1.4])  # the turnaround's coefficients of variation that are tried
REPLAYED_STEPS = 200_000  # for each variation, so that the replays add little noise
REPEATS = (2, 20)  # the fewest and most replays of a log
TIE_BREAK = 1e-9


def deconvolve(
    steps: PoolSteps, service: Floats, turnaround: float, rank: Floats, rng: np.random.Generator
) -> tuple[Floats, Turnaround]:
    """Service times with the classes and shape of the quiet steps, and a turnaround that varies as the log shows.

    Of the steps that wait, the one of lowest `rank` is served first.
    """
    quiet = (steps.crowd < QUIET) & steps.trusted
    if turnaround <= MATERIAL_TURNAROUND * service.mean() or quiet.sum() < LEAST_QUIET_STEPS:
        return service, Turnaround(turnaround)
    means = steps.class_means(service, np.where(quiet, 1.0, BUSY_WEIGHT))
    means = np.maximum(means, LEAST_CLASS_MEAN * service.mean())
    total = service[steps.trusted].sum()
    shaped = service if steps.has_starts else _shaped_as_quiet(steps, service, means, quiet, rng)
    shaped_total = shaped[steps.trusted].sum()
    relative = shaped * total / shaped_total / means
    variation, excess = _match_overlap(steps, relative, means, turnaround, rank, rng)
    if not steps.has_starts:
        shaped = shaped * (total - excess * steps.trusted.sum()) / shaped_total
    return shaped, Turnaround(turnaround, variation)


def _shaped_as_quiet(
    steps: PoolSteps, service: Floats, means: Floats, quiet: Flags, rng: np.random.Generator
) -> Floats:
    """Each other step keeps its rank within its class, and takes the quiet steps' service time of that rank."""
    busy_means = steps.class_means(service, steps.trusted & ~quiet)
    ratio = service / np.maximum(busy_means, LEAST_CLASS_MEAN * service.mean())
    relative = service / means
    shaped = service.copy()
    for activity in range(steps.activity_count):
        rows = steps.activity == activity
        sure = rows & quiet
        busy = rows & ~quiet
        if sure.sum() >= LEAST_QUIET_STEPS / 4:
            untied = ratio[busy] + TIE_BREAK * rng.random(busy.sum())
            rank = pd.Series(untied).rank().to_numpy()
            level = (rank - 0.5) / max(busy.sum(), 1)
            shaped[busy] = means[busy] * np.quantile(relative[sure], level)
    return shaped


def _match_overlap(
    steps: PoolSteps, relative: Floats, means: Floats, turnaround: float, rank: Floats, rng: np.random.Generator
) -> tuple[float, float]:
    """The turnaround's variation, and the minutes that recovery then adds to the mean service time.

    The more turnarounds vary, the more steps must have begun during a mean one. Replays with known times show how many.
    Service times are `relative` to the `means` of their classes.
    """
    repeats = int(np.clip(REPLAYED_STEPS // len(steps), *REPEATS))
    # After the last shift, one server at least stays on, so that every step is served.
    servers = steps.shifts.servers.copy()
    servers[-1] = max(servers[-1], 1)
    shifts = Shifts(steps.shifts.starts, servers)
    overlap = np.zeros(len(VARIATIONS))
    excess = np.zeros(len(VARIATIONS))
    for _ in range(repeats):
        drawn = means * rng.permutation(relative)
        uniform = rng.random(len(steps))
        for at, variation in enumerate(VARIATIONS):
            pauses = Turnaround(turnaround, variation).draw(uniform)
            pauses *= turnaround / pauses.mean()
            start = serve(steps.ready, rank, drawn + pauses, shifts)
            replayed = replace(steps, done=start + drawn)
            recovered = replayed.done - replayed.swept(turnaround)
            overlap[at] += replayed.overlap(turnaround).mean() / repeats
            excess[at] += (recovered - drawn).mean() / repeats
    observed = steps.overlap(turnaround)[steps.trusted].mean()
    overlap = np.maximum.accumulate(overlap)
    matching = float(np.interp(observed, overlap, VARIATIONS))
    return matching, float(np.interp(observed, overlap, excess))
