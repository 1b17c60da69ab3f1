"""What a study keeps of each replication: its profile, the load on its pools, and signs of overload."""

from dataclasses import dataclass, replace

import numpy as np

from flowtwin.arrays import Floats
from flowtwin.clock import HOUR, WEEK_HOURS
from flowtwin.logs.eventlog import EventLog
from flowtwin.logs.kpis import TargetStays, stay_kpis
from flowtwin.simulation.model import Workings
from flowtwin.simulation.profile import Profile, hour_of_day, hourly_edges, mean_by, profile
from flowtwin.simulation.simulated import Simulated
from flowtwin.staffing.roster import PoolRoster
from flowtwin.state.occupancy import mean_present


@dataclass(frozen=True)
class Strain:
    """`load` is the work that reached a pool over its rostered time. The queues are over the first and last third."""

    load: float
    early_queue: float
    late_queue: float


@dataclass(frozen=True)
class Summary:
    """`crowded_share` is the share of hours with a census above the log's 99th percentile."""

    profile: Profile
    strain: dict[str, Strain]
    crowded_share: float
    events: int
    exploded: bool


def summarise(result: Simulated, workings: Workings, target_minutes: TargetStays) -> Summary:
    period, log, roster = result.replication.demand.period, result.everyone, result.replication.conditions.roster
    span = (period.scored_from, period.scored_until)
    edges = hourly_edges(*span)
    base = profile(log, result.scored, span, workings.encoder.attributes, target_minutes)
    figures, by_hour, strain = dict(base.kpis), dict(base.by_hour), {}
    if workings.staffing and roster:
        for queue, staff in zip(workings.staffing.queues, roster.pools, strict=True):
            measures, strain[staff.name] = _pool(result, staff, queue.turnaround.minutes, edges)
            for measure, (overall, hourly) in measures.items():
                figures[pool_kpi(measure, staff.name)], by_hour[pool_kpi(measure, staff.name)] = overall, hourly
    crowded = mean_present(edges, log.arrival, log.departure) > workings.experience.census_high
    whole = replace(base, kpis=figures, by_hour=by_hour)
    return Summary(whole, strain, float(crowded.mean()), len(log.events), result.exploded)


def kpi_names(workings: Workings, target_minutes: TargetStays) -> list[str]:
    """The KPIs that a summary of this model has."""
    pools = [queue.roster.name for queue in workings.staffing.queues] if workings.staffing else []
    durations = ("tpia", "los") if workings.options.seen else ("los",)
    times = (f"{name}_{figure}" for name in durations for figure in ("mean", "median", "p90"))
    of_pools = (pool_kpi(measure, pool) for pool in pools for measure in ("wait_mean", "utilisation", "offered_load"))
    return [*times, "left_share", *stay_kpis(target_minutes), "census_mean", *of_pools]


def pool_kpi(measure: str, pool: str) -> str:
    return f"{measure}[{pool}]"


def _pool(
    result: Simulated, staff: PoolRoster, turnaround: float, edges: Floats
) -> tuple[dict[str, tuple[float, Floats]], Strain]:
    """Waits are of the scored steps that were served, by the hour in which they began to wait."""
    log: EventLog = result.everyone
    asked = np.isin(log.activities, staff.activities)[result.wanted]
    ready, start, done = log.ready[asked], log.events["start"].to_numpy()[asked], log.done[asked]
    served, hour = ~np.isnan(start), hour_of_day(edges[:-1])
    wait = np.where(result.scored[log.case[asked]], start - ready, np.nan)
    busy = mean_present(edges, start[served], done[served] + turnaround)
    on_duty = staff.shifts(edges[0], edges[-1]).at(np.arange(edges[0], edges[-1])).reshape(-1, HOUR).mean(axis=1)
    staffed, rostered = np.bincount(hour, on_duty, 24), max(on_duty.sum(), 1e-9)
    hourly_use = np.divide(np.bincount(hour, busy, 24), staffed, out=np.full(24, np.nan), where=staffed > 0)
    measures = {
        "wait_mean": (
            float(mean_by(np.zeros(len(wait), dtype=int), wait, 1)[0]),
            mean_by(hour_of_day(ready), wait, 24),
        ),
        "utilisation": (float(busy.sum() / rostered), hourly_use),
    }
    entered, busy_minutes = (ready >= edges[0]) & (ready < edges[-1]), done - start + turnaround
    work = busy_minutes[served & entered].sum()
    # Those who gave up would have needed as long as the others.
    asked_for = np.where(served, busy_minutes, work / max((served & entered).sum(), 1))[entered] / HOUR
    offered = mean_by(hour, np.bincount(((ready[entered] - edges[0]) // HOUR).astype(int), asked_for, len(hour)), 24)
    measures["offered_load"] = float(asked_for.sum() / len(hour)), offered
    queue = mean_present(edges, ready, np.where(served, start, done))
    third = len(queue) // (3 * WEEK_HOURS) * WEEK_HOURS  # whole weeks, or weekdays would read as growth
    early, late = (float(part.mean()) if third else np.nan for part in (queue[:third], queue[len(queue) - third :]))
    return measures, Strain(float(work / HOUR / rostered), early, late)
