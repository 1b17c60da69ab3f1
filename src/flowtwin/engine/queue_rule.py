"""Who is served next, and by whom. The simulation runs these as Python, and the replays compile those that are marked.

A resource has groups of servers, such as a fast track and the rest. Patients who may use the same groups wait in one
line. Nobody is interrupted, staff who go off shift finish their task, and nobody starts in a group while as many are
busy as are on duty.

    lines      for each line, a heap of entries that begin with the patient's rank; the lowest is served first
    groups_of  for each line, the groups that may serve it, the preferred one first
    free_at    for each group, a heap of the times at which its busy servers come free
    servers    for each group, those on duty, less any that are held for a time that is not yet known
"""

import math
from collections.abc import Sequence
from heapq import heappop
from typing import Any, NamedTuple

from numba.extending import register_jitable

from flowtwin.arrays import Flags, Floats, Ints

NOBODY = -1


class Hurry(NamedTuple):
    """Service is shorter by up to the share `most`, and turnaround by up to the share that is `put_off`.

    Both grow in step with the queue, until `full_at` wait for each server.
    """

    most: float = 0.0
    full_at: float = 2.0
    put_off: float = 0.0


def still_busy(free_at: list[float], now: float) -> int:
    """How many of one group's servers are busy. Those who have come free leave its heap."""
    while len(free_at) and free_at[0] <= now:
        heappop(free_at)
    return len(free_at)


@register_jitable
def hurried(hurry: Hurry, waiting_per_server: float) -> tuple[float, float]:
    """The factors on a task's minutes and on its turnaround, by how many are left waiting as it begins."""
    pressure = min(waiting_per_server / hurry.full_at, 1.0)
    return 1 - hurry.most * pressure, 1 - hurry.put_off * pressure


def free_group(groups: Sequence[int], free_at: list[list[float]], servers: list[int], now: float) -> int:
    """The first of these groups that has a server free, or `NOBODY`."""
    for group in groups:
        if still_busy(free_at[group], now) < servers[group]:
            return group
    return NOBODY


def next_served(
    lines: list[list[Any]],
    groups_of: Sequence[Sequence[int]],
    free_at: list[list[float]],
    servers: list[int],
    now: float,
) -> tuple[int, int]:
    """The line of the best-ranked patient for whom a server is free, and that server's group. Or `NOBODY` twice."""
    best = NOBODY
    its_group = NOBODY
    for line in range(len(lines)):
        waiting = lines[line]
        if len(waiting) and (best == NOBODY or waiting[0] < lines[best][0]):
            group = free_group(groups_of[line], free_at, servers, now)
            if group != NOBODY:
                best = line
                its_group = group
    return best, its_group


@register_jitable(inline="always")
def next_replayed(first_rank: Floats, takes: Flags, free: Ints) -> tuple[int, int]:
    """`next_served` on arrays, which numba reads five times as fast as lists of lists.

    They have the lowest rank in each line, which groups each line `takes`, and how many are `free` in each group.
    """
    best = NOBODY
    its_group = NOBODY
    rank = math.inf
    for line in range(len(first_rank)):
        if first_rank[line] < rank:
            for group in range(len(free)):
                if takes[line, group] and free[group] > 0:
                    best = line
                    its_group = group
                    rank = first_rank[line]
                    break
    return best, its_group


@register_jitable(inline="always")
def corridor_places(corridor: Sequence[int] | Ints, waiting: int) -> int:
    """`corridor` has, for each place beyond the count of the last group, how many must be waiting for it to be used."""
    places = 0
    while places < len(corridor) and corridor[places] <= waiting:
        places += 1
    return places


def next_free(free_at: list[list[float]], now: float) -> float:
    """When the next server that is still busy comes free."""
    soonest = math.inf
    for busy in free_at:
        if still_busy(busy, now) and busy[0] < soonest:
            soonest = busy[0]
    return soonest
