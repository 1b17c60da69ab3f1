"""The page and the files of an explanation."""

from dataclasses import replace
from pathlib import Path

from flowtwin.logs import write_csv
from flowtwin.output import REPORT
from flowtwin.report import explanation_tables as tables
from flowtwin.report import sections
from flowtwin.report.explanation_plots import plot_limits, plot_minutes
from flowtwin.report.explanation_sentences import explanation_lines, explanation_notes
from flowtwin.report.page import Banner, Block, Bullets, Grid, Page, Section, SmallPrint, drawn
from flowtwin.studies.explanation import Explanation

EXPLANATION_FILES = ("levers.csv", "minutes.csv", "limits.csv", "by_hour.csv", "by_class.csv", REPORT)
MOST_FIRST_LEVERS = 9
QUEUES = (
    "A queue can add more than its own wait, by keeping beds full. Below zero, it holds back patients who would only "
    "wait longer at the next."
)


def write_explanation(explanation: Explanation, folder: Path) -> None:
    write_csv(explanation.levers, folder / "levers.csv")
    write_csv(explanation.minutes, folder / "minutes.csv")
    write_csv(explanation.limits, folder / "limits.csv")
    write_csv(explanation.by_hour, folder / "by_hour.csv")
    write_csv(explanation.by_class, folder / "by_class.csv")
    explanation_page(explanation).write(folder / REPORT)


def explanation_page(explanation: Explanation) -> Page:
    study = explanation.study
    twin = study.twin
    baseline = study.scenarios[0]
    first, *further = explanation_lines(explanation)
    plots = (plot_minutes, plot_limits) if twin.roster else (plot_minutes,)
    answer: list[Block] = [
        Banner(first, leading=True),
        Bullets(further),
        Grid([drawn(plot, explanation) for plot in plots]),
        *[SmallPrint(QUEUES)] * bool(twin.roster),
        replace(tables.levers_table(explanation, MOST_FIRST_LEVERS), stacked=True),
        *(Banner(warning, warning=True) for warning in baseline.warnings[:1]),
        sections.trust_banner(twin.validation),
    ]
    more_levers = len(explanation.ranked_levers) > MOST_FIRST_LEVERS
    return Page(
        "Why the department is slow" if twin.options.seen else "Why the process is slow",
        sections.origin(study),
        answer,
        (
            Section("Every lever", [tables.levers_table(explanation)] if more_levers else []),
            Section("What each queue costs", [tables.limits_table(explanation)] if twin.roster else []),
            Section("Minutes by step", [tables.minutes_table(explanation)]),
            Section("Minutes and the limit by hour", [tables.hours_table(explanation)]),
            Section("Minutes by class", [tables.classes_table(explanation)]),
            sections.maps_section({"Twin": baseline.profile}),
            Section("Notes", [Bullets([*baseline.warnings, *explanation_notes(explanation)])]),
            sections.trust_section(twin.validation),
            sections.pools_section(twin),
            sections.inputs_section(twin, sections.study_facts(study)),
        ),
    )
