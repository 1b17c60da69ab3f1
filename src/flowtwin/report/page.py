"""A page is an answer and its appendix, both made of blocks. `page.html` shows each kind, and escapes all text."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date
from functools import partial
from pathlib import Path
from typing import ParamSpec, TypeAlias

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from matplotlib.axes import Axes

from flowtwin.errors import InputError
from flowtwin.report.canvas import svg
from flowtwin.report.result_tables import Table

Arguments = ParamSpec("Arguments")


@dataclass(frozen=True)
class Bullets:
    lines: Sequence[str]


@dataclass(frozen=True)
class Banner:
    """A sentence that must not be missed. A `warning` is marked by more than its colour.

    The `leading` one is the page's answer.
    """

    text: str
    warning: bool = False
    leading: bool = False


@dataclass(frozen=True)
class SmallPrint:
    text: str


@dataclass(frozen=True)
class Plot:
    """`description` is for readers who cannot see it."""

    svg: Markup
    description: str
    title: str = ""
    caption: str = ""


@dataclass(frozen=True)
class Facts:
    facts: dict[str, str]


@dataclass(frozen=True)
class Grid:
    """Blocks side by side where there is room."""

    blocks: "Sequence[Block]"


Block: TypeAlias = str | Bullets | Banner | SmallPrint | Plot | Facts | Table | Grid


@dataclass(frozen=True)
class Section:
    """Text is a paragraph. A section with no blocks is left out of its page."""

    title: str
    blocks: Sequence[Block]


def drawn(plot: Callable[Arguments, Axes], *arguments: Arguments.args, **options: Arguments.kwargs) -> Plot:
    """The block that shows `plot(*arguments, **options)`, described by its own title."""
    element, title = svg(partial(plot, *arguments, **options))
    return Plot(Markup(element), title)


@dataclass(frozen=True)
class Page:
    """The `answer` comes first, under today's date. The `appendix` is folded on screen, and printed after it."""

    title: str
    subtitle: str
    answer: Sequence[Block]
    appendix: Sequence[Section]

    def html(self) -> str:
        templates = Environment(
            loader=PackageLoader(__package__, "templates"),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        templates.filters["kind"] = lambda block: type(block).__name__
        appendix = [section for section in self.appendix if section.blocks]
        return templates.get_template("page.html").render(page=self, appendix=appendix, today=date.today())

    def write(self, path: str | Path) -> None:
        """As one file that needs no other, no script and no network."""
        content = self.html().encode("utf-8", "replace")
        try:
            Path(path).write_bytes(content)
        except OSError as error:
            raise InputError(f"{path} cannot be written ({error.strerror}). Choose another place.") from None
