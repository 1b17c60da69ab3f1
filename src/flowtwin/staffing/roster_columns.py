"""Which column of a roster table says what. The others are notes, unless to ignore them could misread the roster."""

import re
from collections.abc import Callable
from dataclasses import astuple, dataclass

from flowtwin.errors import InputError, listing
from flowtwin.logs.names import EMPTY_VALUE, column_key, folded
from flowtwin.logs.tables import InputTable
from flowtwin.week import is_span, parse_days

USUAL_HEADINGS = ("pool", "activities", "from", "servers", "to", "start", "end", "shift", "hours", "days", "date")
LAYOUT = 'A roster has the columns pool, activities and from, with "to" for a list of shifts or "servers" for totals.'

_START = "from|start(s|ing)?|begin(s|ning)?|on|in|opens?"
_END = "to|till?|until|thro?u(gh)?|end(s|ing)?|finish(es|ing)?|stops?|off|out|clos(es?|ing)"
_FILLER = (
    "(shifts?|duty|work(ing)?|rota|rostered|scheduled|planned|clock|local|datetime|times?|hours?|hr|at|of|hhmm|24h)*"
)
_SPAN_HEADING = f"{_FILLER}(span|period|slot|when|schedule|range|opening(hours|times)|fromto|startend)?"
_DAY_HEADINGS = ("days", "day", "weekdays", "weekday", "day of week", "days of week", "day of the week")
_SERVER_HEADINGS = ("servers", "headcount", "staff count", "number of staff", "count", "quantity", "qty")
_COST_HEADINGS = ("cost", "costs", "cost per hour", "cost an hour", "cost/h", "cost/hour", "hourly cost", "hourly rate")

_END_STEM = re.compile(r"^(end|fin|stop|until|till|bis|hasta|eind|slut)|(ende|endtime|finish|stop|until)$")
_ROTATION_WORD = "week|wk|rotation|cycle|month|season"
_LENGTH_WORD = "hours|hrs|duration|length|minutes|mins"
_AUDIT_WORD = "created|updated|modified|changed|edited|exported|printed|published|approved"
_NUMBERED_WORD = "id|unnamed|index|row|line|code|shift|post|grade|band|week|month|year|cost|rate|pay|break|phone|bleep"
_NOT_WORKED = re.compile(
    r"cancell?ed|deleted|declined|rejected|absent|absence|no[ -]show|unfilled|vacant|unassigned|not worked|off( duty)?"
    r"|(off )?sick(ness)?|(\w+ )?leave|holiday|vacation"
)
_HAS_DATE = re.compile(r"\d+[-/.]\d+[-/.]\d|\d{5}|[a-z]{3}.*\d|\d.*(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)")
_DATE = r"(\d{4}-\d\d-\d\d|\d\d?[-/.]\d\d?[-/.]\d{2,4})(?!\d).*"
_WITH_TIME = r".*\b(\d\d?[:h]\d\d|\d\d? ?[ap]\.?m)\b.*"
_BARE_TIME = r"([01]\d|2[0-4])\.?[0134][05]|[1-9]\.?[03]0|0[.,]\d{3,}"  # 1500, 7.30 or a fraction of a day
_LOOKS_TIMED = re.compile(f"{_DATE}|{_WITH_TIME}|{_BARE_TIME}")
_LABELLED = re.compile(r"[^\W\d][^(]*\((.+)\)|[^\W\d]\D*[ :](\d.+)")


@dataclass(frozen=True)
class RosterColumns:
    """The headings. A `span` holds a start and an end in one cell. There is a `start` or a `span`, or both."""

    pool: str
    activities: str
    start: str | None
    end: str | None
    span: str | None
    date: str | None
    end_date: str | None
    days: str | None
    servers: str | None
    held_until: str | None
    where: str | None
    cost: str | None


def find_columns(table: InputTable) -> RosterColumns:
    """Raises `InputError` if a column is missing, or one that is not understood may say when staff work."""
    pool = table.require("pool", LAYOUT)
    activities = table.require("activities", LAYOUT)
    start = table.find("from") or _headed(table, f"{_FILLER}({_START}){_FILLER}", "the start")
    end = _headed(table, f"{_FILLER}({_END}){_FILLER}", "the end")
    date = _headed(table, f"{_FILLER}({_START})?dates?{_FILLER}({_START})?", "the date", besides=start)
    end_date = _headed(table, f"{_FILLER}(({_END})date|date({_END}))", "the date of the end")
    span = None if start and end else _span_column(table)
    if date and not (start or span) and _mostly(table, date, lambda cell: ":" in cell):
        # Columns such as `start_date` and `end_date` may hold the times too.
        start = date
        end = end or end_date
        date = end_date = None
    if not (start or span):
        start = table.find("time") or _dated_shift_column(table) or table.require("from", LAYOUT)
    days = table.find(*_DAY_HEADINGS)
    if days and not date and _mostly(table, days, has_date):
        date = days
        days = None
    columns = RosterColumns(
        pool=pool,
        activities=activities,
        start=None if start == span else start,
        end=end,
        span=span,
        date=date,
        end_date=end_date,
        days=days,
        servers=table.find(*_SERVER_HEADINGS),
        held_until=table.find("held_until", "kept_until"),
        where=table.find("where", "reserved_for"),
        cost=table.find(*_COST_HEADINGS),
    )
    for column in table.columns:
        if column not in astuple(columns):
            _check_is_note(table, column, columns)
    return columns


def has_date(cell: str) -> bool:
    return _HAS_DATE.search(folded(cell)) is not None


def without_label(cell: str) -> str:
    """The span in `Early (07:00-15:00)` or `Early 07:00-15:00`. Any other cell stays as it is."""
    match = None if is_span(cell) else _LABELLED.fullmatch(cell)
    return match[1] or match[2] if match and is_span(match[1] or match[2]) else cell


def _headed(table: InputTable, pattern: str, meaning: str, besides: str | None = None) -> str | None:
    found = [name for name in table.columns if name != besides and re.fullmatch(pattern, column_key(name))]
    if len(found) > 1:
        raise InputError(f"{table.source}: each of the columns {listing(found)} could be {meaning}. Keep one.")
    return table.find(*found)


def _span_column(table: InputTable) -> str | None:
    pattern = f"{_SPAN_HEADING}|{_FILLER}({_START}){_FILLER}"
    headed = [name for name in table.columns if re.fullmatch(pattern, column_key(name))]
    found = [name for name in headed if any(is_span(without_label(cell)) for cell in _cells(table, name))]
    if len(found) > 1:
        raise InputError(f"{table.source}: each of the columns {listing(found)} holds hours of shifts. Keep one.")
    return table.find(*found)


def _dated_shift_column(table: InputTable) -> str | None:
    """Its cells, such as `2025-03-14 07:00-15:00`, are split once they are told from times with an offset."""
    headed = [name for name in table.columns if re.fullmatch(_SPAN_HEADING, column_key(name))]
    return table.find(*(name for name in headed if _mostly(table, name, lambda cell: cell.count(":") > 1)))


def _check_is_note(table: InputTable, column: str, columns: RosterColumns) -> None:
    place = f'{table.source}: the column "{column}"'
    if not columns.days and _are_days(_cells(table, column)):
        raise InputError(f'{table.source} has weekdays in the column "{column}". Name it "days", or remove it.')
    if _are_days([column]) and _cells(table, column):
        raise InputError(f'{place} is for certain days. Give those their own rows, with a column "days".')
    if _has_word(column, _ROTATION_WORD) and not _has_word(column, _LENGTH_WORD) and _rotates(table, column, columns):
        raise InputError(f'{place} seems to make the rows take turns. Give each its "date", or keep one week.')
    if _may_be_timing(table, column, has_end=bool(columns.end or columns.span)):
        raise InputError(
            f'{place} seems to say when staff work, but its heading is not known. Give the start of a shift as "from", '
            'its end as "to" and any date as "date". If the column is only a note, remove it.'
        )
    if absences := [cell for cell in _cells(table, column) if _NOT_WORKED.fullmatch(folded(cell))]:
        raise InputError(
            f"{place} marks some rows as {listing(absences)}, but every row counts as staff on duty. Remove the rows "
            "that were not worked or, if all were, this column."
        )
    if not columns.servers and _may_be_servers(table, column):
        raise InputError(f'{place} may be the number of staff. Name it "servers", or add a column "servers".')


def _rotates(table: InputTable, column: str, columns: RosterColumns) -> bool:
    """Without dates, the shifts of a first and a second week would be added up."""
    is_dated = columns.date or (columns.start and _mostly(table, columns.start, has_date))
    return not is_dated and len(_cells(table, column)) > 1


def _may_be_timing(table: InputTable, column: str, has_end: bool) -> bool:
    if _has_word(column, _AUDIT_WORD):
        return False
    is_numeric = _mostly(table, column, lambda cell: cell[0].isdigit())
    if is_numeric and (_has_word(column, _END) or _END_STEM.search(column_key(column))):
        return True
    if has_end and (_has_word(column, _LENGTH_WORD) or re.fullmatch(_SPAN_HEADING, column_key(column))):
        return False  # It repeats what the start and the end say.
    if is_numeric and _has_word(column, _LENGTH_WORD):
        return True
    if _has_word(column, _NUMBERED_WORD) and _mostly(table, column, _is_number):
        return False
    return _mostly(table, column, lambda cell: is_span(cell) or bool(_LOOKS_TIMED.fullmatch(folded(cell))))


def _may_be_servers(table: InputTable, column: str) -> bool:
    if _has_word(column, f"{_NUMBERED_WORD}|{_LENGTH_WORD}") and not _has_word(column, "per|staff"):
        return False
    return not _has_word(column, "id") and _mostly(table, column, lambda cell: _is_number(cell) and len(cell) < 4)


def _is_number(cell: str) -> bool:
    return re.fullmatch(r"\d+([.,]\d+)?", cell) is not None


def _has_word(heading: str, pattern: str) -> bool:
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", heading)
    return any(re.fullmatch(pattern, word.lower()) for word in words)


def _cells(table: InputTable, column: str) -> list[str]:
    """The distinct cells that are filled."""
    return [cell for cell in table.text(column).unique() if folded(cell) not in EMPTY_VALUE]


def _mostly(table: InputTable, column: str, holds: Callable[[str], bool]) -> bool:
    cells = _cells(table, column)
    return bool(cells) and 2 * sum(map(holds, cells)) >= len(cells)


def _are_days(cells: list[str]) -> bool:
    try:
        return bool(parse_days(cells))
    except InputError:
        return False
