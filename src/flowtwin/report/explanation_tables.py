"""An explanation in sentences and tables, which its page and the terminal both show."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

import numpy as np
import pandas as pd

from flowtwin.errors import listing
from flowtwin.logs.kpis import WITHIN_TARGET
from flowtwin.report.answers import Estimates, is_clear
from flowtwin.report.measures import KpiFormat
from flowtwin.report.result_tables import Table
from flowtwin.simulation.stay_minutes import BOARDING, BY_STEP, OTHER_WAITING, SHARE, WAITING, WORKING
from flowtwin.simulation.summary import COST
from flowtwin.studies.explaining import QUICKER
from flowtwin.studies.explanation import LEVER_KPIS, UNLIMITED, Explanation
from flowtwin.studies.scenario_result import ScenarioResult
from flowtwin.week import format_hours

ALSO_LIMITS = 0.4  # A pool whose queue costs this share of the first's is named beside it.
NOTABLE_BOARDERS = 0.1  # of the use of the beds
LEAST_SHOWN = 0.0005  # of the mean stay
UNKNOWN_COST = "unknown"


def explanation_lines(explanation: Explanation) -> list[str]:
    """The limit, where the minutes go, and the best levers."""
    parts = (_limit_sentences(explanation), _minutes_sentences(explanation), _lever_sentences(explanation))
    return [line for sentences in parts if (line := " ".join(sentences))]


def stay_format(explanation: Explanation) -> KpiFormat:
    return Estimates(explanation.study).measures["los_mean"]


def _limit_sentences(explanation: Explanation) -> Iterator[str]:
    if not explanation.study.twin.roster:
        yield "With no roster, this twin cannot name a limit, or tell most waiting from work. Fit it with --roster."
        return
    stay = stay_format(explanation)
    limits = explanation.limiting_pools()
    if not limits:
        yield "No pool of the roster is the limit: with no queue for any one of them, stays would be much the same."
        return
    first, *others = limits
    gain = f"{stay.spoken(-first.change.mean)} shorter"
    if first.change.low < first.change.high:
        gain += f" (95% interval {stay.span(-first.change.high, -first.change.low)})"
    rivals = [each for each in others if each.change.mean < ALSO_LIMITS * first.change.mean]
    kind = ("main " if rivals else "") + ("" if is_clear(first.change) else "likely ")
    yield f'The {kind}limit is "{first.pool}": with no queue there, a stay would be {gain}.'
    if rivals:
        gains = " and ".join(f'"{each.pool}" ({stay.spoken(-each.change.mean)})' for each in rivals[:2])
        yield f"Next {'comes' if len(rivals) == 1 else 'come'} {gains}."
    if explanation.study.scenarios[0].overloaded:
        yield "The department is overloaded, so these figures depend on how many days are simulated."


def _minutes_sentences(explanation: Explanation) -> Iterator[str]:
    stay = stay_format(explanation)
    steps = explanation.causes(BY_STEP)
    total = steps.drop(columns=["attribute", "value", SHARE]).sum()
    whole = total[WAITING] + total[WORKING]
    if not explanation.study.twin.roster:
        minutes = (steps[WAITING] + steps[WORKING]).set_axis(steps["value"])
        yield f'Of a mean stay of {stay.spoken(whole)}, "{minutes.idxmax()}" takes most: {stay.figure(minutes.max())}.'
        return
    waits = total.drop([WAITING, WORKING]).nlargest(3)
    named = [f"{stay.figure(minutes)} {_for(cause)}" for cause, minutes in waits.items() if minutes > 0.01 * whole]
    parts = f": {', '.join(named)}" if named else ""
    yield f"Of a mean stay of {stay.spoken(whole)}, {stay.figure(total[WAITING])} are waiting{parts}."
    for pool, share in explanation.boarders.items():
        if share > NOTABLE_BOARDERS:
            yield f'Waiting for a ward is {share:.0%} of the use of "{pool}".'
    hours = explanation.by_hour
    queued = hours.filter(like=f"{WAITING}[").sum(axis=1)
    hour = int(hours["hour"][queued.idxmax()])
    if limit := explanation.limit_at(hour):
        yield (
            f"Queues are longest, {stay.spoken(queued.max())}, for those who come in the hour {format_hours([hour])}, "
            f'when the limit is "{limit}".'
        )


def _lever_sentences(explanation: Explanation) -> Iterator[str]:
    """Of those that clearly help: the best, the best pool if that is another, and the pool that pays best."""
    estimates = Estimates(explanation.study)
    stay = stay_format(explanation)
    gaining = [result for result in explanation.ranked_levers if estimates.change(result, "los_mean").high < 0]
    pools = [result for result in gaining if result.scenario.capacity]
    priced = [result for result in pools if _cost(estimates, result) != UNKNOWN_COST]

    def gain(result: ScenarioResult) -> float:
        return -estimates.change(result, "los_mean").mean

    by_price = sorted(priced, key=lambda result: estimates.change(result, COST).mean / gain(result))
    named: list[str] = []
    for opening, ranked in {"The best lever": gaining, "Of the pools": pools, "Best for its cost": by_price}.items():
        if ranked and (name := lever_name(ranked[0])) not in named:
            named.append(name)
            cost = _cost(estimates, ranked[0])
            price = "" if cost == UNKNOWN_COST else f", for {cost.removeprefix('+')} a week"
            yield f"{opening}: {name[0].lower()}{name[1:]} takes {stay.spoken(gain(ranked[0]))} off the stay{price}."


def limit_hours(explanation: Explanation) -> Iterator[str]:
    """For each pool that is ever the limit, the hours of arrival at which it is."""
    limits = list(map(explanation.limit_at, range(24)))
    spans: dict[str, list[str]] = {}
    for pool, run in groupby(range(24), key=limits.__getitem__):
        if pool:
            spans.setdefault(pool, []).append(format_hours(list(run)))
    return (f"{pool}: {', '.join(own)}" for pool, own in spans.items())


def lever_name(result: ScenarioResult) -> str:
    scenario = result.scenario
    if scenario.capacity:
        return f'One more of "{scenario.capacity[0].pool}" at all hours'
    return f'A {1 - QUICKER:.0%} quicker "{scenario.durations[0].activity}"'


def _cause_name(column: str) -> str:
    return {WORKING: "Work", WAITING: "Waiting"}.get(column) or f"Waiting {_for(column)}"


def _for(column: str) -> str:
    pool = column.removeprefix(f"{WAITING}[")[:-1]
    return {BOARDING: "for a ward", OTHER_WAITING: "for other reasons"}.get(column, f'for "{pool}"')


def _cost(estimates: Estimates, result: ScenarioResult) -> str:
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
        rows.append((lever_name(result), *changes, *[_cost(estimates, result)] * priced))
    header = ("Lever", *(estimates.measures[kpi].title for kpi in kpis), *["Cost a week"] * priced)
    caption = "Each lever alone, with 95% intervals. Their gains do not add up."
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
        minutes = (stay.figure(each) for each in (*row[causes], row[WAITING] + row[WORKING]))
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
        for pool, change in explanation.ranked_pools()
    ]
    header = ("With no queue for", "Stay of those who are treated", *(estimates.measures[kpi].title for kpi in kpis))
    caption = "The longest queue need not be the limit, since beds fill with patients who wait for staff."
    return Table(header, rows, caption)


def explanation_notes(explanation: Explanation) -> list[str]:
    untried = explanation.untried_steps
    notes = [f"The briefest steps were not tried as levers: {listing(untried, 10)}."] * bool(untried)
    if starts := explanation.study.twin.options.starts:
        notes.append(
            f"The work of {listing(starts)} begins at its stamp, so its minutes count in the step that follows. Its "
            "lever shortens that work."
        )
    return [*notes, *explanation.study.notes]
