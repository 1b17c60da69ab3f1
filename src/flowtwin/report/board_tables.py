"""The tables of a study that a board and a planner ask for: targets, crowding, classes, money and rules."""

import math
from collections.abc import Iterator

from flowtwin.logs.names import folded
from flowtwin.report.answers import Estimates, figures_table, flagged
from flowtwin.report.measures import MISSING, MONEY, KpiFormat, number
from flowtwin.report.result_tables import Table
from flowtwin.simulation.board import MONTH_DAYS
from flowtwin.simulation.summary import pool_kpi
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
    few = " Classes with few real cases are left out." * bool(study.happened)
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


def costs_table(study: Study) -> Table | None:
    money = KpiFormat("", MONEY)
    rows = []
    for row, result in zip(study.costs.itertuples(), study.scenarios[1:], strict=False):
        extra = money.change(row.extra_cost_a_week, row.extra_cost_a_week_low, row.extra_cost_a_week_high)
        saved = (
            row.patient_hours_saved_a_week,
            row.patient_hours_saved_a_week_low,
            row.patient_hours_saved_a_week_high,
        )
        price = (
            row.cost_per_patient_hour_saved,
            row.cost_per_patient_hour_saved_low,
            row.cost_per_patient_hour_saved_high,
        )
        rows.append((flagged(result), row.against, extra, money.estimate(*saved), _price(*price)))
    header = ("Scenario", "Against", "Cost a week", "Patient-hours saved a week", "Cost of each")
    caption = "Patient-hours are those of the length of stay. Money is in the unit of your costs."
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
    rows = []
    for result in study.scenarios:
        for pool in study.scorecard.on_call:
            if any(table.when and folded(table.pool) == folded(pool) for table in result.scenario.capacity):
                cells = (
                    estimates.value_cell(result, pool_kpi(each, pool))
                    for each in ("calls_a_week", "called_hours_a_week")
                )
                rows.append((flagged(result), pool, *cells))
    header = ("Scenario", "Pool", "Times a week", "Server hours a week")
    caption = (
        "A rule's servers count, and cost, from when they come until the roster's own can take over their patients."
    )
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
