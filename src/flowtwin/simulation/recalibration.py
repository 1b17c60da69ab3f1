"""Draws follow the levels that the log's steps had in their predictions, early and late in a visit.

With little data, a network blurs a lab test in the first hour with one on the ward. A table cannot.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from flowtwin.arrays import Floats
from flowtwin.privacy import LEAST_GROUP
from flowtwin.state.steps import Steps

KNOTS = np.array([0, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98, 1])
BANDS = 16  # of the minutes so far, each with as many steps
LEAST_STEPS = 4 * LEAST_GROUP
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
        before = minutes_before(steps)
        timed = (steps.activity < len(steps.activities)) & ~np.isnan(level)
        if timed.sum() < BANDS * LEAST_STEPS:
            return None
        edges = band_edges(before[timed], BANDS)
        band = np.searchsorted(edges, before)
        levels = np.tile(KNOTS, (len(steps.activities) + 1, len(edges) + 1, 1))
        for activity in np.unique(steps.activity[timed]):
            own = timed & (steps.activity == activity)
            cells = {
                each: level[own & (band == each)] for each in np.flatnonzero(np.bincount(band[own]) >= LEAST_STEPS)
            }
            if cells:
                levels[activity, list(cells)] = [np.quantile(each, KNOTS) for each in cells.values()]
        return cls(edges, levels) if (levels != KNOTS).any() else None

    def mean_minutes(self, steps: Steps, levels: Floats, quantiles: Floats) -> Floats:
        """Of the draws for each step, from its `quantiles` at a policy's `levels`."""
        cell = steps.activity * self.levels.shape[1] + np.searchsorted(self.edges, minutes_before(steps))
        weights = []
        for own in self.levels.reshape(-1, len(KNOTS)):
            place = np.interp(np.interp(DRAWS, KNOTS, own), levels, np.arange(len(levels)))
            lower = place.astype(int).clip(max=len(levels) - 2)
            shares = np.append(lower + 1 - place, place - lower) / len(DRAWS)
            weights.append(np.bincount(np.append(lower, lower + 1), shares, len(levels)))
        return np.einsum("sl,sl->s", np.array(weights)[cell], quantiles)


def minutes_before(steps: Steps) -> Floats:
    minutes = pd.Series(np.nan_to_num(steps.minutes))
    return (minutes.groupby(steps.case).cumsum() - minutes).clip(lower=0).to_numpy()


def band_edges(minutes: Floats, bands: int) -> Floats:
    """Between bands of equal size. No edge is one patient's own time."""
    return np.unique([group[:LEAST_GROUP].mean() for group in np.array_split(np.sort(minutes), bands)[1:]])
