"""Delimited text as a frame of text cells, indexed by the file's row numbers."""

import csv
import io
import re
from collections.abc import Collection
from itertools import islice
from statistics import mode

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from flowtwin.errors import InputError
from flowtwin.logs.header import SEARCHED_ROWS, column_names, find_header
from flowtwin.logs.limits import check_rows
from flowtwin.logs.values import PADDING

SEPARATORS = ",;\t|"
SAMPLE_BYTES = 1 << 17
BLOCK_BYTES = 1 << 24
# Some programs leave out the empty cells at the end of every row. Where short rows are rare, they have lost a cell.
RARE_SHARE = 0.01
MOST_MATCHED_CELLS = 500  # A pattern can repeat only so often, and so many separators on a line are proof enough.


def read_delimited(data: bytes, source: str, expected: Collection[str]) -> tuple[pd.DataFrame, dict[int, str]]:
    """The rows below the header of UTF-8 text, and what is wrong with those that do not fit it."""
    check_rows(data.count(b"\n") - 1, source)
    try:
        samples = {separator: _sample(data, separator) for separator in SEPARATORS}
        headers = {separator: find_header(rows, expected) for separator, rows in samples.items()}
        separator = max(SEPARATORS, key=lambda separator: headers[separator].evidence)
        rows = samples[separator]
        position = headers[separator].position
        if not any("".join(row).strip(PADDING) for row in rows):
            raise InputError(f"{source} is empty. Export it again.")
        header = [cell.strip(PADDING) for cell in rows[position]]
        width = max(len(header), mode(len(row) for row in rows[position:] if row))
        frame, lengths = _parse(data, separator, width)
    except (csv.Error, pa.ArrowInvalid) as error:
        raise InputError(f"{source} cannot be read as a table ({error}). Save it as CSV in UTF-8.") from None
    frame = frame.loc[position + 2 :]
    if _has_quotes_below_first_line(data):
        _refuse_open_quotes(frame, separator, source)
    damaged = _misfits(frame, lengths, header)
    return frame.iloc[:, : len(header)].set_axis(column_names(header), axis=1), damaged


def _sample(data: bytes, separator: str) -> list[list[str]]:
    text = io.StringIO(data[:SAMPLE_BYTES].decode(errors="ignore"), newline="")
    return list(islice(csv.reader(text, delimiter=separator, skipinitialspace=True), SEARCHED_ROWS))


def _parse(data: bytes, separator: str, width: int) -> tuple[pd.DataFrame, dict[int, int]]:
    """All rows, fitted to `width` cells, and the true lengths of those that had another."""
    odd: dict[int, list[str]] = {}

    def keep_odd(row: arrow_csv.InvalidRow) -> str:
        odd[row.number] = next(csv.reader(io.StringIO(row.text, newline=""), delimiter=separator), [])
        return "skip"

    if f'{separator} "'.encode() in data[:SAMPLE_BYTES]:
        data = re.sub(re.escape(separator).encode() + b' +"', f'{separator}"'.encode(), data)
    names = [str(position) for position in range(width)]
    table = arrow_csv.read_csv(
        pa.BufferReader(data if data.endswith((b"\n", b"\r")) else data + b"\n"),
        # Only a single thread knows the number of a row that does not fit.
        arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=BLOCK_BYTES),
        arrow_csv.ParseOptions(
            delimiter=separator, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=keep_odd
        ),
        arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )
    odd_numbers = np.fromiter(odd, np.int64)
    numbers = np.arange(1, len(table) + len(odd) + 1)
    numbers = np.concatenate([np.delete(numbers, odd_numbers - 1), odd_numbers])
    order = np.argsort(numbers, kind="stable")
    columns = {}
    for position, name in enumerate(names):
        column = table[name]
        if odd:
            late = [cells[position] if position < len(cells) else "" for cells in odd.values()]
            column = pa.chunked_array([*column.chunks, pa.array(late, pa.string())]).take(order)
        columns[name] = pd.arrays.ArrowStringArray(pc.utf8_trim(column, PADDING))
        table = table.drop_columns(name)
    lengths = {number: len(cells) for number, cells in odd.items() if not _fits(cells, width)}
    return pd.DataFrame(columns, index=pd.RangeIndex(1, len(numbers) + 1), copy=False), lengths


def _fits(cells: list[str], width: int) -> bool:
    """Empty cells beyond the last column do no harm."""
    return len(cells) >= width and not "".join(cells[width:]).strip()


def _misfits(frame: pd.DataFrame, lengths: dict[int, int], header: list[str]) -> dict[int, str]:
    named = max(position for position, cell in enumerate(header, 1) if cell)
    lengths = {row: length for row, length in lengths.items() if row in frame.index}
    short = [row for row, length in lengths.items() if length < named]
    long = {row for row, length in lengths.items() if length > frame.shape[1]}
    long.update(frame.index[(frame.iloc[:, len(header) :] != "").any(axis=1)])
    damaged = dict.fromkeys(sorted(long), "has more cells than the header")
    if len(short) <= RARE_SHARE * len(frame):
        damaged.update(dict.fromkeys(short, "has fewer cells than the header"))
    return damaged


def _has_quotes_below_first_line(data: bytes) -> bool:
    """Some programs quote the header alone, and searching every cell of a long file is slow."""
    line_break = re.search(rb"[\r\n]", data)
    return line_break is not None and data.find(b'"', line_break.start()) >= 0


def _refuse_open_quotes(frame: pd.DataFrame, separator: str, source: str) -> None:
    """A quote that is never closed swallows the rows after it, and leaves a table that looks sound."""
    separators = min(max(frame.shape[1] - 1, 1), MOST_MATCHED_CELLS)
    whole_row = rf"[\r\n](?:[^\r\n{separator}]*[{separator}]){{{separators}}}"
    for name in frame:
        swallowed = frame[name].str.contains(whole_row).to_numpy(bool)
        if swallowed.any():
            raise InputError(
                f"{source}, row {frame.index[swallowed][0]}: a quotation mark opens a cell that runs over the rows "
                "below. Remove the mark or close it."
            )
