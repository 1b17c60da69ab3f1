"""What a study found, in plain words and in short tables."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from flowtwin.logs.kpis import WITHIN_TARGET, stay_kpis
from flowtwin.report.measures import KpiFormat, KpiFormats
from flowtwin.report.result_tables import Table
from flowtwin.simulation.board import LONG_STAY_MINUTES, WITHIN_12_HOURS
from flowtwin.studies.intervals import Interval
from flowtwin.studies.scenario_result import ScenarioResult
from flowtwin.studies.study import MAIN_KPIS, Study
from flowtwin.twin.twin import Twin

AT_COMPLETION = "the first completion"
NO_HARM = (False, 0.0)  # not newly overloaded, and no change
OVERLOADED_BASELINE = "The baseline is overloaded, so the size of this change depends on how many days are simulated."


@dataclass(frozen=True)
class Answer:
    """One scenario: its changes as sentences, and what must be read with them."""

    name: str
    description: str
    sentences: tuple[str, ...]
    warnings: tuple[str, ...]


class Estimates:
    """A study's results by scenario and KPI, with the measures to write them in."""

    def __init__(self, study: Study) -> None:
        self.baseline = study.scenarios[0]
        splits = [split.name for split in study.scorecard.splits]
        self.measures = KpiFormats(self.baseline.profile.kpis, study.target_stay_minutes, splits)
        self._study = study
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

    @cached_property
    def _rows(self) -> dict[tuple[str, str], Any]:
        return {(row.scenario, row.kpi): row for row in self._study.results.itertuples()}

    def value(self, result: ScenarioResult, kpi: str) -> Interval:
        row = self._rows[result.scenario.name, kpi]
        return Interval(row.value, row.value_low, row.value_high)

    def change(self, result: ScenarioResult, kpi: str) -> Interval:
        row = self._rows[result.scenario.name, kpi]
        return Interval(row.change, row.change_low, row.change_high)

    def value_cell(self, result: ScenarioResult, kpi: str) -> str:
        return self.measures[kpi].estimate(*self.value(result, kpi))

    def change_cell(self, result: ScenarioResult, kpi: str) -> str:
        return self.measures[kpi].change(*self.change(result, kpi))

    def level_sentence(self, result: ScenarioResult, kpi: str) -> str:
        return level_sentence(self.measures[kpi], self.value(result, kpi))

    def change_sentence(self, result: ScenarioResult, kpi: str) -> str:
        value = self.value(result, kpi)
        return change_sentence(self.measures[kpi], self.change(result, kpi), value.mean)


def answers(study: Study) -> list[Answer]:
    """The baseline's figures, and then each scenario's changes from them."""
    estimates = Estimates(study)
    baseline = estimates.baseline
    kpis = estimates.main_kpis
    levels = tuple(estimates.level_sentence(baseline, kpi) for kpi in kpis)
    found = [Answer(baseline.scenario.name, "If nothing changes", levels, baseline.warnings)]
    for result in study.scenarios[1:]:
        changes = tuple(estimates.change_sentence(result, kpi) for kpi in kpis)
        warnings = result.warnings
        if baseline.overloaded:
            warnings += (OVERLOADED_BASELINE,)
        found.append(Answer(result.scenario.name, result.scenario.description, changes, warnings))
    return found


def lead(study: Study) -> str:
    """What to take to a meeting: the only scenario, or else the one that helps most and the one that harms most."""
    estimates = Estimates(study)
    baseline, *others = study.scenarios
    kpi = estimates.main_kpis[0]
    if not others:
        warned = " See its warning." if baseline.warnings else ""
        return estimates.level_sentence(baseline, kpi) + warned
    if len(others) == 1:
        return _led_by(others[0], estimates, kpi)
    # With one replication no change is clear, and the sentences say so.
    notable = others
    if study.design.replications > 1:
        notable = [result for result in others if result.overloaded or is_clear(estimates.change(result, kpi))]
    if not notable:
        return f"None of the {len(others)} scenarios clearly changes the {estimates.measures[kpi].label}."

    def harm(result: ScenarioResult) -> tuple[bool, float]:
        change = estimates.change(result, kpi).mean
        return result.overloaded and not baseline.overloaded, math.inf if math.isnan(change) else change

    def named(word: str, clear: ScenarioResult, of_all: ScenarioResult) -> str:
        said = f"of the {len(others)} scenarios. {_led_by(clear, estimates, kpi)}"
        if harm(clear) == harm(of_all):
            return f"The {word} {said}"
        doubt = f'"{of_all.scenario.name}" may do more, but its interval is too wide to be sure.'
        return f"The {word} clear change {said} {doubt}"

    best = min(notable, key=harm)
    worst = max(notable, key=harm)
    lines = []
    if harm(best) < NO_HARM:
        lines.append(named("best", best, min(others, key=harm)))
    if not harm(worst) < NO_HARM:
        lines.append(named("worst", worst, max(others, key=harm)))
    return "\n".join(lines)


def _led_by(result: ScenarioResult, estimates: Estimates, kpi: str) -> str:
    name = " ".join(titled(result).split())
    within_error = result.reach(kpi, estimates.baseline).fit > estimates.change(result, kpi).mean
    if result.overloaded and within_error and not estimates.baseline.overloaded:
        return f"{name.rstrip('.')}: the department may be overloaded, but the log leaves too much open to be sure."
    if result.overloaded:
        return f"{name.rstrip('.')}: the department is overloaded, and its queues grow without bound."
    said = estimates.change_sentence(result, kpi)
    warned = " See its warning." if result.warnings or estimates.baseline.overloaded else ""
    return f"{name.rstrip('.')}: {said[0].lower()}{said[1:]}{warned}"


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


def is_clear(change: Interval) -> bool:
    return change.low > 0 or change.high < 0


def titled(result: ScenarioResult) -> str:
    """A scenario in its author's words. Those of a sweep share one description, and differ by name."""
    scenario = result.scenario
    if scenario.sweep:
        return scenario.name
    return scenario.description or scenario.name


def flagged(result: ScenarioResult) -> str:
    """A scenario's name, with its warning in a word or two, for wherever its figures stand."""
    name = result.scenario.name
    if result.overloaded:
        return f"{name} (overloaded)"
    return f"{name} (see warning)" if result.warnings else name


def changes_table(study: Study) -> Table:
    what = "The baseline's values" + (", and each scenario's change from them" if study.scenarios[1:] else "")
    caption = f"{what}, with 95% intervals." if study.design.replications > 1 else f"{what}, in one replication."
    return figures_table(study, Estimates(study).main_kpis, caption)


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
