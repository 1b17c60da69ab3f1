"""`flowtwin staff`."""

from typing import Annotated

from typer import Option

from flowtwin.cli.flags import Days, Jobs, Out, Replications, Scheduler, Seed, TargetStay, TwinFolder, examples
from flowtwin.cli.meter import shown_progress
from flowtwin.cli.terminal import bullets, say

EXAMPLES = examples(
    "flowtwin staff twin --pool physicians --target 'tpia_p90<=60' --out proposal",
    "flowtwin staff twin --pool nurses --target 'within_target_share>=90%' --shift 12 --min-cover 2 --out proposal",
    "flowtwin staff twin --pool physicians --target 'tpia_mean<=40' --hours 96 --out proposal",
)


def staff(
    twin: TwinFolder,
    out: Out,
    pool: Annotated[str, Option(metavar="NAME", help="The pool to find a roster for.")],
    target: Annotated[list[str], Option(metavar="KPI<=LIMIT", help="In quotes. Repeatable.")],
    hours: Annotated[
        float | None, Option(metavar="N", help="Place this many staff hours a day as well as possible.")
    ] = None,
    shift: Annotated[int, Option(metavar="HOURS", help="The length of a shift.")] = 8,
    min_cover: Annotated[int, Option(metavar="N", help="The fewest on duty at any hour.")] = 1,
    max_left: Annotated[
        float | None, Option(metavar="SHARE", help="The most who may leave. By default today's + 0.005.")
    ] = None,
    target_stay: TargetStay = None,
    days: Days = None,
    replications: Replications = 20,
    seed: Seed = 0,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Find the roster with the fewest staff hours that meets the targets."""
    from flowtwin.cli.summaries import show_report_path, show_table
    from flowtwin.output import check_output, output_folder
    from flowtwin.report import decision_pages as pages
    from flowtwin.report.answers import stays_table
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
            hours=hours,
            shift_hours=shift,
            min_cover=min_cover,
            max_left_share=max_left,
            target_stay_minutes=target_stay or (),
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
    if stays := stays_table(proposal.study):
        show_table(stays)
    if proposal.starts:
        show_table(pages.shifts_table(proposal))
    bullets(
        "Notes", (verdict(fitted.validation).headline, *proposal.study.scenarios[1].warnings, *proposal.study.notes)
    )
    show_report_path(out)
