"""`flowtwin forecast`."""

from typing import Annotated

from typer import Option

from flowtwin.cli.flags import (
    Cases,
    Jobs,
    LogFile,
    Out,
    Replications,
    RosterFile,
    ScenarioFiles,
    Seed,
    TwinFolder,
    examples,
)
from flowtwin.cli.log_flags import read_shown
from flowtwin.cli.meter import shown_progress
from flowtwin.cli.terminal import bullets, say

EXAMPLES = examples(
    "flowtwin forecast twin today.csv --at '2025-03-14 15:00' --out forecast",
    "flowtwin forecast twin today.csv call_in.toml --at '2025-03-14 15:00' --hours 12 --out forecast",
)


def forecast(
    twin: TwinFolder,
    log: LogFile,
    out: Out,
    at: Annotated[str, Option(metavar="TIME", help="Now, on the log's clock. Everything later is ignored.")],
    scenarios: ScenarioFiles = None,
    hours: Annotated[int, Option(metavar="N", help="How far ahead.")] = 8,
    cases: Cases = None,
    roster: RosterFile = None,
    replications: Replications = 200,
    seed: Seed = 0,
    jobs: Jobs = None,
) -> None:
    """Forecast the census and waits from the patients who are present now."""
    from flowtwin.cli.questions import real_period_questions

    questions = real_period_questions(twin, scenarios or (), other_roster=roster is not None)

    from flowtwin.cli.summaries import show_report_path, show_table
    from flowtwin.output import check_output, output_folder
    from flowtwin.report import forecast_page as pages
    from flowtwin.simulation.execution import Workers
    from flowtwin.studies import forecasting
    from flowtwin.twin.twin import Twin

    check_output(out, pages.FORECAST_FILES, "forecast")
    fitted = Twin.load(twin)
    workers = Workers(jobs)
    with shown_progress() as progress:
        events = read_shown(log, fitted.options, cases, progress, known_at=at)
        result = forecasting.forecast(
            fitted,
            events,
            questions,
            at=at,
            roster=roster,
            hours=hours,
            replications=replications,
            seed=seed,
            workers=workers,
            progress=progress,
        )
    with output_folder(out, "forecast") as folder:
        pages.write_forecast(result, folder, {"Forecast from": log.name})
    show_table(pages.forecast_table(result))
    say(f"\n{pages.forecast_headline(result)}")
    bullets("Scenarios", pages.forecast_changes(result))
    bullets("Notes", result.notes)
    show_report_path(out)
