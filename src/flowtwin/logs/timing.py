"""The time columns of a log, put together from their parts, checked row by row and turned into instants."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from flowtwin.arrays import Flags, Floats
from flowtwin.clock import DAY, HOUR, Clock
from flowtwin.errors import InputError
from flowtwin.logs.ledger import Ledger
from flowtwin.logs.options import LogOptions
from flowtwin.logs.parts import own_date_column, plain_digits, with_clock_times
from flowtwin.logs.time_checks import check_times
from flowtwin.logs.times import Times, parse_times
from flowtwin.logs.usual import usually
from flowtwin.logs.zones import Instants, local_clock, to_instants

MIDNIGHT_SHARE = 0.02  # Of times in whole minutes, one in 1,440 is midnight by chance.
NEAR_MINUTES = 2 * HOUR  # A midnight this close to another time of its visit may well be real.

# From the (rows, columns) that are dated, those that are only a time of day, and each row's date, to all of them dated.
Dating = Callable[[Floats, Floats, Floats], Floats]


@dataclass(frozen=True)
class Timing:
    """By column: the `instants`, and which cells are `bare` dates. `dated_by` are the columns of dates."""

    instants: dict[str, Instants]
    bare: dict[str, Flags]
    clock: Clock
    date_order: str | None
    dated_by: tuple[str, ...]


def read_timing(ledger: Ledger, names: Sequence[str], date: str | None, dating: Dating, options: LogOptions) -> Timing:
    """Read the time columns, given in their usual order within a row. `date` is the column of each row's date."""
    digits = {name: plain_digits(ledger.table, name) for name in names}
    dated = bool(date or own_date_column(ledger.table, names[0]))
    if not dated:
        digits = {name: count for name, count in digits.items() if count < 6}  # Six digits alone are a date.
    table = with_clock_times(ledger.table, dict.fromkeys(names, 0) | digits, dated)
    columns, date_order = parse_times(table, names, options.date_order)
    times = dict(zip(names, columns, strict=True))
    bare = {name: _bare_dates(ledger, name, times[name]) for name in names}
    dated_by: tuple[str, ...] = ()
    if undated := [name for name in names if _lacks_dates(times[name]) or digits.get(name)]:
        if names[0] in undated:
            date = date if options.date else own_date_column(ledger.table, names[0]) or date
        times, date_order, dated_by = _dated(ledger, times, undated, date, dating, date_order)
    plain = [name for name in names if digits.get(name)]
    check_times(ledger, times, plain, date_order)
    clock = local_clock(list(times.values()), options.timezone, ledger)
    instants = {name: to_instants(times[name], clock, ledger, name) for name in names}
    return Timing(instants, bare, clock, date_order, dated_by)


def _lacks_dates(times: Times) -> bool:
    undated = times.undated >= 0
    return bool(usually(undated.sum(), (~times.blank).sum()))


def _bare_dates(ledger: Ledger, name: str, times: Times) -> Flags:
    """The cells that hold a date and no time of day."""
    bare = times.wall % DAY == 0
    if pd.api.types.is_datetime64_any_dtype(ledger.table.frame[name]):
        return np.zeros(len(bare), dtype=bool)
    if bare.any():
        cells = replace(ledger.table, frame=ledger.table.frame.loc[bare, [name]]).text(name)
        bare[bare] = ~cells.str.contains(r":|\d[ T]\d\d?[.h]?00|^\d{9}").to_numpy(bool)
    return bare


def _dated(
    ledger: Ledger, times: dict[str, Times], undated: list[str], date: str | None, dating: Dating, order: str | None
) -> tuple[dict[str, Times], str | None, tuple[str, ...]]:
    """The times with their dates, the order of day and month, and the columns that gave the dates."""
    first, *later = times
    own = {name: own_date_column(ledger.table, name) for name in later if name in undated}
    date = date if first in undated else None
    if first in undated and date is None:
        raise InputError(
            f'{ledger.table.source}: "{first}" holds times of day with no date. Name the column of dates with --date.'
        )
    sources = list(dict.fromkeys(column for column in (date, *own.values()) if column))
    parsed, order = parse_times(ledger.table, sources, order)
    days = {column: dates.wall // DAY * DAY for column, dates in zip(sources, parsed, strict=True)}
    for column, dates in zip(sources, parsed, strict=True):
        ledger.reject(dates.unreadable, f'has no date in "{column}"', "Write dates as 2025-03-14.", column)
    times = dict(times)
    for name, own_date in own.items():
        # A column that only ever repeats the visit's date is that date, whatever its name.
        if own_date and not (date and np.array_equal(days[own_date], days[date], equal_nan=True)):
            times[name] = _on_own_date(times[name], days[own_date])
    times |= {name: _without_markers(ledger, name, times[name], times[first]) for name in later}
    wall = np.column_stack([column.wall for column in times.values()])
    time_of_day = np.column_stack([column.undated for column in times.values()])
    wall = dating(wall, time_of_day, days[date] if date else np.full(len(wall), np.nan))
    dateless = (np.isnan(wall) & ~np.isnan(time_of_day)).any(axis=1)
    ledger.reject(dateless, f'has no date in "{date or first}"', "Write dates as 2025-03-14.", date or first)
    for position, (name, own_times) in enumerate(times.items()):
        offset = np.where(np.isnan(own_times.offset) & (name in undated), times[first].offset, own_times.offset)
        times[name] = replace(own_times, wall=wall[:, position], offset=offset)
    return times, order, tuple(sources)


def _on_own_date(times: Times, day: Floats) -> Times:
    wall = np.where(np.isnan(times.wall), day + times.undated, times.wall)
    return replace(times, wall=wall, undated=np.where(np.isnan(wall), times.undated, np.nan))


def _without_markers(ledger: Ledger, name: str, times: Times, first: Times) -> Times:
    """Some systems write 0:00 for a step that was not reached."""
    midnight = times.undated == 0
    first_time = np.where(np.isnan(first.wall), first.undated, first.wall % DAY)
    far = midnight & (first_time > 0) & (first_time < DAY - NEAR_MINUTES)
    if far.sum() <= max(1, MIDNIGHT_SHARE * len(far)):
        return times
    ledger.note(midnight, f'Times of exactly midnight in "{name}", too many to be real and taken as blank')
    return replace(times, undated=np.where(midnight, np.nan, times.undated), blank=times.blank | midnight)
