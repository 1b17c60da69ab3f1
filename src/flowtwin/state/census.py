"""The live census and residual workload, kept at a cost per event that does not grow with the crowd.

A case is counted under its last completed activity, since a step in progress has no name yet. Its residual workload
is the mean time that is left until its next event, given the time since its last one. That curve is written as a
sum of decaying exponentials, so its sum over all cases present is a few numbers that decay together.

A reading shows the department as it stood just before the moment. The order of simultaneous events, which a log does
not record, therefore changes nothing.
"""

from dataclasses import dataclass

import numpy as np

from flowtwin.arrays import Floats, Ints
from flowtwin.compiled import compiled

TERMS = 6  # The first does not decay, and so is the count.
NOWHERE = -1
TOTALS = 3  # the readings that are of the whole department
VISIBLE = 0
PENDING = 1
SPAN_QUANTILES = (0.2, 0.995)  # of the gaps: the quickest and the slowest decay
FITTED_QUANTILES = np.linspace(0.02, 0.98, 49)  # of a group's gaps: the ages at which its curve is fitted
JUST_UNDER = 0.999  # so that some gap is longer than each of those ages
RIDGE = 0.01  # on the decaying terms, which are much alike


@dataclass(frozen=True)
class Workload:
    """After `age` minutes in a group, `weights[group] @ exp(-rates * age)` of its mean gap is left, on average."""

    rates: Floats
    weights: Floats
    longest_gap: float

    @classmethod
    def learn(cls, group: Ints, gaps: Floats, groups: int) -> "Workload":
        """Fit the curves to the gaps that followed each group's events."""
        positive = gaps[gaps > 0] if (gaps > 0).any() else np.ones(1)
        short, long = np.quantile(positive, SPAN_QUANTILES)
        rates = np.concatenate([[0.0], 1 / np.geomspace(short, long, TERMS - 1)])
        curves = []
        for number in range(groups):
            own = gaps[(group == number) & (gaps > 0)]
            curves.append(_residual_curve(np.sort(own), rates))
        return cls(rates, np.array(curves), float(positive.max()))


def _residual_curve(gaps: Floats, rates: Floats) -> Floats:
    if len(gaps) == 0:
        return np.zeros(TERMS)
    ages = np.append(0.0, np.quantile(gaps, FITTED_QUANTILES) * JUST_UNDER)
    first_longer = np.searchsorted(gaps, ages, side="right")
    sums_onward = np.cumsum(gaps[::-1])[::-1]
    left = sums_onward[first_longer] / (len(gaps) - first_longer) - ages
    basis = np.exp(-np.outer(ages, rates))
    ridge = np.diag(np.where(rates > 0, RIDGE, 0.0))
    return np.linalg.solve(basis.T @ basis + ridge, basis.T @ left / gaps.mean())


def empty_census(lanes: int, groups: int) -> tuple[Floats, Floats]:
    """The sums and the time of several departments. The row after the last group sums arrivals."""
    return np.zeros((lanes, 2, groups + 1, TERMS)), np.full(lanes, -1e18)


@compiled
def advance(sums: Floats, rates: Floats, minutes: float) -> None:
    """Let time pass, which makes the last moment's changes visible."""
    for term in range(TERMS):
        decay = np.exp(-rates[term] * minutes)
        for group in range(sums.shape[1]):
            total = sums[VISIBLE, group, term] + sums[PENDING, group, term]
            sums[VISIBLE, group, term] = total * decay
            sums[PENDING, group, term] = 0.0


@compiled
def move(sums: Floats, rates: Floats, source: int, age: float, target: int) -> None:
    """Move a case that has been in `source` for `age` minutes. It arrives from, and departs to, `NOWHERE`."""
    for term in range(TERMS):
        if source == NOWHERE:
            sums[PENDING, -1, term] += 1.0
        else:
            sums[PENDING, source, term] -= np.exp(-rates[term] * age)
        if target != NOWHERE:
            sums[PENDING, target, term] += 1.0


@compiled
def read(sums: Floats, weights: Floats, out: Floats) -> None:
    """Write the total census, recent arrivals over two spans, the census by group and the workload by group."""
    groups = len(weights)
    out[0] = 0.0
    out[1] = sums[VISIBLE, -1, TERMS - 2]
    out[2] = sums[VISIBLE, -1, TERMS - 1]
    for group in range(groups):
        count = sums[VISIBLE, group, 0]
        workload = 0.0
        for term in range(TERMS):
            workload += weights[group, term] * sums[VISIBLE, group, term]
        out[0] += count
        out[TOTALS + group] = count
        out[TOTALS + groups + group] = max(workload, 0.0) if count else 0.0


def reading_names(groups: tuple[str, ...]) -> tuple[str, ...]:
    by_group = (f"{measure} after {group}" for measure in ("census", "workload") for group in groups)
    return "census", "recent arrivals", "earlier arrivals", *by_group
