"""`flowtwin outcomes fit` and `flowtwin outcomes score`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from flowtwin.cli.flags import Cases, LogFile, Out, Seed, examples
from flowtwin.cli.log_flags import LogFlags, comma_separated, with_log_flags
from flowtwin.cli.meter import shown_progress
from flowtwin.cli.resuming import SEARCH_CHECKPOINT, resumable
from flowtwin.cli.terminal import bullets, say

if TYPE_CHECKING:
    from flowtwin.report.result_tables import Table

HELP = "Learn how cases end, and score other cases."
EXAMPLES = examples(
    "flowtwin outcomes fit visits.csv --label returned_72h --attributes acuity,age --out returns",
    'flowtwin outcomes fit visits.xes --label "Came Back" --model d --minutes 10 --out returns',
    "flowtwin outcomes score returns newer_visits.csv --out scores",
    "flowtwin run twin extra_physician.toml --outcomes returns --out results",
)


@with_log_flags
def fit(
    log: LogFile,
    flags: LogFlags,
    label: Annotated[str, Option(metavar="COLUMN", help="A column with one value per case, or an activity.")],
    out: Annotated[Path, Option(metavar="MODEL", help="The folder to save the model in.")],
    event_attributes: Annotated[list[str] | None, Option(metavar="A,B", help="Columns that describe an event.")] = None,
    keep_leaks: Annotated[bool, Option("--keep-leaks", help="Keep the inputs that merely state the label.")] = False,
    model: Annotated[str, Option(metavar="NAME", help="b, d, dc, t, m-b, f-b or f-d.")] = "b",
    minutes: Annotated[float, Option(metavar="N", help="Search this long for the model's settings.")] = 0,
    holdout: Annotated[float, Option(metavar="SHARE", help="The share of cases that is kept for the test.")] = 0.2,
    words: Annotated[Path | None, Option(metavar="FILE", help="A CSV file of activity, verb, descriptors.")] = None,
    seed: Seed = 0,
) -> None:
    """Learn an outcome from whole cases.

    Here --attributes may also be known only after arrival. After an interruption, the same command goes on with its
    search.
    """
    from flowtwin.cli.safekeeping import rescuing, room_reserved
    from flowtwin.cli.summaries import show_report_path
    from flowtwin.outcomes import fit_outcomes, read_labelled
    from flowtwin.outcomes.words import read_words
    from flowtwin.output import check_output, output_folder
    from flowtwin.report import outcome_tables as tables
    from flowtwin.report.outcome_files import MODEL_FILES, write_model

    check_output(out, MODEL_FILES, "outcomes")
    overrides = read_words(words) if words else None
    events = read_labelled(log, label, flags.options(), flags.cases, comma_separated(event_attributes))
    with resumable(out / SEARCH_CHECKPOINT) as checkpoint:
        with room_reserved(out), shown_progress() as progress:
            fitted = fit_outcomes(
                events,
                label,
                model.lower(),
                minutes=minutes,
                keep_leaks=keep_leaks,
                holdout=holdout,
                seed=seed,
                words=overrides,
                checkpoint=checkpoint,
                progress=progress,
            )
        with rescuing(fitted.save, "model", out), output_folder(out, "outcomes") as folder:
            write_model(fitted, folder)
    say(f"Fitted {fitted.name} to {fitted.record.training_cases:,} cases of {events.source}.")
    judged = fitted.record.evaluation.quoted
    _show(tables.comparison_table(fitted), tables.classes_table(*judged), tables.confusion_table(*judged))
    bullets("Warnings", fitted.record.warnings)
    bullets("Notes", fitted.record.notes)
    show_report_path(out)


def score(
    model: Annotated[Path, Argument(metavar="MODEL", help="A folder that `flowtwin outcomes fit` wrote.")],
    log: LogFile,
    out: Out,
    cases: Cases = None,
) -> None:
    """Give each whole case of a log its probability of each outcome.

    The log is read as the model's own was. If it has the label, the probabilities are also judged against it.
    """
    from flowtwin.cli.summaries import show_report_path
    from flowtwin.outcomes import OutcomeModel, score_outcomes
    from flowtwin.output import check_output, output_folder
    from flowtwin.report import outcome_tables as tables
    from flowtwin.report.outcome_files import SCORE_FILES, write_scores

    check_output(out, SCORE_FILES, "scores")
    fitted = OutcomeModel.load(model)
    events = fitted.read(log, cases)
    scores = score_outcomes(fitted, events)
    with output_folder(out, "scores") as folder:
        write_scores(scores, fitted, events.source, folder)
    _show(tables.shares_table(scores))
    if scores.metrics:
        judged = scores.metrics, "cases with a label"
        _show(tables.overall_table(scores.metrics), tables.classes_table(*judged), tables.confusion_table(*judged))
    bullets("Warnings", fitted.record.warnings)
    bullets("Notes", scores.notes)
    show_report_path(out)


def _show(*tables: "Table") -> None:
    from flowtwin.cli.summaries import show_table

    for table in tables:
        show_table(table)
