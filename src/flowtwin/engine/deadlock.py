"""Finds patients who can never be served, because each keeps what another waits for."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence

from flowtwin.engine.queue_rule import NOBODY
from flowtwin.engine.resource import Request, Resource
from flowtwin.engine.visit import Visit
from flowtwin.errors import SimulationError, listing

Waits = dict[Request, Sequence[int]]  # each with the groups that may serve it


def check_for_deadlock(resources: Sequence[Resource], visits: Mapping[int, Visit]) -> None:
    """Begin with all who will never give up, and strike out those whom a server may yet reach, until none is left."""
    waits = {request: groups for resource in resources for request, groups in resource.queued()}
    impatient = {request.case for request in waits if request.deadline < math.inf}
    stuck = {request: groups for request, groups in waits.items() if request.case not in impatient}
    while stuck:
        still = _without_hope(stuck, resources, visits)
        if len(still) == len(stuck):
            raise SimulationError(_explained(stuck, resources, visits))
        stuck = still


def _frozen(stuck: Waits, visits: Mapping[int, Visit]) -> list[Request]:
    """The servers of the visits that are stuck in every one of their branches."""
    waits = Counter(request.case for request in stuck)
    halted = (visits[case] for case, count in waits.items() if count == visits[case].branches)
    return [request for visit in halted for request in visit.requests if request.group != NOBODY]


def _without_hope(stuck: Waits, resources: Sequence[Resource], visits: Mapping[int, Visit]) -> Waits:
    frozen = Counter((request.need.resource, request.group) for request in _frozen(stuck, visits) if not request.helper)
    exhausted = {
        (number, group)
        for number, resource in enumerate(resources)
        for group in range(len(resource.groups))
        if frozen[number, group] >= resource.most_servers(group)
    }
    return {
        request: groups
        for request, groups in stuck.items()
        if all((request.need.resource, group) in exhausted for group in groups)
    }


def _explained(stuck: Waits, resources: Sequence[Resource], visits: Mapping[int, Visit]) -> str:
    wanted = {request.case: resources[request.need.resource].name for request in stuck}
    holds = {(resources[request.need.resource].name, wanted[request.case]) for request in _frozen(stuck, visits)}
    circle = sorted((held, awaited) for held, awaited in holds if held in wanted.values())
    if not circle:
        return (
            f"Some patients wait for {listing(sorted(set(wanted.values())))}, but no server may ever take them. "
            "Give that pool a server who takes any case."
        )
    waits = "; ".join(f'those who keep "{held}" wait for "{awaited}"' for held, awaited in circle)
    return f"Deadlock: {waits}. None of them can move again. Add servers, or have one given back sooner."
