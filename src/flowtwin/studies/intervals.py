"""Means with 95% intervals: of the values given, or of the real department, which adds the error of the fit."""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from flowtwin.arrays import Floats

FIT_REACH = 2.1  # standard deviations. It is more than 1.96, as a few variants measure that deviation only roughly.


class Interval(NamedTuple):
    mean: float
    low: float
    high: float


def interval(values: Floats) -> Interval:
    """Student's interval. Replications that give no value are left out, and one value gives no interval."""
    known = values[~np.isnan(values)]
    if len(known) < 2:
        return Interval(float(known[0]) if len(known) else np.nan, np.nan, np.nan)
    mean = known.mean()
    t_quantile = stdtrit(len(known) - 1, 0.975)
    half = t_quantile * known.std(ddof=1) / np.sqrt(len(known))
    return Interval(float(mean), float(mean - half), float(mean + half))


def crossed_interval(values: Floats) -> Interval:
    """For an array with one source of chance along each axis, such as trainings, runs and blocks of cases.

    The half-width is the root of the summed squares of those of the axes, which errs on the wide side. An axis of
    length one is taken as fixed.
    """
    mean = interval(values.ravel()).mean
    halves = []
    for axis in np.flatnonzero(np.array(values.shape) > 1).tolist():
        own = interval(means_along(values, axis))
        halves.append(own.high - own.mean)
    half = float(np.linalg.norm(halves)) if halves else np.nan
    return Interval(mean, mean - half, mean + half)


def interval_of_columns(values: Floats) -> Interval:
    """For the mean of the columns' means, where each row is a replication and may lack some of its values.

    A column that few rows have counts as much as any other, so each of its values counts for more.
    """
    values = values[:, ~np.isnan(values).all(axis=0)]
    if not values.size:
        return Interval(np.nan, np.nan, np.nan)
    means = np.nanmean(values, axis=0)
    known_share = (~np.isnan(values)).mean(axis=0)
    deviations = np.nan_to_num(values - means) / known_share
    return interval(means.mean() + deviations.mean(axis=1))


def means_along(values: Floats, axis: int) -> Floats:
    """The mean of the known values at each position on one axis."""
    return np.array([interval(part.ravel()).mean for part in np.moveaxis(values, axis, 0)])


class Reach(NamedTuple):
    """The half-width of a 95% interval, in two parts.

    More replications would remove the `noise`. Only a longer log or a truer model would lessen the `fit`.
    """

    noise: float
    fit: float

    @classmethod
    def of(cls, values: Floats, fit_errors: Floats) -> "Reach":
        """From a figure in each replication, and how much each variant of the twin changes it."""
        mean, _, high = interval(values)
        known = fit_errors[~np.isnan(fit_errors)]
        return cls(high - mean, FIT_REACH * float(np.sqrt(np.mean(known**2))) if len(known) else np.nan)

    @property
    def whole(self) -> float:
        return float(np.hypot(self.noise, self.fit))


def real_interval(values: Floats, fit_errors: Floats) -> Interval:
    """For the real department's figure."""
    mean = interval(values).mean
    half = Reach.of(values, fit_errors).whole
    return Interval(mean, mean - half, mean + half)


def value_interval(kpi: str, values: Floats, fit_errors: Floats) -> Interval:
    """The same, but never below zero for values that are not, or above one for a share."""
    mean, low, high = real_interval(values, fit_errors)
    least = -np.inf if (values < 0).any() else 0.0
    most = 1.0 if "_share" in kpi else np.inf
    low, high = np.clip([low, high], least, max(most, mean)).tolist()
    return Interval(mean, low, high)


def errors_by_turns(values: Floats, variants: int) -> Floats:
    """The error of the fit, from replications that take the variants in turn: what those differ by, beyond noise."""
    if len(values) < 2 * variants:
        return values - values.mean()
    groups = [values[first::variants] for first in range(variants)]
    noise = np.mean([group.var(ddof=1) / len(group) for group in groups])
    between = np.var([group.mean() for group in groups], ddof=1)
    return np.sqrt([max(between - noise, 0.0)])
