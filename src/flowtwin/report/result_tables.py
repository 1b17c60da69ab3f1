"""Tables of text, which a page and the terminal both show."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import pandas as pd

from flowtwin.privacy import LEAST_GROUP
from flowtwin.report.measures import KpiFormat, KpiFormats, percent, time_unit
from flowtwin.simulation.profile import BY_CLASS, Profile
from flowtwin.twin.held_out_figures import BUSY_MINUS_QUIET

if TYPE_CHECKING:
    from flowtwin.staffing.recovered_pool import PoolFindings
    from flowtwin.staffing.roster import Roster
    from flowtwin.twin.validation import Validation

POOLED_CLASSES = f"Values that fewer than {LEAST_GROUP} real cases have are pooled or left out."


@dataclass(frozen=True)
class Table:
    """The first `text_columns` hold text, and the others figures. `headings` stand above the rows that they number.

    A `stacked` table has each interval under its figure.
    """

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    caption: str = ""
    text_columns: int = 1
    title: str = ""
    headings: Mapping[int, str] = field(default_factory=dict)
    stacked: bool = False


def error_table(validation: "Validation") -> Table:
    """The twin's error on each KPI, beside that of repeating the training period."""
    measures = KpiFormats(validation.observed.kpis)
    rows = []
    for row in validation.detailed_table.itertuples():
        if row.kpi == "left_share" and row.observed == row.simulated == 0:
            continue  # The log does not record it, so no error is no merit.
        if row.kpi == BUSY_MINUS_QUIET:
            continue  # A difference has no error in percent. A sentence gives it with its chance.
        shown = measures[row.kpi]
        twin = (shown.value(row.simulated), percent(row.ape))
        repeated = (shown.value(row.repeated), percent(row.repeated_ape))
        rows.append((shown.title, shown.value(row.observed), *twin, *repeated))
    header = ("Measure", "Observed", "Twin", "Error", "Repeating", "Its error")
    if not validation.repeated:
        return Table(header[:4], [row[:4] for row in rows])
    return Table(
        header,
        rows,
        f"The last two columns show how far off one would be by simply repeating {validation.yardstick}.",
    )


def pools_table(pools: "Mapping[str, PoolFindings]", roster: "Roster") -> Table:
    """How each pool's roster was read, and what was learned of it from the log."""
    rostered_as = {pool.name: pool for pool in roster.pools}
    rows = []
    for name, pool in pools.items():
        rostered = f"{rostered_as[name].hours_a_week:,.1f}".removesuffix(".0")
        steps = f"{pool.steps:,}"
        times = map(_duration, (pool.wait_mean, pool.service_mean, pool.turnaround))
        shares = (f"{share:.0%}" for share in (pool.hurry, pool.absence, pool.breaks))
        rows.append(
            (
                f"{name} (inferred)" if rostered_as[name].inferred else name,
                rostered,
                steps,
                *times,
                *shares,
                pool.starts,
            )
        )
    return Table(
        (
            "Pool",
            "Hours a week",
            "Steps",
            "Mean wait",
            "Mean service",
            "Turnaround",
            "Hurry",
            "One short",
            "Breaks",
            "Starts",
        ),
        rows,
        "Turnaround is the time that staff stay busy after a step, with notes, for instance. Hurry is the most "
        "service time that they save when many wait. One short is the share of shifts that go as if one were absent, "
        "and breaks are a share of the time on duty. The log fixes the sum of these better than each. "
        "Recovered starts come from completions and the roster. For beds, service is the time for which one is kept, "
        "and turnaround is the cleaning.",
    )


def _duration(minutes: float) -> str:
    return KpiFormat("", time_unit(minutes)).value(minutes)


def class_table(profiles: Mapping[str, Profile], attribute: str, measures: KpiFormats) -> Table:
    """The KPIs of each value of an attribute, with a row for each profile."""
    first = next(iter(profiles.values()))
    occurring = {kpi for profile in profiles.values() for kpi, value in profile.kpis.items() if value > 0}
    kpis = [kpi for kpi in BY_CLASS[1:] if kpi in occurring]
    rows = []
    for position, value in enumerate(first.classes[attribute]):
        for name, profile in profiles.items():
            of_class = profile.by_class[attribute][position]
            figures = dict(zip(BY_CLASS, of_class[: len(BY_CLASS)], strict=True))
            cells = (measures[kpi].value(figures[kpi]) for kpi in kpis)
            rows.append((value if profile is first else "", name, percent(100 * figures["share"]), *cells))
    titles = [measures[kpi].title for kpi in kpis]
    return Table((attribute, "", "Share of cases", *titles), rows, POOLED_CLASSES, text_columns=2)


def drift_table(weekly: pd.DataFrame, measures: KpiFormats) -> Table:
    """`Drift.table`, in words."""
    rows = []
    for row in weekly.itertuples():
        shown = measures[row.kpi]
        twin = shown.estimate(row.simulated, row.simulated_low, row.simulated_high)
        error = percent(row.error_percent, "+")
        observed = shown.value(row.observed)
        rows.append((shown.title, row.week, f"{row.cases:,}", observed, twin, error))
    caption = f"A week with fewer than {LEAST_GROUP} cases is pooled with its neighbour."
    return Table(
        ("Measure", "Week of", "Cases", "Observed", "Twin (range of runs)", "Error"), rows, caption, text_columns=2
    )
