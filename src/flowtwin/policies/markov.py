"""Routing by a Markov chain of high order, which leans on shorter histories where a long one is rare."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from flowtwin.arrays import Flags, Floats, Ints
from flowtwin.compiled import compiled
from flowtwin.privacy import common_values
from flowtwin.state.steps import UNKNOWN, Steps

NONE = -1
BACK_OFF_WEIGHTS = (1.0, 3.0, 10.0, 30.0)  # how many cases the shorter history counts for
PRIOR_COUNT = 0.5  # for each activity, so that none is ruled out


@dataclass(frozen=True)
class Chain:
    """A tree of histories, read from the current activity backwards. Node 0 is the empty history."""

    children: Ints  # (nodes, activities + 1)
    chances: Floats  # (nodes, activities + 1)

    @classmethod
    def learn(cls, training: Steps, validation: Steps, order: int) -> "Chain":
        """Choose the weight of backing off by the log loss on validation."""
        known = validation.following != UNKNOWN
        past = histories(validation, order)[known]
        following = validation.following[known]
        chains = [_count(training, order, weight) for weight in BACK_OFF_WEIGHTS]
        rows = np.arange(len(past))

        def log_likelihood(chain: Chain) -> float:
            chances = chain.routes(past)[rows, following]
            return np.log(chances).sum()

        return max(chains, key=log_likelihood)

    def routes(self, history: Ints) -> Floats:
        return self.chances[_deepest(history, self.children)]


def histories(steps: Steps, order: int) -> Ints:
    """Each step's activity and those before it, latest first; `NONE` before the start."""
    position = np.arange(len(steps)) - np.repeat(steps.bounds[:-1], steps.lengths)
    columns = [np.where(position >= back, np.roll(steps.activity, back), NONE) for back in range(order)]
    return np.column_stack(columns)


def _count(steps: Steps, order: int, back_off: float) -> Chain:
    size = len(steps.activities) + 1
    known = steps.following != UNKNOWN
    history = histories(steps, order)[known]
    following = steps.following[known]
    weight = steps.weight[known]
    overall = np.bincount(following, weight, size) + PRIOR_COUNT
    chances = (overall / overall.sum())[None]
    children = np.full((1, size), NONE, dtype=np.int32)
    node = np.zeros(len(history), dtype=int)
    case = steps.case[known]
    for back in range(order):
        rows = np.flatnonzero((node != NONE) & (history[:, back] != NONE))
        key = node * size + history[:, back]
        rows = rows[_is_common(key[rows], case[rows])]
        keys, child = np.unique(key[rows], return_inverse=True)
        parent, activity = np.divmod(keys, size)
        cell = child * size + following[rows]
        counts = np.bincount(cell, weight[rows], len(keys) * size).reshape(-1, size)
        totals = counts.sum(axis=1, keepdims=True)
        smoothed = (counts + back_off * chances[parent]) / (totals + back_off)
        children[parent, activity] = len(chances) + np.arange(len(keys))
        node = np.full(len(history), NONE)
        node[rows] = len(chances) + child
        chances = np.vstack([chances, smoothed])
        children = np.pad(children, ((0, len(keys)), (0, 0)), constant_values=NONE)
    return Chain(children, chances.astype(np.float32))


def _is_common(history: Ints, case: Ints) -> Flags:
    """A history that only a few cases have would hold their routes."""
    return np.isin(history, common_values(pd.Series(history), case))


@compiled
def _deepest(history: Ints, children: Ints) -> Ints:
    nodes = np.zeros(len(history), np.int64)
    for row in range(len(history)):
        for activity in history[row]:
            if activity == NONE or children[nodes[row], activity] == NONE:
                break
            nodes[row] = children[nodes[row], activity]
    return nodes
