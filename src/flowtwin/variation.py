"""How the errors of a fit are shared out among the variants of a twin.

Each of four kinds of error is one standard deviation high or low in each variant. The columns of signs are orthogonal,
so the mean square of what the variants do to a figure is the sum of the squares of what each kind does. The second
four variants mirror the first.
"""

import numpy as np

_HADAMARD = np.array([[1, 1, 1, 1], [1, -1, 1, -1], [1, 1, -1, -1], [1, -1, -1, 1]], dtype=float)
_SIGNS = np.vstack([_HADAMARD, -_HADAMARD])

VARIANTS = len(_SIGNS)
MINUTES_SIGNS = _SIGNS[:, 0]
ARRIVAL_SIGNS = _SIGNS[:, 1]
POOL_SIGNS = _SIGNS[:, 2:]  # of the error that moves a pool's waits most, and of the one that matters next
# In this order of the variants those two columns change places, so that two pools' main errors are independent.
POOL_SIGNS_SWAPPED = (0, 3, 2, 1, 4, 7, 6, 5)
RESPONSE_SIGNS = _SIGNS[:, 3]  # Both of the last column's errors are in how waits answer to load.
