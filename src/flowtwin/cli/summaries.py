"""Results as the terminal shows them: the report's own tables and sentences, in short."""

from pathlib import Path

from flowtwin.cli.terminal import bullets, say, table
from flowtwin.output import REPORT
from flowtwin.report.answers import answers, changes_table, uncertainty_table
from flowtwin.report.board_tables import asked_tables, board_tables
from flowtwin.report.days import leading_lines
from flowtwin.report.outcome_shares import outcomes_table
from flowtwin.report.result_tables import Table, error_table
from flowtwin.report.trust import reasons
from flowtwin.studies.study import Study
from flowtwin.twin.validation import Validation
from flowtwin.twin.verdict import verdict


def show_table(shown: Table) -> None:
    if shown.title:
        say(f"\n{shown.title}", "bold")
    table(shown.header, shown.rows, shown.text_columns)
    if shown.caption:
        say(f"\n{shown.caption}")


def show_validation(validation: Validation | None) -> None:
    if validation:
        show_table(error_table(validation))
    bullets(verdict(validation).headline, reasons(validation))


def show_study(study: Study) -> None:
    for shown in filter(
        None,
        (
            changes_table(study),
            uncertainty_table(study),
            *board_tables(study),
            *asked_tables(study),
            outcomes_table(study),
        ),
    ):
        show_table(shown)
    say("\n".join(("", *leading_lines(study))), "bold")
    bullets("Warnings", (f"{answer.name}: {warning}" for answer in answers(study) for warning in answer.warnings))
    bullets("Notes", (verdict(study.twin.validation).headline, *study.notes))


def show_report_path(folder: Path) -> None:
    say(f"\nReport: {folder / REPORT}")
