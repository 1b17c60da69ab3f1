"""How to read a log. A twin remembers these, so that later commands read the log in the same way."""

from dataclasses import dataclass


@dataclass(frozen=True)
class LogOptions:
    """Columns that are left unset are found under their usual names."""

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
