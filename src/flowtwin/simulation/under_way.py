"""The plans of those who are present when a forecast starts."""

from operator import add

import numpy as np

from flowtwin.arrays import Ints
from flowtwin.engine.tasks import NO_ACTIVITY, Need, Task
from flowtwin.selection import meets_any
from flowtwin.simulation import chance
from flowtwin.simulation.model import Model
from flowtwin.simulation.needs import PlannedTasks, as_tasks
from flowtwin.simulation.snapshot import Snapshot
from flowtwin.state.attributes import attribute_features


def tasks_under_way(model: Model, snapshot: Snapshot, keys: Ints) -> list[list[Task]]:
    """What is left of the task that each patient is in, after a task that leaves no trace for each bed they have."""
    level = chance.uniforms(keys, chance.RADIUS)
    patient = np.arange(len(keys))
    planned = PlannedTasks(patient, snapshot.activity, keys, snapshot.minutes_left, level, snapshot.waited)
    features = attribute_features(model.encoder.attributes, snapshot.attributes)
    tasks = as_tasks(model, planned, snapshot.attributes, features)
    for own, in_service in zip(tasks, snapshot.in_service.tolist(), strict=True):
        for need in own[-1].needs:
            need.at_once |= in_service and not model.queues[need.resource].work
    return list(map(add, _beds_kept(model, snapshot, keys), tasks))


def _beds_kept(model: Model, snapshot: Snapshot, keys: Ints) -> list[list[Task]]:
    tasks: list[list[Task]] = [[] for _ in keys]
    for resource, queue in enumerate(model.queues):
        apart = meets_any(queue.at_once, snapshot.attributes) & queue.apart
        patients = np.flatnonzero(snapshot.in_bed.get(queue.name, False) & ~apart)
        until = frozenset(map(model.activities.index, queue.roster.held_until or ()))
        cleaning = queue.turnaround.draw(chance.uniforms(keys[patients], chance.TURNAROUND))
        for patient, minutes in zip(patients.tolist(), cleaning.tolist(), strict=True):
            tasks[patient].append(Task(NO_ACTIVITY, 0.0, (Need(resource, minutes, until=until, at_once=True),)))
    return tasks
