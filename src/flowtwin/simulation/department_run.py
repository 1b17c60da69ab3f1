"""Sets the engine up for one replication, admits its patients, and says when it is over."""

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np
import simpy
from simpy.events import ProcessGenerator

from flowtwin.arrays import Floats
from flowtwin.arrivals import Patients
from flowtwin.clock import HOUR
from flowtwin.engine.patient_flow import Ask, DurationRule, PatientFlow
from flowtwin.engine.tasks import Plan
from flowtwin.scenarios.window import Window
from flowtwin.selection import meets
from flowtwin.simulation.deadline import Deadline
from flowtwin.simulation.demand import Period
from flowtwin.simulation.inflow import excess_inflow
from flowtwin.simulation.model import Model
from flowtwin.simulation.replication import Replication
from flowtwin.simulation.resources import build_resources
from flowtwin.state.timetable import WorkClock

# A replication is stopped when this many are present, or this many times the most that the log ever held.
EXPLODED_CENSUS = 3000
EXPLODED_FACTOR = 20
LEAST_INFLOW_FACTOR = 0.3

# Hears how many replications' worth of work is done.
UnderWay = Callable[[float], None]
# A factor, and whether it holds at a moment and for each case.
_DurationChange = tuple[float, Callable[[float], bool], list[bool]]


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
        resources = build_resources(self.env, model, replication, patients.attributes)
        self.flow = PatientFlow(self.env, resources, _duration_rules(model, replication, patients), ask)
        self.over = False
        self.exploded = False
        self.env.process(self._admit(plans))
        self.env.process(self._close())

    @property
    def progress(self) -> float:
        """The share of it that is done, short of all."""
        return min((self.env.now - self.period.start) / (self.period.scored_until - self.period.start), 0.99)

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
        """Patients are followed to their end. A forecast needs only the scored ones, and only until they are seen."""
        present = np.fromiter(self.flow.visits, int)
        if not self.period.until_seen:
            return bool((self.patients.wall[present] < self.period.scored_until).any())
        present = present[self.scored[present]]
        completed = self.flow.completions()
        is_seen = np.isin(self.model.activities, self.model.options.seen)
        return bool(is_seen.any() and not np.isin(present, completed.case[is_seen[completed.activity]]).all())


def _duration_rules(model: Model, replication: Replication, patients: Patients) -> list[DurationRule | None]:
    """What the moment does to each activity's planned minutes."""
    rules: list[DurationRule | None] = []
    for activity, scale in enumerate(replication.minutes_factors(model).tolist()):
        changes = [
            (
                rule.factor,
                _holding(rule.window, replication.demand.period),
                meets(rule.where, patients.attributes).tolist(),
            )
            for rule in replication.conditions.duration_rules.get(model.activities[activity], ())
        ]
        clock = model.work_clocks.get(activity)
        rule = _boarding_minutes if model.activities[activity] in model.timetable.wards else _minutes_at
        rules.append(partial(rule, scale, changes, clock) if changes or clock or scale != 1 else None)
    if (response := model.corrections.inflow_response) is not None:
        excess = _excess_met(model, replication, patients)
        for activity in np.flatnonzero(response[:-1]).tolist():
            factors = np.maximum(1 + response[activity] * excess, LEAST_INFLOW_FACTOR).tolist()
            rules[activity] = partial(_after_inflow, factors, rules[activity])
    if deadline := model.corrections.deadline:
        for activity in np.flatnonzero(np.isin(model.activities, deadline.endings)).tolist():
            rules[activity] = partial(_by_deadline, deadline, patients.wall.tolist(), rules[activity])
    return rules


def _by_deadline(
    deadline: Deadline, arrival: list[float], rule: DurationRule | None, case: int, ready: float, minutes: float
) -> float:
    so_far = ready - arrival[case]
    planned = rule(case, ready, minutes) if rule else minutes
    return max(deadline.stay(so_far + planned) - so_far, 0.0) if planned else 0.0


def _excess_met(model: Model, replication: Replication, patients: Patients) -> Floats:
    """By each patient on arrival. A forecast goes on from the real arrivals."""
    period = replication.demand.period
    came = patients.wall
    known_since = period.start
    if (snapshot := replication.snapshot) is not None:
        came = np.sort(np.append(snapshot.recent_arrivals, came[len(snapshot) :]))
        known_since = min(snapshot.complete_since, period.start)
    return excess_inflow(model.arrivals, came, (known_since, period.last_arrival), patients.wall)


def _after_inflow(factors: list[float], rule: DurationRule | None, case: int, ready: float, minutes: float) -> float:
    minutes *= factors[case]
    return rule(case, ready, minutes) if rule else minutes


def _holding(window: Window, period: Period) -> Callable[[float], bool]:
    return (lambda wall: wall >= period.opens and window.holds_at(wall)) if period.is_real else window.holds_at


def _minutes_at(
    scale: float, changes: list[_DurationChange], clock: WorkClock | None, case: int, ready: float, minutes: float
) -> float:
    """A scenario changes the clock only. Fed a faster lab, the policy would see a different kind of patient."""
    minutes *= scale
    for factor, holds_at, cases in changes:
        if cases[case] and holds_at(ready):
            minutes *= factor
    return clock.after(ready, minutes) if clock else minutes


def _boarding_minutes(
    scale: float, changes: list[_DurationChange], clock: WorkClock | None, case: int, ready: float, minutes: float
) -> float:
    """A factor is on the time that passes, so that "boarding halved" halves it, at whatever hour it begins."""
    assert clock
    return _minutes_at(scale, changes, None, case, ready, clock.after(ready, minutes))
