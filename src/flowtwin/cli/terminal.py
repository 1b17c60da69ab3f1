"""Results on standard output and messages on standard error. A user's text is never read as markup."""

import io
import re
import sys
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

PIPED_WIDTH = 200  # A table in a file or a pipe has no window to fit.
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def tolerate_any_text() -> None:
    """Have a terminal that lacks a character show its code."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def console(stderr: bool = False) -> Console:
    stream = sys.stderr if stderr else sys.stdout
    return Console(
        stderr=stderr, markup=False, emoji=False, highlight=False, width=None if stream.isatty() else PIPED_WIDTH
    )


def say(text: str = "", style: str = "") -> None:
    """Print a result. It gets no line breaks, so that a command in it can be copied."""
    console().print(_plain(text, style), soft_wrap=True)


def tell(text: str) -> None:
    """Print a message about the work."""
    console(stderr=True).print(_plain(text), soft_wrap=True)


def heading(title: str) -> None:
    say(f"\n{title}", "bold")


def bullets(title: str, lines: Iterable[str]) -> None:
    """Print a list under its title, or nothing if it is empty."""
    if items := [f"- {line}" for line in lines]:
        heading(title)
        say("\n".join(items))


def table(header: Sequence[str], rows: Iterable[Sequence[str]], text_columns: int = 1) -> None:
    """Print a table whose first `text_columns` hold text, and the others figures. No cell is ever cut short."""
    screen = console()
    cells = list(rows)
    grid = _grid(header, cells, text_columns)
    if screen.measure(grid, options=screen.options.update_width(PIPED_WIDTH)).maximum > screen.width:
        # An interval goes whole under its figure, where wrapping would break it in the middle.
        grid = _grid(header, [[cell.replace(" (", "\n(") for cell in row] for row in cells], text_columns)
    say()
    screen.print(grid)


def _grid(header: Sequence[str], rows: Sequence[Sequence[str]], text_columns: int) -> Table:
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for position, name in enumerate(header):
        grid.add_column(_plain(name), justify="left" if position < text_columns else "right", overflow="fold")
    for row in rows:
        grid.add_row(*map(_plain, row))
    return grid


def _plain(text: str, style: str = "") -> Text:
    return Text(_CONTROL.sub(" ", text), style)
