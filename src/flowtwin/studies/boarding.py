"""Which step is the wait for a ward, where the user does not say."""

import math

import numpy as np

from flowtwin.clock import HOUR
from flowtwin.scenarios import Conditions
from flowtwin.simulation.demand import Generated
from flowtwin.simulation.model import Model
from flowtwin.simulation.replication import Replication
from flowtwin.simulation.simulate import simulate

SAMPLE_CASES = 300
MOST_SAMPLE_DAYS = 28
COMMON_SHARE = 0.03  # of the visits end with a step that counts
LONGER = 3  # times the median of the briefest ending
LEAST_MINUTES = HOUR / 2


def boarding_steps(model: Model) -> tuple[str, ...]:
    """Endings that take far longer than another does, in a short run.

    Where all endings are long, they hold the treatment too, and boarding cannot be told from it.
    """
    days = min(math.ceil(SAMPLE_CASES / model.arrivals.per_day), MOST_SAMPLE_DAYS)
    usual = Conditions("usual", model.staffing.roster if model.staffing else None)
    log = next(simulate(model, [Replication(usual, Generated(days, 0, 1), seed=0, number=0)])).log
    last = log.bounds[1:] - 1
    minutes = (log.done - log.previous_done)[last]
    medians = {}
    for number, name in enumerate(log.activities):
        own = log.activity[last] == number
        if own.sum() > COMMON_SHARE * len(last) and name not in (*model.options.left, *model.pooled_activities):
            medians[name] = float(np.median(minutes[own]))
    least = max(LONGER * min(medians.values(), default=0.0), LEAST_MINUTES)
    return tuple(name for name, median in medians.items() if median > least)
