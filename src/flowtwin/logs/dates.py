"""Calendar dates in their many spellings, and the order of day and month."""

import math
import re
from collections.abc import Callable, Sequence
from datetime import date, datetime

import numpy as np
from dateutil import parser

from flowtwin.arrays import Array, Flags, Floats
from flowtwin.errors import InputError

DATE_ORDERS = ("dmy", "mdy", "ymd")
_EPOCH = date(1970, 1, 1)
_FIRST_YEAR_OF_1900S = 69  # As in POSIX, the two-digit year 68 is 2068, and 69 is 1969.
_MONTHS = 12  # A day up to this one can be taken for a month.
_ORDER_WORDS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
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
    matches = map(_OPEN_ORDER.fullmatch, texts)
    fields = {i: _groups(match) for i, match in enumerate(matches) if match}
    plain = [math.nan if i in fields else _plain_date(text) for i, text in enumerate(texts)]
    days = np.array(plain, dtype=float)
    if not fields:
        return days, order
    positions = list(fields)

    def quoted(i: int) -> str:
        return f'{place(positions[i])}: "{texts[positions[i]]}"'

    readings = {name: np.array([_in_order(parts, name) for parts in fields.values()]) for name in DATE_ORDERS}
    order = order or _settle(readings, quoted)
    _refuse_half_converted(days, readings[order], lambda: quoted(0))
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
    part = dict(zip(order, parts, strict=True))
    if len(part["y"]) == 1:
        return math.nan
    return _days(_full_year(part["y"]), int(part["m"]), int(part["d"]))


def _full_year(digits: str) -> int:
    year = int(digits)
    if len(digits) == 4:
        return year
    return year + (1900 if year >= _FIRST_YEAR_OF_1900S else 2000)


def _plain_date(text: str) -> float:
    if match := _YEAR_FIRST.fullmatch(text):
        return _days(*map(int, _groups(match)))
    if not _NAMED_MONTH.match(text):
        return math.nan
    try:
        # The parser fills what is missing from its default, so only a whole date agrees under two of them.
        one = parser.parse(text, default=datetime(2001, 1, 1), ignoretz=True)
        other = parser.parse(text, default=datetime(2003, 3, 3), ignoretz=True)
    except (ValueError, OverflowError):
        return math.nan
    if one != other or one.time() != datetime.min.time():
        return math.nan
    return _days(one.year, one.month, one.day)


def _settle(readings: dict[str, Floats], quoted: Callable[[int], str]) -> str:
    """The one order under which the most dates exist."""
    valid = {name: int(np.isfinite(days).sum()) for name, days in readings.items()}
    best = [name for name in DATE_ORDERS if valid[name] == max(valid.values())]
    if not valid[best[0]]:
        return best[0]
    span = {name: np.nanmax(readings[name]) - np.nanmin(readings[name]) for name in best}
    # Nearly every 14/03/25 is also a date in 2014, but read so, the days of a month scatter over decades.
    if len(best) > 1 and "ymd" in best:
        narrowest_other = min(span[name] for name in best[:-1])
        if span["ymd"] >= narrowest_other:
            best.remove("ymd")
    for rival in best[1:]:
        differ = np.flatnonzero(np.nan_to_num(readings[rival]) != np.nan_to_num(readings[best[0]]))
        if len(differ):
            orders = " or ".join(_ORDER_WORDS[name] for name in best)
            flags = " or ".join(f"--date-order {name}" for name in best)
            raise InputError(
                f"{quoted(differ[0])} could be {orders}, and no other date settles it. Write dates as 2025-03-14, or "
                f"for a log give {flags}."
            )
    return best[0]


def _refuse_half_converted(plain: Floats, ordered: Floats, quoted: Callable[[], str]) -> None:
    """A spreadsheet set to the other order swaps day and month where it can, and leaves the other dates as text."""
    converted = _as_dates(plain)
    left = _as_dates(ordered)
    if len(converted) < 2 or not len(left):
        return
    months = np.unique(converted.astype("M8[M]"))
    if _swappable(converted).all() and not _swappable(left).any() and len(months) > 1:
        raise InputError(
            f"{quoted()} is spelled unlike the dates up to the 12th of a month, so a spreadsheet has probably swapped "
            "their day and month. Export the file again, without opening it in a spreadsheet."
        )


def _as_dates(days: Floats) -> Array:
    known = np.isfinite(days) & (days > 0)
    return days[known].astype(np.int64).astype("M8[D]")


def _swappable(dates: Array) -> Flags:
    days_into_month = (dates - dates.astype("M8[M]")).astype(int)
    return days_into_month < _MONTHS
