"""The free-running check that ends a fit. A policy that is right one step at a time can still be wrong as a whole.

Without a roster, a high census lengthens sojourns, which raise the census. If that loop runs away, the crowd features
are bounded more tightly; where it drifts by more than noise, that activity's minutes are corrected. So are the
routes, where a case's own draws lead it astray.

With a roster, the check is of each pool's waits. Slow shifts make crowds and crowds make staff hurry, so in the
service times the two can hide each other; the waits then come out longer than the log's, by the hurry that is
missing. Waits that come out too short are put down to time that staff lose, and lengthen the turnaround.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from flowtwin.arrays import Floats
from flowtwin.progress import Progress
from flowtwin.simulation.corrections import PRIOR_COUNT
from flowtwin.simulation.execution import Workers
from flowtwin.simulation.model import Model
from flowtwin.staffing.queues import Hurry
from flowtwin.staffing.recovery import StaffingStudy
from flowtwin.staffing.turnaround import MOST_HURRY
from flowtwin.twin.free_run import FreeRun, run_free
from flowtwin.twin.training_data import TrainingData

RUNAWAY = 1.5  # simulated over observed mean stay
TIGHTER_BOUNDS = (0.97, 0.9, 0.75, 0.5)  # quantiles of the crowd features, tried in turn
CORRECTIONS = 3  # rounds, each of which costs a free run
DAMPING = 0.6  # The loop amplifies every correction.
MOST_CORRECTION = 0.3  # in log minutes. More would hide a wrong model.
LEAST_DRIFT = 0.01  # in log minutes. Less is not worth another run.
MOST_ROUTE_GAP = 0.03  # of the log's moves
USUAL_FAULT = 0.04  # in log minutes: the drift that the model's other faults commonly cause
USUAL_ADJUSTMENT = 0.04  # of a service time: the error in hurry that recovery commonly leaves
LARGE_ADJUSTMENT = 0.15  # of a service time: the error where recovery has missed the hurry altogether
CLEAR = 2.5  # standard errors
LEAST_SENSITIVITY = 0.1  # log minutes for each unit of speedup. Below it, the waits say nothing of the speedup.
TRIAL_STEP = 0.08  # of speedup: large enough to stand out from the noise of a run
LOST_TIME = 0.25  # A speedup of -0.1 adds this times 0.1 of a step's busy time to the turnaround.
TASK = "Checking the twin"

RunFree = Callable[[Model], FreeRun]


@dataclass(frozen=True)
class Calibration:
    """The corrected model, and its mean stay over the observed one (with a roster, before the correction)."""

    model: Model
    stay_ratio: float


def calibrate(model: Model, data: TrainingData, seed: int, workers: Workers, progress: Progress) -> Calibration:
    progress(TASK, 0, CORRECTIONS + 1)
    free = partial(run_free, data=data, seed=seed, workers=workers)
    run = free(model)
    progress(TASK, 1, CORRECTIONS + 1)
    if data.study:
        model = _calibrate_pools(model, run, data.study, free, progress)
    else:
        model, run = _bound_crowd(model, run, data.steps.features, free)
        model, run = _correct_drift(model, run, free, progress)
    progress(TASK, 1, 1, f"mean stay {run.stay_ratio - 1:+.1%}")
    return Calibration(model, run.stay_ratio)


def _bound_crowd(model: Model, run: FreeRun, features: Floats, free: RunFree) -> tuple[Model, FreeRun]:
    encoder = model.encoder
    for quantile in TIGHTER_BOUNDS:
        if run.stay_ratio > RUNAWAY:
            model = replace(model, encoder=encoder.bounded_at(quantile, features))
            run = free(model)
    return model, run


def _correct_drift(model: Model, run: FreeRun, free: RunFree, progress: Progress) -> tuple[Model, FreeRun]:
    size = len(model.activities) + 1
    each_alone = [[activity] for activity in range(size)]
    stretch = np.zeros(size)
    drifting = np.zeros(size, dtype=bool)
    for done in range(2, CORRECTIONS + 2):
        drift, noise = run.drifts(each_alone)
        drifting |= np.abs(drift) > CLEAR * noise
        material = np.abs(drift) > np.maximum(noise / 2, LEAST_DRIFT)
        astray = run.route_gap > MOST_ROUTE_GAP
        if not (astray or (drifting & material).any()):
            break
        wanted = stretch - DAMPING * drift * drifting
        more = np.clip(wanted, -MOST_CORRECTION, MOST_CORRECTION) - stretch
        model = _corrected(model, np.exp(more), _rerouting(run) if astray else 1.0)
        stretch = stretch + more
        run = free(model)
        progress(TASK, done, CORRECTIONS + 2)
    return model, run


def _rerouting(run: FreeRun) -> Floats:
    """Factors on the routes that give each activity's ways out their observed shares."""
    observed = run.observed_moves
    simulated = run.simulated_moves
    alike = simulated * observed.sum(axis=1, keepdims=True) / simulated.sum(axis=1, keepdims=True).clip(1e-9)
    return (observed + PRIOR_COUNT) / (alike + PRIOR_COUNT)


def _corrected(model: Model, on_minutes: Floats, on_routes: Floats | float = 1.0) -> Model:
    old = model.corrections
    new = replace(old, minutes_factor=old.minutes_factor * on_minutes, route_weights=old.route_weights * on_routes)
    return replace(model, corrections=new)


def _calibrate_pools(model: Model, run: FreeRun, study: StaffingStudy, free: RunFree, progress: Progress) -> Model:
    """Each pool has one speedup: its hurry above zero, and lost time below. One trial shows how far to adjust it."""
    members = [[model.activities.index(name) for name in queue.activities] for queue in model.queues]
    drift, noise = run.drifts(members)
    # A drift is corrected as far as it is likely to be the model's fault and not the log's luck.
    fault_variance = np.maximum(USUAL_FAULT**2, drift**2 - noise**2)
    excess = drift / (1 + noise**2 / fault_variance)
    step = TRIAL_STEP * np.sign(excess) * (np.abs(excess) > LEAST_DRIFT)
    if not step.any():
        return model
    speedups = np.array([queue.hurry.most for queue in model.queues])
    trial = free(_with_speedups(model, study, speedups + step))
    trial_drift, _ = trial.drifts(members)
    sensitivity = (drift - trial_drift) / np.where(step, step, np.inf)
    sensitivity = np.maximum(sensitivity * (not trial.exploded), 1e-9)
    speedups = speedups + adjustment_for(drift, noise, sensitivity)
    progress(TASK, 2, 3)
    return _with_speedups(model, study, np.clip(speedups, -MOST_HURRY, MOST_HURRY))


def adjustment_for(drift: Floats, noise: Floats, sensitivity: Floats) -> Floats:
    """How far to adjust each speedup. It changes smoothly with the drift, so that no seed can tip it.

    A drift within noise gets a small adjustment at most. What lies beyond can justify a large one, but only where the
    waits are so sensitive to the speedup that it is a likelier cause than the model's other faults. In a pool that
    seldom has a queue, any hurry fits the log about as well, yet it would decide what more arrivals do.
    """
    size = np.abs(drift)
    chance = CLEAR * noise
    usual = np.minimum(USUAL_FAULT, USUAL_ADJUSTMENT * sensitivity)
    beyond_chance = np.sqrt(np.maximum(size**2 - chance**2, 0))
    large = np.minimum(beyond_chance, LARGE_ADJUSTMENT * sensitivity)
    if_usual = np.minimum(size, chance) * usual**2 / (usual**2 + noise**2)
    if_large = size * large**2 / (large**2 + noise**2 + USUAL_FAULT**2)
    removed = np.sign(drift) * np.maximum(if_usual, if_large)
    return np.where(sensitivity > LEAST_SENSITIVITY, removed / sensitivity, 0.0)


def _with_speedups(model: Model, study: StaffingStudy, speedups: Floats) -> Model:
    """The model with these speedups, and with the same mean service times in the log's own queues."""
    assert model.staffing
    hurries = [Hurry(max(float(speedup), 0.0)) for speedup in speedups]
    unhurried = study.with_hurry(hurries).service
    factor = np.ones(len(model.activities) + 1)
    for name in model.pooled_activities:
        rows = study.events_of((name,))
        before = max(float(np.nansum(study.service[rows])), 1e-9)
        factor[model.activities.index(name)] = np.nansum(unhurried[rows]) / before
    queues = []
    for queue, hurry, speedup in zip(model.queues, hurries, speedups, strict=True):
        minutes = queue.turnaround.minutes
        if speedup < 0 and queue.roster.turnaround is None:
            busy = study.pools[queue.name].service_mean + minutes
            minutes += LOST_TIME * -float(speedup) * busy
        turnaround = replace(queue.turnaround, minutes=minutes)
        queues.append(replace(queue, hurry=hurry, turnaround=turnaround))
    staffing = replace(model.staffing, queues=tuple(queues))
    return _corrected(replace(model, staffing=staffing), factor)
