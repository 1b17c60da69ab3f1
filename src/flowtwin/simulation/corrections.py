"""Small corrections that make a policy's draws add up to the log. Near saturation, 2% more work is 20% more effect."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, xlogy

from flowtwin.arrays import Flags, Floats, Ints
from flowtwin.policies.protocol import Prediction
from flowtwin.policies.replay import mean_minutes
from flowtwin.privacy import LEAST_GROUP
from flowtwin.simulation.deadline import Deadline
from flowtwin.simulation.recalibration import Recalibration, band_edges
from flowtwin.state.steps import UNKNOWN, Steps

FACTOR_LIMITS = (0.8, 1.25)  # on the minutes. More would hide a policy that is wrong.
PRIOR_COUNT = 1.0  # steps on each route
BAND_EDGES = np.array([0.2, 0.4, 0.6, 0.8, 0.93])  # levels of a step's predicted distribution
BANDS = len(BAND_EDGES) + 1
ELAPSED_BANDS = 12
ELAPSED_PRIOR_COUNT = 0.5
BAND_PRIOR_COUNT = 2.0  # steps on each route in each band, that show no link
BAND_CHANCE = 1e-3  # the level of the test for a link, which is made for every activity
FITTING_ROUNDS = 8  # of proportional fitting


@dataclass(frozen=True)
class Corrections:
    """By activity: a weight on the chance of each next activity, and a factor on the minutes.

    A policy predicts a step's length and what follows it apart, but a call that is over at once is the one that is
    made again. So `band_weights` (activities, bands, next activities) tilts the routes by how long the step has turned
    out, for its kind of case. It is None where the log shows no such link. Likewise `elapsed_weights` (bands, next
    activities) tilt them by the minutes of the whole visit so far, between the `elapsed_edges`. A network leaves every
    route a small chance, which over a long visit adds up to a first treatment on the third day.

    Beyond what the policy makes of the crowd, a step is longer by its `inflow_response` times the `excess_inflow`.
    """

    route_weights: Floats
    minutes_factor: Floats
    band_weights: Floats | None = None
    inflow_response: Floats | None = None
    elapsed_edges: Floats | None = None
    elapsed_weights: Floats | None = None
    recalibration: Recalibration | None = None
    deadline: Deadline | None = None

    @classmethod
    def learn(cls, steps: Steps, prediction: Prediction, levels: Floats, barred: Flags) -> "Corrections":
        """Match the count of each route and the mean minutes of each activity. No route leads to a `barred` one."""
        return cls(
            _route_weights(steps, prediction.routes, barred),
            _minutes_factor(steps, mean_minutes(levels, prediction.quantiles)),
        )

    def linked(self, steps: Steps, routes: Floats, level: Floats) -> "Corrections":
        """With band weights, from the calibrated `routes` of these steps and the `level` of their minutes."""
        size = len(self.route_weights)
        tilts = np.ones((size, BANDS, size))
        for activity in range(size):
            rows = (steps.activity == activity) & (steps.following != UNKNOWN)
            band = band_of(level[rows])
            counts = _RouteCounts.of(band, BANDS, steps.following[rows], routes[rows], steps.weight[rows])
            if counts.differ():
                tilts[activity] = counts.tilt(BAND_PRIOR_COUNT)
        return replace(self, band_weights=tilts if (tilts != 1).any() else None)

    def recalibrated(self, steps: Steps, levels: Floats, quantiles: Floats, level: Floats) -> "Corrections":
        """From the calibrated `quantiles` of these steps. Each activity keeps its mean minutes."""
        recalibration = Recalibration.learn(steps, level)
        if recalibration is None:
            return self
        factor = _minutes_factor(steps, recalibration.mean_minutes(steps, levels, quantiles))
        return replace(self, minutes_factor=self.minutes_factor * factor, recalibration=recalibration)

    def by_time_so_far(self, steps: Steps, routes: Floats, level: Floats) -> "Corrections":
        """With elapsed weights, from the same as `linked`."""
        elapsed = steps.minutes_before + steps.minutes
        routes = self.given(steps.activity, routes, level, elapsed)
        rows = (steps.following != UNKNOWN) & (elapsed > 0)
        if rows.sum() < ELAPSED_BANDS * LEAST_GROUP:
            return self
        edges = band_edges(elapsed[rows], steps.case[rows], ELAPSED_BANDS)
        band = np.searchsorted(edges, elapsed[rows])
        counts = _RouteCounts.of(band, len(edges) + 1, steps.following[rows], routes[rows], steps.weight[rows])
        return replace(self, elapsed_edges=edges, elapsed_weights=counts.tilt(ELAPSED_PRIOR_COUNT))

    @property
    def by_elapsed(self) -> tuple[Floats, Floats]:
        """The edges and the weights, with a single band where there are none."""
        if self.elapsed_edges is None or self.elapsed_weights is None:
            return np.empty(0), np.ones((1, len(self.route_weights)))
        return self.elapsed_edges, self.elapsed_weights

    @property
    def weights_by_band(self) -> Floats:
        """The whole weight on each route: (activities, bands, next activities)."""
        tilts = np.ones((1, BANDS, 1)) if self.band_weights is None else self.band_weights
        return self.route_weights[:, None] * tilts

    def applied(self, activity: Ints, prediction: Prediction) -> Prediction:
        """The distributions that the simulation draws from, before the step's length is known."""
        quantiles = prediction.quantiles * self.minutes_factor[activity, None].astype(np.float32)
        return Prediction(_normalised(prediction.routes * self.route_weights[activity]), quantiles)

    def given(self, activity: Ints, routes: Floats, level: Floats, elapsed: Floats) -> Floats:
        """Calibrated routes, once the level of each step's minutes is known, and the minutes of the visit with them."""
        if self.band_weights is not None:
            routes = routes * self.band_weights[activity, band_of(level)]
        edges, weights = self.by_elapsed
        return _normalised(routes * np.where(elapsed[:, None] > 0, weights[np.searchsorted(edges, elapsed)], 1))


def band_of(level: Floats) -> Ints:
    return np.searchsorted(BAND_EDGES, level)


class _RouteCounts(NamedTuple):
    """The `observed` count of each route in each band. `member` has each step's weight in its `band`."""

    band: Ints
    member: Floats
    routes: Floats
    observed: Floats

    @classmethod
    def of(cls, band: Ints, bands: int, following: Ints, routes: Floats, weight: Floats) -> "_RouteCounts":
        member = (band == np.arange(bands)[:, None]) * weight
        return cls(band, member, routes, member @ (following[:, None] == np.arange(routes.shape[1])))

    def differ(self) -> bool:
        """From those that the `routes` expect, by more than chance."""
        bands = len(self.member)
        expected = self.member @ self.routes
        common = expected.sum(axis=0) >= bands
        by_cell = xlogy(self.observed, self.observed / expected.clip(1e-9)) - self.observed + expected
        deviance = max(2 * by_cell[:, common].sum(), 0.0)
        return bool(common.sum() > 1 and chdtrc((bands - 1) * (common.sum() - 1), deviance) <= BAND_CHANCE)

    def tilt(self, prior_count: float) -> Floats:
        """Weights that match them."""
        tilt = np.ones(self.observed.shape)
        for _ in range(FITTING_ROUNDS):
            fitted = self.member @ _normalised(self.routes * tilt[self.band])
            tilt *= (self.observed + prior_count) / (fitted + prior_count * tilt)
        return tilt


def _route_weights(steps: Steps, routes: Floats, barred: Flags) -> Floats:
    size = routes.shape[1]
    weights = np.tile(np.append(~barred, True).astype(float), (size, 1))
    weights[-1, -1] = 0.0  # A case has at least one event.
    for activity in range(size):
        rows = (steps.activity == activity) & (steps.following != UNKNOWN)
        observed = np.bincount(steps.following[rows], steps.weight[rows], size)
        chances = routes[rows]
        for _ in range(FITTING_ROUNDS):
            expected = steps.weight[rows] @ _normalised(chances * weights[activity])
            # The prior keeps a route that was merely never seen from being ruled out.
            weights[activity] *= (observed + PRIOR_COUNT) / (expected + PRIOR_COUNT * weights[activity].clip(1e-9))
    return weights


def _minutes_factor(steps: Steps, means: Floats) -> Floats:
    known = ~np.isnan(steps.minutes)
    size = len(steps.activities) + 1

    def by_activity(minutes: Floats) -> Floats:
        return np.bincount(steps.activity[known], (steps.weight * minutes)[known], size)

    observed = by_activity(steps.minutes)
    predicted = by_activity(means)
    factor = np.divide(observed, predicted, out=np.ones(size), where=predicted > 0)
    return np.clip(factor, *FACTOR_LIMITS)


def _normalised(chances: Floats) -> Floats:
    return chances / np.maximum(chances.sum(axis=1, keepdims=True), 1e-300)
