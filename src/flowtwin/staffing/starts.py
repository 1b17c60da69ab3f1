"""Recovers when service began, from completions alone."""

from heapq import heappop, heappush

import numpy as np

from flowtwin.arrays import Floats, Ints
from flowtwin.compiled import compiled


@compiled
def sweep_starts(
    ready: Floats, done: Floats, shift_starts: Floats, servers: Ints, turnaround: float
) -> tuple[Floats, Floats]:
    """The start of each step (in order of `ready`), in a queue where no server idles while someone waits.

    A free server takes the waiting step that completes first. That gets the set of start times right, if not who had
    which. A step that no server was free for starts as it completes, so no service time is negative; the
    second result is how much longer the next server's turnaround then had to run.
    """
    start, overlap = np.empty(len(ready)), np.zeros(len(ready))
    waiting, free_at = [(np.inf, -1)], [np.inf]  # Both heaps keep a last entry that never comes due.
    entered, shift, on_duty = 0, 0, 0
    while entered < len(ready) or len(waiting) > 1:
        now = min(waiting[0][0], free_at[0], ready[entered] if entered < len(ready) else np.inf)
        now = min(now, shift_starts[shift] if shift < len(shift_starts) else np.inf)
        while shift < len(shift_starts) and shift_starts[shift] <= now:
            on_duty, shift = servers[shift], shift + 1
        while entered < len(ready) and ready[entered] <= now:
            heappush(waiting, (done[entered], entered))
            entered += 1
        while free_at[0] <= now:
            heappop(free_at)
        while len(waiting) > 1 and (len(free_at) <= on_duty or waiting[0][0] <= now):
            completion, step = heappop(waiting)
            start[step] = now
            if len(free_at) > on_duty:
                overlap[step] = min(free_at[0] - now, turnaround)
            heappush(free_at, completion + turnaround)
    return start, overlap
