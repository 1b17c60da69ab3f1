"""Calendar dates in their many spellings, and the order of day and month."""

import math
import re
from collections.abc import Callable, Sequence
from datetime import date, datetime

import numpy as np
from dateutil import parser

from flowtwin.arrays import Floats
from flowtwin.errors import InputError

DATE_ORDERS = ("dmy", "mdy", "ymd")
_EPOCH = date(1970, 1, 1)
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?\s*", re.IGNORECASE)
_YEAR_FIRST = re.compile(r"(\d{4})[-/. ]+(\d\d?)[-/. ]+(\d\d?)\.?|(\d{4})(\d\d)(\d\d)")
_OPEN_ORDER = re.compile(r"(\d\d?)[-/. ]+(\d\d?)[-/. ]+(\d{4}|\d\d)\.?|(\d\d)(\d\d)(\d\d)")
_NAMED_MONTH = re.compile(r"(?=.{6,30}$).*(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)", re.IGNORECASE)


def read_dates(texts: Sequence[str], order: str | None, place: Callable[[int], str]) -> tuple[Floats, str | None]:
    """Days since 1970 of distinct texts (NaN if no date), and the order that dates such as 03/04/2025 were read in.

    One order holds for all of them. `place` names where a text stands, for the question if nothing settles it.
    """
    if order is not None and order not in DATE_ORDERS:
        raise InputError(f'--date-order is "{order}", but must be dmy (day first), mdy (month first) or ymd.')
    texts = [_WEEKDAY.sub("", text) for text in texts]
    fields = {i: _groups(match) for i, text in enumerate(texts) if (match := _OPEN_ORDER.fullmatch(text))}
    days = np.array([math.nan if i in fields else _plain_date(text) for i, text in enumerate(texts)], dtype=float)
    if not fields:
        return days, order
    positions = list(fields)
    readings = {name: np.array([_in_order(parts, name) for parts in fields.values()]) for name in DATE_ORDERS}
    order = order or _settle(readings, lambda i: f'{place(positions[i])}: "{texts[positions[i]]}"')
    _refuse_half_converted(days, readings[order], lambda: f'{place(positions[0])}: "{texts[positions[0]]}"')
    days[positions] = readings[order]
    return days, order


def _groups(match: re.Match[str]) -> list[str]:
    return [group for group in match.groups() if group]


def _days(year: int, month: int, day: int) -> float:
    try:
        return (date(year, month, day) - _EPOCH).days
    except ValueError:
        return math.nan


def _in_order(parts: list[str], order: str) -> float:
    year, month, day = (parts[order.index(letter)] for letter in "ymd")
    century = 0 if len(year) == 4 else 1900 if int(year) >= 69 else 2000
    return _days(century + int(year), int(month), int(day)) if len(year) > 1 else math.nan


def _plain_date(text: str) -> float:
    if match := _YEAR_FIRST.fullmatch(text):
        return _days(*map(int, _groups(match)))
    if not _NAMED_MONTH.match(text):
        return math.nan
    try:
        # The parser fills what is missing from its default, so only a whole date agrees under two of them.
        one, other = (parser.parse(text, default=datetime(2000 + n, n, n), ignoretz=True) for n in (1, 3))
    except (ValueError, OverflowError):
        return math.nan
    return _days(one.year, one.month, one.day) if one == other and one.time() == datetime.min.time() else math.nan


def _settle(readings: dict[str, Floats], quoted: Callable[[int], str]) -> str:
    """The one order under which the most dates exist."""
    valid = {name: int(np.isfinite(days).sum()) for name, days in readings.items()}
    best = [name for name in DATE_ORDERS if valid[name] == max(valid.values())]
    if not valid[best[0]]:
        return best[0]
    span = {name: np.nanmax(readings[name]) - np.nanmin(readings[name]) for name in best}
    # Nearly every 14/03/25 is also a date in 2014, but read so, the days of a month scatter over decades.
    if len(best) > 1 and "ymd" in best and span["ymd"] >= min(span[name] for name in best[:-1]):
        best.remove("ymd")
    for rival in best[1:]:
        differ = np.flatnonzero(np.nan_to_num(readings[rival]) != np.nan_to_num(readings[best[0]]))
        if len(differ):
            words = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
            raise InputError(
                f"{quoted(differ[0])} could be {' or '.join(words[name] for name in best)}, and no other date settles "
                f"it. Write dates as 2025-03-14, or for a log give {' or '.join(f'--date-order {n}' for n in best)}."
            )
    return best[0]


def _refuse_half_converted(plain: Floats, ordered: Floats, quoted: Callable[[], str]) -> None:
    """A spreadsheet set to the other order swaps day and month where it can, and leaves the other dates as text."""
    converted, left = (
        days[np.isfinite(days) & (days > 0)].astype(np.int64).astype("M8[D]") for days in (plain, ordered)
    )
    if len(converted) < 2 or not len(left):
        return
    early, late = ((days - days.astype("M8[M]")).astype(int) < 12 for days in (converted, left))
    if early.all() and not late.any() and len(np.unique(converted.astype("M8[M]"))) > 1:
        raise InputError(
            f"{quoted()} is spelled unlike the dates up to the 12th of a month, so a spreadsheet has probably swapped "
            "their day and month. Export the file again, without opening it in a spreadsheet."
        )
