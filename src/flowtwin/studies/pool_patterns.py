"""The patterns from which a pool's plan is chosen, shaped by the work that reaches it in a simulation."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from flowtwin.arrays import Floats, Ints
from flowtwin.clock import HOUR, WEEK, WEEK_HOURS, minute_of_week
from flowtwin.engine.queue_rule import NOBODY
from flowtwin.logs.kpis import mean_of
from flowtwin.logs.names import folded
from flowtwin.scenarios import Scenario
from flowtwin.simulation.model import Model
from flowtwin.simulation.pool_figures import PoolRun
from flowtwin.simulation.profile import mean_by
from flowtwin.simulation.simulated import Simulated
from flowtwin.simulation.summary import pool_runs
from flowtwin.staffing.queues import Queue
from flowtwin.studies.shift_patterns import LEAST_LOAD, FixedNumbers, Patterns, ShiftPatterns

SMOOTHING_HOURS = 4  # of how a weekday differs from the mean day, which few weeks show only roughly


class ShiftRules(NamedTuple):
    length: int
    min_cover: int
    weekly: bool


class OfferedWork(NamedTuple):
    """To the servers of a pool who take anyone: the `load` in each hour of the week, and the minutes of one task."""

    load: Floats
    busy_minutes: float


def offered_work(result: Simulated) -> dict[str, OfferedWork]:
    return {run.pool.name: _offered(run) for run in pool_runs(result)}


def _offered(run: PoolRun) -> OfferedWork:
    asked = run.queue.at(np.isin(run.queue.group, (NOBODY, len(run.pool.reserved))))
    load = run.offered_load(asked)
    hour = minute_of_week(run.edges[:-1]) // HOUR
    return OfferedWork(mean_by(hour, load, WEEK_HOURS), mean_of(asked.ended - asked.granted))


def patterns_for(
    model: Model, queue: Queue, offered: Sequence[OfferedWork], rules: ShiftRules, planned_for: Scenario
) -> Patterns:
    """Where no cost is known, an hour costs one."""
    week = np.mean([each.load for each in offered], axis=0) / (1 - queue.breaks)
    day = np.nan_to_num(mean_by(np.arange(WEEK_HOURS) % 24, week, 24))
    cost = (np.ones(WEEK) if queue.roster.cost is None else queue.roster.cost).reshape(7, 24, HOUR).mean(axis=2)
    taken = _taken_away(planned_for, queue.name)
    if queue.roster.is_held:
        return FixedNumbers(day, cost.mean(axis=0), fewest=1 + int(taken.max()))
    usual = np.tile(day, 7) + LEAST_LOAD
    own, mean = (
        gaussian_filter1d(each, SMOOTHING_HOURS, mode="wrap") for each in (np.where(np.isnan(week), usual, week), usual)
    )
    hazards = [patience.hazard[-1] for patience in model.patience if patience.is_for(queue)]
    return ShiftPatterns(
        length=rules.length,
        min_cover=rules.min_cover + (taken.ravel() if rules.weekly else taken.max(axis=0)),
        load=usual * own / mean if rules.weekly else day,
        cost=cost.ravel() if rules.weekly else cost.mean(axis=0),
        busy_minutes=max(np.nan_to_num(mean_of(np.array([each.busy_minutes for each in offered]))), 1e-3),
        leaving_per_minute=max((float(np.median(hazard)) for hazard in hazards), default=0.0),
    )


def _taken_away(planned_for: Scenario, pool: str) -> Ints:
    """(days, hours): the most of a pool's servers who take anyone that a scenario removes then."""
    own = (each for each in planned_for.capacity if folded(each.pool) == folded(pool) and not (each.where or each.when))
    change = sum(((table.change or 0) * table.window.inside for table in own), np.zeros(WEEK, dtype=int))
    return np.maximum(-change, 0).reshape(7, 24, HOUR).max(axis=2)
