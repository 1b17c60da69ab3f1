"""The visit, written once: a patient's way through their plan.

A patient takes a turn in SimPy's schedule only where others matter: to ask for a server, to give back a bed, or to
ask the policy. What lies between is a sum of minutes, so a patient's own time may run ahead of the clock.
"""

import math
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, field
from itertools import repeat
from struct import Struct
from typing import NamedTuple

import numpy as np
import simpy
from simpy.events import ProcessGenerator

from flowtwin.arrays import Floats, Ints
from flowtwin.clock import DAY
from flowtwin.engine.deadlock import check_for_deadlock
from flowtwin.engine.queue_rule import NOBODY
from flowtwin.engine.resource import Request, Resource
from flowtwin.engine.routine import WAIT, Pauses, Routine
from flowtwin.engine.tasks import NO_ACTIVITY, UNDECIDED, Branch, Plan, Task
from flowtwin.engine.visit import Visit

# From the case, the moment at which a task is ready and its planned minutes, to the minutes that it takes then.
DurationRule = Callable[[int, float, float], float]
# Whether a case has another task. If so, its routine waits and is given that task as its answer.
Ask = Callable[[int, Routine], bool]

COMPLETION_ROW = Struct("4d")


class Completions(NamedTuple):
    """A row for each task that was completed, by case and then by time. One with no needs has no `start`."""

    case: Ints
    activity: Ints
    start: Floats
    done: Floats


@dataclass
class PatientFlow:
    """`duration_rules` has an entry for each activity: None where planned minutes hold as they are.

    `visits` are those whose end is not yet known. `departures` has the others, by case.
    """

    env: simpy.Environment
    resources: Sequence[Resource]
    duration_rules: Sequence[DurationRule | None]
    ask: Ask | None = None
    visits: dict[int, Visit] = field(default_factory=dict)
    departures: dict[int, float] = field(default_factory=dict)
    _completed: bytearray = field(default_factory=bytearray)

    def __post_init__(self) -> None:
        self.env.process(self._watch())

    def admit(self, case: int, arrival: float, plan: Plan) -> None:
        """Begin a visit, now or later."""
        visit = self.visits[case] = Visit(case, plan.releasing, len(plan.first), arrival)
        for branch in plan.first:
            self._begin(visit, branch, arrival)

    def _begin(self, visit: Visit, branch: Branch, ready: float) -> None:
        routine = Routine(self.env)
        routine.pauses = self._follow(routine, visit, branch, ready)
        if ready > self.env.now:
            routine.go_on()  # It will pause before it does anything that others can see.
        else:
            routine.go_on_later()

    def _follow(self, routine: Routine, visit: Visit, branch: Branch, ready: float) -> Pauses:
        """The patient's day, or one of the parts of it that run side by side."""
        case = visit.case
        rules = self.duration_rules
        record = self._completed.extend
        row = COMPLETION_ROW.pack
        done_at = [ready]
        for task in branch.tasks:
            needs = task.needs
            if task.delay:
                rule = rules[task.activity]
                ready += rule(case, ready, task.delay) if rule else task.delay
            latest = ready
            if needs or task is UNDECIDED:
                if (ahead := ready - self.env.now) > 0:
                    yield ahead
                if visit.gave_up:
                    return
                if task is UNDECIDED:
                    if not (self.ask and self.ask(case, routine)):
                        break
                    yield WAIT
                    task = routine.answer
                    needs = task.needs
                    if task.after is not None:  # It needs nothing, and has been running beside the last one.
                        ready = max(done_at[1 + position] for position in (-1, *task.after))
            rule = rules[task.activity]
            minutes = rule(case, ready, task.minutes) if rule else task.minutes
            if not needs:
                start = math.nan
                done = ready + minutes
            elif not visit.requests and self.resources[needs[0].resource].serve_at_once(case, needs, ready, minutes):
                start = ready
                done = ready + minutes
            else:
                start, done = yield from self._be_served(routine, visit, task, ready, minutes)
                if visit.gave_up:
                    return
            record(row(case, task.activity, start, done))
            if task.activity in visit.releasing:
                yield self._until(done)
                self._give_back(visit, task.activity)
            done_at.append(done)
            ready = done if done > latest else latest
        for follower, joined in visit.finish(branch, ready):
            self._begin(visit, follower, joined)
        if not (branch.followers or visit.branches or visit.gave_up):
            if visit.requests:
                yield self._until(visit.latest)
                self._give_back(visit)
            self._depart(visit, visit.latest)

    def _be_served(
        self, routine: Routine, visit: Visit, task: Task, ready: float, minutes: float
    ) -> Generator[None, None, tuple[float, float]]:
        """Wait for each need in turn, keeping those already met. Returns when the task starts and when it is done."""
        start = ready
        for_this_task = []
        for need in task.needs:
            if visit.requests and (kept := visit.kept(need.resource)):
                if need.until is not None:
                    kept.need = need
                continue
            request = Request(visit.case, need, routine, start, start + need.patience)
            self.resources[need.resource].take(request, task.activity)
            visit.requests.append(request)
            if request.queued:
                yield WAIT
                if request.group == NOBODY and not visit.gave_up:
                    self._give_up(visit, task)
                if visit.gave_up:
                    return math.nan, math.nan
                start = max(start, request.granted)
            minutes *= request.on_minutes
            if need.until is None:
                for_this_task.append(request)
        done = start + minutes
        for request in for_this_task:
            visit.requests.remove(request)
            turnaround = request.need.turnaround * request.on_turnaround
            self.resources[request.need.resource].release(request, max(done + turnaround, start))
        return start, done

    def _give_back(self, visit: Visit, activity: int | None = None) -> None:
        """Release the servers that are kept until this activity, or all of them."""
        for request in [request for request in visit.requests if request.group != NOBODY]:
            need = request.need
            if activity is None or (need.until and activity in need.until):
                # Staff who were only waiting for a colleague have nothing to clear up.
                turnaround = 0.0 if need.until is None else need.turnaround
                visit.requests.remove(request)
                self.resources[need.resource].release(request, self.env.now + turnaround)

    def _give_up(self, visit: Visit, task: Task) -> None:
        """The whole visit ends. Staff who have begun another of its tasks stay busy with it."""
        visit.gave_up = True
        for request in visit.requests:
            self.resources[request.need.resource].withdraw(request)
        self._give_back(visit)
        self._completed += COMPLETION_ROW.pack(visit.case, task.leaving, math.nan, self.env.now)
        self._depart(visit, self.env.now)

    def _depart(self, visit: Visit, time: float) -> None:
        del self.visits[visit.case]
        self.departures[visit.case] = time

    def _until(self, time: float) -> float:
        return max(time - self.env.now, 0.0)

    def _watch(self) -> ProcessGenerator:
        while True:
            yield self.env.timeout(DAY)
            self.check()

    def check(self) -> None:
        """Raise a `SimulationError` if some patients can never be served."""
        check_for_deadlock(self.resources, self.visits)

    def completions(self) -> Completions:
        """So far. Tasks that were under way when their patient gave up are not among them, nor any of no activity."""
        rows = np.frombuffer(bytes(self._completed)).reshape(-1, len(Completions._fields))
        case, activity, start, done = rows[np.argsort(rows[:, 0], kind="stable")].T
        case = case.astype(int)
        in_time = done <= self.departure_times(case.max(initial=0) + 1)[case]
        kept = np.flatnonzero(in_time & (activity != NO_ACTIVITY))
        if ((np.diff(done) < 0) & (np.diff(case) == 0)).any():
            kept = kept[np.lexsort((done[kept], case[kept]))]
        return Completions(case[kept], activity[kept].astype(int), start[kept], done[kept])

    def departure_times(self, cases: int) -> Floats:
        """Of the cases that are numbered below `cases`. Infinity where it is not known."""
        return np.fromiter(map(self.departures.get, range(cases), repeat(math.inf)), float)
