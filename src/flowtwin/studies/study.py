"""What a what-if study found: each scenario's KPIs, and their paired changes from the baseline."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from itertools import product

import numpy as np
import pandas as pd

from flowtwin.clock import DAY, WEEK, as_times
from flowtwin.display import shown
from flowtwin.errors import listing
from flowtwin.logs.kpis import WORST_DAY, TargetStays
from flowtwin.scenarios.calendar_days import date_at
from flowtwin.scenarios.skill_mix import assumptions
from flowtwin.scenarios.window import Span
from flowtwin.simulation.scorecard import Scorecard
from flowtwin.studies.design import StudyDesign
from flowtwin.studies.intervals import real_interval, value_interval
from flowtwin.studies.money import costs_table
from flowtwin.studies.scenario_result import ScenarioResult
from flowtwin.twin.twin import Twin
from flowtwin.twin.verdict import verdict

RESULT_COLUMNS = ["scenario", "kpi", "value", "value_low", "value_high", "change", "change_low", "change_high"]
UNCERTAINTY_COLUMNS = ["scenario", "kpi", "value_noise", "value_fit", "change_noise", "change_fit"]
MAIN_KPIS = ("tpia_mean", "los_mean", "left_share")
OF_THE_DEPARTMENT = (
    "The intervals are for the real department, as it was in the log. They hold the noise of simulation and the error "
    "of the fit, but no change of habits that a scenario might bring."
)
OF_ONE_PAST = (
    "The intervals are for these very patients. They hold what the log leaves open about that period, but no change of "
    "habits that a scenario might bring. Another such period would go otherwise."
)


@dataclass(frozen=True)
class ObservedPeriod:
    """The `kpis` of the real `cases` that arrived in a replayed `period` of the log `source`."""

    source: str
    period: Span
    cases: int
    kpis: dict[str, float]

    def __str__(self) -> str:
        start, end = as_times(np.array(self.period))
        return f"from {start:%A %Y-%m-%d %H:%M} until {end:%A %Y-%m-%d %H:%M}"


@dataclass(frozen=True)
class Study:
    """The baseline comes first. A replay has what `happened`."""

    twin: Twin
    design: StudyDesign
    scorecard: Scorecard
    scenarios: tuple[ScenarioResult, ...]
    further_notes: tuple[str, ...] = ()
    happened: ObservedPeriod | None = None

    @property
    def target_stay_minutes(self) -> TargetStays:
        return self.scorecard.target_stay_minutes

    @property
    def events(self) -> int:
        """All that were simulated, warm-up included."""
        return sum(result.events for result in self.scenarios)

    @property
    def weeks(self) -> float:
        """That are scored."""
        return float(np.ptp(self.happened.period)) / WEEK if self.happened else self.design.days / 7

    @property
    def dates(self) -> list[date]:
        """Of the days that have figures of their own."""
        days = len(self.scenarios[0].by_day["arrivals"].T) if self.scorecard.by_day else 0
        return [date_at(self.design.first_day + day * DAY) for day in range(days)]

    @property
    def results(self) -> pd.DataFrame:
        """Each KPI of each scenario, and its paired change from the baseline, with 95% intervals for the real ones."""
        return self._results.copy()

    @cached_property
    def _results(self) -> pd.DataFrame:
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

    @cached_property
    def by_day(self) -> pd.DataFrame:
        """Like `results`, for the main figures of each `date`. A study with dates has them, as has a replay."""
        baseline = self.scenarios[0]
        rows = []
        for result in self.scenarios:
            for (day, dated), kpi in product(enumerate(self.dates), result.by_day):
                value = value_interval(kpi, *result.day_samples(kpi, [day]))
                change = real_interval(*result.day_samples(kpi, [day], baseline))
                rows.append((result.scenario.name, dated, kpi, *value, *change))
        return pd.DataFrame(rows, columns=["scenario", "date", *RESULT_COLUMNS[1:]])

    @property
    def costs(self) -> pd.DataFrame:
        """Each scenario's cost, the patient-hours that it saves, and the cost of each, if any cost is known."""
        return costs_table(self.scenarios, self.weeks)

    @property
    def assumptions(self) -> tuple[str, ...]:
        """What the scenarios state that no log can tell."""
        return assumptions(result.scenario for result in self.scenarios)

    @property
    def scope(self) -> str:
        """What the intervals are for, and what they leave out."""
        return OF_ONE_PAST if self.happened else OF_THE_DEPARTMENT

    @property
    def notes(self) -> tuple[str, ...]:
        """What holds for all scenarios. Each also has its own `warnings`."""
        notes = [*self.assumptions, self.scope, *self._cost_notes()]
        if (
            not self.twin.roster
            and self.twin.current.answers_to_load
            and any(result.scenario.arrivals for result in self.scenarios)
        ):
            notes.append(
                "This twin has no roster, so it answers to more arrivals as the busy spells of its log did. A lasting "
                "rise may do more, if it brings a queue near its limit. Fit it with --roster for narrower intervals."
            )
        elif len(self.scenarios) > 1 and self.twin.roster:
            notes.append("Only the pools of the roster have queues. Other steps take as long however many come.")
        if self.design.days % 7 and not self.happened:
            notes.append(
                f"The {self.design.days} days start on a Monday and are not whole weeks, so weekdays count unevenly."
            )
        if self.dates and not self.happened:
            notes.append(
                f"The run is from {self.dates[0]} to {self.dates[-1]}, and its figures are over all of those days. "
                "The twin knows weekdays, but no season or holiday: a date is as usual unless a scenario changes it."
            )
        if not self.scorecard.boarding and any(queue.roster.is_held for queue in self.twin.current.queues):
            notes.append(
                "No step stands out as the wait for a ward. For the hours of boarding, name it with --boarding."
            )
        if self.design.replications < 2:
            notes.append("One replication gives no interval.")
        return (*notes, *self.further_notes, *self.twin.record.notes)

    def _cost_notes(self) -> Iterator[str]:
        roster = self.twin.roster
        if not (roster and self.scorecard.is_priced):
            return
        if free := [pool.name for pool in roster.pools if pool.cost is None]:
            yield f"The cost of {listing(free)} is not known, and is left out of every total."
        if unknown := [result.scenario.name for result in self.scenarios if result.unpriced]:
            pools = dict.fromkeys(pool for result in self.scenarios for pool in result.unpriced)
            yield (
                f"There is no cost for {listing(unknown, 5)} without that of {listing(pools)}. Give it "
                'as "cost" in [[capacity]].'
            )

    def _repr_html_(self) -> str:
        results = self.results
        kpis = (*MAIN_KPIS, "outcome_share[")
        warnings = (f"{result.scenario.name}: {warning}" for result in self.scenarios for warning in result.warnings)
        title = "The main KPIs and their changes, with 95% intervals (`results` has them all)"
        return shown(
            results[results["kpi"].str.startswith(kpis) & ~results["kpi"].str.endswith(WORST_DAY)],
            title=title,
            notes=(verdict(self.twin.validation).headline, *warnings, *self.notes),
        )
