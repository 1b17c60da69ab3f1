"""The free-running check that ends a fit. A policy that is right one step at a time can still be wrong as a whole.

Without a roster, a high census lengthens sojourns, which raise the census. If that loop runs away, the crowd features
are bounded more tightly; where it drifts by more than noise, that activity's minutes are corrected. So are the
routes, where a case's own draws lead it astray.

With a roster, the check is of each pool's waits. Slow shifts make crowds and crowds make staff hurry, so in the
service times the two can hide each other; the waits then come out longer than the log's, by the hurry that is
missing. Waits that come out too short are put down to time that staff lose, and lengthen the turnaround.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from flowtwin.arrays import Floats
from flowtwin.progress import Progress
from flowtwin.simulation.corrections import PRIOR_COUNT
from flowtwin.simulation.execution import Workers
from flowtwin.simulation.model import Model
from flowtwin.staffing.queues import Hurry
from flowtwin.staffing.turnaround import MOST_HURRY
from flowtwin.twin.free_run import FreeRun, run_free
from flowtwin.twin.training_data import TrainingData

RUNAWAY = 1.5  # simulated over observed mean stay
TIGHTER_BOUNDS = (0.97, 0.9, 0.75, 0.5)
CORRECTIONS = 3
DAMPING = 0.6  # The loop amplifies every correction.
MOST_CORRECTION = 0.3
LEAST_DRIFT = 0.01
MOST_ROUTE_GAP = 0.03
USUAL_FAULT = 0.04
USUAL_TURN = 0.04
LARGE_TURN = 0.15
CLEAR = 2.5  # standard errors
LEAST_LEVERAGE = 0.1
TRIAL_STEP = 0.08
LOST_TIME = 0.25  # A dial at -0.1 adds this times 0.1 of a step's busy time to the turnaround.
TASK = "Checking the twin"

Free = Callable[[Model], FreeRun]


def calibrate(model: Model, data: TrainingData, seed: int, workers: Workers, progress: Progress) -> tuple[Model, float]:
    """The corrected model, and its mean stay over the observed one (with a roster, before the dials are turned)."""
    progress(TASK, 0, CORRECTIONS + 1)
    free = partial(run_free, data=data, seed=seed, workers=workers)
    run = free(model)
    progress(TASK, 1, CORRECTIONS + 1)
    model, stay_ratio = (_calibrate_pools if data.study else _calibrate_loop)(model, run, data, free, progress)
    progress(TASK, 1, 1, f"mean stay {stay_ratio - 1:+.1%}")
    return model, stay_ratio


def _calibrate_loop(
    model: Model, run: FreeRun, data: TrainingData, free: Free, progress: Progress
) -> tuple[Model, float]:
    for quantile in TIGHTER_BOUNDS:
        if run.stay_ratio > RUNAWAY:
            encoder = data.encoder.bounded_at(quantile, data.steps.features)
            model = replace(model, encoder=encoder)
            run = free(model)
    size = len(model.activities) + 1
    stretch = np.zeros(size)
    drifting = np.zeros(size, dtype=bool)
    for done in range(2, CORRECTIONS + 2):
        drift, noise = np.array([run.drift([activity]) for activity in range(size)]).T
        drifting |= np.abs(drift) > CLEAR * noise
        astray = run.route_gap > MOST_ROUTE_GAP
        if not (astray or (drifting & (np.abs(drift) > np.maximum(noise / 2, LEAST_DRIFT))).any()):
            break
        more = np.clip(stretch - DAMPING * drift * drifting, -MOST_CORRECTION, MOST_CORRECTION) - stretch
        model = _corrected(model, np.exp(more), _rerouting(run) if astray else 1.0)
        stretch = stretch + more
        run = free(model)
        progress(TASK, done, CORRECTIONS + 2)
    return model, run.stay_ratio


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


def _calibrate_pools(
    model: Model, run: FreeRun, data: TrainingData, free: Free, progress: Progress
) -> tuple[Model, float]:
    """Each pool has one dial: its hurry above zero, and lost time below. One trial shows how far to turn it."""
    assert model.staffing
    queues = model.staffing.queues
    members = [[model.activities.index(name) for name in queue.activities] for queue in queues]
    drift, noise = np.array([run.drift(activities) for activities in members]).T
    # A drift is corrected as far as it is likely to be the model's fault and not the log's luck.
    excess = drift / (1 + noise**2 / np.maximum(USUAL_FAULT**2, drift**2 - noise**2))
    step = TRIAL_STEP * np.sign(excess) * (np.abs(excess) > LEAST_DRIFT)
    if not step.any():
        return model, run.stay_ratio
    dial = np.array([queue.hurry.most for queue in queues])
    trial = free(_dialled(model, data, dial + step))
    leverage = (drift - np.array([trial.drift(activities)[0] for activities in members])) / np.where(step, step, np.inf)
    leverage = np.maximum(leverage * (not trial.exploded), 1e-9)
    dial = np.clip(dial + turn_for(drift, noise, leverage), -MOST_HURRY, MOST_HURRY)
    settled = _dialled(model, data, dial)
    progress(TASK, 2, 3)
    return settled, run.stay_ratio


def turn_for(drift: Floats, noise: Floats, leverage: Floats) -> Floats:
    """How far to turn each dial. It changes smoothly with the drift, so that no seed can tip it.

    A drift within noise gets a small turn at most. What lies beyond can justify a large one, but only where the dial
    has the leverage to be a likelier cause than the model's other faults. In a pool that seldom has a queue, any hurry
    fits the log about as well, yet it would decide what more arrivals do.
    """
    size = np.abs(drift)
    chance = CLEAR * noise
    usual = np.minimum(USUAL_FAULT, USUAL_TURN * leverage)
    large = np.minimum(np.sqrt(np.maximum(size**2 - chance**2, 0)), LARGE_TURN * leverage)
    removed = np.maximum(
        np.minimum(size, chance) * usual**2 / (usual**2 + noise**2),
        size * large**2 / (large**2 + noise**2 + USUAL_FAULT**2),
    )
    return np.where(leverage > LEAST_LEVERAGE, np.sign(drift) * removed / leverage, 0.0)


def _dialled(model: Model, data: TrainingData, dials: Floats) -> Model:
    """The model with these dials, and with the same mean service times in the log's own queues."""
    model = model
    study = data.study
    assert study
    assert model.staffing
    hurries = [Hurry(max(float(dial), 0.0)) for dial in dials]
    log = data.log.select(data.part)
    factor = np.ones(len(model.activities) + 1)
    queues = []
    before = study.service
    after = study.with_hurry(log, hurries).service
    for queue, hurry, dial in zip(model.staffing.queues, hurries, dials, strict=True):
        for name in queue.activities:
            rows = log.is_any((name,))
            factor[model.activities.index(name)] = np.nansum(after[rows]) / max(float(np.nansum(before[rows])), 1e-9)
        busy = study.pools[queue.name].service_mean + queue.turnaround.minutes
        lost = LOST_TIME * max(-float(dial), 0.0) * busy * (queue.roster.turnaround is None)
        queues.append(
            replace(queue, hurry=hurry, turnaround=replace(queue.turnaround, minutes=queue.turnaround.minutes + lost))
        )
    staffing = replace(model.staffing, queues=tuple(queues))
    return _corrected(replace(model, staffing=staffing), factor)
