"""Staff, beds or machines: servers that follow their shifts, and the patients who wait for them.

`simpy.Resource` has one fixed capacity for all comers, and takes a turn in the schedule for every request and release.
This one takes a turn only while someone waits.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from heapq import heapify, heappop, heappush
from itertools import count
from operator import add
from struct import Struct
from typing import NamedTuple

import numpy as np
import simpy
from simpy.events import NORMAL, URGENT, EventPriority

from flowtwin.arrays import Flags, Floats, Ints
from flowtwin.clock import WEEK
from flowtwin.engine.queue_rule import NOBODY, Hurry, corridor_places, free_group, hurried, next_free, next_served
from flowtwin.engine.routine import Pauses, Routine
from flowtwin.engine.shifts import Rota
from flowtwin.engine.tasks import Need

LAST = EventPriority(NORMAL + 1)
SHIFTS_AHEAD = 2 * WEEK
USAGE_ROW = Struct("5d")  # Rows are kept as bytes, since millions of Python floats would crowd the processor's cache.


@dataclass(frozen=True)
class ServerGroup:
    """Servers that take any case or, if they are reserved, only those that `takes` marks."""

    rota: Rota
    takes: Flags | None = None


@dataclass(slots=True, eq=False)
class Request:
    """A case's claim on a server. While it is `queued`, its `routine` waits for a server of some `group`.

    `on_minutes` and `on_turnaround` are the factors of the hurry that the queue called for at that moment.
    """

    case: int
    need: Need
    routine: Routine
    since: float
    deadline: float
    queued: bool = False
    group: int = NOBODY
    granted: float = math.nan
    on_minutes: float = 1.0
    on_turnaround: float = 1.0


class Usage(NamedTuple):
    """A row for each request that is over. One that gave up has no `granted`, and left the queue at `ended`.

    For the others, `ended` is when the server came free again.
    """

    case: Ints
    group: Ints
    requested: Floats
    granted: Floats
    ended: Floats


class Resource:
    def __init__(
        self,
        env: simpy.Environment,
        name: str,
        groups: Sequence[ServerGroup],
        hurry: Hurry | None = None,
        corridor: Sequence[int] = (),
    ) -> None:
        """`corridor` is as in `corridor_places`."""
        self.env = env
        self.name = name
        self.groups = groups
        self.hurry = hurry
        self.corridor = corridor
        self.waiting = 0
        self._line_of, self._groups_of = _lines(groups)
        self._lines: list[list[tuple[float, int, Request]]] = [[] for _ in self._groups_of]
        self._deadlines: list[tuple[float, int, Request]] = []  # Some of them may have been served since.
        self._free_at: list[list[float]] = [[] for _ in groups]
        self._on_duty = [0] * len(groups)
        self._not_held = [0] * len(groups)
        # Until it has begun, the first shift counts only for those who are taken at once.
        self._first_shift = [int(each.rota.shifts(env.now, env.now + 1).servers[0]) for each in groups]
        self._tickets = count()
        self._alarm = math.inf
        self._usage = bytearray()
        for group in range(len(groups)):
            routine = Routine(env)
            routine.pauses = self._follow_shifts(routine, group)
            routine.go_on()

    def serve_at_once(self, case: int, needs: Sequence[Need], now: float, minutes: float) -> bool:
        """`take` and `release` in one, if nobody waits and a task needs only one free server while it lasts."""
        if self.waiting or len(needs) > 1 or needs[0].until is not None:
            return False
        groups = self._groups_of[self._line_of[case] if self._line_of else 0]
        group = free_group(groups, self._free_at, self._not_held, now)
        if group == NOBODY:
            return False
        free_at = now + max(minutes + needs[0].turnaround, 0.0)
        self._usage += USAGE_ROW.pack(case, group, now, now, free_at)
        heappush(self._free_at[group], free_at)
        return True

    def take(self, request: Request) -> None:
        """Take a server, or join the queue until the deadline."""
        now = request.since
        line = self._line_of[request.case] if self._line_of else 0
        groups = self._groups_of[line]
        if request.need.at_once:
            servers = list(map(add, self._not_held, self._first_shift))
            group = free_group(groups, self._free_at, servers, now)
            self._grant(request, groups[-1] if group == NOBODY else group, now)
        elif not self.waiting and (group := free_group(groups, self._free_at, self._not_held, now)) != NOBODY:
            self._grant(request, group, now)
        else:
            self._queue(request, line, now - request.need.credit)

    def release(self, request: Request, free_at: float) -> None:
        """Give a server back. It is free from `free_at`, which may lie ahead."""
        self._usage += USAGE_ROW.pack(request.case, request.group, request.since, request.granted, free_at)
        self._not_held[request.group] += 1
        heappush(self._free_at[request.group], free_at)
        if self.waiting and free_at < self._alarm:
            self._wake_at(free_at)

    def withdraw(self, request: Request) -> None:
        """Leave the queue, if still in it."""
        if not request.queued:
            return
        for line in self._lines:
            line[:] = [entry for entry in line if entry[-1] is not request]
            heapify(line)
        self.waiting -= 1
        self._usage += USAGE_ROW.pack(request.case, NOBODY, request.since, math.nan, self.env.now)
        request.queued = False
        request.routine.go_on_later()

    def occupy(self, minutes: float, group: int = 0) -> None:
        """Keep a server busy with work that began before the clock started."""
        heappush(self._free_at[group], self.env.now + minutes)

    def queued(self) -> Iterator[tuple[Request, Sequence[int]]]:
        """Each request that waits, and the groups that may serve it."""
        for line, groups in zip(self._lines, self._groups_of, strict=True):
            yield from ((entry[-1], groups) for entry in line)

    def usage(self) -> Usage:
        usage = Usage(*np.frombuffer(bytes(self._usage)).reshape(-1, len(Usage._fields)).T)
        return usage._replace(case=usage.case.astype(int), group=usage.group.astype(int))

    def _grant(self, request: Request, group: int, now: float) -> None:
        self._not_held[group] -= 1
        request.group = group
        request.granted = now

    def _queue(self, request: Request, line: int, rank: float) -> None:
        now = request.since
        if self.waiting + 1 in self.corridor:
            self._wake_at(now)
        elif not self._lines[line]:  # Behind others of the same line, the alarm is already set.
            self._wake_at(now if self.waiting else next_free(self._free_at, now))
        request.queued = True
        ticket = next(self._tickets)
        heappush(self._lines[line], (rank, ticket, request))
        self.waiting += 1
        if request.deadline < math.inf:
            heappush(self._deadlines, (request.deadline, ticket, request))
            self._wake_at(request.deadline)

    def _serve_queue(self, now: float) -> None:
        """Each who is served goes on at once, and may give the server back or ask again before the next is chosen."""
        self._alarm = -math.inf  # None is set meanwhile.
        while self.waiting:
            servers = self._not_held
            if self.corridor:
                servers = [*servers[:-1], servers[-1] + corridor_places(self.corridor, self.waiting)]
            line, group = next_served(self._lines, self._groups_of, self._free_at, servers, now)
            if line == NOBODY:
                break
            request = heappop(self._lines[line])[-1]
            self.waiting -= 1
            request.queued = False
            self._grant(request, group, now)
            if self.hurry:
                request.on_minutes, request.on_turnaround = hurried(
                    self.hurry, self.waiting / (sum(self._on_duty) or 1)
                )
            request.routine.go_on()
        deadline = self._lose_the_impatient(now) if self._deadlines else math.inf
        self._alarm = math.inf
        if self.waiting:
            self._wake_at(min(next_free(self._free_at, now), deadline))

    def _lose_the_impatient(self, now: float) -> float:
        """Returns when the next one will give up."""
        while self._deadlines:
            deadline, _, request = self._deadlines[0]
            if request.queued and deadline > now:
                return deadline
            heappop(self._deadlines)
            self.withdraw(request)
        return math.inf

    def _wake_at(self, time: float) -> None:
        if time < self._alarm:
            self._alarm = time
            simpy.Timeout(self.env, max(time - self.env.now, 0.0), time).callbacks.append(self._wake)

    def _wake(self, alarm: simpy.Event) -> None:
        time = alarm.value
        if time == self._alarm:  # Otherwise another alarm has taken its place.
            self._serve_queue(time)

    def _follow_shifts(self, routine: Routine, group: int) -> Pauses:
        """Shifts change before all else of their moment. The first comes last, once those present have queued."""
        env = self.env
        routine.priority = LAST
        while True:
            until = math.floor(env.now) + SHIFTS_AHEAD
            shifts = self.groups[group].rota.shifts(env.now, until)
            for start, servers in zip(shifts.starts.tolist(), shifts.servers.tolist(), strict=True):
                yield max(start - env.now, 0.0)
                routine.priority = URGENT
                self._not_held[group] += servers - self._on_duty[group]
                self._on_duty[group] = servers
                self._first_shift[group] = 0
                if self.waiting:
                    self._wake_at(env.now)
            yield until - env.now


def _lines(groups: Sequence[ServerGroup]) -> tuple[list[int], list[list[int]]]:
    """The line of each case (none if all share one), and the groups of each line. Reserved servers are tried first."""
    reserved = {number: group.takes for number, group in enumerate(groups) if group.takes is not None}
    general = [number for number in range(len(groups)) if number not in reserved]
    if not reserved:
        return [], [general]
    kinds, line_of = np.unique(np.column_stack(list(reserved.values())), axis=0, return_inverse=True)
    numbers = np.array(list(reserved))
    return line_of.ravel().tolist(), [numbers[kind].tolist() + general for kind in kinds]
