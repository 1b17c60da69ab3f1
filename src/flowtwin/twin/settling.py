"""The free-running check that ends a fit: the twin replays the arrivals that it learned from, on its own.

Without a roster, a high census lengthens sojourns, which raise the census. A policy that is right one step at a time
can drift or run away in that loop. If it runs away, the crowd features are bounded more tightly; where it drifts by
more than noise, that activity's minutes are corrected. With a roster there is no such loop, and it is only checked.
"""

from dataclasses import dataclass, replace

import numpy as np

from flowtwin.arrays import Floats
from flowtwin.errors import SimulationError
from flowtwin.logs.eventlog import EventLog
from flowtwin.progress import Progress
from flowtwin.scenarios import Conditions
from flowtwin.simulation.demand import Replayed, Replication
from flowtwin.simulation.lockstep import simulate
from flowtwin.simulation.model import Model
from flowtwin.state.steps import activity_numbers
from flowtwin.twin.lessons import Lessons, sojourns

EVENTS_PER_CHECK = 400_000
MOST_RUNS = 8
MOST_CASES = 50_000
RUNAWAY = 1.5  # simulated over observed mean stay
TIGHTER_BOUNDS = (0.97, 0.9, 0.75, 0.5)
CORRECTIONS = 3
DAMPING = 0.6  # The loop amplifies every correction.
MOST_CORRECTION = 0.3
BLOCKS = 20
TASK = "Checking that the twin is stable"


@dataclass(frozen=True)
class FreeRun:
    """`stay_ratio` is the simulated over the observed mean stay. `drift` is the log of the like ratio by activity."""

    stay_ratio: float
    drift: Floats
    noise: Floats


def settle(model: Model, lessons: Lessons, seed: int, progress: Progress) -> tuple[Model, float]:
    """The stable model, and its mean stay over the observed one."""
    progress(TASK, 0, CORRECTIONS + 1)
    run = _run_free(model, lessons, seed)
    if model.workings.staffing is None:
        for quantile in TIGHTER_BOUNDS:
            if run.stay_ratio > RUNAWAY:
                encoder = lessons.encoder.bounded_at(quantile, lessons.steps.features)
                model = replace(model, workings=replace(model.workings, encoder=encoder))
                run = _run_free(model, lessons, seed)
        model, run = _correct(model, run, lessons, seed, progress)
    if run.stay_ratio == np.inf:
        raise SimulationError(
            f"The twin of {lessons.log.source} is not stable: on the log's own arrivals, its queues explode. "
            "If it has a roster, that has too few staff for the work in the log: check it with `flowtwin inspect`."
        )
    progress(TASK, CORRECTIONS + 1, CORRECTIONS + 1, f"mean stay {run.stay_ratio - 1:+.1%} against the log")
    return model, run.stay_ratio


def _correct(model: Model, run: FreeRun, lessons: Lessons, seed: int, progress: Progress) -> tuple[Model, FreeRun]:
    drifting, calibration, total = np.abs(run.drift) > 2.5 * run.noise, model.workings.calibration, 0 * run.drift
    for done in range(1, CORRECTIONS + 1):
        if not (drifting & (np.abs(run.drift) > np.maximum(run.noise / 2, 0.01))).any():
            break
        progress(TASK, done, CORRECTIONS + 1)
        total = np.clip(total - DAMPING * run.drift * drifting, -MOST_CORRECTION, MOST_CORRECTION)
        corrected = replace(calibration, minutes_factor=calibration.minutes_factor * np.exp(total))
        model = replace(model, workings=replace(model.workings, calibration=corrected))
        run = _run_free(model, lessons, seed)
    return model, run


def _run_free(model: Model, lessons: Lessons, seed: int) -> FreeRun:
    log, size = lessons.log, len(model.activities) + 1
    cases = np.flatnonzero(lessons.part)[-MOST_CASES:]
    wall = np.maximum.accumulate(log.clock.wall(log.arrival[cases]))
    demand = Replayed(wall, log.attributes.iloc[cases].reset_index(drop=True), wall[0], wall[-1] + 1)
    weight = lessons.recency(wall) * lessons.learned[cases]
    # A department that starts empty, or in another state than the log's, is not compared until it has filled.
    weight[: min(np.searchsorted(wall, wall[0] + model.workings.experience.long_stay_minutes), len(wall) // 5)] = 0
    observed = _totals(log.select(np.isin(np.arange(len(log.cases)), cases)), weight, model)
    staffing = model.workings.staffing
    conditions = Conditions("the log's own arrivals", staffing.roster if staffing else None)
    runs = int(np.clip(EVENTS_PER_CHECK // np.diff(log.bounds)[cases].sum(), 1, MOST_RUNS))
    simulated = np.zeros_like(observed)
    for result in simulate(model, [Replication(conditions, demand, seed, number) for number in range(runs)]):
        if result.exploded:
            return FreeRun(np.inf, np.zeros(size), np.zeros(size))
        simulated += _totals(result.everyone, weight, model) / runs
    return FreeRun(float(simulated[0].sum() / max(observed[0].sum(), 1e-9)), *_drift(observed, simulated))


def _totals(log: EventLog, weight: Floats, model: Model) -> Floats:
    """Weighted minutes and counts of steps: (2, blocks of consecutive cases, activities)."""
    block = np.minimum(np.cumsum(weight) / weight.sum() * BLOCKS, BLOCKS - 1).astype(int)[log.case]
    totals = np.zeros((2, BLOCKS, len(model.activities) + 1))
    for total, values in zip(totals, (sojourns(log, model.workings.opening), 1.0), strict=True):
        np.add.at(total, (block, activity_numbers(log, model.activities)), values * weight[log.case])
    return totals


def _drift(observed: Floats, simulated: Floats) -> tuple[Floats, Floats]:
    """The log ratio of mean minutes by activity, and its standard error from how it varies between blocks."""
    sums = np.array([observed, simulated]).sum(axis=2, keepdims=True) + 1e-9
    departures = (np.array([observed, simulated]) / sums).transpose(1, 0, 2, 3)
    influence = (departures[0] - departures[1])[1] - (departures[0] - departures[1])[0]
    means = sums[:, 0, 0] / sums[:, 1, 0]
    usable = (sums[:, 0, 0] > 1e-6).all(axis=0) & ((observed[1] > 0).sum(axis=0) > BLOCKS / 2)
    return np.where(usable, np.log(means[1] / means[0]), 0.0), influence.std(axis=0) * np.sqrt(BLOCKS)
