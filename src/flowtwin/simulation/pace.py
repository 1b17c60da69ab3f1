"""Slow and fast shifts, which affect all cases at once and which no case's own history can express."""

from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter
from scipy.special import ndtri

from flowtwin.arrays import Floats, Ints
from flowtwin.clock import HOUR

LAGS = np.arange(1, 49)
SPANS_HOURS = np.geomspace(1, 96, 25)
LEAST_EVIDENCE = 3.0  # standard errors
MOST_SHARE = 0.6


@dataclass(frozen=True)
class Pace:
    """Activities of one `group` share a pace. It explains `share` of their variation, and lasts for about `hours`."""

    group: Ints
    share: Floats
    hours: Floats

    @classmethod
    def learn(cls, group: Ints, activity: Ints, wall: Floats, level: Floats) -> "Pace":
        """Find how far steps at nearby times lie at like `level`s of their predicted distributions."""
        score = ndtri(np.clip(level, 1e-4, 1 - 1e-4))
        fits = [_fit(wall[rows], score[rows]) for rows in (group[activity] == g for g in range(group.max() + 1))]
        return cls(group, *(np.array(values) for values in zip(*fits, strict=True)))

    def draw(self, hours: int, rng: np.random.Generator, now: Floats | None = None) -> Floats:
        """A standard normal path, hour by hour, for each group. Higher is slower. It starts at `now`, if given."""
        carry = np.exp(-1 / self.hours)
        shocks = rng.standard_normal((hours, len(carry))).T
        shocks[:, 1:] *= np.sqrt(1 - carry**2)[:, None]
        if now is not None:
            shocks[:, 0] = now
        return np.array([lfilter([1.0], [1.0, -kept], row) for kept, row in zip(carry, shocks, strict=True)])


def _fit(wall: Floats, score: Floats) -> tuple[float, float]:
    """Fit `share * exp(-lag / hours)` to the correlation of steps in different hours."""
    if len(score) < 200 or score.std() == 0:
        return 0.0, 1.0
    hour = ((wall - wall.min()) // HOUR).astype(int)
    sums = np.bincount(hour, (score - score.mean()) / score.std())
    counts = np.bincount(hour).astype(float)
    products, pairs, noise = (np.array([v[lag:] @ v[:-lag] for lag in LAGS]) for v in (sums, counts, sums**2))
    shapes = np.exp(-LAGS / SPANS_HOURS[:, None])
    evidence = shapes @ products / np.sqrt(np.maximum(shapes**2 @ noise, 1e-9))
    best = int(np.argmax(evidence))
    if evidence[best] < LEAST_EVIDENCE:
        return 0.0, 1.0
    return min(float(shapes[best] @ products / (shapes[best] ** 2 @ pairs)), MOST_SHARE), float(SPANS_HOURS[best])
