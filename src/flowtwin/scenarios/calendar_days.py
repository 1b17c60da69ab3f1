"""The `dates` of a scenario's table, as people type them."""

import re
from collections.abc import Iterator, Mapping
from datetime import date, datetime, timedelta

from flowtwin.clock import DAY
from flowtwin.errors import InputError

EPOCH = date(1970, 1, 1)
MOST_DATED_DAYS = 366
YEARS = range(1971, 2200)
EXAMPLE = 'Write them like "2027-01-11 to 2027-01-24", or "2027-01-11, 2027-01-18" for single days.'

_DATE = r"\d{4}-\d\d?-\d\d?"
_THROUGH = r"\.{2,3}|\u2026|[-\u2010-\u2015\u2212/]{1,2}|to|through|until"
_SPAN = re.compile(rf"(?:from\s+)?({_DATE})(?:\s*(?:{_THROUGH})\s*({_DATE}))?")


def parse_dates(typed: object) -> list[date]:
    """Of one date, a span with both ends included, or a list of those."""
    spans = list(_spans(typed))
    if not spans:
        raise InputError(f"no dates are given. {EXAMPLE}")
    first = min(start for start, _ in spans)
    last = max(end for _, end in spans)
    is_pair = isinstance(typed, list | tuple) and len(typed) == len(spans) == 2
    if is_pair and all(start == end for start, end in spans) and (last - first).days > 1:
        raise InputError(f'that could be two days or all between. Write "{first} to {last}" or "{first}, {last}".')
    if (last - first).days >= MOST_DATED_DAYS or first.year not in YEARS:
        raise InputError(f"they run from {first} to {last}. Check the years, and keep within {MOST_DATED_DAYS} days.")
    return sorted({start + timedelta(day) for start, end in spans for day in range((end - start).days + 1)})


def format_dates(dates: list[date]) -> str:
    """The inverse of `parse_dates`."""
    firsts = [day for day in dates if day - timedelta(1) not in dates]
    lasts = [day for day in dates if day + timedelta(1) not in dates]
    return ", ".join(
        f"{first}" if first == last else f"{first} to {last}" for first, last in zip(firsts, lasts, strict=True)
    )


def midnight_of(day: date) -> int:
    """The wall-clock minute at which it begins."""
    return (day - EPOCH).days * DAY


def date_at(wall: float) -> date:
    return EPOCH + timedelta(wall // DAY)


def _spans(typed: object) -> Iterator[tuple[date, date]]:
    if isinstance(typed, list | tuple):
        for each in typed:
            yield from _spans(each)
    elif isinstance(typed, Mapping) and set(typed) == {"from", "to"}:
        yield _span(f"{typed['from']} to {typed['to']}")
    elif isinstance(typed, datetime):
        raise InputError('a date has no time of day. Give that as "hours".')
    else:
        parts = re.split(r"[,;|]|\band\b", str(typed).casefold())
        yield from (_span(part.strip()) for part in parts if part.strip())


def _span(text: str) -> tuple[date, date]:
    if not (match := _SPAN.fullmatch(text)):
        raise InputError(f'"{text}" is not a date or a span of dates, year first. {EXAMPLE}')
    try:
        first, last = (date(*map(int, each.split("-"))) for each in (match[1], match[2] or match[1]))
    except ValueError:
        raise InputError(f'"{text}" is not in the calendar. {EXAMPLE}') from None
    if last < first:
        raise InputError(f'"{text}" ends before it begins. Check both years.')
    return first, last
