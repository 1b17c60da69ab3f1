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
        self.minutes, self.turnaround, self.rank = minutes, turnaround, rank
        super().__init__(pool)
        if patience < math.inf and not self.triggered:
            simpy.Timeout(self.env, patience).callbacks.append(self._give_up)

    def begin(self, minutes: float) -> None:
        # Like a Timeout, it is triggered now and processed later.
        self._ok, self._value = True, self.env.now
        self.env.schedule(self, delay=minutes)

    def _give_up(self, _: simpy.Event) -> None:
        if not self.triggered:
            self.cancel()
            self.succeed(None)


class Line(list[Request]):
    """Waiting requests, lowest rank first. Equal ranks keep their order."""

    def append(self, request: Request) -> None:
        insort(self, request, key=RANK)


class Pool(BaseResource[Request, Get]):
    """Staff who go off shift finish their step, and nobody starts while as many are busy as are on duty."""

    PutQueue = Line

    def __init__(self, env: simpy.Environment, staff: PoolRoster, hurry: Hurry) -> None:
        super().__init__(env, 0)
        self.hurry, self.busy = hurry, 0
        env.process(self._follow(staff))

    def _follow(self, staff: PoolRoster) -> Generator[simpy.Event, None, None]:
        env = self._env
        while True:
            until = math.floor(env.now) + SHIFTS_AHEAD
            shifts = staff.shifts(env.now, until)
            for start, servers in zip(shifts.starts.tolist(), shifts.servers.tolist(), strict=True):
                if start > env.now:
                    yield env.timeout(start - env.now)
                self._capacity = servers
                self._trigger_put(None)
            yield env.timeout(until - env.now)

    def _do_put(self, request: Request) -> bool:
        if self.busy >= self._capacity:
            return False
        minutes = request.minutes
        if self.hurry.most:
            minutes *= self.hurry.factor((len(self.put_queue) - 1) / self._capacity)
        request.begin(minutes)
        self.occupy(minutes + request.turnaround)
        return True

    def occupy(self, minutes: float) -> None:
        """Take a server for so long."""
        self.busy += 1
        simpy.Timeout(self._env, minutes).callbacks.append(self._release)

    def _release(self, _: simpy.Event) -> None:
        self.busy -= 1
        if self.put_queue:
            self._trigger_put(None)
