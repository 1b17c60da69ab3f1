"""How many more than usual have lately come.

A census is high because many came, but also because the shift is slow, the season hard or the hour well staffed. Chance
arrivals have none of those causes, so what follows them is what more arrivals do.
"""

import numpy as np

from flowtwin.arrays import Floats
from flowtwin.arrivals import ArrivalProcess
from flowtwin.clock import HOUR

INFLOW_HOURS = 12  # A department has mostly worked off what came before.


def excess_inflow(arrivals: ArrivalProcess, wall: Floats, known: tuple[float, float], times: Floats) -> Floats:
    """Before each of the times, as a share of the mean in so many hours.

    `wall` are all who came, in order, between the two `known` moments. Outside those, as many came as usual.
    """
    edges = np.arange(known[0] // HOUR * HOUR, known[1] + HOUR + 1, HOUR)
    usual = np.append(0.0, np.cumsum(arrivals.expected(edges[:-1])))

    def excess_until(moments: Floats) -> Floats:
        moments = moments.clip(*known)
        return np.searchsorted(wall, moments) - np.interp(moments, edges, usual)

    return (excess_until(times) - excess_until(times - INFLOW_HOURS * HOUR)) / (INFLOW_HOURS * arrivals.per_hour.mean())
