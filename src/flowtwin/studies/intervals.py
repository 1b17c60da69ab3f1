"""Means over replications, with 95% intervals. These cover the noise of simulation, and no error of the model."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import t as student

from flowtwin.arrays import Floats


class Interval(NamedTuple):
    mean: float
    low: float
    high: float


def interval(values: Floats) -> Interval:
    """Student's interval. Replications that give no value are left out, and one value gives no interval."""
    known = values[~np.isnan(values)]
    if len(known) < 2:
        return Interval(float(known[0]) if len(known) else np.nan, np.nan, np.nan)
    mean, half = known.mean(), student.ppf(0.975, len(known) - 1) * known.std(ddof=1) / np.sqrt(len(known))
    return Interval(float(mean), float(mean - half), float(mean + half))


def crossed_interval(values: Floats) -> Interval:
    """For a table whose rows and columns are both drawn by chance. The two half-widths add as the sides of a right
    triangle do, which errs on the wide side. A single row is taken as fixed."""
    frame = pd.DataFrame(values)
    rows, columns = (interval(frame.mean(axis=axis).to_numpy()) for axis in (1, 0))
    mean = interval(values.ravel()).mean
    half = float(np.hypot(rows.high - rows.mean if len(values) > 1 else 0.0, columns.high - columns.mean))
    return Interval(mean, mean - half, mean + half)


def value_interval(kpi: str, values: Floats) -> Interval:
    """The same, but never below zero for values that are not, or above one for a share."""
    mean, low, high = interval(values)
    least, most = -np.inf if (values < 0).any() else 0.0, 1.0 if "_share" in kpi else np.inf
    return Interval(mean, *np.clip([low, high], least, max(most, mean)).tolist())
