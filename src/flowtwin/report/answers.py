"""What a study found, in plain words and in short tables."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from flowtwin.logs.kpis import TARGET_STAY_MINUTES, WITHIN_TARGET, stay_kpis
from flowtwin.report.measures import Measure, Measures
from flowtwin.report.result_tables import Table
from flowtwin.studies.intervals import Interval
from flowtwin.studies.study import MAIN_KPIS, ScenarioResult, Study

OVERLOADED_BASELINE = "The baseline is overloaded, so the size of this change depends on how many days are simulated."


@dataclass(frozen=True)
class Answer:
    """One scenario: its changes as sentences, and what must be read with them."""

    name: str
    description: str
    sentences: tuple[str, ...]
    warnings: tuple[str, ...]


class Figures:
    """A study's results by scenario and KPI, with the measures to write them in."""

    def __init__(self, study: Study) -> None:
        self.baseline = study.scenarios[0]
        self.measures = Measures(self.baseline.profile.kpis, study.target_stay_minutes)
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
        self.main_kpis = [kpi for kpi in MAIN_KPIS if kpi in self.kpis]

    @cached_property
    def _rows(self) -> dict[tuple[str, str], tuple[float, ...]]:
        return {(row[0], row[1]): row[2:] for row in self._study.results.itertuples(index=False, name=None)}

    def value(self, result: ScenarioResult, kpi: str) -> Interval:
        return Interval(*self._rows[result.scenario.name, kpi][:3])

    def change(self, result: ScenarioResult, kpi: str) -> Interval:
        return Interval(*self._rows[result.scenario.name, kpi][3:])


def answers(study: Study) -> list[Answer]:
    """The baseline's figures, and then each scenario's changes from them."""
    figures = Figures(study)
    baseline = figures.baseline
    kpis = figures.main_kpis
    measures = figures.measures
    levels = tuple(level_sentence(measures[kpi], figures.value(baseline, kpi)) for kpi in kpis)
    found = [Answer(baseline.scenario.name, "If nothing changes", levels, baseline.warnings)]
    for result in study.scenarios[1:]:
        changes = (change_sentence(measures[k], figures.change(result, k), figures.value(result, k).mean) for k in kpis)
        warnings = (*result.warnings, *([OVERLOADED_BASELINE] if baseline.overloaded else []))
        found.append(Answer(result.scenario.name, result.scenario.description, tuple(changes), warnings))
    return found


def lead(study: Study) -> str:
    """What to take to a meeting: the only scenario, or else the one that helps most and the one that harms most."""
    figures = Figures(study)
    (baseline, *others) = study.scenarios
    kpi = figures.main_kpis[0]
    if not others:
        warned = " See its warning." if baseline.warnings else ""
        return level_sentence(figures.measures[kpi], figures.value(baseline, kpi)) + warned
    if not others[1:]:
        return _led_by(others[0], figures, kpi)
    # With one replication no change is clear, and the sentences say so.
    notable = [r for r in others if r.overloaded or is_clear(figures.change(r, kpi)) or study.plan.replications == 1]
    if not notable:
        return f"None of the {len(others)} scenarios clearly changes the {figures.measures[kpi].label}."

    def harm(result: ScenarioResult) -> float:
        return math.inf if result.overloaded and not baseline.overloaded else figures.change(result, kpi).mean

    best = min(notable, key=harm)
    worst = max(notable, key=harm)
    extremes = [("best", best)] * (harm(best) < 0) + [("worst", worst)] * (not harm(worst) < 0)
    return "\n".join(f"The {word} of the {len(others)} scenarios. {_led_by(r, figures, kpi)}" for word, r in extremes)


def _led_by(result: ScenarioResult, figures: Figures, kpi: str) -> str:
    name = " ".join(titled(result).split())
    if result.overloaded:
        return f"{name.rstrip('.')}: the department is overloaded, and its queues grow without bound."
    said = change_sentence(figures.measures[kpi], figures.change(result, kpi), figures.value(result, kpi).mean)
    warned = " See its warning." if result.warnings or figures.baseline.overloaded else ""
    return f"{name.rstrip('.')}: {said[0].lower()}{said[1:]}{warned}"


def definition(study: Study) -> str:
    """Readers take "seen" for the start of the consultation, which a log seldom records."""
    seen = " or ".join(study.twin.options.seen)
    stay = "The length of stay runs from arrival to the last event."
    if not seen:
        return f"{stay} The twin was fitted without --seen, so there is no time to be seen."
    return f"The time to be seen runs from arrival until {seen} is completed, so it includes that step itself. {stay}"


def level_sentence(measure: Measure, level: Interval) -> str:
    if not math.isfinite(level.mean):
        return f"There is no figure for the {measure.label}."
    spread = f" (95% interval {measure.span(level.low, level.high)})" if level.low < level.high else ""
    return f"The {measure.label} is {measure.spoken(level.mean)}{spread}."


def change_sentence(measure: Measure, change: Interval, value: float) -> str:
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
    return (
        f"{'Cuts' if change.mean < 0 else 'Raises'} the {measure.label} by {measure.figure(abs(change.mean))}"
        f"{measure.unit.step} (95% interval {measure.span(low, high)}), to {measure.spoken(value)}."
    )


def is_clear(change: Interval) -> bool:
    return change.low > 0 or change.high < 0


def titled(result: ScenarioResult) -> str:
    """A scenario in its author's words. Those of a sweep share one description, and differ by name."""
    return result.scenario.name if result.scenario.sweep else result.scenario.description or result.scenario.name


def flagged(result: ScenarioResult) -> str:
    """A scenario's name, with its warning in a word or two, for wherever its figures stand."""
    flag = " (overloaded)" if result.overloaded else " (see warning)" if result.warnings else ""
    return result.scenario.name + flag


def changes_table(study: Study) -> Table:
    what = "The baseline's values" + (", and each scenario's change from them" if study.scenarios[1:] else "")
    caption = f"{what}, with 95% intervals." if study.plan.replications > 1 else f"{what}, in one replication."
    return figures_table(study, Figures(study).main_kpis, caption)


def stays_table(study: Study) -> Table | None:
    """The share within each target stay, if other ones than the usual were asked for."""
    if study.target_stay_minutes == TARGET_STAY_MINUTES:
        return None
    return figures_table(study, Figures(study).stay_kpis, "", "Target stays, and each scenario's change")


def figures_table(study: Study, kpis: Sequence[str], caption: str, title: str = "") -> Table:
    """The baseline's values of these KPIs, and each scenario's changes."""
    figures = Figures(study)
    measures = figures.measures
    baseline = figures.baseline
    rows = [(flagged(baseline), *(measures[kpi].estimate(*figures.value(baseline, kpi)) for kpi in kpis))]
    rows += [
        (flagged(result), *(measures[kpi].change(*figures.change(result, kpi)) for kpi in kpis))
        for result in study.scenarios[1:]
    ]
    return Table(("Scenario", *(measures[kpi].title for kpi in kpis)), rows, caption, title=title)


def scenario_table(figures: Figures, result: ScenarioResult) -> Table:
    """Every KPI of one scenario."""
    rows = []
    for kpi in figures.kpis:
        shown = figures.measures[kpi]
        value = shown.estimate(*figures.value(result, kpi))
        change = shown.change(*figures.change(result, kpi))
        rows.append((shown.title, value) if result is figures.baseline else (shown.title, value, change))
    header = ("Measure", "Value (95% interval)", "Change (95% interval)")
    return Table(header[: len(rows[0])], rows, title=flagged(result))
