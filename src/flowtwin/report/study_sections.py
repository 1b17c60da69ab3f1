"""The sections about a study's scenarios."""

from dataclasses import replace

import numpy as np

from flowtwin.logs.kpis import WITHIN_TARGET
from flowtwin.report.answers import Estimates, definition, flagged, scenario_table, uncertainty_table
from flowtwin.report.canvas import SERIES_STYLES
from flowtwin.report.days import dated_sentences
from flowtwin.report.decision_plots import plot_by_day
from flowtwin.report.descriptions import described
from flowtwin.report.first_page import cautions, changes_table, first_cautions, first_table
from flowtwin.report.leads import leading_lines
from flowtwin.report.page import Banner, Block, Bullets, Grid, Section, SmallPrint, drawn
from flowtwin.report.plots import plot_by_class, plot_by_hour, plot_effects, shown_profile
from flowtwin.report.result_tables import POOLED_CLASSES, Table
from flowtwin.report.sections import trust_banner
from flowtwin.simulation.board import WITHIN_12_HOURS
from flowtwin.simulation.profile import BY_CLASS, Profile
from flowtwin.studies.scenario_result import ScenarioResult
from flowtwin.studies.study import Study


def answer_blocks(study: Study) -> list[Block]:
    """The first page."""
    return [
        *(Banner(line, leading=True) for line in leading_lines(study)),
        replace(first_table(study), stacked=True),
        *(Banner(caution, warning=True) for caution in first_cautions(study)),
        trust_banner(study.twin.validation),
        SmallPrint(f"{definition(study)} {study.scope}"),
    ]


def scenarios_section(study: Study) -> Section:
    """What each changes, and all that the first page has no room for."""
    if len(study.scenarios) < 2:
        return Section("The scenarios", [])
    rows = []
    for result in study.scenarios[1:]:
        scenario = result.scenario
        dated = " ".join(dated_sentences(study, result, study.scenarios[0]))
        about = ". ".join(filter(None, (scenario.description.rstrip("."), dated)))
        rows.append((scenario.name, about, "; ".join(described(scenario)) or "nothing"))
    blocks: list[Block] = [Table(("Scenario", "About it", "What was changed"), rows, text_columns=3)]
    whole = changes_table(study)
    return Section("The scenarios", blocks + [whole] * (len(whole.rows) > len(first_table(study).rows)))


def study_notes_section(study: Study) -> Section:
    notes = dict.fromkeys((*cautions(study), *study.notes))
    del notes[study.scope]
    return Section("Warnings and notes", [Bullets(list(notes))] if notes else [])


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
    legend = "A line is a 95% interval, and a hollow mark is no clear change."
    if {"tpia_mean", "left_share"} <= set(estimates.kpis):
        legend += " The time to be seen leaves out those who leave unseen, so read the two together."
    return Section(title, (Grid(plots), SmallPrint(legend), *filter(None, [uncertainty_table(study)])))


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
