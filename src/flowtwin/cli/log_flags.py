"""The flags that say how to read a log, declared once for every command that reads one."""

import inspect
import os
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from flowtwin.cli.flags import Cases
from flowtwin.progress import Progress, silent

if TYPE_CHECKING:
    from flowtwin.logs import EventLog, LogOptions

LARGE_BYTES = 20_000_000


def _column(meaning: str) -> Any:
    return Option(metavar="COLUMN", help=meaning)


def _activity(meaning: str) -> Any:
    return Option(metavar="ACTIVITY", help=f"{meaning} Repeatable.")


@dataclass(frozen=True)
class LogFlags:
    """`LogOptions` as they are typed, and the table of cases."""

    case: Annotated[str | None, _column("The case's id. Columns with usual names need no flag.")] = None
    activity: Annotated[str | None, _column("What was done.")] = None
    time: Annotated[str | None, _column("When it was completed.")] = None
    start: Annotated[str | None, _column("When it was started, if that is recorded.")] = None
    resource: Annotated[str | None, _column("Who did it.")] = None
    arrival: Annotated[str | None, _column("When the case arrived, if its first event does not say.")] = None
    attributes: Annotated[
        list[str] | None, Option(metavar="A,B,C", help="Columns that describe a case and are known on arrival.")
    ] = None
    seen: Annotated[list[str] | None, _activity("Being seen: its start, or else its completion, ends the TPIA.")] = None
    left: Annotated[list[str] | None, _activity("Leaving without being seen.")] = None
    end: Annotated[list[str] | None, _activity("Ends a visit and its stay. Inferred unless given.")] = None
    starts: Annotated[list[str] | None, _activity("Is stamped when its work begins, and not when it ends.")] = None
    parallel: Annotated[
        list[str] | None,
        Option(metavar="A,B", help='Activities that run side by side. Found unless given, and "" is none. Repeatable.'),
    ] = None
    timezone: Annotated[str | None, Option(metavar="ZONE", help="The local clock, such as Europe/London.")] = None
    cases: Cases = None
    steps: Annotated[
        list[str] | None, Option(metavar="A,B,C", help="For one row per visit: its time columns, arrival first.")
    ] = None
    since_arrival: Annotated[
        list[str] | None, Option(metavar="A,B", help="The columns of --steps that hold minutes since the arrival.")
    ] = None
    ending: Annotated[str | None, _column("How the visit ended. Its value names the last step.")] = None
    lifecycle: Annotated[str | None, _column("Whether a row starts, completes or cancels its step.")] = None
    date: Annotated[str | None, _column("The date, where times hold only a time of day.")] = None
    date_order: Annotated[str | None, Option(metavar="ORDER", help="How to read 03/04/2025: dmy, mdy or ymd.")] = None
    sheet: Annotated[str | None, Option(metavar="NAME", help="The sheet of a workbook that holds the log.")] = None

    def options(self) -> "LogOptions":
        from flowtwin.logs.options import ACTIVITY_OPTIONS, COMMA_SEPARATED, LogOptions

        typed = {name: value for name, value in asdict(self).items() if name != "cases"}
        lists = {name: comma_separated(typed[name]) for name in COMMA_SEPARATED}
        repeated = {name: tuple(typed[name] or ()) for name in ACTIVITY_OPTIONS}
        typed.update(lists | repeated)
        if self.parallel is not None:
            typed["parallel"] = tuple(comma_separated([names]) for names in self.parallel)
        return LogOptions(**typed)

    def read(self, log: Path, progress: Progress) -> "EventLog":
        return read_shown(log, self.options(), self.cases, progress)


def read_shown(log: Path, options: "LogOptions", cases: Path | None, progress: Progress, **more: Any) -> "EventLog":
    """Read a log, and say so only if that takes a while: a small one that is refused gets its message alone."""
    from flowtwin.logs import read_log

    shown = progress if os.path.isfile(log) and os.path.getsize(log) > LARGE_BYTES else silent
    shown("Reading the log", 0, 1)
    events = read_log(log, options, cases, **more)
    shown("Reading the log", 1, 1)
    return events


def comma_separated(typed: Sequence[str] | None) -> tuple[str, ...]:
    """The names in `--flag a,b --flag c`."""
    return tuple(name.strip() for each in typed or () for name in each.split(",") if name.strip())


def with_log_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command every flag of `LogFlags`, in place of its parameter `flags`, which then receives them."""
    own = [parameter for name, parameter in inspect.signature(command).parameters.items() if name != "flags"]
    shared = inspect.signature(LogFlags).parameters
    parameters = [parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY) for parameter in (*own, *shared.values())]

    @wraps(command)
    def gathering(**arguments: Any) -> None:
        flags = LogFlags(**{name: arguments.pop(name) for name in shared})
        command(flags=flags, **arguments)

    gathering.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    gathering.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return gathering
