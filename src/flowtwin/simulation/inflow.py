"""How many more than usual come around a patient's own arrival.

A census is high because many came, but also because the shift is slow, the season hard or the hour well staffed. Chance
arrivals have none of those causes, so what follows them is what more arrivals do.
"""

import numpy as np

from flowtwin.arrays import Floats
from flowtwin.arrivals import ArrivalProcess
from flowtwin.clock import HOUR

HOURS_BEFORE = 12  # A department has mostly worked off what came earlier.
HOURS_AFTER = 3  # Those who come soon after compete for the same staff, and may go first.


def excess_inflow(arrivals: ArrivalProcess, wall: Floats, known: tuple[float, float], times: Floats) -> Floats:
    """Around each of these arrival `times`, as a share of the mean in so many hours.

    `wall` are all who came, in order, between the two `known` moments. Outside those, as many came as usual.
    """
    edges = np.arange(known[0] // HOUR * HOUR, known[1] + HOUR + 1, HOUR)
    usual = np.append(0.0, np.cumsum(arrivals.expected(edges[:-1])))

    def excess_until(moments: Floats) -> Floats:
        moments = moments.clip(*known)
        return np.searchsorted(wall, moments) - np.interp(moments, edges, usual)

    others = excess_until(times + HOURS_AFTER * HOUR) - excess_until(times - HOURS_BEFORE * HOUR) - 1
    return others / ((HOURS_BEFORE + HOURS_AFTER) * arrivals.per_hour.mean())
