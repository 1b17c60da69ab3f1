"""How to read a log. A twin remembers these, so that later commands read the log in the same way."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from flowtwin.arrays import Flags

COMMA_SEPARATED = ("attributes", "steps", "since_arrival")
ACTIVITY_OPTIONS = ("seen", "left", "end", "starts")


@dataclass(frozen=True)
class LogOptions:
    """Columns that are left unset are found under their usual names. An empty name says that there is none.

    `date` is the column that dates times which hold only a time of day. `date_order` (`dmy`, `mdy` or `ymd`) says how
    to read 03/04/2025, and `sheet` which sheet of a workbook holds the log. `ending` is the column that tells how each
    visit ended, `since_arrival` are the `steps` that hold minutes, and `lifecycle` tells starts from completions.

    The activities in `starts` are stamped when their work begins. Each set in `parallel` runs side by side. Where that
    is None, a fit finds them.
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
    starts: tuple[str, ...] = ()
    parallel: tuple[tuple[str, ...], ...] | None = None

    def __post_init__(self) -> None:
        """A list serves for a tuple, and so does a lone name, as in `("Assessment")` without its comma."""
        for name in (*COMMA_SEPARATED, *ACTIVITY_OPTIONS):
            given = getattr(self, name)
            object.__setattr__(self, name, (given,) if isinstance(given, str) else tuple(given))
        if self.parallel is not None:
            one_set = all(isinstance(each, str) for each in self.parallel)
            sets = [self.parallel] if one_set else self.parallel
            object.__setattr__(self, "parallel", tuple(tuple(each) for each in sets if each))

    def beside(self, activities: Sequence[str]) -> Flags:
        """Which two of these run side by side. A last row and column stand for the start of a visit."""
        beside = np.zeros((len(activities) + 1,) * 2, dtype=bool)
        for names in self.parallel or ():
            members = [number for number, name in enumerate(activities) if name in names]
            beside[np.ix_(members, members)] = True
        np.fill_diagonal(beside, False)
        return beside
