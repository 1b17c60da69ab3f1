"""A pool of staff as a SimPy resource that follows its shifts.

`simpy.Resource` refuses a capacity of zero and wakes nobody when its capacity rises, so this builds on its base.
"""

import math
from bisect import insort
from collections.abc import Generator
from operator import attrgetter

import simpy
from simpy.resources.base import BaseResource, Get, Put

from flowtwin.clock import WEEK
from flowtwin.staffing.queues import Hurry
from flowtwin.staffing.roster import PoolRoster

RANK = attrgetter("rank")
SHIFTS_AHEAD = 2 * WEEK


class Request(Put["Pool"]):
    """A step that needs a server. It fires when the step is done, with its start; or with None if the case gave up."""

    def __init__(self, pool: "Pool", minutes: float, turnaround: float, rank: float, patience: float) -> None:
        simpy.Event.__init__(self, pool.env)
        self.resource, self.minutes, self.turnaround, self.rank = pool, minutes, turnaround, rank
        if not pool.admit(self) and patience < math.inf:
            simpy.Timeout(self.env, patience).callbacks.append(self._give_up)

    def begin(self, minutes: float) -> None:
        # Like a Timeout, it is triggered now and processed later.
        self._ok, self._value = True, self.env.now
        self.env.schedule(self, delay=minutes)

    def _give_up(self, _: simpy.Event) -> None:
        if not self.triggered:
            self.cancel()
            self.succeed(None)


class Pool(BaseResource[Request, Get]):
    """Staff who go off shift finish their step, and nobody starts while as many are busy as are on duty."""

    def __init__(self, env: simpy.Environment, staff: PoolRoster, hurry: Hurry) -> None:
        super().__init__(env, 0)
        self.env, self.hurry, self.busy = env, hurry, 0
        env.process(self._follow(staff))

    def _follow(self, staff: PoolRoster) -> Generator[simpy.Event, None, None]:
        env = self.env
        while True:
            until = math.floor(env.now) + SHIFTS_AHEAD
            shifts = staff.shifts(env.now, until)
            for start, servers in zip(shifts.starts.tolist(), shifts.servers.tolist(), strict=True):
                if start > env.now:
                    yield env.timeout(start - env.now)
                self._capacity = servers
                self._serve_queue()
            yield env.timeout(until - env.now)

    def admit(self, request: Request) -> bool:
        """Start it if a server is free, or else queue it: lowest rank first, and equal ranks in their order."""
        if self.busy < self._capacity:
            self._start(request)
            return True
        insort(self.put_queue, request, key=RANK)
        return False

    def occupy(self, minutes: float) -> None:
        """Take a server for so long."""
        self.busy += 1
        simpy.Timeout(self.env, minutes).callbacks.append(self._release)

    def _start(self, request: Request) -> None:
        minutes = request.minutes
        if self.put_queue and self.hurry.most:
            minutes *= self.hurry.factor(len(self.put_queue) / self._capacity)
        request.begin(minutes)
        self.occupy(minutes + request.turnaround)

    def _release(self, _: simpy.Event) -> None:
        self.busy -= 1
        self._serve_queue()

    def _serve_queue(self) -> None:
        while self.put_queue and self.busy < self._capacity:
            self._start(self.put_queue.pop(0))
