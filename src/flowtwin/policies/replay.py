"""A policy's predictions along the histories that really happened."""

from collections.abc import Iterator

import numpy as np

from flowtwin.arrays import Floats, Ints
from flowtwin.errors import SimulationError
from flowtwin.policies.protocol import Observation, Policy, Prediction
from flowtwin.state.steps import Steps

CASES_AT_ONCE = 2048
ROUNDING = 1e-3


def replay(policy: Policy, steps: Steps, seed: int = 0) -> Prediction:
    """A prediction for every step, from the steps before it."""
    routes = np.empty((len(steps), len(steps.activities) + 1), dtype=np.float32)
    quantiles = np.empty((len(steps), len(policy.levels)), dtype=np.float32)
    seeds = np.random.default_rng(seed).integers(2**62, size=len(steps))
    for cases in _chunks(len(steps.lengths)):
        memory = np.zeros((len(cases), policy.memory_size), dtype=np.float32)
        for rows in steps.by_position(cases):
            observation = Observation(
                activity=steps.activity[rows],
                features=steps.features[rows],
                slot=np.arange(len(rows)),
                seed=seeds[rows],
            )
            routes[rows], quantiles[rows] = policy.predict(observation, memory)
    return Prediction(routes, quantiles)


def check_prediction(prediction: Prediction) -> None:
    """A policy of the user's own may give numbers that are no distributions, and its scores would then mean nothing."""
    routes, quantiles = prediction
    if not ((routes >= 0).all() and np.allclose(routes.sum(axis=1), 1, atol=ROUNDING)):
        raise SimulationError("The policy's `routes` must be chances that sum to 1 for each case.")
    if not (
        np.isfinite(quantiles).all()
        and (quantiles >= 0).all()
        and (quantiles[:, 1:] >= (1 - ROUNDING) * quantiles[:, :-1]).all()
    ):
        raise SimulationError(
            "The policy's `quantiles` must be minutes of 0 or more that never fall from level to level."
        )


def _chunks(count: int) -> Iterator[Ints]:
    return (np.arange(first, min(first + CASES_AT_ONCE, count)) for first in range(0, count, CASES_AT_ONCE))


def mean_minutes(levels: Floats, quantiles: Floats) -> Floats:
    """The mean of the draws from each row of quantiles."""
    return np.asarray(np.trapezoid(quantiles, levels, axis=1))


def level_of(levels: Floats, quantiles: Floats, minutes: Floats, uniform: Floats) -> Floats:
    """Where each duration lies in its predicted distribution, from 0 to 1. `uniform` spreads those on a flat part."""
    rows = np.arange(len(minutes))
    minutes = minutes.astype(quantiles.dtype)
    below = (quantiles < minutes[:, None]).sum(axis=1)
    through = (quantiles <= minutes[:, None]).sum(axis=1)
    upper = np.clip(below, 1, len(levels) - 1)
    low = quantiles[rows, upper - 1]
    high = quantiles[rows, upper]
    share = np.clip((minutes - low) / np.maximum(high - low, 1e-9), 0, 1)
    lower_level = levels[upper - 1]
    between = lower_level + share * (levels[upper] - lower_level)
    first = levels[np.minimum(below, len(levels) - 1)]
    last = levels[np.maximum(through - 1, 0)]
    return np.where(through > below, first + uniform * (last - first), between)
