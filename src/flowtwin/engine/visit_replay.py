"""Whole visits at one resource, compiled. Calibration runs them dozens of times, and tests hold it to `PatientFlow`.

Unlike in `queue_replay`, patients give up, staff hurry, and a step that is done late makes the patient's next one late.
Patients may also keep a bed meanwhile. That limits how many can wait for the staff, so it is part of how they work.
"""

from heapq import heappop, heappush
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from flowtwin.arrays import Flags, Floats, Ints
from flowtwin.compiled import compiled
from flowtwin.engine.queue_rule import NOBODY, Hurry, corridor_places, hurried, next_replayed
from flowtwin.engine.shifts import Servers

LAST_STEP = -1
# What a step does: it takes a server while it lasts, takes a bed and keeps it, gives that back, or needs nothing.
STAFF, BED, GIVES_BACK, NO_SERVER = range(4)


class PlannedSteps(NamedTuple):
    """The first steps of the visits come first, and `arrival` has an entry for those alone.

    Each is ready `delay` minutes after the one before it. The next is the one `following`, or `LAST_STEP`.
    It waits in a `line` of the resource of its `kind`, unless it is taken `at_once`.
    """

    arrival: Floats
    following: Ints
    delay: Floats
    kind: Ints
    line: Ints
    at_once: Flags
    credit: Floats
    minutes: Floats
    turnaround: Floats
    patience: Floats


class Served(NamedTuple):
    """The steps that became ready, in that order. One that gave up has no `start`, and `left` is when it did so.

    One that took a bed has the time at which that was `given_back`.
    """

    step: Ints
    ready: Floats
    start: Floats
    left: Floats
    given_back: Floats


class _Resources(NamedTuple):
    """The lines and groups of the staff, and then those of the beds. `changes` are in each group, as shifts start."""

    shift_starts: Floats
    changes: Ints
    staff_on_duty: Ints
    takes: Flags
    staff_lines: int
    corridor: Ints


def replay_visits(planned: PlannedSteps, staff: Servers, hurry: Hurry, beds: Servers) -> Served:
    """Someone must be on duty for every line in the last of the shifts."""
    first_ready = planned.arrival + planned.delay[: len(planned.arrival)]
    firsts = np.argsort(first_ready, kind="stable")
    starts, on_duty = Servers((*staff.groups, *beds.groups)).table
    resources = _Resources(
        shift_starts=np.append(starts, np.inf),
        changes=np.diff(on_duty, axis=0, prepend=0),
        staff_on_duty=on_duty[:, : len(staff.groups)].sum(axis=1).clip(min=1),
        takes=block_diag(staff.takes, beds.takes),
        staff_lines=len(staff.takes),
        corridor=np.array(beds.corridor, dtype=np.int64),
    )
    in_order = planned._replace(arrival=np.append(first_ready[firsts], np.inf))
    return Served(*_replay_visits(in_order, firsts, resources, hurry))


@compiled
def _replay_visits(
    planned: PlannedSteps, firsts: Ints, resources: _Resources, hurry: Hurry
) -> tuple[Ints, Floats, Floats, Floats, Floats]:
    arrival, following, delay, kind, line_of, at_once, credit, minutes, turnaround, patience = planned
    shift_starts, changes, staff_on_duty, takes, staff_lines, corridor = resources
    steps = np.empty(len(minutes), np.int64)
    ready = np.empty(len(minutes))
    start = np.full(len(minutes), np.nan)
    left = np.full(len(minutes), np.nan)
    given_back = np.full(len(minutes), np.nan)
    group_of = np.empty(len(minutes), np.int64)
    bed_row = np.full(len(minutes), NOBODY)  # by step: the row that took the bed which its patient has
    lines = [[(0.0, 0) for _ in range(0)] for _ in takes]  # Numba learns the type of an empty list in this way.
    deadlines = [(np.inf, 0)]
    coming = [(np.inf, 0)]
    busy = [(np.inf, 0)]
    first_rank = np.full(len(takes), np.inf)
    free = np.zeros(takes.shape[1], np.int64)
    waiting = np.zeros(2, np.int64)
    arrived = 0
    rows = 0
    shift = 0

    def give_back(step: int, time: float) -> None:
        row = bed_row[step]
        if row != NOBODY:
            bed_row[step] = NOBODY
            given_back[row] = time
            heappush(busy, (time + turnaround[steps[row]], group_of[row]))

    def begin(row: int, group: int, time: float, pressure: float) -> None:
        step = steps[row]
        on_minutes, on_turnaround = hurried(hurry, pressure)
        start[row] = time
        left[row] = done = time + minutes[step] * on_minutes
        if kind[step] == STAFF:
            free[group] -= 1
            heappush(busy, (max(done + turnaround[step] * on_turnaround, time), group))
        elif kind[step] != NO_SERVER:
            give_back(step, time)
        if kind[step] == BED:
            free[group] -= 1
            group_of[row] = group
            bed_row[step] = row
        if following[step] == LAST_STEP:
            give_back(step, done)
        else:
            bed_row[following[step]] = bed_row[step]
            heappush(coming, (done + delay[following[step]], following[step]))

    while True:
        next_ready = min(arrival[arrived], coming[0][0])
        now = min(next_ready, deadlines[0][0])
        if waiting[STAFF] or waiting[BED]:
            now = min(now, shift_starts[shift], busy[0][0])
        if now == np.inf:
            break
        while shift_starts[shift] <= now:
            for group in range(len(free)):
                free[group] += changes[shift, group]
            shift += 1
        while busy[0][0] <= now:
            free[heappop(busy)[1]] += 1

        if now == next_ready:
            is_first = now == arrival[arrived]
            step = firsts[arrived] if is_first else heappop(coming)[1]
            arrived += is_first
            steps[rows] = step
            ready[rows] = now
            line = line_of[step] + staff_lines * (kind[step] == BED)
            if kind[step] > BED:
                begin(rows, NOBODY, now, 0.0)
            elif at_once[step]:
                groups = np.flatnonzero(takes[line])
                begin(rows, np.append(groups[free[groups] > 0], groups[-1])[0], now, 0.0)
            else:
                heappush(lines[line], (now - credit[step], rows))
                first_rank[line] = min(first_rank[line], now - credit[step])
                waiting[kind[step]] += 1
            rows += 1

        while waiting[STAFF] or waiting[BED]:
            places = corridor_places(corridor, waiting[BED])
            free[-1] += places
            line, group = next_replayed(first_rank, takes, free)
            free[-1] -= places
            if line == NOBODY:
                break
            queue = lines[line]
            row = heappop(queue)[1]
            first_rank[line] = queue[0][0] if len(queue) else np.inf
            if np.isnan(left[row]):
                resource = kind[steps[row]]
                waiting[resource] -= 1
                begin(row, group, now, waiting[STAFF] / staff_on_duty[shift - 1] if resource == STAFF else 0.0)

        if now == next_ready and np.isnan(left[rows - 1]) and patience[steps[rows - 1]] < np.inf:
            heappush(deadlines, (now + patience[steps[rows - 1]], rows - 1))
        while len(deadlines) > 1 and (deadlines[0][0] <= now or not np.isnan(left[deadlines[0][1]])):
            row = heappop(deadlines)[1]
            if np.isnan(left[row]):
                left[row] = now
                waiting[kind[steps[row]]] -= 1
                give_back(steps[row], now)
    return steps[:rows], ready[:rows], start[:rows], left[:rows], given_back[:rows]
