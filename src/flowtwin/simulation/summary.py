"""What a study keeps of each replication: its profile, the load on its pools, and signs of overload."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from flowtwin.arrays import Floats
from flowtwin.clock import HOUR, WEEK_HOURS
from flowtwin.logs.kpis import TargetStays, stay_kpis
from flowtwin.simulation.model import Model
from flowtwin.simulation.profile import Profile, hour_of_day, hourly_edges, mean_by, profile
from flowtwin.simulation.simulated import Simulated
from flowtwin.staffing.roster import PoolRoster
from flowtwin.state.occupancy import mean_present


@dataclass(frozen=True)
class PoolLoad:
    """`load` is the work that reached a pool over its rostered time. The queues are over the first and last third."""

    load: float
    early_queue: float
    late_queue: float


@dataclass(frozen=True)
class Summary:
    """`crowded_share` is the share of hours with a census above the log's 99th percentile."""

    profile: Profile
    loads: dict[str, PoolLoad]
    crowded_share: float
    events: int
    exploded: bool


class _HourlyFigure(NamedTuple):
    overall: float
    by_hour: Floats


def summarise(result: Simulated, model: Model, target_minutes: TargetStays) -> Summary:
    period = result.replication.demand.period
    roster = result.replication.conditions.roster
    log = result.everyone
    span = (period.scored_from, period.scored_until)
    edges = hourly_edges(*span)
    base = profile(log, result.scored, span, model.encoder.attributes, target_minutes)
    figures = dict(base.kpis)
    by_hour = dict(base.by_hour)
    loads = {}
    for staff in roster.pools if roster else ():
        measures, loads[staff.name] = _pool(result, staff, edges)
        for name, measure in measures.items():
            figures[pool_kpi(name, staff.name)] = measure.overall
            by_hour[pool_kpi(name, staff.name)] = measure.by_hour
    crowded = mean_present(edges, log.arrival, log.departure) > model.observed.census_high
    whole = replace(base, kpis=figures, by_hour=by_hour)
    return Summary(whole, loads, float(crowded.mean()), len(log.events), result.exploded)


def kpi_names(model: Model, target_minutes: TargetStays) -> list[str]:
    """The KPIs that a summary of this model has."""
    pools = [queue.name for queue in model.queues]
    durations = ("tpia", "los") if model.options.seen else ("los",)
    times = (f"{name}_{figure}" for name in durations for figure in ("mean", "median", "p90"))
    of_pools = (pool_kpi(measure, pool) for pool in pools for measure in ("wait_mean", "utilisation", "offered_load"))
    return [*times, "left_share", *stay_kpis(target_minutes), "census_mean", *of_pools]


def pool_kpi(measure: str, pool: str) -> str:
    return f"{measure}[{pool}]"


def _pool(result: Simulated, staff: PoolRoster, edges: Floats) -> tuple[dict[str, _HourlyFigure], PoolLoad]:
    """Waits are of the scored cases that were served, by the hour in which they began to wait."""
    usage = result.usage[staff.name]
    period = result.replication.demand.period
    served = ~np.isnan(usage.granted)
    arrival = result.arrival[usage.case]
    scored = served & (arrival >= period.scored_from) & (arrival < period.scored_until)
    wait = (usage.granted - usage.requested)[scored]
    mean_wait = float(wait.mean()) if len(wait) else np.nan
    waits = _HourlyFigure(mean_wait, mean_by(hour_of_day(usage.requested[scored]), wait, 24))

    hour = hour_of_day(edges[:-1])
    busy = mean_present(edges, usage.granted[served], usage.ended[served])
    on_duty = np.sum([group.shifts(edges[0], edges[-1]).mean_between(edges) for group in staff.groups], axis=0)
    staffed = np.bincount(hour, on_duty, 24)
    rostered_hours = max(on_duty.sum(), 1e-9)
    hourly_use = np.divide(np.bincount(hour, busy, 24), staffed, out=np.full(24, np.nan), where=staffed > 0)
    utilisation = _HourlyFigure(float(busy.sum() / rostered_hours), hourly_use)

    entered = (usage.requested >= edges[0]) & (usage.requested < edges[-1])
    busy_hours = (usage.ended - usage.granted) / HOUR
    work_hours = busy_hours[served & entered].sum()
    # Those who gave up would have needed as long as the others.
    asked_for = np.where(served, busy_hours, work_hours / max((served & entered).sum(), 1))[entered]
    hour_asked = (usage.requested[entered] - edges[0]) // HOUR
    by_hour_asked = np.bincount(hour_asked.astype(int), asked_for, len(hour))
    offered = _HourlyFigure(float(asked_for.sum() / len(hour)), mean_by(hour, by_hour_asked, 24))

    queue = mean_present(edges, usage.requested, np.where(served, usage.granted, usage.ended))
    third = len(queue) // (3 * WEEK_HOURS) * WEEK_HOURS  # whole weeks, or weekdays would read as growth
    early_queue = float(queue[:third].mean()) if third else np.nan
    late_queue = float(queue[-third:].mean()) if third else np.nan
    load = PoolLoad(float(work_hours / rostered_hours), early_queue, late_queue)
    return {"wait_mean": waits, "utilisation": utilisation, "offered_load": offered}, load
