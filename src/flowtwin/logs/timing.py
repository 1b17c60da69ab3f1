"""The time columns of a log, put together from their parts, checked row by row and turned into instants."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from flowtwin.arrays import Flags, Floats
from flowtwin.clock import DAY, HOUR, Clock
from flowtwin.errors import InputError
from flowtwin.logs.dating import CLEAR_MINUTES
from flowtwin.logs.ledger import Ledger
from flowtwin.logs.options import LogOptions
from flowtwin.logs.parts import own_date_column, plain_digits, with_clock_times
from flowtwin.logs.times import Times, parse_times
from flowtwin.logs.values import whole_numbers_plain
from flowtwin.logs.zones import YEAR, Instants, local_clock, to_instants

_TIME_FIX = "Write times as 2025-03-14 08:00, or name another column."
_MINUTES_FIX = "If it holds minutes since the arrival, name it with --since-arrival. Write times of day as 08:05."
MIDNIGHT_SHARE = 0.02  # Of times in whole minutes, one in 1,440 is midnight by chance.
NEAR_MINUTES = 2 * HOUR  # A midnight this close to another time of its visit may well be real.
SURE_CLOCK_READINGS = 30  # So many numbers of 100 or more, none with 60 minutes or more, are no counts of minutes.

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
    for name in names:
        fix = f"{_TIME_FIX} Dates were read as --date-order {date_order}." if date_order else _TIME_FIX
        fix = _MINUTES_FIX if digits.get(name) else fix
        ledger.reject(times[name].unreadable, f'has a time in "{name}" that cannot be read', fix, name)
    _refuse_counts(ledger, times, [name for name in names if digits.get(name)])
    _refuse_durations(ledger, times)
    _refuse_twelve_hour_clock(ledger, times)
    if not any((ledger.kept & ~column.blank).any() for column in times.values()):
        raise InputError(f"{ledger.table.source} has no row with a usable time. Export it again.")
    _reject_strays(ledger, times)
    clock = local_clock(list(times.values()), options.timezone, ledger)
    instants = {name: to_instants(times[name], clock, ledger, name) for name in names}
    return Timing(instants, bare, clock, date_order, dated_by)


def _lacks_dates(times: Times) -> bool:
    return bool((times.undated >= 0).sum() > (~times.blank).sum() / 2)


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


def _refuse_counts(ledger: Ledger, times: dict[str, Times], plain: list[str]) -> None:
    """Plain numbers may as well count minutes or hours. As times of day, they must make sense of the visits."""
    first = next(iter(times.values()))
    cells = [whole_numbers_plain(ledger.table.text(name)) for name in plain]
    if plain and not any(text.str.fullmatch(r"\d{3,}").any() for text in cells):
        raise InputError(f'{ledger.table.source}: "{plain[-1]}" holds small numbers, and no times. {_MINUTES_FIX}')
    for name in plain:
        elapsed = (times[name].wall - first.wall)[ledger.kept]
        elapsed = elapsed[~np.isnan(elapsed)]
        sure = (times[name].wall % DAY >= HOUR).sum() >= SURE_CLOCK_READINGS
        if len(elapsed) and not sure and np.quantile(elapsed, 0.75) > DAY / 2:
            raise InputError(
                f'{ledger.table.source}: "{name}" holds plain numbers, which as times of day lie far from the '
                f"arrival. {_MINUTES_FIX}"
            )


def _refuse_durations(ledger: Ledger, times: dict[str, Times]) -> None:
    """`0:30` may be half an hour. As times of day, such cells crowd into the small hours, far from their arrivals."""
    first = next(iter(times.values()))
    for name, column in times.items():
        undated = ~np.isnan(column.undated + column.wall + first.wall)
        if undated.sum() < SURE_CLOCK_READINGS:
            continue
        in_small_hours = np.quantile(column.undated[undated], 0.75) < DAY / 3
        if in_small_hours and np.median((column.wall - first.wall)[undated]) > DAY / 3:
            raise InputError(f'{ledger.table.source}: "{name}" seems to hold durations. {_MINUTES_FIX}')


def _refuse_twelve_hour_clock(ledger: Ledger, times: dict[str, Times]) -> None:
    """With no am or pm, 12:30 to 1:30 would last 13 hours."""
    time_of_day = np.concatenate([column.undated for column in times.values()])
    time_of_day = time_of_day[~np.isnan(time_of_day)]
    if not len(time_of_day) or time_of_day.min() < HOUR or time_of_day.max() >= 13 * HOUR:
        return
    first, *later = times.values()
    elapsed = np.concatenate([np.empty(0), *((each.wall - first.wall)[each.undated >= 0] for each in later)])
    passes_noon = ((elapsed > DAY / 2) & (elapsed < DAY / 2 + CLEAR_MINUTES)).any()
    if passes_noon or (len(time_of_day) >= SURE_CLOCK_READINGS and np.ptp(time_of_day) > 11 * HOUR):
        raise InputError(
            f"{ledger.table.source}: every time lies from 1:00 to 12:59, so morning and afternoon cannot be told "
            "apart. Export them with am and pm, or on the 24-hour clock."
        )


def _reject_strays(ledger: Ledger, times: dict[str, Times]) -> None:
    """One mistyped year would make a stay of decades, and with it a wrong mean."""
    fullest = min(times.values(), key=lambda column: column.blank.sum())
    walls = fullest.wall[ledger.kept & ~fullest.blank]
    if len(walls) < 100:
        return
    first, last = np.quantile(walls, [0.01, 0.99], method="nearest")
    margin = max(2 * (last - first), YEAR / 2)
    for name, column in times.items():
        stray = (column.wall < first - margin) | (column.wall > last + margin)
        ledger.reject(stray, f'has a time in "{name}" far outside the period of the log', "Correct the year.", name)
