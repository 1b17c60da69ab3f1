"""`flowtwin run`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from flowtwin.cli.flags import (
    Days,
    Jobs,
    Out,
    ScenarioFiles,
    Scheduler,
    Seed,
    TargetStay,
    TwinFolder,
    WarmUp,
    examples,
)
from flowtwin.cli.meter import shown_progress
from flowtwin.cli.resuming import CHECKPOINT, resumable

EXAMPLES = examples(
    "flowtwin run twin extra_physician.toml --out results",
    "flowtwin run twin scenarios/*.toml --days 56 --replications 50 --out results",
    "flowtwin run twin --save-logs --log-format xes --out simulated",
)


def run(
    twin: TwinFolder,
    out: Out,
    scenarios: ScenarioFiles = None,
    days: Days = None,
    warm_up: WarmUp = None,
    replications: Annotated[
        int | None,
        Option(metavar="N", help="Runs of each scenario. By default, until noise is the smaller part of an interval."),
    ] = None,
    seed: Seed = 0,
    target_stay: TargetStay = None,
    save_logs: Annotated[bool, Option("--save-logs", help="Also write each simulated log, under logs/.")] = False,
    log_format: Annotated[str, Option(metavar="FORMAT", help="csv, csv.gz, parquet, xes or xes.gz.")] = "csv.gz",
    outcomes: Annotated[
        Path | None, Option(metavar="MODEL", help="Add the expected share of each outcome of this model.")
    ] = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Ask a twin what-if questions.

    The baseline is always run, and every scenario sees the same cases with the same draws. After an interruption,
    the same command goes on from the replications that were finished.
    """
    from flowtwin.cli.questions import study_questions

    questions = study_questions(twin, scenarios or ())

    from flowtwin.cli.summaries import show_report_path, show_study
    from flowtwin.output import check_output, output_folder
    from flowtwin.report.result_files import STUDY_FILES, write_study
    from flowtwin.simulation.execution import Workers
    from flowtwin.studies import whatif
    from flowtwin.twin.twin import Twin

    check_output(out, (*STUDY_FILES, *(_logs_in_the_way(out, log_format) if save_logs else ())), "run")
    fitted = Twin.load(twin)
    workers = Workers(jobs, scheduler)
    with resumable(out / CHECKPOINT) as checkpoint, output_folder(out, "run") as folder, shown_progress() as progress:
        study = whatif.run(
            fitted,
            questions,
            days=days,
            warm_up_days=warm_up,
            replications=replications,
            seed=seed,
            target_stay_minutes=target_stay or (),
            outcomes=outcomes,
            save_logs=folder / "logs" if save_logs else None,
            log_format=log_format,
            checkpoint=checkpoint,
            workers=workers,
            progress=progress,
        )
        write_study(study, folder)
    show_study(study)
    show_report_path(out)


def _logs_in_the_way(out: Path, log_format: str) -> list[str]:
    """The folder of logs, and the files in it that are named as simulated logs are."""
    numbered = (out / "logs").glob("*-[0-9][0-9][0-9]*")
    return ["logs", *(f"logs/{file.name}" for file in numbered if file.name.endswith(f".{log_format}"))]
