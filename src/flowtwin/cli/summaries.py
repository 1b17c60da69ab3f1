"""Results as the terminal shows them: the report's own tables and sentences, in short."""

from pathlib import Path

from flowtwin.cli.terminal import bullets, say, table
from flowtwin.report.answers import answers, changes_table, lead
from flowtwin.report.outcome_shares import outcomes_table
from flowtwin.report.tables import Table, error_table
from flowtwin.report.trust import trust
from flowtwin.studies.study import Study
from flowtwin.twin.validation import Validation


def show_table(shown: Table) -> None:
    table(shown.header, shown.rows, shown.text_columns)


def show_validation(validation: Validation | None) -> None:
    if validation:
        show_table(error_table(validation))
    judged = trust(validation)
    bullets(judged.headline, (*judged.reasons, *(validation.notes if validation else ())))


def show_study(study: Study) -> None:
    for shown in filter(None, (changes_table(study), outcomes_table(study))):
        show_table(shown)
        say(f"\n{shown.caption}")
    say(f"\n{lead(study)}", "bold")
    bullets("Warnings", (f"{answer.name}: {warning}" for answer in answers(study) for warning in answer.warnings))
    bullets("Notes", (trust(study.twin.validation).headline, *study.notes))


def show_report_path(folder: Path) -> None:
    say(f"\nReport: {folder / 'report.html'}")
