"""Where Graphviz puts the boxes and arrows of a process map."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import pygraphviz
from matplotlib.bezier import BezierSegment
from scipy.spatial import KDTree

from flowtwin.arrays import Floats
from flowtwin.report.routes import Node, Route

POINTS_PER_INCH = 72
LEAST_GAP_POINTS = 6
ROOM_FOR_A_LABEL = '<<table border="0" cellspacing="0"><tr><td width="24" height="12"></td></tr></table>>'


@dataclass(frozen=True)
class Arrow:
    """The control points of a cubic curve, where its head points to, and where its label stands."""

    curve: Floats
    tip: Floats
    label: Floats


@dataclass(frozen=True)
class Layout:
    """In points."""

    size: Floats
    centres: dict[Node, Floats]
    arrows: dict[Route, Arrow]


def lay_out(routes: Sequence[Route], boxes: Mapping[Node, tuple[float, float]]) -> Layout:
    """Of several layouts, the first of those whose arrows keep best apart."""
    layouts = (_laid_out(routes, boxes, *options) for options in product((0.36, 0.6), (False, True), (True, False)))
    return min(layouts, key=bunching)


def bunching(layout: Layout) -> float:
    """The points of arrow that run too close to another arrow. A crossing counts for a few."""
    lines = [_points_along(arrow.curve) for arrow in layout.arrows.values()]
    arrow = np.repeat(np.arange(len(lines)), list(map(len, lines)))
    pairs = KDTree(np.concatenate(lines)).query_pairs(LEAST_GAP_POINTS, output_type="ndarray")
    return float(len(np.unique(pairs[arrow[pairs[:, 0]] != arrow[pairs[:, 1]]])))


def _points_along(curve: Floats) -> Floats:
    """About a point apart."""
    pieces = (curve[first : first + 4] for first in range(0, len(curve) - 1, 3))
    return np.concatenate(
        [BezierSegment(piece)(np.linspace(0, 1, int(np.hypot(*np.ptp(piece, axis=0))) + 2)) for piece in pieces]
    )


def _laid_out(
    routes: Sequence[Route],
    boxes: Mapping[Node, tuple[float, float]],
    gap_inches: float,
    ends_last: bool,
    weighted: bool,
) -> Layout:
    """Graphviz gets numbered boxes of known size, so it never has to read, or find a font for, a user's text."""
    graph = pygraphviz.AGraph(directed=True, strict=False, ranksep=0.22, nodesep=gap_inches)
    numbers = {node: number for number, node in enumerate(boxes)}
    for node, (width, height) in boxes.items():
        inches = {"width": width / POINTS_PER_INCH, "height": height / POINTS_PER_INCH}
        graph.add_node(numbers[node], label="", shape="box", fixedsize=True, **inches)
    for rank, (source, target) in enumerate(routes):
        weight = len(routes) - rank if weighted else 1
        graph.add_edge(numbers[source], numbers[target], label=ROOM_FOR_A_LABEL, arrowsize=0.6, weight=weight)
    if ends_last:
        sources = {source for source, _ in routes}
        graph.add_subgraph([numbers[node] for node in boxes if node not in sources], rank="sink")
    graph.layout(prog="dot")
    centres = {node: _point(graph.get_node(number).attr["pos"]) for node, number in numbers.items()}
    arrows = {}
    for source, target in routes:
        edge = graph.get_edge(numbers[source], numbers[target])
        arrows[source, target] = _arrow(edge.attr)
    bounding_box = _point(graph.graph_attr["bb"])
    return Layout(size=bounding_box[2:], centres=centres, arrows=arrows)


def _arrow(attributes: Mapping[str, str]) -> Arrow:
    tip, *curve = attributes["pos"].replace("\\\n", "").split()
    return Arrow(
        curve=np.array([_point(each) for each in curve]),
        tip=_point(tip.removeprefix("e,")),
        label=_point(attributes["lp"]),
    )


def _point(text: str) -> Floats:
    return np.array(text.split(","), dtype=float)
