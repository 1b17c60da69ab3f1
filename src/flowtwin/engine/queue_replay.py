"""One queue on its own, compiled. Fitting replays a pool's steps hundreds of times, by the simulation's own rule."""

from heapq import heappop, heappush
from typing import NamedTuple

import numpy as np

from flowtwin.arrays import Flags, Floats, Ints
from flowtwin.compiled import compiled
from flowtwin.engine.queue_rule import NOBODY, corridor_places, next_replayed
from flowtwin.engine.shifts import Servers, Shifts


class Starts(NamedTuple):
    """When each step started, or infinity if no server ever came. One that had to start with none free was `early`."""

    start: Floats
    early: Floats


def serve(ready: Floats, rank: Floats, busy_minutes: Floats, shifts: Shifts) -> Floats:
    """The starts of steps, given in order of `ready`, that each keep a server for so long."""
    never = np.full(len(ready), np.inf)
    return _sweep(ready, rank, busy_minutes, -never, never, Servers((shifts,)), None)[0]


def recover_starts(
    ready: Floats, done: Floats, turnaround: Floats | float, servers: Servers, line: Ints | None = None
) -> Starts:
    """The starts that completions imply, in a queue where no server idles while someone waits.

    A free server takes the waiting step that completes first. That gets the set of start times right, if not who had
    which. A step that no server was free for starts as it completes, so no service time is negative.
    """
    start, early = _sweep(ready, done, np.zeros(len(ready)), done + turnaround, done, servers, line)
    return Starts(start, np.minimum(early, turnaround))


def _sweep(
    ready: Floats, rank: Floats, minutes: Floats, until: Floats, latest: Floats, servers: Servers, line: Ints | None
) -> tuple[Floats, Floats]:
    line = np.zeros(len(ready), dtype=np.int64) if line is None else line
    corridor = np.array(servers.corridor, dtype=np.int64)
    start, early = _replay(ready, rank, minutes, until, latest, line, *servers.table, servers.takes, corridor)
    return start, early


@compiled
def _replay(
    ready: Floats,
    rank: Floats,
    busy_minutes: Floats,
    busy_until: Floats,
    latest_start: Floats,
    line_of: Ints,
    shift_starts: Floats,
    on_duty: Ints,
    takes: Flags,
    corridor: Ints,
) -> tuple[Floats, Floats]:
    start = np.full(len(ready), np.inf)
    early = np.zeros(len(ready))
    lines = [[(0.0, 0) for _ in range(0)] for _ in takes]  # Numba learns the type of an empty list in this way.
    busy = [(0.0, 0) for _ in range(0)]
    first_rank = np.full(len(takes), np.inf)
    overdue_at = np.full(len(takes), np.inf)
    free = np.zeros(takes.shape[1], np.int64)
    waiting = 0
    entered = 0
    shift = 0
    while entered < len(ready) or waiting:
        now = ready[entered] if entered < len(ready) else np.inf
        if waiting:
            next_shift = shift_starts[shift] if shift < len(shift_starts) else np.inf
            now = min(now, next_shift, busy[0][0] if len(busy) else np.inf, overdue_at.min())
        if now == np.inf:
            break
        while shift < len(shift_starts) and shift_starts[shift] <= now:
            for group in range(len(free)):
                free[group] += on_duty[shift, group] - (on_duty[shift - 1, group] if shift else 0)
            shift += 1
        while len(busy) and busy[0][0] <= now:
            free[heappop(busy)[1]] += 1
        while entered < len(ready) and ready[entered] <= now:
            line = line_of[entered]
            heappush(lines[line], (rank[entered], entered))
            if rank[entered] < first_rank[line]:
                first_rank[line] = rank[entered]
                overdue_at[line] = latest_start[entered]
            entered += 1
            waiting += 1
        while waiting:
            places = corridor_places(corridor, waiting)
            free[-1] += places
            line, group = next_replayed(first_rank, takes, free)
            free[-1] -= places
            is_early = line == NOBODY
            if is_early:
                line = overdue_at.argmin()
                if overdue_at[line] > now:
                    break
                group = np.flatnonzero(takes[line])[-1]
            queue = lines[line]
            step = heappop(queue)[1]
            first_rank[line] = queue[0][0] if len(queue) else np.inf
            overdue_at[line] = latest_start[queue[0][1]] if len(queue) else np.inf
            waiting -= 1
            start[step] = now
            if is_early:
                early[step] = busy[0][0] - now if len(busy) else np.inf
            until = max(now + busy_minutes[step], busy_until[step])
            if until > now:
                free[group] -= 1
                heappush(busy, (until, group))
    return start, early
