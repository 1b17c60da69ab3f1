"""`flowtwin compare`."""

from typing import Annotated

from typer import Option

from flowtwin.cli.fit import Holdout
from flowtwin.cli.flags import LogFile, Out, RosterFile, Seed, examples
from flowtwin.cli.log_flags import LogFlags, with_log_flags
from flowtwin.cli.meter import shown_progress
from flowtwin.cli.terminal import bullets

EXAMPLES = examples(
    "flowtwin compare visits.csv --seen Assessment --attributes acuity,age --out comparison",
    "flowtwin compare visits.csv --roster roster.csv --policy pf-lstm --policy lstm --out comparison",
)


@with_log_flags
def compare(
    log: LogFile,
    flags: LogFlags,
    out: Out,
    roster: RosterFile = None,
    policy: Annotated[list[str] | None, Option(metavar="NAME", help="Only these policies. Repeatable.")] = None,
    holdout: Holdout = 0.2,
    runs: Annotated[int, Option(metavar="N", help="How often each training replays the held-out arrivals.")] = 10,
    trainings: Annotated[int, Option(metavar="N", help="How often each policy is trained, each from a new seed.")] = 3,
    seed: Seed = 0,
    jobs: Annotated[
        int | None, Option(metavar="N", help="Trainings at once. By default one for each core, up to --trainings.")
    ] = None,
) -> None:
    """Fit every policy to a log, and score them on the same held-out cases."""
    from flowtwin.cli.summaries import show_report_path, show_table
    from flowtwin.output import check_output, output_folder
    from flowtwin.policies import check_trainable, learner_named
    from flowtwin.report import comparison_page
    from flowtwin.studies import comparison

    check_output(out, comparison_page.COMPARISON_FILES, "comparison")
    learners = [learner_named(name) for name in policy or ()]
    for learner in learners:
        check_trainable(learner)
    with shown_progress() as progress:
        events = flags.read(log, progress)
        result = comparison.compare(
            events,
            roster,
            learners or None,
            holdout=holdout,
            runs=runs,
            trainings=trainings,
            seed=seed,
            jobs=jobs,
            progress=progress,
        )
    with output_folder(out, "comparison") as folder:
        comparison_page.write_comparison(result, folder)
    show_table(comparison_page.errors_table(result))
    show_table(comparison_page.measures_table(result))
    bullets("In short", result.advice)
    bullets("Notes", result.notes)
    show_report_path(out)
