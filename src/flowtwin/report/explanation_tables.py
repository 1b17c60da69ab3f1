"""The tables of an explanation, which its page and the terminal both show."""

from dataclasses import replace

import numpy as np
import pandas as pd

from flowtwin.logs.kpis import WITHIN_TARGET
from flowtwin.report.answers import Estimates, precision
from flowtwin.report.measures import KpiFormat
from flowtwin.report.result_tables import Table
from flowtwin.simulation.stay_minutes import BOARDING, BY_STEP, OTHER_WAITING, SHARE, WAITING, WORKING
from flowtwin.simulation.summary import COST
from flowtwin.studies.explaining import QUICKER
from flowtwin.studies.explanation import LEVER_KPIS, UNLIMITED, Explanation
from flowtwin.studies.scenario_result import ScenarioResult
from flowtwin.week import format_hours

LEAST_SHOWN = 0.0005  # of the mean stay
UNKNOWN_COST = "unknown"


def stay_format(explanation: Explanation) -> KpiFormat:
    return Estimates(explanation.study).measures["los_mean"]


def lever_name(explanation: Explanation, result: ScenarioResult) -> str:
    scenario = result.scenario
    if scenario.capacity:
        return f'"{scenario.capacity[0].pool}" +1 at all hours'
    step = scenario.durations[0].activity
    what = f'time for "{step}"'
    if step in explanation.study.scorecard.boarding:
        what = f'waiting for a ward ("{step}")'
    elif step in explanation.study.twin.options.starts:
        what = f'time for the work that begins at "{step}"'
    return f"{1 - QUICKER:.0%} less {what}"


def _cause_name(column: str) -> str:
    return {WORKING: "Work", WAITING: "Waiting"}.get(column) or f"Waiting {waiting_for(column)}"


def waiting_for(column: str) -> str:
    pool = column.removeprefix(f"{WAITING}[")[:-1]
    return {BOARDING: "for a ward", OTHER_WAITING: "for other reasons"}.get(column, f'for "{pool}"')


def lever_cost(estimates: Estimates, result: ScenarioResult) -> str:
    """What it costs to make a step quicker is in no roster."""
    if result.scenario.capacity and COST in estimates.kpis and np.isfinite(estimates.change(result, COST).mean):
        return estimates.change_cell(result, COST)
    return UNKNOWN_COST


def _kpis(estimates: Estimates) -> list[str]:
    return [kpi for kpi in LEVER_KPIS if kpi == WITHIN_TARGET or (kpi in estimates.kpis and kpi != COST)]


def levers_table(explanation: Explanation, most: int | None = None) -> Table:
    estimates = Estimates(explanation.study)
    kpis = _kpis(estimates)
    priced = explanation.study.scorecard.is_priced
    levers = explanation.ranked_levers
    rows = [("Today", *(estimates.value_cell(estimates.baseline, kpi) for kpi in kpis), *[""] * priced)]
    for result in levers[:most]:
        changes = (estimates.change_cell(result, kpi) for kpi in kpis)
        rows.append((lever_name(explanation, result), *changes, *[lever_cost(estimates, result)] * priced))
    header = ("Lever", *(estimates.measures[kpi].title for kpi in kpis), *["Cost a week"] * priced)
    caption = f"Each lever alone, {precision(explanation.study)}. Their gains do not add up."
    if left_out := len(levers[most:]) if most else 0:
        caption += f" The appendix has {left_out} more."
    return Table(header, rows, caption, title="The levers, by what they take off the stay")


def minutes_table(explanation: Explanation, by_cause: bool = True) -> Table:
    steps = explanation.causes(BY_STEP)
    whole = steps.drop(columns=["attribute", "value"]).sum().to_dict() | {"value": "The whole stay", SHARE: 1.0}
    caption = (
        "A step has the time from the stamp before it to its own, averaged over all visits. Of steps that run side by "
        "side, the last to end has all of it. A wait that the roster has no pool for counts as work."
    )
    table = pd.concat([steps, pd.DataFrame([whole])])
    shown = _causes_table(explanation, table, {"value": "Step"}, None if by_cause else [WAITING, WORKING])
    return replace(shown, caption=caption, title="Where the mean stay goes")


def hours_table(explanation: Explanation) -> Table:
    hours = explanation.by_hour
    hours = hours.assign(hour=[format_hours([hour]) for hour in hours["hour"]], limit=hours["limit"].fillna("none"))
    return _causes_table(explanation, hours, {"hour": "Arrival", "limit": "Limit"})


def classes_table(explanation: Explanation) -> Table:
    classes = explanation.by_class
    classes["attribute"] = classes["attribute"].mask(classes["attribute"].duplicated(), "")
    return _causes_table(explanation, classes, {"attribute": "By", "value": "Class"})


def _shown_causes(explanation: Explanation) -> list[str]:
    """The kinds of waiting that take any time to speak of, and then work."""
    total = explanation.causes(BY_STEP).drop(columns=["attribute", "value", SHARE, WAITING]).sum()
    waits = total.drop(WORKING)
    return [*waits.index[waits > LEAST_SHOWN * total.sum()], WORKING]


def _causes_table(
    explanation: Explanation, table: pd.DataFrame, labels: dict[str, str], causes: list[str] | None = None
) -> Table:
    stay = stay_format(explanation)
    causes = causes or _shown_causes(explanation)
    rows = []
    for _, row in table.iterrows():
        minutes = (stay.figure(round(each, 2)) for each in (*row[causes], row[WAITING] + row[WORKING]))
        rows.append((*row[list(labels)], f"{row[SHARE]:.0%}", *minutes))
    header = (*labels.values(), "Share of visits", *map(_cause_name, causes), f"In all ({stay.unit.name})")
    return Table(header, rows, text_columns=len(labels))


def limits_table(explanation: Explanation) -> Table:
    estimates = Estimates(explanation.study)
    stay = stay_format(explanation)
    kpis = _kpis(estimates)
    unlimited = {result.scenario.capacity[0].pool: result for result in explanation.named(UNLIMITED)}
    rows = [
        (pool, stay.change(*change), *(estimates.change_cell(unlimited[pool], kpi) for kpi in kpis))
        for pool, change, _ in explanation.ranked_pools()
    ]
    header = ("With no queue for", "Stay of those who are treated", *(estimates.measures[kpi].title for kpi in kpis))
    caption = "The longest queue need not be the limit, since beds fill with patients who wait for staff."
    return Table(header, rows, caption)
