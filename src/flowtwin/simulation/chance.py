"""Every draw is a function of the patient, the step and the purpose, so that all scenarios can share it."""

import math

import numpy as np

from flowtwin.arrays import Floats, Ints
from flowtwin.clock import HOUR
from flowtwin.compiled import compiled
from flowtwin.state.features import ACTIVITY, CASE, LANE, SLOT, STEP, WALL

POLICY, ROUTE, RADIUS, ANGLE, PATIENCE, TURNAROUND, RECORDED, WORK_SHARE = range(8)
PURPOSES = 8


@compiled
def bits(key: int, step: int, purpose: int) -> int:
    """53 bits of the SplitMix64 stream that starts at `key`."""
    z = np.uint64(key) + np.uint64(step * PURPOSES + purpose + 1) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return int(np.int64((z ^ (z >> np.uint64(31))) >> np.uint64(11)))


@compiled
def uniform(key: int, step: int, purpose: int) -> float:
    return (bits(key, step, purpose) + 0.5) / (2.0**53 + 2)


@compiled
def uniforms(keys: Ints, activity: int, purpose: int) -> Floats:
    """One draw for each patient at this activity, however often they come to it."""
    return np.array([uniform(key, activity, purpose) for key in keys])


@compiled
def addresses(entries: Floats, keys: Ints) -> tuple[Ints, Ints, Ints]:
    """The activity, slot and seed of each entry's observation."""
    seeds = np.array([bits(keys[int(entry[CASE])], int(entry[STEP]), POLICY) for entry in entries])
    return entries[:, ACTIVITY].astype(np.int64), entries[:, SLOT].astype(np.int64), seeds


@compiled
def choose(chances: Floats, weights: Floats, draw: float) -> int:
    """A route, in proportion to chance times weight; by weight alone if the policy offers only barred routes."""
    total = 0.0
    for option in range(len(chances)):
        total += chances[option] * weights[option]
    barred, chosen = not total > 0, 0
    left = draw * (weights.sum() if barred else total)
    for option in range(len(chances)):
        share = weights[option] if barred else chances[option] * weights[option]
        if share > 0:
            chosen, left = option, left - share
            if left < 0:
                break
    return chosen


@compiled
def interpolate(level: float, levels: Floats, quantiles: Floats) -> float:
    upper = min(max(int(np.searchsorted(levels, level)), 1), len(levels) - 1)
    share = (level - levels[upper - 1]) / (levels[upper] - levels[upper - 1])
    return quantiles[upper - 1] + share * (quantiles[upper] - quantiles[upper - 1])


@compiled
def decide(
    entries: Floats,
    routes: Floats,
    quantiles: Floats,
    levels: Floats,
    keys: Ints,
    route_weights: Floats,
    band_edges: Floats,
    minutes_factor: Floats,
    pace_group: Ints,
    pace_share: Floats,
    paces: Floats,
    origin: float,
) -> tuple[Floats, Ints]:
    """Draw each step's minutes and next activity.

    The shared pace moves a step's level within its predicted distribution (a Gaussian copula). Steps of one shift
    thus run slow or fast together, and each still has the distribution that the policy gave it.
    """
    minutes, following = np.empty(len(entries)), np.empty(len(entries), np.int64)
    for row, entry in enumerate(entries):
        key, step, activity = keys[int(entry[CASE])], int(entry[STEP]), int(entry[ACTIVITY])
        own = math.sqrt(-2 * math.log(uniform(key, step, RADIUS))) * math.cos(2 * math.pi * uniform(key, step, ANGLE))
        group = pace_group[activity]
        shared = paces[int(entry[LANE]), group, int((entry[WALL] - origin) // HOUR) % paces.shape[2]]
        score = math.sqrt(pace_share[group]) * shared + math.sqrt(1 - pace_share[group]) * own
        level = 0.5 * math.erfc(-score / math.sqrt(2))
        weights = route_weights[activity, np.searchsorted(band_edges, level)]
        following[row] = choose(routes[row], weights, uniform(key, step, ROUTE))
        minutes[row] = minutes_factor[activity] * interpolate(level, levels, quantiles[row])
        if not 0 <= minutes[row] < math.inf:
            raise ValueError("The policy predicted a duration that is negative or not a number.")
    return minutes, following
