"""Any table that a user hands over, with the row numbers under which the user sees it."""

import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from flowtwin.errors import InputError, listing
from flowtwin.logs.date_system import DAY_ZERO_1900, day_zero
from flowtwin.logs.delimited import read_delimited
from flowtwin.logs.files import as_utf8, read_bytes
from flowtwin.logs.header import column_names
from flowtwin.logs.limits import check_rows, check_size
from flowtwin.logs.names import column_key
from flowtwin.logs.values import TEXT, as_text
from flowtwin.logs.workbook import read_workbook

FileOrFrame: TypeAlias = str | os.PathLike[str] | pd.DataFrame

_WORKBOOK_MAGIC = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


@dataclass(frozen=True)
class InputTable:
    """`frame` is indexed by the file's own row numbers, from 1.

    Cells of text files and workbooks are text without outer spaces, and empty where blank. Parquet files and
    DataFrames keep their types, which `text` evens out. `damaged` says what is wrong with rows whose cells do not
    fit the header. A date that is a bare number counts the days from `day_zero`.
    """

    frame: pd.DataFrame
    source: str
    damaged: Mapping[int, str] = field(default_factory=dict)
    row_word: str = "row"
    day_zero: date = DAY_ZERO_1900

    @property
    def columns(self) -> list[str]:
        return list(self.frame.columns)

    def find(self, *names: str) -> str | None:
        """The column that has the first of these names to occur, whatever its letter case, spaces and punctuation."""
        for name in names:
            matches = [column for column in self.columns if column_key(column) == column_key(name)]
            if matches:
                found = name if name in matches else matches[0]
                self._refuse_namesakes(found)
                return found
        return None

    def require(self, name: str, fix: str = "Check its spelling.") -> str:
        """The column of this name, or an error that lists the columns and ends with `fix`."""
        found = self.find(name)
        if found is None:
            raise InputError(f'{self.source} has no column "{name}", only {listing(self.columns, 40)}. {fix}')
        return found

    def text(self, column: str) -> pd.Series:
        """A column as text. Missing cells are empty, and a whole number has no decimal point."""
        return as_text(self.frame[column])

    def place(self, row: int) -> str:
        """The start of a message about a row."""
        return f"{self.source}, {self.row_word} {row}" if self.row_word else self.source

    def _refuse_namesakes(self, name: str) -> None:
        for other in self.columns:
            if other.startswith(f"{name} (column ") and not self.frame[other].equals(self.frame[name]):
                raise InputError(f'{self.source} has two different columns named "{name}". Rename one of them.')


def read_table(path: str | os.PathLike[str], expected: Collection[str] = ()) -> InputTable:
    """Read delimited text, Parquet or a workbook, packed or not. Title rows and blank rows are skipped.

    `expected` are column names, not all needed, that help to find the header and the sheet. A row whose cells do
    not fit the header is an error.
    """
    table = parse_table(read_bytes(Path(path)), str(path), expected)
    if table.damaged:
        row = min(table.damaged)
        raise InputError(f"{table.place(row)} {table.damaged[row]}. Put quotes around a cell that holds a separator.")
    return table


def parse_table(data: bytes, source: str, expected: Collection[str] = (), sheet: str | None = None) -> InputTable:
    """The table in a file's unpacked content. Rows that do not fit the header are left to the caller."""
    if data.startswith(b"PAR1"):
        return frame_table(_read_parquet(data, source), source)
    if data.startswith(_WORKBOOK_MAGIC):
        frame = read_workbook(data, source, expected, sheet)
        return InputTable(_without_blank_rows(frame), source, day_zero=day_zero(data))
    data = as_utf8(data, source)
    frame, damaged = read_delimited(data, source, expected)
    frame = _without_blank_rows(frame)
    return InputTable(frame, source, {row: why for row, why in damaged.items() if row in frame.index})


def frame_table(frame: pd.DataFrame, source: str) -> InputTable:
    """A DataFrame as a table. Its rows are numbered from 1, and a named index counts as a column."""
    check_rows(len(frame), source)
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = frame.reset_index(named) if named else frame
    frame = frame.set_axis(column_names([str(name) for name in frame.columns]), axis=1)
    return InputTable(_without_blank_rows(frame.set_axis(pd.RangeIndex(1, len(frame) + 1))), source)


def _without_blank_rows(frame: pd.DataFrame) -> pd.DataFrame:
    blank = np.arange(len(frame))
    for name in frame:
        cells = frame[name] if len(blank) == len(frame) else frame[name].iloc[blank]
        blank = blank[(cells.isna() | cells.astype(TEXT).eq("")).to_numpy(bool)]
    return frame.drop(frame.index[blank]) if len(blank) else frame


def _read_parquet(data: bytes, source: str) -> pd.DataFrame:
    try:
        file = parquet.ParquetFile(pa.BufferReader(data))
        check_rows(file.metadata.num_rows, source)
        check_size(sum(file.metadata.row_group(i).total_byte_size for i in range(file.num_row_groups)), source)
        return file.read().to_pandas(integer_object_nulls=True)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{source} cannot be read as Parquet ({error}). Export it again.") from None
