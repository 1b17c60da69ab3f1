"""Whole visits at one resource, compiled. Calibration runs them dozens of times, and tests hold it to `PatientFlow`.

Unlike in `queue_replay`, patients give up, staff hurry, and a step that is done late makes the patient's next one late.
"""

from heapq import heappop, heappush
from typing import NamedTuple

import numpy as np

from flowtwin.arrays import Floats, Ints
from flowtwin.compiled import compiled
from flowtwin.engine.queue_rule import Hurry, hurried, still_busy
from flowtwin.engine.shifts import Shifts

LAST_STEP = -1


class PlannedSteps(NamedTuple):
    """The first steps of the visits come first, in order of `arrival`, which has an entry for those alone.

    A patient comes back for the step that is `following`, or `LAST_STEP`, after being `away` for so many minutes.
    """

    arrival: Floats
    following: Ints
    away: Floats
    credit: Floats
    minutes: Floats
    turnaround: Floats
    patience: Floats


class Served(NamedTuple):
    """The steps that became ready, in that order. One that gave up has no `start`, and `left` is when it did so."""

    step: Ints
    ready: Floats
    start: Floats
    left: Floats


def replay_visits(planned: PlannedSteps, shifts: Shifts, hurry: Hurry) -> Served:
    """Someone must be on duty in the last of the shifts."""
    return Served(*_replay_visits(planned, shifts.starts, shifts.servers, hurry))


@compiled
def _replay_visits(
    planned: PlannedSteps, shift_starts: Floats, on_duty: Ints, hurry: Hurry
) -> tuple[Ints, Floats, Floats, Floats]:
    arrival, following, away, credit, minutes, turnaround, patience = planned
    steps = np.empty(len(minutes), np.int64)
    ready = np.empty(len(minutes))
    start = np.full(len(minutes), np.nan)
    left = np.full(len(minutes), np.nan)
    line = [(0.0, 0) for _ in range(0)]  # Numba learns the type of an empty list in this way.
    deadlines = [(0.0, 0) for _ in range(0)]
    returning = [(0.0, 0) for _ in range(0)]
    busy = [0.0 for _ in range(0)]
    arrived = 0
    rows = 0
    waiting = 0
    servers = 0
    shift = 0
    while waiting or arrived < len(arrival) or len(returning):
        next_arrival = arrival[arrived] if arrived < len(arrival) else np.inf
        next_return = returning[0][0] if len(returning) else np.inf
        now = min(next_arrival, next_return)
        if waiting:
            now = min(now, shift_starts[shift] if shift < len(shift_starts) else np.inf)
            now = min(now, busy[0] if len(busy) else np.inf)
        while shift < len(shift_starts) and shift_starts[shift] <= now:
            servers = on_duty[shift]
            shift += 1

        while len(deadlines) and deadlines[0][0] < now:
            deadline, row = heappop(deadlines)
            if np.isnan(left[row]):
                left[row] = deadline
                waiting -= 1

        if now == min(next_arrival, next_return):
            step = arrived if now == next_arrival else heappop(returning)[1]
            arrived += now == next_arrival
            steps[rows] = step
            ready[rows] = now
            heappush(line, (now - credit[step], rows))
            if patience[step] < np.inf and still_busy(busy, now) + waiting >= servers:
                heappush(deadlines, (now + patience[step], rows))
            waiting += 1
            rows += 1

        while waiting and still_busy(busy, now) < servers:
            row = heappop(line)[1]
            if not np.isnan(left[row]):
                continue
            waiting -= 1
            step = steps[row]
            start[row] = now
            on_minutes, on_turnaround = hurried(hurry, waiting / servers)
            left[row] = now + minutes[step] * on_minutes
            heappush(busy, max(left[row] + turnaround[step] * on_turnaround, now))
            if following[step] != LAST_STEP:
                heappush(returning, (left[row] + away[step], following[step]))
    return steps[:rows], ready[:rows], start[:rows], left[:rows]
