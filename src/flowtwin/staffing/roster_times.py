"""When each row of a roster holds: its start and, in a list of shifts, its end."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from flowtwin.clock import DAY, HOUR, Clock
from flowtwin.errors import InputError
from flowtwin.logs.tables import InputTable
from flowtwin.logs.times import parse_times
from flowtwin.staffing.roster_columns import RosterColumns, has_date, without_label
from flowtwin.week import format_time, is_span, parse_span, parse_time, shows_24_hour_clock, split_spans

HALF_HOUR = HOUR // 2
WESTMOST_OFFSET = 10 * HOUR  # minutes behind UTC, in Hawaii

# Spreadsheets and databases store a bare time of day on their first date, and pandas may hold it as a duration.
_FIRST_DATE = r"1899-12-3[01]|1900-01-01|1904-01-0[12]|1970-01-01"
_NO_DATE = re.compile(rf"^(({_FIRST_DATE})[ T]|0 days )")
_END_OF_DAY = re.compile(rf"{_FIRST_DATE}|1 days( 00:00:00)?|23:59:59")
_CLOCK = r"\d\d?:\d\d(?::\d\d)?(?: ?[AaPp][Mm])?"
_DATED_SPAN = re.compile(rf"(?P<start>.+[ T]{_CLOCK})(?P<through> ?[-\u2013\u2014/] ?| to )(?P<end>(.+[ T])?{_CLOCK})")


@dataclass(frozen=True)
class RosterPeriod:
    """Minutes from midnight or, if `dated`, on the wall clock from 1970. With no `end`, it lasts until the next."""

    row: int
    start: int
    end: int | None
    dated: bool


@dataclass(frozen=True)
class _Typed:
    """A period as it is written. `end` is None in a roster of totals."""

    row: int
    start: str
    end: str | None


def read_periods(table: InputTable, columns: RosterColumns, clock: Clock) -> list[RosterPeriod]:
    """A period for each row, or several where a cell lists several spans."""
    typed = _typed_periods(table, columns)
    if columns.end_date and (typed[0].end is None or not columns.date):
        raise InputError(
            f'{table.source} has a column "{columns.end_date}", which needs both a date and a time beside it. Give '
            'each shift "date", "from" and "to", or write "from" and "to" like 2025-03-14 08:00.'
        )
    calendar = _Calendar(table, columns, typed, clock)
    periods = []
    for each in typed:
        try:
            periods.append(calendar.period(each))
        except InputError as error:
            raise InputError(f"{table.place(each.row)}: {error}") from None
    return periods


def _typed_periods(table: InputTable, columns: RosterColumns) -> list[_Typed]:
    rows = table.frame.index.tolist()
    starts = _clock_texts(table, columns.start) if columns.start else []
    if columns.span:
        spans = _spans(table, columns.span)
        if columns.start or columns.end:
            _check_repeats_spans(table, spans, columns)
        return spans
    if columns.end:
        ends = ["24:00" if _END_OF_DAY.fullmatch(end) else end for end in _clock_texts(table, columns.end)]
        if all(map(_is_bare_date, starts + ends)):
            raise InputError(
                f'{table.source}: "{columns.start}" and "{columns.end}" hold dates with no time of day, so it is '
                "unclear when a shift ends. Write them like 2025-03-14 08:00."
            )
        return list(map(_Typed, rows, starts, ends))
    return _dated_spans(table, starts) or [_Typed(row, start, None) for row, start in zip(rows, starts, strict=True)]


def _is_bare_date(cell: str) -> bool:
    return has_date(cell) and ":" not in cell and not cell[:5].isdigit()


def _clock_texts(table: InputTable, column: str) -> list[str]:
    """A column of times that a spreadsheet has lost the format of holds fractions of a day."""
    cells = [_NO_DATE.sub("", cell) for cell in table.text(column)]
    if not all(re.fullmatch(r"0([.,]\d+)?|1([.,]0+)?", cell) for cell in cells) or {*cells} <= {"0", "1"}:
        return cells
    return list(map(_day_fraction_as_time, cells))


def _day_fraction_as_time(cell: str) -> str:
    fraction = float(cell.replace(",", "."))
    hour, minute = divmod(round(fraction * DAY), HOUR)
    return f"{hour:02}:{minute:02}"


def _spans(table: InputTable, column: str) -> list[_Typed]:
    spans = []
    for row, cell in table.text(column).map(without_label).items():
        if not is_span(cell):
            raise InputError(
                f'{table.place(row)}: "{cell}" in the column "{column}" is not a span of hours, as other rows have. '
                'Give its start and its end, like "07:00-15:00", or remove the row.'
            )
        spans += [_Typed(row, start, end) for start, end in split_spans(cell)]
    return spans


def _check_repeats_spans(table: InputTable, spans: list[_Typed], columns: RosterColumns) -> None:
    """A start or an end beside a span must say the same."""
    column = str(columns.start or columns.end)
    cells = dict(zip(table.frame.index, _clock_texts(table, column), strict=True))
    for span in spans:
        own = span.start if columns.start else span.end
        cell = cells[span.row]
        both = f"{own}-{cell}"
        agrees = is_span(both) and parse_time(str(own)) % DAY == parse_time(cell) % DAY
        if not agrees:
            place = table.place(span.row)
            raise InputError(
                f'{place}: "{column}" is "{cell}", but "{columns.span}" has "{own}". '
                'Keep one of the two columns, with any dates in a column "date".'
            )


def _dated_spans(table: InputTable, cells: list[str]) -> list[_Typed]:
    """The spans in a column of cells like `2025-03-14 07:00-15:00`. None if those end in offsets from UTC."""
    matches = {row: _DATED_SPAN.fullmatch(cell) for row, cell in zip(table.frame.index, cells, strict=True)}
    found = {row: match for row, match in matches.items() if match}
    if not found:
        return []
    if _could_be_offsets(list(found.values())):
        row, match = next(iter(found.items()))
        if re.search(r"\dT\d|:\d\d:\d\d", match["start"]):
            return []
        raise InputError(
            f'{table.place(row)}: "{match[0]}" could end in the end of a shift or in an offset from UTC. Put an end '
            'in a column "to", or write an offset like 2025-03-14T08:00-05:00.'
        )
    if lacking := matches.keys() - found.keys():
        row = min(lacking)
        raise InputError(f'{table.place(row)} has no end of shift, as other rows have. Add it, like "07:00-15:00".')
    return [_Typed(row, match["start"], match["end"]) for row, match in found.items()]


def _could_be_offsets(matches: list[re.Match[str]]) -> bool:
    behind_utc = []
    for match in matches:
        end = match["end"]
        if match["through"] not in ("-", " -") or not re.fullmatch(r"\d\d:\d\d", end):
            return False
        hours, minutes = end.split(":")
        behind_utc.append(int(hours) * HOUR + int(minutes))
    return _are_offsets_of_one_place(behind_utc)


def _are_offsets_of_one_place(behind_utc: Sequence[float]) -> bool:
    """Those differ only by summer time."""
    return max(behind_utc) <= WESTMOST_OFFSET and max(behind_utc) - min(behind_utc) <= HOUR


class _Calendar:
    """Turns typed periods into minutes. Dates are read together, as any may settle the order of day and month."""

    def __init__(self, table: InputTable, columns: RosterColumns, typed: list[_Typed], clock: Clock) -> None:
        cells = [(each.row, cell) for each in typed for cell in (each.start, each.end) if cell]
        self._starts_have_dates = any(has_date(each.start) for each in typed)
        self._is_24_hour = any(shows_24_hour_clock(_time_in(cell)) for _, cell in cells)
        self._dates = table.text(columns.date).to_dict() if columns.date else {}
        self._end_dates = table.text(columns.end_date).to_dict() if columns.end_date else {}
        dated = [(row, cell) for row, cell in cells if has_date(cell)]
        self._minutes = _wall_minutes(table, [*dated, *self._dates.items(), *self._end_dates.items()], clock)

    def period(self, typed: _Typed) -> RosterPeriod:
        if typed.start == "" or typed.end == "":
            missing = "end" if typed.start else "start"
            raise InputError(f"the {missing} is blank. Fill it in, or remove the row.")
        dated = self._starts_have_dates or bool(self._dates)
        start = self._start(typed)
        if typed.end is None:
            return RosterPeriod(typed.row, start, None, dated)
        if dated and has_date(typed.end):
            end = self._moment(typed.end)
        else:
            end = start + self._length(_time_in(typed.start) or format_time(start), typed.end)
            self._check_end_date(typed.row, end)
        if end <= start:
            raise InputError(f'the shift ends at "{typed.end}", which is not after its start. Check both dates.')
        # Some programs give the last minute that is worked, as in 07:00-14:59 or 00:00-23:59.
        is_last_minute = (end + 1) % HALF_HOUR == 0 and (start + 1) % HALF_HOUR != 0
        return RosterPeriod(typed.row, start, end + is_last_minute, dated)

    def _start(self, typed: _Typed) -> int:
        if not self._starts_have_dates:
            return (self._day(self._dates[typed.row]) if self._dates else 0) + parse_time(typed.start)
        start = self._moment(typed.start)
        # A shift that starts after midnight may be listed under the day before.
        if self._dates and not 0 <= start - self._day(self._dates[typed.row]) < 2 * DAY:
            raise InputError(f'"{typed.start}" is not on the date "{self._dates[typed.row]}". Give the date only once.')
        return start

    def _length(self, start: str, end: str) -> int:
        if self._is_24_hour and parse_time(start) == parse_time(end):
            return DAY
        first, last = parse_span(start, end)
        return last - first

    def _check_end_date(self, row: int, end: int) -> None:
        """With a later one, the row could be one long shift, or a shift on each of those days."""
        if self._end_dates and not 0 <= end - self._day(self._end_dates[row]) <= DAY:
            raise InputError(
                f'by its times the shift does not end on "{self._end_dates[row]}". Correct that date, or give each '
                "day's shift its own row."
            )

    def _moment(self, cell: str) -> int:
        if cell not in self._minutes:
            raise InputError(
                f'"{cell}" is not a date with a time. Write every start like 2025-03-14 08:00, or every one like '
                '08:00, with any weekdays in a column "days".'
            )
        return self._minutes[cell]

    def _day(self, cell: str) -> int:
        if cell not in self._minutes:
            raise InputError(f'"{cell}" is not a date. Give every row one, like 2025-03-14.')
        return self._minutes[cell] // DAY * DAY


def _time_in(cell: str) -> str:
    """The time of day as it is written, or nothing if a dated cell does not end in one."""
    if not has_date(cell):
        return cell
    match = re.search(rf"(?<=[ T]){_CLOCK}$", cell)
    return match[0] if match else ""


def _wall_minutes(table: InputTable, cells: list[tuple[int, str]], clock: Clock) -> dict[str, int]:
    """The minute on the log's clock of each text that is a date. `cells` are rows and their texts."""
    if not cells:
        return {}
    rows, texts = zip(*cells, strict=True)
    frame = pd.DataFrame({"time": texts}, index=pd.Index(rows))
    (times,), _ = parse_times(replace(table, frame=frame), ["time"])
    behind_utc = -times.offset[times.offset < 0]
    if len(behind_utc) and not _are_offsets_of_one_place(behind_utc.tolist()):
        position = int(np.nanargmin(times.offset))
        raise InputError(
            f'{table.place(rows[position])}: "{texts[position]}" seems to end in the end of a shift. Put that in a '
            'column "to", or write it like 2025-03-14 07:00-15:00.'
        )
    converted = clock.wall(times.wall - np.nan_to_num(times.offset))
    wall = np.where(clock.aware & ~np.isnan(times.offset), converted, times.wall)
    return {text: round(minute) for text, minute in zip(texts, wall.tolist(), strict=True) if np.isfinite(minute)}
