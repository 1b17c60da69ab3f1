"""The rows of a roster table, each checked on its own."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial

from flowtwin.clock import Clock
from flowtwin.errors import InputError, listing
from flowtwin.logs.names import EMPTY_VALUE, folded, tidy
from flowtwin.logs.tables import InputTable
from flowtwin.selection import KnownValues, Where
from flowtwin.staffing.costs import read_cost
from flowtwin.staffing.roster import MOST_SERVERS
from flowtwin.staffing.roster_columns import LAYOUT, find_columns
from flowtwin.staffing.roster_times import read_periods
from flowtwin.staffing.roster_where import read_where
from flowtwin.week import parse_days

END_WORDS = ("end", "end of visit", "end of the visit")


@dataclass(frozen=True)
class Row:
    """`minute` counts from midnight or, in a dated roster, on the wall clock from 1970. No `days` means every day.

    A shift has a `length` in minutes, and adds its servers to those of others. A row with none sets the total.
    """

    number: int
    pool: str
    activities: tuple[str, ...]
    minute: int
    length: int
    days: tuple[int, ...]
    servers: int
    held_until: tuple[str, ...] | None = None
    where: Where = ()
    cost: float | None = None


def read_rows(
    table: InputTable, activities: Sequence[str], clock: Clock, attributes: Mapping[str, KnownValues]
) -> tuple[list[Row], bool]:
    """The rows, with activities spelled as given, and whether they are dated. All are shifts, or none is."""
    columns = find_columns(table)
    if table.frame.empty:
        raise InputError(f'{table.source} has no rows. Add one for each shift, like "physicians,Assessment,08:00,3".')
    periods = read_periods(table, columns, clock)
    if periods[0].end is None and not columns.servers:
        table.require("servers", LAYOUT)
    pools = _cells(table, columns.pool)
    named = _cells(table, columns.activities)
    days = _cells(table, columns.days)
    servers = _cells(table, columns.servers)
    held_until = _cells(table, columns.held_until)
    where = _cells(table, columns.where)
    costs = _cells(table, columns.cost)
    where_of = cache(partial(read_where, attributes=attributes))
    known = {folded(name): name for name in activities}
    rows = []
    for period in periods:
        number = period.row
        try:
            row = Row(
                number=number,
                pool=_pool(pools[number]),
                activities=_activities(named[number], known),
                minute=period.start,
                length=0 if period.end is None else period.end - period.start,
                days=() if folded(days[number]) in EMPTY_VALUE else parse_days(days[number]),
                servers=1 if period.end is not None and not servers[number] else _servers(servers[number]),
                held_until=_held_until(held_until[number], known),
                where=where_of(where[number]),
                cost=None if folded(costs[number]) in EMPTY_VALUE else read_cost(costs[number]),
            )
        except InputError as error:
            raise InputError(f"{table.place(number)}: {error}") from None
        rows.append(row)
    return rows, periods[0].dated


def _cells(table: InputTable, column: str | None) -> dict[int, str]:
    return table.text(column).to_dict() if column else dict.fromkeys(table.frame.index, "")


def _pool(text: str) -> str:
    if not text:
        raise InputError('"pool" is blank. Fill it in, or remove the row.')
    return tidy(text)


def _activities(text: str, known: Mapping[str, str]) -> tuple[str, ...]:
    found: list[str] = []
    pieces = text.split("|")
    while pieces:
        # The longest run that names an activity is taken, since a name may itself hold the separator.
        size = len(pieces)
        while size > 1 and folded("|".join(pieces[:size])) not in known:
            size -= 1
        name = tidy("|".join(pieces[:size]))
        pieces = pieces[size:]
        if folded(name) in known:
            found.append(known[folded(name)])
        elif name:
            raise InputError(
                f'the activity "{name}" is not in the log, which has {listing(filter(None, known.values()), 40)}. '
                'Spell it as the log does, with "|" between activities.'
            )
    return tuple(dict.fromkeys(found))


def _held_until(text: str, known: Mapping[str, str]) -> tuple[str, ...] | None:
    if folded(text) in EMPTY_VALUE and folded(text) not in known:
        return None
    try:
        names = _activities(text, dict.fromkeys(END_WORDS, "") | dict(known))
    except InputError as error:
        raise InputError(
            f'in "held_until", {error} For the end of the visit, whose step --ending renames, write "end".'
        ) from None
    return tuple(filter(None, names))


def _servers(text: str) -> int:
    number = text.replace("\u2212", "-").replace(",", ".")
    # Three digits after the mark could as well be thousands.
    if not re.fullmatch(r"[-+]?\d+(\.\d\d?|(\.\d+)?[eE]\+?\d\d?)?", number) or not float(number).is_integer():
        raise InputError(f'servers is "{text}", but must be a whole number of people. Write 0 where nobody is on duty.')
    if not 0 <= float(number) <= MOST_SERVERS:
        raise InputError(f"servers is {text}, but must be from 0 to {MOST_SERVERS:,}. Give how many are on duty.")
    return int(float(number))
