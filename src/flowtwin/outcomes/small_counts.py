"""Keeps what only a few cases have out of an outcome model's vocabularies and knots."""

import numpy as np
import pandas as pd

from flowtwin.arrays import Ints
from flowtwin.outcomes.input_columns import PIECES
from flowtwin.outcomes.traces import Traces
from flowtwin.privacy import common_values, without_extremes

TIMES = ("elapsed", "gap", "sojourn", "duration")


def nameable(traces: Traces) -> Traces:
    """Without rare activities, rare values and extreme numbers. An encoder that learns from this treats them as new."""
    activity = traces.steps["activity"]
    common = traces.with_events(activity.isin(common_values(activity, traces.case)).to_numpy())
    return Traces(
        common.steps.assign(**{name: without_extremes(common.steps[name].to_numpy()) for name in TIMES}),
        _without_rare(common.event_attributes, common.case),
        _without_rare(common.case_attributes, np.arange(len(common))),
    )


def _without_rare(table: pd.DataFrame, case: Ints) -> pd.DataFrame:
    result = table.copy()
    for name, column in table.items():
        if pd.api.types.is_numeric_dtype(column) and column.nunique() > PIECES + 1:
            result[name] = without_extremes(column.to_numpy(float, na_value=np.nan))
        else:
            result[name] = column.where(column.isin(common_values(column, case)))
    return result
