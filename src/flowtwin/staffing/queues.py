"""What a twin knows about its pools of staff."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import gammaincinv

from flowtwin.arrays import Floats
from flowtwin.staffing.roster import PoolRoster, Roster
from flowtwin.state.attributes import Attribute

TIER_MINUTES = 1e7  # longer than any wait
HURRY_FULL_AT = 2.0
GAMMA_QUANTILES = 1000  # A table of them is faster than inverting the distribution for each draw.


@dataclass(frozen=True)
class Hurry:
    """Service is shorter by up to the share `most`, in step with the queue, until `full_at` wait for each server."""

    most: float = 0.0
    full_at: float = HURRY_FULL_AT

    def factor(self, waiting_per_server: float) -> float:
        return 1 - self.most * min(waiting_per_server / self.full_at, 1)

    def factors(self, waiting_per_server: Floats) -> Floats:
        return 1 - self.most * np.minimum(waiting_per_server / self.full_at, 1)


@dataclass(frozen=True)
class Turnaround:
    """How long a server stays busy after a step: gamma, with this mean and coefficient of variation."""

    minutes: float = 0.0
    variation: float = 0.0

    def draw(self, uniform: Floats) -> Floats:
        if self.variation < 0.01:
            return np.full(len(uniform), self.minutes)
        return self._quantiles[(uniform * GAMMA_QUANTILES).astype(int)]

    @cached_property
    def _quantiles(self) -> Floats:
        table = gammaincinv(self.variation**-2, (np.arange(GAMMA_QUANTILES) + 0.5) / GAMMA_QUANTILES)
        return table * self.minutes / table.mean()


@dataclass(frozen=True)
class Queue:
    """How a pool works. A free server takes whoever has waited longest once their credit is added.

    `credit` has a row for each of the pool's activities: its minutes of credit, and then those of each attribute
    feature. `tiers` are the credits at which priority is strict: no wait makes up for being below one.
    `usual_wait` is the mean in the log, in minutes.
    """

    roster: PoolRoster
    turnaround: Turnaround
    hurry: Hurry
    credit: Floats
    tiers: tuple[float, ...] = ()
    usual_wait: float = 0.0

    @property
    def name(self) -> str:
        return self.roster.name

    @property
    def activities(self) -> tuple[str, ...]:
        return self.roster.activities

    def credit_minutes(self, attribute_features: Floats) -> Floats:
        """The credit of each activity and case, with the tiers that it reaches: (activities, cases)."""
        credit = self.credit[:, :1] + np.einsum("af,cf->ac", self.credit[:, 1:], attribute_features)
        return credit + TIER_MINUTES * np.searchsorted(self.tiers, credit)


@dataclass(frozen=True)
class Patience:
    """How long cases wait for `activity` before they leave, which the log records as `left`.

    `hazard` is the rate of leaving from each of the waits in `minutes`. It has a row for each class of `attribute`,
    and a last row for all other cases.
    """

    activity: str
    left: str
    attribute: Attribute | None
    minutes: Floats
    hazard: Floats

    def draw(self, attributes: pd.DataFrame, uniform: Floats, waited: Floats | float = 0.0) -> Floats:
        """Each case's patience in minutes, given that it has `waited` so long, by inverting the cumulative hazard."""
        row = self.attribute.codes(attributes[self.attribute.name]) if self.attribute else np.full(len(uniform), -1)
        at_knots = np.cumsum(np.pad(self.hazard[:, :-1] * np.diff(self.minutes), ((0, 0), (1, 0))), axis=1)[row]
        exposure = np.clip(np.reshape(waited, (-1, 1)) - self.minutes, 0, np.diff(self.minutes, append=np.inf))
        target = (self.hazard[row] * exposure).sum(axis=1) - np.log1p(-uniform)
        piece = (at_knots <= target[:, None]).sum(axis=1) - 1
        with np.errstate(divide="ignore"):
            return self.minutes[piece] + (target - at_knots[np.arange(len(row)), piece]) / self.hazard[row, piece]


@dataclass(frozen=True)
class Staffing:
    queues: tuple[Queue, ...]
    patience: tuple[Patience, ...] = ()
    source: str = "the roster"

    @property
    def roster(self) -> Roster:
        return Roster(tuple(queue.roster for queue in self.queues), self.source)

    def limited_to(self, activities: tuple[str, ...]) -> "Staffing":
        """Without the activities that a model has never seen."""
        queues = []
        for queue in self.queues:
            known = np.isin(queue.activities, activities)
            names = tuple(name for name in queue.activities if name in activities)
            queues.append(replace(queue, roster=replace(queue.roster, activities=names), credit=queue.credit[known]))
        patience = tuple(p for p in self.patience if {p.activity, p.left} <= set(activities))
        return Staffing(tuple(queues), patience, self.source)
