"""The staff of one pool in the invented department. It shares no code with the twin's pools, which it checks."""

import heapq
from itertools import count

import numpy as np
import simpy
from simpy.events import ProcessGenerator

from flowtwin.arrays import Floats, Ints
from flowtwin.clock import HOUR

SHIFT = 8 * HOUR


class Team:
    """Numbered staff who take the waiting request with the lowest rank, and finish it even if their shift ends.

    `on_duty` has the staff in each minute, and `pace` the factor on service times in each shift. Both repeat.
    With `overtime`, someone who stays on to finish does not hold up those who are still on duty.
    """

    def __init__(self, env: simpy.Environment, name: str, on_duty: Ints, pace: Floats, overtime: bool) -> None:
        self.env = env
        self.name = name
        self.overtime = overtime
        self.paces = pace.tolist()
        self.staff = 0
        self.busy: set[int | None] = set()
        self.queue: list[tuple[float, int, simpy.Event]] = []
        self.tickets = count()
        env.process(self._follow(on_duty))

    @property
    def pace(self) -> float:
        return self.paces[int(self.env.now // SHIFT) % len(self.paces)]

    def request(self, rank: float) -> simpy.Event:
        """An event whose value is the number of the person who comes."""
        request = self.env.event()
        heapq.heappush(self.queue, (rank, next(self.tickets), request))
        self._dispatch()
        return request

    def cancel(self, request: simpy.Event) -> None:
        self.queue = [entry for entry in self.queue if entry[2] is not request]
        heapq.heapify(self.queue)

    def release(self, request: simpy.Event, after_minutes: float) -> None:
        self.env.timeout(after_minutes).callbacks.append(lambda _: self._free(request.value))

    def take_breaks(self, times: Floats, minutes: float) -> ProcessGenerator:
        """At each time, the next person to be free goes off for a while."""
        for time in times.tolist():
            yield self.env.timeout(max(time - self.env.now, 0))
            self.request(-np.inf).callbacks.append(lambda request: self.release(request, minutes))

    def _free(self, person: int | None) -> None:
        self.busy.remove(person)
        self._dispatch()

    def _dispatch(self) -> None:
        while self.queue and (self.overtime or len(self.busy) < self.staff):
            person = next((person for person in range(1, self.staff + 1) if person not in self.busy), None)
            if person is None:
                return
            self.busy.add(person)
            heapq.heappop(self.queue)[2].succeed(person)

    def _follow(self, on_duty: Ints) -> ProcessGenerator:
        changes = np.flatnonzero(np.diff(on_duty, prepend=-1))
        levels = on_duty[changes].tolist()
        lengths = np.diff(changes, append=len(on_duty)).tolist()
        while True:
            for staff, minutes in zip(levels, lengths, strict=True):
                self.staff = staff
                self._dispatch()
                yield self.env.timeout(minutes)
