"""What a what-if study found: each scenario's KPIs, and their paired changes from the baseline."""

from dataclasses import dataclass

import pandas as pd

from flowtwin.display import shown
from flowtwin.logs.kpis import TargetStays
from flowtwin.scenarios import Scenario
from flowtwin.simulation.profile import Profile
from flowtwin.studies.design import StudyDesign
from flowtwin.studies.intervals import interval, value_interval
from flowtwin.twin.twin import Twin
from flowtwin.twin.verdict import verdict

RESULT_COLUMNS = ["scenario", "kpi", "value", "value_low", "value_high", "change", "change_low", "change_high"]
MAIN_KPIS = ("tpia_mean", "los_mean", "left_share")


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
    design: StudyDesign
    target_stay_minutes: TargetStays
    scenarios: tuple[ScenarioResult, ...]
    events: int
    outcome_notes: tuple[str, ...] = ()

    @property
    def results(self) -> pd.DataFrame:
        """Each KPI of each scenario, and its paired change from the baseline, with 95% intervals."""
        baseline = self.scenarios[0]
        rows = []
        for result in self.scenarios:
            name = result.scenario.name
            changes = result.kpis - baseline.kpis
            for kpi, values in result.kpis.items():
                value = value_interval(kpi, values.to_numpy())
                change = interval(changes[kpi].to_numpy())
                rows.append((name, kpi, *value, *change))
            flag = float(result.overloaded)
            rise = float(result.overloaded - baseline.overloaded)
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
        if self.twin.current.encoder.sees_crowd and any(result.scenario.arrivals for result in self.scenarios):
            notes.append(
                "This twin has no roster, so it predicts waits from the census, within the crowding that it has seen. "
                "Such twins can understate what more arrivals do by a third. Fit it with --roster."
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
