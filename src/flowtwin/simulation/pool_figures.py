"""What only a simulation knows of a pool: its waits, how busy it is, and what its rules did."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from flowtwin.arrays import Flags, Floats
from flowtwin.clock import DAY, HOUR, WEEK, WEEK_HOURS, minute_of_week
from flowtwin.engine.call_in import CallIn
from flowtwin.engine.usage import Usage
from flowtwin.logs.kpis import mean_of
from flowtwin.simulation.profile import hour_of_day, hourly_edges, mean_by, pooled_mean_by
from flowtwin.simulation.simulated import Simulated
from flowtwin.staffing.roster import PoolRoster
from flowtwin.state.occupancy import mean_present, present_at


@dataclass(frozen=True)
class PoolLoad:
    """`load` is the work that reached a pool over its rostered time. The queues are over the first and last third."""

    load: float
    early_queue: float
    late_queue: float


class HourlyFigure(NamedTuple):
    overall: float
    by_hour: Floats


class Called(NamedTuple):
    """What a pool's rules did in a week: how many `calls`, for how many server `hours`, at what `cost`."""

    calls: float = 0.0
    hours: float = 0.0
    cost: float = 0.0


class _Extra(NamedTuple):
    """The `servers` that a rule adds from each of a pool's moments, and the `cost` of one by minute of the week."""

    call: CallIn
    cost: Floats | None
    servers: Floats


@dataclass(frozen=True)
class PoolRun:
    """One pool in one replication, over the scored period."""

    result: Simulated
    pool: PoolRoster

    @cached_property
    def edges(self) -> Floats:
        period = self.result.replication.demand.period
        return hourly_edges(period.scored_from, period.scored_until).clip(period.scored_from)

    @cached_property
    def queue(self) -> Usage:
        return self.result.usage[self.pool.name].queue

    @cached_property
    def _work(self) -> Usage:
        return self.result.usage[self.pool.name].work

    def wait(self, patients: Flags) -> HourlyFigure:
        """Of those of these patients who were served, by the hour in which they began to wait."""
        served = self.queue.at(patients[self.queue.case] & ~np.isnan(self.queue.granted))
        wait = served.granted - served.requested
        hourly_mean = pooled_mean_by if self.result.replication.demand.period.is_real else mean_by
        return HourlyFigure(mean_of(wait), hourly_mean(hour_of_day(served.requested), wait, 24))

    def utilisation(self) -> HourlyFigure:
        hour = hour_of_day(self.edges[:-1])
        busy = mean_present(self.edges, self._work.granted, self._work.ended)
        staffed = np.bincount(hour, self._on_duty, 24)
        by_hour = np.divide(np.bincount(hour, busy, 24), staffed, out=np.full(24, np.nan), where=staffed > 0)
        return HourlyFigure(float(busy.sum() / max(self._on_duty.sum(), 1e-9)), by_hour)

    def offered_load(self, asked: Usage) -> Floats:
        """The servers' hours of work that were asked for in each hour. Those who gave up count as the others do."""
        asked = self._in_period(asked)
        hours = (asked.ended - asked.granted) / HOUR
        hours = np.nan_to_num(hours, nan=np.nan_to_num(mean_of(hours)))
        return np.histogram(asked.requested, self.edges, weights=hours)[0]

    def offered_by_hour(self) -> HourlyFigure:
        load = self.offered_load(self.queue)
        return HourlyFigure(float(load.mean()), mean_by(hour_of_day(self.edges[:-1]), load, 24))

    def load(self) -> PoolLoad:
        asked = self.queue
        own_work = self._in_period(asked).work
        work_hours = (own_work.ended - own_work.granted).sum() / HOUR
        queue = mean_present(self.edges, asked.requested, asked.waited_until)
        third = len(queue) // (3 * WEEK_HOURS) * WEEK_HOURS  # whole weeks, or weekdays would read as growth
        early_queue = float(queue[:third].mean()) if third else np.nan
        late_queue = float(queue[-third:].mean()) if third else np.nan
        return PoolLoad(float(work_hours / max(self._on_duty.sum(), 1e-9)), early_queue, late_queue)

    def full_hours_a_day(self) -> float:
        """For which every server that takes anyone is kept or being cleaned."""
        general = len(self.pool.reserved)
        opened = sum(extra.servers for extra in self._extra_servers if extra.call.group == general)
        return float(np.average(self._beyond_roster(general) >= opened, weights=np.diff(self._moments)) * DAY / HOUR)

    def called(self) -> Called:
        """Servers who come at once and need not stay are on one call until the last of them has gone."""
        starts = self._moments[:-1]
        weeks = np.ptp(self._moments) / WEEK
        figures = [Called()]
        for call, cost, extra in self._extra_servers:
            hours = extra * np.diff(self._moments) / HOUR
            calls = (np.diff(extra > 0, prepend=False) & (extra > 0)).sum()
            if call.delay or call.least_stay:
                calls = np.diff(np.searchsorted(call.moments[::2], self._moments[[0, -1]])).item()
            spent = np.nan if cost is None else hours @ cost[minute_of_week(starts)]
            figures.append(Called(calls / weeks, hours.sum() / weeks, spent / weeks))
        return Called(*np.sum(figures, axis=0).tolist())

    def _in_period(self, usage: Usage) -> Usage:
        return usage.at((usage.requested >= self.edges[0]) & (usage.requested < self.edges[-1]))

    @cached_property
    def _on_duty(self) -> Floats:
        """The mean in each hour, with those who were called in."""
        edges = self.edges
        on_duty = [group.shifts(edges[0], edges[-1]).mean_between(edges) for group in self.pool.groups]
        for *_, extra in self._extra_servers:
            server_minutes = np.append(0.0, np.cumsum(extra * np.diff(self._moments)))
            on_duty.append(np.diff(np.interp(edges, self._moments, server_minutes)) / np.diff(edges))
        return np.sum(on_duty, axis=0)

    @cached_property
    def _moments(self) -> Floats:
        """All at which the busy servers, those on duty or their cost may change."""
        first, last = self.edges[[0, -1]]
        shifts = [rota.shifts(first, last).starts for rota in self.result.rotas[self.pool.name]]
        calls = [call.moments for call in self.result.calls[self.pool.name]]
        moments = np.concatenate([self.edges, self._work.granted, self._work.ended, *shifts, *calls])
        return np.unique(moments.clip(first, last))

    def _beyond_roster(self, group: int) -> Floats:
        """How many more are busy than the roster's own who are at work, from each of the moments."""
        starts = self._moments[:-1]
        work = self._work.at(self._work.group == group)
        rostered = self.result.rotas[self.pool.name][group].shifts(starts[0], starts[-1] + 1).at(starts)
        return 1.0 * (present_at(starts, work.granted, work.ended) - rostered)

    @cached_property
    def _extra_servers(self) -> list[_Extra]:
        """Those of each rule. Once they may go, some are still needed."""
        rules = [rule for rule in self.result.replication.conditions.rules if rule.pool == self.pool.name]
        calls = self.result.calls[self.pool.name]
        needed = {group: self._still_needed(group) for group in {call.group for call in calls}}
        extras = []
        for rule, call in zip(rules, calls, strict=True):
            still_needed = needed[call.group]
            comings_and_goings = np.searchsorted(call.moments, self._moments[:-1], side="right")
            spell = (comings_and_goings + 1) // 2
            most = np.where(comings_and_goings % 2, call.servers, still_needed.clip(0, call.servers)) * (spell > 0)
            extra = pd.Series(most).groupby(spell).cummin().to_numpy(float)
            still_needed -= extra
            extras.append(_Extra(call, rule.cost, extra))
        return extras

    def _still_needed(self, group: int) -> Floats:
        """A patient moves to the next of the roster's beds that is free, but staff finish what they have begun."""
        beyond_roster = self._beyond_roster(group)
        if self.pool.is_held:
            return beyond_roster
        starts = self._moments[:-1]
        work = self._work.at(self._work.group == group)
        as_extra = work.at(beyond_roster[np.searchsorted(starts, work.granted).clip(max=len(starts) - 1)] > 0)
        return 1.0 * present_at(starts, as_extra.granted, as_extra.ended)
