"""Steps many replications together.

One decision changes the census that the next one sees, so a single replication cannot be batched. Many can: each
runs to its next decision, and one call of the policy answers them all.
"""

import gc
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from struct import Struct
from typing import Any

import numpy as np

from flowtwin.arrays import Floats
from flowtwin.clock import HOUR, WEEK
from flowtwin.policies.protocol import Observation
from flowtwin.simulation import chance
from flowtwin.simulation.calibration import BAND_EDGES
from flowtwin.simulation.demand import Replication
from flowtwin.simulation.department import Department, Lane
from flowtwin.simulation.live import LiveDepartment
from flowtwin.simulation.memory import Memory
from flowtwin.simulation.model import Model
from flowtwin.simulation.simulated import Simulated, collect
from flowtwin.state.attributes import attribute_features
from flowtwin.state.features import Entry, Observer

PACK = Struct(f"{len(Entry._fields)}d").pack
TURNS_BETWEEN_REPORTS = 4096

UnderWay = Callable[[float], None]


def simulate(
    model: Model, replications: Sequence[Replication], under_way: UnderWay | None = None
) -> Iterator[Simulated]:
    """Run replications that share one period. Each one's result is the same whatever the others are."""
    batch = Lockstep(model, replications)
    with _collector_paused():
        batch.run(under_way)
    return map(collect, batch.departments)


@contextmanager
def _collector_paused() -> Iterator[None]:
    """A running model frees all that it drops, and searching it for cycles would cost a tenth of the time."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


class Lockstep:
    def __init__(self, model: Model, replications: Sequence[Replication]) -> None:
        workings, period = model.workings, replications[0].demand.period
        patients = [replication.patients(workings.arrivals) for replication in replications]
        static = [attribute_features(workings.encoder.attributes, group.attributes) for group in patients]
        first = np.cumsum([0, *map(len, patients)]).tolist()
        self.policy, self.memory = model.policy, Memory(model.policy.memory_size)
        self.observer = Observer(workings.encoder, np.vstack(static), len(replications))
        kind = LiveDepartment if replications[0].present else Department
        self.departments = [
            kind(workings, replication, patients[i], static[i], Lane(i, first[i], self.observer, self.memory))
            for i, replication in enumerate(replications)
        ]
        self.keys = np.concatenate([group.key for group in patients])
        hours = int(period.last_arrival - period.start + WEEK) // HOUR
        calibration, pace = workings.calibration, workings.pace
        paces = np.array([replication.paces(pace, hours) for replication in replications])
        routing = (calibration.weights_by_band, BAND_EDGES)
        timing = (calibration.minutes_factor, pace.group, pace.share, paces, period.start)
        self.draws: tuple[Any, ...] = (np.asarray(model.policy.levels, dtype=float), self.keys, *routing, *timing)

    def run(self, under_way: UnderWay | None = None) -> None:
        running = self.departments
        for turn in count(1):
            if under_way and not turn % TURNS_BETWEEN_REPORTS:
                period, now = running[0].period, running[0].env.now
                under_way(
                    len(self.departments) * min((now - period.start) / (period.scored_until - period.start), 0.99)
                )
            entries = [PACK(*entry) for department in running if (entry := department.next_entry())]
            if len(entries) < len(running):
                running = [department for department in running if department.entry]
            if not running:
                return
            minutes, following = self.decide(np.frombuffer(bytearray().join(entries)).reshape(len(running), -1))
            for department, decision in zip(running, zip(minutes, following, strict=True), strict=True):
                department.resume(decision)

    def decide(self, entries: Floats) -> tuple[list[float], list[int]]:
        activity, slot, seed = chance.addresses(entries, self.keys)
        observation = Observation(activity, self.observer.observe(entries), slot, seed)
        routes, quantiles = self.policy.predict(observation, self.memory.rows)
        minutes, following = chance.decide(entries, routes, quantiles, *self.draws)
        return minutes.tolist(), following.tolist()
