"""From what a policy decided to the engine's tasks: the pool that each needs, its rank there, and its patience."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from flowtwin.arrays import Floats, Ints
from flowtwin.engine.tasks import Need, Task
from flowtwin.simulation import chance
from flowtwin.simulation.decisions import Decisions
from flowtwin.simulation.model import Model
from flowtwin.simulation.snapshot import Snapshot
from flowtwin.state.attributes import attribute_features


@dataclass(frozen=True)
class PlannedTasks:
    """A row for each task, by `patient` and then in order. `waited` is how long it has been in its queue already."""

    patient: Ints
    activity: Ints
    key: Ints
    minutes: Floats
    waited: Floats

    @classmethod
    def by_patient(cls, rounds: Sequence[tuple[Ints, Decisions]], start_step: int) -> "PlannedTasks":
        """From the decisions for some patients at a time. The virtual start step is no task."""
        nothing = np.empty(0, dtype=np.int64)
        patient = np.concatenate([nothing, *(patients for patients, _ in rounds)])
        activity = np.concatenate([nothing, *(decided.activity for _, decided in rounds)])
        key = np.concatenate([nothing, *(decided.key for _, decided in rounds)])
        minutes = np.concatenate([nothing, *(decided.minutes for _, decided in rounds)])
        rows = np.flatnonzero(activity != start_step)
        rows = rows[np.argsort(patient[rows], kind="stable")]
        return cls(patient[rows], activity[rows], key[rows], minutes[rows], np.zeros(len(rows)))


def as_tasks(model: Model, planned: PlannedTasks, attributes: pd.DataFrame, features: Floats) -> list[list[Task]]:
    """The tasks of each patient. `attributes` and their `features` have a row for each."""
    tasks = list(map(Task, planned.activity.tolist(), planned.minutes.tolist()))
    _add_needs(model, planned, features, tasks)
    _add_patience(model, planned, attributes, tasks)
    bounds = np.searchsorted(planned.patient, np.arange(len(features) + 1)).tolist()
    return [tasks[first:last] for first, last in pairwise(bounds)]


def tasks_under_way(model: Model, snapshot: Snapshot, keys: Ints) -> list[Task]:
    """What is left of the task that each patient is in."""
    planned = PlannedTasks(np.arange(len(keys)), snapshot.activity, keys, snapshot.minutes_left, snapshot.waited)
    features = attribute_features(model.encoder.attributes, snapshot.attributes)
    tasks = [own for (own,) in as_tasks(model, planned, snapshot.attributes, features)]
    for task, in_service in zip(tasks, snapshot.in_service.tolist(), strict=True):
        for need in task.needs:
            need.in_service = in_service
    return tasks


def _add_needs(model: Model, planned: PlannedTasks, features: Floats, tasks: list[Task]) -> None:
    for resource, queue in enumerate(model.queues):
        for name, credit_by_patient in zip(queue.activities, queue.credit_minutes(features), strict=True):
            rows = np.flatnonzero(planned.activity == model.activities.index(name))
            turnarounds = queue.turnaround.draw(chance.uniforms(planned.key[rows], chance.TURNAROUND))
            credits = credit_by_patient[planned.patient[rows]] + planned.waited[rows]
            for row, turnaround, credit in zip(rows.tolist(), turnarounds.tolist(), credits.tolist(), strict=True):
                tasks[row].needs += (Need(resource, turnaround, credit),)


def _add_patience(model: Model, planned: PlannedTasks, attributes: pd.DataFrame, tasks: list[Task]) -> None:
    for patience in model.patience:
        rows = np.flatnonzero(planned.activity == model.activities.index(patience.activity))
        waited = planned.waited[rows]
        uniform = chance.uniforms(planned.key[rows], chance.PATIENCE)
        minutes = patience.draw(attributes.iloc[planned.patient[rows]], uniform, waited) - waited
        leaving = model.activities.index(patience.left)
        for row, minutes_left in zip(rows.tolist(), np.maximum(minutes, 0.0).tolist(), strict=True):
            tasks[row].patience = minutes_left
            tasks[row].leaving = leaving
