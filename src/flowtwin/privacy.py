"""The rule that keeps a patient from being picked out of a twin, a model, a table or a report.

A group of fewer than `LEAST_GROUP` real cases is pooled with others. A pool that is still too small is left out.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from flowtwin.arrays import Array, Flags, Floats, Ints

if TYPE_CHECKING:  # Checking a scenario needs this file, and must not wait for pandas.
    import pandas as pd

LEAST_GROUP = 5  # cases: the usual threshold for a small cell in health statistics
OTHER = "(other)"  # the name of a pool of rare values or activities


def is_small(cases: Array) -> Flags:
    """Which of these groups have some cases, but too few."""
    return (cases > 0) & (cases < LEAST_GROUP)


def spelled_count(cases: int) -> str:
    return f"{cases:,}" if cases >= LEAST_GROUP else f"fewer than {LEAST_GROUP}"


def common_values(values: pd.Series, case: Ints | None = None) -> list:
    """The values that enough cases have, in order. `case` is the case of each row, where a case has several."""
    import pandas as pd

    if case is None:
        case = np.arange(len(values))
    rows = pd.DataFrame({"value": values.to_numpy(), "case": case})
    cases = rows.drop_duplicates()["value"].value_counts()
    return sorted(cases.index[cases >= LEAST_GROUP])


def neighbour_pools(cases: Array) -> Ints:
    """A pool for each of a row of groups, such as hours. Each takes in the next until it is large enough."""
    pools = np.zeros(len(cases), dtype=int)
    pool = 0
    held = 0
    for position, count in enumerate(cases):
        pools[position] = pool
        held += count
        if held >= LEAST_GROUP:
            pool += 1
            held = 0
    return np.minimum(pools, max(pool - 1, 0))


def spread_small(totals: Floats, cases: Array, expected: Floats) -> Floats:
    """`totals`, with those of small groups pooled among their neighbours and shared out as `expected`."""
    small = is_small(cases)
    result = np.where(small, 0.0, totals)
    if cases[small].sum() >= LEAST_GROUP:
        pool = neighbour_pools(cases[small])
        weight = np.maximum(expected[small], np.finfo(float).eps)
        per_weight = np.bincount(pool, totals[small]) / np.bincount(pool, weight)
        result[small] = weight * per_weight[pool]
    return result


def without_extremes(values: Floats) -> Floats:
    """The lowest few and the highest few values each take their mean, which keeps the mean of all."""
    result = np.array(values, dtype=float)
    order = np.argsort(result)[: np.count_nonzero(~np.isnan(result))]
    ends = [order]
    if len(order) >= 2 * LEAST_GROUP:
        ends = [order[:LEAST_GROUP], order[-LEAST_GROUP:]]
    for end in ends:
        if len(end) and np.ptp(result[end]):
            result[end] = result[end].mean()
    return result
