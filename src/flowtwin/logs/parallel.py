"""Finds the activities that run side by side."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations

import numpy as np

from flowtwin.arrays import Flags, Floats
from flowtwin.logs.eventlog import EventLog

LEAST_VISITS = 30  # in which each of two activities ends just before the other
LEAST_ORDER_SHARE = 0.03  # of the visits with both. A rarer order is a late stamp.
QUICK_SHARE = 0.1  # of the steps that come first
CLEAR_EXCESS = 1.6  # times as many end that soon after the other
STANDARD_ERRORS = 4  # since every pair is tested
MOST_ACTIVITIES = 40  # the commonest


def with_parallel_steps(log: EventLog, cases: Flags | None = None) -> EventLog:
    """With the pairs that its marked `cases` show, unless its options name the sets."""
    if log.options.parallel is not None:
        return log
    pairs = tuple(_pairs(log if cases is None else log.select(cases)))
    return replace(log, options=replace(log.options, parallel=pairs)) if pairs else log


def as_found(log: EventLog) -> EventLog:
    """A log that has been searched, so that no other part of it is."""
    return replace(log, options=replace(log.options, parallel=log.options.parallel or ()))


def _pairs(log: EventLog) -> Iterator[tuple[str, str]]:
    """Steps that are done one after the other take as long in either order.

    Where they run side by side, the second often ends just after the first: sooner than it could have been done.
    Steps that share one stamp show neither. Nor do repeats, since two steps that take turns come in both orders too.
    """
    minutes = log.done - log.previous_done
    previous = log.previous_activity
    size = len(log.activities)
    telling = (minutes > 0) & ~log.events.duplicated(["case", "activity"]).to_numpy()
    timed = telling & np.roll(telling, 1) & (previous < size)
    moves = np.bincount(previous[timed] * size + log.activity[timed], minlength=size**2).reshape(size, size)
    fixed = (*log.options.seen, *log.options.left, *log.options.end, *log.options.starts)
    common = np.argsort(-np.minimum(moves, moves.T).sum(axis=1), kind="stable")[:MOST_ACTIVITIES]
    for one, other in combinations(sorted(each for each in common if log.activities[each] not in fixed), 2):
        orders = moves[one, other], moves[other, one]
        if min(orders) < max(LEAST_VISITS, LEAST_ORDER_SHARE * sum(orders)):
            continue
        tests = []
        for second, first in ((one, other), (other, one)):
            later = np.flatnonzero(timed & (log.activity == second) & (previous == first))
            sooner = (log.activity == second) & (previous != first) & telling
            tests.append(_ends_too_soon(minutes[later], minutes[sooner]))
        if all(tests):
            yield log.activities[one], log.activities[other]


def _ends_too_soon(after_the_other: Floats, otherwise: Floats) -> bool:
    if len(otherwise) < LEAST_VISITS:
        return False
    quick = np.quantile(otherwise, QUICK_SHARE)
    usual = float(np.mean(otherwise <= quick))
    chance = np.sqrt(usual * (1 / len(after_the_other) + 1 / len(otherwise)))
    return bool(np.mean(after_the_other <= quick) > max(CLEAR_EXCESS * usual, usual + STANDARD_ERRORS * chance))
