"""Draws follow the levels that the log's steps had in their predictions, early and late in a visit.

With little data, a network blurs a lab test in the first hour with one on the ward. A table cannot.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from flowtwin.arrays import Floats, Ints
from flowtwin.privacy import LEAST_GROUP
from flowtwin.state.steps import Steps

KNOTS = np.array([0, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98, 1])
BANDS = 16  # of the minutes so far, each with as many steps
LEAST_CASES = 4 * LEAST_GROUP
END_SPACINGS = 8  # between neighbouring levels. The outermost mean is 3 from the end, give or take 1.5.
DRAWS = (np.arange(2000) + 0.5) / 2000  # evenly spread, for a mean


@dataclass(frozen=True)
class Recalibration:
    """`levels` (activities, bands, knots) take the place of the `KNOTS`, by the minutes so far between the `edges`."""

    edges: Floats
    levels: Floats

    @classmethod
    def none(cls, activities: int) -> "Recalibration":
        return cls(np.empty(0), np.tile(KNOTS, (activities, 1, 1)))

    @classmethod
    def learn(cls, steps: Steps, level: Floats) -> "Recalibration | None":
        """`level` is where each step's minutes lay in their prediction, or NaN if it does not count."""
        before = steps.minutes_before
        timed = (steps.activity < len(steps.activities)) & ~np.isnan(level)
        if timed.sum() < BANDS * LEAST_CASES:
            return None
        edges = band_edges(before[timed], steps.case[timed], BANDS)
        band = np.searchsorted(edges, before)
        levels = np.tile(KNOTS, (len(steps.activities) + 1, len(edges) + 1, 1))
        for activity in np.unique(steps.activity[timed]):
            own = timed & (steps.activity == activity)
            for each in np.unique(band[own]):
                cell = own & (band == each)
                if len(np.unique(steps.case[cell])) >= LEAST_CASES:
                    levels[activity, each] = _knots(level[cell])
        return cls(edges, levels) if (levels != KNOTS).any() else None

    def quantiles(self, activity: Ints, before: Floats, levels: Floats, quantiles: Floats) -> Floats:
        """Of the draws, at a policy's `levels` as its own `quantiles` are. `before` are the minutes so far."""
        knots = self.levels[activity, np.searchsorted(self.edges, before)]
        return np.array(
            [np.interp(np.interp(levels, KNOTS, own), levels, row) for own, row in zip(knots, quantiles, strict=True)]
        )

    def mean_minutes(self, steps: Steps, levels: Floats, quantiles: Floats) -> Floats:
        """Of the draws for each step, from its `quantiles` at a policy's `levels`."""
        cell = steps.activity * self.levels.shape[1] + np.searchsorted(self.edges, steps.minutes_before)
        weights = []
        for own in self.levels.reshape(-1, len(KNOTS)):
            place = np.interp(np.interp(DRAWS, KNOTS, own), levels, np.arange(len(levels)))
            lower = place.astype(int).clip(max=len(levels) - 2)
            shares = np.append(lower + 1 - place, place - lower) / len(DRAWS)
            weights.append(np.bincount(np.append(lower, lower + 1), shares, len(levels)))
        return np.einsum("sl,sl->s", np.array(weights)[cell], quantiles)


def _knots(level: Floats) -> Floats:
    """Each is a mean of several steps. The ends lie as far beyond those as chance allows, which keeps the tails."""
    means = np.convolve(np.sort(level), np.full(LEAST_GROUP, 1 / LEAST_GROUP), "valid")
    places = (np.arange(len(means)) + (LEAST_GROUP + 1) / 2) / (len(level) + 1)
    margin = END_SPACINGS * np.ptp(means) / len(means)
    return np.interp(KNOTS, [0, *places, 1], [max(means[0] - margin, 0), *means, min(means[-1] + margin, 1)])


def band_edges(minutes: Floats, case: Ints, bands: int) -> Floats:
    """Between bands of equal size. Each edge is a mean over several cases, and so no patient's own time."""
    firsts = (
        pd.Series(minutes[rows]).groupby(case[rows], sort=False).first()
        for rows in np.array_split(np.argsort(minutes), bands)[1:]
    )
    return np.unique([each.iloc[:LEAST_GROUP].mean() for each in firsts if len(each) >= LEAST_GROUP])
