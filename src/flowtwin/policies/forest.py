"""Durations by random survival forests, one for each activity, kept as plain arrays.

The forests predict which bin a duration falls in. Within its bin, a draw follows the activity's own durations.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from flowtwin.arrays import Floats, Ints
from flowtwin.compiled import compiled
from flowtwin.privacy import without_extremes
from flowtwin.progress import Progress

BINS = 24
LEAF = -1
MOST_SAMPLES = 4000  # for one tree
# Where each activity's durations are tabulated: evenly, and more finely in the long tail.
SHARES = np.concatenate([np.linspace(0, 0.98, 197), 1 - np.geomspace(0.018, 1e-5, 40), [1.0]])


@dataclass(frozen=True)
class Forests:
    """A node sends a case left if its feature is at most the threshold. A leaf's `right` is its row of `reached`."""

    roots: Ints  # (activities + 1, trees)
    nodes: Ints  # (nodes, 3): feature, left, right
    thresholds: Floats
    reached: Floats  # (leaves, BINS): the share of durations that are over by the end of each bin
    overall: Floats  # (activities + 1, BINS): the same for all of the activity's durations
    minutes: Floats  # (activities + 1, SHARES)

    def quantiles(self, activity: Ints, features: Floats, levels: Floats) -> Floats:
        arrays = (self.roots, self.nodes, self.thresholds, self.reached, self.overall, self.minutes)
        return _quantiles(activity, features, levels, SHARES, *arrays)


def learn_forests(
    activity: Ints,
    features: Floats,
    minutes: Floats,
    weight: Floats,
    size: int,
    trees: int,
    leaf: int,
    seed: int,
    progress: Progress,
) -> Forests:
    roots = np.zeros((size, trees), dtype=np.int64)
    overall = np.ones((size, BINS))
    table = np.zeros((size, len(SHARES)))
    grown: list[tuple[Ints, Floats, Floats]] = []
    nodes = leaves = 0
    for number in range(size):
        rows = (activity == number) & ~np.isnan(minutes)
        own, counts = (minutes[rows], weight[rows]) if rows.any() else (np.zeros(1), np.ones(1))
        table[number] = np.quantile(without_extremes(own), SHARES, weights=counts, method="inverted_cdf")
        bins = np.unique(np.searchsorted(np.quantile(own, np.arange(1, BINS) / BINS), own), return_inverse=True)[1]
        overall[number] = np.cumsum(np.bincount(bins, counts, BINS)) / counts.sum()
        if bins.max() > 0 and len(own) >= 2 * leaf:
            forest = _grow(features[rows], bins, counts, trees, leaf, seed)
        else:
            forest = [(np.array([[0, LEAF, 0]]), np.zeros(1), overall[number][None])] * trees
        for tree, (links, thresholds, reached) in enumerate(forest):
            shift = np.where(links[:, 1:2] == LEAF, [0, 0, leaves], [0, nodes, nodes])
            grown.append((links + shift, thresholds, reached))
            roots[number, tree] = nodes
            nodes = nodes + len(links)
            leaves = leaves + len(reached)
        progress("Growing the forests", number + 1, size)
    links, thresholds, reached = (np.concatenate(parts) for parts in zip(*grown, strict=True))
    return Forests(roots, links.astype(np.int32), thresholds, reached.astype(np.float32), overall, table)


def _grow(
    features: Floats, bins: Ints, weight: Floats, trees: int, leaf: int, seed: int
) -> list[tuple[Ints, Floats, Floats]]:
    from sksurv.ensemble import RandomSurvivalForest
    from sksurv.util import Surv

    forest = RandomSurvivalForest(
        trees, min_samples_leaf=leaf, max_features=0.33, max_samples=min(len(bins), MOST_SAMPLES), random_state=seed
    )
    forest.fit(features, Surv.from_arrays(np.ones(len(bins), dtype=bool), bins + 1.0), sample_weight=weight)
    return [tree_arrays(estimator.tree_) for estimator in forest.estimators_]


def tree_arrays(tree: Any) -> tuple[Ints, Floats, Floats]:
    """The nodes, thresholds and leaves of one scikit-survival tree."""
    is_leaf = tree.children_left == LEAF
    right = np.where(is_leaf, np.cumsum(is_leaf) - 1, tree.children_right)
    reached = 1 - tree.value[is_leaf, :, 1]
    padded = np.pad(reached, ((0, 0), (0, BINS - reached.shape[1])), constant_values=1.0)
    return np.column_stack([np.maximum(tree.feature, 0), tree.children_left, right]), tree.threshold, padded


@compiled
def reached_by_bin(features: Floats, roots: Ints, nodes: Ints, thresholds: Floats, reached: Floats) -> Floats:
    """The forest's distribution for one case: the mean over its trees."""
    total = np.zeros(BINS)
    for node in roots:
        while nodes[node, 1] != LEAF:
            node = nodes[node, 1] if features[nodes[node, 0]] <= thresholds[node] else nodes[node, 2]
        for b in range(BINS):
            total[b] += reached[nodes[node, 2], b]
    return total / total[-1]


@compiled
def _quantiles(
    activity: Ints,
    features: Floats,
    levels: Floats,
    shares: Floats,
    roots: Ints,
    nodes: Ints,
    thresholds: Floats,
    reached: Floats,
    overall: Floats,
    minutes: Floats,
) -> Floats:
    out = np.empty((len(activity), len(levels)), np.float32)
    for row, a in enumerate(activity):
        own = reached_by_bin(features[row], roots[a], nodes, thresholds, reached)
        b = 0
        at = 1
        for j, level in enumerate(levels):
            while b < BINS - 1 and (own[b] < level or own[b] == 0):
                b += 1
            before, overall_before = (own[b - 1], overall[a, b - 1]) if b else (0.0, 0.0)
            share = overall_before + (level - before) / max(own[b] - before, 1e-12) * (overall[a, b] - overall_before)
            while at < len(shares) - 1 and shares[at] < share:
                at += 1
            between = min((share - shares[at - 1]) / (shares[at] - shares[at - 1]), 1.0)
            out[row, j] = minutes[a, at - 1] + between * (minutes[a, at] - minutes[a, at - 1])
    return out
