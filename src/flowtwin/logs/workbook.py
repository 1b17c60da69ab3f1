"""The table in an Excel or OpenDocument workbook, as text cells indexed by the sheet's row numbers."""

import io
from collections.abc import Collection
from datetime import datetime, timedelta

import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook

from flowtwin.errors import InputError, listing
from flowtwin.logs.header import SEARCHED_ROWS, column_names, find_header
from flowtwin.logs.names import folded
from flowtwin.logs.values import PADDING, TEXT


def read_workbook(data: bytes, source: str, expected: Collection[str], sheet: str | None) -> pd.DataFrame:
    """The rows below the header of the named sheet, or else of the one with the most expected columns."""
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        names = [name for name in book.sheet_names if sheet is None or folded(name) == folded(sheet)]
        if not names:
            raise InputError(f'{source} has no sheet "{sheet}". Give --sheet one of {listing(book.sheet_names)}.')
        rows = _rows(book, _likeliest(book, names, source, expected))
    except CalamineError as error:
        raise InputError(f"{source} cannot be read as a workbook ({error}). Save it as .xlsx or CSV.") from None
    position = find_header(rows[:SEARCHED_ROWS], expected).position
    numbers = pd.RangeIndex(position + 2, len(rows) + 1)
    return pd.DataFrame(rows[position + 1 :], numbers, column_names(rows[position]), dtype=TEXT)


def _likeliest(book: CalamineWorkbook, names: list[str], source: str, expected: Collection[str]) -> str:
    known = {name: find_header(_rows(book, name, SEARCHED_ROWS), expected).expected_names for name in names}
    best = [name for name in names if known[name] == max(known.values())]
    if known[best[0]] < 0:
        raise InputError(f"{source} is empty. Export it again.")
    if len(best) > 1:
        raise InputError(
            f"{source}: the table could be on any of the sheets {listing(best)}. "
            "Keep one sheet with all the rows, or for a log name one with --sheet."
        )
    return best[0]


def _rows(book: CalamineWorkbook, name: str, most: int | None = None) -> list[list[str]]:
    cells = book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False, nrows=most)
    return [[_cell_text(cell) for cell in row] for row in cells]


def _cell_text(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    if isinstance(cell, datetime):
        return cell.isoformat(" ")
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(round(cell.total_seconds()), 60)
        return f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"
    return str(cell).strip(PADDING)
