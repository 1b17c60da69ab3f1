"""What a twin knows about its pools of staff."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import gammaincinv

from flowtwin.arrays import Floats
from flowtwin.engine.queue_rule import Hurry
from flowtwin.staffing.roster import PoolRoster, Roster
from flowtwin.state.attributes import Attribute

TIER_MINUTES = 1e7  # longer than any wait
LEAST_VARIATION = 0.01  # A turnaround with a lower coefficient of variation is as good as fixed.
GAMMA_QUANTILES = 1000  # A table of them is faster than inverting the distribution for each draw.


@dataclass(frozen=True)
class Turnaround:
    """How long a server stays busy after a step: gamma, with this mean and coefficient of variation.

    Below zero, it is how long before the recorded completion the server moves on.
    """

    minutes: float = 0.0
    variation: float = 0.0

    def draw(self, uniform: Floats) -> Floats:
        if self.variation < LEAST_VARIATION:
            return np.full(len(uniform), self.minutes)
        return self._quantiles[(uniform * GAMMA_QUANTILES).astype(int)]

    @cached_property
    def _quantiles(self) -> Floats:
        levels = (np.arange(GAMMA_QUANTILES) + 0.5) / GAMMA_QUANTILES
        table = gammaincinv(self.variation**-2, levels)
        return table * self.minutes / table.mean()


@dataclass(frozen=True)
class Habits:
    """What calibration finds of a pool. The factors are on what the log shows directly. The pace is as in `Pace`."""

    service_factor: float
    turnaround: Turnaround
    hurry: Hurry
    absence: float
    breaks: float
    pace_share: float
    pace_hours: float
    patience_factor: float

    def relative_to(self, fitted: "Habits") -> "Habits":
        """With factors on the service and the patience of those habits."""
        service = self.service_factor / fitted.service_factor
        return replace(self, service_factor=service, patience_factor=self.patience_factor / fitted.patience_factor)


@dataclass(frozen=True)
class Queue:
    """How a pool works. A free server takes whoever has waited longest once their credit is added.

    `credit` has a row for each of the pool's activities: its minutes of credit, and then those of each attribute
    feature. `tiers` are the credits at which priority is strict: no wait makes up for being below one.
    `usual_wait` is the mean in the log, in minutes. `absence` and `breaks` are as in `with_time_off`.
    """

    roster: PoolRoster
    turnaround: Turnaround
    hurry: Hurry
    credit: Floats
    tiers: tuple[float, ...] = ()
    usual_wait: float = 0.0
    absence: float = 0.0
    breaks: float = 0.0

    @property
    def name(self) -> str:
        return self.roster.name

    @property
    def activities(self) -> tuple[str, ...]:
        return self.roster.activities

    def with_habits(self, habits: Habits) -> "Queue":
        return replace(
            self, turnaround=habits.turnaround, hurry=habits.hurry, absence=habits.absence, breaks=habits.breaks
        )

    def credit_minutes(self, attribute_features: Floats) -> Floats:
        return credit_minutes(self.credit, self.tiers, attribute_features)


def credit_minutes(credit: Floats, tiers: tuple[float, ...], attribute_features: Floats) -> Floats:
    """The credit of each activity and case, with the tiers that it reaches: (activities, cases)."""
    for_activity = credit[:, :1]
    for_attributes = np.einsum("af,cf->ac", credit[:, 1:], attribute_features)
    minutes = for_activity + for_attributes
    return minutes + TIER_MINUTES * np.searchsorted(tiers, minutes)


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

    def stretched(self, factor: float) -> "Patience":
        """With everyone willing to wait so many times as long."""
        return replace(self, minutes=self.minutes * factor, hazard=self.hazard / factor)

    def draw(self, attributes: pd.DataFrame, uniform: Floats, waited: Floats | float = 0.0) -> Floats:
        """Each case's patience in minutes, given that it has `waited` so long, by inverting the cumulative hazard."""
        row = np.full(len(uniform), -1)
        if self.attribute:
            row = self.attribute.codes(attributes[self.attribute.name])
        widths = np.diff(self.minutes, append=np.inf)
        within_pieces = self.hazard[:, :-1] * widths[:-1]
        before_pieces = np.pad(within_pieces, ((0, 0), (1, 0)))
        at_knots = np.cumsum(before_pieces, axis=1)[row]
        since_knots = np.reshape(waited, (-1, 1)) - self.minutes
        exposure = np.clip(since_knots, 0, widths)
        survived = (self.hazard[row] * exposure).sum(axis=1)
        target = survived - np.log1p(-uniform)
        piece = (at_knots <= target[:, None]).sum(axis=1) - 1
        beyond_knot = target - at_knots[np.arange(len(row)), piece]
        with np.errstate(divide="ignore"):
            return self.minutes[piece] + beyond_knot / self.hazard[row, piece]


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
            roster = replace(queue.roster, activities=names)
            queues.append(replace(queue, roster=roster, credit=queue.credit[known]))
        patience = tuple(p for p in self.patience if {p.activity, p.left} <= set(activities))
        return Staffing(tuple(queues), patience, self.source)
