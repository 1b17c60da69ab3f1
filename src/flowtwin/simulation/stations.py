"""The pooled activities of one replication, with what was drawn for each patient at each."""

import math
from array import array
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import simpy

from flowtwin.arrays import Floats
from flowtwin.arrivals import Patients
from flowtwin.simulation import chance
from flowtwin.simulation.demand import Replication
from flowtwin.simulation.model import Workings
from flowtwin.simulation.pool import Pool, Request
from flowtwin.state.census import NOWHERE


class Station(NamedTuple):
    """`left` is the activity that records giving up here."""

    pool: Pool
    turnaround: Sequence[float]
    credit: Sequence[float]
    patience: Sequence[float]
    left: int

    def request(self, case: int, ready: float, minutes: float) -> Request:
        return Request(self.pool, minutes, self.turnaround[case], ready - self.credit[case], self.patience[case])


def stations(
    env: simpy.Environment, workings: Workings, replication: Replication, patients: Patients, static: Floats
) -> list[Station | None]:
    """For each activity, its station, or None if no pool serves it."""
    activities, staffing, roster = workings.encoder.activities, workings.staffing, replication.conditions.roster
    found: list[Station | None] = [None] * len(activities)
    if staffing is None or roster is None:
        return found
    limits = {patience.activity: patience for patience in staffing.patience}
    for queue, staff in zip(staffing.queues, roster.pools, strict=True):
        pool = Pool(env, staff, queue.hurry)
        for name, credit in zip(queue.roster.activities, queue.credit_minutes(static), strict=True):
            number, patience, left = activities.index(name), np.full(len(patients), math.inf), NOWHERE
            turnaround = queue.turnaround.draw(chance.uniforms(patients.key, number, chance.TURNAROUND))
            if limit := limits.get(name):
                uniform, waited = chance.uniforms(patients.key, number, chance.PATIENCE), np.zeros(len(patients))
                for case, step in enumerate(replication.present.ongoing if replication.present else ()):
                    waited[case] = (env.now - step.ready) * (step.place.activity == number)
                patience = np.maximum(limit.draw(patients.attributes, uniform, waited) - waited, 0.0)
                left = activities.index(limit.left)
            found[number] = Station(pool, *(array("d", v.tobytes()) for v in (turnaround, credit, patience)), left)  # type: ignore[call-arg,arg-type]
    return found
