"""What a study found, in plain words and in short tables."""

import math
from collections.abc import Sequence

import numpy as np

from flowtwin.logs.kpis import WITHIN_TARGET, stay_kpis
from flowtwin.report.measures import KpiFormat, KpiFormats
from flowtwin.report.result_tables import Table
from flowtwin.scenarios import BASELINE
from flowtwin.simulation.board import LONG_STAY_MINUTES, WITHIN_12_HOURS
from flowtwin.studies.intervals import Interval, real_interval, value_interval
from flowtwin.studies.scenario_result import ScenarioResult
from flowtwin.studies.study import MAIN_KPIS, Study
from flowtwin.twin.twin import Twin

AT_COMPLETION = "the first completion"
OVERLOADED_BASELINE = "The baseline is overloaded, so the size of this change depends on how many days are simulated."


class Estimates:
    """A study's results by scenario and KPI, with the measures to write them in."""

    def __init__(self, study: Study) -> None:
        self.baseline = study.scenarios[0]
        splits = [split.name for split in study.scorecard.splits]
        self.measures = KpiFormats(self.baseline.profile.kpis, study.target_stay_minutes, splits)
        # A share that is zero throughout is one that the log does not record.
        self.kpis = [
            kpi
            for kpi in self.baseline.kpis
            if kpi != "left_share" or any(result.profile.kpis[kpi] > 0 for result in study.scenarios)
        ]
        self.stay_kpis = list(stay_kpis(study.target_stay_minutes))
        if len(self.stay_kpis) > 1:  # The plain name repeats the first of several.
            self.stay_kpis.remove(WITHIN_TARGET)
            self.kpis.remove(WITHIN_TARGET)
        if LONG_STAY_MINUTES not in np.atleast_1d(study.target_stay_minutes):
            self.stay_kpis.append(WITHIN_12_HOURS)
        self.main_kpis = [kpi for kpi in MAIN_KPIS if kpi in self.kpis]

    def value(self, result: ScenarioResult, kpi: str) -> Interval:
        return value_interval(kpi, *result.samples(kpi))

    def change(self, result: ScenarioResult, kpi: str, against: ScenarioResult | None = None) -> Interval:
        """From the baseline, unless it is `against` another scenario."""
        return real_interval(*result.samples(kpi, against or self.baseline))

    def value_cell(self, result: ScenarioResult, kpi: str) -> str:
        return self.measures[kpi].estimate(*self.value(result, kpi))

    def change_cell(self, result: ScenarioResult, kpi: str) -> str:
        return self.measures[kpi].change(*self.change(result, kpi))

    def level_sentence(self, result: ScenarioResult, kpi: str) -> str:
        return level_sentence(self.measures[kpi], self.value(result, kpi))


def warnings_of(study: Study, result: ScenarioResult) -> tuple[str, ...]:
    """What must be read with a scenario's figures."""
    baseline = study.scenarios[0]
    return (*result.warnings, *[OVERLOADED_BASELINE] * (baseline.overloaded and result is not baseline))


def seen_moment(twin: Twin) -> str:
    options = twin.options
    share = 1 if set(options.seen) <= set(options.starts) else twin.current.recording.start_share
    if 0 < share < 1:
        return f"the first start ({share:.0%} of cases, for whom the log has it) or else completion"
    return "the first start" if share else AT_COMPLETION


def definition(study: Study) -> str:
    """Readers take "seen" for the start of the consultation, which a log may not record."""
    seen = " or ".join(study.twin.options.seen)
    stay = "The length of stay runs from arrival to the last event."
    if not seen:
        return f"{stay} The twin was fitted without --seen, so there is no time to be seen."
    if (moment := seen_moment(study.twin)) != AT_COMPLETION:
        return f"The time to be seen runs from arrival until {moment} of {seen}. {stay}"
    return f"The time to be seen runs from arrival until {seen} is completed, so it includes that step itself. {stay}"


def level_sentence(measure: KpiFormat, level: Interval) -> str:
    if not math.isfinite(level.mean):
        return f"There is no figure for the {measure.label}."
    spread = f" (95% interval {measure.span(level.low, level.high)})" if level.low < level.high else ""
    return f"The {measure.label} is {measure.spoken(level.mean)}{spread}."


def change_sentence(measure: KpiFormat, change: Interval, value: float) -> str:
    """A change is called a cut or a rise only if its whole interval lies on one side of zero."""
    if not math.isfinite(change.mean):
        return f"There is no figure for the change in the {measure.label}."
    if math.isnan(change.low):
        size = measure.figure(change.mean, "+") + measure.unit.step
        return f"In a single replication the {measure.label} changed by {size}, which may be chance."
    if max(abs(change.low), abs(change.high)) < 1e-9:
        return f"No change in the {measure.label}."
    if not is_clear(change):
        span = measure.span(change.low, change.high, "+") + measure.unit.step
        return f"No clear change in the {measure.label} (95% interval {span})."
    low, high = sorted((abs(change.low), abs(change.high)))
    verb = "Cuts" if change.mean < 0 else "Raises"
    size = measure.figure(abs(change.mean)) + measure.unit.step
    span = measure.span(low, high)
    return f"{verb} the {measure.label} by {size} (95% interval {span}), to {measure.spoken(value)}."


def precision(study: Study) -> str:
    return "with 95% intervals" if study.design.replications > 1 else "in one replication"


def is_clear(change: Interval) -> bool:
    return change.low > 0 or change.high < 0


def titled(result: ScenarioResult) -> str:
    """A scenario in its author's words. Those of a sweep share one description, and differ by name."""
    scenario = result.scenario
    if scenario.sweep or scenario is BASELINE:
        return scenario.name
    return scenario.description or scenario.name


def flagged(result: ScenarioResult) -> str:
    """A scenario's name, with its warning in a word or two, for wherever its figures stand."""
    name = result.scenario.name
    if result.overloaded:
        return f"{name} (overloaded)"
    return f"{name} (see warning)" if result.warnings else name


def uncertainty_table(study: Study) -> Table | None:
    """What the main intervals are made of."""
    if study.design.replications < 2:
        return None
    estimates = Estimates(study)
    baseline = estimates.baseline
    kpis = [kpi for kpi in estimates.main_kpis if kpi != "left_share"]
    rows = []
    for result in study.scenarios:
        cells: list[str] = []
        for kpi in kpis:
            reach = result.reach(kpi, None if result is baseline else baseline)
            cells += map(estimates.measures[kpi].value, reach)
        rows.append((flagged(result), *cells))
    header = [f"{estimates.measures[kpi].title}: {part}" for kpi in kpis for part in ("noise", "fit")]
    caption = (
        f"How far each interval reaches either way, in two parts that add as squares. More than these "
        f"{study.design.replications} replications would lessen the noise. The error of the fit takes a longer log, or "
        "a twin that matches it better."
    )
    return Table(("Scenario", *header), rows, caption, title="What the intervals are made of")


def figures_table(study: Study, kpis: Sequence[str], caption: str, title: str = "") -> Table:
    """The baseline's values of these KPIs, and each scenario's changes."""
    estimates = Estimates(study)
    values = [estimates.value_cell(estimates.baseline, kpi) for kpi in kpis]
    rows = [(flagged(estimates.baseline), *values)]
    for result in study.scenarios[1:]:
        changes = [estimates.change_cell(result, kpi) for kpi in kpis]
        rows.append((flagged(result), *changes))
    titles = [estimates.measures[kpi].title for kpi in kpis]
    return Table(("Scenario", *titles), rows, caption, title=title)


def scenario_table(estimates: Estimates, result: ScenarioResult) -> Table:
    """Every KPI of one scenario."""
    header = ["Measure", "Value (95% interval)"]
    compared = result is not estimates.baseline
    if compared:
        header.append("Change (95% interval)")
    rows = []
    for kpi in (kpi for kpi in estimates.kpis if result.overloaded or result.kpis[kpi].notna().any()):
        cells = [estimates.measures[kpi].title, estimates.value_cell(result, kpi)]
        if compared:
            cells.append(estimates.change_cell(result, kpi))
        rows.append(tuple(cells))
    return Table(tuple(header), rows, title=flagged(result))
