"""One run of one scenario, and the chance that it shares with the other scenarios."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from flowtwin.arrays import Floats
from flowtwin.arrivals import ArrivalProcess, Patients
from flowtwin.scenarios import Conditions
from flowtwin.simulation.demand import Demand
from flowtwin.simulation.pace import Pace
from flowtwin.simulation.snapshot import Snapshot

ARRIVAL_STREAM, PACE_STREAM, PRESENT_STREAM, SNAPSHOT_STREAM = range(4)


@dataclass(frozen=True)
class Replication:
    """Those with the same `seed` and `number` share their patients, their plans and their `snapshot`."""

    conditions: Conditions
    demand: Demand
    seed: int
    number: int
    snapshot: Snapshot | None = None

    @property
    def chance(self) -> tuple[int, int]:
        return self.seed, self.number

    def patients(self, arrivals: ArrivalProcess) -> Patients:
        """Those who are present at the start, if any, and then those who come."""
        coming = self.demand.patients(arrivals, self.conditions, (*self.chance, ARRIVAL_STREAM))
        if not (self.snapshot and len(self.snapshot)):
            return coming
        keys = np.random.default_rng([*self.chance, PRESENT_STREAM]).integers(2**62, size=len(self.snapshot))
        attributes = pd.concat([self.snapshot.attributes, coming.attributes], ignore_index=True)
        return Patients(np.append(self.snapshot.arrival, coming.wall), attributes, np.append(keys, coming.key))

    def paces(self, pace: Pace, hours: int) -> Floats:
        rng = np.random.default_rng([*self.chance, PACE_STREAM])
        return pace.draw(hours, rng, self.snapshot.pace if self.snapshot else None)
