"""One replication as a SimPy model. It knows nothing of policies: it runs until a case needs a decision."""

import math
from array import array
from collections.abc import Generator
from dataclasses import dataclass
from typing import Any

import simpy

from flowtwin.arrays import Floats
from flowtwin.arrivals import Patients
from flowtwin.clock import FIRST_MONDAY, WEEK
from flowtwin.errors import SimulationError
from flowtwin.simulation.demand import Replication
from flowtwin.simulation.memory import Memory
from flowtwin.simulation.model import Workings
from flowtwin.simulation.present import Place
from flowtwin.simulation.stations import stations
from flowtwin.state.census import NOWHERE
from flowtwin.state.features import Observer

Process = Generator[simpy.Event, Any, None]

# A replication is stopped when this many are present, or this many times the most that the log ever held.
EXPLODED_CENSUS, EXPLODED_FACTOR = 3000, 20
ENDLESS_STEPS, ENDLESS_FACTOR = 1000, 20
RECORD = ("case", "activity", "start", "done", "wanted")  # `wanted` differs from `activity` for a case that gave up


class Decision(simpy.Event):
    """What a case waits for as it enters a step. No time passes, so it is answered without a turn in the schedule."""

    def answer(self, value: tuple[float, int]) -> None:
        self._ok, self._value = True, value
        self.callbacks.pop()(self)


@dataclass(frozen=True)
class Lane:
    """A department's place among those that are stepped together."""

    number: int
    first_case: int
    observer: Observer
    memory: Memory


class Department:
    def __init__(
        self, workings: Workings, replication: Replication, patients: Patients, static: Floats, lane: Lane
    ) -> None:
        self.workings, self.replication, self.patients, self.lane = workings, replication, patients, lane
        self.period = replication.demand.period
        self.env = simpy.Environment(self.period.start)
        self.end = len(workings.encoder.activities)
        self.most_steps = max(ENDLESS_STEPS, ENDLESS_FACTOR * workings.experience.longest_trace)
        self.stations = stations(self.env, workings, replication, patients, static)
        self.factors = self._duration_factors()
        self.clocks = list(map(workings.timetable.clock, workings.encoder.activities))
        self.records = array("d")
        self.departures = [math.inf] * len(patients)
        self.present = self.scored_present = 0
        self.exploded = self.over = self.closing = False
        self.entry: tuple[float, ...] | None = None
        self.decision = Decision(self.env)
        self.env.process(self.admit())
        self.env.process(self.close())

    def next_entry(self) -> tuple[float, ...] | None:
        """Run until a case enters a step."""
        step = self.env.step
        while self.entry is None and not self.over:
            step()
        return self.entry

    def resume(self, decision: tuple[float, int]) -> None:
        """Give the case that is entering a step its minutes and its next activity."""
        self.entry = None
        self.decision.answer(decision)

    def admit(self) -> Process:
        most_present = max(EXPLODED_CENSUS, EXPLODED_FACTOR * self.workings.experience.census_peak)
        first = len(self.replication.present.ongoing) if self.replication.present else 0
        for case, arrival in enumerate(self.patients.wall[first:].tolist(), first):
            yield simpy.Timeout(self.env, max(arrival - self.env.now, 0.0))
            scored = self.period.scored_from <= arrival < self.period.scored_until
            self.present, self.scored_present = self.present + 1, self.scored_present + scored
            place = Place(0, self.end, self.end, NOWHERE, self.env.now, 0.0, 0.0)
            self.env.process(self.visit(case, scored, self.lane.memory.take(), place))
            if self.present >= most_present:
                self.exploded = self.over = True

    def close(self) -> Process:
        """The replication is over once the scored period has passed and all its cases have gone."""
        yield self.env.timeout(self.period.scored_until - self.env.now)
        self.closing, self.over = True, not self.scored_present

    def visit(self, case: int, scored: bool, slot: int, place: Place) -> Process:
        """The patient's day: from the virtual start step, through each step that the policy chooses, to the end."""
        env, end, who = self.env, self.end, (self.lane.number, self.lane.first_case + case, slot)
        first_step, activity, group, source, since, minutes, elapsed = place
        for step in range(first_step, self.most_steps):
            if activity == end and step:
                return self.depart(case, slot, scored, source, since)
            ready = env.now
            # The fields of `Entry`, as a plain tuple, which is made several times faster.
            self.entry = (*who, step, activity, ready, ready, minutes, elapsed, source, since, group)
            minutes, following = yield self.decision
            if step == 0:
                minutes = 0.0
            elif station := self.stations[activity]:
                start = yield station.request(case, ready, self.scaled(activity, minutes))
                if start is None:
                    self.records.extend((case, station.left, math.nan, env.now, activity))
                    following = end
                else:
                    self.records.extend((case, activity, start, env.now, activity))
            else:
                if minutes:
                    yield simpy.Timeout(env, self.sojourn(activity, minutes))
                self.records.extend((case, activity, math.nan, env.now, activity))
            source, since, group, activity, elapsed = group, ready, activity, following, elapsed + minutes
        raise SimulationError(
            f'In "{self.replication.conditions.name}", a case had not ended after {self.most_steps:,} steps, and was '
            f'at "{self.workings.encoder.activities[activity]}". The policy has learned a loop with no way out: '
            "name the last activities with --end, and fit again."
        )

    def depart(self, case: int, slot: int, scored: bool, source: int, since: float) -> None:
        self.lane.observer.depart(self.lane.number, self.env.now, source, since)
        self.lane.memory.give_back(slot)
        self.departures[case] = self.env.now
        self.present, self.scored_present = self.present - 1, self.scored_present - scored
        self.over = self.closing and not self.scored_present

    def scaled(self, activity: int, minutes: float) -> float:
        """A scenario changes the clock only. Fed a faster lab, the policy would see a different kind of patient."""
        factors = self.factors[activity]
        return minutes if factors is None else minutes * factors.item(int(self.env.now - FIRST_MONDAY) % WEEK)

    def sojourn(self, activity: int, minutes: float) -> float:
        clock, minutes = self.clocks[activity], self.scaled(activity, minutes)
        return minutes if clock is None else clock.after(self.env.now, minutes)

    def _duration_factors(self) -> list[Floats | None]:
        table = self.replication.conditions.duration_factors
        return [None] * self.end if table is None else [row if (row != 1).any() else None for row in table]
