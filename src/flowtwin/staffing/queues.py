"""What a twin knows about its pools of staff."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import pandas as pd
from scipy.special import gammaincinv

from flowtwin.arrays import Floats, Ints
from flowtwin.engine.queue_rule import Hurry
from flowtwin.selection import Selection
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
        return self.minutes * _gamma(self.variation, uniform)


@dataclass(frozen=True)
class HiddenWork:
    """The minutes of a contact whose length the log does not show: gamma, with this coefficient of `variation`.

    `coefficients` give the log of the mean, and are laid out as a `Queue`'s credit.
    """

    coefficients: Floats
    variation: float

    def times(self, factor: float) -> "HiddenWork":
        coefficients = self.coefficients.copy()
        coefficients[:, 0] += np.log(factor)
        return replace(self, coefficients=coefficients)

    def draw(self, activity: Ints, attribute_features: Floats, case: Ints, uniform: Floats) -> Floats:
        means = np.exp(_by_activity_and_case(self.coefficients, attribute_features))
        return means[activity, case] * _gamma(self.variation, uniform)


def _gamma(variation: float, uniform: Floats) -> Floats:
    """With a mean of one."""
    if variation < LEAST_VARIATION:
        return np.ones(len(uniform))
    return _gamma_quantiles(variation).take((uniform * GAMMA_QUANTILES).astype(int), mode="clip")


@lru_cache(maxsize=256)
def _gamma_quantiles(variation: float) -> Floats:
    table = gammaincinv(variation**-2, (np.arange(GAMMA_QUANTILES) + 0.5) / GAMMA_QUANTILES)
    return table / table.mean()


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

    Beds take the cases of one of the classes `at_once` beyond their count, and others as in `corridor_places`.
    Where those classes have a bay `apart`, they take none of its beds. A pool whose work is stamped as it starts has
    that `work`.
    """

    roster: PoolRoster
    turnaround: Turnaround
    hurry: Hurry
    credit: Floats
    tiers: tuple[float, ...] = ()
    usual_wait: float = 0.0
    absence: float = 0.0
    breaks: float = 0.0
    at_once: tuple[Selection, ...] = ()
    apart: bool = False
    corridor: tuple[int, ...] = ()
    work: HiddenWork | None = None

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
    minutes = _by_activity_and_case(credit, attribute_features)
    return minutes + TIER_MINUTES * np.searchsorted(tiers, minutes)


def _by_activity_and_case(coefficients: Floats, attribute_features: Floats) -> Floats:
    return coefficients[:, :1] + np.einsum("af,cf->ac", coefficients[:, 1:], attribute_features)


@dataclass(frozen=True)
class Patience:
    """How long cases wait for `activity` before they leave, which the log records as `left`.

    `hazard` is the rate of leaving from each of the waits in `minutes`. It has a row for each class of `attribute`,
    and a last row for all other cases. The wait is that for the `pool`, or else for the activity's only one.
    """

    activity: str
    left: str
    attribute: Attribute | None
    minutes: Floats
    hazard: Floats
    pool: str | None = None

    def is_for(self, queue: Queue) -> bool:
        return self.activity in queue.activities and self.pool in (None, queue.name)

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
    """A patient who needs several of the `queues` for one step takes their servers in this order."""

    queues: tuple[Queue, ...]
    patience: tuple[Patience, ...] = ()
    source: str = "the roster"

    @property
    def roster(self) -> Roster:
        return Roster(tuple(queue.roster for queue in self.queues), self.source)

    def timed_by(self, queue: Queue, starts: tuple[str, ...]) -> tuple[str, ...]:
        """The activities whose minutes and pace are this pool's: those for which it is the last staff to come."""
        if queue.roster.is_held:
            return ()
        names = [each.name for each in self.queues]
        later = {name for each in self.queues[names.index(queue.name) + 1 :] for name in each.activities}
        return tuple(name for name in queue.activities if name not in later and (name in starts or not queue.work))

    def limited_to(self, activities: tuple[str, ...]) -> "Staffing":
        """Without the activities that a model has never seen."""
        queues = []
        for queue in self.queues:
            known = np.isin(queue.activities, activities)
            names = tuple(name for name in queue.activities if name in activities)
            held_until = queue.roster.held_until and tuple(n for n in queue.roster.held_until if n in activities)
            roster = replace(queue.roster, activities=names, held_until=held_until)
            work = queue.work and replace(queue.work, coefficients=queue.work.coefficients[known])
            queues.append(replace(queue, roster=roster, credit=queue.credit[known], work=work))
        patience = tuple(p for p in self.patience if {p.activity, p.left} <= set(activities))
        return Staffing(tuple(queues), patience, self.source)
