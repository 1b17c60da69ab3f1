"""Draws which activity follows which."""

import unicodedata

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import FancyBboxPatch, PathPatch, Polygon
from matplotlib.path import Path

from flowtwin.arrays import Floats
from flowtwin.report import canvas
from flowtwin.report.canvas import BLUE, GREY, INK, PALE
from flowtwin.report.routes import END, POINTS_PER_INCH, RARE, START, Arrow, Node, lay_out, main_routes, route_counts
from flowtwin.simulation.profile import Profile

FONT_POINTS = 9
MARGIN_POINTS = 6
TERMINALS: dict[Node, str] = {START: "start", END: "end"}


def plot_process_map(profile: Profile, beside: Profile | None = None, ax: Axes | None = None) -> Axes:
    """The main routes of a profile, such as `validation.observed`, with how often 100 cases take each.

    Two maps that are each drawn `beside` the other have the same routes in the same places.
    """
    routes = main_routes([profile, beside or profile])
    nodes = [node for route in routes for node in route]
    names = {node: _name(node) for node in nodes}
    if not routes:
        ax = canvas.axes(ax)
        ax.text(0.5, 0.5, "No finished case", ha="center", color=GREY)
        ax.set_axis_off()
        return ax
    layout = lay_out(routes, {node: _box(name) for node, name in names.items()})
    counts = route_counts(profile)
    ax, scale = _fitted(ax, layout.size)
    for route, arrow in layout.arrows.items():
        _draw_route(ax, arrow, counts.get(route, 0), scale)
    for node, centre in layout.centres.items():
        _draw_node(ax, centre, names[node], node in TERMINALS, scale)
    return ax


def _name(node: Node) -> str:
    return canvas.literal(TERMINALS.get(node, str(node)), width=14, lines=3)


def _box(name: str) -> tuple[float, float]:
    lines = name.splitlines() or [""]
    letters = max(sum(map(_letter_width, line)) for line in lines)
    width = 0.6 * FONT_POINTS * letters + 12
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


def _draw_node(ax: Axes, centre: Floats, name: str, terminal: bool, scale: float) -> None:
    width, height = _box(name)
    rounding = height / 2 if terminal else 3
    shape = f"round,pad=0,rounding_size={rounding}"
    fill = PALE if terminal else "white"
    corner = (centre[0] - width / 2, centre[1] - height / 2)
    ax.add_patch(FancyBboxPatch(corner, width, height, shape, facecolor=fill, edgecolor=GREY, linewidth=0.8 * scale))
    ax.text(centre[0], centre[1], name, ha="center", va="center", fontsize=FONT_POINTS * scale, color=INK)
