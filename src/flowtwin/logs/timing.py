"""The time columns of a log, checked row by row and turned into instants."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from flowtwin.clock import DAY, HOUR, Clock
from flowtwin.errors import InputError
from flowtwin.logs.ledger import Ledger
from flowtwin.logs.options import LogOptions
from flowtwin.logs.times import Times, parse_times
from flowtwin.logs.zones import YEAR, Instants, local_clock, to_instants

_TIME_FIX = "Write times as 2025-03-14 08:00, or name another column."
_MIDNIGHT_SHARE = 0.02


@dataclass(frozen=True)
class Timing:
    instants: dict[str, Instants]
    clock: Clock
    date_order: str | None
    dated_by: str | None


def read_timing(ledger: Ledger, names: Sequence[str], needed: str, date: str | None, options: LogOptions) -> Timing:
    """Read the time columns, given in their usual order within a row. Every row must have a time in `needed`."""
    columns, date_order = parse_times(ledger.table, names, options.date_order)
    undated = [(times.undated >= 0).sum() > (~times.blank).sum() / 2 for times in columns]
    if any(undated):
        if date is None:
            raise InputError(
                f'{ledger.table.source}: "{names[undated.index(True)]}" holds times of day with no date. '
                "Name the column of dates with --date."
            )
        (dates,), date_order = parse_times(ledger.table, [date], date_order)
        ledger.reject(np.isnan(dates.wall), f'has no date in "{date}"', "Write dates as 2025-03-14.", date)
        columns = _dated(columns, names, dates, ledger)
    for name, times in zip(names, columns, strict=True):
        fix = f"{_TIME_FIX} Dates were read as --date-order {date_order}." if date_order else _TIME_FIX
        ledger.reject(times.unreadable, f'has a time in "{name}" that cannot be read', fix, name)
        if name == needed:
            ledger.reject(times.blank, f'has no time in "{name}"', "Fill in or remove such rows.")
    if not ledger.kept.any():
        raise InputError(f"{ledger.table.source} has no row with a usable time. Export it again.")
    _reject_strays(columns, names, needed, ledger)
    clock = local_clock(columns, options.timezone, ledger)
    instants = {name: to_instants(times, clock, ledger, name) for name, times in zip(names, columns, strict=True)}
    return Timing(instants, clock, date_order, date if any(undated) else None)


def _dated(columns: list[Times], names: Sequence[str], dates: Times, ledger: Ledger) -> list[Times]:
    """The date belongs to the first time of its row. One that is well before the previous one is past midnight."""
    previous = np.full(len(dates.wall), np.nan)
    dated: list[Times] = []
    for name, times in zip(names, columns, strict=True):
        marker = times.undated == 0
        if dated and marker.sum() > max(1, _MIDNIGHT_SHARE * len(marker)):
            ledger.note(marker, f'Times of exactly midnight in "{name}", too many to be real and taken as blank')
            times = replace(times, undated=np.where(marker, np.nan, times.undated), blank=times.blank | marker)
        wall = dates.wall // DAY * DAY + times.undated
        wall = np.where(np.isnan(wall), times.wall, wall + DAY * (wall < previous - 2 * HOUR))
        previous = np.fmax(previous, wall)
        dated.append(replace(times, wall=wall))
    return dated


def _reject_strays(columns: list[Times], names: Sequence[str], needed: str, ledger: Ledger) -> None:
    """One mistyped year would make a stay of decades, and with it a wrong mean."""
    walls = columns[names.index(needed)].wall[ledger.kept]
    if len(walls) < 100:
        return
    first, last = np.quantile(walls, [0.01, 0.99], method="nearest")
    margin = max(2 * (last - first), YEAR / 2)
    for name, times in zip(names, columns, strict=True):
        stray = (times.wall < first - margin) | (times.wall > last + margin)
        ledger.reject(stray, f'has a time in "{name}" far outside the period of the log', "Correct the year.", name)
