"""Lets a model replay the arrivals that it learned from, on its own, and compares its steps with the log's."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from flowtwin.arrays import Floats
from flowtwin.logs.eventlog import EventLog
from flowtwin.scenarios import Conditions
from flowtwin.simulation.demand import Replayed
from flowtwin.simulation.execution import Workers, execute
from flowtwin.simulation.model import Model
from flowtwin.simulation.replication import Replication
from flowtwin.simulation.simulated import Simulated
from flowtwin.state.steps import activity_numbers
from flowtwin.twin.training_data import TrainingData

EVENTS = 500_000  # simulated in all runs together, so that their noise is small beside the log's
MOST_RUNS = 8  # With more, the log's own noise is nearly all that is left.
MOST_CASES = 50_000  # the latest, which bounds the time of a run
BLOCKS = 30  # of consecutive cases. They are nearly independent, and so give the standard errors.
LEAST_BLOCK_SHARE = 0.5  # An activity that is in fewer of the blocks has no standard error to trust.
MOST_WARM_UP_PARTS = 5  # The warm-up takes at most one in so many of the cases.
MINUTES, STEPS, SERVICE = range(3)


@dataclass(frozen=True)
class FreeRun:
    """Weighted sums of sojourns, steps and service: (3, blocks of cases, activities), and the same for each run.

    The moves are weighted counts from each activity, or the start, to each activity, or the end: the mean of the runs.
    """

    observed: Floats
    simulated: Floats
    observed_moves: Floats
    simulated_moves: Floats
    exploded: bool = False

    @property
    def stay_ratio(self) -> float:
        """The simulated mean stay over the observed one."""
        if self.exploded:
            return np.inf
        simulated = self.simulated[:, MINUTES].sum() / len(self.simulated)
        return float(simulated / max(self.observed[MINUTES].sum(), 1e-9))

    @property
    def route_gap(self) -> float:
        """The moves that are too many or too few, as a share of the log's."""
        return float(np.abs(self.simulated_moves - self.observed_moves).sum() / self.observed_moves.sum())

    def drifts(self, groups: list[list[int]]) -> tuple[Floats, Floats]:
        """The drift of each group of activities, and its standard error."""
        drift, noise = np.array([self._drift(activities) for activities in groups]).T
        return drift, noise

    def _drift(self, activities: list[int]) -> tuple[float, float]:
        """The log of the simulated over the observed mean sojourn in these activities, and its standard error."""
        observed = self.observed[..., activities].sum(axis=-1)
        runs = self.simulated[..., activities].sum(axis=-1)
        simulated = runs.mean(axis=0)
        if (
            self.exploded
            or min(observed[MINUTES].sum(), simulated[MINUTES].sum()) <= 0
            or (observed[STEPS] > 0).mean() < LEAST_BLOCK_SHARE
        ):
            return 0.0, np.inf
        drift = np.log(_mean(simulated, MINUTES) / _mean(observed, MINUTES))
        gaps = _shares(observed, MINUTES) - _shares(simulated, MINUTES)
        if observed[SERVICE].any():
            # The model has the log's own mean service time, so the luck of the log in that is no part of the error.
            luck = _shares(observed, SERVICE)
            gaps = gaps - luck * (luck @ gaps) / max(float(luck @ luck), 1e-12)
        return float(drift), float(np.sqrt(gaps @ gaps))


def _mean(sums: Floats, measure: int) -> float:
    return float(sums[measure].sum() / sums[STEPS].sum())


def _shares(sums: Floats, measure: int) -> Floats:
    """How much each block moves the log of the mean."""
    return sums[measure] / sums[measure].sum() - sums[STEPS] / sums[STEPS].sum()


def run_free(model: Model, data: TrainingData, seed: int, workers: Workers) -> FreeRun:
    log = data.log
    staffing = model.staffing
    cases = np.flatnonzero(data.part)[-MOST_CASES:]
    wall = np.maximum.accumulate(log.clock.wall(log.arrival[cases]))
    attributes = log.attributes.iloc[cases].reset_index(drop=True)
    demand = Replayed(wall, attributes, wall[0], wall[-1] + 1)
    weight = data.recency(wall) * data.learned[cases]
    # A department that starts empty is not compared until it has filled.
    filled = np.searchsorted(wall, wall[0] + model.observed.long_stay_minutes)
    weight[: min(filled, len(wall) // MOST_WARM_UP_PARTS)] = 0
    own = log.select(np.isin(np.arange(len(log.cases)), cases))
    events = len(own.done)
    start = data.study.start[-events:] if data.study else np.full(events, np.nan)
    observed, moves = _sums(own, start, weight, model)
    conditions = Conditions("the log's own arrivals", staffing.roster if staffing else None)
    runs = int(np.clip(round(EVENTS / events), 1, MOST_RUNS))
    replications = [Replication(conditions, demand, seed, number) for number in range(runs)]
    simulated = dict(execute(model, replications, partial(_simulated_sums, weight, model), workers))
    finished = [each for _, each in sorted(simulated.items()) if each is not None]
    if len(finished) < runs:
        return FreeRun(observed, observed[None], moves, moves, exploded=True)
    sums, simulated_moves = map(np.array, zip(*finished, strict=True))
    return FreeRun(observed, sums, moves, simulated_moves.mean(axis=0))


def _simulated_sums(weight: Floats, model: Model, result: Simulated) -> tuple[Floats, Floats] | None:
    log = result.everyone
    start = np.where(log.is_any(model.pooled_activities), log.events["start"], np.nan)
    return None if result.exploded else _sums(log, start, weight, model)


def _sums(log: EventLog, start: Floats, weight: Floats, model: Model) -> tuple[Floats, Floats]:
    size = len(model.encoder.activities) + 1
    activity = activity_numbers(log, model.encoder.activities) % size
    block = np.minimum(np.cumsum(weight) / weight.sum() * BLOCKS, BLOCKS - 1).astype(int)
    minutes = np.where(np.isnan(start), model.timetable.sojourns(log), log.done - log.ready)
    sums = [
        np.bincount(block[log.case] * size + activity, values * weight[log.case], BLOCKS * size)
        for values in (minutes, 1.0, np.nan_to_num(log.done - start))
    ]
    source = np.insert(activity, log.bounds[:-1], size - 1)
    target = np.insert(activity, log.bounds[1:], size - 1)
    move_weight = np.repeat(weight, np.diff(log.bounds) + 1)
    moves = np.bincount(source * size + target, move_weight, size**2)
    return np.reshape(sums, (-1, BLOCKS, size)), moves.reshape(size, size)
