"""Why a twin can or cannot be trusted on its log, in plain words."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from flowtwin.report.measures import KpiFormats
from flowtwin.twin.held_out_figures import BUSY_MINUS_QUIET
from flowtwin.twin.validation import Validation
from flowtwin.twin.verdict import CLOSE_PERCENT, ROUGH_PERCENT, beyond_chance, judged, misses_busy_days

TIE_POINTS = 2
CLEAR_LEAD_POINTS = 5
LEAST_SHARE = 0.01
FEW_CASES = 500


def reasons(validation: Validation | None) -> tuple[str, ...]:
    """What lies behind the verdict, and the validation's own notes."""
    if validation is None or (table := judged(validation)).empty:
        return ("No held-out cases were scored. Fit it with a --holdout above 0, or validate it on a newer log.",)
    return (
        _largest_error(validation, table.loc[table["ape"].fillna(np.inf).idxmax()]),
        *map(str, validation.mismatches),
        *_chance(validation, table),
        *_busy_days(validation),
        *_medians(validation),
        *_leaving(validation),
        *_over_target(validation),
        *_against_repeating(validation, table),
        *([validation.drift.verdict] if validation.drift else []),
        *validation.notes,
    )


def _largest_error(validation: Validation, worst: pd.Series) -> str:
    shown = KpiFormats(validation.observed.kpis)[worst["kpi"]]
    return (
        f"It was tested on {validation.cases:,} cases that it had not learned from"
        f"{', which is few' if validation.cases < FEW_CASES else ''}. Of the means and 90th percentiles, the furthest "
        f"off is the {shown.label}: {shown.value(worst['simulated'])} against an observed "
        f"{shown.value(worst['observed'])}."
    )


def _chance(validation: Validation, table: pd.DataFrame) -> Iterator[str]:
    if validation.one_sided and not validation.drift:
        labels = _labels(validation, validation.one_sided)
        yield f"On the {labels}, it errs on one side week after week, which is no chance."
    if (table["ape"] <= CLOSE_PERCENT).all() or (missed := beyond_chance(validation)) is None:
        return
    if missed:
        yield f"On the {_labels(validation, missed)}, it is further off than chance explains."
    else:
        yield "Runs or days differ as much, so this period is too short to tell that error from chance."


def _labels(validation: Validation, kpis: Sequence[str]) -> str:
    *first, last = (KpiFormats(validation.observed.kpis)[kpi].label for kpi in kpis)
    return f"{', the '.join(first)} and the {last}" if first else last


def _busy_days(validation: Validation) -> Iterator[str]:
    observed = validation.observed.kpis.get(BUSY_MINUS_QUIET, np.nan)
    if np.isfinite(observed) and BUSY_MINUS_QUIET in validation.chance:
        shown = KpiFormats(validation.observed.kpis)[BUSY_MINUS_QUIET]
        simulated = validation.simulated.kpis[BUSY_MINUS_QUIET]
        missed = " That is clearly off, so trust its answers on more arrivals less." * misses_busy_days(validation)
        yield (
            f"On the busiest fifth of days, stays differ from those on the quietest by {shown.change(observed, 0, 0)}, "
            f"give or take {shown.figure(validation.chance[BUSY_MINUS_QUIET])}. In the twin it is "
            f"{shown.change(simulated, 0, 0)}.{missed}"
        )


def _medians(validation: Validation) -> Iterator[str]:
    """A mean and a tail can both be right while the typical case is not."""
    table = validation.table
    medians = table[table["kpi"].str.endswith("_median")]
    for row in medians[medians["ape"] > ROUGH_PERCENT].itertuples():
        shown = KpiFormats(validation.observed.kpis)[row.kpi]
        simulated = shown.value(row.simulated)
        observed = shown.value(row.observed)
        yield f"It is well off on the {shown.label}: {simulated} against {observed}."


def _leaving(validation: Validation) -> Iterator[str]:
    """A small share is easily far off in percent, so it is judged apart from the times."""
    observed = validation.observed.kpis["left_share"]
    simulated = validation.simulated.kpis["left_share"]
    if abs(simulated - observed) > max(ROUGH_PERCENT / 100 * observed, LEAST_SHARE):
        yield f"It is well off on the share who leave unseen: {simulated:.1%} against an observed {observed:.1%}."


def _over_target(validation: Validation) -> Iterator[str]:
    """A share near 100% hides a large error in those who miss the target."""
    kpi = "within_target_share"
    observed, simulated = validation.observed.kpis[kpi], validation.simulated.kpis[kpi]
    if abs(simulated - observed) > max(
        ROUGH_PERCENT / 100 * (1 - observed), LEAST_SHARE, validation.chance.get(kpi, 0)
    ):
        label = KpiFormats(validation.observed.kpis)[kpi].label
        yield f"It is well off on the {label}: {simulated:.1%} against an observed {observed:.1%}."


def _against_repeating(validation: Validation, table: pd.DataFrame) -> Iterator[str]:
    both = table.dropna(subset=["ape", "repeated_ape"])
    if both.empty:
        return
    twin = round(both["ape"].mean(), 1)
    repeated = round(both["repeated_ape"].mean(), 1)
    tied = abs(repeated - twin) < TIE_POINTS
    outcome = "does better than" if repeated < twin else "does worse than"
    if tied:
        outcome = "does about as well as"
    sentence = (
        f"Simply repeating {validation.yardstick} {outcome} the twin: its mean error on these figures is "
        f"{repeated:,.1f}%, and the twin's is {twin:,.1f}%."
    )
    # A mean error can hide a figure on which the twin loses by far.
    beaten = both["kpi"][both["ape"] - both["repeated_ape"] > CLEAR_LEAD_POINTS]
    if (tied or repeated > twin) and len(beaten):
        measures = KpiFormats(validation.observed.kpis)
        sentence += f" But repeating is closer on the {' and the '.join(measures[kpi].label for kpi in beaten)}."
    is_steady = tied and twin <= CLOSE_PERCENT
    yield sentence + (" That is usual in a steady department, but repeating answers no what-if." if is_steady else "")
