"""What each scenario costs, and what that buys."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from flowtwin.clock import HOUR
from flowtwin.simulation.summary import COST
from flowtwin.studies.intervals import Interval, interval, real_interval
from flowtwin.studies.scenario_result import ScenarioResult

FIGURES = ("extra_cost_a_week", "patient_hours_saved_a_week", "cost_per_patient_hour_saved")
COST_COLUMNS = ["scenario", "against", COST, *(name + end for name in FIGURES for end in ("", "_low", "_high"))]
UNKNOWN = Interval(np.nan, np.nan, np.nan)


def costs_table(results: Sequence[ScenarioResult]) -> pd.DataFrame:
    """A row for each scenario but the baseline, which comes first. There are none if no cost is known."""
    rows = []
    for result in results[1:] if COST in results[0].kpis else ():
        against = _without_remedy(result, results)
        extra = real_interval(*result.samples(COST, against))
        hours_a_minute = -result.cases_a_week / HOUR
        saved = real_interval(*(hours_a_minute * each for each in result.samples("los_mean", against)))
        cost = interval(result.kpis[COST].to_numpy()).mean
        rows.append((result.scenario.name, against.scenario.name, cost, *extra, *saved, *_price(extra, saved)))
    return pd.DataFrame(rows, columns=COST_COLUMNS)


def _without_remedy(result: ScenarioResult, results: Sequence[ScenarioResult]) -> ScenarioResult:
    """More staff in winter are judged against that winter, if the study has it, and else against the baseline."""
    own = result.scenario
    for other in results:
        pressure = other.scenario
        is_alike = (pressure.arrivals, pressure.durations) == (own.arrivals, own.durations)
        adds_nobody = not (
            pressure.skills or any(table.change or table.servers is not None for table in pressure.capacity)
        )
        if other is not result and is_alike and adds_nobody:
            return other
    return results[0]


def _price(extra: Interval, saved: Interval) -> Interval:
    """There is one only where money is spent and time is saved. It has no upper end if that saving is not clear."""
    if not (extra.mean > 1e-9 and saved.mean > 1e-9):
        return UNKNOWN
    highest = extra.high / saved.low if saved.low > 0 else np.nan if np.isnan(saved.low) else np.inf
    return Interval(extra.mean / saved.mean, max(extra.low, 0.0) / saved.high, highest)
