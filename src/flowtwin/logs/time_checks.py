"""Cells that read as times and are none: counts, durations, a 12-hour clock with no am or pm, and mistyped years."""

import numpy as np

from flowtwin.clock import DAY, HOUR
from flowtwin.errors import InputError
from flowtwin.logs.dating import CLEAR_MINUTES
from flowtwin.logs.ledger import Ledger
from flowtwin.logs.times import Times
from flowtwin.logs.values import whole_numbers_plain
from flowtwin.logs.zones import YEAR

_TIME_FIX = "Write times as 2025-03-14 08:00, or name another column."
_MINUTES_FIX = "If it holds minutes since the arrival, name it with --since-arrival. Write times of day as 08:05."
SURE_CLOCK_READINGS = 30  # So many numbers of 100 or more, none with 60 minutes or more, are no counts of minutes.
BULK_QUANTILE = 0.75  # A column is judged by the bulk of its cells, so that a few long stays decide nothing.
SMALL_HOURS_MINUTES = 8 * HOUR  # Most durations are shorter than this, while most times of day are later.
HALF_DAY = DAY / 2
TWELVE_HOUR_SPREAD = 11 * HOUR  # No morning clinic spreads its times so widely, from 1:00 to 12:59.
LEAST_PERIOD_TIMES = 100  # Fewer do not show the period of a log.
PERIOD_QUANTILES = (0.01, 0.99)  # They leave out the strays themselves.
STRAY_PERIODS = 2  # A stray lies so many periods outside the log's own, and at least `STRAY_MINUTES`.
STRAY_MINUTES = YEAR / 2  # A mistyped year is further off than this.


def check_times(ledger: Ledger, times: dict[str, Times], plain: list[str], date_order: str | None) -> None:
    """Set aside the rows with a wrong time, and refuse columns of something else. `plain` are those written as 805."""
    time_fix = f"{_TIME_FIX} Dates were read as --date-order {date_order}." if date_order else _TIME_FIX
    for name, column in times.items():
        fix = _MINUTES_FIX if name in plain else time_fix
        ledger.reject(column.unreadable, f'has a time in "{name}" that cannot be read', fix, name)
    _refuse_counts(ledger, times, plain)
    _refuse_durations(ledger, times)
    _refuse_twelve_hour_clock(ledger, times)
    if not any((ledger.kept & ~column.blank).any() for column in times.values()):
        raise InputError(f"{ledger.table.source} has no row with a usable time. Export it again.")
    _reject_strays(ledger, times)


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
        if len(elapsed) and not sure and np.quantile(elapsed, BULK_QUANTILE) > HALF_DAY:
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
        in_small_hours = np.quantile(column.undated[undated], BULK_QUANTILE) < SMALL_HOURS_MINUTES
        elapsed = (column.wall - first.wall)[undated]
        if in_small_hours and np.median(elapsed) > SMALL_HOURS_MINUTES:
            raise InputError(f'{ledger.table.source}: "{name}" seems to hold durations. {_MINUTES_FIX}')


def _refuse_twelve_hour_clock(ledger: Ledger, times: dict[str, Times]) -> None:
    """With no am or pm, 12:30 to 1:30 would last 13 hours."""
    time_of_day = np.concatenate([column.undated for column in times.values()])
    time_of_day = time_of_day[~np.isnan(time_of_day)]
    if not len(time_of_day) or time_of_day.min() < HOUR or time_of_day.max() >= 13 * HOUR:
        return
    first, *later = times.values()
    by_column = [(each.wall - first.wall)[each.undated >= 0] for each in later]
    elapsed = np.concatenate([np.empty(0), *by_column])
    passes_noon = ((elapsed > HALF_DAY) & (elapsed < HALF_DAY + CLEAR_MINUTES)).any()
    fills_the_dial = len(time_of_day) >= SURE_CLOCK_READINGS and np.ptp(time_of_day) > TWELVE_HOUR_SPREAD
    if passes_noon or fills_the_dial:
        raise InputError(
            f"{ledger.table.source}: every time lies from 1:00 to 12:59, so morning and afternoon cannot be told "
            "apart. Export them with am and pm, or on the 24-hour clock."
        )


def _reject_strays(ledger: Ledger, times: dict[str, Times]) -> None:
    """One mistyped year would make a stay of decades, and with it a wrong mean."""
    fullest = min(times.values(), key=lambda column: column.blank.sum())
    walls = fullest.wall[ledger.kept & ~fullest.blank]
    if len(walls) < LEAST_PERIOD_TIMES:
        return
    first, last = np.quantile(walls, PERIOD_QUANTILES, method="nearest")
    margin = max(STRAY_PERIODS * (last - first), STRAY_MINUTES)
    for name, column in times.items():
        stray = (column.wall < first - margin) | (column.wall > last + margin)
        ledger.reject(stray, f'has a time in "{name}" far outside the period of the log', "Correct the year.", name)
