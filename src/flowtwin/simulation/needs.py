"""From what a policy decided to the engine's tasks: the pools that each needs, its rank there, and its patience."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pandas as pd

from flowtwin.arrays import Flags, Floats, Ints
from flowtwin.engine.tasks import NO_ACTIVITY, Need, Task
from flowtwin.engine.visit_replay import LAST_STEP
from flowtwin.selection import meets_any
from flowtwin.simulation import chance
from flowtwin.simulation.decided import Decided
from flowtwin.simulation.decisions import Decisions
from flowtwin.simulation.model import Model
from flowtwin.simulation.ordering import awaited
from flowtwin.simulation.real_patients import KeptVisits, KeptWaits
from flowtwin.staffing.contacts import Contacts, share_out
from flowtwin.staffing.queues import Queue


@dataclass(frozen=True)
class PlannedTasks:
    """A row for each task, by `patient` and then in order. `waited` is how long it has been in its queue already."""

    patient: Ints
    activity: Ints
    key: Ints
    minutes: Floats
    level: Floats
    waited: Floats
    kept: KeptWaits | None = None

    @classmethod
    def by_patient(cls, rounds: Sequence[tuple[Ints, Decisions]], start_step: int) -> "PlannedTasks":
        """From the decisions for some patients at a time. The virtual start step is no task."""
        nothing = np.empty(0, dtype=np.int64)
        columns = [
            (nothing, nothing, nothing, np.empty(0), np.empty(0)),
            *((patients, *decided[:4]) for patients, decided in rounds),
        ]
        patient, activity, key, minutes, level = map(np.concatenate, zip(*columns, strict=True))
        rows = np.flatnonzero(activity != start_step)
        rows = rows[np.argsort(patient[rows], kind="stable")]
        return cls(patient[rows], activity[rows], key[rows], minutes[rows], level[rows], np.zeros(len(rows)))

    @classmethod
    def recalled(cls, decided: Decided, keys: Ints) -> "PlannedTasks":
        patient, rows = decided.tasks_of(keys)
        columns = (column[rows] for column in (decided.activity, decided.task_key, decided.minutes, decided.level))
        activity, key, minutes, level = columns
        return cls(patient, activity, key, minutes, level, np.zeros(len(rows)))

    def of_real_patients(self, visits: KeptVisits, visit: Ints) -> "PlannedTasks":
        position = np.arange(len(self.patient)) - np.searchsorted(self.patient, self.patient)
        return replace(self, kept=visits.waits(visit[self.patient], position))


def as_tasks(model: Model, planned: PlannedTasks, attributes: pd.DataFrame, features: Floats) -> list[list[Task]]:
    """The tasks of each patient. `attributes` and their `features` have a row for each."""
    tasks = list(map(Task, planned.activity.tolist(), planned.minutes.tolist()))
    for resource, queue in enumerate(model.queues):
        activity = pd.Index(queue.activities).get_indexer(model.activities)[planned.activity]
        is_exempt = meets_any(queue.at_once, attributes)
        rows = np.flatnonzero((activity >= 0) & ~(is_exempt & queue.apart)[planned.patient])
        overrun = np.zeros(len(rows))
        if queue.work:
            elsewhere = np.isin(model.activities, model.pooled_activities)[planned.activity] & (activity < 0)
            contacts = _contacts(model, queue, planned, activity, elsewhere, features, tasks)
            rows = np.flatnonzero(contacts.served)
            overrun = contacts.overrun[rows]
        patient = planned.patient[rows]
        purpose = chance.TURNAROUND + chance.PURPOSES * model.place_in_task(queue)
        turnaround = queue.turnaround.draw(chance.uniforms(planned.key[rows], purpose)) + overrun
        credit = queue.credit_minutes(features)[activity[rows], patient] + planned.waited[rows]
        at_once = is_exempt[patient] | (planned.kept.begun[rows] if planned.kept else False)
        patience, leaving = _patience(model, queue, planned, rows, attributes)
        held_until = queue.roster.held_until
        until = None if held_until is None else frozenset(map(model.activities.index, held_until))
        columns = (column.tolist() for column in (rows, turnaround, credit, at_once, patience, leaving))
        for row, own_turnaround, own_credit, is_at_once, own_patience, leaves_as in zip(*columns, strict=True):
            task = tasks[row]
            task.needs += (Need(resource, own_turnaround, own_credit, until, is_at_once, own_patience),)
            if leaves_as != NO_ACTIVITY:
                task.leaving = leaves_as
    bounds = np.searchsorted(planned.patient, np.arange(len(features) + 1)).tolist()
    by_patient = [tasks[first:last] for first, last in pairwise(bounds)]
    if any(queue.work and model.place_in_task(queue) for queue in model.queues):
        return [[part for task in own for part in _bed_first(task)] for own in by_patient]
    return by_patient


def _bed_first(task: Task) -> tuple[Task, ...]:
    """What passes before the staff are asked for passes in the bed."""
    beds = tuple(need for need in task.needs if need.until is not None)
    if not (beds and task.delay):
        return (task,)
    return Task(NO_ACTIVITY, 0.0, beds, task.leaving), replace(task, needs=task.needs[len(beds) :])


def set_side_by_side(model: Model, tasks: list[Task]) -> None:
    """Of one whole visit."""
    activities = [task.activity for task in tasks]
    for position, task in enumerate(tasks):
        if task.activity in model.parallel or (position and activities[position - 1] in model.parallel):
            task.after = awaited(activities[:position], task.activity, model.beside)


def _contacts(
    model: Model,
    queue: Queue,
    planned: PlannedTasks,
    activity: Ints,
    elsewhere: Flags,
    features: Floats,
    tasks: list[Task],
) -> Contacts:
    """Gives the tasks of a pool its hidden work. That is no part of the minutes of a task that queues `elsewhere`."""
    assert queue.work
    own = activity >= 0
    is_start = own & np.isin(queue.activities, model.options.starts)[activity]
    level = np.where(is_start, planned.level, chance.uniforms(planned.key, chance.WORK_SHARE))
    work = np.where(own, queue.work.draw(activity, features, planned.patient, level), 0.0)
    releasing = [name for each in model.queues for name in each.roster.held_until or ()]
    ends_hold = (np.diff(planned.patient, append=-1) != 0) | np.isin(model.activities, releasing)[planned.activity]
    following = np.where(ends_hold | np.roll(elsewhere, -1), LAST_STEP, np.arange(len(own)) + 1)
    contacts = share_out(planned.minutes, work, is_start, following, own)
    # A bed is given back at the stamp, so such work keeps only the staff busy.
    outlasting = is_start & ends_hold
    contacts.overrun[outlasting] = work[outlasting]
    contacts.minutes[outlasting] = 0.0
    for row in np.flatnonzero(own).tolist():
        tasks[row].delay = contacts.delay.item(row)
        tasks[row].minutes = contacts.minutes.item(row)
    for row in np.flatnonzero(is_start & ~ends_hold).tolist():
        for after in _directly_after(model, planned, row):
            if not (own[after] or elsewhere[after]):
                tasks[after].minutes = max(tasks[after].minutes - tasks[row].minutes, 0.0)
    return contacts


def _directly_after(model: Model, planned: PlannedTasks, row: int) -> range:
    """The next task, and those that run beside it."""
    end = row + 2
    while model.parallel and end < len(planned.patient) and planned.patient[end] == planned.patient[row]:
        if not model.beside[planned.activity[end], planned.activity[row + 1 : end]].all():
            break
        end += 1
    return range(row + 1, end)


def _patience(
    model: Model, queue: Queue, planned: PlannedTasks, rows: Ints, attributes: pd.DataFrame
) -> tuple[Floats, Ints]:
    """For how much longer each of these tasks waits for the pool, and the activity that records its giving up."""
    minutes = np.full(len(rows), np.inf)
    leaving = np.full(len(rows), NO_ACTIVITY)
    for patience in model.patience:
        if patience.is_for(queue):
            own = planned.activity[rows] == model.activities.index(patience.activity)
            waited = planned.waited[rows[own]]
            purpose = chance.PATIENCE + chance.PURPOSES * model.place_in_task(queue)
            uniform = chance.uniforms(planned.key[rows[own]], purpose)
            endured = planned.kept.endured[rows[own]] if planned.kept else waited
            minutes[own] = patience.draw(attributes.iloc[planned.patient[rows[own]]], uniform, endured) - waited
            if planned.kept:
                shown = planned.kept.patience[rows[own]]
                minutes[own] = np.where(np.isnan(shown), minutes[own], shown)
            leaving[own] = model.activities.index(patience.left)
    return np.maximum(minutes, 0.0), leaving
