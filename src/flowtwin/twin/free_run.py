"""Lets a model replay the arrivals that it learned from, on its own, and sets its steps beside the log's."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from flowtwin.arrays import Floats
from flowtwin.clock import DAY
from flowtwin.logs.eventlog import EventLog
from flowtwin.scenarios import Conditions
from flowtwin.simulation.deadline import stay_counts
from flowtwin.simulation.demand import Replayed
from flowtwin.simulation.execution import Workers, execute
from flowtwin.simulation.model import Model
from flowtwin.simulation.replication import Replication
from flowtwin.simulation.simulated import Simulated
from flowtwin.state.steps import activity_numbers
from flowtwin.twin.daily_sums import CaseDays, DailySums
from flowtwin.twin.held_out_figures import LATEST_WEEKS
from flowtwin.twin.step_sums import CaseCells, StepSums
from flowtwin.twin.training_data import TrainingData

# Simulated in all runs together. Without a roster the runs also correct the model, and their noise must be small.
EVENTS = 500_000
EVENTS_WITH_ROSTER = 150_000
MOST_RUNS = 8  # With more, the log's own noise is nearly all that is left.
MOST_CASES = 50_000  # the latest, which bounds the time of a run
MOST_WARM_UP_PARTS = 5  # The warm-up takes at most one in so many of the cases.


@dataclass(frozen=True)
class FreeRun:
    """The moves are weighted counts from each activity, or the start, to each activity, or the end, in a mean run.

    `day_weight` is how much each of the `days` counts. The stays are `stay_counts` of all weeks alike.
    """

    steps: StepSums
    days: DailySums
    day_weight: Floats
    observed_moves: Floats
    simulated_moves: Floats
    observed_stays: Floats
    simulated_stays: Floats
    exploded: bool = False

    @property
    def stay_ratio(self) -> float:
        """The simulated mean stay over the observed one."""
        return np.inf if self.exploded else self.steps.stay_ratio

    @property
    def route_gap(self) -> float:
        """The moves that are too many or too few, as a share of the log's."""
        return float(np.abs(self.simulated_moves - self.observed_moves).sum() / self.observed_moves.sum())


def run_free(model: Model, data: TrainingData, seed: int, workers: Workers, latest_only: bool = False) -> FreeRun:
    """With `latest_only`, all weeks but the latest count in nothing except the answer to inflow."""
    log = data.log
    staffing = model.staffing
    cases = np.flatnonzero(data.part)[-MOST_CASES:]
    wall = np.maximum.accumulate(log.clock.wall(log.arrival[cases]))
    attributes = log.attributes.iloc[cases].reset_index(drop=True)
    demand = Replayed(wall, attributes, wall[0], wall[-1] + 1)
    # A department that starts empty is not compared until it has filled.
    filled = np.searchsorted(wall, wall[0] + model.observed.long_stay_minutes)
    counts = data.learned[cases] & (np.arange(len(wall)) >= min(filled, len(wall) // MOST_WARM_UP_PARTS))
    own = log.select(np.isin(np.arange(len(log.cases)), cases))
    days = CaseDays.of(model, own, wall, counts)
    day_weight = data.recency(wall[0] + DAY * np.arange(days.day[-1] + 1))
    day_weight = in_latest_weeks(day_weight) if latest_only else day_weight
    weight = data.recency(wall) * counts * (day_weight[days.day] > 0)
    cells = CaseCells.of(wall, weight)
    observed = cells.sums(model, own, own.case)
    daily = days.sums(model, own, own.case)
    moves = _moves(own, weight, model)
    stays = stay_counts(own.departure - own.arrival, 1.0 * counts)
    conditions = Conditions("the log's own arrivals", staffing.roster if staffing else None)
    runs = int(np.clip(round((EVENTS_WITH_ROSTER if staffing else EVENTS) / len(own.done)), 1, MOST_RUNS))
    replications = [Replication(conditions, demand, seed, number) for number in range(runs)]
    simulated = dict(execute(model, replications, partial(_simulated_sums, cells, days, model), workers))
    finished = [each for _, each in sorted(simulated.items()) if each is not None]
    if len(finished) < runs:
        return FreeRun(
            StepSums(cells, observed, observed[None]),
            DailySums(daily, daily),
            day_weight,
            moves,
            moves,
            stays,
            stays,
            exploded=True,
        )
    sums, simulated_daily, simulated_moves, simulated_stays = map(np.array, zip(*finished, strict=True))
    by_day = DailySums(daily, simulated_daily.mean(axis=0))
    return FreeRun(
        StepSums(cells, observed, sums),
        by_day,
        day_weight,
        moves,
        simulated_moves.mean(axis=0),
        stays,
        simulated_stays.mean(axis=0),
    )


def _simulated_sums(cells: CaseCells, days: CaseDays, model: Model, result: Simulated) -> tuple[Floats, ...] | None:
    if result.exploded:
        return None
    daily = days.sums(model, result.everyone, result.logged[result.everyone.case])
    moves = _moves(result.everyone, cells.weight[result.logged], model)
    stays = stay_counts(result.everyone.departure - result.everyone.arrival, 1.0 * days.counts[result.logged])
    return cells.simulated_sums(model, result), daily, moves, stays


def in_latest_weeks(day_weight: Floats) -> Floats:
    age = np.arange(len(day_weight))[::-1]
    return day_weight * (age < 7 * LATEST_WEEKS)


def _moves(log: EventLog, weight: Floats, model: Model) -> Floats:
    size = len(model.activities) + 1
    activity = activity_numbers(log, model.activities)[log.planned_order] % size
    source = np.insert(activity, log.bounds[:-1], size - 1)
    target = np.insert(activity, log.bounds[1:], size - 1)
    move_weight = np.repeat(weight, np.diff(log.bounds) + 1)
    return np.bincount(source * size + target, move_weight, size**2).reshape(size, size)
