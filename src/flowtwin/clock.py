"""Time as numbers: minutes since 1970, either as true instants or as readings of the local wall clock."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from flowtwin.arrays import Floats, Ints

if TYPE_CHECKING:  # Checking a scenario needs this file, and must not wait for pandas.
    import pandas as pd

HOUR = 60
DAY = 24 * HOUR
WEEK = 7 * DAY
WEEK_HOURS = WEEK // HOUR
FIRST_MONDAY = 4 * DAY  # 1970 began on a Thursday.
DAY_NAMES = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


def minute_of_week(wall: Floats) -> Ints:
    """Whole minutes since the last Monday at 00:00."""
    return (np.floor(wall).astype(np.int64) - FIRST_MONDAY) % WEEK


def as_times(wall: Floats) -> "pd.DatetimeIndex":
    """Wall-clock minutes as times with no zone, to the millisecond."""
    import pandas as pd

    return pd.to_datetime(np.round(np.asarray(wall) * 60_000), unit="ms")


def as_minutes(time: "pd.Timestamp") -> float:
    """The inverse of `as_times`, for one time with no zone."""
    import pandas as pd

    return float((time - pd.Timestamp(0)) / pd.Timedelta(minutes=1))


@dataclass(frozen=True)
class Clock:
    """The local clock of a log: `offsets[i]` minutes ahead of UTC from instant `changes[i - 1]` until `changes[i]`.

    Durations are differences of instants. Hours, shifts and arrival rates follow the wall clock. A log with no
    offsets and no time zone has the default clock, on which the two agree.
    """

    changes: tuple[float, ...] = ()
    offsets: tuple[float, ...] = (0.0,)
    aware: bool = False

    def wall(self, instants: Floats) -> Floats:
        """What the local clock read at each instant."""
        return instants + np.asarray(self.offsets)[np.searchsorted(self.changes, instants, side="right")]

    def instant(self, wall: Floats) -> Floats:
        """The first instant at which the local clock had reached each reading."""
        offsets = np.asarray(self.offsets)
        changes = np.asarray(self.changes, dtype=float)
        period = np.searchsorted(changes + offsets[:-1], wall, side="right")
        return np.maximum(wall - offsets[period], np.concatenate([[-np.inf], changes])[period])
