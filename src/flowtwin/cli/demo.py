"""`flowtwin demo`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from flowtwin.cli.flags import Jobs, Out, examples
from flowtwin.cli.meter import shown_progress
from flowtwin.cli.terminal import say
from flowtwin.shell import command_line

EXAMPLES = examples("flowtwin demo", "flowtwin run demo/twin demo/scenarios/flu_winter.toml --out flu")


def demo(out: Out = Path("demo"), jobs: Jobs = None, tiny: Annotated[bool, Option(hidden=True)] = False) -> None:
    """See it all on an invented department.

    Generates a row per visit of a department that is short of beds, fits and validates a twin, runs eight what-if
    questions and writes a report. It needs no download, and takes under a minute on two cores.
    """
    from flowtwin.cli.summaries import show_report_path, show_study, show_validation
    from flowtwin.demo.tour import FULL, TINY, tour
    from flowtwin.simulation.execution import Workers

    with shown_progress() as progress:
        study = tour(out, TINY if tiny else FULL, Workers(jobs), progress)
    show_validation(study.twin.validation)
    show_study(study)
    show_report_path(out)
    say("\nTo see why this department is slow, and to try changes by hand in your browser:")
    say(command_line(["flowtwin", "explain", out / "twin", "--out", "why"]))
    say(command_line(["flowtwin", "explore", out / "twin"]))
