"""The routes that a process map shows, and where Graphviz puts them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pygraphviz

from flowtwin.arrays import Floats
from flowtwin.simulation.profile import Profile

# No activity is named by a number, so neither can be taken for one.
START = 0
END = 1
MOST_ACTIVITIES = 14
MOST_ROUTES = 22
RARE = 0.005  # of cases: a route that would be labelled 0 in 100
POINTS_PER_INCH = 72
ROOM_FOR_A_LABEL = '<<table border="0" cellspacing="0"><tr><td width="24" height="12"></td></tr></table>>'

Node = str | int
Route = tuple[Node, Node]


def route_counts(profile: Profile) -> dict[Route, float]:
    """How often a case takes each route that any takes."""
    sources = (*profile.activities, START)
    targets = (*profile.activities, END)
    counts: dict[Route, float] = {}
    for source, target in np.argwhere(profile.routes > 0):
        counts[sources[source], targets[target]] = float(profile.routes[source, target])
    return counts


def main_routes(profiles: Sequence[Profile]) -> list[Route]:
    """The commonest routes between the commonest activities, and for each of those its main way in and out."""
    counts: dict[Route, float] = {}
    for profile in profiles:
        for route, count in route_counts(profile).items():
            counts[route] = max(counts.get(route, 0), count)
    counts = {route: counts[route] for route in sorted(counts, key=repr)}  # Ties must not depend on who comes first.
    entered: dict[Node, float] = {}
    for (_, target), count in counts.items():
        entered[target] = entered.get(target, 0) + count
    entered.pop(END, None)
    common = sorted(entered, key=lambda node: -entered[node])[:MOST_ACTIVITIES]
    nodes = [START, *common, END]
    between = [route for route in counts if set(route) <= set(nodes)]
    ranked = sorted(between, key=lambda route: -counts[route])
    kept = {route for route in ranked[:MOST_ROUTES] if counts[route] >= RARE}
    moves = [(source, target) for source, target in ranked if source != target]
    for node in nodes:
        ways_out = [(source, target) for source, target in moves if source == node]
        ways_in = [(source, target) for source, target in moves if target == node]
        kept.update(ways_out[:1], ways_in[:1])
    return [route for route in ranked if route in kept]


def pruning_note(profile: Profile, routes: Sequence[Route]) -> str:
    """What a map of these routes leaves out of a profile, if anything."""
    counts = route_counts(profile)
    shown = [route for route in routes if route in counts]
    if len(shown) == len(counts):
        return ""
    carried = sum(counts[route] for route in shown)
    share = np.floor(1000 * carried / sum(counts.values())) / 10
    drawn = _activities(shown)
    every = _activities(counts)
    extent = f"{len(shown)} of {len(counts):,} routes"
    if drawn != every:
        extent += f" and {len(drawn)} of {len(every):,} activities"
    return f"Pruned to {extent}, which carry {share:g}% of all moves."


def _activities(routes: Iterable[Route]) -> set[Node]:
    return {node for route in routes for node in route} - {START, END}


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
    """Graphviz gets numbered boxes of known size, so it never has to read, or find a font for, a user's text."""
    graph = pygraphviz.AGraph(directed=True, strict=False, ranksep=0.2, nodesep=0.2)
    numbers = {node: number for number, node in enumerate(boxes)}
    for node, (width, height) in boxes.items():
        inches = {"width": width / POINTS_PER_INCH, "height": height / POINTS_PER_INCH}
        graph.add_node(numbers[node], label="", shape="box", fixedsize=True, **inches)
    for rank, (source, target) in enumerate(routes):
        graph.add_edge(
            numbers[source], numbers[target], label=ROOM_FOR_A_LABEL, arrowsize=0.6, weight=len(routes) - rank
        )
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
