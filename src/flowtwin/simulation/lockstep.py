"""Without a roster the policy is asked live, and many replications are stepped together.

One decision changes the census that the next one sees, so a single replication cannot be batched. Many can: each
runs to its next decision, and one call of the policy answers them all.
"""

from collections.abc import Iterator, Sequence
from itertools import chain, count, repeat

import numpy as np

from flowtwin.arrivals import Patients
from flowtwin.engine.routine import Routine
from flowtwin.engine.tasks import UNDECIDED, Branch, Plan, Task
from flowtwin.simulation.decisions import Decider, draw_paces
from flowtwin.simulation.department_run import DepartmentRun, UnderWay
from flowtwin.simulation.model import Model
from flowtwin.simulation.ordering import awaited
from flowtwin.simulation.replication import Replication
from flowtwin.simulation.under_way import tasks_under_way
from flowtwin.state.attributes import attribute_features
from flowtwin.state.features import ACTIVITY, SINCE, SOURCE

TURNS_BETWEEN_REPORTS = 4096
OPEN_PLAN = Plan((Branch(repeat(UNDECIDED)),))


class Lane:
    """One replication among those that are stepped together. Its patients are the decider's from `first` on.

    `asking` is the one who waits for an answer. `goes_on` has those present, and whether each has another task.
    """

    def __init__(self, decider: Decider, number: int, first: int, replication: Replication, patients: Patients) -> None:
        self.decider = decider
        self.first = first
        self.asking: int | None = None
        self.goes_on: dict[int, bool] = {}
        self._so_far: dict[int, list[int]] = {}
        plans = chain(self._resume(number, replication, patients), repeat(OPEN_PLAN))
        self.run = DepartmentRun(decider.model, replication, patients, plans, self._ask)
        self._routine = Routine(self.run.env)

    def next_asking(self) -> int | None:
        """Run until a patient enters a task, or the replication is over."""
        run = self.run
        step = run.env.step
        while self.asking is None and not run.over:
            step()
        return self.asking

    def answer(self, patient: int, activity: int, minutes: float, following: int) -> None:
        """After the virtual start step, the same patient asks again."""
        end = self.decider.end
        self.goes_on[patient] = following != end
        if activity != end:
            self.asking = None
            self._routine.answer = task = Task(activity, minutes)
            if self.decider.model.parallel:
                earlier = self._so_far.setdefault(patient, [])
                task.after = awaited(earlier, activity, self.decider.model.beside)
                earlier.append(activity)
            self._routine.go_on()

    def _ask(self, case: int, routine: Routine) -> bool:
        patient = self.first + case
        if patient not in self.goes_on:
            self.decider.take_slot(patient)
        elif not self.goes_on[patient]:
            del self.goes_on[patient]
            self._so_far.pop(patient, None)
            self.decider.depart(patient, self.run.env.now)
            return False
        self.asking = patient
        self._routine = routine
        return True

    def _resume(self, lane: int, replication: Replication, patients: Patients) -> list[Plan]:
        """The plans of those who are present at the start: the task under way, and then whatever is decided."""
        snapshot = replication.snapshot
        decider = self.decider
        if snapshot is None:
            return []
        entries = snapshot.entries
        present = self.first + np.arange(len(snapshot))
        decider.resume(present, entries, snapshot.memory)
        decider.observer.fill(
            lane, snapshot.now, entries[:, SOURCE].astype(int), entries[:, SINCE], snapshot.recent_arrivals
        )
        self.goes_on = dict(zip(present.tolist(), (entries[:, ACTIVITY] != decider.end).tolist(), strict=True))
        self._so_far = dict(zip(present.tolist(), snapshot.activity[:, None].tolist(), strict=True))
        under_way = tasks_under_way(decider.model, snapshot, patients.key[: len(snapshot)])
        return [Plan((Branch(chain(tasks, repeat(UNDECIDED))),)) for tasks in under_way]


def run_together(
    model: Model, replications: Sequence[Replication], under_way: UnderWay | None
) -> Iterator[DepartmentRun]:
    patients = [replication.patients(model) for replication in replications]
    sizes = [len(group) for group in patients]
    decider = Decider(
        model,
        keys=np.concatenate([group.key for group in patients]),
        attribute_features=np.vstack([attribute_features(model.encoder.attributes, p.attributes) for p in patients]),
        lane=np.repeat(np.arange(len(sizes)), sizes),
        paces=draw_paces(model, replications),
    )
    lanes = []
    for number, replication in enumerate(replications):
        lanes.append(Lane(decider, number, sum(sizes[:number]), replication, patients[number]))
    running = lanes
    for turn in count(1):
        running = [lane for lane in running if lane.next_asking() is not None]
        if not running:
            break
        _answer(decider, running)
        if under_way and not turn % TURNS_BETWEEN_REPORTS:
            under_way(len(lanes) * running[0].run.progress)
    return (lane.run for lane in lanes)


def _answer(decider: Decider, lanes: Sequence[Lane]) -> None:
    patients = [lane.asking for lane in lanes if lane.asking is not None]
    decided = decider.decide(np.array(patients), np.array([lane.run.env.now for lane in lanes]))
    answers = zip(
        patients, decided.activity.tolist(), decided.minutes.tolist(), decided.following.tolist(), strict=True
    )
    for lane, answer in zip(lanes, answers, strict=True):
        lane.answer(*answer)
