"""Small corrections that make a policy's draws add up to the log. Near saturation, 2% more work is 20% more effect."""

from dataclasses import dataclass

import numpy as np

from flowtwin.arrays import Flags, Floats
from flowtwin.policies.protocol import Prediction
from flowtwin.policies.replay import mean_minutes
from flowtwin.state.steps import UNKNOWN, Steps

FACTOR_LIMITS = (0.8, 1.25)
PRIOR_COUNT = 1.0


@dataclass(frozen=True)
class Calibration:
    """By activity: a weight on the chance of each next activity, and a factor on the minutes."""

    route_weights: Floats
    minutes_factor: Floats

    @classmethod
    def learn(cls, steps: Steps, prediction: Prediction, levels: Floats, barred: Flags) -> "Calibration":
        """Match the count of each route and the mean minutes of each activity. No route leads to a `barred` one."""
        return cls(_route_weights(steps, prediction.routes, barred), _minutes_factor(steps, prediction, levels))

    def applied(self, steps: Steps, prediction: Prediction) -> Prediction:
        """The distributions that the simulation draws from."""
        quantiles = prediction.quantiles * self.minutes_factor[steps.activity, None].astype(np.float32)
        return Prediction(_normalised(prediction.routes * self.route_weights[steps.activity]), quantiles)


def _route_weights(steps: Steps, routes: Floats, barred: Flags) -> Floats:
    size = routes.shape[1]
    weights = np.tile(np.append(~barred, True).astype(float), (size, 1))
    weights[-1, -1] = 0.0  # A case has at least one event.
    for activity in range(size):
        rows = (steps.activity == activity) & (steps.following != UNKNOWN)
        observed, chances = np.bincount(steps.following[rows], steps.weight[rows], size), routes[rows]
        for _ in range(8):
            expected = steps.weight[rows] @ _normalised(chances * weights[activity])
            # The prior keeps a route that was merely never seen from being ruled out.
            weights[activity] *= (observed + PRIOR_COUNT) / (expected + PRIOR_COUNT * weights[activity].clip(1e-9))
    return weights


def _minutes_factor(steps: Steps, prediction: Prediction, levels: Floats) -> Floats:
    known, size = ~np.isnan(steps.minutes), prediction.routes.shape[1]
    observed, predicted = (
        np.bincount(steps.activity[known], (steps.weight * minutes)[known], size)
        for minutes in (steps.minutes, mean_minutes(levels, prediction.quantiles))
    )
    return np.clip(np.divide(observed, predicted, out=np.ones(size), where=predicted > 0), *FACTOR_LIMITS)


def _normalised(chances: Floats) -> Floats:
    return chances / np.maximum(chances.sum(axis=1, keepdims=True), 1e-300)
