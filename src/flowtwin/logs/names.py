"""When two spellings are one name."""

import re
import unicodedata
from collections.abc import Sequence

from flowtwin.errors import InputError, listing

# What databases and spreadsheets write for an empty cell, as `folded` spells it.
EMPTY_TEXT = frozenset(
    {"", "null", "(null)", "<null>", "\\n", "nan", "<na>", "n/a", "#n/a", "#value!", "#div/0!", "#ref!"}
)
# These also mean nothing in place of a number or a time, but may be real values of a text column.
EMPTY_VALUE = EMPTY_TEXT | {"na", "nat", "none", "nil", "-", "--", "\u2013", "\u2014", ".", "?", "#num!", "#name?"}
# Any word may be someone's id, such as `NA` or `None`, so only these exact spellings of programs mean that it has none.
EMPTY_ID = frozenset(
    {"", "NULL", "(null)", "<null>", "\\N", "nan", "NaN", "<NA>", "N/A", "#N/A", "#VALUE!", "#DIV/0!", "#REF!"}
)


def tidy(name: str) -> str:
    """The name with composed accents and single spaces."""
    return " ".join(unicodedata.normalize("NFC", name).split())


def folded(name: str) -> str:
    """What is the same in all spellings of an activity or a value: letter case and spacing make no new one."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def column_key(name: str) -> str:
    """What is the same in all spellings of a column's name: `Case ID`, `case_id` and `CaseId` agree."""
    return re.sub(r"[\W_]+", "", folded(name)) or name


def find_name(name: str, known: Sequence[str], what: str, place: str) -> str:
    """The twin's own spelling of a pool, activity or attribute."""
    matches = [each for each in known if folded(each) == folded(name)]
    if not matches:
        raise InputError(f'{place} names the {what} "{name}", but this twin has {listing(known, 40)}.')
    return name if name in matches else matches[0]
