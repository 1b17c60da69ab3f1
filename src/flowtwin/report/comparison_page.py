"""The comparison of policies, as tables and as a page."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from flowtwin.logs import write_csv
from flowtwin.output import REPORT
from flowtwin.report.measures import Measures, number, percent
from flowtwin.report.page import Bullets, Facts, Grid, Page, Section, drawn
from flowtwin.report.plots import plot_by_hour, plot_distribution
from flowtwin.report.provenance import versions
from flowtwin.report.tables import Table
from flowtwin.studies.comparison import Comparison
from flowtwin.twin.verdict import JUDGED_KPIS

COMPARISON_FILES = ("comparison.csv", "measures.csv", REPORT)
MEASURES = {
    "routing_log_loss": "Routing log loss",
    "pinball_minutes": "Pinball loss (minutes)",
    "pinball_relative": "Pinball loss (relative)",
    "calibration_error": "Quantile calibration error",
    "route_distance": "Distance between routes",
    "tpia_distance": "Distance between times to be seen (minutes)",
    "los_distance": "Distance between stays (minutes)",
}


def write_comparison(comparison: Comparison, folder: Path) -> None:
    write_csv(comparison.table, folder / "comparison.csv")
    write_csv(comparison.measures, folder / "measures.csv")
    comparison_page(comparison).write(folder / REPORT)


def comparison_page(comparison: Comparison) -> Page:
    first = comparison.entries[0].validation
    profiles = {"Observed": first.observed} | {entry.name: entry.validation.simulated for entry in comparison.entries}
    plots = [drawn(plot_distribution, profiles, duration) for duration in first.observed.quantiles]
    inputs = {
        "Trainings of each policy": str(comparison.trainings),
        "Runs of each training": str(comparison.runs),
        "Seed": str(comparison.seed),
        "Versions": ", ".join(f"{name} {v}" for name, v in versions().items()),
    }
    return Page(
        "Which policy suits this log",
        f"Scored on {first.cases:,} held-out cases of {Path(comparison.source).name}.",
        (
            Section("The answer", [Bullets([*verdicts(comparison), *first.notes])]),
            Section(
                "Errors of the simulation", [errors_table(comparison), Grid([*plots, drawn(plot_by_hour, profiles)])]
            ),
            Section("Steadier measures", [measures_table(comparison)]),
            Section("Inputs", [Facts(inputs)]),
        ),
    )


def verdicts(comparison: Comparison) -> Iterator[str]:
    """Name a winner only where the others' intervals leave out zero."""
    yield from comparison.failed.values()
    behind_on = (comparison.measures["behind_low"] > 0).groupby(comparison.measures["policy"], sort=False).sum()
    if len(behind_on) > 1:
        fewest = " or ".join(behind_on.index[behind_on == behind_on.min()])
        yield f"Choose {fewest}: clearly behind the best on {behind_on.min() or 'none'} of these measures."
        if comparison.trainings == 1:
            yield "Each policy was trained once, so a small lead may be the luck of its seed. Give more --trainings."
    for measure, rows in comparison.measures.groupby("measure", sort=False):
        if len(rows) > 1 and rows["behind_low"].notna().all():
            level = rows.sort_values("value")["policy"][rows["behind_low"] <= 0].tolist()
            outcome = f"{level[0]} is best" if len(level) == 1 else f"{' and '.join(level)} cannot be told apart"
            behind = "" if len(level) in (1, len(rows)) else ", and are ahead of the rest"
            yield f"{MEASURES[measure]}: {outcome}{behind}."


def errors_table(comparison: Comparison) -> Table:
    observed = comparison.entries[0].validation.observed.kpis
    kpis, measures, rows = [kpi for kpi in JUDGED_KPIS if kpi in observed], Measures(observed), []
    for entry in comparison.entries:
        table = entry.validation.detailed_table.set_index("kpi")
        spread = 100 * table["run_sd"] / table["observed"]
        errors = (f"{percent(table['ape'][kpi])} ({number(spread[kpi])})" for kpi in kpis)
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
        behind = number(row.behind, "+") + span * bool(np.isfinite(row.behind_low))
        title = MEASURES[row.measure] if row.policy == comparison.entries[0].name else ""
        rows.append(
            (
                title,
                row.policy,
                f"{row.value:,.0f}" if row.value >= 1000 else f"{row.value:.4g}",
                behind if row.behind else "best",
            )
        )
    return Table(
        ("Measure", "Policy", "Value", "Behind the best (95% interval)"),
        rows,
        "Lower is better. Losses score each held-out step given its real history; distances compare simulated logs "
        "with the observed one. Intervals cover the choice of cases or runs, and the luck of training.",
        text_columns=2,
    )
