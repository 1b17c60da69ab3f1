"""The `flowtwin` command, its subcommands, and how each of them ends."""

import logging
import os
import signal
import warnings
from collections.abc import Callable
from contextlib import nullcontext
from functools import wraps
from typing import Annotated, Any, NoReturn

import typer

from flowtwin.cli import compare, demo, explain, explore, fit, forecast, inspect, outcomes, run, staff, validate
from flowtwin.cli.flags import examples
from flowtwin.cli.repeated_flags import refuse_repeats
from flowtwin.cli.terminal import say, tell, tolerate_any_text
from flowtwin.collector import spare_the_collector
from flowtwin.errors import InputError, SimulationError

FAILED = 1
BAD_INPUT = 2
INTERRUPTED = 130
SIGNALLED = 128  # plus the signal's number, as shells report it
EXAMPLES = examples(
    "flowtwin demo",
    "flowtwin inspect visits.csv",
    "flowtwin fit visits.csv --seen Assessment --roster roster.csv --out twin",
    "flowtwin run twin extra_physician.toml --out results",
)

# Plain help is quick to print, and keeps each example on one line, where it can be copied.
app = typer.Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        say(f"flowtwin {version('flowtwin')}")
        raise typer.Exit


@app.callback(epilog=EXAMPLES, context_settings={"help_option_names": ["-h", "--help"]})
def flowtwin(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Learn a digital twin of an emergency department from its event log, and ask it what-if questions."""


def _ending_cleanly(command: Callable[..., None]) -> Callable[..., None]:
    """Turn each foreseen failure into one message and a status. Any other is a fault, and keeps its traceback.

    The command has its `--out` to itself from the start, so that a second one is refused before its work.
    """

    @wraps(command)
    def guarded(**arguments: Any) -> None:
        from flowtwin.locking import locked

        try:
            with locked(arguments["out"]) if "out" in arguments else nullcontext():
                command(**arguments)
        except InputError as error:
            _stop(f"Error: {error}", BAD_INPUT)
        except SimulationError as error:
            _stop(f"Error: {error}", FAILED)
        except KeyboardInterrupt as interruption:
            notes = getattr(interruption, "__notes__", ())
            _stop(" ".join(("Interrupted. Earlier output is as it was.", *notes)), INTERRUPTED)

    return guarded


def _stop(message: str, status: int) -> NoReturn:
    tell(message)
    raise typer.Exit(status)


for module, command in (
    (demo, demo.demo),
    (inspect, inspect.inspect),
    (fit, fit.fit),
    (validate, validate.validate),
    (explain, explain.explain),
    (run, run.run),
    (explore, explore.explore),
    (compare, compare.compare),
    (staff, staff.staff),
    (forecast, forecast.forecast),
):
    app.command(epilog=module.EXAMPLES)(_ending_cleanly(command))

outcomes_app = typer.Typer(no_args_is_help=True, rich_markup_mode=None)
app.add_typer(outcomes_app, name="outcomes", help=outcomes.HELP, epilog=outcomes.EXAMPLES)
outcomes_app.command(epilog=outcomes.EXAMPLES)(_ending_cleanly(outcomes.fit))
outcomes_app.command(epilog=outcomes.EXAMPLES)(_ending_cleanly(outcomes.score))
refuse_repeats(app, outcomes_app)


def _terminated(number: int, frame: object) -> NoReturn:
    """Unwind as after Ctrl-C, so that the staging folder is removed."""
    raise SystemExit(SIGNALLED + number)


def main() -> None:
    """Run the command in `sys.argv`, and exit."""
    spare_the_collector()
    tolerate_any_text()
    for name in ("SIGTERM", "SIGHUP"):
        # Windows has no SIGHUP, and `nohup` ignores it.
        if hasattr(signal, name) and signal.getsignal(signal.Signals[name]) == signal.SIG_DFL:
            signal.signal(signal.Signals[name], _terminated)
    if "PYTHONWARNINGS" not in os.environ:
        warnings.simplefilter("ignore")
        logging.disable()  # Dask logs tracebacks of a lost connection, and matplotlib tells of its cache.
        os.environ["PYTHONWARNINGS"] = "ignore"  # Worker processes read it as they start.
    app(prog_name="flowtwin")
