"""The first-order recursion behind rates and paces that persist, and behind sums that forget."""

import numpy as np

from flowtwin.arrays import Floats
from flowtwin.compiled import compiled


@compiled
def decaying_sums(values: Floats, carryover: float) -> Floats:
    """Each value plus `carryover` times the sum before it."""
    sums = np.empty(len(values))
    total = 0.0
    for at in range(len(values)):
        total = values[at] + carryover * total
        sums[at] = total
    return sums


def standard_path(normals: Floats, carryover: float) -> Floats:
    """An AR(1) path of unit variance, from independent standard `normals`. It starts at the first of them."""
    shocks = normals.copy()
    shocks[1:] *= np.sqrt(1 - carryover**2)
    return decaying_sums(shocks, carryover)
