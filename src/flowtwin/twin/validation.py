"""Replays real arrivals that a model has not learned from, and sets what it simulates beside what happened."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import pandas as pd

from flowtwin.arrays import Flags, Floats, Ints
from flowtwin.clock import DAY, FIRST_MONDAY, WEEK, as_times
from flowtwin.display import shown
from flowtwin.errors import InputError, SimulationError, listing
from flowtwin.logs.eventlog import EventLog
from flowtwin.logs.kpis import TARGET_STAY_MINUTES, visits
from flowtwin.privacy import LEAST_GROUP, OTHER, common_values, is_small, neighbour_pools
from flowtwin.progress import Progress
from flowtwin.scenarios import Conditions
from flowtwin.simulation.demand import Demand, Replayed
from flowtwin.simulation.execution import Workers, execute
from flowtwin.simulation.model import Model
from flowtwin.simulation.profile import Profile, average, mean_by, profile, route_cases
from flowtwin.simulation.replication import Replication
from flowtwin.simulation.simulated import Simulated
from flowtwin.simulation.small_groups import with_pooled_classes, without_rare_routes
from flowtwin.state.attributes import Attribute
from flowtwin.twin.drift import Drift
from flowtwin.twin.held_out_figures import (
    BUSY_MINUS_QUIET,
    busy_and_quiet_days,
    busy_minus_quiet,
    chance_variation,
    latest_kpis,
)
from flowtwin.twin.mismatches import Mismatch, merged, step_mismatches
from flowtwin.twin.step_sums import CaseCells, StepSums
from flowtwin.twin.verdict import verdict

MATERIAL_SHARE = 0.01
# How a log treats the cases that its end cuts off: there are too few to matter, or it marks them, or it cannot tell.
UNCUT, CUT_AND_DROPPED, CUT_AND_KEPT = range(3)


@dataclass(frozen=True)
class Validation:
    """`runs` has each KPI in each run. `repeated` has those of the training period: the forecast to beat.

    That is its latest weeks, where it `repeats_latest_weeks`. `chance` is how far each observed figure might as well
    have come out. The errors of the `one_sided` KPIs have one sign, week after week.
    """

    observed: Profile
    simulated: Profile
    runs: dict[str, Floats]
    repeated: dict[str, float]
    cases: int
    notes: tuple[str, ...] = ()
    mismatches: tuple[Mismatch, ...] = ()
    chance: dict[str, float] = field(default_factory=dict)
    one_sided: tuple[str, ...] = ()
    repeats_latest_weeks: bool = True
    drift: Drift | None = field(default=None, repr=False)
    profiles: tuple[Profile, ...] = field(default=(), repr=False)

    @property
    def yardstick(self) -> str:
        """What is `repeated`, in words."""
        return "the latest training weeks" if self.repeats_latest_weeks else "the training period"

    def brief(self) -> "Validation":
        """What a twin keeps: no dates, and no single runs."""
        return replace(self, drift=None, profiles=())

    def with_mismatches(self, more: Iterable[Mismatch]) -> "Validation":
        return replace(self, mismatches=merged([*self.mismatches, *more]))

    def without_small_groups(self) -> "Validation":
        """With small classes pooled and rare routes left out."""
        pooled = partial(with_pooled_classes, judge=self.observed, cases=self.cases)
        observed = without_rare_routes(pooled(self.observed), self.cases)
        runs = tuple(map(pooled, self.profiles))
        return replace(self, observed=observed, simulated=pooled(self.simulated), profiles=runs)

    @property
    def table(self) -> pd.DataFrame:
        """`kpi`, `observed`, `simulated` (the mean over runs), `ape` (the absolute error in percent) and `chance`."""
        table = pd.DataFrame({"observed": self.observed.kpis, "simulated": self.simulated.kpis})
        ape = percent_error(table["simulated"], table["observed"]).drop(BUSY_MINUS_QUIET, errors="ignore")
        return table.assign(ape=ape, chance=pd.Series(self.chance, dtype=float)).reset_index(names="kpi")

    @property
    def detailed_table(self) -> pd.DataFrame:
        """`table`, with the spread between runs, and the error of just repeating the `yardstick`."""
        table = self.table
        repeated = table["kpi"].map(self.repeated)
        spread = table["kpi"].map(pd.DataFrame(self.runs).std())
        error = percent_error(repeated, table["observed"]).where(table["kpi"] != BUSY_MINUS_QUIET)
        return table.assign(run_sd=spread, repeated=repeated, repeated_ape=error)

    def _repr_html_(self) -> str:
        notes = (
            verdict(self).headline,
            *map(str, self.mismatches),
            *self.notes,
            *([self.drift.verdict] if self.drift else []),
        )
        return shown(self.detailed_table, title=f"The twin against {self.cases:,} held-out cases", notes=notes)


def percent_error(value: pd.Series, observed: pd.Series) -> pd.Series:
    """Zero where both are zero, and NaN where only the observed one is."""
    return (100 * (value - observed).abs() / observed.where(observed != 0)).mask(value == observed, 0.0)


@dataclass(frozen=True)
class _ScoredRun:
    """One run scored in three ways, since only all runs together show how the extract's end has treated the log."""

    running_at_end: int
    profiles: tuple[Profile, ...]
    weekly: tuple[Floats, ...]
    steps: Floats


def replay_log(
    model: Model,
    log: EventLog,
    after: float,
    repeated: dict[str, float],
    runs: int,
    seed: int,
    workers: Workers,
    progress: Progress,
) -> Validation:
    """Score the cases that arrive after the instant `after`. Earlier arrivals fill the department first.

    Unless `repeated` gives the figures to beat, they are those of the latest weeks before that instant.
    """
    demand, scored, notes = held_out_demand(model, log, after)
    staffing = model.staffing
    attributes = model.encoder.attributes
    conditions = Conditions("the held-out arrivals", staffing.roster if staffing else None)
    end = float(log.clock.wall(log.done.max(keepdims=True))[0])
    replications = [Replication(conditions, demand, seed, number) for number in range(runs)]
    repeated = repeated or latest_kpis(log, log.whole & (log.arrival <= after))
    days = busy_and_quiet_days(log.clock.wall(log.arrival[scored]))
    weeks = _pooled_weeks(log, scored, demand)
    cells, observed_steps = _observed_steps(model, log, scored, demand)
    finished: dict[int, _ScoredRun] = {}
    progress("Replaying the held-out arrivals", 0, runs)
    for number, run in execute(model, replications, partial(_score, model, end, weeks, days, cells), workers):
        finished[number] = run
        progress("Replaying the held-out arrivals", len(finished), runs)
    ordered = [finished[number] for number in range(runs)]
    running = np.mean([run.running_at_end for run in ordered]) / scored.sum()
    way = _way_of_ending(log, scored, running)
    if way != UNCUT:
        repeated = {}
        notes.append(
            f"The log ends while about {running:.0%} of these cases would still be running, so the simulated ones are "
            "cut off at the same moment. Both sets of stays therefore run low, and cannot be compared with those of "
            "the training period."
        )
    profiles = tuple(run.profiles[way] for run in ordered)
    observed = _with_busy_days(_observed(log, scored, attributes), log, days)
    weekly = _weekly(log, scored, demand, weeks, LEAST_GROUP)
    drift = Drift(_mondays(demand), weekly, np.array([run.weekly[way] for run in ordered]))
    by_run = {name: np.array([p.kpis[name] for p in profiles]) for name in observed.kpis}
    cases = int((scored & log.whole).sum())
    mismatches = step_mismatches(model, StepSums(cells, observed_steps, np.array([run.steps for run in ordered])))
    whole = Validation(
        observed=observed,
        simulated=average(profiles),
        runs=by_run,
        repeated=repeated,
        cases=cases,
        notes=tuple(notes),
        mismatches=mismatches,
        chance={kpi: reach for kpi, reach in chance_variation(log.select(scored), days).items() if reach >= 0},
        one_sided=tuple(drift.one_sided),
        drift=drift,
        profiles=profiles,
    )
    return whole.without_small_groups()


def _with_busy_days(figures: Profile, log: EventLog, days: tuple[Ints, Ints]) -> Profile:
    return replace(figures, kpis=figures.kpis | {BUSY_MINUS_QUIET: busy_minus_quiet(log, days)})


def _observed(log: EventLog, scored: Flags, attributes: tuple[Attribute, ...]) -> Profile:
    """Without a route that a few cases take, however often, and without the TPIA of a few."""
    span = (float(log.arrival[scored][0]), float(log.arrival[-1]))
    observed = profile(log, scored, span, attributes, TARGET_STAY_MINUTES, real_arrivals=True)
    observed = replace(observed, routes=np.where(is_small(route_cases(log, scored & log.whole)), 0.0, observed.routes))
    if visits(log)["tpia"][scored[log.whole]].count() >= LEAST_GROUP:
        return observed
    kpis = {name: np.nan if name.startswith("tpia") else value for name, value in observed.kpis.items()}
    quantiles = {name: minutes * np.nan if name == "tpia" else minutes for name, minutes in observed.quantiles.items()}
    return replace(observed, kpis=kpis, quantiles=quantiles)


def _observed_steps(model: Model, log: EventLog, scored: Flags, demand: Replayed) -> tuple[CaseCells, Floats]:
    """Of the scored cases that the end of the log has left time to finish."""
    replayed = np.arange(len(scored)) >= len(scored) - len(demand.wall)
    in_time = log.arrival < log.done.max() - model.observed.long_stay_minutes
    cells = CaseCells.of(demand.wall, 1.0 * (scored & log.whole & in_time)[replayed])
    own = log.select(replayed)
    return cells, cells.sums(model, own, own.case)


def _way_of_ending(log: EventLog, scored: Flags, running: float) -> int:
    """`running` is the share of the scored cases that outlast the log in the simulation."""
    if running < MATERIAL_SHARE:
        return UNCUT
    return CUT_AND_DROPPED if (~log.whole[scored]).mean() > running / 2 else CUT_AND_KEPT


def _mondays(demand: Replayed) -> tuple[str, ...]:
    first, last = _week(np.array([demand.scored_from, demand.scored_until]))
    return tuple(as_times(FIRST_MONDAY + WEEK * np.arange(first, last + 1)).strftime("%Y-%m-%d"))


def held_out_demand(model: Model, log: EventLog, after: float) -> tuple[Replayed, Flags, list[str]]:
    """The arrivals to replay, which of the log's cases are scored, and what the analyst should know about them."""
    fill = model.observed.long_stay_minutes
    notes = []
    if log.arrival[0] > after:
        after = min(log.arrival[0] + fill, float(np.quantile(log.arrival, 0.2)))
        notes.append(f"The first {(log.arrival <= after).sum():,} cases only fill the department, and are not scored.")
    scored = (log.arrival > after) & log.cases["began"].to_numpy(bool)
    if (scored & log.whole).sum() < LEAST_GROUP:
        raise InputError(
            f"{log.source}: fewer than {LEAST_GROUP} whole cases arrive after those that the twin learned from, so "
            "there is nothing to validate on. Give the log that it was fitted to, or a newer one."
        )
    own = log.select(scored)
    if unknown := sorted(set(common_values(own.events["activity"], own.case)) - {*model.activities, OTHER}):
        notes.append(
            f"The twin cannot simulate {listing(unknown, 5)}, which the cases that it learned from seldom or never had."
        )
    replayed = log.arrival > after - max(7 * DAY, 2 * fill)
    wall = np.maximum.accumulate(log.clock.wall(log.arrival))  # The hour that the clock repeats stays in order.
    attributes = log.attributes[replayed].reset_index(drop=True)
    scored_from = float(wall[scored][0])
    scored_until = float(wall[-1]) + 1e-3
    return Replayed(wall[replayed], attributes, scored_from, scored_until), scored, notes


def _score(
    model: Model, end: float, weeks: Ints, days: tuple[Ints, Ints], cells: CaseCells, result: Simulated
) -> _ScoredRun:
    if result.exploded:
        raise SimulationError("On these arrivals the twin's queues explode. Check its roster, or fit it to this log.")
    demand = result.replication.demand
    attributes = model.encoder.attributes
    whole = result.everyone
    cut = result.everyone.until(end)
    span = (demand.period.scored_from, demand.period.last_arrival)
    logs = (whole, cut, replace(cut, cases=cut.cases.assign(finished=True)))
    scored = [log.arrival >= span[0] for log in logs]
    return _ScoredRun(
        int((whole.departure[result.scored] > end).sum()),
        tuple(
            _with_busy_days(profile(log, own, span, attributes, TARGET_STAY_MINUTES, real_arrivals=True), log, days)
            for log, own in zip(logs, scored, strict=True)
        ),
        tuple(_weekly(log, own, demand, weeks) for log, own in zip(logs, scored, strict=True)),
        cells.simulated_sums(model, result),
    )


def _week(wall: Floats) -> Floats:
    return (wall - FIRST_MONDAY) // WEEK


def _scored_weeks(log: EventLog, scored: Flags, demand: Demand) -> tuple[Ints, int]:
    """The week in which each scored whole case arrives, and the number of weeks."""
    first, last = _week(np.array([demand.period.scored_from, demand.period.scored_until])).astype(int)
    week = _week(log.clock.wall(log.arrival[scored & log.whole])).astype(int) - first
    return week.clip(0, last - first), int(last - first + 1)


def _pooled_weeks(log: EventLog, scored: Flags, demand: Demand) -> Ints:
    """The week under which each week counts: its own, or if it has few cases the fullest of its pool."""
    week, weeks = _scored_weeks(log, scored, demand)
    cases = np.bincount(week, minlength=weeks)
    pools = neighbour_pools(cases)
    return np.array([np.argmax(cases * (pools == pool)) for pool in pools])


def _weekly(log: EventLog, scored: Flags, demand: Demand, weeks: Ints, least_cases: int = 1) -> Floats:
    """(3, weeks): the cases, mean TPIA and mean LOS, by week of arrival."""
    table = visits(log)[scored[log.whole]]
    week = weeks[_scored_weeks(log, scored, demand)[0]]
    rows: list[Floats | Ints] = [np.bincount(week, minlength=len(weeks))]
    for minutes in (table["tpia"].to_numpy(), table["los"].to_numpy()):
        enough = np.bincount(week[~np.isnan(minutes)], minlength=len(weeks)) >= least_cases
        rows.append(np.where(enough, mean_by(week, minutes, len(weeks)), np.nan))
    return np.array(rows)
