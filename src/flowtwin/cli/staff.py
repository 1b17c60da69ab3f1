"""`flowtwin staff`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from flowtwin.cli.flags import (
    Costs,
    Days,
    Jobs,
    Out,
    Replications,
    Scheduler,
    Seed,
    TargetSeen,
    TargetStay,
    TwinFolder,
    examples,
)
from flowtwin.cli.meter import shown_progress
from flowtwin.cli.terminal import bullets, say
from flowtwin.cli.typed_pairs import pool_costs, seen_targets

EXAMPLES = examples(
    "flowtwin staff twin --pool physicians --target 'tpia_p90<=60' --out proposal",
    "flowtwin staff twin --pool nurses --target 'within_target_share>=90%' --shift 12 --min-cover 2 --out proposal",
    "flowtwin staff twin --pool physicians --target 'tpia_mean<=40' --hours 96 --out proposal",
    "flowtwin staff twin winter.toml --pool beds --pool physicians --target 'tpia_p90<=90' --weekly --out proposal",
)


def staff(
    twin: TwinFolder,
    out: Out,
    pool: Annotated[list[str], Option(metavar="NAME", help="A pool to plan: staff or beds. Repeatable.")],
    target: Annotated[list[str], Option(metavar="KPI<=LIMIT", help="In quotes. Repeatable.")],
    scenario: Annotated[Path | None, Argument(metavar="[SCENARIO]", help="A TOML file of what to plan for.")] = None,
    weekly: Annotated[bool, Option("--weekly", help="Give each weekday its own shifts.")] = False,
    cost: Costs = None,
    confidence: Annotated[
        float, Option(metavar="SHARE", help="How sure to be that the real department meets the targets.")
    ] = 0.9,
    hours: Annotated[
        float | None, Option(metavar="N", help="Place this many staff hours a day as well as possible.")
    ] = None,
    shift: Annotated[int, Option(metavar="HOURS", help="The length of a shift.")] = 8,
    min_cover: Annotated[int, Option(metavar="N", help="The fewest on duty at any hour.")] = 1,
    max_left: Annotated[
        float | None, Option(metavar="SHARE", help="The most who may leave. By default today's + 0.005.")
    ] = None,
    target_stay: TargetStay = None,
    target_seen: TargetSeen = None,
    days: Days = None,
    replications: Replications = 12,
    seed: Seed = 0,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Find the shifts and beds that meet the targets at the least cost."""
    from flowtwin.cli.summaries import show_report_path, show_table
    from flowtwin.output import check_output, output_folder
    from flowtwin.report import proposal_page as pages
    from flowtwin.report.board_tables import board_tables
    from flowtwin.simulation.execution import Workers
    from flowtwin.studies import roster_proposal as search
    from flowtwin.twin.twin import Twin
    from flowtwin.twin.verdict import verdict

    check_output(out, pages.PROPOSAL_FILES, "staff")
    fitted = Twin.load(twin)
    with shown_progress() as progress:
        proposal = search.staff(
            fitted,
            pool,
            target,
            scenario=scenario,
            weekly=weekly,
            costs=pool_costs(cost),
            confidence=confidence,
            hours=hours,
            shift_hours=shift,
            min_cover=min_cover,
            max_left_share=max_left,
            target_stay_minutes=target_stay or (),
            target_seen_minutes=seen_targets(target_seen),
            days=days,
            replications=replications,
            seed=seed,
            workers=Workers(jobs, scheduler),
            progress=progress,
        )
    with output_folder(out, "staff") as folder:
        pages.write_proposal(proposal, folder)
    say(pages.proposal_headline(proposal))
    show_table(pages.targets_table(proposal))
    if target_stay or target_seen:
        show_table(next(board_tables(proposal.study)))
    if proposal.planned:
        show_table(pages.shifts_table(proposal))
    bullets("Notes", (verdict(fitted.validation).headline, *pages.proposal_notes(proposal)))
    show_report_path(out)
