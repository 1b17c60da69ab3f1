"""Between minutes and the scale on which the networks predict them, and the tails beyond their outer quantiles."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from flowtwin.arrays import Array, Floats, Ints
from flowtwin.privacy import LEAST_GROUP
from flowtwin.state.steps import Steps

# Where each tail is tabulated, as shares of its probability, going outwards.
LOWER_TAIL = np.array([0.5, 0.85, 0.98, 1.0])
UPPER_TAIL = np.array([0.3, 0.55, 0.75, 0.87, 0.94, 0.98, 0.995, 0.999, 1.0])
LEAST_IN_TAIL = 20  # steps. An activity with fewer takes the tail of all activities together.
GAP_FLOOR = 0.1  # on the network's scale, so that quantiles which coincide still have a tail
RIDGE = 5.0  # on the two powers of a tail's unit
LOWEST_POWERS = (-1, 0)  # Beyond these limits, a case unlike those learned from would get an absurd tail.
HIGHEST_POWERS = (0.5, 1)
EXCESS_FLOOR = 0.1  # of the mean excess, so that tiny ones do not decide a fit of logarithms
LONGEST_MARGIN = 1.5  # times the longest duration in the log
UNIT_QUANTILE = 0.25  # Between entries, the table is linear for durations below it, and logarithmic above.
SCORE_STEP = 0.125
SCORES = SCORE_STEP * np.arange(-48, 49)
MOST_GROUPS = 1000
TIE = 1e-6
ZERO_GAP = 0.3  # on the network's scale
LEAST_SPREAD = 0.01  # for an activity whose duration never varies


@dataclass(frozen=True)
class DurationScale:
    """A duration's normal score among its activity's. A network that has learned little predicts that whole mix.

    `logs` has `log(1 + minutes / unit)` at each of the `SCORES`, for each activity. No draw exceeds `longest`.
    """

    unit: Floats
    logs: Floats
    longest: Floats

    @classmethod
    def learn(cls, steps: Steps) -> "DurationScale":
        activities = range(len(steps.activities) + 1)
        rows = [_scale_of(steps.minutes[steps.activity == activity]) for activity in activities]
        return cls(*map(np.array, zip(*rows, strict=True)))

    @classmethod
    def restored(cls, arrays: Mapping[str, Array]) -> "DurationScale":
        """An older twin has a straight line in place of the table."""
        if "scale.logs" in arrays:
            logs = arrays["scale.logs"]
        else:
            logs = arrays["scale.centre"][:, None] + arrays["scale.spread"][:, None] * SCORES
        return cls(arrays["scale.unit"], logs, arrays["scale.longest"])

    def scaled(self, activity: Ints, minutes: Floats) -> Floats:
        """NaN for an activity that takes no time, where there is nothing to learn.

        A step of no length lies well below the shortest. All that is predicted below that is drawn as zero, so steps
        that are charted together keep their share, although a network's quantiles are never exact.
        """
        scaled = np.full(len(minutes), np.nan)
        for number in np.flatnonzero(self.longest > 0):
            own = activity == number
            logs = np.log1p(minutes[own] / self.unit[number])
            table = self.logs[number]
            # Tied durations take the middle of their scores.
            lowest, highest = (np.interp(logs + side, table, SCORES) for side in (-TIE, TIE))
            scaled[own] = np.where(logs == 0, highest - ZERO_GAP, (lowest + highest) / 2)
        return scaled


def _scale_of(minutes: Floats) -> tuple[float, Floats, float]:
    minutes = minutes[~np.isnan(minutes)]
    if not (minutes > 0).any():
        return 1.0, SCORES, 0.0
    unit = float(np.quantile(minutes[minutes > 0], UNIT_QUANTILE))
    logs = np.log1p(minutes / unit)
    # Each entry is a mean of several steps. Beyond the outer ones, the table goes on as they do.
    groups = np.array_split(np.sort(logs), np.clip(len(logs) // LEAST_GROUP, 1, MOST_GROUPS))
    scores = ndtri((np.arange(len(groups)) + 0.5) / len(groups))
    means = np.array([group.mean() for group in groups])
    table = np.interp(SCORES, scores, means)
    low, high = np.interp([scores[0] + 1, scores[-1] - 1], scores, means)
    table += np.minimum(SCORES - scores[0], 0) * max(low - means[0], LEAST_SPREAD)
    table += np.maximum(SCORES - scores[-1], 0) * max(means[-1] - high, LEAST_SPREAD)
    return unit, table, LONGEST_MARGIN * float(minutes.max())


def all_levels(quantiles: int) -> Floats:
    """The levels of the lower tail, the predicted quantiles and the upper tail."""
    inner = np.arange(1, quantiles + 1) / (quantiles + 1)
    tail_share = inner[0]
    lower = tail_share * (1 - LOWER_TAIL[::-1])
    upper = 1 - tail_share * (1 - UPPER_TAIL)
    return np.concatenate([lower, inner, upper])


def learn_tails(activity: Ints, quantiles: Floats, scaled: Floats, activities: int) -> tuple[Floats, Floats]:
    """How far durations lie below the first predicted quantile and above the last, for each activity.

    A tail's length goes with where it starts and with the gap between the outer quantiles: its unit is
    `exp(a * outer) * (gap + GAP_FLOOR) ** b`. A row holds `a`, `b`, and then the tail's table in that unit.
    """
    inward = gap_width(quantiles.shape[1])
    low = quantiles[:, 0]
    high = quantiles[:, -1]
    low_gap = quantiles[:, inward] - low
    high_gap = high - quantiles[:, -1 - inward]
    lower = _tail(activity, low - scaled, low, low_gap, LOWER_TAIL[::-1], activities)
    upper = _tail(activity, scaled - high, high, high_gap, UPPER_TAIL, activities)
    return lower, upper


def gap_width(quantiles: int) -> int:
    return max(quantiles // 5, 1)


def _tail(activity: Ints, excess: Floats, outer: Floats, gap: Floats, shares: Floats, activities: int) -> Floats:
    beyond = excess > 0
    activity = activity[beyond]
    excess = excess[beyond]
    shape = np.column_stack([outer, np.log(gap + GAP_FLOOR)])[beyond]
    table = np.tile(_tail_row(excess, shape, shares), (activities + 1, 1))
    for number in np.flatnonzero(np.bincount(activity) >= LEAST_IN_TAIL):
        table[number] = _tail_row(excess[activity == number], shape[activity == number], shares)
    return table


def _tail_row(excess: Floats, shape: Floats, shares: Floats) -> Floats:
    if not len(excess):
        return np.zeros(2 + len(shares))
    centred = shape - shape.mean(axis=0)
    logs = np.log(excess + EXCESS_FLOOR * excess.mean())
    gram = centred.T @ centred + RIDGE * np.eye(2)
    powers = np.linalg.solve(gram, centred.T @ logs)
    powers = powers.clip(LOWEST_POWERS, HIGHEST_POWERS)
    unit = np.exp(shape @ powers)
    return np.concatenate([powers, np.quantile(excess / unit, shares)])
