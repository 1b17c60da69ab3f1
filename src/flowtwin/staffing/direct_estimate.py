"""What a log shows of a pool without any simulation, which is where calibration starts."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from flowtwin.arrays import Flags, Floats, Ints
from flowtwin.staffing.pool_steps import PoolSteps, StaffedPool
from flowtwin.staffing.queues import Patience, Turnaround, credit_minutes


@dataclass(frozen=True)
class Holds:
    """When each step's server was `given_back`, after its `last_step` began: the event in one of the log's `rows`.

    Cases that are taken `at_once` never wait. Where taking it is not `stamped`, a step is done as the sweep starts it.
    """

    rows: Ints
    last_step: Floats
    given_back: Floats
    at_once: Flags
    stamped: bool


@dataclass(frozen=True)
class DirectEstimate:
    """`minutes` are those of each step without its wait. `class_mean` goes on with the waits that were given up.

    `attributes` and their `features` are of every case. `credit` and `tiers` are those of a `Queue`, and
    `agreement` that of its `Discipline`.
    A pool of beds has `holds`. One whose patients are in `beds` has those, as they were calibrated.
    """

    pool: StaffedPool
    steps: PoolSteps
    start: Floats
    minutes: Floats
    class_mean: Floats
    turnaround: Turnaround
    utc_offset: float
    attributes: pd.DataFrame
    features: Floats
    credit: Floats
    tiers: tuple[float, ...]
    agreement: float
    patience: tuple[Patience, ...]
    holds: Holds | None = None
    beds: "DirectEstimate | None" = None

    @property
    def unstamped_beds(self) -> "DirectEstimate | None":
        """The beds for which patients wait unseen before a step of this pool. Only its log shows their cleaning."""
        beds = self.beds
        hidden = beds and beds.holds and not beds.holds.stamped
        return beds if beds and hidden and set(beds.pool.activities) & set(self.pool.activities) else None

    def credits(self, case: Ints, activity: Ints, credit: Floats | None = None) -> Floats:
        return credit_minutes(self.credit if credit is None else credit, self.tiers, self.features)[activity, case]

    def draw_patience(self, case: Ints, activity: Ints, rng: np.random.Generator) -> Floats:
        minutes = np.full(len(case), np.inf)
        for each in self.patience:
            rows = activity == self.pool.activities.index(each.activity)
            minutes[rows] = each.draw(self.attributes.iloc[case[rows]], rng.random(rows.sum()))
        return minutes
