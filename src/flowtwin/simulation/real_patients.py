"""The patients of a past period, each with what the log shows of their visit. The policy decides only the rest."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from flowtwin.arrays import Flags, Floats, Ints
from flowtwin.arrivals import ArrivalProcess, Patients
from flowtwin.clock import HOUR
from flowtwin.scenarios import Conditions
from flowtwin.simulation.demand import Period

INVENTED = -1  # in place of a visit, for a patient whom a scenario adds
DRAWN = -1  # in place of an activity that the log does not show


class KeptStep(NamedTuple):
    """For one step of each of some patients: its `minutes` or NaN, and the activity `following` it or `DRAWN`."""

    minutes: Floats
    following: Ints


class KeptWaits(NamedTuple):
    """For each of some tasks: whether it had `begun` before the period, and how long its patient `endured` a wait.

    `patience` is known for those who gave up, and NaN for the others.
    """

    begun: Flags
    endured: Floats
    patience: Floats


@dataclass(frozen=True)
class KeptVisits:
    """The steps of visit `i` are rows `bounds[i]` to `bounds[i + 1]`, with their `activity`, and as in the two tuples.

    `minutes` has them for each variant of the twin, since the waits that are taken out depend on its habits.
    Each visit then ends, or else `goes_on` as the policy decides, with any `patience` that it showed.
    """

    bounds: Ints
    activity: Ints
    minutes: Floats
    begun: Flags
    endured: Floats
    goes_on: Flags
    patience: Floats

    def step(self, visit: Ints, position: int, end: int, variant: int) -> KeptStep:
        """The start of a visit is at the position -1."""
        row, is_kept = self._rows(visit, position)
        next_row, next_is_kept = self._rows(visit, position + 1)
        after_last = np.where(is_kept & ~self.goes_on[visit], end, DRAWN)
        return KeptStep(
            np.where(is_kept, self.minutes[variant, row], np.nan),
            np.where(next_is_kept, self.activity[next_row], after_last),
        )

    def waits(self, visit: Ints, position: Ints) -> KeptWaits:
        row, is_kept = self._rows(visit, position)
        patience = np.where(is_kept | (visit == INVENTED), np.nan, self.patience[visit])
        return KeptWaits(is_kept & self.begun[row], is_kept * self.endured[row], patience)

    def _rows(self, visit: Ints, position: Ints | int) -> tuple[Ints, Flags]:
        row = self.bounds[visit] + position
        is_kept = (visit != INVENTED) & (np.asarray(position) >= 0) & (row < self.bounds[visit + 1])
        return np.where(is_kept, row, 0), is_kept


@dataclass(frozen=True)
class RealPatients(Patients):
    """`visit` has each patient's number among the `visits`."""

    visits: KeptVisits
    visit: Ints


@dataclass(frozen=True)
class PastPeriod:
    """Those who arrived before the `start` make the state that it began in. A scenario changes nothing until then."""

    wall: Floats
    attributes: pd.DataFrame
    visits: KeptVisits
    start: float
    end: float

    @property
    def period(self) -> Period:
        first = min(float(self.wall[0]), self.start)
        return Period(first, self.start, self.end, max(float(self.wall[-1]), self.end), opens=self.start)

    def patients(self, arrivals: ArrivalProcess, conditions: Conditions, seed: tuple[int, ...]) -> Patients:
        """A factor below one leaves real patients out. One above adds others like them, at about the same times."""
        factor = np.where(self.wall < self.start, 1.0, conditions.arrival_factor(self.wall, self.attributes))
        layers = []
        for layer in range(max(1, int(np.ceil(conditions.peak_arrival_factor)))):
            rng = np.random.default_rng([*seed, layer])
            key = rng.integers(2**62, size=len(factor))
            like = np.flatnonzero(layer + rng.random(len(factor)) < factor)
            moved = np.maximum(self.wall + HOUR * rng.uniform(-0.5, 0.5, len(factor)), self.start)
            visit = np.full(len(like), INVENTED) if layer else like
            layers.append(((moved if layer else self.wall)[like], like, key[like], visit))
        wall, like, key, visit = map(np.concatenate, zip(*layers, strict=True))
        order = np.argsort(wall, kind="stable")
        attributes = self.attributes.iloc[like[order]].reset_index(drop=True)
        return RealPatients(wall[order], attributes, key[order], self.visits, visit[order])
