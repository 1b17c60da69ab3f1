"""What the replications of one scenario found."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from flowtwin.arrays import Floats
from flowtwin.scenarios import Conditions, Scenario
from flowtwin.simulation.profile import Profile, average
from flowtwin.simulation.summary import CASE_SHARE, Summary
from flowtwin.studies.design import Run
from flowtwin.studies.intervals import Reach
from flowtwin.studies.warnings import BLIND_TO_ARRIVALS, MAY_EXPLODE, crowding, leaving, overload
from flowtwin.twin.twin import Twin

STRAY_SHARE = 0.0005  # of the cases


@dataclass(frozen=True)
class ScenarioResult:
    """`kpis` has a row for each replication, and `profile` is their mean.

    `fit_errors` has a row for each variant of the twin: how much it changes the KPIs of one replication. `by_day` and
    `day_errors` are the same for each measure of single days, with a column for each day. `events` counts all that
    were simulated, and `unpriced` are the pools of no known cost that the scenario changes.
    """

    scenario: Scenario
    kpis: pd.DataFrame
    profile: Profile
    overloaded_pools: tuple[str, ...]
    warnings: tuple[str, ...]
    fit_errors: pd.DataFrame
    cases_a_week: float = np.nan
    events: int = 0
    unpriced: tuple[str, ...] = ()
    by_day: dict[str, Floats] = field(default_factory=dict)
    day_errors: dict[str, Floats] = field(default_factory=dict)

    def reach(self, kpi: str, baseline: "ScenarioResult | None" = None) -> Reach:
        """Of the interval of a KPI, or of its change from the `baseline`."""
        return Reach.of(*self.samples(kpi, baseline))

    def samples(self, kpi: str, baseline: "ScenarioResult | None" = None) -> tuple[Floats, Floats]:
        """A KPI, or its change from the `baseline`, in each replication, and its errors by variant."""
        values = self.kpis[kpi].to_numpy(float)
        errors = self.fit_errors[kpi].to_numpy(float)
        if baseline is None:
            return values, errors
        return values - baseline.kpis[kpi].to_numpy(float), errors - baseline.fit_errors[kpi].to_numpy(float)

    def day_samples(
        self, measure: str, days: list[int], baseline: "ScenarioResult | None" = None
    ) -> tuple[Floats, Floats]:
        """The same for the mean of a measure over some days."""
        values = self.by_day[measure][:, days]
        errors = self.day_errors[measure][:, days]
        if baseline:
            values = values - baseline.by_day[measure][:, days]
            errors = errors - baseline.day_errors[measure][:, days]
        return _mean_of_rows(values), _mean_of_rows(errors)

    @property
    def overloaded(self) -> bool:
        return bool(self.overloaded_pools)


def scenario_results(
    twin: Twin, scenarios: Sequence[Scenario], conditions: Sequence[Conditions], runs: Sequence[Mapping[Run, Summary]]
) -> list[ScenarioResult]:
    """All get the same KPIs. Those of a pool or a class that a scenario lacks have no value there."""
    kpis = list(dict.fromkeys(kpi for own in runs for summary in own.values() for kpi in summary.profile.kpis))
    kpis = _without_stray_classes(kpis, [summary for own in runs for summary in own.values()])
    return [_result(twin, *each, kpis) for each in zip(scenarios, conditions, runs, strict=True)]


def _without_stray_classes(kpis: list[str], summaries: Sequence[Summary]) -> list[str]:
    """A policy now and then ends a visit at a step that ends none."""
    shares = (kpi for kpi in kpis if kpi.startswith(CASE_SHARE))
    stray = (kpi for kpi in shares if np.mean([each.profile.kpis.get(kpi, 0.0) for each in summaries]) < STRAY_SHARE)
    suffixes = tuple(kpi.removeprefix(CASE_SHARE) for kpi in stray)
    return [kpi for kpi in kpis if not kpi.endswith(suffixes)]


def _result(
    twin: Twin, scenario: Scenario, conditions: Conditions, by_run: Mapping[Run, Summary], names: list[str]
) -> ScenarioResult:
    fitted = sorted(run for run in by_run if run.variant is None)
    varied = sorted((run for run in by_run if run.variant is not None), key=lambda run: run.variant or 0)
    repeated = [fitted.index(Run(run.number)) for run in varied]
    summaries = [by_run[run] for run in fitted]
    profile = average([summary.profile for summary in summaries])
    blank = 0.0
    if any(summary.exploded for summary in summaries):
        blank = np.nan
        profile = profile.blank()

    def kpis_of(runs: list[Run]) -> pd.DataFrame:
        table = pd.DataFrame([by_run[run].profile.kpis for run in runs], columns=names, dtype=float)
        return table.fillna({name: 0.0 for name in names if name.startswith(CASE_SHARE)}) + blank

    def days_of(runs: list[Run], measure: str) -> Floats:
        days = len(summaries[0].by_day[measure])
        return np.reshape([by_run[run].by_day[measure] for run in runs], (len(runs), days)) + blank

    kpis = kpis_of(fitted)
    by_day = {measure: days_of(fitted, measure) for measure in summaries[0].by_day}
    overloads = overload(summaries)
    may_explode = not overloads and any(by_run[run].exploded for run in varied)
    warnings = (*overloads.values(), *_warnings(twin, conditions, summaries, profile), *[MAY_EXPLODE] * may_explode)
    return ScenarioResult(
        scenario=scenario,
        kpis=kpis,
        profile=profile,
        overloaded_pools=tuple(overloads),
        warnings=warnings,
        fit_errors=kpis_of(varied) - kpis.iloc[repeated].to_numpy(),
        cases_a_week=float(np.mean([summary.cases_a_week for summary in summaries])),
        events=sum(summary.events for summary in by_run.values()),
        unpriced=conditions.payroll.unpriced,
        by_day=by_day,
        day_errors={measure: days_of(varied, measure) - values[repeated] for measure, values in by_day.items()},
    )


def _warnings(twin: Twin, conditions: Conditions, summaries: Sequence[Summary], profile: Profile) -> Iterator[str]:
    model = twin.current
    if conditions.arrival_rules and not model.answers_to_load:
        yield BLIND_TO_ARRIVALS
    else:
        yield from crowding(summaries, model.observed.census_high, model.staffing is not None)
    yield from leaving(profile.kpis["left_share"], twin.record.whole_log_kpis["left_share"])


def _mean_of_rows(values: Floats) -> Floats:
    known = (~np.isnan(values)).sum(axis=1)
    return np.nansum(values, axis=1) / np.where(known > 0, known, np.nan)
