"""Dates with times, as exports spell them, read as minutes on the wall clock."""

import datetime
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from flowtwin.arrays import Flags, Floats, Ints
from flowtwin.clock import DAY, HOUR, Clock
from flowtwin.errors import InputError
from flowtwin.logs.dates import read_dates
from flowtwin.logs.names import EMPTY_VALUE, folded
from flowtwin.logs.tables import InputTable

ROUNDING_MINUTES = 1e-6  # Times that differ by less are one time, reached by different sums.

_CLOCK = re.compile(r"(?P<hours>\d\d?)[:.h](?P<minutes>\d\d)(?:[:.](?P<seconds>\d\d))?(?:(?P<half>[ap])\.?m\.?)?")
_PARTS = (
    r"(?i)^(?P<date>.*?)(?:(?:^|[ T:_,]+|[ ,]+(?:at|-) )(?P<clock>\d\d?[:.h]\d\d(?:[:.]\d\d)?)"
    r"(?:[.,](?P<fraction>\d+))? ?(?P<half>[ap]\.?m\.?)? ?(?P<zone>Z|UTC|GMT|(?:UTC|GMT)?[+-]\d\d?(?::?\d\d)?)?)?$"
)
_UNPUNCTUATED = r"^(\d{8}|\d+[-/.]\d+[-/.]\d+[ T])[ T]?(\d\d)(\d\d)(\d\d)?(Z|[+-]\d{4})?$"
# Databases write "no time" as the first or last day that they can store.
_EARLIEST = float(np.datetime64("1905-01-01T00:00").astype(np.int64))
_LATEST = float(np.datetime64("2250-01-01T00:00").astype(np.int64))
_DAY_NUMBERS_BELOW = 1e5  # A spreadsheet's day numbers have five digits.
_SECONDS_BELOW = 1e11  # Seconds since 1970 have ten digits, and milliseconds thirteen.


@dataclass(frozen=True)
class Times:
    """A column of times. `wall` is NaN where a cell is `blank` or cannot be read.

    `offset` is the minutes ahead of UTC, NaN where the cell gives none. A cell with a time of day and no date has
    that in `undated`.
    """

    wall: Floats
    offset: Floats
    blank: Flags
    undated: Floats

    @property
    def unreadable(self) -> Flags:
        return np.isnan(self.wall) & ~self.blank


@dataclass(frozen=True)
class _Cells:
    """Text split at the time of day. A long column has few distinct dates, so each is parsed once."""

    dates: list[str]
    date: Ints
    minutes: Floats
    offset: Floats
    timed: Flags


def parse_times(
    table: InputTable, columns: Sequence[str], date_order: str | None = None
) -> tuple[list[Times], str | None]:
    """Read columns of dates with times, and say in which order their day and month were taken.

    Raises `InputError` if `date_order` is not given and the dates do not settle it.
    """
    parsed = [_parse_column(table, column) for column in columns]
    split = [cells for cells in parsed if isinstance(cells, _Cells)]
    texts = list(dict.fromkeys(text for cells in split for text in cells.dates))

    def place(position: int) -> str:
        cells = next(cells for cells in split if texts[position] in cells.dates)
        return table.place(table.frame.index[np.argmax(cells.date == cells.dates.index(texts[position]))])

    days, date_order = read_dates(texts, date_order, place)
    day_of = dict(zip(texts, days, strict=True))
    times = [_joined(cells, day_of) if isinstance(cells, _Cells) else cells for cells in parsed]
    return [_without_placeholders(column) for column in times], date_order


def parse_instant(text: str, source: str, clock: Clock, date_order: str | None = None) -> float:
    """One typed date and time. With no offset of its own, it is read on the `clock`. `source` names it in messages."""
    table = InputTable(pd.DataFrame({"time": [text]}), source, row_word="")
    (times,), _ = parse_times(table, ["time"], date_order)
    if np.isnan(times.wall[0]):
        raise InputError(f'{source}: "{text}" is not a date and time. Write it as 2025-03-14 08:00.')
    if clock.aware and not np.isnan(times.offset[0]):
        return float(times.wall[0] - times.offset[0])
    return float(clock.instant(times.wall)[0])


def _time_of_day(text: str) -> float:
    """Minutes since midnight of `8:00`, `08.00.30`, `8h00` or `8:00pm`. NaN if it is no time of day.

    Machines write these, with seconds. `week.parse_time` reads what people type, where a bare `8` is a time.
    """
    match = _CLOCK.fullmatch(text.lower())
    if not match:
        return math.nan
    hours = int(match["hours"])
    minutes = int(match["minutes"])
    seconds = int(match["seconds"] or 0)
    if match["half"] and hours <= 12:
        hours = hours % 12 + 12 * (match["half"] == "p")
    total = hours * HOUR + minutes + seconds / 60
    return total if minutes < 60 and seconds <= 60 and total <= DAY else math.nan


def _parse_column(table: InputTable, column: str) -> Times | _Cells:
    """The times, or else the split text, whose dates wait until all columns have settled their order."""
    if typed := _typed(table.frame[column]):
        return typed
    cells = pa.array(table.text(column))
    text = cells if isinstance(cells, pa.ChunkedArray) else pa.chunked_array([cells])
    return _iso(text) or _split(text, table.day_zero)


def _minutes(times: pd.Series) -> Floats:
    return (times.to_numpy("M8[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "m")


def _nothing(length: int) -> Floats:
    return np.broadcast_to(np.nan, length)


def _typed(values: pd.Series) -> Times | None:
    if not pd.api.types.is_datetime64_any_dtype(values):
        return None
    aware = values.dt.tz is not None
    wall = _minutes(values.dt.tz_localize(None) if aware else values)
    offset = np.round(wall - _minutes(values.dt.tz_convert(None))) if aware else _nothing(len(wall))
    return Times(wall, offset, np.isnan(wall), _nothing(len(wall)))


def _iso(text: pa.ChunkedArray) -> Times | None:
    """The fast way, for a column that is all ISO times with no offset."""
    try:
        times = pc.cast(pc.if_else(pc.equal(text, ""), None, text), pa.timestamp("us")).to_pandas()
        return _typed(times)
    except pa.ArrowInvalid:
        return None


def _each_distinct(text: pa.ChunkedArray, parse: Callable[[str], float]) -> Floats:
    distinct = pc.unique(text)
    parsed = np.array([parse(cell) for cell in distinct.to_pylist()], dtype=float)
    return parsed[pc.index_in(text, distinct).to_numpy()]


def _offset(zone: str) -> float:
    match = re.search(r"([+-])(\d\d?):?(\d\d)?$", zone)
    if not match:
        return 0.0 if zone else math.nan
    sign, hours, minutes = match.groups()
    ahead = int(hours) * HOUR + int(minutes or 0)
    return -ahead if sign == "-" else ahead


def _split(text: pa.ChunkedArray, day_zero: datetime.date) -> _Cells:
    text = _numbers_spelled_out(text, day_zero)
    text = pc.replace_substring_regex(text, r"[\s\x{a0}\x{202f}]{2,}|[\n\r\t\x{a0}\x{202f}]", " ")
    if not pc.all(pc.match_substring(text, ":")).as_py():
        # Without a time after it, 14.03.25 would be taken for one.
        text = pc.replace_substring_regex(text, r"^(\d+\.\d+\.\d+)$", r"\1 00:00")
        text = pc.replace_substring_regex(text, _UNPUNCTUATED, r"\1 \2:\3:\4 \5")
        text = pc.replace_substring_regex(text, r"(:\d\d): ", r"\1 ")
    parts = pc.extract_regex(text, _PARTS)
    date = pc.struct_field(parts, "date")
    clock = pc.struct_field(parts, "clock")
    fraction = pc.struct_field(parts, "fraction")
    half = pc.struct_field(parts, "half")
    zone = pc.struct_field(parts, "zone")
    minutes = _each_distinct(pc.binary_join_element_wise(clock, half, pa.scalar("", clock.type)), _time_of_day)
    minutes += _each_distinct(pc.utf8_slice_codeunits(fraction, 0, 6), lambda digits: float(f"0.{digits}") / 60)
    timed = pc.not_equal(clock, "").to_numpy()
    dates = pc.unique(date)
    codes = pc.index_in(date, dates).to_numpy()
    return _Cells(dates.to_pylist(), codes, np.where(timed, minutes, 0.0), _each_distinct(zone, _offset), timed)


def _numbers_spelled_out(text: pa.ChunkedArray, day_zero: datetime.date) -> pa.ChunkedArray:
    """Spreadsheet day numbers, and seconds or milliseconds since 1970 in UTC, as ISO text."""
    numeric = pc.match_substring_regex(text, r"^([2-7]\d{4}|1\d{9}|1\d{12})([.,]\d+)?$")
    if not pc.any(numeric).as_py():
        return text
    numbers = pc.cast(pc.replace_substring(pc.if_else(numeric, text, "0"), ",", "."), pa.float64()).to_numpy()
    serial = numbers < _DAY_NUMBERS_BELOW
    since_1970 = np.where(numbers < _SECONDS_BELOW, numbers * 1000, numbers)
    days_to_1970 = (datetime.date(1970, 1, 1) - day_zero).days
    milliseconds = np.where(serial, np.round((numbers - days_to_1970) * 86_400) * 1000, since_1970)
    milliseconds = np.round(milliseconds).astype(np.int64)
    spelled = pc.cast(pa.array(milliseconds, pa.timestamp("ms")), text.type)
    in_utc = pc.binary_join_element_wise(spelled, pa.scalar("Z", text.type), pa.scalar("", text.type))
    return pc.if_else(numeric, pc.if_else(serial, spelled, in_utc), text)


def _joined(cells: _Cells, day_of: dict[str, float]) -> Times:
    days = np.array([day_of[text] for text in cells.dates], dtype=float)[cells.date]
    dateless = np.array([not text for text in cells.dates], dtype=bool)[cells.date] & cells.timed
    marker = np.array([folded(text) in EMPTY_VALUE or not text.strip("0-/.: ") for text in cells.dates], dtype=bool)
    undated = np.where(dateless, cells.minutes, np.nan)
    return Times(days * DAY + cells.minutes, cells.offset, marker[cells.date] & ~dateless, undated)


def _without_placeholders(times: Times) -> Times:
    wall = np.round(times.wall * 60_000) / 60_000  # So that one time is one number, however it was spelled.
    minute = wall % DAY
    first_day = (wall < _EARLIEST) & (minute == 0)
    last_day = (wall > _LATEST) & ((minute < 1) | (minute >= DAY - 1))
    placeholder = first_day | last_day
    # The first moment of 1970 is an empty cell too, unless the log counts its times from there.
    zero = wall == np.nan_to_num(times.offset)
    if not ((np.abs(wall) < 365 * DAY) & ~zero).any():
        placeholder |= zero
    usable = ~placeholder & (wall >= _EARLIEST) & (wall <= _LATEST)
    return Times(np.where(usable, wall, np.nan), times.offset, times.blank | placeholder, times.undated)
