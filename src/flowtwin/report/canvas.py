"""What all plots share: colours, fresh axes, a user's text, and the way into a page."""

import io
import re
import textwrap
import warnings
from collections.abc import Callable, Sequence
from contextvars import ContextVar, copy_context
from dataclasses import dataclass
from importlib import import_module

import matplotlib.style
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import ScaledTranslation
from matplotlib.typing import LineStyleType

SIZE_INCHES = (4.7, 3.0)  # Two fit a printed page, and one is still legible on a telephone.
INK = "#222222"
GREY = "#6b6b6b"
PALE = "#e4e4e4"
BLUE = "#0072b2"
VERMILION = "#d55e00"


@dataclass(frozen=True)
class SeriesStyle:
    colour: str
    dashes: LineStyleType
    marker: str


# Okabe and Ito's colours, each with its own dashes and marker, so that series also differ in grey.
SERIES_STYLES = (
    SeriesStyle(INK, "-", "o"),
    SeriesStyle(BLUE, (0, (4, 1.5)), "s"),
    SeriesStyle(VERMILION, (0, (1, 1)), "^"),
    SeriesStyle("#009e73", (0, (5, 1.5, 1, 1.5)), "D"),
    SeriesStyle("#cc79a7", (0, (8, 2)), "v"),
    SeriesStyle("#e69f00", (0, (2, 2)), "P"),
)
_FOR_A_PAGE = ContextVar("for_a_page", default=False)
_PAGE_STYLE = {"font.size": 9, "svg.fonttype": "none", "svg.hashsalt": "flowtwin"}


def series_style(position: int) -> SeriesStyle:
    return SERIES_STYLES[position % len(SERIES_STYLES)]


def axes(ax: Axes | None, size_inches: tuple[float, float] = SIZE_INCHES) -> Axes:
    """The given axes, or those of a new figure. A notebook shows it, as does `pyplot.show`, unless it is for a page."""
    if ax is None:
        figure = Figure if _FOR_A_PAGE.get() else import_module("matplotlib.pyplot").figure
        ax = figure(figsize=size_inches, layout="constrained").add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(GREY)
    ax.set_axisbelow(True)
    return ax


def literal(text: str, width: int = 60, lines: int = 2) -> str:
    """Text that matplotlib shows as it is, wrapped to fit."""
    return textwrap.fill(text, width, max_lines=lines, placeholder="\u2026").replace("$", r"\$")


def entitle(ax: Axes, title: str, width: int = 50) -> None:
    """A title in place of a label on the vertical axis, which would have to be read sideways."""
    ax.set_title(literal(title, width), loc="left", fontsize="medium", fontweight="bold")


def legend(ax: Axes, handles: Sequence[Artist], names: Sequence[str]) -> None:
    """Below the axes, where it hides nothing. One series needs none."""
    if len(names) < 2:
        return
    below = ax.transAxes + ScaledTranslation(0, -0.42, ax.figure.dpi_scale_trans)
    # The space keeps matplotlib from skipping a name that begins with an underscore.
    labels = [f" {literal(name, 26)}" for name in names]
    style = {"frameon": False, "fontsize": "small", "handlelength": 2.6, "handletextpad": 0.3}
    ax.legend(handles, labels, loc="upper center", bbox_to_anchor=(0.5, 0), bbox_transform=below, ncols=2, **style)


def mark_hours(ax: Axes) -> None:
    """For a horizontal axis that runs around the clock."""
    hours = range(0, 25, 4)
    ax.set_xticks(hours, [f"{hour:02}:00" for hour in hours])


def _off_screen(draw: Callable[[], Axes]) -> Axes:
    _FOR_A_PAGE.set(True)
    return draw()


def svg(draw: Callable[[], Axes]) -> tuple[str, str]:
    """Draw in the page's own style, whatever the user's is. Returns an element for an HTML page, and its title."""
    text = io.StringIO()
    with matplotlib.style.context(["default", _PAGE_STYLE]), warnings.catch_warnings():
        # Text stays text, so the browser finds the letters that matplotlib's font lacks.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        ax = copy_context().run(_off_screen, draw)
        figure = ax.figure
        assert isinstance(figure, Figure)
        figure.savefig(text, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    element = text.getvalue()[text.getvalue().index("<svg") :]
    opening, _, body = element.partition(">")
    # A page needs no namespaces, and the ids of groups would repeat from plot to plot.
    opening = re.sub(r' xmlns(:\w+)?="[^"]*"', "", opening)
    body = re.sub(r'<g id="[^"]*"', "<g", body)
    return f"{opening}>{body}", ax.get_title("left").replace("\n", " ").replace(r"\$", "$")
