"""Every draw is a function of the patient, the activity, its occurrence and the purpose, so all scenarios share it."""

import math
from typing import NamedTuple

import numpy as np

from flowtwin.arrays import Floats, Ints
from flowtwin.clock import HOUR
from flowtwin.compiled import compiled

POLICY, ROUTE, RADIUS, ANGLE, PATIENCE, TURNAROUND, RECORDED, WORK_SHARE = range(8)
PURPOSES = 8
ACTIVITY_SLOTS = 1024  # more than a log may have activities


@compiled
def task_key(patient_key: int, activity: int, occurrence: int) -> int:
    """Where the draws for one task begin. A patient's second lab test is the same one, whatever came before it."""
    return bits(patient_key, occurrence * ACTIVITY_SLOTS + activity + PURPOSES)


@compiled
def bits(key: int, position: int) -> int:
    """53 bits of the SplitMix64 stream that starts at `key`."""
    z = np.uint64(key) + np.uint64(position + 1) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return int(np.int64((z ^ (z >> np.uint64(31))) >> np.uint64(11)))


@compiled
def uniform(key: int, purpose: int) -> float:
    return (bits(key, purpose) + 0.5) / (2.0**53 + 2)


@compiled
def uniforms(keys: Ints, purpose: int) -> Floats:
    """One draw for each patient, or for each task."""
    draws = np.empty(len(keys))
    for row, key in enumerate(keys):
        draws[row] = uniform(key, purpose)
    return draws


@compiled
def choose(chances: Floats, weights: Floats, draw: float) -> int:
    """A route, in proportion to chance times weight; by weight alone if the policy offers only barred routes."""
    total = 0.0
    for option in range(len(chances)):
        total += chances[option] * weights[option]
    barred = not total > 0
    left = draw * (weights.sum() if barred else total)
    chosen = 0
    for option in range(len(chances)):
        share = weights[option] if barred else chances[option] * weights[option]
        if share > 0:
            chosen = option
            left -= share
            if left < 0:
                break
    return chosen


@compiled
def interpolate(level: float, levels: Floats, quantiles: Floats) -> float:
    upper = min(max(int(np.searchsorted(levels, level)), 1), len(levels) - 1)
    share = (level - levels[upper - 1]) / (levels[upper] - levels[upper - 1])
    return quantiles[upper - 1] + share * (quantiles[upper] - quantiles[upper - 1])


class Paces(NamedTuple):
    """`paths` is (lanes, groups, hours from `origin`). The other two are those of `Pace`."""

    group: Ints
    share: Floats
    paths: Floats
    origin: float


@compiled
def duration_level(key: int, activity: int, lane: int, wall: float, paces: Paces) -> float:
    """Where a task's minutes lie in their predicted distribution, from 0 to 1.

    The shared pace moves the level (a Gaussian copula). Tasks of one shift thus run slow or fast together, and each
    still has the distribution that the policy gave it.
    """
    radius = math.sqrt(-2 * math.log(uniform(key, RADIUS)))
    own = radius * math.cos(2 * math.pi * uniform(key, ANGLE))
    group = paces.group[activity]
    hour = int((wall - paces.origin) // HOUR) % paces.paths.shape[2]
    share = paces.share[group]
    score = math.sqrt(share) * paces.paths[lane, group, hour] + math.sqrt(1 - share) * own
    return 0.5 * math.erfc(-score / math.sqrt(2))
