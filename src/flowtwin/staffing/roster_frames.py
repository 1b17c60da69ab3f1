"""A roster's (typical) week as a table, with a row for each shift or steady stretch."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from flowtwin.clock import DAY, WEEK
from flowtwin.selection import spelled
from flowtwin.staffing.roster import PoolRoster, Roster
from flowtwin.staffing.roster_rows import END_WORDS
from flowtwin.week import EVERY_DAY, format_days, format_end, format_time

COLUMNS = ["pool", "activities", "held_until", "where", "days", "from", "until", "servers", "cost"]
UNSAID = {"held_until": "", "where": "", "days": format_days(EVERY_DAY), "cost": ""}


class Shift(NamedTuple):
    """`servers` who start at a minute of each of these `days`."""

    days: tuple[int, ...]
    start: int
    minutes: int
    servers: int


def week_frame(roster: Roster, shifts: Mapping[str, Sequence[Shift]]) -> pd.DataFrame:
    """With these `shifts` for the servers of some pools who take anyone. Others get a row for each steady stretch.

    It has the optional columns only where they say something.
    """
    rows = [
        _row(pool, group, shift)
        for pool in roster.pools
        for group in (pool, *pool.reserved)
        for shift in (shifts[pool.name] if group is pool and pool.name in shifts else _stretches(group))
    ]
    frame = pd.DataFrame(rows, columns=COLUMNS)
    return frame.drop(columns=[name for name, value in UNSAID.items() if frame[name].eq(value).all()])


def _stretches(group: PoolRoster) -> Iterator[Shift]:
    """Of each day, in which the servers and their cost stay the same. Days that are alike go together."""
    cost = np.zeros(WEEK) if group.cost is None else group.cost.round(2)
    by_day = np.column_stack([group.week, cost]).reshape(7, DAY, 2)
    alike: dict[bytes, list[int]] = {}
    for day, pattern in enumerate(by_day):
        alike.setdefault(pattern.tobytes(), []).append(day)
    for days in alike.values():
        pattern = by_day[days[0]]
        starts = np.flatnonzero(np.diff(pattern, axis=0, prepend=-1).any(axis=1)).tolist()
        for start, end in zip(starts, [*starts[1:], DAY], strict=True):
            yield Shift(tuple(days), start, end - start, int(pattern[start, 0]))


def _row(pool: PoolRoster, group: PoolRoster, shift: Shift) -> tuple[str | int, ...]:
    held_until = "" if pool.held_until is None else "|".join(pool.held_until) or END_WORDS[0]
    end = shift.start + shift.minutes
    minutes = np.add.outer(np.array(shift.days) * DAY, np.arange(shift.start, end)) % WEEK
    cost = "" if group.cost is None else f"{group.cost[minutes].mean():.2f}".removesuffix(".00")
    times = (format_days(shift.days), format_time(shift.start), format_end(end))
    return pool.name, "|".join(pool.activities), held_until, spelled(group.where), *times, shift.servers, cost
