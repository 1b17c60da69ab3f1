"""The staff or beds of one pool in the invented department. It shares no code with the twin's, which it checks."""

from bisect import insort
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import simpy
from simpy.events import ProcessGenerator

from flowtwin.arrays import Floats, Ints
from flowtwin.clock import HOUR

SHIFT = 8 * HOUR
GENERAL = 0  # The group that takes anyone. Reserved groups follow it.


class Member(NamedTuple):
    group: int
    number: int


class Call(simpy.Event):
    """A request for a member of one of `groups`, which are tried in order. It succeeds when `member` comes."""

    member: Member

    def __init__(self, env: simpy.Environment, rank: float, groups: Sequence[int]) -> None:
        super().__init__(env)
        self.asked = env.now
        self.rank = rank
        self.groups = groups


class Team:
    """Numbered staff who take the waiting request with the lowest rank, and finish it even if their shift ends.

    `on_duty` has each group's staff in each minute, and `pace` the factor on service times in each shift. Both repeat.
    With `overtime`, someone who stays on to finish does not hold up those who are still on duty.
    """

    def __init__(self, env: simpy.Environment, name: str, on_duty: Ints, pace: Floats, overtime: bool) -> None:
        self.env = env
        self.name = name
        self.overtime = overtime
        self.paces = pace.tolist()
        self.staff = [0] * len(on_duty)
        self.busy: list[set[int]] = [set() for _ in on_duty]
        self.queue: list[Call] = []
        env.process(self._follow(on_duty))

    @property
    def pace(self) -> float:
        return self.paces[int(self.env.now // SHIFT) % len(self.paces)]

    def name_of(self, member: Member) -> str:
        reserved = "" if member.group == GENERAL else f" reserved {member.group}:"
        return f"{self.name}{reserved} {member.number}"

    def request(self, rank: float, reserved: Sequence[int] = ()) -> Call:
        """The `reserved` groups are tried first."""
        request = Call(self.env, rank, (*reserved, GENERAL))
        insort(self.queue, request, key=lambda waiting: waiting.rank)
        self._dispatch()
        return request

    def cancel(self, request: Call) -> None:
        self.queue.remove(request)

    def release(self, request: Call, after_minutes: float) -> None:
        self.env.timeout(after_minutes).callbacks.append(lambda _: self._free(request.member))

    def take_breaks(self, times: Floats, minutes: float) -> ProcessGenerator:
        """At each time, the next person of the general group to be free goes off for a while."""
        for time in times.tolist():
            yield self.env.timeout(max(time - self.env.now, 0))
            self._take_break(minutes)

    def _take_break(self, minutes: float) -> None:
        request = self.request(-np.inf)
        request.callbacks.append(lambda _: self.release(request, minutes))

    def _free(self, member: Member) -> None:
        self.busy[member.group].remove(member.number)
        self._dispatch()

    def _dispatch(self) -> None:
        place = 0
        while place < len(self.queue) and any(map(self._idle, range(len(self.staff)))):
            member = next(filter(None, map(self._idle, self.queue[place].groups)), None)
            if member is None:
                place += 1
                continue
            self.busy[member.group].add(member.number)
            request = self.queue.pop(place)
            request.member = member
            request.succeed()

    def _idle(self, group: int) -> Member | None:
        busy = self.busy[group]
        if len(busy) >= self.staff[group] and not self.overtime:
            return None
        return next((Member(group, number) for number in range(1, self.staff[group] + 1) if number not in busy), None)

    def _follow(self, on_duty: Ints) -> ProcessGenerator:
        changes = np.flatnonzero(np.diff(on_duty, prepend=-1).any(axis=0))
        levels = on_duty[:, changes].T.tolist()
        lengths = np.diff(changes, append=on_duty.shape[1]).tolist()
        while True:
            for staff, minutes in zip(levels, lengths, strict=True):
                self.staff = staff
                self._dispatch()
                yield self.env.timeout(minutes)
