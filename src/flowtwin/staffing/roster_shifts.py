"""A list of shifts, added up to the staff who are on duty at each time."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from flowtwin.arrays import Ints
from flowtwin.clock import DAY, WEEK
from flowtwin.engine.shifts import Shifts
from flowtwin.staffing.roster import PoolRoster
from flowtwin.staffing.roster_rows import Row
from flowtwin.staffing.typical_week import typical_week
from flowtwin.week import EVERY_DAY


def week_of_shifts(rows: Sequence[Row]) -> Ints:
    """The staff in each minute of the week. A shift belongs to the day on which it starts."""
    week = np.zeros(WEEK, dtype=np.int64)
    for row in rows:
        for day in row.days or EVERY_DAY:
            week[(day * DAY + row.minute + np.arange(row.length)) % WEEK] += row.servers
    return week


def listed_days(rows: Sequence[Row]) -> range:
    """The days since 1970 from the first to the last for which these dated shifts are listed."""
    # A shift of several days is listed for each of them, but a night only for the day on which it starts.
    last = max(row.minute + max(row.length - DAY, 0) for row in rows)
    return range(min(row.minute for row in rows) // DAY, last // DAY + 1)


def pool_of_dated_shifts(name: str, activities: tuple[str, ...], rows: Sequence[Row], roster_days: range) -> PoolRoster:
    """A pool as it was worked, with its typical week. `roster_days` are those that are listed for any pool."""
    own = listed_days(rows)
    days = _with_closed_days(own, roster_days)
    # The list is complete from one day's first shift until that of the day after its last.
    handover = min(row.minute % DAY for row in rows)
    first = min(row.minute for row in rows) if days.start == own.start else days.start * DAY + handover
    until = days.stop * DAY + handover
    if max(row.length for row in rows) > DAY:
        until = min(until, max(row.minute + row.length for row in rows))
    worked = _added_up([*_night_before(rows, days), *rows], first)
    # Over a week with nobody on duty is a hole in the export, and says nothing of the usual staff.
    is_hole = (worked.servers == 0) & (np.diff(worked.starts, append=until) > WEEK)
    known = Shifts(worked.starts, np.where(is_hole, -1, worked.servers))
    return PoolRoster(name, activities, typical_week(known, until), worked, float(until))


def _with_closed_days(own: range, roster_days: range) -> range:
    """A pool with no shift in the roster's first or last few days was closed then, as over a weekend."""
    start = roster_days.start if own.start - roster_days.start < len(EVERY_DAY) else own.start
    stop = roster_days.stop if roster_days.stop - own.stop < len(EVERY_DAY) else own.stop
    return range(start, stop)


def _night_before(rows: Sequence[Row], days: range) -> list[Row]:
    """The list lacks the shifts that run into its first day. Those of a week later, or of its last day, stand in."""
    lag = min(len(days), len(EVERY_DAY))
    stand_in_day = days.start - 1 + lag
    later = [row for row in rows if row.minute // DAY == stand_in_day and row.length <= DAY]
    return [replace(row, minute=row.minute - lag * DAY) for row in later]


def _added_up(rows: Sequence[Row], first: int) -> Shifts:
    """The totals from the minute `first`, at each time that they change."""
    starts = np.array([row.minute for row in rows])
    ends = starts + [row.length for row in rows]
    servers = np.array([row.servers for row in rows])
    times, position = np.unique(np.concatenate([starts, ends, [first]]).clip(first), return_inverse=True)
    totals = np.bincount(position, np.concatenate([servers, -servers, [0]])).cumsum().astype(np.int64)
    changes = np.flatnonzero(np.diff(totals, prepend=-1))
    return Shifts(times[changes].astype(float), totals[changes])
