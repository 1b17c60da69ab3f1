"""Times that an export gives in parts: the column of dates for a time, `805` for 08:05, and minutes since arrival."""

import os
import re
from dataclasses import replace

import numpy as np
import pandas as pd

from flowtwin.arrays import Flags, Floats
from flowtwin.clock import DAY, HOUR
from flowtwin.logs.names import EMPTY_VALUE, column_key, folded
from flowtwin.logs.tables import InputTable
from flowtwin.logs.usual import usually
from flowtwin.logs.values import TEXT, numbers, whole_numbers_plain

PROBED_CELLS = 1000
SAME_STEM_LETTERS = 5  # "arrived" and "arrival" name one moment.
_TIME_WORD = re.compile(r"time(of)?|heure|(uhr)?zeit|hora|tijd|(tm|hour|hr|clock)$")
_DATE_WORD = re.compile(r"date(of)?(?!time)|datum|fecha|dt$")
# Spreadsheets and databases store a bare time of day on their first date, and pandas may hold it as a duration.
_NO_DATE = r"^(?:(?:1899-12-3[01]|1900-01-01|1970-01-01|30/12/1899|12/30/1899|0?1/0?1/1900)[ T]|0 days )"
_FRACTION_OF_A_DAY = r"0([.,]\d+)?"
_LIKE_A_DATE = r"\d{5}|\d\D+\d"
_DURATION = re.compile(r"(?:(\d+) days? )?(\d+):([0-5]\d)(?::([0-5]\d))?")


def own_date_column(table: InputTable, time_column: str) -> str | None:
    """The column that is named as this one is, with "date" for "time"."""
    stem = _TIME_WORD.sub("", column_key(time_column), count=1)
    stems = {name: _DATE_WORD.sub("", column_key(name), count=1) for name in date_columns(table) if name != time_column}
    same = [name for name, other in stems.items() if other == stem]
    alike = [name for name, other in stems.items() if _alike(stem, other)]
    found = same or alike
    return found[0] if stem and len(found) == 1 else None


def date_columns(table: InputTable) -> list[str]:
    named = (name for name in table.columns if _DATE_WORD.search(column_key(name)))
    return [name for name in named if _probe(table, name).str.contains(_LIKE_A_DATE).any()]


def _alike(stem: str, other: str) -> bool:
    """Whether they differ in their endings alone."""
    shared = len(os.path.commonprefix([stem, other]))  # noqa: RUF071 (these are words, not paths)
    return shared >= max(SAME_STEM_LETTERS, min(len(stem), len(other)) - 2)


def plain_digits(table: InputTable, column: str) -> int:
    """4 for a column of numbers such as `805`, 6 for one such as `80500`, and 0 for any other."""
    cells = whole_numbers_plain(_probe(table, column))
    if cells.empty or not usually(cells.str.fullmatch(r"\d{1,6}").mean()):
        return 0
    longest = cells[cells.str.fullmatch(r"\d+")].str.len().max()
    return 4 if longest <= 4 else 6 if longest == 6 else 0


def with_clock_times(table: InputTable, digits: dict[str, int], dated: bool) -> InputTable:
    """The table with the times of day in these columns spelled as `08:05`.

    `digits` are their `plain_digits`. `dated` says that the dates are in another column.
    """
    spelled = {}
    for column, count in digits.items():
        cells = _probe(table, column)
        if count:
            spelled[column] = _with_colons(whole_numbers_plain(table.text(column)), count)
        elif cells.empty:
            continue
        elif dated and cells.str.match(_NO_DATE).all():
            spelled[column] = table.text(column).str.replace(_NO_DATE, "", regex=True)
        elif usually(cells.str.fullmatch(_FRACTION_OF_A_DAY).mean()):
            spelled[column] = _from_fractions(table.text(column))
    return replace(table, frame=table.frame.assign(**spelled)) if spelled else table


def _probe(table: InputTable, column: str) -> pd.Series:
    """Cells from all over a column, without the blank ones."""
    every = max(len(table.frame) // PROBED_CELLS, 1)
    cells = replace(table, frame=table.frame[[column]].iloc[::every]).text(column)
    return cells[~cells.str.lower().isin(EMPTY_VALUE)]


def _with_colons(text: pd.Series, digits: int) -> pd.Series:
    padded = text.str.zfill(digits).str.replace(r"^(\d\d)(\d\d)(\d\d)?$", r"\1:\2:\3", regex=True)
    return padded.str.removesuffix(":").where(text.str.fullmatch(rf"\d{{1,{digits}}}"), text)


def _from_fractions(text: pd.Series) -> pd.Series:
    fractions = text.str.replace(",", ".").where(text.str.fullmatch(_FRACTION_OF_A_DAY))
    times = pd.to_datetime((fractions.astype(float) * DAY * 60).round(), unit="s")
    return times.dt.strftime("%H:%M:%S").astype(TEXT).fillna(text)


def read_minutes(text: pd.Series) -> tuple[Floats, Flags]:
    """Cells such as `95`, `95,5` or `1:35` as minutes, and which of them are neither that nor blank."""
    codes, distinct = pd.factorize(text)
    spellings = distinct.tolist()
    minutes, doubtful = numbers(spellings)
    for position, cell in enumerate(spellings):
        if match := _DURATION.fullmatch(cell):
            parts = [int(part or 0) for part in match.groups()]
            minutes[position] = np.dot(parts, (DAY, HOUR, 1, 1 / 60))
        elif doubtful and "," in cell:  # `1,200` is 20 hours, since nobody counts thousandths of a minute.
            minutes[position] = float(cell.replace(",", "")) if re.fullmatch(r"\d+,\d{3}", cell) else np.nan
    blank = np.array([folded(cell) in EMPTY_VALUE for cell in spellings], dtype=bool)
    return minutes[codes], (np.isnan(minutes) & ~blank)[codes]
