"""One run of one scenario, and the chance that it shares with the other scenarios."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from flowtwin.arrays import Floats
from flowtwin.arrivals import Patients
from flowtwin.clock import DAY
from flowtwin.scenarios import Conditions
from flowtwin.simulation.decided import Decided
from flowtwin.simulation.demand import Demand
from flowtwin.simulation.model import Model
from flowtwin.simulation.pace import Pace
from flowtwin.simulation.snapshot import Snapshot
from flowtwin.staffing.time_off import SHIFT_MINUTES, TimeOffDraws, spread_evenly

ARRIVAL_STREAM, PACE_STREAM, PRESENT_STREAM, SNAPSHOT_STREAM, TIME_OFF_STREAM = range(5)
LOADS = (0.5, 1.5)  # of the usual arrivals. A response that the twin may lack is not extrapolated further.
TIME_OFF_DAYS = 28
TIME_OFF_MONTHS = 13  # of so many days are drawn for each pool, and then repeat


@dataclass(frozen=True)
class Replication:
    """Those with the same `seed` and `number` share their patients, their draws and their `snapshot`.

    `variant` is the number of one of the model's, or None for the model as it was fitted. The policy is not asked
    again about the patients for whom it has `decided`.
    """

    conditions: Conditions
    demand: Demand
    seed: int
    number: int
    snapshot: Snapshot | None = None
    variant: int | None = None
    decided: Decided | None = None

    @property
    def chance(self) -> tuple[int, int]:
        return self.seed, self.number

    @property
    def plans_key(self) -> tuple[int, int, int]:
        """Those in which this is the same share their patients' plans."""
        return *self.chance, -1 if self.variant is None else self.variant

    def varied(self, model: Model) -> Model:
        return model if self.variant is None else model.with_habits(model.variants[self.variant].pools)

    def minutes_factors(self, model: Model) -> Floats:
        """Those of its variant, on each activity."""
        if self.variant is None:
            return np.ones(len(model.activities))
        variant = model.variants[self.variant]
        period = self.demand.period
        load = 1.0
        if self.conditions.arrival_rules and variant.load_response.any():
            load = model.arrivals.mean_factor(self.conditions.arrival_factor, period.scored_from, period.scored_until)
        return variant.minutes * np.clip(load, *LOADS) ** variant.load_response

    def patients(self, model: Model) -> Patients:
        """Those who are present at the start, if any, and then those who come."""
        conditions = self.conditions
        if self.variant is not None:
            conditions = conditions.with_arrivals_times(model.variants[self.variant].arrivals)
        coming = self.demand.patients(model.arrivals, conditions, (*self.chance, ARRIVAL_STREAM))
        if not (self.snapshot and len(self.snapshot)):
            return coming
        keys = np.random.default_rng([*self.chance, PRESENT_STREAM]).integers(2**62, size=len(self.snapshot))
        attributes = pd.concat([self.snapshot.attributes, coming.attributes], ignore_index=True)
        return Patients(np.append(self.snapshot.arrival, coming.wall), attributes, np.append(keys, coming.key))

    def time_off(self, pool: int) -> TimeOffDraws:
        """Absences at one time of day are spread evenly within four weeks.

        Each run then has its share of short nights, whose number would otherwise be much of the noise.
        """
        rng = np.random.default_rng([*self.chance, TIME_OFF_STREAM, pool])
        shifts = spread_evenly((TIME_OFF_MONTHS, TIME_OFF_DAYS, DAY // SHIFT_MINUTES), rng)
        return TimeOffDraws.around(shifts, rng)

    def paces(self, pace: Pace, hours: int) -> Floats:
        rng = np.random.default_rng([*self.chance, PACE_STREAM])
        return pace.draw(hours, rng, self.snapshot.pace if self.snapshot else None)
