"""Draws which activity follows which, and how long each takes."""

import unicodedata
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.patches import FancyBboxPatch, PathPatch, Polygon
from matplotlib.path import Path
from matplotlib.typing import ColorType

from flowtwin.arrays import Floats
from flowtwin.report import canvas
from flowtwin.report.canvas import BLUE, GREY, INK, PALE, VERMILION
from flowtwin.report.map_layout import POINTS_PER_INCH, Arrow, lay_out
from flowtwin.report.measures import KpiFormat, time_unit
from flowtwin.report.routes import (
    END,
    RARE,
    START,
    Node,
    Route,
    main_routes,
    route_counts,
    stay_shares,
)
from flowtwin.simulation.profile import Profile

FONT_POINTS = 9
MARGIN_POINTS = 6
POINTS_AN_ARROW = 17
DARKEST = 0.55  # of a box, on which its text can still be read
TERMINALS: dict[Node, str] = {START: "start", END: "end"}


def plot_process_map(profile: Profile, beside: Profile | None = None, ax: Axes | None = None) -> Axes:
    """The main routes of a profile, such as `validation.observed`, with the time of each step.

    Two maps that are each drawn `beside` the other have the same routes in the same places.
    """
    routes = main_routes([profile, beside or profile])
    if not routes:
        ax = canvas.axes(ax)
        ax.text(0.5, 0.5, "No finished case", ha="center", color=GREY)
        ax.set_axis_off()
        return ax
    # A step that only ends visits is drawn as an end itself, which spares the arrows that would all meet in one.
    going_on = {source for source, target in routes if target != END}
    arrows = [(source, target) for source, target in routes if target != END or source in going_on]
    boxes = {node: _box(node, arrows) for route in arrows for node in route}
    layout = lay_out(arrows, boxes)
    counts = route_counts(profile)
    shares = stay_shares(profile)
    ax, scale = _fitted(ax, layout.size)
    for route, arrow in layout.arrows.items():
        _draw_route(ax, arrow, counts.get(route, 0), scale)
    for node, centre in layout.centres.items():
        is_terminal = node == START or node not in going_on
        fill = PALE if node in TERMINALS else to_rgba(VERMILION, min(shares.get(node, 0.0), DARKEST))
        _draw_box(ax, centre, boxes[node], is_terminal, fill, scale)
        label = "\n".join(filter(None, (_name(node), _time(profile, node))))
        ax.text(centre[0], centre[1], label, ha="center", va="center", fontsize=FONT_POINTS * scale, color=INK)
    return ax


def _name(node: Node) -> str:
    return canvas.literal(TERMINALS.get(node, str(node)), width=14, lines=3)


def _time(profile: Profile, node: Node) -> str:
    """A mere stamp, such as the arrival, has none."""
    minutes = profile.step_minutes.get(node, 0.0) if isinstance(node, str) else 0.0
    return KpiFormat("", time_unit(minutes)).value(minutes) if minutes > 0 else ""


def _box(node: Node, routes: Sequence[Route]) -> tuple[float, float]:
    """With a line for its time, and wide enough for its arrows to keep apart."""
    lines = _name(node).splitlines() or [""]
    if node not in TERMINALS:
        lines.append("00.0 min")
    letters = max(sum(map(_letter_width, line)) for line in lines)
    arrows = sum(node in route for route in routes)
    width = max(0.6 * FONT_POINTS * letters + 14, POINTS_AN_ARROW * arrows)
    height = 1.25 * FONT_POINTS * len(lines) + 9
    return width, height


def _letter_width(letter: str) -> float:
    if unicodedata.east_asian_width(letter) in "WF":
        return 2
    return 1.2 if letter.isupper() else 1


def _fitted(ax: Axes | None, size: Floats) -> tuple[Axes, float]:
    """Axes that hold the whole map, and the factor on its text and lines."""
    inches = (size + 2 * MARGIN_POINTS) / POINTS_PER_INCH
    if ax is None:
        ax = canvas.axes(None, (max(inches[0], canvas.SIZE_INCHES[0]), inches[1]))
    right, top = size + MARGIN_POINTS
    ax.set(xlim=(-MARGIN_POINTS, right), ylim=(-MARGIN_POINTS, top))
    room = np.multiply(ax.get_position(original=True).size, ax.figure.bbox.size) / ax.figure.dpi
    ax.set_aspect("equal")
    ax.set_axis_off()
    return ax, float(min(*(1.25 * room / inches), 1.0))


def _draw_route(ax: Axes, arrow: Arrow, count: float, scale: float) -> None:
    colour = BLUE if count else GREY
    width = 0.6 + 2.6 * min(count, 1)
    path = Path(arrow.curve, [Path.MOVETO, *[Path.CURVE4] * (len(arrow.curve) - 1)])
    ax.add_patch(PathPatch(path, fill=False, color=colour, linewidth=width * scale, linestyle="-" if count else ":"))
    base = arrow.curve[-1]
    along = arrow.tip - base
    normal = np.array([-along[1], along[0]])
    length = max(np.hypot(*along), 1e-9)
    across = normal / length * (1.8 + width / 2)
    ax.add_patch(Polygon([arrow.tip, base + across, base - across], color=colour, linewidth=0))
    label = "<1" if 0 < count < RARE else f"{100 * count:,.0f}"
    ax.text(arrow.label[0], arrow.label[1], label, ha="center", va="center", fontsize=FONT_POINTS * scale, color=INK)


def _draw_box(
    ax: Axes, centre: Floats, size: tuple[float, float], is_terminal: bool, fill: ColorType, scale: float
) -> None:
    width, height = size
    shape = f"round,pad=0,rounding_size={min(height / 2, 12) if is_terminal else 2}"
    corner = (centre[0] - width / 2, centre[1] - height / 2)
    edge = (1.6 if is_terminal else 0.8) * scale
    ax.add_patch(FancyBboxPatch(corner, width, height, shape, facecolor=fill, edgecolor=GREY, linewidth=edge))
