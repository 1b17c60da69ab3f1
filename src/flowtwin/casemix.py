"""Who comes: the class of each attribute, given the part of the day and the attributes before it.

Most whole combinations of attributes belong to one patient, so none is kept. The mix is a log-linear model that is
fitted to the tables of pairs, after their small cells have been pooled.
"""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array
from scipy.special import softmax

from flowtwin.arrays import Floats, Ints
from flowtwin.privacy import LEAST_GROUP, is_small, spread_small

PRIOR_CASES = 30  # The mix of a part of the day leans on the whole day's as if by this many cases.
FLOOR = 1e-3  # of a cell's count under independence. It leaves every class some room, so that totals can be met.
FITTING_ROUNDS = 12
RAKING_ROUNDS = 200
TINY = 1e-300

Links = tuple[Floats, ...]  # log weights on an attribute's classes, by the class of each thing that is drawn before it


def learn_links(codes: Ints, sizes: Sequence[int], weight: Floats) -> tuple[Links, ...]:
    """The links of each column of `codes` but the first, which is the part of the day. Columns have `sizes` classes."""
    columns = [_without_small_classes(column % size) for column, size in zip(codes.T, sizes, strict=True)]
    codes = np.column_stack(columns)
    widths = range(2, len(sizes) + 1)
    return tuple(_fit(codes[:, :width], sizes[:width], weight) for width in widths)


def chances(links: Links, earlier: Ints) -> Floats:
    """The chance of each class, for each row of the classes that were drawn before."""
    log_weights = (link[column] for link, column in zip(links, earlier.T, strict=True))
    return softmax(sum(log_weights), axis=1)


def draw_classes(links: Links, earlier: Ints, uniform: Floats) -> Ints:
    reached = chances(links, earlier).cumsum(axis=1)
    drawn = uniform[:, None] * reached[:, -1:]
    return (reached <= drawn).sum(axis=1)


def _without_small_classes(column: Ints) -> Ints:
    """A few cases with a missing value, say, count as the commonest class."""
    cases = np.bincount(column)
    return np.where(is_small(cases)[column], cases.argmax(), column)


def _fit(codes: Ints, sizes: Sequence[int], weight: Floats) -> Links:
    """Iterative proportional fitting of the last column to its table with each of the others."""
    tables = []
    for at, size in enumerate(sizes[:-1]):
        pairs = codes[:, [at, -1]]
        prior_cases = PRIOR_CASES if at == 0 else 0
        tables.append(_pair_table(pairs, (size, sizes[-1]), weight, prior_cases))
    earlier, row = np.unique(codes[:, :-1], axis=0, return_inverse=True)
    weights = np.bincount(row, weight)
    members = [
        csr_array((weights, (column, np.arange(len(earlier)))), (size, len(earlier)))
        for column, size in zip(earlier.T, sizes[:-1], strict=True)
    ]
    links = tuple(np.zeros(table.shape) for table in tables)
    links[0][:] = np.log(tables[0].sum(axis=0) + TINY)
    for _ in range(FITTING_ROUNDS):
        for link, member, table in zip(links, members, tables, strict=True):
            fitted = member @ chances(links, earlier)
            shortfall = np.log(table + TINY) - np.log(fitted + TINY)
            link += np.where(table > 0, shortfall, 0.0)
    return links


def _pair_table(pairs: Ints, shape: tuple[int, int], weight: Floats, prior_cases: float) -> Floats:
    """The cases in each pair of classes, with small cells pooled, and with the true total of every class."""
    cell = np.ravel_multi_index(tuple(pairs.T), shape)
    cases = np.bincount(cell, minlength=shape[0] * shape[1]).reshape(shape)
    totals = np.bincount(cell, weight, cases.size).reshape(shape)
    shares = totals.sum(axis=0) / totals.sum()
    expected = np.outer(totals.sum(axis=1), shares)
    # Pooling runs along the finer of the two, such as the bins of an age, where neighbours are most alike.
    if shape[1] >= shape[0]:
        pooled = _pooled_rows(totals, cases, expected)
    else:
        pooled = _pooled_rows(totals.T, cases.T, expected.T).T
    return _raked(pooled + FLOOR * expected + prior_cases * shares, totals)


def _pooled_rows(totals: Floats, cases: Ints, expected: Floats) -> Floats:
    return np.array([_pooled_row(*row) for row in zip(totals, cases, expected, strict=True)])


def _pooled_row(totals: Floats, cases: Ints, expected: Floats) -> Floats:
    """Empty cells share in the pools too, or the others would show which combinations someone has."""
    return spread_small(totals, np.maximum(cases, TINY), np.minimum(expected, LEAST_GROUP))


def _raked(table: Floats, like: Floats) -> Floats:
    """Scaled to the totals of the rows and the columns of another table."""
    rows = like.sum(axis=1, keepdims=True)
    columns = like.sum(axis=0)
    for _ in range(RAKING_ROUNDS):
        table = table * rows / (table.sum(axis=1, keepdims=True) + TINY)
        table = table * columns / (table.sum(axis=0) + TINY)
    return table
