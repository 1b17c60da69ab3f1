"""What would have happened in periods of a department's log, had a change begun with the period."""

from dataclasses import replace

import numpy as np
import pandas as pd

from generated import truth
from generated.department import Department
from generated.folder import FIRST_MONDAY
from generated.replication import Run
from generated.scenarios import BASELINE, EVERY_DAY, scenarios_for

REPLAYED = ("physicians_plus1", "beds_plus4")
DAYS_BEFORE = 8  # of log, at least, for the state in which a period begins
DAYS_AFTER = 3  # so that the period's patients meet those who come later


def _kpis(department: Department, run: Run, days: range) -> pd.Series:
    """From the times as they are stamped, so that the baseline is what the log shows."""
    return pd.Series(truth.kpis(run.arriving_in(days), stamp_seconds=department.stamp_seconds))


def _periods(department: Department, logged: Run) -> list[range]:
    """The day with the longest mean TPIA, the median day, another day, and a week from a Monday."""
    allowed = range(DAYS_BEFORE, department.log_days - DAYS_AFTER)
    days = [range(day, day + 1) for day in allowed]
    days.sort(key=lambda day: _kpis(department, logged, day)["tpia_mean"])
    median = days.pop(len(days) // 2)
    busiest = days.pop()
    weeks = [range(day, day + 7) for day in allowed if day % 7 == 0 and day + 6 in allowed]
    rng = truth.generator(department, truth.Stream.REPLAY)
    return [busiest, median, days[rng.integers(len(days))], weeks[rng.integers(len(weeks))]]


def _midnight(day: int) -> str:
    return f"{pd.Timestamp(FIRST_MONDAY + np.timedelta64(day, 'D')):%Y-%m-%d %H:%M}"


def true_replays(department: Department) -> pd.DataFrame:
    """The KPIs of each period's arrivals, with every draw behind the log kept."""
    replication = truth.draw_period(department, truth.Stream.LOG, department.log_days)
    logged = replication.run()
    scenarios = [BASELINE, *(scenario for scenario in scenarios_for(department) if scenario.name in REPLAYED)]
    tables = {}
    for period in _periods(department, logged):
        observed = _kpis(department, logged, period)
        for scenario in scenarios:
            run = replication.run(replace(scenario, days=EVERY_DAY[period.start :]))
            kpis = _kpis(department, run, period)
            key = (_midnight(period.start), _midnight(period.stop), scenario.name)
            tables[key] = pd.DataFrame({"value": kpis, "change": kpis - observed})
    return pd.concat(tables, names=["from", "to", "scenario", "kpi"])
