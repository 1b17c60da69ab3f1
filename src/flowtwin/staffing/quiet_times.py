"""How long steps would have taken had nobody been in the way."""

import numpy as np

from flowtwin.arrays import Flags, Floats
from flowtwin.staffing.pool_steps import PoolSteps

NEIGHBOURS = 10  # on each side, in order of their classes' means


def as_if_quiet(steps: PoolSteps, quiet: Flags, rng: np.random.Generator) -> Floats:
    """A `quiet` step keeps its sojourn. Each other one takes that of a quiet step of its activity and a like class."""
    sojourn = steps.done - steps.ready
    class_mean = steps.class_means(sojourn, quiet) + 1e-9 * rng.random(len(steps))
    minutes = sojourn.copy()
    for activity in np.unique(steps.activity[quiet]):
        lenders = np.flatnonzero(quiet & (steps.activity == activity))
        lenders = lenders[np.argsort(class_mean[lenders])]
        rows = np.flatnonzero(~quiet & (steps.activity == activity))
        place = np.searchsorted(class_mean[lenders], class_mean[rows]) + rng.integers(
            -NEIGHBOURS, NEIGHBOURS, len(rows)
        )
        minutes[rows] = sojourn[lenders.take(place, mode="clip")]
    return minutes
