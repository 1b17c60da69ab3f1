"""The minutes in which a change holds: every week alike, or on some dates."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from flowtwin import week
from flowtwin.arrays import Flags, Floats, Ints
from flowtwin.clock import DAY, FIRST_MONDAY, WEEK, minute_of_week
from flowtwin.errors import InputError
from flowtwin.scenarios.calendar_days import midnight_of, parse_dates


class Span(NamedTuple):
    """Wall-clock minutes. The `end` is the first that is not in it."""

    start: float
    end: float

    @classmethod
    def around(cls, spans: Iterable["Span | None"]) -> "Span | None":
        known = [span for span in spans if span]
        return cls(min(span.start for span in known), max(span.end for span in known)) if known else None


@dataclass(frozen=True)
class Window:
    """`inside` marks minutes from the `first`. Where there is none, they are those of any week from Monday 00:00."""

    inside: Flags
    first: int | None = None

    @classmethod
    def of(cls, hours: week.Typed | None = None, days: week.Typed | None = None, dates: str | None = None) -> "Window":
        """Hours that pass midnight belong to the date on which they start."""
        if dates is None:
            return cls(week.window(hours, days))
        weekdays = week.EVERY_DAY if days is None else week.parse_days(days)
        midnights = [midnight_of(day) for day in parse_dates(dates) if day.weekday() in weekdays]
        if not midnights:
            raise InputError('none of its "dates" is one of its "days". Check both.')
        spans = ((0, DAY),) if hours is None else week.parse_hours(hours)
        minutes = np.add.outer(midnights, np.concatenate([np.arange(*span) for span in spans])).ravel()
        return cls(np.bincount(minutes - minutes.min()) > 0, int(minutes.min()))

    @property
    def span(self) -> Span | None:
        return None if self.first is None else Span(self.first, self.first + len(self.inside))

    def holds(self, wall: Floats | Ints) -> Flags:
        if self.first is None:
            return self.inside[minute_of_week(np.asarray(wall, dtype=float))]
        minute = np.floor(wall).astype(np.int64) - self.first
        return self.inside.take(minute, mode="clip") & (minute >= 0) & (minute < len(self.inside))

    def edges(self, start: float, end: float) -> list[float]:
        """The minutes after the start at which it begins or ceases to hold."""
        minutes = np.arange(np.floor(start), end)
        edges: list[float] = minutes[1:][np.diff(self.holds(minutes))].tolist()
        return edges

    def holds_at(self, wall: float) -> bool:
        """The same for one moment, as quickly as a simulation needs it."""
        if self.first is None:
            return self._listed[int(wall - FIRST_MONDAY) % WEEK]
        return 0 <= wall - self.first < len(self._listed) and self._listed[int(wall - self.first)]

    @cached_property
    def _listed(self) -> list[bool]:
        listed: list[bool] = self.inside.tolist()
        return listed


def distinct_minutes(dated: Span | None) -> Ints:
    """Those of a week with no date, and then those of the dated span: all in which anything can differ."""
    return np.append(FIRST_MONDAY + np.arange(WEEK), np.arange(*map(int, dated or (0, 0))))
