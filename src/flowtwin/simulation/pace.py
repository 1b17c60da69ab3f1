"""Slow and fast shifts, which affect all cases at once and which no case's own history can express."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from flowtwin.arrays import Floats, Ints
from flowtwin.autoregression import standard_path
from flowtwin.clock import HOUR

LAGS = np.arange(1, 49)  # hours
SPANS_HOURS = np.geomspace(1, 96, 25)  # those that are tried
LEAST_EVIDENCE = 3.0  # standard errors, since the best of the spans is taken
MOST_SHARE = 0.6  # of the variation, so that each step keeps some chance of its own
LEAST_STEPS = 200  # Fewer have too few pairs at each lag.
LEVEL_MARGIN = 1e-4  # keeps normal scores finite


@dataclass(frozen=True)
class Pace:
    """Activities of one `group` share a pace. It explains `share` of their variation, and lasts for about `hours`."""

    group: Ints
    share: Floats
    hours: Floats

    @classmethod
    def learn(cls, group: Ints, activity: Ints, wall: Floats, level: Floats) -> "Pace":
        """Find how far steps at nearby times lie at like `level`s of their predicted distributions."""
        score = ndtri(np.clip(level, LEVEL_MARGIN, 1 - LEVEL_MARGIN))
        groups = group.max() + 1
        share = np.empty(groups)
        hours = np.empty(groups)
        for number in range(groups):
            rows = group[activity] == number
            share[number], hours[number] = _fit(wall[rows], score[rows])
        return cls(group, share, hours)

    def set_for(self, activities: list[int], share: float, hours: float) -> "Pace":
        """With this pace for the group of these activities."""
        own = np.isin(np.arange(len(self.share)), self.group[activities])
        return Pace(self.group, np.where(own, share, self.share), np.where(own, hours, self.hours))

    def draw(self, hours: int, rng: np.random.Generator, now: Floats | None = None) -> Floats:
        """A standard normal path, hour by hour, for each group. Higher is slower. It starts at `now`, if given."""
        carryovers = np.exp(-1 / self.hours)
        normals = rng.standard_normal((hours, len(carryovers))).T
        if now is not None:
            normals[:, 0] = now
        return np.array([standard_path(row, carryover) for row, carryover in zip(normals, carryovers, strict=True)])


def _fit(wall: Floats, score: Floats) -> tuple[float, float]:
    """Fit `share * exp(-lag / hours)` to the correlation of steps in different hours."""
    if len(score) < LEAST_STEPS or score.std() == 0:
        return 0.0, 1.0
    hour = ((wall - wall.min()) // HOUR).astype(int)
    sums = np.bincount(hour, (score - score.mean()) / score.std())
    counts = np.bincount(hour).astype(float)
    products = _lagged_products(sums)
    pairs = _lagged_products(counts)
    noise = _lagged_products(sums**2)
    shapes = np.exp(-LAGS / SPANS_HOURS[:, None])
    evidence = shapes @ products / np.sqrt(np.maximum(shapes**2 @ noise, 1e-9))
    best = int(np.argmax(evidence))
    if evidence[best] < LEAST_EVIDENCE:
        return 0.0, 1.0
    shape = shapes[best]
    share = float(shape @ products / (shape**2 @ pairs))
    return min(share, MOST_SHARE), float(SPANS_HOURS[best])


def _lagged_products(by_hour: Floats) -> Floats:
    return np.array([by_hour[lag:] @ by_hour[:-lag] for lag in LAGS])
