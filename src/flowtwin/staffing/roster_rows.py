"""The rows of a roster table, each checked on its own."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from flowtwin.clock import DAY, Clock
from flowtwin.errors import InputError, listing
from flowtwin.logs.names import EMPTY_VALUE, folded, tidy
from flowtwin.logs.tables import InputTable
from flowtwin.logs.times import parse_times
from flowtwin.staffing.roster import MOST_SERVERS
from flowtwin.week import parse_days, parse_time

COLUMNS = ("pool", "activities", "from", "servers")

_HAS_DATE = re.compile(r"\d+[-/.]\d+[-/.]\d|\d{5}|[a-z]{3}.*\d|\d.*(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)")
# Spreadsheets and databases store a bare time of day on their first date, and pandas may hold it as a duration.
_NO_DATE = re.compile(r"^((1899-12-3[01]|1900-01-01|1970-01-01)[ T]|0 days )")


@dataclass(frozen=True)
class Row:
    """`minute` counts from midnight or, in a dated roster, on the wall clock from 1970. No `days` means every day."""

    number: int
    pool: str
    activities: tuple[str, ...]
    minute: int
    days: tuple[int, ...]
    servers: int


def read_rows(table: InputTable, activities: Sequence[str], clock: Clock) -> tuple[list[Row], bool]:
    """The rows, with activities spelled as given, and whether they are dated."""
    fix = "A roster has the columns pool, activities, from and servers, and may have days."
    pools, named, starts, servers = (table.text(table.require(name, fix)).tolist() for name in COLUMNS)
    _refuse_other_layouts(table)
    if not pools:
        raise InputError(f'{table.source} has no rows. Add one for each shift, like "physicians,Assessment,08:00,3".')
    day_column = _day_column(table)
    days = table.text(day_column).tolist() if day_column else [""] * len(pools)
    starts = _as_clock_times([_NO_DATE.sub("", start) for start in starts])
    dated = any(_HAS_DATE.search(folded(start)) for start in starts)
    dates = _dates(table, clock) if dated else []
    known = {folded(name): name for name in activities}
    rows = []
    for at, number in enumerate(table.frame.index):
        try:
            minute = dates[at] if dated else parse_time(_filled(starts[at], "from"))
            on = () if folded(days[at]) in EMPTY_VALUE else parse_days(days[at])
            pool = _filled(pools[at], "pool")
            rows.append(Row(number, pool, _activities(named[at], known), minute, on, _servers(servers[at])))
        except InputError as error:
            raise InputError(f"{table.place(number)}: {error}") from None
    return rows, dated


def _refuse_other_layouts(table: InputTable) -> None:
    """Other columns are notes, but to ignore these would be to misread the roster."""
    if column := table.find("to", "until", "till", "end", "end time", "finish"):
        raise InputError(
            f'{table.source} has a column "{column}", but a roster row has no end: it holds until the pool\'s next '
            "one. Remove the column, and give a row for each time at which the total on duty changes."
        )
    if column := table.find("date", "dates"):
        raise InputError(f'{table.source} has a column "{column}". Move its dates into "from", like 2025-03-14 08:00.')


def _day_column(table: InputTable) -> str | None:
    if column := table.find("days", "day", "weekdays", "weekday", "day of week", "days of week"):
        return column
    # Taken for notes, a column of days under another name would put every row on every day.
    used = {table.find(name) for name in COLUMNS}
    for column in table.columns:
        if column not in used and _are_days(table.text(column).unique().tolist()):
            raise InputError(f'{table.source} has weekdays in the column "{column}". Name it "days", or remove it.')
    return None


def _are_days(cells: list[str]) -> bool:
    try:
        return bool(parse_days(cells))
    except InputError:
        return False


def _as_clock_times(starts: list[str]) -> list[str]:
    """A column of times that a spreadsheet has lost the format of holds fractions of a day."""
    if not all(re.fullmatch(r"0([.,]\d+)?|1([.,]0+)?", start) for start in starts) or {*starts} <= {"0", "1"}:
        return starts
    return ["{}:{:02}".format(*divmod(round(float(start.replace(",", ".")) * DAY), 60)) for start in starts]


def _dates(table: InputTable, clock: Clock) -> list[int]:
    column = table.require("from")
    (times,), _ = parse_times(table, [column])
    if np.isnan(times.wall).any():
        number = table.frame.index[np.argmax(np.isnan(times.wall))]
        raise InputError(
            f'{table.place(number)}: "{table.text(column)[number]}" is not a date with a time. Write every "from" '
            'like 2025-03-14 08:00, or every one like 08:00, with any weekdays in a column "days".'
        )
    converted = clock.wall(times.wall - np.nan_to_num(times.offset))
    return np.round(np.where(clock.aware & ~np.isnan(times.offset), converted, times.wall)).astype(np.int64).tolist()


def _filled(text: str, column: str) -> str:
    if not text:
        raise InputError(f'"{column}" is blank. Fill it in, or remove the row.')
    return tidy(text)


def _activities(text: str, known: Mapping[str, str]) -> tuple[str, ...]:
    found: list[str] = []
    pieces = text.split("|")
    while pieces:
        # The longest run that names an activity is taken, since a name may itself hold the separator.
        size = next((size for size in range(len(pieces), 1, -1) if folded("|".join(pieces[:size])) in known), 1)
        name, pieces = tidy("|".join(pieces[:size])), pieces[size:]
        if folded(name) in known:
            found.append(known[folded(name)])
        elif name:
            raise InputError(
                f'the activity "{name}" is not in the log, which has {listing(known.values(), 40)}. '
                'Spell it as the log does, with "|" between activities.'
            )
    return tuple(dict.fromkeys(found))


def _servers(text: str) -> int:
    number = text.replace("\u2212", "-").replace(",", ".")
    # Three digits after the mark could as well be thousands.
    if not re.fullmatch(r"[-+]?\d+(\.\d\d?|(\.\d+)?[eE]\+?\d\d?)?", number) or not float(number).is_integer():
        raise InputError(f'servers is "{text}", but must be a whole number of people. Write 0 where nobody is on duty.')
    if not 0 <= float(number) <= MOST_SERVERS:
        raise InputError(f"servers is {text}, but must be from 0 to {MOST_SERVERS:,}. Give the total who are on duty.")
    return int(float(number))
