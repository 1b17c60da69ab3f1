"""`flowtwin run`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from flowtwin.cli.flags import (
    Boarding,
    Cases,
    Costs,
    Days,
    Jobs,
    Out,
    RosterFile,
    ScenarioFiles,
    Scheduler,
    Seed,
    TargetSeen,
    TargetStay,
    TwinFolder,
    WarmUp,
    examples,
)
from flowtwin.cli.log_flags import read_shown
from flowtwin.cli.meter import shown_progress
from flowtwin.cli.resuming import CHECKPOINT, resumable
from flowtwin.cli.typed_pairs import pool_costs, seen_targets
from flowtwin.errors import InputError

EXAMPLES = examples(
    "flowtwin run twin extra_physician.toml --out results",
    "flowtwin run twin scenarios/*.toml --days 56 --replications 50 --out results",
    "flowtwin run twin winter.toml --by acuity --by ending --cost physicians=150 --out results",
    "flowtwin run twin extra_physician.toml --replay visits.csv --from 2025-03-10 --to 2025-03-11 --out monday",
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
    target_seen: TargetSeen = None,
    by: Annotated[
        list[str] | None, Option(metavar="ATTRIBUTE", help='Split every KPI by this, or by "ending". Repeatable.')
    ] = None,
    boarding: Boarding = None,
    cost: Costs = None,
    replay: Annotated[
        Path | None, Option(metavar="LOG", help="Run the real patients of this log, from --from until --to.")
    ] = None,
    start: Annotated[str | None, Option("--from", metavar="TIME", help="When a replay begins.")] = None,
    end: Annotated[str | None, Option("--to", metavar="TIME", help="When it ends. A date alone is its 00:00.")] = None,
    cases: Cases = None,
    roster: RosterFile = None,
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
    from flowtwin.cli.questions import real_period_questions, study_questions

    if replay:
        unfit = {"--days": days, "--warm-up": warm_up, "--save-logs": save_logs or None, "--outcomes": outcomes}
        _refuse(unfit, "cannot be used with --replay, whose patients are real. Leave it out.")
        if start is None or end is None:
            raise InputError("--replay needs --from and --to, as in --from 2025-03-10 --to 2025-03-11 for one day.")
        questions = real_period_questions(twin, scenarios or (), other_roster=roster is not None)
    else:
        _refuse({"--from": start, "--to": end, "--cases": cases, "--roster": roster}, "belongs to --replay LOG.")
        questions = study_questions(twin, scenarios or ())
    shared: dict[str, Any] = {
        "replications": replications,
        "seed": seed,
        "target_stay_minutes": target_stay or (),
        "target_seen_minutes": seen_targets(target_seen),
        "boarding": boarding or (),
        "by": by or (),
        "costs": pool_costs(cost),
    }

    from flowtwin.cli.summaries import show_report_path, show_study
    from flowtwin.output import check_output, output_folder
    from flowtwin.report.result_files import STUDY_FILES, write_study
    from flowtwin.simulation.execution import Workers
    from flowtwin.studies import replaying, whatif
    from flowtwin.twin.twin import Twin

    check_output(out, (*STUDY_FILES, *(_logs_in_the_way(out, log_format) if save_logs else ())), "run")
    fitted = Twin.load(twin)
    shared["workers"] = Workers(jobs, scheduler)
    with resumable(out / CHECKPOINT) as checkpoint, output_folder(out, "run") as folder, shown_progress() as progress:
        if replay and start is not None and end is not None:
            log = read_shown(replay, fitted.options, cases, progress, later_export=True)
            study = replaying.replay(
                fitted, log, questions, start=start, end=end, roster=roster, progress=progress, **shared
            )
        else:
            study = whatif.run(
                fitted,
                questions,
                days=days,
                warm_up_days=warm_up,
                outcomes=outcomes,
                save_logs=folder / "logs" if save_logs else None,
                log_format=log_format,
                checkpoint=checkpoint,
                progress=progress,
                **shared,
            )
        write_study(study, folder)
    show_study(study)
    show_report_path(out)


def _refuse(flags: Mapping[str, object], reason: str) -> None:
    for flag, value in flags.items():
        if value is not None:
            raise InputError(f"{flag} {reason}")


def _logs_in_the_way(out: Path, log_format: str) -> list[str]:
    """The folder of logs, and the files in it that are named as simulated logs are."""
    numbered = (out / "logs").glob("*-[0-9][0-9][0-9]*")
    return ["logs", *(f"logs/{file.name}" for file in numbered if file.name.endswith(f".{log_format}"))]
