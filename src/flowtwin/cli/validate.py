"""`flowtwin validate`."""

from typing import Annotated

from typer import Option

from flowtwin.cli.flags import Cases, Jobs, LogFile, Out, RosterFile, Seed, TwinFolder, examples
from flowtwin.cli.log_flags import read_shown
from flowtwin.cli.meter import shown_progress

EXAMPLES = examples(
    "flowtwin validate twin visits.csv --out validation",
    "flowtwin validate twin next_quarter.csv --runs 30 --out drift",
)


def validate(
    twin: TwinFolder,
    log: LogFile,
    out: Out,
    cases: Cases = None,
    roster: RosterFile = None,
    runs: Annotated[int, Option(metavar="N", help="How often the arrivals are replayed.")] = 10,
    seed: Seed = 0,
    jobs: Jobs = None,
) -> None:
    """Score a twin on cases that it has not seen.

    In its own log those are the held-out cases. On a newer log, it shows whether the department has drifted away
    from the twin. The log is read as it was for `fit`, but --cases must be given again.
    """
    from flowtwin.cli.summaries import show_report_path, show_validation
    from flowtwin.output import check_output, output_folder
    from flowtwin.report.result_files import VALIDATION_FILES, write_validation
    from flowtwin.simulation.execution import Workers
    from flowtwin.twin import fitting
    from flowtwin.twin.twin import Twin

    check_output(out, VALIDATION_FILES, "validation")
    fitted = Twin.load(twin)
    workers = Workers(jobs)
    with shown_progress() as progress:
        events = read_shown(log, fitted.options, cases, progress, later_export=True)
        validation = fitting.validate(fitted, events, roster, runs=runs, seed=seed, workers=workers, progress=progress)
    with output_folder(out, "validation") as folder:
        write_validation(validation, fitted, folder, {"Validated on": log.name, "Seed of the replays": str(seed)})
    show_validation(validation)
    show_report_path(out)
