"""Cells as text, categories and numbers."""

import math
import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from flowtwin.arrays import Floats
from flowtwin.logs.names import EMPTY_ID, folded, tidy

TEXT = "string[pyarrow]"
PADDING = " \t\r\n\0\x1a\u00a0\u2007\u202f\u200b\u3000\ufeff"
# A spreadsheet runs a cell that begins with one of these, unless an apostrophe stands before it.
FORMULA_START = r"[=+\-@\t\r]"
_GROUPED = r"[+-]?[1-9]\d{{0,2}}(\{0}\d{{3}})+(\{1}\d*)?"
_PLAIN = r"[+-]?(\d+\{0}?\d*|\{0}\d+)(e[+-]?\d+)?"
_STYLES = {
    decimal: re.compile(f"{_PLAIN.format(decimal)}|{_GROUPED.format(thousands, decimal)}")
    for decimal, thousands in (".,", ",.")
}


def as_text(values: pd.Series) -> pd.Series:
    """Values of any type as text, without padding. A missing one is empty."""
    if values.dtype == TEXT and not values.hasnans:
        return values.str.strip(PADDING)
    text = values.astype(TEXT).fillna("").str.strip(PADDING)
    # One missing value turns a column of whole numbers into floats.
    return text.str.removesuffix(".0") if pd.api.types.is_float_dtype(values) else text


def whole_numbers_plain(text: pd.Series) -> pd.Series:
    """An export that held codes as floats, as one blank cell makes it do, writes 10861.0."""
    return text.str.replace(r"^(\d+)\.0$", r"\1", regex=True)


def case_ids(text: pd.Series) -> pd.Series:
    """Text as ids, empty where there is none. Taken for an id, `NULL` would join unrelated rows into one case."""
    missing = text.isin(EMPTY_ID)
    return _unguarded(text.mask(missing, "") if missing.any() else text)


def categories(text: pd.Series, empty: Collection[str]) -> tuple[pd.Categorical, dict[str, str]]:
    """Sorted categories, each under its most frequent spelling, and the other spellings that were merged into them."""
    codes, distinct = pd.factorize(_unguarded(text))
    spellings = distinct.tolist()
    keys = [folded(spelling) for spelling in spellings]
    name_of: dict[str, str] = {}
    for position in np.argsort(-np.bincount(codes, minlength=len(keys)), kind="stable"):
        if keys[position] not in empty:
            name_of.setdefault(keys[position], tidy(spellings[position]))
    names = pd.Index(sorted(name_of.values()), dtype=str)
    recoded = names.get_indexer(pd.Index([name_of.get(key, "") for key in keys], dtype=str))
    renamed = {old: name_of.get(key, old) for old, key in zip(spellings, keys, strict=True)}
    merged = {old: new for old, new in renamed.items() if new != old}
    return pd.Categorical.from_codes(recoded[codes], names), merged


def numbers(texts: list[str]) -> tuple[Floats, str | None]:
    """Distinct texts as numbers (NaN if none), with the decimal mark that suits most of them.

    The second value is a text such as `1,234` that could be read both ways, if nothing else settles the mark.
    """
    bare = [re.sub(r"(?<=\d)[ '\u2019](?=\d{3}\b)", "", folded(text)).replace("\u2212", "-") for text in texts]
    point = np.array([_number(text, ".") for text in bare], dtype=float)
    comma = np.array([_number(text, ",") for text in bare], dtype=float)
    with_point = np.isfinite(point).sum()
    with_comma = np.isfinite(comma).sum()
    if with_comma > with_point:
        return comma, None
    doubtful = (text for text, one, other in zip(texts, point, comma, strict=True) if "," in text and one > other)
    return point, next(doubtful, None) if with_comma == with_point else None


def _unguarded(text: pd.Series) -> pd.Series:
    """Text without the apostrophe that guards it from a spreadsheet."""
    if not text.str.startswith("'").any():
        return text
    return text.where(~text.str.match(f"'+\\s*{FORMULA_START}"), text.str.slice(1))


def _number(text: str, decimal: str) -> float:
    if not _STYLES[decimal].fullmatch(text):
        return math.nan
    number = float(text.replace("," if decimal == "." else ".", "").replace(",", "."))
    return number if math.isfinite(number) else math.nan
