"""Sets the engine up for one replication, admits its patients, and says when it is over."""

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np
import simpy
from simpy.events import ProcessGenerator

from flowtwin.arrays import Floats
from flowtwin.arrivals import Patients
from flowtwin.clock import FIRST_MONDAY, HOUR, WEEK
from flowtwin.engine.patient_flow import Ask, DurationRule, PatientFlow
from flowtwin.engine.resource import Resource, ServerGroup
from flowtwin.engine.shifts import Rota
from flowtwin.engine.tasks import Plan
from flowtwin.simulation.model import Model
from flowtwin.simulation.replication import Replication
from flowtwin.staffing.time_off import RotaWithTimeOff
from flowtwin.state.timetable import WorkClock

# A replication is stopped when this many are present, or this many times the most that the log ever held.
EXPLODED_CENSUS = 3000
EXPLODED_FACTOR = 20

# Hears how many replications' worth of work is done.
UnderWay = Callable[[float], None]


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
        self.flow = PatientFlow(self.env, self._resources(), _duration_rules(model, replication), ask)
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
            resource = Resource(self.env, pool.name, [ServerGroup(rota)], hurry)
            for minutes in snapshot.turnarounds.get(pool.name, ()) if snapshot else ():
                resource.occupy(minutes)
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


def _duration_rules(model: Model, replication: Replication) -> list[DurationRule | None]:
    """What the moment does to each activity's planned minutes."""
    table = replication.conditions.duration_factors
    rules: list[DurationRule | None] = []
    for activity, scale in enumerate(replication.minutes_factors(model).tolist()):
        factors = table[activity] if table is not None and (table[activity] != 1).any() else None
        clock = model.work_clocks.get(activity)
        changed = factors is not None or clock or scale != 1
        rules.append(partial(_minutes_at, scale, factors, clock) if changed else None)
    return rules


def _minutes_at(scale: float, factors: Floats | None, clock: WorkClock | None, ready: float, minutes: float) -> float:
    """A scenario changes the clock only. Fed a faster lab, the policy would see a different kind of patient."""
    minutes *= scale
    if factors is not None:
        minutes *= factors.item(int(ready - FIRST_MONDAY) % WEEK)
    return clock.after(ready, minutes) if clock else minutes
