"""What a study keeps of each replication: its KPIs, its profile, the load on its pools, and signs of overload."""

from dataclasses import dataclass, field, replace

import numpy as np

from flowtwin.arrays import Flags, Floats
from flowtwin.clock import WEEK
from flowtwin.logs.kpis import WORST_DAY, stay_kpis
from flowtwin.simulation.board import MONTH_DAYS, OF_WORST_DAY, WITHIN_12_HOURS, Board
from flowtwin.simulation.model import Model
from flowtwin.simulation.pool_figures import HourlyFigure, PoolLoad, PoolRun
from flowtwin.simulation.profile import Profile, hourly_edges, profile
from flowtwin.simulation.scorecard import Scorecard
from flowtwin.simulation.simulated import Simulated
from flowtwin.state.occupancy import mean_present

COST = "cost_a_week"
CASE_SHARE = "case_share"


@dataclass(frozen=True)
class Summary:
    """`crowded_share` is the share of hours with a census above the log's 99th percentile."""

    profile: Profile
    loads: dict[str, PoolLoad]
    crowded_share: float
    events: int
    cases_a_week: float
    exploded: bool
    by_day: dict[str, Floats] = field(default_factory=dict)


def summarise(result: Simulated, model: Model, scorecard: Scorecard) -> Summary:
    period = result.replication.demand.period
    log = result.everyone
    span = (period.scored_from, period.scored_until)
    board = Board.of(log, result.scored, period, scorecard)
    pools = pool_runs(result)
    base = profile(log, result.scored, span, model.encoder.attributes, scorecard.target_stay_minutes, period.is_real)
    everyone = _patients(result, board.everyone)
    figures = board.kpis(board.everyone)
    by_hour = dict(base.by_hour)
    for run in pools:
        for measure, figure in _hourly_figures(run, everyone).items():
            figures[pool_kpi(measure, run.pool.name)] = figure.overall
            # The work that one hour's few real patients bring is the length of their stays.
            if not (period.is_real and measure == "offered_load"):
                by_hour[pool_kpi(measure, run.pool.name)] = figure.by_hour
        if run.pool.is_held and run.pool.activities:
            figures[pool_kpi("full_hours_a_day", run.pool.name)] = run.full_hours_a_day()
    figures |= _calls_and_cost(result, scorecard, pools) | _by_class(result, board, pools)
    crowded = mean_present(hourly_edges(*span), log.arrival, log.departure) > model.observed.census_high
    return Summary(
        profile=replace(base, kpis=figures, by_hour=by_hour),
        loads=pool_loads(pools),
        crowded_share=float(crowded.mean()),
        events=len(log.events),
        cases_a_week=float(result.scored.sum() * WEEK / np.ptp(span)),
        exploded=result.exploded,
        by_day=board.by_day(board.everyone) if scorecard.by_day else {},
    )


def pool_runs(result: Simulated) -> list[PoolRun]:
    roster = result.replication.conditions.roster
    return [PoolRun(result, pool) for pool in (roster.pools if roster else ())]


def pool_loads(pools: list[PoolRun]) -> dict[str, PoolLoad]:
    """A new pool has no queue of its own to be overloaded by."""
    return {run.pool.name: run.load() for run in pools if run.pool.activities}


def _hourly_figures(run: PoolRun, patients: Flags) -> dict[str, HourlyFigure]:
    if not run.pool.activities:
        return {"utilisation": run.utilisation()}
    return {"wait_mean": run.wait(patients), "utilisation": run.utilisation(), "offered_load": run.offered_by_hour()}


def _calls_and_cost(result: Simulated, scorecard: Scorecard, pools: list[PoolRun]) -> dict[str, float]:
    figures = {}
    called = {run.pool.name: run.called() for run in pools if result.calls[run.pool.name]}
    for pool in scorecard.on_call:
        calls, hours, _ = called.get(pool, (0.0, 0.0, 0.0))
        figures[pool_kpi("calls_a_week", pool)] = calls
        figures[pool_kpi("called_hours_a_week", pool)] = hours
    if scorecard.is_priced:
        period = result.replication.demand.period
        rostered = result.replication.conditions.payroll.a_week(period.scored_from, period.scored_until)
        figures[COST] = rostered + sum(each.cost for each in called.values())
    return figures


def _by_class(result: Simulated, board: Board, pools: list[PoolRun]) -> dict[str, float]:
    figures: dict[str, float] = {}
    for suffix, cases in board.classes():
        own = {CASE_SHARE: float(cases[board.scored].mean())} | board.kpis(cases)
        waits = (run for run in pools if run.pool.activities)
        own |= {pool_kpi("wait_mean", run.pool.name): run.wait(_patients(result, cases)).overall for run in waits}
        figures |= {name + suffix: value for name, value in own.items()}
    return figures


def _patients(result: Simulated, cases: Flags) -> Flags:
    """The scored ones among these cases of the log, as the pools number them."""
    patients = np.zeros(len(result.arrival), dtype=bool)
    patients[result.logged[cases & result.scored]] = True
    return patients


def kpi_names(model: Model, scorecard: Scorecard, days: int) -> list[str]:
    """The KPIs of all cases and of the twin's own pools that a summary has, but for cost and calls."""
    durations = ("tpia", "los") if model.options.seen else ("los",)
    names = [f"{name}_{figure}" for name in durations for figure in ("mean", "median", "p90")]
    names += ["left_share", *stay_kpis(scorecard.target_stay_minutes), WITHIN_12_HOURS]
    names += ["seen_in_time_share"] * bool(scorecard.seen_targets) + ["boarding_hours_a_day"] * bool(scorecard.boarding)
    names += ["census_mean", "census_peak"]
    names += [name + WORST_DAY for name in OF_WORST_DAY if name in names and days >= MONTH_DAYS]
    for queue in model.queues:
        measures = ["wait_mean", "utilisation", "offered_load"] + ["full_hours_a_day"] * queue.roster.is_held
        names += [pool_kpi(measure, queue.name) for measure in measures]
    return names


def pool_kpi(measure: str, pool: str) -> str:
    return f"{measure}[{pool}]"
