"""The routes that a process map shows."""

from collections.abc import Iterable, Sequence

import numpy as np

from flowtwin.simulation.profile import Profile

# No activity is named by a number, so neither can be taken for one.
START = 0
END = 1
MOST_ACTIVITIES = 14
MOST_ROUTES = 22
RARE = 0.005  # of cases: a route that would be labelled 0 in 100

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


def stay_shares(profile: Profile) -> dict[Node, float]:
    """The share of the time of all steps that each takes."""
    visits = dict(zip(profile.activities, profile.routes.sum(axis=0), strict=False))
    minutes = {name: visits.get(name, 0.0) * each for name, each in profile.step_minutes.items()}
    return {name: float(each / sum(minutes.values())) for name, each in minutes.items() if each > 0}


def main_routes(profiles: Sequence[Profile]) -> list[Route]:
    """The commonest routes between the commonest and slowest activities, and each one's main way in and out."""
    counts: dict[Route, float] = {}
    for profile in profiles:
        for route, count in route_counts(profile).items():
            counts[route] = max(counts.get(route, 0), count)
    counts = {route: counts[route] for route in sorted(counts, key=repr)}  # Ties must not depend on who comes first.
    entered: dict[Node, float] = {}
    for (_, target), count in counts.items():
        entered[target] = entered.get(target, 0) + count
    entered.pop(END, None)
    shares = [stay_shares(profile) for profile in profiles]
    for node in entered:
        entered[node] += max(own.get(node, 0.0) for own in shares)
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
