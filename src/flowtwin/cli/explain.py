"""`flowtwin explain`."""

from flowtwin.cli.flags import (
    Boarding,
    Costs,
    Days,
    Jobs,
    Out,
    Replications,
    Scheduler,
    Seed,
    TargetStay,
    TwinFolder,
    WarmUp,
    examples,
)
from flowtwin.cli.meter import shown_progress
from flowtwin.cli.resuming import EXPLAIN_CHECKPOINT, resumable
from flowtwin.cli.typed_pairs import pool_costs

EXAMPLES = examples(
    "flowtwin explain twin --out why",
    "flowtwin explain twin --cost physicians=150 --cost beds=20 --out why",
)


def explain(
    twin: TwinFolder,
    out: Out,
    days: Days = None,
    warm_up: WarmUp = None,
    replications: Replications = 16,
    seed: Seed = 0,
    target_stay: TargetStay = None,
    boarding: Boarding = None,
    cost: Costs = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Say why the department is slow, and what would help most.

    Shows where the minutes of a stay go, which pool is the limit at each hour, and what one more server in each
    pool, or each step 20% quicker, would gain.
    """
    from flowtwin.cli.summaries import show_explanation, show_report_path
    from flowtwin.output import check_output, output_folder
    from flowtwin.report.explanation_page import EXPLANATION_FILES, write_explanation
    from flowtwin.simulation.execution import Workers
    from flowtwin.studies import explaining
    from flowtwin.twin.twin import Twin

    check_output(out, EXPLANATION_FILES, "explain")
    fitted = Twin.load(twin)
    with resumable(out / EXPLAIN_CHECKPOINT) as checkpoint, output_folder(out, "explain") as folder:
        with shown_progress() as progress:
            explanation = explaining.explain(
                fitted,
                days=days,
                warm_up_days=warm_up,
                replications=replications,
                seed=seed,
                target_stay_minutes=target_stay or (),
                boarding=boarding or (),
                costs=pool_costs(cost),
                checkpoint=checkpoint,
                workers=Workers(jobs, scheduler),
                progress=progress,
            )
        write_explanation(explanation, folder)
    show_explanation(explanation)
    show_report_path(out)
