"""Durations by random survival forests, one for each activity, kept as plain arrays.

The forests predict which bin a duration falls in. Within its bin, a draw follows the activity's own durations.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from flowtwin.arrays import Floats, Ints
from flowtwin.compiled import compiled
from flowtwin.privacy import without_extremes
from flowtwin.progress import Progress

BINS = 24
LEAF = -1
MOST_SAMPLES = 4000  # for one tree
# Where each activity's durations are tabulated: evenly, and more finely in the long tail.
EVEN_SHARES = np.linspace(0, 0.98, 197)
TAIL_SHARES = 1 - np.geomspace(0.018, 1e-5, 40)
SHARES = np.concatenate([EVEN_SHARES, TAIL_SHARES, [1.0]])
FEATURE_SHARE = 0.33  # tried at each split, as is usual for regression forests


class Tree(NamedTuple):
    """The arrays of `Forests`, for one tree."""

    nodes: Ints
    thresholds: Floats
    reached: Floats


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
        return _quantiles(
            activity=activity,
            features=features,
            levels=levels,
            shares=SHARES,
            roots=self.roots,
            nodes=self.nodes,
            thresholds=self.thresholds,
            reached=self.reached,
            overall=self.overall,
            minutes=self.minutes,
        )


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
    grown: list[Tree] = []
    nodes = 0
    leaves = 0
    for number in range(size):
        rows = (activity == number) & ~np.isnan(minutes)
        own = minutes[rows] if rows.any() else np.zeros(1)
        counts = weight[rows] if rows.any() else np.ones(1)
        table[number] = np.quantile(without_extremes(own), SHARES, weights=counts, method="inverted_cdf")
        bins = _bins(own)
        overall[number] = np.cumsum(np.bincount(bins, counts, BINS)) / counts.sum()
        if bins.max() > 0 and len(own) >= 2 * leaf:
            forest = _grow(features[rows], bins, counts, trees, leaf, seed)
        else:
            forest = [_single_leaf(overall[number])] * trees
        for at, tree in enumerate(forest):
            grown.append(_placed_after(tree, nodes, leaves))
            roots[number, at] = nodes
            nodes += len(tree.nodes)
            leaves += len(tree.reached)
        progress("Growing the forests", number + 1, size)
    return Forests(
        roots=roots,
        nodes=np.concatenate([tree.nodes for tree in grown]).astype(np.int32),
        thresholds=np.concatenate([tree.thresholds for tree in grown]),
        reached=np.concatenate([tree.reached for tree in grown]).astype(np.float32),
        overall=overall,
        minutes=table,
    )


def _bins(minutes: Floats) -> Ints:
    """Of equal shares, numbered without the gaps that ties leave."""
    edges = np.quantile(minutes, np.arange(1, BINS) / BINS)
    _, bins = np.unique(np.searchsorted(edges, minutes), return_inverse=True)
    return bins


def _single_leaf(reached: Floats) -> Tree:
    return Tree(np.array([[0, LEAF, 0]]), np.zeros(1), reached[None])


def _placed_after(tree: Tree, nodes: int, leaves: int) -> Tree:
    """The tree, numbered on from so many nodes and leaves of others."""
    is_leaf = tree.nodes[:, 1:2] == LEAF
    shift = np.where(is_leaf, [0, 0, leaves], [0, nodes, nodes])
    return tree._replace(nodes=tree.nodes + shift)


def _grow(features: Floats, bins: Ints, weight: Floats, trees: int, leaf: int, seed: int) -> list[Tree]:
    from sksurv.ensemble import RandomSurvivalForest
    from sksurv.util import Surv

    forest = RandomSurvivalForest(
        trees,
        min_samples_leaf=leaf,
        max_features=FEATURE_SHARE,
        max_samples=min(len(bins), MOST_SAMPLES),
        random_state=seed,
    )
    all_ended = np.ones(len(bins), dtype=bool)
    forest.fit(features, Surv.from_arrays(all_ended, bins + 1.0), sample_weight=weight)
    return [tree_arrays(estimator.tree_) for estimator in forest.estimators_]


def tree_arrays(tree: Any) -> Tree:
    """The nodes, thresholds and leaves of one scikit-survival tree."""
    is_leaf = tree.children_left == LEAF
    right = np.where(is_leaf, np.cumsum(is_leaf) - 1, tree.children_right)
    reached = 1 - tree.value[is_leaf, :, 1]
    unused_bins = BINS - reached.shape[1]
    padded = np.pad(reached, ((0, 0), (0, unused_bins)), constant_values=1.0)
    nodes = np.column_stack([np.maximum(tree.feature, 0), tree.children_left, right])
    return Tree(nodes, tree.threshold, padded)


@compiled
def reached_by_bin(features: Floats, roots: Ints, nodes: Ints, thresholds: Floats, reached: Floats) -> Floats:
    """The forest's distribution for one case: the mean over its trees."""
    total = np.zeros(BINS)
    for node in roots:
        while nodes[node, 1] != LEAF:
            goes_left = features[nodes[node, 0]] <= thresholds[node]
            node = nodes[node, 1] if goes_left else nodes[node, 2]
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
            before = own[b - 1] if b else 0.0
            overall_before = overall[a, b - 1] if b else 0.0
            within_bin = (level - before) / max(own[b] - before, 1e-12)
            share = overall_before + within_bin * (overall[a, b] - overall_before)
            while at < len(shares) - 1 and shares[at] < share:
                at += 1
            lower_share = shares[at - 1]
            between = min((share - lower_share) / (shares[at] - lower_share), 1.0)
            shorter = minutes[a, at - 1]
            out[row, j] = shorter + between * (minutes[a, at] - shorter)
    return out
