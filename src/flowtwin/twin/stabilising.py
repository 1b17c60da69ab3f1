"""Keeps a twin without a roster on course. A policy that is right one step at a time can still be wrong as a whole.

A high census lengthens sojourns, which raise the census. If that loop runs away, the crowd features are bounded more
tightly; where it drifts by more than noise, that activity's minutes are corrected. So are the routes, where a case's
own draws lead it astray. A policy also takes slow shifts and hard seasons for the work of the crowd, so its answer to
chance arrivals is brought to the log's.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import compress

import numpy as np

from flowtwin.arrays import Floats
from flowtwin.progress import Progress
from flowtwin.simulation.corrections import PRIOR_COUNT
from flowtwin.simulation.deadline import Deadline
from flowtwin.simulation.model import Model
from flowtwin.twin.free_run import FreeRun, in_latest_weeks

RUNAWAY = 1.5  # simulated over observed mean stay
TIGHTER_BOUNDS = (0.97, 0.9, 0.75, 0.5)  # quantiles of the crowd features, tried in turn
CORRECTIONS = 4  # rounds, each of which costs a free run
DAMPING = 0.6  # The loop amplifies every correction.
MOST_CORRECTION = 0.3  # in log minutes. More would hide a wrong model.
LEAST_DRIFT = 0.01  # in log minutes. Less is not worth another run.
MOST_ROUTE_GAP = 0.03  # of the log's moves
CLEAR = 2.5  # standard errors
DOUBTED = 2.0  # standard errors, from which the log's own figure is the better guess
LATEST_DRIFT = 0.03  # in log minutes
LEAST_RESPONSE = 0.03  # percent for each percent more inflow
MOST_RESPONSE = 3.0
ENDING_SHARE = 0.95  # of the steps of an activity that ends visits

TASK = "Checking the twin"

RunFree = Callable[..., FreeRun]  # `run_free`, for a model


def stabilised(
    model: Model, run: FreeRun, features: Floats, free: RunFree, progress: Progress
) -> tuple[Model, FreeRun]:
    """From a model and its free run, the corrected model and its own."""
    model, run = _bound_crowd(model, run, features, free)
    if _misses_latest_weeks(run):
        free = partial(free, latest_only=True)
        run = free(model)
    model, run = _correct_drift(model, run, free, progress)
    return _with_deadline(model, run), run


def _bound_crowd(model: Model, run: FreeRun, features: Floats, free: RunFree) -> tuple[Model, FreeRun]:
    encoder = model.encoder
    for quantile in TIGHTER_BOUNDS:
        if run.stay_ratio > RUNAWAY:
            model = replace(model, encoder=encoder.bounded_at(quantile, features))
            run = free(model)
    return model, run


def _correct_drift(model: Model, run: FreeRun, free: RunFree, progress: Progress) -> tuple[Model, FreeRun]:
    size = len(model.activities) + 1
    wanted_response = _wanted_responses(run, model.encoder.sees_crowd)
    stretch = np.zeros(size)
    drifting = np.zeros(size, dtype=bool)
    for done in range(2, CORRECTIONS + 2):
        drift, noise = np.array([_drift(run, [activity], run.day_weight) for activity in range(size)]).T
        drifting |= np.abs(drift) > CLEAR * noise
        material = np.abs(drift) > np.maximum(noise / 2, LEAST_DRIFT)
        lacking = np.nan_to_num(wanted_response - [run.days.response(activity).simulated for activity in range(size)])
        astray = run.route_gap > MOST_ROUTE_GAP
        if not (astray or (drifting & material).any() or np.abs(lacking).max() > LEAST_RESPONSE):
            break
        damping = DAMPING if model.encoder.sees_crowd else 1.0
        wanted = stretch - damping * drift * drifting
        more = np.clip(wanted, -MOST_CORRECTION, MOST_CORRECTION) - stretch
        model = _corrected(model, np.exp(more), _rerouting(run) if astray else 1.0, damping * lacking)
        stretch = stretch + more
        run = free(model)
        progress(TASK, done, CORRECTIONS + 2)
    return model, run


def _misses_latest_weeks(run: FreeRun) -> bool:
    """Clearly, so that repeating them would be closer."""
    drift, noise = _drift(run, list(range(len(run.days.minutes))), in_latest_weeks(run.day_weight))
    return abs(drift) > max(DOUBTED * noise, LATEST_DRIFT)


def _with_deadline(model: Model, run: FreeRun) -> Model:
    moves = run.observed_moves[:-1]
    endings = tuple(compress(model.activities, moves[:, -1] > ENDING_SHARE * moves.sum(axis=1)))
    deadline = Deadline.learn(endings, run.observed_stays, run.simulated_stays)
    return replace(model, corrections=replace(model.corrections, deadline=deadline))


def _wanted_responses(run: FreeRun, sees_crowd: bool) -> Floats:
    """The log's answer to inflow for each activity in which the twin's is doubted, and NaN for the others.

    More arrivals may shorten a step, or the stay, only where the log shows that beyond doubt.
    """
    observed, simulated, noise = np.array([run.days.response(each) for each in range(len(run.days.minutes))]).T
    if not sees_crowd:  # Its own slopes are then mere noise.
        return np.where(np.abs(observed) > CLEAR * noise, observed, np.nan)
    believed = np.where(observed < -CLEAR * noise, observed, observed.clip(0))
    is_doubted = (np.abs(believed - simulated) > DOUBTED * noise) | (np.isfinite(noise) & (simulated < 0))
    response = np.where(is_doubted, believed, simulated)
    minutes = run.days.minutes
    longer, shorter = minutes @ response.clip(0), -minutes @ response.clip(max=0)
    if 0 < shorter - longer < CLEAR * np.linalg.norm(minutes * np.where(response, noise, 0)):
        response[response < 0] *= longer / shorter
    return np.where(is_doubted, response, np.nan)


def _drift(run: FreeRun, activities: list[int], weight: Floats) -> tuple[float, float]:
    """The log of the simulated over the observed mean sojourn, and its standard error."""
    gap = run.days.level(activities, weight)
    if run.exploded or min(gap.observed, gap.simulated) <= 0:
        return 0.0, np.inf
    return float(np.log(gap.simulated / gap.observed)), gap.noise / gap.observed


def _rerouting(run: FreeRun) -> Floats:
    """Factors on the routes that give each activity's ways out their observed shares."""
    observed = run.observed_moves
    simulated = run.simulated_moves
    alike = simulated * observed.sum(axis=1, keepdims=True) / simulated.sum(axis=1, keepdims=True).clip(1e-9)
    return (observed + PRIOR_COUNT) / (alike + PRIOR_COUNT)


def _corrected(model: Model, on_minutes: Floats, on_routes: Floats | float, more_response: Floats) -> Model:
    old = model.corrections
    new = replace(old, minutes_factor=old.minutes_factor * on_minutes, route_weights=old.route_weights * on_routes)
    if more_response.any():
        response = more_response if old.inflow_response is None else old.inflow_response + more_response
        new = replace(new, inflow_response=response.clip(-MOST_RESPONSE, MOST_RESPONSE))
    return replace(model, corrections=new)
