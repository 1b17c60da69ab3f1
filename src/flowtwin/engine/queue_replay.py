"""One queue on its own, compiled. Fitting replays a pool's steps hundreds of times, by the simulation's own rule."""

from heapq import heappop, heappush
from typing import NamedTuple

import numpy as np

from flowtwin.arrays import Floats, Ints
from flowtwin.compiled import compiled
from flowtwin.engine.queue_rule import still_busy
from flowtwin.engine.shifts import Shifts


class Starts(NamedTuple):
    """When each step started, or infinity if no server ever came. One that had to start with none free was `early`."""

    start: Floats
    early: Floats


def serve(ready: Floats, rank: Floats, busy_minutes: Floats, shifts: Shifts) -> Floats:
    """The starts of steps, given in order of `ready`, that each keep a server for so long."""
    never = np.full(len(ready), np.inf)
    return _replay(ready, rank, busy_minutes, -never, never, shifts.starts, shifts.servers)[0]


def recover_starts(ready: Floats, done: Floats, turnaround: float, shifts: Shifts) -> Starts:
    """The starts that completions imply, in a queue where no server idles while someone waits.

    A free server takes the waiting step that completes first. That gets the set of start times right, if not who had
    which. A step that no server was free for starts as it completes, so no service time is negative.
    """
    no_time = np.zeros(len(ready))
    start, early = _replay(ready, done, no_time, done + turnaround, done, shifts.starts, shifts.servers)
    return Starts(start, np.minimum(early, turnaround))


@compiled
def _replay(
    ready: Floats,
    rank: Floats,
    busy_minutes: Floats,
    busy_until: Floats,
    latest_start: Floats,
    shift_starts: Floats,
    on_duty: Ints,
) -> tuple[Floats, Floats]:
    start = np.full(len(ready), np.inf)
    early = np.zeros(len(ready))
    waiting = [(0.0, 0) for _ in range(0)]  # Numba learns the type of an empty list in this way.
    busy = [0.0 for _ in range(0)]
    servers = 0
    entered = 0
    shift = 0
    now = -np.inf
    while entered < len(ready) or len(waiting):
        upcoming = ready[entered] if entered < len(ready) else np.inf
        if len(waiting):
            next_shift = shift_starts[shift] if shift < len(shift_starts) else np.inf
            upcoming = min(upcoming, next_shift, busy[0] if len(busy) else np.inf, latest_start[waiting[0][1]])
        if upcoming == np.inf:
            break
        now = upcoming
        while shift < len(shift_starts) and shift_starts[shift] <= now:
            servers = on_duty[shift]
            shift += 1
        while entered < len(ready) and ready[entered] <= now:
            heappush(waiting, (rank[entered], entered))
            entered += 1
        while len(waiting):
            step = waiting[0][1]
            if still_busy(busy, now) >= servers:
                if latest_start[step] > now:
                    break
                early[step] = busy[0] - now if len(busy) else np.inf
            heappop(waiting)
            start[step] = now
            heappush(busy, max(now + busy_minutes[step], busy_until[step]))
    return start, early
