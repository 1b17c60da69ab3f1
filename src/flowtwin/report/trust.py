"""How far a twin can be trusted on its log, in plain words."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from scipy.stats import t as student

from flowtwin.report.measures import Measures
from flowtwin.twin.drift import LEAST_RUNS
from flowtwin.twin.validation import Validation

JUDGED_KPIS = ("tpia_mean", "tpia_p90", "los_mean", "los_p90")
CLOSE_PERCENT, ROUGH_PERCENT = 10, 25
CLEAR_LEAD_POINTS = 5
LEAST_SHARE = 0.01
FEW_CASES = 500

Level = Literal["close", "rough", "poor", "untested"]


@dataclass(frozen=True)
class Trust:
    level: Level
    headline: str
    reasons: tuple[str, ...]


def trust(validation: Validation | None) -> Trust:
    """Judge by the worst of the mean and 90th percentile of TPIA and LOS, so that no good figure hides a bad one."""
    table = validation.detailed_table if validation else None
    if validation is None or table is None or (judged := _judged(table)).empty:
        return Trust(
            "untested",
            "The twin has not been validated, so its error is unknown.",
            ("No held-out cases were scored. Fit it with a --holdout above 0, or validate it on a newer log.",),
        )
    worst = judged.loc[judged["ape"].fillna(np.inf).idxmax()]
    level, headline = _verdict(worst["ape"])
    if validation.drift and validation.drift.stale and level == "close":
        level, headline = "rough", "The twin matches the period as a whole, but has drifted in its latest weeks."
    reasons = (
        _largest_error(validation, worst),
        *_chance(validation, judged),
        *_medians(validation, table),
        *_leaving(validation),
        *_against_repeating(validation, judged),
    )
    return Trust(level, headline, (*reasons, *([validation.drift.verdict] if validation.drift else [])))


def _judged(table: pd.DataFrame) -> pd.DataFrame:
    """A KPI that the log gives no value to, or that is zero in both, says nothing of the twin."""
    return table[
        table["kpi"].isin(JUDGED_KPIS) & table["observed"].notna() & (table["observed"] + table["simulated"] != 0)
    ]


def _verdict(error: float) -> tuple[Level, str]:
    if error <= CLOSE_PERCENT:
        return (
            "close",
            f"The twin matches held-out cases closely: its main figures are within {max(np.ceil(error), 1):.0f}%.",
        )
    if error <= ROUGH_PERCENT:
        return "rough", f"The twin matches held-out cases only roughly: its main figures are up to {error:.0f}% off."
    size = (
        f"its main figures are up to {error:,.0f}% off" if np.isfinite(error) else "it misses a main figure altogether"
    )
    return "poor", f"The twin's errors on held-out cases are large: {size}. Do not rest a decision on it alone."


def _largest_error(validation: Validation, worst: pd.Series) -> str:
    shown = Measures(validation.observed.kpis)[worst["kpi"]]
    return (
        f"It was tested on {validation.cases:,} cases that it had not learned from"
        f"{', which is few' if validation.cases < FEW_CASES else ''}. Of the means and 90th percentiles, the furthest "
        f"off is the {shown.label}: {shown.value(worst['simulated'])} against an observed "
        f"{shown.value(worst['observed'])}."
    )


def _chance(validation: Validation, judged: pd.DataFrame) -> Iterator[str]:
    """The observed period is itself one draw, so it can differ from a perfect twin as much as one run does."""
    runs, missed = len(validation.runs["los_mean"]), judged[~(judged["ape"] <= CLOSE_PERCENT)]
    if missed.empty or runs < LEAST_RUNS:
        return
    # Medians vary far less than means and tails, so they show a real error that those would pass off as chance.
    missed = pd.concat(
        [missed, validation.detailed_table.query("kpi.str.endswith('_median') and ape > @CLOSE_PERCENT")]
    )
    reach = student.ppf(0.975, runs - 1) * missed["run_sd"] * np.sqrt(1 + 1 / runs)
    if ((missed["simulated"] - missed["observed"]).abs() <= reach).all():
        yield "The twin's own runs differ as much, so this period is too short to tell that error from chance."
    else:
        yield "That is more than chance explains: its runs agree with each other better than with the log."


def _medians(validation: Validation, table: pd.DataFrame) -> Iterator[str]:
    """A mean and a tail can both be right while the typical case is not."""
    for row in table[table["kpi"].str.endswith("_median") & (table["ape"] > ROUGH_PERCENT)].itertuples():
        shown = Measures(validation.observed.kpis)[row.kpi]
        yield f"It is well off on the {shown.label}: {shown.value(row.simulated)} against {shown.value(row.observed)}."


def _leaving(validation: Validation) -> Iterator[str]:
    """A small share is easily far off in percent, so it is judged apart from the times."""
    observed, simulated = validation.observed.kpis["left_share"], validation.simulated.kpis["left_share"]
    if abs(simulated - observed) > max(ROUGH_PERCENT / 100 * observed, LEAST_SHARE):
        yield f"It is well off on the share who leave unseen: {simulated:.1%} against an observed {observed:.1%}."


def _against_repeating(validation: Validation, judged: pd.DataFrame) -> Iterator[str]:
    both = judged.dropna(subset=["ape", "repeated_ape"])
    if both.empty:
        return
    twin, repeated = round(both["ape"].mean(), 1), round(both["repeated_ape"].mean(), 1)
    outcome = "does better than" if repeated < twin else "does worse than" if repeated > twin else "does as well as"
    sentence = (
        f"Simply repeating the training period {outcome} the twin: its mean error on these figures is "
        f"{repeated:,.1f}%, and the twin's is {twin:,.1f}%."
    )
    # A mean error can hide a figure on which the twin loses by far.
    beaten = both["kpi"][both["ape"] - both["repeated_ape"] > CLEAR_LEAD_POINTS]
    if repeated >= twin and len(beaten):
        measures = Measures(validation.observed.kpis)
        sentence += f" But repeating is closer on the {' and the '.join(measures[kpi].label for kpi in beaten)}."
    yield sentence
