"""What if: each scenario beside the baseline, with the same patients and the same draws."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from flowtwin.errors import InputError, listing, within
from flowtwin.logs import EventLog, write_log
from flowtwin.logs.kpis import TARGET_STAY_MINUTES
from flowtwin.progress import Progress, silent
from flowtwin.scenarios import BASELINE, Conditions, Scenario, check_names, read_scenarios
from flowtwin.simulation.demand import Replication
from flowtwin.simulation.execution import Workers, execute
from flowtwin.simulation.model import Model, Workings
from flowtwin.simulation.outcome import Simulated
from flowtwin.simulation.profile import Profile, average
from flowtwin.simulation.summary import Summary, summarise
from flowtwin.studies.checkpoint import Checkpoint
from flowtwin.studies.intervals import interval
from flowtwin.studies.plan import Plan, plan
from flowtwin.studies.warnings import crowding, overload
from flowtwin.twin.twin import Twin

ScenarioSource = Scenario | str | Path
Scorer = Callable[[EventLog], dict[str, float]]
LOG_FORMATS = ("csv", "csv.gz", "parquet", "xes", "xes.gz")
RESULT_COLUMNS = ["scenario", "kpi", "value", "value_low", "value_high", "change", "change_low", "change_high"]


@dataclass(frozen=True)
class ScenarioResult:
    """`kpis` has a row for each replication, and `profile` is their mean."""

    scenario: Scenario
    kpis: pd.DataFrame
    profile: Profile
    overloaded_pools: tuple[str, ...]
    warnings: tuple[str, ...]

    @property
    def overloaded(self) -> bool:
        return bool(self.overloaded_pools)


@dataclass(frozen=True)
class Study:
    """The baseline comes first. `events` counts all that were simulated, warm-up included."""

    twin: Twin
    plan: Plan
    target_stay_minutes: float
    scenarios: tuple[ScenarioResult, ...]
    events: int

    @property
    def results(self) -> pd.DataFrame:
        """Each KPI of each scenario, and its paired change from the baseline, with 95% intervals."""
        baseline, rows = self.scenarios[0], []
        for result in self.scenarios:
            name, flag, rise = (
                result.scenario.name,
                float(result.overloaded),
                float(result.overloaded - baseline.overloaded),
            )
            for kpi, values in result.kpis.items():
                rows.append(
                    (name, kpi, *interval(values.to_numpy()), *interval((values - baseline.kpis[kpi]).to_numpy()))
                )
            rows.append((name, "overloaded", flag, flag, flag, rise, rise, rise))
        return pd.DataFrame(rows, columns=RESULT_COLUMNS)

    @property
    def by_hour(self) -> pd.DataFrame:
        """`scenario`, `measure`, `hour` of the day and `value`: census, TPIA and LOS, and each pool's wait and use."""
        rows = [
            (result.scenario.name, measure, hour, value)
            for result in self.scenarios
            for measure, values in result.profile.by_hour.items()
            for hour, value in enumerate(values)
        ]
        return pd.DataFrame(rows, columns=["scenario", "measure", "hour", "value"])

    @property
    def notes(self) -> tuple[str, ...]:
        """What holds for all scenarios. Each also has its own `warnings`."""
        notes = ["The intervals cover the noise of simulation only, and no error of the twin itself."]
        if self.twin.roster is None and any(result.scenario.arrivals for result in self.scenarios):
            notes.append(
                "This twin has no roster, so it predicts waits from the census, within the crowding that it has seen. "
                "Such twins can understate what more arrivals do by a third, and find no effect at all if the log does "
                "not show crowds slowing cases down. Fit it with --roster."
            )
        elif len(self.scenarios) > 1 and self.twin.roster:
            notes.append("Only the pools of the roster have queues. Other steps take as long however many come.")
        if self.plan.replications < 2:
            notes.append("One replication gives no interval.")
        return (*notes, *self.twin.record.notes)

    def _repr_html_(self) -> str:
        return str(self.results.round(3).to_html(index=False))


def run(
    twin: Twin,
    scenarios: Iterable[ScenarioSource] = (),
    *,
    days: int | None = None,
    warm_up_days: int | None = None,
    replications: int = 20,
    seed: int = 0,
    target_stay_minutes: float = TARGET_STAY_MINUTES,
    scorer: Scorer | None = None,
    save_logs: Path | None = None,
    log_format: str = "csv.gz",
    checkpoint: Path | None = None,
    workers: Workers = Workers(),
    progress: Progress = silent,
) -> Study:
    """Simulate the baseline and each scenario (objects or TOML files).

    `scorer` adds KPIs of its own from each simulated log. `save_logs` is a folder that gets each log as it finishes.
    `checkpoint` is a folder from which the same study resumes if it was interrupted.
    """
    questions = (BASELINE, *as_scenarios(scenarios))
    conditions = [twin.conditions(scenario) for scenario in questions]
    model, peak = twin.current, max(c.peak_arrival_factor for c in conditions)
    chosen = plan(model.workings, days, warm_up_days, replications, seed, peak)
    within("--target-stay", target_stay_minutes, 0, 1e9)
    if log_format not in LOG_FORMATS:
        raise InputError(f'--log-format is "{log_format}". Choose from {listing(LOG_FORMATS)}.')
    keeper = Keeper(target_stay_minutes, scorer, save_logs, log_format)
    saved = Checkpoint.open(Path(checkpoint), model, (target_stay_minutes, repr(scorer))) if checkpoint else None
    summaries = simulate_all(model, conditions, chosen, keeper, workers, progress, saved)
    results = (_result(scenario, own, model.workings) for scenario, own in zip(questions, summaries, strict=True))
    events = sum(summary.events for own in summaries for summary in own)
    return Study(twin, chosen, target_stay_minutes, tuple(results), events)


def as_scenarios(sources: Iterable[ScenarioSource]) -> list[Scenario]:
    sources = [sources] if isinstance(sources, Scenario | str | Path) else sources
    scenarios = [
        each for source in sources for each in ([source] if isinstance(source, Scenario) else read_scenarios(source))
    ]
    check_names(scenarios)
    return scenarios


@dataclass(frozen=True)
class Keeper:
    """What to keep of each replication."""

    target_stay_minutes: float = TARGET_STAY_MINUTES
    scorer: Scorer | None = None
    logs_folder: Path | None = None
    log_format: str = "csv.gz"

    def keep(self, workings: Workings, result: Simulated) -> tuple[Summary, EventLog | None]:
        summary = summarise(result, workings, self.target_stay_minutes)
        if self.scorer:
            summary = replace(
                summary, profile=replace(summary.profile, kpis=summary.profile.kpis | self.scorer(result.log))
            )
        # A copy holds the tables alone, without the arrays that the log has cached.
        return summary, replace(result.log) if self.logs_folder and result.scored.any() else None

    def log_path(self, replication: Replication) -> Path | None:
        scenario = re.sub(r'[\\/:*?"<>|]', "_", replication.conditions.name)
        name = f"{scenario}-{replication.number + 1:03}.{self.log_format}"
        return Path(self.logs_folder) / name if self.logs_folder else None


def simulate_all(
    model: Model,
    conditions: Sequence[Conditions],
    chosen: Plan,
    keeper: Keeper,
    workers: Workers,
    progress: Progress,
    checkpoint: Checkpoint | None = None,
) -> list[list[Summary]]:
    """The summaries of each of the conditions, in order of replication."""
    count = chosen.replications
    every = [Replication(each, chosen.demand, chosen.seed, number) for each in conditions for number in range(count)]
    done = {}
    if checkpoint and not keeper.logs_folder:
        done = {at: summary for at, replication in enumerate(every) if (summary := checkpoint.get(replication))}
    due = [at for at in range(len(every)) if at not in done]
    progress("Simulating", len(done), len(every), f"resumed after {len(done)}" if done else "")
    for at, (summary, log) in execute(model, [every[at] for at in due], partial(keeper.keep, model.workings), workers):
        replication, done[due[at]] = every[due[at]], summary
        if log and (path := keeper.log_path(replication)):
            path.parent.mkdir(parents=True, exist_ok=True)
            write_log(log, path)
        if checkpoint:
            checkpoint.put(replication, summary)
        progress("Simulating", len(done), len(every))
    return [[done[at] for at in range(first, first + count)] for first in range(0, len(every), count)]


def _result(scenario: Scenario, summaries: list[Summary], workings: Workings) -> ScenarioResult:
    overloads = overload(summaries)
    kpis, profile = pd.DataFrame([s.profile.kpis for s in summaries]), average([s.profile for s in summaries])
    if any(summary.exploded for summary in summaries):
        kpis, profile = kpis * np.nan, profile.blank()
    crowded = crowding(summaries, workings.experience.census_high, workings.staffing is not None)
    return ScenarioResult(scenario, kpis, profile, tuple(overloads), (*overloads.values(), *crowded))
