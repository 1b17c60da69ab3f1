"""How well predictions fit real steps, one step at a time. These vary far less than simulated KPIs do."""

import numpy as np
from scipy.interpolate import make_interp_spline

from flowtwin.arrays import Floats
from flowtwin.policies.protocol import Prediction
from flowtwin.policies.replay import level_of
from flowtwin.state.steps import UNKNOWN, Steps

SCORED_LEVELS = np.arange(1, 20) / 20  # the same for every policy, whatever its own
LEAST_CHANCE = 1e-6  # A route that a policy rules out costs this much, and not infinitely much.


def score(steps: Steps, prediction: Prediction, levels: Floats) -> dict[str, float]:
    """Lower is better in all. Activities that never take time are left out of the timing scores.

    `pinball_relative` takes each step's loss over its activity's mean minutes, so that long activities do not decide
    it. `calibration_error` is the largest gap between a quantile's level and the share of durations below it.
    """
    routed = np.flatnonzero(steps.following != UNKNOWN)
    chance = np.maximum(prediction.routes[routed, steps.following[routed]], LEAST_CHANCE)
    timed = ~np.isnan(steps.minutes)
    total_minutes = np.bincount(steps.activity, np.nan_to_num(steps.minutes))
    timed_steps = np.bincount(steps.activity, timed).clip(1)
    usual = (total_minutes / timed_steps)[steps.activity]
    timed &= usual > 0
    minutes = steps.minutes[timed]
    quantiles = prediction.quantiles[timed]
    interpolation = make_interp_spline(levels, np.eye(len(levels)), k=1)
    errors = minutes[:, None] - quantiles @ interpolation(SCORED_LEVELS).T
    pinball = np.maximum(SCORED_LEVELS * errors, (SCORED_LEVELS - 1) * errors).mean(axis=1)
    uniform = np.random.default_rng(0).random(len(minutes))
    level = level_of(levels, quantiles, minutes, uniform)
    share_below = (level[:, None] < SCORED_LEVELS).mean(axis=0)
    return {
        "routing_log_loss": float(-np.log(chance).mean()),
        "pinball_minutes": float(pinball.mean()),
        "pinball_relative": float((pinball / usual[timed]).mean()),
        "calibration_error": float(np.abs(share_below - SCORED_LEVELS).max()),
    }
