"""Opening hours. Where work stops at night or at weekends, durations are learned and drawn in open minutes."""

from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from flowtwin.arrays import Floats
from flowtwin.clock import FIRST_MONDAY, HOUR, WEEK, WEEK_HOURS, minute_of_week

CLOSED_BELOW = 0.05  # An hour with less than this share of the usual completions is closed.
OPEN_ABOVE = 0.5
SLOWEST = 0.002
LEAST_CLOSED_HOURS = 20


@dataclass(frozen=True)
class OpeningHours:
    """How fast the clock of work runs in each hour of the week: 1 when open, and close to 0 when closed."""

    speed: Floats

    @classmethod
    def learn(cls, completions_wall: Floats) -> "OpeningHours | None":
        """None for a process that never closes, or whose log is too short to show that it does."""
        if len(completions_wall) < 5 * WEEK_HOURS or np.ptp(completions_wall) < 2 * WEEK:
            return None
        counts = np.bincount(minute_of_week(completions_wall) // HOUR, minlength=WEEK_HOURS)
        share = counts / counts.mean()
        if (share < CLOSED_BELOW).sum() < LEAST_CLOSED_HOURS:
            return None
        return cls(np.clip(share / OPEN_ABOVE, SLOWEST, 1.0))

    @cached_property
    def _open_by_hour(self) -> list[float]:
        return [0.0, *(np.cumsum(self.speed) * HOUR).tolist()]

    def between(self, start_wall: Floats, end_wall: Floats) -> Floats:
        """The open minutes between two readings of the clock."""
        weeks, rest = np.divmod(np.array([start_wall, end_wall]) - FIRST_MONDAY, WEEK)
        so_far = np.asarray(np.interp(rest, np.arange(WEEK_HOURS + 1) * HOUR, self._open_by_hour))
        return np.maximum((weeks[1] - weeks[0]) * self._open_by_hour[-1] + so_far[1] - so_far[0], 0.0)

    def after(self, start_wall: float, open_minutes: float) -> float:
        """How many minutes the clock advances until so many open minutes have passed."""
        if open_minutes == 0:
            return 0.0
        table, start = self._open_by_hour, (start_wall - FIRST_MONDAY) % WEEK
        hour = int(start // HOUR)
        reached = table[hour] + (table[hour + 1] - table[hour]) * (start / HOUR - hour) + open_minutes
        weeks, rest = divmod(reached, table[-1])
        hour = bisect_right(table, rest) - 1
        end = weeks * WEEK + HOUR * (hour + (rest - table[hour]) / (table[hour + 1] - table[hour]))
        return max(end - start, 0.0)


def open_minutes(opening: OpeningHours | None, start_wall: Floats, end_wall: Floats) -> Floats:
    """Between two readings of the clock. With no opening hours, every minute is open."""
    return end_wall - start_wall if opening is None else opening.between(start_wall, end_wall)
