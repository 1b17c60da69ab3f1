"""The account of a reading: no row is dropped, and no doubt settled, without an entry here."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from flowtwin.arrays import Flags, Ints
from flowtwin.errors import InputError
from flowtwin.logs.columns import Columns
from flowtwin.logs.tables import InputTable
from flowtwin.logs.values import TEXT, case_ids
from flowtwin.privacy import spelled_count

BROKEN_SHARE = 0.01  # More broken rows than this point to a wrong option or export, and not to slips.
BROKEN_IN_SMALL_FILE = 5  # So many rows are forgiven even where they pass that share.
ROWS_PER_BROKEN = 5  # In a tiny file, only one row in so many is.
QUOTED_LETTERS = 60
REPEATED_HEADER = "repeats the header"


def entries(rows: object = (), cases: object = (), reasons: object = ()) -> pd.DataFrame:
    """Rows set aside, as a table. `row` is missing where the entry is about a case that has no row."""
    return pd.DataFrame({"row": pd.array(rows, dtype="Int64"), "case": cases, "reason": reasons})


@dataclass(frozen=True)
class Note:
    """Something that the analyst should know, and how many it is about. `detail` may point at a row or a patient."""

    text: str
    count: int | None = None
    detail: str = ""

    def __str__(self) -> str:
        count = "" if self.count is None else f"{self.count:,}"
        particulars = ", ".join(filter(None, (count, self.detail)))
        return f"{self.text}: {particulars}." if particulars else f"{self.text}."

    @property
    def shareable(self) -> str:
        """As a twin or a report may hold it."""
        if self.count is None:
            return f"{self.text}."
        return f"{self.text}: {spelled_count(self.count)}."


@dataclass(frozen=True)
class Reading:
    """How a file became a log. `columns` names the column used for each role, and `notes` are for the analyst."""

    rows: int = 0
    columns: Mapping[str, str] = field(default_factory=dict)
    set_aside: pd.DataFrame = field(default_factory=entries)
    notes: tuple[Note, ...] = ()
    candidate_attributes: tuple[str, ...] = ()
    cases_source: str | None = None


class Ledger:
    """Which rows of a table are still `kept`, and which are `broken`, so that their case has lost something."""

    def __init__(self, table: InputTable, ids: pd.Series) -> None:
        self.table = table
        self.ids = ids
        self.kept = np.ones(len(table.frame), dtype=bool)
        self.broken = np.zeros(len(table.frame), dtype=bool)
        self.notes: list[Note] = []
        self._entries = [entries()]

    def rows_at(self, positions: Ints) -> Flags:
        return np.bincount(positions, minlength=len(self.kept)) > 0

    def omit(self, rows: Flags, reason: str) -> None:
        """Set aside rows that take nothing from their case, such as copies."""
        self._enter(rows & self.kept, reason)

    def reject(self, rows: Flags, reason: str, fix: str, column: str | None = None) -> None:
        """Set aside broken rows, quoting their cell in `column`. More than a few are an error that ends with `fix`."""
        rows = rows & self.kept
        if not rows.any():
            return
        self.broken |= rows
        count = int(self.broken.sum())
        total = len(rows)
        forgiven = max(BROKEN_SHARE * total, min(BROKEN_IN_SMALL_FILE, total // ROWS_PER_BROKEN))
        too_many = count > forgiven
        shown = np.flatnonzero(rows)[: 1 if too_many else None]
        reasons = [reason] * len(shown)
        if column:
            cells = [str(cell)[:QUOTED_LETTERS] for cell in self.table.frame[column].iloc[shown]]
            reasons = [f'{reason} ("{cell}")' for cell in cells]
        if too_many:
            place = self.table.place(self.table.frame.index[shown[0]])
            share = f"{count:,} of {total:,} {self.table.row_word}s"
            raise InputError(
                f"{place} {reasons[0]}. At least {share} cannot be used, which is too many to set aside. {fix}"
            )
        self._enter(rows, reasons)

    def note(self, rows: Flags, text: str) -> None:
        """Tell the analyst how many rows `text` is about, and where the first is."""
        if rows.any():
            first = self.table.frame.index[np.argmax(rows)]
            detail = f"first at {self.table.row_word} {first}"
            self.notes.append(Note(text, int(rows.sum()), detail))

    def set_aside(self) -> pd.DataFrame:
        return pd.concat(self._entries).sort_values("row", kind="stable", ignore_index=True)

    def _enter(self, rows: Flags, reasons: str | list[str]) -> None:
        if rows.any():
            self.kept &= ~rows
            self._entries.append(entries(self.table.frame.index[rows], self.ids[rows].to_numpy(object), reasons))


def open_ledger(table: InputTable, columns: Columns) -> Ledger:
    """Begin the account of a table, with the rows that are no records at all."""
    if table.frame.empty:
        raise InputError(f"{table.source} has no rows below its header. Export it again.")
    ledger = Ledger(table, _ids(table, columns.case))
    if not columns.steps:
        _refuse_rounded_ids(ledger, columns.case)
    time = columns.time or columns.steps[0]
    if pd.api.types.is_string_dtype(table.frame[time].dtype):
        ledger.omit(table.frame[time].eq(time).fillna(False).to_numpy(bool), REPEATED_HEADER)
    for reason in dict.fromkeys(table.damaged.values()):
        rows = table.frame.index.isin([row for row, why in table.damaged.items() if why == reason])
        ledger.reject(rows, reason, "Put quotes around cells that hold the separator.")
    return ledger


def _ids(table: InputTable, column: str | None) -> pd.Series:
    """The case of each row. With no column of ids, each row is a case."""
    if column:
        return case_ids(table.text(column))
    return "row " + table.frame.index.to_series().astype(TEXT)


def _refuse_rounded_ids(ledger: Ledger, column: str | None) -> None:
    rounded = ledger.ids.str.fullmatch(r"\d[.,]\d{1,9}E\+\d\d").to_numpy(bool)
    if rounded.any():
        raise InputError(
            f"{ledger.table.place(ledger.ids.index[np.argmax(rounded)])}: a spreadsheet has rounded the id in "
            f'"{column}" to "{ledger.ids[rounded].iloc[0]}", which joins different cases. Export the file again, with '
            "ids as text."
        )
