"""What a what-if study found: each scenario's KPIs, and their paired changes from the baseline."""

from dataclasses import dataclass

import pandas as pd

from flowtwin.arrays import Floats
from flowtwin.display import shown
from flowtwin.logs.kpis import TargetStays
from flowtwin.scenarios import Scenario
from flowtwin.simulation.profile import Profile
from flowtwin.studies.design import StudyDesign
from flowtwin.studies.intervals import Reach, real_interval, value_interval
from flowtwin.twin.twin import Twin
from flowtwin.twin.verdict import verdict

RESULT_COLUMNS = ["scenario", "kpi", "value", "value_low", "value_high", "change", "change_low", "change_high"]
UNCERTAINTY_COLUMNS = ["scenario", "kpi", "value_noise", "value_fit", "change_noise", "change_fit"]
MAIN_KPIS = ("tpia_mean", "los_mean", "left_share")


@dataclass(frozen=True)
class ScenarioResult:
    """`kpis` has a row for each replication, and `profile` is their mean.

    `fit_errors` has a row for each variant of the twin: how much it changes the KPIs of one replication.
    """

    scenario: Scenario
    kpis: pd.DataFrame
    profile: Profile
    overloaded_pools: tuple[str, ...]
    warnings: tuple[str, ...]
    fit_errors: pd.DataFrame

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

    @property
    def overloaded(self) -> bool:
        return bool(self.overloaded_pools)


@dataclass(frozen=True)
class Study:
    """The baseline comes first. `events` counts all that were simulated, warm-up included."""

    twin: Twin
    design: StudyDesign
    target_stay_minutes: TargetStays
    scenarios: tuple[ScenarioResult, ...]
    events: int
    outcome_notes: tuple[str, ...] = ()

    @property
    def results(self) -> pd.DataFrame:
        """Each KPI of each scenario, and its paired change from the baseline, with 95% intervals for the real ones."""
        baseline = self.scenarios[0]
        rows = []
        for result in self.scenarios:
            name = result.scenario.name
            for kpi in result.kpis:
                value = value_interval(kpi, *result.samples(kpi))
                change = real_interval(*result.samples(kpi, baseline))
                rows.append((name, kpi, *value, *change))
            flag = float(result.overloaded)
            rise = float(result.overloaded - baseline.overloaded)
            rows.append((name, "overloaded", flag, flag, flag, rise, rise, rise))
        return pd.DataFrame(rows, columns=RESULT_COLUMNS)

    @property
    def uncertainty(self) -> pd.DataFrame:
        """The two parts of the half-width of each interval of `results`, which add as squares."""
        baseline = self.scenarios[0]
        rows = [
            (result.scenario.name, kpi, *result.reach(kpi), *result.reach(kpi, baseline))
            for result in self.scenarios
            for kpi in result.kpis
        ]
        return pd.DataFrame(rows, columns=UNCERTAINTY_COLUMNS)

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
        notes = [
            "The intervals are for the real department, as it was in the log. They hold the noise of simulation and "
            "the error of the fit, but no change of habits that a scenario might bring."
        ]
        if self.twin.current.encoder.sees_crowd and any(result.scenario.arrivals for result in self.scenarios):
            notes.append(
                "This twin has no roster, so it predicts waits from the census, within the crowding that it has seen. "
                "Such twins tend to understate what more arrivals do. Fit it with --roster for narrower intervals."
            )
        elif len(self.scenarios) > 1 and self.twin.roster:
            notes.append("Only the pools of the roster have queues. Other steps take as long however many come.")
        if self.design.days % 7:
            notes.append(
                f"The {self.design.days} days start on a Monday and are not whole weeks, so weekdays count unevenly."
            )
        if self.design.replications < 2:
            notes.append("One replication gives no interval.")
        return (*notes, *self.outcome_notes, *self.twin.record.notes)

    def _repr_html_(self) -> str:
        results = self.results
        kpis = (*MAIN_KPIS, "outcome_share[")
        warnings = (f"{result.scenario.name}: {warning}" for result in self.scenarios for warning in result.warnings)
        title = "The main KPIs and their changes, with 95% intervals (`results` has them all)"
        return shown(
            results[results["kpi"].str.startswith(kpis)],
            title=title,
            notes=(verdict(self.twin.validation).headline, *warnings, *self.notes),
        )
