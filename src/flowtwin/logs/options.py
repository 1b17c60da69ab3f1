"""How to read a log. A twin remembers these, so that later commands read the log in the same way."""

from dataclasses import dataclass

COMMA_SEPARATED = ("attributes", "steps", "since_arrival")
ACTIVITY_OPTIONS = ("seen", "left", "end")


@dataclass(frozen=True)
class LogOptions:
    """Columns that are left unset are found under their usual names. An empty name says that there is none.

    `date` is the column that dates times which hold only a time of day. `date_order` (`dmy`, `mdy` or `ymd`) says how
    to read 03/04/2025, and `sheet` which sheet of a workbook holds the log. `ending` is the column that tells how each
    visit ended, `since_arrival` are the `steps` that hold minutes, and `lifecycle` tells starts from completions.
    """

    case: str | None = None
    activity: str | None = None
    time: str | None = None
    start: str | None = None
    resource: str | None = None
    arrival: str | None = None
    attributes: tuple[str, ...] = ()
    seen: tuple[str, ...] = ()
    left: tuple[str, ...] = ()
    end: tuple[str, ...] = ()
    timezone: str | None = None
    steps: tuple[str, ...] = ()
    date: str | None = None
    date_order: str | None = None
    sheet: str | None = None
    ending: str | None = None
    since_arrival: tuple[str, ...] = ()
    lifecycle: str | None = None

    def __post_init__(self) -> None:
        """A list serves for a tuple, and so does a lone name, as in `("Assessment")` without its comma."""
        for name in (*COMMA_SEPARATED, *ACTIVITY_OPTIONS):
            given = getattr(self, name)
            object.__setattr__(self, name, (given,) if isinstance(given, str) else tuple(given))
