"""What each scenario costs, and what that buys."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from flowtwin.clock import HOUR, WEEK_HOURS
from flowtwin.simulation.summary import COST
from flowtwin.studies.intervals import Interval, interval, real_interval
from flowtwin.studies.scenario_result import ScenarioResult

FIGURES = ("extra_cost_a_week", "patient_hours_saved_a_week", "cost_per_patient_hour_saved")
COST_COLUMNS = [
    "scenario",
    "against",
    "weeks",
    COST,
    *(name + end for name in FIGURES for end in ("", "_low", "_high")),
]
UNKNOWN = Interval(np.nan, np.nan, np.nan)


def costs_table(results: Sequence[ScenarioResult], weeks: float) -> pd.DataFrame:
    """A row for each scenario but the baseline, which comes first. There are none if no cost is known.

    The run lasted so many `weeks`.
    """
    rows = []
    for result in results[1:] if COST in results[0].kpis else ():
        against = _without_remedy(result, results)
        extra = real_interval(*result.samples(COST, against))
        saved = _hours_saved(result, against)
        cost = interval(result.kpis[COST].to_numpy()).mean
        rows.append((result.scenario.name, against.scenario.name, weeks, cost, *extra, *saved, *_price(extra, saved)))
    return pd.DataFrame(rows, columns=COST_COLUMNS)


def _hours_saved(result: ScenarioResult, against: ScenarioResult) -> Interval:
    """With other patients the mean stay misleads: it rises when minor cases go elsewhere."""
    kpi, hours = "los_mean", result.cases_a_week / HOUR
    if result.scenario.arrivals != against.scenario.arrivals:
        kpi, hours = "census_mean", WEEK_HOURS
    return real_interval(*(-hours * each for each in result.samples(kpi, against)))


def _without_remedy(result: ScenarioResult, results: Sequence[ScenarioResult]) -> ScenarioResult:
    """More staff in winter are judged against that winter, if the study has it, and else against the baseline.

    That is the scenario with the same arrivals and durations, and most of its other tables but not all.
    """
    own = result.scenario
    remedies = (*own.capacity, *own.skills)

    def shared(other: ScenarioResult) -> int:
        theirs = (*other.scenario.capacity, *other.scenario.skills)
        is_alike = (other.scenario.arrivals, other.scenario.durations) == (own.arrivals, own.durations)
        is_part = len(theirs) < len(remedies) and all(table in remedies for table in theirs)
        return len(theirs) if is_alike and is_part else -1

    return max(results, key=shared)


def _price(extra: Interval, saved: Interval) -> Interval:
    """There is one only where money is spent and time is saved. It has no upper end if that saving is not clear."""
    if not (extra.mean > 1e-9 and saved.mean > 1e-9):
        return UNKNOWN
    highest = np.inf if saved.low <= 0 else extra.high / saved.low
    return Interval(extra.mean / saved.mean, max(extra.low, 0.0) / saved.high, highest)
