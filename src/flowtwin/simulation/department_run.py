"""Sets the engine up for one replication, admits its patients, and says when it is over."""

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np
import simpy
from simpy.events import ProcessGenerator

from flowtwin.arrivals import Patients
from flowtwin.clock import FIRST_MONDAY, HOUR, WEEK
from flowtwin.engine.patient_flow import Ask, DurationRule, PatientFlow
from flowtwin.engine.resource import Resource, ServerGroup
from flowtwin.engine.shifts import Rota
from flowtwin.engine.tasks import Plan
from flowtwin.selection import meets
from flowtwin.simulation.model import Model
from flowtwin.simulation.replication import Replication
from flowtwin.staffing.time_off import RotaWithTimeOff
from flowtwin.state.timetable import WorkClock

# A replication is stopped when this many are present, or this many times the most that the log ever held.
EXPLODED_CENSUS = 3000
EXPLODED_FACTOR = 20

# Hears how many replications' worth of work is done.
UnderWay = Callable[[float], None]
# A factor, and whether it holds in each minute of the week and for each case.
_DurationChange = tuple[float, list[bool], list[bool]]


class DepartmentRun:
    """`plans` are those of the `patients`, in order. `ask` decides the tasks that they leave open."""

    def __init__(
        self, model: Model, replication: Replication, patients: Patients, plans: Iterable[Plan], ask: Ask | None = None
    ) -> None:
        self.model = model
        self.replication = replication
        self.patients = patients
        self.period = replication.demand.period
        self.scored = (patients.wall >= self.period.scored_from) & (patients.wall < self.period.scored_until)
        self.env = simpy.Environment(self.period.start)
        self.flow = PatientFlow(self.env, self._resources(), _duration_rules(model, replication, patients), ask)
        self.over = False
        self.exploded = False
        self.env.process(self._admit(plans))
        self.env.process(self._close())

    @property
    def progress(self) -> float:
        """The share of it that is done, short of all."""
        return min((self.env.now - self.period.start) / (self.period.scored_until - self.period.start), 0.99)

    def _resources(self) -> list[Resource]:
        roster = self.replication.conditions.roster
        snapshot = self.replication.snapshot
        resources = []
        for number, (queue, pool) in enumerate(zip(self.model.queues, roster.pools if roster else (), strict=True)):
            rota: Rota = pool
            if queue.absence or queue.breaks:
                rota = RotaWithTimeOff(pool, queue.absence, queue.breaks, self.replication.time_off(number))
            hurry = queue.hurry if queue.hurry.most or queue.hurry.put_off else None
            groups = [ServerGroup(rota)]
            if pool.reserved:
                takes = pool.takes(self.patients.attributes)
                groups[:0] = map(ServerGroup, pool.reserved, takes.T)
            resource = Resource(self.env, pool.name, groups, hurry, queue.corridor)
            for minutes in snapshot.turnarounds.get(pool.name, ()) if snapshot else ():
                resource.occupy(minutes, group=-1)
            resources.append(resource)
        return resources

    def _admit(self, plans: Iterable[Plan]) -> ProcessGenerator:
        """An hour's patients at a time, which spares each a turn in the schedule."""
        env = self.env
        flow = self.flow
        most_present = max(EXPLODED_CENSUS, EXPLODED_FACTOR * self.model.observed.census_peak)
        arrivals = np.maximum(self.patients.wall, env.now).tolist()
        for case, (arrival, plan) in enumerate(zip(arrivals, plans, strict=False)):
            if arrival > env.now + HOUR:
                yield env.timeout(arrival - env.now)
            flow.admit(case, arrival, plan)
            if len(flow.visits) >= most_present:
                flow.check()
                self.exploded = self.over = True
                return

    def _close(self) -> ProcessGenerator:
        yield self.env.timeout(self.period.scored_until - self.env.now)
        while self._any_to_follow():
            yield self.env.timeout(HOUR)
        self.over = True

    def _any_to_follow(self) -> bool:
        """Scored patients are followed to their end. A forecast needs them only until they are seen."""
        present = np.fromiter(self.flow.visits, int)
        present = present[self.scored[present]]
        if not self.period.until_seen:
            return len(present) > 0
        completed = self.flow.completions()
        is_seen = np.isin(self.model.activities, self.model.options.seen)
        return bool(is_seen.any() and not np.isin(present, completed.case[is_seen[completed.activity]]).all())


def _duration_rules(model: Model, replication: Replication, patients: Patients) -> list[DurationRule | None]:
    """What the moment does to each activity's planned minutes."""
    rules: list[DurationRule | None] = []
    for activity, scale in enumerate(replication.minutes_factors(model).tolist()):
        changes = [
            (rule.factor, rule.window.tolist(), meets(rule.where, patients.attributes).tolist())
            for rule in replication.conditions.duration_rules.get(model.activities[activity], ())
        ]
        clock = model.work_clocks.get(activity)
        rule = _boarding_minutes if model.activities[activity] in model.timetable.wards else _minutes_at
        rules.append(partial(rule, scale, changes, clock) if changes or clock or scale != 1 else None)
    return rules


def _minutes_at(
    scale: float, changes: list[_DurationChange], clock: WorkClock | None, case: int, ready: float, minutes: float
) -> float:
    """A scenario changes the clock only. Fed a faster lab, the policy would see a different kind of patient."""
    minutes *= scale
    for factor, window, cases in changes:
        if cases[case] and window[int(ready - FIRST_MONDAY) % WEEK]:
            minutes *= factor
    return clock.after(ready, minutes) if clock else minutes


def _boarding_minutes(
    scale: float, changes: list[_DurationChange], clock: WorkClock | None, case: int, ready: float, minutes: float
) -> float:
    """A factor is on the time that passes, so that "boarding halved" halves it, at whatever hour it begins."""
    assert clock
    return _minutes_at(scale, changes, None, case, ready, clock.after(ready, minutes))
