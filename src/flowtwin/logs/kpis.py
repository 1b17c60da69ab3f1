"""The key figures of a log, defined once for observed and simulated visits."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from flowtwin.arrays import Flags, Floats
from flowtwin.clock import HOUR
from flowtwin.logs.eventlog import EventLog
from flowtwin.logs.times import ROUNDING_MINUTES

TARGET_STAY_MINUTES = 4.0 * HOUR
WITHIN_TARGET = "within_target_share"
WORST_DAY = "_worst_day"  # after the name of a KPI

TargetStays = float | Sequence[float]


def times_to_be_seen(log: EventLog) -> Floats:
    """The TPIA of every case: until a `seen` step starts, where the log shows that, or else until it is completed.

    It is NaN for a case that has not been seen, or that left unseen.
    """
    seen = log.is_any(log.options.seen)
    case = log.case[seen]
    start = np.where(log.shows_start[case], log.events["start"].to_numpy(float)[seen], np.nan)
    first_seen = np.full(len(log.cases), np.inf)
    np.minimum.at(first_seen, case, np.fmin(start, log.done[seen]))
    return np.where(np.isinf(first_seen) | left_unseen(log), np.nan, first_seen - log.arrival)


def left_unseen(log: EventLog) -> Flags:
    return np.bincount(log.case[log.is_any(log.options.left)], minlength=len(log.cases)) > 0


def _left_share(log: EventLog) -> float:
    """Over the whole cases, and those whose ending is known although its time is not."""
    known = log.cases["left"].to_numpy(float) if "left" in log.cases else np.nan
    return float(pd.Series(np.where(log.whole, left_unseen(log), known)).mean())


def visits(log: EventLog) -> pd.DataFrame:
    """A row per whole case, indexed by its row in `log.cases`: `tpia` and `los` in minutes, and `left`."""
    table = pd.DataFrame({"tpia": times_to_be_seen(log), "los": log.departure - log.arrival, "left": left_unseen(log)})
    return table[log.whole]


def stay_kpis(target_stay_minutes: TargetStays) -> dict[str, float]:
    """The minutes of each KPI of a target stay. The first has the plain name, and each of several has its own too."""
    stays = np.atleast_1d(target_stay_minutes).tolist()
    named = {f"{WITHIN_TARGET}[{stay:.15g}]": stay for stay in stays}
    return {WITHIN_TARGET: stays[0]} | (named if len(named) > 1 else {})


def kpis(log: EventLog, target_stay_minutes: TargetStays = TARGET_STAY_MINUTES) -> dict[str, float]:
    """The KPIs by name. Those of TPIA need a `seen` activity; one that no case gives a value to is NaN."""
    table = visits(log)
    tpia = table["tpia"].to_numpy(float) if log.options.seen else None
    return time_kpis(tpia, table["los"].to_numpy(float), _left_share(log), target_stay_minutes)


def time_kpis(
    tpia: Floats | None, los: Floats, left_share: float, target_stay_minutes: TargetStays
) -> dict[str, float]:
    """The same, from the minutes of some cases."""
    figures: dict[str, float] = {}
    for name, minutes in {"tpia": tpia, "los": los}.items():
        if minutes is not None:
            known = minutes[~np.isnan(minutes)]
            median, p90 = np.quantile(known, (0.5, 0.9)).tolist() if len(known) else (np.nan, np.nan)
            figures |= {f"{name}_mean": mean_of(known), f"{name}_median": median, f"{name}_p90": p90}
    within = {name: mean_of(is_within(los, target)) for name, target in stay_kpis(target_stay_minutes).items()}
    return figures | {"left_share": left_share} | within


def is_within(minutes: Floats, target: float) -> Flags:
    """The slack keeps a time of exactly the target within it, whatever the rounding of its two ends."""
    return minutes <= target + ROUNDING_MINUTES


def mean_of(values: Floats | Flags) -> float:
    """Of those that are known, or else NaN."""
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else np.nan
