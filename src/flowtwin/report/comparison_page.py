"""The comparison of policies, as tables and as a page."""

from pathlib import Path

import numpy as np

from flowtwin.logs import write_csv
from flowtwin.output import REPORT
from flowtwin.report.measures import KpiFormats, capitalised, number, percent
from flowtwin.report.page import Bullets, Facts, Grid, Page, Section, drawn
from flowtwin.report.plots import plot_by_hour, plot_distribution
from flowtwin.report.provenance import versions
from flowtwin.report.result_tables import Table
from flowtwin.studies.comparison import Comparison
from flowtwin.studies.ranking import MEASURES
from flowtwin.twin.verdict import JUDGED_KPIS

COMPARISON_FILES = ("comparison.csv", "measures.csv", REPORT)


def write_comparison(comparison: Comparison, folder: Path) -> None:
    write_csv(comparison.table, folder / "comparison.csv")
    write_csv(comparison.measures, folder / "measures.csv")
    comparison_page(comparison).write(folder / REPORT)


def comparison_page(comparison: Comparison) -> Page:
    first = comparison.entries[0].validation
    profiles = {"Observed": first.observed}
    for entry in comparison.entries:
        profiles[entry.name] = entry.validation.simulated
    plots = [drawn(plot_distribution, profiles, duration) for duration in first.observed.quantiles]
    inputs = {
        "Roster": comparison.roster or "none",
        "Trainings of each policy": str(comparison.trainings),
        "Runs of each training": str(comparison.runs),
        "Seed": str(comparison.seed),
        "Versions": ", ".join(f"{name} {v}" for name, v in versions().items()),
    }
    return Page(
        "Which policy suits this log",
        f"Scored on {first.cases:,} held-out cases of {Path(comparison.source).name}.",
        [Bullets([*comparison.advice, *comparison.notes]), errors_table(comparison)],
        (
            Section("Distributions, and around the clock", [Grid([*plots, drawn(plot_by_hour, profiles)])]),
            Section("Steadier measures", [measures_table(comparison)]),
            Section("Inputs", [Facts(inputs)]),
        ),
    )


def errors_table(comparison: Comparison) -> Table:
    observed = comparison.entries[0].validation.observed.kpis
    kpis = [kpi for kpi in JUDGED_KPIS if kpi in observed]
    measures = KpiFormats(observed)
    rows = [("Observed", *(measures[kpi].value(observed[kpi]) for kpi in kpis), "", "")]
    for entry in comparison.entries:
        table = entry.validation.detailed_table.set_index("kpi")
        spread = 100 * table["run_sd"] / table["observed"]
        signed = table["ape"] * np.sign(table["simulated"] - table["observed"])
        errors = (f"{percent(signed[kpi], '+')} ({number(spread[kpi])})" for kpi in kpis)
        rows.append((entry.name, *errors, number(entry.fit_seconds), number(entry.generation_seconds)))
    return Table(
        ("Policy", *(measures[kpi].title for kpi in kpis), "Fit (s)", "One run (s)"),
        rows,
        "The error of the mean over the runs of all trainings, and in brackets the standard deviation between runs, in "
        "points. The observed period is itself one draw, so errors that differ by less than that rank nothing.",
    )


def measures_table(comparison: Comparison) -> Table:
    rows = []
    for row in comparison.measures.itertuples():
        span = f" ({number(row.behind_low, '+')} to {number(row.behind_high, '+')})"
        behind = "lowest"
        if row.behind:
            behind = number(row.behind, "+")
            if np.isfinite(row.behind_low):
                behind += span
        title = capitalised(MEASURES[row.measure]) if row.policy == comparison.entries[0].name else ""
        value = f"{row.value:,.0f}" if row.value >= 1000 else f"{row.value:.4g}"
        rows.append((title, row.policy, value, number(row.spread), number(row.training_spread), behind))
    return Table(
        ("Measure", "Policy", "Value", "Spread of runs", "Spread of trainings", "Behind the lowest (95% interval)"),
        rows,
        "Lower is better. Losses score each held-out step given its real history. Distances compare simulated logs "
        "with the observed one, in minutes for times. Spreads are standard deviations. Intervals cover them, and the "
        "luck of the held-out period. Of the two pinball losses, only the relative one counts in the ranking.",
        text_columns=2,
    )
