"""Times of day and days of the week as people type them, and windows over the minutes from Monday 00:00.

An `InputError` from here quotes the text and the fix. The caller adds the file and the row or key.
"""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from flowtwin.arrays import Flags
from flowtwin.clock import DAY, DAY_NAMES, HOUR, WEEK
from flowtwin.errors import InputError

EVERY_DAY = tuple(range(7))

_DAY_GROUPS = {
    "weekday": range(5),
    "weekend": range(5, 7),
    "daily": EVERY_DAY,
    "all": EVERY_DAY,
    "every day": EVERY_DAY,
}
_TIME_WORDS = {"midnight": 0, "noon": 12 * HOUR, "midday": 12 * HOUR}
_TIME = re.compile(r"(?P<hour>\d{1,2})(?:[:.h]?(?P<minute>\d\d)(?::00(?:[.,]0+)?)?|h)? ?(?:(?P<half>[ap])\.? ?m?\.?)?")
_ONE_DIGIT_HOUR = re.compile(r"[1-9]([:.h]?\d\d(:00)?|h)?")
_TWO_DIGIT_HOUR = re.compile(r"\d\d[:.h]?\d\d")
_ON_12_HOUR_CLOCK = re.compile(rf"{_ONE_DIGIT_HOUR.pattern}|1[0-2]([:.]?\d\d)?")
_THROUGH = re.compile(r"\s*(?:[-\u2010-\u2015\u2212]|\b(?:to|through|until)\b)\s*")
_AND = re.compile(r"[,;|/&+]|\band\b")

Typed = str | Sequence[str]


def parse_time(text: str) -> int:
    """Minutes since midnight of `8:00`, `08:00:00`, `0800` or `8am`. `24:00` is the end of the day."""
    typed = _tidy(text)
    if typed in _TIME_WORDS:
        return _TIME_WORDS[typed]
    if match := _TIME.fullmatch(typed):
        hour = int(match["hour"])
        minute = int(match["minute"] or 0)
        half = match["half"]
        if half and 1 <= hour <= 12 and minute < HOUR:
            return (hour % 12 + 12 * (half == "p")) * HOUR + minute
        if not half and minute < HOUR and hour * HOUR + minute <= DAY:
            return hour * HOUR + minute
    raise InputError(f'"{text}" is not a time of day in whole minutes. Write it like "08:00", "20:30" or "8pm".')


def parse_hours(hours: Typed) -> tuple[tuple[int, int], ...]:
    """The start and end, in minutes since midnight, of each span in `12:00-20:00` or `6am-9am, 22:00-02:00`.

    A span that does not end later than it starts wraps past midnight, so its end lies beyond one day.
    """
    spans = tuple(parse_span(start, end) for start, end in split_spans(hours))
    if not spans:
        raise InputError('no hours are given. Write them like "12:00-20:00", or leave them out for the whole day.')
    return spans


def split_spans(hours: Typed) -> list[tuple[str, str]]:
    """The start and the end of each span, as they are typed."""
    return [_ends(part) for part in _parts(hours)]


def is_span(text: str) -> bool:
    """Whether the text is one or more spans of hours, even if it leaves the half of the day open."""
    try:
        return bool([parse_time(typed) for span in split_spans(text) for typed in span])
    except InputError:
        return False


def parse_span(start: str, end: str) -> tuple[int, int]:
    """One span of `parse_hours`, from its two times."""
    first = parse_time(start) % DAY
    last = parse_time(end) % DAY
    if _could_be_afternoon(_tidy(start), _tidy(end), wraps=last <= first):
        raise InputError(
            f'"{start}-{end}" could mean morning or afternoon. Use the 24-hour clock, like "09:00-17:00" or '
            '"22:00-06:00", or give both times am or pm.'
        )
    return first, last if last > first else last + DAY


def shows_24_hour_clock(text: str) -> bool:
    """Whether this is a time that nobody writes on the 12-hour clock, such as `07:00` or `19:00`."""
    match = _TIME.fullmatch(_tidy(text))
    if match is None or match["half"]:
        return False
    return match["hour"].startswith("0") or int(match["hour"]) > 12


def parse_days(days: Typed) -> tuple[int, ...]:
    """The days, with Monday as 0, of `Mon-Fri`, `Fri-Mon`, `Sat,Sun`, `Saturday` or a list of those."""
    named = {day for part in _parts(days) for day in _day_range(part)}
    if not named:
        raise InputError('no days are given. Write them like "Mon-Fri", or leave them out for every day.')
    return tuple(sorted(named))


def window(hours: Typed | None = None, days: Typed | None = None) -> Flags:
    """Which minutes of the week lie in these hours on these days. A span belongs to the day on which it starts."""
    inside = np.zeros(WEEK, dtype=bool)
    spans = ((0, DAY),) if hours is None else parse_hours(hours)
    for day in EVERY_DAY if days is None else parse_days(days):
        for start, end in spans:
            inside[(day * DAY + np.arange(start, end)) % WEEK] = True
    return inside


def format_time(minute: int) -> str:
    """`08:00`, for a minute of the day or of the week."""
    return f"{minute % DAY // HOUR:02}:{minute % HOUR:02}"


def format_end(minute: int) -> str:
    """The same, but `24:00` for a span that ends at midnight."""
    return format_time(minute) if minute % DAY else "24:00"


def format_hours(hours: Sequence[int]) -> str:
    """`18:00-20:00`, for hours of the day that follow one another."""
    return f"{format_time(hours[0] * HOUR)}-{format_end((hours[-1] + 1) * HOUR)}"


def format_moment(minute_of_week: int) -> str:
    """`Monday at 08:00`."""
    return f"{DAY_NAMES[minute_of_week % WEEK // DAY]} at {format_time(minute_of_week)}"


def format_days(days: Iterable[int]) -> str:
    """`Mon-Wed|Sat`: the inverse of `parse_days`, with no comma, so that a CSV file needs no quotes."""
    ordered = np.unique(list(days))
    runs = np.split(ordered, np.flatnonzero(np.diff(ordered) > 1) + 1)
    return "|".join(_format_run(run[0], run[-1]) for run in runs)


def _format_run(first: int, last: int) -> str:
    ends = sorted({first, last})
    return "-".join(DAY_NAMES[day][:3] for day in ends)


def _tidy(text: str) -> str:
    return " ".join(text.casefold().split())


def _parts(typed: Typed) -> list[str]:
    texts = [typed] if isinstance(typed, str) else typed
    return [part.strip() for text in texts for part in _AND.split(_tidy(text)) if part.strip()]


def _ends(text: str) -> tuple[str, str]:
    ends = _THROUGH.split(text)
    if len(ends) != 2 or not all(ends):
        raise InputError(f'"{text}" is not a span of hours. Give its start and its end, like "12:00-20:00".')
    return ends[0], ends[1]


def _could_be_afternoon(start: str, end: str, wraps: bool) -> bool:
    """Whether a span such as `9-5`, `9:00-5:00` or `2-6pm` leaves the half of the day to the reader."""
    if any(re.search(r"\d ?[ap]", typed) for typed in (start, end)):
        return any(_ON_12_HOUR_CLOCK.fullmatch(typed) for typed in (start, end))
    if end == "midnight":
        return bool(_ON_12_HOUR_CLOCK.fullmatch(start)) and not _TWO_DIGIT_HOUR.fullmatch(start)
    if not wraps or not all(HOUR <= parse_time(typed) < 13 * HOUR for typed in (start, end)):
        return False
    # As in `09:00-05:00`, a leading zero shows the 24-hour clock, but only if the other time is written alike.
    return bool(_ON_12_HOUR_CLOCK.fullmatch(end) or _ONE_DIGIT_HOUR.fullmatch(start))


def _day_range(text: str) -> Iterable[int]:
    if text.removesuffix("s") in _DAY_GROUPS:
        return _DAY_GROUPS[text.removesuffix("s")]
    ends = _THROUGH.split(text)
    if len(ends) == 2:
        first = _day(ends[0], text)
        last = _day(ends[1], text)
        return [(first + ahead) % 7 for ahead in range((last - first) % 7 + 1)]
    return [_day(name, text) for name in text.split()]


def _day(name: str, text: str) -> int:
    stem = name.rstrip(".")
    for day, full in enumerate(DAY_NAMES):
        plural = f"{full}s".casefold()
        short_plural = f"{full[:3]}s".casefold()
        if (len(stem) >= 2 and plural.startswith(stem)) or stem == short_plural:
            return day
    raise InputError(f'"{text}" is not a day or a range of days. Write it like "Sat", "Mon-Fri" or "Sat,Sun".')
