"""Logs with no queues, whose steps take the minutes that a test gives them."""

import numpy as np
import pandas as pd

import flowtwin
from flowtwin.clock import DAY, as_times
from flowtwin.simulation.demand import FIRST_DAY


def log_of(arrival, *steps):
    """Each of `steps` is an activity, or one for each case, and its minutes."""
    done = arrival + np.cumsum([np.zeros(len(arrival)), *(minutes for _, minutes in steps)], axis=0)
    rows = [
        pd.DataFrame({"case_id": range(len(arrival)), "activity": activity, "timestamp": as_times(times)})
        for activity, times in zip(["Arrive", *(name for name, _ in steps)], done, strict=True)
    ]
    return flowtwin.read_log(pd.concat(rows))


def arrivals(rng, count=4000, days=40):
    return FIRST_DAY + np.sort(rng.uniform(0, days * DAY, count))
