"""With a roster the policy sees no census, so plans are drawn in bulk, and all scenarios of a replication share them.

The policy does see the hour. It is told the one at which the patient would enter each task after the usual waits.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from flowtwin.arrays import Floats, Ints
from flowtwin.arrivals import Patients
from flowtwin.engine.tasks import Plan, Task
from flowtwin.simulation.decided import Decided
from flowtwin.simulation.decisions import Decider, Decisions, draw_paces
from flowtwin.simulation.model import Model
from flowtwin.simulation.needs import PlannedTasks, as_tasks, set_side_by_side
from flowtwin.simulation.real_patients import KeptVisits, RealPatients
from flowtwin.simulation.replication import Replication
from flowtwin.simulation.under_way import tasks_under_way
from flowtwin.state.attributes import attribute_features
from flowtwin.state.features import ACTIVITY

CASES_AT_ONCE = 2048
LATE_CASES_AT_ONCE = 256  # of those who come only to keep the last scored ones company


class Planner:
    """The plans of one replication, by patient key. With `shared`, it keeps them for the next scenario."""

    def __init__(self, model: Model, replication: Replication, shared: bool) -> None:
        self.model = model
        self.replication = replication
        self.shared = shared
        self._paces = draw_paces(model, [replication])
        self._plans: dict[int, Plan] = {}
        self._usual_wait = np.zeros(len(model.activities) + 1)
        for queue in model.queues:
            waiting = (name for name in queue.activities if name in model.waiting_activities)
            self._usual_wait[list(map(model.activities.index, waiting))] += np.nan_to_num(queue.usual_wait)

    def plans(self, patients: Patients) -> Iterator[Plan]:
        """In order, each drawn shortly before it is needed."""
        snapshot = self.replication.snapshot
        present = len(snapshot) if snapshot else 0
        if present:
            yield from self._of_those_present(patients)
        scored = max(present, int(np.searchsorted(patients.wall, self.replication.demand.period.scored_until)))
        edges = [*range(present, scored, CASES_AT_ONCE), *range(scored, len(patients), LATE_CASES_AT_ONCE)]
        for first, last in pairwise([*edges, len(patients)]):
            keys = patients.key[first:last].tolist()
            new = first + np.flatnonzero([key not in self._plans for key in keys])
            if len(new):
                self._draw(patients, new)
            yield from map(self._plans.__getitem__ if self.shared else self._plans.pop, keys)

    def _draw(self, patients: Patients, rows: Ints) -> None:
        attributes = patients.attributes.iloc[rows]
        features = attribute_features(self.model.encoder.attributes, attributes)
        keys = patients.key[rows]
        decided = self.replication.decided
        if decided and decided.has(keys):
            planned = PlannedTasks.recalled(decided, keys)
        else:
            planned = self.decide(patients, rows, features)
        tasks = as_tasks(self.model, planned, attributes, features)
        self._plans.update(zip(keys.tolist(), map(self._plan, tasks), strict=True))

    def decide(self, patients: Patients, rows: Ints, features: Floats) -> PlannedTasks:
        """The whole visits of some patients, who have these attribute features."""
        decider = self._decider(patients.key[rows], features)
        everyone = np.arange(len(rows))
        decider.take_slots(everyone)
        real = (patients.visits, patients.visit[rows]) if isinstance(patients, RealPatients) else None
        return self._decide_all(decider, everyone, patients.wall[rows], real)

    def _of_those_present(self, patients: Patients) -> list[Plan]:
        """Each finishes the task that is under way, and goes on as any visit does."""
        snapshot = self.replication.snapshot
        assert snapshot
        keys = patients.key[: len(snapshot)]
        if keys[0] not in self._plans:
            features = attribute_features(self.model.encoder.attributes, snapshot.attributes)
            decider = self._decider(keys, features)
            decider.resume(np.arange(len(keys)), snapshot.entries, snapshot.memory)
            going_on = np.flatnonzero(snapshot.entries[:, ACTIVITY] != decider.end)
            wait_left = np.maximum(self._usual_wait[snapshot.activity] - snapshot.waited, 0) * ~snapshot.in_service
            done = self._after(snapshot.activity, snapshot.now + wait_left, snapshot.minutes_left)
            later = as_tasks(self.model, self._decide_all(decider, going_on, done), snapshot.attributes, features)
            for key, first, rest in zip(keys.tolist(), tasks_under_way(self.model, snapshot, keys), later, strict=True):
                self._plans[key] = self._plan(first + rest)
        return [self._plans[key] for key in keys.tolist()]

    def _plan(self, tasks: list[Task]) -> Plan:
        if self.model.parallel:
            set_side_by_side(self.model, tasks)
        return Plan.of(tasks)

    def _decider(self, keys: Ints, features: Floats) -> Decider:
        return Decider(self.model, keys, features, np.zeros(len(keys)), self._paces)

    def _decide_all(
        self, decider: Decider, patients: Ints, begin: Floats, real: tuple[KeptVisits, Ints] | None = None
    ) -> PlannedTasks:
        """The first task of each of these patients, then the second of those who have one, and so on.

        `real` patients have their visits, and each one's number among them.
        """
        clock = begin[patients]
        rounds: list[tuple[Ints, Decisions]] = []
        variant = self.replication.variant or 0
        while len(patients):
            kept = real[0].step(real[1][patients], len(rounds) - 1, decider.end, variant) if real else None
            decided = decider.decide(patients, clock, kept)
            rounds.append((patients, decided))
            clock = self._after(decided.activity, clock + self._usual_wait[decided.activity], decided.minutes)
            going_on = decided.following != decider.end
            patients = patients[going_on]
            clock = clock[going_on]
        planned = PlannedTasks.by_patient(rounds, decider.end)
        return planned.of_real_patients(*real) if real else planned

    def _after(self, activity: Ints, start: Floats, minutes: Floats) -> Floats:
        """When tasks are done that start then, if no scenario changes them."""
        done = start + minutes
        for number, clock in self.model.work_clocks.items():
            for row in np.flatnonzero(activity == number).tolist():
                done[row] = start[row] + clock.after(start[row], minutes[row])
        return done


def decide_ahead(model: Model, replication: Replication) -> Decided:
    """For all who come until the scored period is over, and for the first of those who keep them company."""
    planner = Planner(replication.varied(model), replication, shared=False)
    patients = replication.patients(planner.model)
    scored = np.searchsorted(patients.wall, replication.demand.period.scored_until)
    by_key = np.argsort(patients.key[: scored + LATE_CASES_AT_ONCE])
    parts = []
    for rows in np.array_split(by_key, len(by_key) // CASES_AT_ONCE + 1):
        planned = planner.decide(
            patients, rows, attribute_features(model.encoder.attributes, patients.attributes.iloc[rows])
        )
        counts = np.bincount(planned.patient, minlength=len(rows))
        parts.append((counts, planned.activity, planned.key, planned.minutes, planned.level))
    counts, *columns = map(np.concatenate, zip(*parts, strict=True))
    return Decided(patients.key[by_key], np.append(0, np.cumsum(counts)), *columns)
