"""Which of a file's first rows names the columns."""

from collections.abc import Collection, Sequence
from statistics import median_low
from typing import NamedTuple

from flowtwin.logs.names import column_key, tidy

SEARCHED_ROWS = 100
UNNAMED = "unnamed column "


class Header(NamedTuple):
    """A candidate for the header: its row, and the evidence for it."""

    expected_names: int
    usual_cells: int
    position: int

    @property
    def evidence(self) -> tuple[int, int]:
        """Greater for the likelier of two candidates."""
        return self.expected_names, self.usual_cells


def find_header(rows: Sequence[Sequence[str]], expected: Collection[str]) -> Header:
    """The row with the most expected names, or else the first that is as full as the rows of the table."""
    filled = {i: _filled_cells(row) for i, row in enumerate(rows) if "".join(row).strip()}
    if not filled:
        return Header(-1, 0, 0)
    keys = {column_key(name) for name in expected}
    known = {i: len(keys.intersection(map(column_key, rows[i]))) for i in filled}
    usual = median_low(list(filled.values())[len(filled) // 2 :])
    full = {i: cells >= usual for i, cells in filled.items()}

    def merit(i: int) -> tuple[int, bool, int]:
        # One expected name in a short row, such as `Date: 14 March`, is a detail of the export and no header.
        names = known[i] if known[i] > 1 or full[i] else 0
        return names, full[i], -i

    position = max(filled, key=merit)
    return Header(known[position], usual, position)


def _filled_cells(row: Sequence[str]) -> int:
    """The first cell is not counted: titles fill it, while the header of an index column leaves it empty."""
    return sum(bool(cell.strip()) for cell in row[1:])


def column_names(cells: Sequence[str]) -> list[str]:
    """The header's cells as distinct names."""
    names: list[str] = []
    for position, cell in enumerate(cells, 1):
        name = tidy(cell) or f"{UNNAMED}{position}"
        names.append(f"{name} (column {position})" if name in names else name)
    return names
