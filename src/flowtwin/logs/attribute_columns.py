"""Columns that describe a case or an event, typed, and checked for what must never end up in a twin."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from flowtwin.arrays import Flags, Ints
from flowtwin.errors import InputError
from flowtwin.logs.header import UNNAMED
from flowtwin.logs.ledger import Note
from flowtwin.logs.names import EMPTY_TEXT, EMPTY_VALUE, folded
from flowtwin.logs.tables import InputTable
from flowtwin.logs.usual import usually
from flowtwin.logs.values import as_text, categories, numbers, whole_numbers_plain

MAX_CATEGORIES = 200
FEW_VALUES = 20  # A scale of codes has no more than these, and fewer values do not show what a column is.
LONG_TEXT = 80  # No name of a category has more letters.
DIRTY_SHARE = 0.01  # So many cells may be slips of the hand.
CASES_PER_CLASS = 5  # Values that fewer cases share, on average, tell cases apart and do not group them.
CLASSES_RANGE = (5, 50)  # A column named like an id may always have the first of these counts, and never pass the last.
SERIAL_VALUES = 50  # So many whole numbers, none of them twice, number the cases.
LEAST_ID_NUMBER = 100_000  # Nothing that is measured on arrival has six digits.
SAMPLED_ROWS = 20_000
_IDENTIFYING_NAME = re.compile(r"(?i:(^|[\W_])(id|mrn|ssn|nr|no|number|name|surname|phone|e?mail))$|[a-z]I[Dd]$")
_DATE = re.compile(r"\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4}\b")


@dataclass(frozen=True)
class Records:
    """A table and some of its rows: the row at `positions[i]` describes `owner[i]`, of `count` cases or events."""

    table: InputTable
    positions: Ints
    owner: Ints
    count: int

    def find(self, name: str) -> str | None:
        """XES puts `case:` before the attributes of a trace."""
        return self.table.find(name, f"case:{name}", name.removeprefix("case:"))


def read_attribute(records: Records, column: str, notes: list[Note]) -> pd.Series:
    """The first value that each owner has in a column: floats if it holds numbers, and else categories."""
    values = _typed(records, column, notes)
    first, differs = _first_values(values, records)
    _refuse_identifier(first, column, records.table.source)
    if differs.any():
        changing = len(np.unique(records.owner[differs]))
        notes.append(Note(f'Cases in which "{column}" changes, which take its first value', changing))
    return first


def read_label(records: Records, column: str) -> pd.Series:
    """The one value that each case has in a column, as categories of text."""
    first, differs = _first_values(pd.Series(categories(_text(records, column), EMPTY_TEXT)[0]), records)
    if differs.any():
        row = records.table.frame.index[records.positions[np.argmax(differs)]]
        raise InputError(
            f'{records.table.place(row)}: the label "{column}" differs from that of an earlier step of the same case. '
            "Give --label a column with one value per case."
        )
    _refuse_identifier(first, column, records.table.source)
    return first


def read_endings(table: InputTable, column: str, steps: Collection[str]) -> pd.Categorical:
    """How the visit of each row ended. A value that is also the name of one of the `steps` is told apart from it."""
    endings = categories(whole_numbers_plain(table.text(column)), EMPTY_TEXT)[0]
    if objection := _objection(pd.Series(endings), ""):
        raise InputError(
            f'{table.source}: "{column}" looks like {objection}. Give --ending a column of a few outcomes.'
        )
    taken = set(map(folded, steps))
    return endings.rename_categories(lambda name: f"{name} (ending)" if folded(name) in taken else name)


def candidate_attributes(records: Records, used: Collection[str]) -> list[str]:
    """The columns that could be attributes, judged on the first cases: they differ between cases and not within."""
    owner = records.owner[:SAMPLED_ROWS]
    sample = replace(records, positions=records.positions[:SAMPLED_ROWS], owner=owner, count=owner.max(initial=0) + 1)
    found = []
    for column in records.table.columns:
        if column in used or column.startswith(UNNAMED):
            continue
        try:
            first, differs = _first_values(_typed(sample, column, []), sample)
        except InputError:
            continue  # Asking for this column gives the reason.
        if differs.mean() <= DIRTY_SHARE and first.nunique() > 1 and not _objection(first, column):
            found.append(column)
    return found


def _text(records: Records, column: str) -> pd.Series:
    return as_text(records.table.frame[column].iloc[records.positions])


def _typed(records: Records, column: str, notes: list[Note]) -> pd.Series:
    cells = records.table.frame[column]
    if pd.api.types.is_numeric_dtype(cells) and not pd.api.types.is_bool_dtype(cells):
        floats = cells.iloc[records.positions].to_numpy(float, na_value=np.nan)
        return pd.Series(np.where(np.isfinite(floats), floats, np.nan))
    text = _text(records, column)
    codes, distinct = pd.factorize(text)
    spellings = distinct.tolist()
    parsed, doubtful = numbers(spellings)
    words = np.isnan(parsed) & np.array([folded(cell) not in EMPTY_VALUE for cell in spellings], dtype=bool)
    dirty = words[codes]
    numeric = np.isfinite(parsed)[codes]
    # A few codes such as 1 to 5 and U are categories. A word among many numbers is a slip of the hand.
    coded = len(spellings) <= FEW_VALUES and not np.nan_to_num(parsed % 1).any()
    if dirty.any() and (dirty.sum() >= numeric.sum() or coded):
        if numeric.sum() > dirty.sum():
            example = f'it holds "{spellings[np.argmax(words)]}"'
            notes.append(Note(f'"{column}" is read as categories, not numbers', detail=example))
        return pd.Series(categories(text, EMPTY_TEXT)[0])
    if doubtful:
        place = records.table.place(text.index[np.argmax(text == doubtful)])
        raise InputError(
            f'{place}: "{doubtful}" in "{column}" could have a decimal comma or a thousands comma. Write numbers with '
            "a decimal point and no thousands mark."
        )
    if dirty.any():
        notes.append(_slips(records, column, text, dirty))
    return pd.Series(parsed[codes])


def _slips(records: Records, column: str, text: pd.Series, dirty: Flags) -> Note:
    """The note on a few words in a column of numbers. More than a few are refused."""
    first = np.argmax(dirty)
    place = records.table.place(text.index[first])
    example = f'{place}: "{text.iloc[first]}" in "{column}"'
    owners = len(np.unique(records.owner[dirty]))
    if owners > 1 and dirty.mean() > max(DIRTY_SHARE, 1 / records.count):
        raise InputError(f"{example} is not a number, unlike most of that column. Correct or empty such cells.")
    return Note(f'Cells of "{column}" that are not a number, taken as missing', int(dirty.sum()), f"as in {example}")


def _first_values(values: pd.Series, records: Records) -> tuple[pd.Series, np.ndarray]:
    """Each owner's first value that is not missing, and which rows differ from it."""
    is_text = isinstance(values.dtype, pd.CategoricalDtype)
    coded = values.cat.codes.to_numpy() if is_text else values.to_numpy()
    known = values.notna().to_numpy()
    first = np.full(records.count, -1 if is_text else np.nan)
    first[records.owner[known][::-1]] = coded[known][::-1]  # In reverse, so that the earliest is written last.
    differs = known & (coded != first[records.owner])
    if is_text:
        return pd.Series(pd.Categorical.from_codes(first, dtype=values.dtype).remove_unused_categories()), differs
    return pd.Series(first), differs


def _refuse_identifier(values: pd.Series, column: str, source: str) -> None:
    if objection := _objection(values, column):
        raise InputError(
            f'{source}: "{column}" looks like {objection}. It could identify a patient, so it cannot be an attribute '
            "or a label. Leave it out, or group its values into a few classes."
        )


def _objection(values: pd.Series, column: str) -> str | None:
    known = int(values.notna().sum())
    distinct = values.dropna().unique()
    counted = f"({len(distinct):,} different values among {known:,})"
    mostly_distinct = known >= FEW_VALUES and usually(len(distinct), known)
    all_distinct = len(distinct) == known > 1
    most_classes = np.clip(known / CASES_PER_CLASS, *CLASSES_RANGE)
    if _IDENTIFYING_NAME.search(column) and (all_distinct or len(distinct) > most_classes):
        return f"an identifier {counted}"
    if isinstance(values.dtype, pd.CategoricalDtype):
        if any(_DATE.match(text) for text in distinct):
            return "a date or time"
        if any(len(text) > LONG_TEXT for text in distinct):
            return "free text"
        return f"an identifier or free text {counted}" if mostly_distinct or len(distinct) > MAX_CATEGORIES else None
    if known < FEW_VALUES or (distinct % 1).any():
        return None
    serial = all_distinct and known >= SERIAL_VALUES
    long_numbers = len(distinct) > known / CASES_PER_CLASS and distinct.min() >= LEAST_ID_NUMBER
    return f"an identifier {counted}" if serial or long_numbers else None
