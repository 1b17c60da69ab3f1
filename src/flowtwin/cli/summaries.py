"""Results as the terminal shows them: the report's own tables and sentences, in short."""

from collections.abc import Sequence
from pathlib import Path

from flowtwin.cli.terminal import bullets, say, table
from flowtwin.output import REPORT
from flowtwin.report.answers import uncertainty_table
from flowtwin.report.board_tables import asked_tables, board_tables
from flowtwin.report.days import dated_sentences
from flowtwin.report.explanation_sentences import explanation_lines, explanation_notes, limit_hours
from flowtwin.report.explanation_tables import levers_table, minutes_table
from flowtwin.report.first_page import headline
from flowtwin.report.outcome_shares import outcomes_table
from flowtwin.report.result_tables import Table, error_table
from flowtwin.report.trust import reasons
from flowtwin.studies.explanation import Explanation
from flowtwin.studies.study import Study
from flowtwin.twin.validation import Validation
from flowtwin.twin.verdict import verdict


def show_table(shown: Table) -> None:
    if shown.title:
        say(f"\n{shown.title}", "bold")
    rows: list[Sequence[str]] = []
    for number, row in enumerate(shown.rows):
        rows += [(f"{shown.headings[number]}:",), row] if number in shown.headings else [row]
    table(shown.header, rows, shown.text_columns)
    if shown.caption:
        say(f"\n{shown.caption}")


def show_validation(validation: Validation | None) -> None:
    if validation:
        show_table(error_table(validation))
    bullets(verdict(validation).headline, reasons(validation))


def show_study(study: Study) -> None:
    """The answer comes last, where a terminal leaves it in view."""
    details = (uncertainty_table(study), *board_tables(study), *asked_tables(study), outcomes_table(study))
    for shown in filter(None, details):
        show_table(shown)
    said = headline(study)
    dated = {each.scenario.name: " ".join(dated_sentences(study, each, study.scenarios[0])) for each in study.scenarios}
    bullets("On their own dates", (f"{name}: {sentences}" for name, sentences in dated.items() if sentences))
    bullets("Notes", (note for note in study.notes if note not in said.cautions))
    show_table(said.table)
    say("\n".join(("", *said.lines)), "bold")
    bullets("How far to trust it", (said.verdict.headline, *said.cautions))


def show_explanation(explanation: Explanation) -> None:
    study = explanation.study
    first, *further = explanation_lines(explanation)
    say(first, "bold")
    say("\n".join(("", *further)))
    bullets("The limit, by hour of arrival", limit_hours(explanation))
    show_table(minutes_table(explanation, by_cause=False))
    show_table(levers_table(explanation))
    trust = (verdict(study.twin.validation).headline, *study.scenarios[0].warnings)
    bullets("Notes", (*trust, *explanation_notes(explanation)))


def show_report_path(folder: Path) -> None:
    say(f"\nReport: {folder / REPORT}")
