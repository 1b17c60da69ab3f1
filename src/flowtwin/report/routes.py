"""The routes that a process map shows, and where Graphviz puts them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pygraphviz

from flowtwin.arrays import Floats
from flowtwin.simulation.profile import Profile

START, END = 0, 1  # No activity is named by a number, so neither can be taken for one.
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
    return {(sources[a], targets[b]): float(profile.routes[a, b]) for a, b in np.argwhere(profile.routes > 0)}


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
    common = sorted((node for node in entered if node != END), key=lambda node: -entered[node])[:MOST_ACTIVITIES]
    nodes = [START, *common, END]
    ranked = sorted((route for route in counts if set(route) <= set(nodes)), key=lambda route: -counts[route])
    kept = {route for route in ranked[:MOST_ROUTES] if counts[route] >= RARE}
    for node in nodes:
        for side in (0, 1):
            kept.update([route for route in ranked if route[side] == node and route[0] != route[1]][:1])
    return [route for route in ranked if route in kept]


def pruning_note(profile: Profile, routes: Sequence[Route]) -> str:
    """What a map of these routes leaves out of a profile, if anything."""
    counts = route_counts(profile)
    shown = [route for route in routes if route in counts]
    if len(shown) == len(counts):
        return ""
    share = np.floor(1000 * sum(counts[route] for route in shown) / sum(counts.values())) / 10
    drawn, every = ({node for route in each for node in route} - {START, END} for each in (shown, counts))
    activities = f" and {len(drawn)} of {len(every):,} activities" if drawn != every else ""
    return f"Pruned to {len(shown)} of {len(counts):,} routes{activities}, which carry {share:g}% of all moves."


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
    return Layout(
        _point(graph.graph_attr["bb"])[2:],
        {node: _point(graph.get_node(number).attr["pos"]) for node, number in numbers.items()},
        {(a, b): _arrow(graph.get_edge(numbers[a], numbers[b]).attr) for a, b in routes},
    )


def _arrow(attributes: Mapping[str, str]) -> Arrow:
    tip, *curve = attributes["pos"].replace("\\\n", "").split()
    return Arrow(np.array([_point(each) for each in curve]), _point(tip.removeprefix("e,")), _point(attributes["lp"]))


def _point(text: str) -> Floats:
    return np.array(text.split(","), dtype=float)
