"""The tables of a study that a board and a planner ask for: targets, crowding, classes, money and rules."""

import math
from collections.abc import Iterator
from itertools import product

import numpy as np

from flowtwin.logs.names import folded
from flowtwin.report.answers import Estimates, figures_table, flagged
from flowtwin.report.measures import MISSING, MONEY, KpiFormat, number
from flowtwin.report.result_tables import Table
from flowtwin.simulation.board import MONTH_DAYS
from flowtwin.simulation.summary import pool_kpi
from flowtwin.studies.money import FIGURES
from flowtwin.studies.study import Study

VALUES_AND_CHANGES = "The baseline's values, and each scenario's change from them."


def asked_tables(study: Study) -> Iterator[Table]:
    """Those that a study has only for its options and scenarios."""
    yield from filter(None, (happened_table(study), costs_table(study), rules_table(study)))
    yield from class_tables(study)


def board_tables(study: Study) -> Iterator[Table]:
    estimates = Estimates(study)
    of_time = [kpi for kpi in (*estimates.stay_kpis, "seen_in_time_share") if kpi in estimates.kpis]
    unseen = "Those who leave unseen count as not seen in time." * bool(study.scorecard.seen_targets)
    yield figures_table(study, of_time, unseen, "Targets, and each scenario's change")
    full = [kpi for kpi in estimates.kpis if kpi.startswith("full_hours_a_day[")]
    crowding = [kpi for kpi in ("boarding_hours_a_day", *full, "census_peak") if kpi in estimates.kpis]
    notes = [f"Boarding is the time in {' or '.join(study.scorecard.boarding)}."] * bool(study.scorecard.boarding)
    notes += ["Beds are full while none that takes anyone is free and clean."] * bool(full)
    yield figures_table(study, crowding, " ".join(notes), "Crowding, and each scenario's change")
    if worst := [kpi for kpi in estimates.kpis if kpi.endswith("_worst_day") and not kpi.startswith("los")]:
        caption = f"The worst of {MONTH_DAYS} days in a usual month. Some months have a worse one."
        yield figures_table(study, worst, caption, "The worst day, and each scenario's change")


def class_tables(study: Study) -> Iterator[Table]:
    """For each split, one of times and one of shares."""
    estimates = Estimates(study)
    beds = [pool.name for pool in study.twin.roster.pools if pool.is_held] if study.twin.roster else []
    times = [
        *(kpi for kpi in estimates.main_kpis if kpi != "left_share"),
        *(pool_kpi("wait_mean", each) for each in beds),
    ]
    shares = [kpi for kpi in (*estimates.stay_kpis, "seen_in_time_share", "left_share") if kpi in estimates.kpis]
    few = " Classes of few real cases are left out, and so is any that would give them away." * bool(study.happened)
    for split in study.scorecard.splits:
        start = f"case_share[{split.name}="
        classes = [kpi.removeprefix(start)[:-1] for kpi in estimates.baseline.kpis if kpi.startswith(start)]
        for what, kpis in (("Times", times), ("Shares", shares)):
            rows = []
            for name in classes:
                for result in study.scenarios:
                    cell = estimates.value_cell if result is estimates.baseline else estimates.change_cell
                    cells = (cell(result, f"{kpi}[{split.name}={name}]") for kpi in kpis)
                    rows.append((name if result is estimates.baseline else "", flagged(result), *cells))
            header = (split.name, "Scenario", *(estimates.measures[kpi].title for kpi in kpis))
            caption = f"{VALUES_AND_CHANGES}{few}"
            yield Table(header, rows, caption, text_columns=2, title=f"{what} by {split.name}")


def span_of(study: Study) -> tuple[float, str]:
    """What happens once is counted in all, and what goes on by the week. Returns the weeks, and their name."""
    return (study.weeks, "in all") if study.dates or study.happened else (1.0, "a week")


def costs_table(study: Study) -> Table | None:
    money = KpiFormat("", MONEY)
    weeks, span = span_of(study)
    rows = []
    for (_, row), result in zip(study.costs.iterrows(), study.scenarios[1:], strict=False):
        extra, saved, price = (row[[name, f"{name}_low", f"{name}_high"]].to_numpy(float) for name in FIGURES)
        cells = (money.change(*weeks * extra), money.estimate(*weeks * saved), _price(*price))
        rows.append((flagged(result), row["against"], *cells))
    header = ("Scenario", "Against", f"Extra cost {span}", f"Patient-hours saved {span}", "Cost per hour saved")
    caption = "Patient-hours are those spent in the department. Money is in the unit of your costs."
    return Table(header, rows, caption, text_columns=2, title="What it costs") if rows else None


def _price(mean: float, low: float, high: float) -> str:
    if math.isnan(mean):
        return MISSING
    return (
        f"{number(mean)} ({number(low)} or more)"
        if math.isinf(high)
        else KpiFormat("", MONEY).estimate(mean, low, high)
    )


def rules_table(study: Study) -> Table | None:
    estimates = Estimates(study)
    weeks, span = span_of(study)
    rows = []
    for result, pool in product(study.scenarios, study.scorecard.on_call):
        if any(table.when and folded(table.pool) == folded(pool) for table in result.scenario.capacity):
            kpis = (pool_kpi(measure, pool) for measure in ("calls_a_week", "called_hours_a_week"))
            cells = (estimates.measures[kpi].estimate(*weeks * np.array(estimates.value(result, kpi))) for kpi in kpis)
            rows.append((flagged(result), pool, *cells))
    header = ("Scenario", "Pool", f"Times {span}", f"Server hours {span}")
    caption = "Staff are paid until they have finished what they began, and beds until their patients can be moved."
    return Table(header, rows, caption, text_columns=2, title="How often each rule fires") if rows else None


def happened_table(study: Study) -> Table | None:
    if not (happened := study.happened):
        return None
    estimates = Estimates(study)
    kpis = [kpi for kpi in (*estimates.main_kpis, *estimates.stay_kpis) if kpi in happened.kpis]
    rows = [
        (
            estimates.measures[kpi].title,
            estimates.measures[kpi].value(happened.kpis[kpi]),
            estimates.value_cell(estimates.baseline, kpi),
        )
        for kpi in kpis
    ]
    caption = f"Of the {happened.cases:,} visits that began {happened}. Changes are from the replayed baseline."
    return Table(("Measure", "What happened", "Replayed baseline"), rows, caption, title="The replay beside the log")
