"""What an hour of one server costs at each time of the week, from the `cost` of a roster's rows."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from flowtwin.arrays import Floats
from flowtwin.clock import DAY, FIRST_MONDAY, WEEK
from flowtwin.errors import InputError
from flowtwin.logs.tables import InputTable
from flowtwin.selection import Where
from flowtwin.staffing.roster_rows import Row
from flowtwin.week import EVERY_DAY


def costs_by_group(
    by_where: Mapping[Where, Sequence[Row]], table: InputTable, dated: bool
) -> dict[Where, Floats | None]:
    """Of one pool. One row may say it for all of its group, or for all of the pool."""
    everyone = [row for rows in by_where.values() for row in rows]
    costs = {}
    for where, rows in {(): everyone, **by_where}.items():
        stating = next((each for each in (rows, by_where.get((), ()), everyone) if _stated(each)), ())
        costs[where] = _week(rows, _stated(stating), table, dated)
    return costs


def _stated(rows: Sequence[Row]) -> set[float]:
    """A row with nobody on duty often has a cost of 0, which says nothing."""
    return {row.cost for row in rows if row.cost is not None and (row.servers or row.cost)}


def _week(rows: Sequence[Row], stated: set[float], table: InputTable, dated: bool) -> Floats | None:
    """The mean of those who are on duty at each time or, where nobody is, of all."""
    if len(stated) < 2:
        return np.full(WEEK, stated.pop()) if stated else None
    server_minutes = np.zeros(WEEK)
    spent = np.zeros(WEEK)
    for row in _as_shifts(rows, dated):
        if row.servers and row.cost is None:
            raise InputError(f'{table.place(row.number)}: "cost" is blank, and "{row.pool}" has several. Fill it in.')
        weeks, rest = divmod(row.length, WEEK)
        on_duty = row.servers * (weeks + (np.arange(-row.minute, WEEK - row.minute) % WEEK < rest))
        server_minutes += on_duty
        spent += on_duty * (row.cost or 0.0)
    usual = spent.sum() / max(server_minutes.sum(), 1)
    return np.divide(spent, server_minutes, out=np.full(WEEK, usual), where=server_minutes > 0)


def _as_shifts(rows: Sequence[Row], dated: bool) -> Iterator[Row]:
    """Each with its `length`, and its `minute` counted from a Monday. A total holds until the next."""
    if dated:
        starts = [replace(row, minute=row.minute - FIRST_MONDAY) for row in rows]
    else:
        # A row that names its days comes last, as an exception to one that does not.
        in_order = sorted(rows, key=lambda row: bool(row.days))
        starts = [
            replace(row, minute=(day * DAY + row.minute) % WEEK) for row in in_order for day in row.days or EVERY_DAY
        ]
    if rows[0].length:
        yield from starts
        return
    totals = dict(sorted({row.minute: row for row in starts}.items()))
    first, *later = totals
    last_end = max(totals) + DAY if dated else first + WEEK
    for row, end in zip(totals.values(), (*later, last_end), strict=True):
        yield replace(row, length=end - row.minute)
