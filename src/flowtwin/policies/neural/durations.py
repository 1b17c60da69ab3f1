"""Between minutes and the scale on which the networks predict them, and the tails beyond their outer quantiles."""

from dataclasses import dataclass

import numpy as np

from flowtwin.arrays import Floats, Ints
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
UNIT_QUANTILE = 0.25  # The scale is linear for durations below it, and logarithmic above.
ZERO_GAP = 0.3  # on the network's scale
LEAST_SPREAD = 0.01  # for an activity whose duration never varies


@dataclass(frozen=True)
class DurationScale:
    """For each activity, `(log(1 + minutes / unit) - centre) / spread`. No draw exceeds `longest`."""

    unit: Floats
    centre: Floats
    spread: Floats
    longest: Floats

    @classmethod
    def learn(cls, steps: Steps) -> "DurationScale":
        activities = range(len(steps.activities) + 1)
        rows = [_scale_of(steps.minutes[steps.activity == activity]) for activity in activities]
        return cls(*np.array(rows).T)

    def scaled(self, activity: Ints, minutes: Floats) -> Floats:
        """NaN for an activity that takes no time, where there is nothing to learn.

        A step of no length lies well below the shortest. All that is predicted below zero is drawn as zero, so steps
        that are charted together keep their share, although a network's quantiles are never exact.
        """
        logs = np.log1p(minutes / self.unit[activity])
        scaled = (logs - self.centre[activity]) / self.spread[activity] - ZERO_GAP * (minutes == 0)
        return np.where(self.longest[activity] > 0, scaled, np.nan)


def _scale_of(minutes: Floats) -> tuple[float, float, float, float]:
    minutes = minutes[~np.isnan(minutes)]
    if not (minutes > 0).any():
        return 1.0, 0.0, 1.0, 0.0
    unit = float(np.quantile(minutes[minutes > 0], UNIT_QUANTILE))
    logs = np.log1p(minutes / unit)
    spread = max(float(logs.std()), LEAST_SPREAD)
    longest = LONGEST_MARGIN * float(minutes.max())
    return unit, float(logs.mean()), spread, longest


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
