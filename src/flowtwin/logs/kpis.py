"""The key figures of a log, defined once for observed and simulated visits."""

import numpy as np
import pandas as pd

from flowtwin.arrays import Floats
from flowtwin.clock import HOUR
from flowtwin.logs.eventlog import EventLog
from flowtwin.logs.times import ROUNDING_MINUTES

TARGET_STAY_MINUTES = 4.0 * HOUR


def times_to_be_seen(log: EventLog) -> Floats:
    """The TPIA of every case, which is NaN for one that has not been seen."""
    seen = np.flatnonzero(log.is_any(log.options.seen))[::-1]
    first_seen = np.full(len(log.cases), np.nan)
    first_seen[log.case[seen]] = log.done[seen]  # In reverse, so that the earliest is written last.
    return first_seen - log.arrival


def visits(log: EventLog) -> pd.DataFrame:
    """A row per whole case, indexed by its row in `log.cases`: `tpia` and `los` in minutes, and `left`."""
    left = np.zeros(len(log.cases), dtype=bool)
    left[log.case[log.is_any(log.options.left)]] = True
    table = pd.DataFrame({"tpia": times_to_be_seen(log), "los": log.departure - log.arrival, "left": left})
    return table[log.whole]


def kpis(log: EventLog, target_stay_minutes: float = TARGET_STAY_MINUTES) -> dict[str, float]:
    """The KPIs by name. Those of TPIA need a `seen` activity; one that no case gives a value to is NaN."""
    table = visits(log)
    figures = {}
    for name in ("tpia", "los") if log.options.seen else ("los",):
        minutes = table[name].dropna()
        figures[f"{name}_mean"] = minutes.mean()
        figures[f"{name}_median"] = minutes.quantile(0.5)
        figures[f"{name}_p90"] = minutes.quantile(0.9)
    figures["left_share"] = table["left"].mean()
    # The slack keeps a stay of exactly the target within it, whatever the rounding of its two times.
    figures["within_target_share"] = (table["los"] <= target_stay_minutes + ROUNDING_MINUTES).mean()
    return {name: float(value) for name, value in figures.items()}
