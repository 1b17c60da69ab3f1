"""The sections about a study's scenarios."""

from collections.abc import Iterator

import numpy as np

from flowtwin.logs.kpis import WITHIN_TARGET
from flowtwin.report.answers import (
    Estimates,
    answers,
    changes_table,
    definition,
    flagged,
    scenario_table,
    uncertainty_table,
)
from flowtwin.report.board_tables import asked_tables
from flowtwin.report.canvas import SERIES_STYLES
from flowtwin.report.days import dated_sentences, leading_lines, over_the_run
from flowtwin.report.decision_plots import plot_by_day
from flowtwin.report.outcome_shares import outcomes_table
from flowtwin.report.page import Banner, Block, Bullets, Card, Grid, Section, drawn
from flowtwin.report.plots import plot_by_class, plot_by_hour, plot_effects, shown_profile
from flowtwin.report.result_tables import POOLED_CLASSES, Table
from flowtwin.report.sections import trust_banner
from flowtwin.scenarios import Arrivals, Capacity, Durations, Range, Scenario, Skills
from flowtwin.scenarios.changes import Change
from flowtwin.simulation.board import WITHIN_12_HOURS
from flowtwin.simulation.profile import BY_CLASS, Profile
from flowtwin.studies.scenario_result import ScenarioResult
from flowtwin.studies.study import Study


def answer_section(study: Study) -> Section:
    """The answer in a sentence, how far to believe it, and then each scenario in plain words."""
    cards = []
    for answer, result in zip(answers(study), study.scenarios, strict=True):
        if result.scenario.sweep:
            continue  # A sweep is shown as a whole.
        lines = answer.sentences
        if dated := tuple(dated_sentences(study, result)):
            lines = (*dated, " ".join((over_the_run(study), *lines)))
        changes = "; ".join(described(result.scenario))
        subtitle = ": ".join(part for part in (answer.name if answer.description else "", changes) if part)
        cards.append(
            Card(
                answer.description or answer.name,
                subtitle,
                lines,
                answer.warnings,
            )
        )
    blocks: list[Block] = [Banner(line, leading=True) for line in leading_lines(study)]
    blocks.append(trust_banner(study.twin.validation))
    blocks.append(Grid(cards) if len(cards) > 1 else cards[0])
    if outcomes := outcomes_table(study):
        blocks.append(outcomes)
    blocks += asked_tables(study)
    notes = [note for note in study.notes if note not in study.twin.record.notes]
    blocks.append(Bullets([definition(study), *notes]))
    return Section("The answer", blocks)


def described(scenario: Scenario) -> Iterator[str]:
    """What was simulated, which a description that was written by hand may not say."""
    for _, change in scenario.tables:
        where = " and ".join(f"{name} {_wanted(values)}" for name, values in change.where.items())
        parts = [_what(change, f" with {where}" if where else "")]
        for when in filter(None, (change.dates, change.days, change.hours)):
            parts += [when] if isinstance(when, str) else when
        if isinstance(change, Capacity):
            parts += _terms(change)
        yield ", ".join(parts)


def _terms(change: Capacity) -> Iterator[str]:
    if when := change.when:
        yield f"while {when.waiting} or more wait"
        yield from [f"after {when.delay_minutes:g} minutes"] * bool(when.delay_minutes)
        yield from [f"for at least {when.stay_minutes:g} minutes"] * bool(when.stay_minutes)
    if change.cost is not None:
        yield f"at {change.cost:g} an hour"


def _what(change: Change, with_attributes: str) -> str:
    for_cases = with_attributes and f" for cases{with_attributes}"
    if isinstance(change, Capacity):
        if change.servers is None:
            return f"{change.pool}{for_cases} {change.change:+}"
        return f"{change.pool}{for_cases} set to {change.servers}"
    if isinstance(change, Durations):
        return f"time of {change.activity}{for_cases} \u00d7 {change.factor:g}"
    if isinstance(change, Skills):
        time = f", in {change.factor:g} \u00d7 the time" if change.factor else ""
        return f"{change.pool} also do {change.work}{for_cases}{time}"
    assert isinstance(change, Arrivals)
    return f"arrivals{with_attributes} \u00d7 {change.factor:g}"


def _wanted(values: Range | tuple[object, ...]) -> str:
    if not isinstance(values, Range):
        return " or ".join(map(str, values))
    ends = {"from": values.min, "up to": values.max}
    given = [f"{word} {end:g}" for word, end in ends.items() if end is not None]
    return " ".join(given)


def effects_section(study: Study) -> Section:
    title = "Effects and their intervals"
    if len(study.scenarios) < 2:
        return Section(title, [*filter(None, [uncertainty_table(study)])])
    estimates = Estimates(study)
    plots = [
        drawn(plot_effects, study, kpi)
        for kpi in (*estimates.main_kpis, *estimates.stay_kpis)
        if kpi != WITHIN_12_HOURS
    ]
    legend = (
        "Every scenario is simulated with the same cases as the baseline. A line is the 95% interval of the change, "
        "and a hollow mark is no clear change."
    )
    if {"tpia_mean", "left_share"} <= set(estimates.kpis):
        legend += " The time to be seen leaves out those who leave unseen, so read the two together."
    tables = filter(None, (changes_table(study), uncertainty_table(study)))
    return Section(title, (legend, Grid(plots), *tables))


def days_section(study: Study) -> Section:
    if not study.dates:
        return Section("Day by day", [])
    featured = [result for result in study.scenarios if flagged(result) in _featured(study)[0]]
    measures = [each for each in ("tpia_mean", "los_mean", WITHIN_TARGET, "census_peak") if each in featured[0].by_day]
    legend = "A case counts on the day of its arrival. A band is a 95% interval. The file by_day.csv has every figure."
    return Section("Day by day", [legend, Grid([drawn(plot_by_day, study, each, featured) for each in measures])])


def hours_section(study: Study) -> Section:
    """The census, and each pool's wait and utilisation."""
    profiles, selection = _featured(study)
    hourly = study.scenarios[0].profile.by_hour
    of_pools = [measure for measure in hourly if measure.startswith(("wait_mean[", "utilisation["))]
    overall = ["census", next(iter(hourly))]
    blocks: list[Block] = [Grid([drawn(plot_by_hour, profiles, measure) for measure in (*overall, *of_pools)])]
    if selection:
        blocks.insert(0, f"{selection} The file by_hour.csv has them all.")
    if of_pools:
        blocks.append(
            "A wait counts in the hour in which it begins. Utilisation includes turnaround, and can pass 100% when "
            "staff stay on to finish a step."
        )
    return Section("Around the clock", blocks)


def scenario_classes_section(study: Study) -> Section:
    profiles, selection = _featured(study)
    estimates = Estimates(study)
    blocks: list[Block] = []
    for attribute in shown_profile(study, estimates.baseline).classes:
        kpis = [kpi for kpi in estimates.main_kpis if kpi != "left_share"]
        blocks.append(Grid([drawn(plot_by_class, profiles, attribute, kpi) for kpi in kpis]))
        blocks.append(_by_class(study, estimates, attribute, kpis[0]))
    if hidden := [name for name in study.twin.options.attributes if name not in estimates.baseline.profile.classes]:
        selection += f" There are too many values to show for {' and '.join(hidden)}."
    return Section("Results by attribute", [selection, *blocks] if blocks and selection else blocks)


def all_figures_section(study: Study) -> Section:
    estimates = Estimates(study)
    return Section("Every figure", [scenario_table(estimates, result) for result in study.scenarios])


def _by_class(study: Study, estimates: Estimates, attribute: str, kpi: str) -> Table:
    measure = estimates.measures[kpi]
    values = shown_profile(study, estimates.baseline).classes[attribute]
    rows = []
    for result in study.scenarios:
        by_class = shown_profile(study, result).by_class[attribute]
        cells = map(measure.value, by_class[: len(values), BY_CLASS.index(kpi)])
        rows.append((flagged(result), *cells))
    caption = f"These have no intervals, and those of rare values rest on few cases. {POOLED_CLASSES}"
    return Table(("Scenario", *values), rows, caption, title=f"{measure.title} by {attribute}")


def _featured(study: Study) -> tuple[dict[str, Profile], str]:
    """As many scenarios as one plot can tell apart, and a sentence that says so if some are left out."""
    estimates = Estimates(study)
    baseline, *others = study.scenarios
    kpi = estimates.main_kpis[0]

    def rank(result: ScenarioResult) -> tuple[bool, float]:
        """An overloaded scenario comes last, since its scale would flatten all the others."""
        change = np.nan_to_num(estimates.change(result, kpi).mean)
        return result.overloaded, -abs(change)

    ranked = sorted(others, key=rank)
    featured = {result.scenario.name for result in (baseline, *ranked[: len(SERIES_STYLES) - 1])}
    profiles = {
        flagged(result): shown_profile(study, result) for result in study.scenarios if result.scenario.name in featured
    }
    aside = ", with overloaded ones ranked last" if any(each.overloaded for each in others) else ""
    selection = (
        f"The plots show {len(featured) - 1} of the {len(others)} scenarios: those that most change the "
        f"{estimates.measures[kpi].label}{aside}."
    )
    return profiles, selection if len(featured) <= len(others) else ""
