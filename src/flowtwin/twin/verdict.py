"""How well a twin did on held-out cases, in one word and one sentence."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, Protocol

import numpy as np
import pandas as pd

from flowtwin.arrays import Floats
from flowtwin.twin.drift import LEAST_RUNS, Drift, chance_reach
from flowtwin.twin.held_out_figures import BUSY_MINUS_QUIET
from flowtwin.twin.mismatches import Mismatch

JUDGED_KPIS = ("tpia_mean", "tpia_p90", "los_mean", "los_p90")
CLOSE_PERCENT = 10
ROUGH_PERCENT = 25
BEATEN_POINTS = 3
BUSY_SHARE = 0.03  # of the mean stay


class HeldOutErrors(Protocol):
    """What a verdict reads of a `Validation`."""

    @property
    def detailed_table(self) -> pd.DataFrame: ...
    @property
    def runs(self) -> dict[str, Floats]: ...
    @property
    def drift(self) -> Drift | None: ...
    @property
    def mismatches(self) -> tuple[Mismatch, ...]: ...
    @property
    def one_sided(self) -> tuple[str, ...]: ...


@dataclass(frozen=True)
class Verdict:
    level: Literal["close", "rough", "poor", "untested"]
    headline: str


def verdict(validation: HeldOutErrors | None) -> Verdict:
    """By the main figures of whole visits, and then by the worst step, which matters however well those match."""
    on_visits = _on_visits(validation)
    if not (validation and validation.mismatches):
        return on_visits
    worst = validation.mismatches[0]
    missed = f"does not match {worst.subject}."
    if on_visits.level == "poor":
        return Verdict("poor", f"{on_visits.headline} It {missed}")
    headline = f"{on_visits.headline} Also, it {missed}"
    if on_visits.level == "close":
        headline = f"The twin matches the main figures of held-out cases, but it {missed}"
    if worst.gross:
        return Verdict("poor", f"{headline} Do not rest a decision on it alone.")
    return Verdict("rough", headline)


def _on_visits(validation: HeldOutErrors | None) -> Verdict:
    """By the worst of the mean and 90th percentile of TPIA and LOS, so that no good figure hides a bad one."""
    if validation is None or (table := judged(validation)).empty:
        return Verdict("untested", "The twin has not been validated, so its error is unknown.")
    error = table["ape"].fillna(np.inf).max()
    if error <= CLOSE_PERCENT:
        if validation.drift and validation.drift.stale:
            return Verdict("rough", "The twin matches the period as a whole, but has drifted in its latest weeks.")
        within = f"its main figures are within {max(np.ceil(error), 1):.0f}%"
        if flaws := " and ".join(_flaws(validation)):
            return Verdict("rough", f"The twin matches held-out cases only roughly: {within}, but {flaws}.")
        return Verdict("close", f"The twin matches held-out cases closely: {within}.")
    size = (
        f"its main figures are up to {np.ceil(error):,.0f}% off"
        if error < np.inf
        else "it misses a main figure altogether"
    )
    if validation.drift and validation.drift.stale:
        size += ", and it has drifted in the latest weeks"
    if error <= ROUGH_PERCENT:
        is_luck = beyond_chance(validation) == [] and not (validation.drift and validation.drift.stale)
        luck = ", though chance alone could do that in so short a period" * is_luck
        return Verdict("rough", f"The twin matches held-out cases only roughly: {size}{luck}.")
    return Verdict(
        "poor", f"The twin's errors on held-out cases are large: {size}. Do not rest a decision on it alone."
    )


def _flaws(validation: HeldOutErrors) -> Iterator[str]:
    """What main figures that are close may hide."""
    if validation.one_sided:
        yield "it errs on one side week after week"
    if misses_busy_days(validation):
        yield "it misjudges what busy days do to the stay"
    table = judged(validation)
    behind = (table["simulated"] - table["observed"]).abs() - (table["repeated"] - table["observed"]).abs()
    if (table["ape"] - table["repeated_ape"]).mean() > BEATEN_POINTS and (behind > table["chance"]).any():
        yield "simply repeating the weeks before is closer"


def misses_busy_days(validation: HeldOutErrors) -> bool:
    """By more than the chance in the log and in the runs, and by enough to matter."""
    table = validation.detailed_table.set_index("kpi")
    if BUSY_MINUS_QUIET not in table.index:
        return False
    row = table.loc[BUSY_MINUS_QUIET]
    # A few busy days understate their own spread, which the twin's runs then show better.
    runs = len(validation.runs[BUSY_MINUS_QUIET])
    of_runs = chance_reach(runs, 0.99) * row["run_sd"] if runs >= LEAST_RUNS else np.inf
    least = BUSY_SHARE * table.loc["los_mean", "observed"]
    return bool(abs(row["simulated"] - row["observed"]) > np.max([row["chance"], of_runs, least]))


def judged(validation: HeldOutErrors) -> pd.DataFrame:
    """A KPI that the log gives no value to, or that is zero in both, says nothing of the twin."""
    table = validation.detailed_table
    telling = table["observed"].notna() & (table["observed"] + table["simulated"] != 0)
    return table[table["kpi"].isin(JUDGED_KPIS) & telling]


def beyond_chance(validation: HeldOutErrors) -> list[str] | None:
    """The KPIs that are well off, by more than runs or days differ. None if the runs are too few to tell.

    Medians count too: they vary far less than means and tails, and so show errors that those would pass off as chance.
    """
    table = validation.detailed_table
    runs = len(validation.runs["los_mean"])
    if runs < LEAST_RUNS:
        return None
    is_judged = table["kpi"].isin(judged(validation)["kpi"])
    is_median = table["kpi"].str.endswith("_median")
    well_off = table["observed"].notna() & ~(table["ape"] <= CLOSE_PERCENT)
    missed = table[(is_judged | is_median) & well_off]
    error = (missed["simulated"] - missed["observed"]).abs()
    explained = (error <= chance_reach(runs, 0.95) * missed["run_sd"]) | (error <= missed["chance"])
    return list(dict.fromkeys([*missed["kpi"][~explained], *validation.one_sided]))
