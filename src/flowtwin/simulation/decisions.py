"""Asks the policy about patients who enter a task, and draws its minutes and what follows. In bulk and live alike."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from flowtwin.arrays import Floats, Ints
from flowtwin.clock import HOUR, WEEK
from flowtwin.compiled import compiled
from flowtwin.errors import SimulationError
from flowtwin.policies.protocol import Observation
from flowtwin.simulation import chance
from flowtwin.simulation.chance import Paces
from flowtwin.simulation.corrections import BAND_EDGES
from flowtwin.simulation.model import Model
from flowtwin.simulation.real_patients import DRAWN, KeptStep
from flowtwin.simulation.recalibration import KNOTS, Recalibration
from flowtwin.simulation.replication import Replication
from flowtwin.state.census import NOWHERE
from flowtwin.state.features import (
    ACTIVITY,
    CASE,
    ELAPSED,
    LANE,
    NOW,
    PREVIOUS,
    SINCE,
    SLOT,
    SOURCE,
    STEP,
    TARGET,
    WALL,
    Entry,
    Observer,
)

# A visit is endless after this many steps, or this many times the longest that the log holds.
ENDLESS_STEPS = 1000
ENDLESS_FACTOR = 20
FIRST_SLOTS = 64


class Decisions(NamedTuple):
    """For each patient, the task that they enter, the `key` of its draws, and the activity `following` it.

    `level` is where its minutes lie in their distribution.
    """

    activity: Ints
    key: Ints
    minutes: Floats
    level: Floats
    following: Ints


class _Tables(NamedTuple):
    """What turns a policy's prediction into a draw."""

    levels: Floats
    route_weights: Floats
    minutes_factor: Floats
    elapsed_edges: Floats
    elapsed_weights: Floats
    recalibration_edges: Floats
    recalibrated_levels: Floats


def draw_paces(model: Model, replications: Sequence[Replication]) -> Paces:
    period = replications[0].demand.period
    hours = int(period.last_arrival - period.start + WEEK) // HOUR
    paths = np.array([replication.paces(model.pace, hours) for replication in replications])
    return Paces(model.pace.group, model.pace.share, paths, period.start)


class Decider:
    """Knows where each of some patients stands. `entries` has the `Entry` with which each will enter their next task.

    While a patient is present they have a slot: a row of the policy's memory, and of the counts of their activities.
    Slots are used again, so they grow with the crowd and not with the days.
    """

    def __init__(self, model: Model, keys: Ints, attribute_features: Floats, lane: Ints, paces: Paces) -> None:
        self.model = model
        self.keys = keys
        self.paces = paces
        self.observer = Observer(model.encoder, attribute_features, len(paces.paths))
        self.end = len(model.activities)
        self.most_steps = max(ENDLESS_STEPS, ENDLESS_FACTOR * model.observed.longest_trace)
        self.entries = np.zeros((len(keys), len(Entry._fields)))
        self.entries[:, LANE] = lane
        self.entries[:, CASE] = np.arange(len(keys))
        self.entries[:, [ACTIVITY, TARGET]] = self.end  # the virtual start step
        self.entries[:, SOURCE] = NOWHERE
        self.memory = np.zeros((0, model.policy.memory_size), dtype=np.float32)
        self._occurrences = np.zeros((0, self.end + 1), dtype=np.int64)
        self._free_slots: list[int] = []
        levels = np.asarray(model.policy.levels, dtype=float)
        corrections = model.corrections
        recalibration = corrections.recalibration or Recalibration.none(self.end + 1)
        self._tables = _Tables(
            levels,
            corrections.weights_by_band,
            corrections.minutes_factor,
            *corrections.by_elapsed,
            recalibration.edges,
            recalibration.levels,
        )

    def take_slot(self, patient: int) -> None:
        if not self._free_slots:
            self._free_slots = self._more_slots(max(len(self.memory), FIRST_SLOTS)).tolist()
        slot = self._free_slots.pop()
        self.memory[slot] = 0.0
        self._occurrences[slot] = 0
        self.entries[patient, SLOT] = slot

    def take_slots(self, patients: Ints) -> None:
        self.entries[patients, SLOT] = self._more_slots(len(patients))

    def resume(self, patients: Ints, entries: Floats, memory: Floats) -> None:
        """Take up visits that began before the clock started."""
        self.entries[patients, STEP:] = entries[:, STEP:]
        self.take_slots(patients)
        self.memory[self.entries[patients, SLOT].astype(int)] = memory

    def decide(self, patients: Ints, now: Floats, kept: KeptStep | None = None) -> Decisions:
        """What is `kept` of real patients takes the place of the draws."""
        entries, observed, key = _enter(self.entries, patients, now, self.keys, self._occurrences)
        activity, slot, seed = observed
        observation = Observation(activity, self.observer.observe(entries), slot, seed)
        routes, quantiles = self.model.policy.predict(observation, self.memory)
        minutes, level, following = _draw(entries, key, routes, quantiles, self._tables, self.paces)
        if kept:
            minutes = np.where(np.isnan(kept.minutes), minutes, kept.minutes)
            following = np.where(kept.following == DRAWN, following, kept.following)
        if _move_on(self.entries, patients, minutes, following) > self.most_steps:
            raise SimulationError(
                f"A case had not ended after {self.most_steps:,} steps, and was at "
                f'"{self.model.activities[activity[np.argmax(entries[:, STEP])]]}". The policy has learned a loop with '
                "no way out: name the last activities with --end, and fit again."
            )
        return Decisions(activity, key, minutes, level, following)

    def depart(self, patient: int, now: float) -> None:
        entry = self.entries[patient].tolist()
        self.observer.depart(int(entry[LANE]), now, int(entry[SOURCE]), entry[SINCE])
        self._free_slots.append(int(entry[SLOT]))

    def _more_slots(self, count: int) -> Ints:
        slots = len(self.memory) + np.arange(count)
        self.memory = np.pad(self.memory, ((0, count), (0, 0)))
        self._occurrences = np.pad(self._occurrences, ((0, count), (0, 0)))
        return slots


@compiled
def _enter(
    table: Floats, patients: Ints, now: Floats, keys: Ints, occurrences: Ints
) -> tuple[Floats, tuple[Ints, Ints, Ints], Ints]:
    """The patients' entries, what the policy is told beside their features, and the key of each task."""
    entries = np.empty((len(patients), table.shape[1]))
    activity = np.empty(len(patients), np.int64)
    slot = np.empty(len(patients), np.int64)
    seed = np.empty(len(patients), np.int64)
    key = np.empty(len(patients), np.int64)
    for row, patient in enumerate(patients):
        entry = table[patient]
        entry[NOW] = entry[WALL] = now[row]
        if entry[STEP] == 0:
            entry[SINCE] = now[row]
        for column in range(len(entry)):
            entries[row, column] = entry[column]
        activity[row] = entry[ACTIVITY]
        slot[row] = entry[SLOT]
        so_far = occurrences[slot[row]]
        key[row] = chance.task_key(keys[patient], activity[row], so_far[activity[row]])
        seed[row] = chance.bits(key[row], chance.POLICY)
        so_far[activity[row]] += 1
    return entries, (activity, slot, seed), key


@compiled
def _draw(
    entries: Floats, key: Ints, routes: Floats, quantiles: Floats, tables: _Tables, paces: Paces
) -> tuple[Floats, Floats, Ints]:
    minutes = np.zeros(len(entries))
    levels = np.empty(len(entries))
    following = np.empty(len(entries), np.int64)
    weights = np.empty(routes.shape[1])
    for row, entry in enumerate(entries):
        activity = int(entry[ACTIVITY])
        levels[row] = chance.duration_level(key[row], activity, int(entry[LANE]), entry[WALL], paces)
        so_far = np.searchsorted(tables.recalibration_edges, entry[ELAPSED])
        level = chance.interpolate(levels[row], KNOTS, tables.recalibrated_levels[activity, so_far])
        if entry[STEP] > 0:
            minutes[row] = tables.minutes_factor[activity] * chance.interpolate(level, tables.levels, quantiles[row])
        if not 0 <= minutes[row] < np.inf:
            raise ValueError("The policy predicted a duration that is negative or not a number.")
        by_level = tables.route_weights[activity, np.searchsorted(BAND_EDGES, level)]
        elapsed = entry[ELAPSED] + minutes[row]
        by_elapsed = tables.elapsed_weights[np.searchsorted(tables.elapsed_edges, elapsed)]
        for route in range(len(weights)):
            weights[route] = by_level[route] * (by_elapsed[route] if elapsed > 0 else 1.0)
        following[row] = chance.choose(routes[row], weights, chance.uniform(key[row], chance.ROUTE))
    return minutes, levels, following


@compiled
def _move_on(table: Floats, patients: Ints, minutes: Floats, following: Ints) -> int:
    """Make each patient's entry that of their next task. Returns the most steps that any has taken."""
    most_steps = 0
    for row, patient in enumerate(patients):
        entry = table[patient]
        entry[STEP] += 1
        entry[SOURCE] = entry[TARGET]
        entry[SINCE] = entry[NOW]
        entry[TARGET] = entry[ACTIVITY]
        entry[ACTIVITY] = following[row]
        entry[PREVIOUS] = minutes[row]
        entry[ELAPSED] += minutes[row]
        most_steps = max(most_steps, int(entry[STEP]))
    return most_steps
