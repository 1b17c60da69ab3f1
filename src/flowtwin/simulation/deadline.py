"""Stays that bunch just before a target, such as four hours. A policy smooths that edge away."""

from dataclasses import dataclass

import numpy as np

from flowtwin.arrays import Floats
from flowtwin.clock import HOUR

BIN_MINUTES = 5
TARGET_HOURS = range(2, 13)
REACH_BINS = 18  # either side of a target, within which stays are moved
EDGE_BINS = 4  # either side, that show the edge
EDGES = np.arange(0, TARGET_HOURS[-1] * HOUR + (REACH_BINS + 1) * BIN_MINUTES, BIN_MINUTES, dtype=float)
LEAST_CASES = 100  # at the edge
CLEAR = 4.0  # standard errors, since every hour is tested
LEAST_EDGE = 0.2  # in the log of the ratio


@dataclass(frozen=True)
class Deadline:
    """A visit whose last step, one of the `endings`, would give a stay among the `planned` gets its `kept` one.

    The two begin and end alike, so a stay that is far over the target is not saved.
    """

    endings: tuple[str, ...]
    planned: Floats
    kept: Floats

    @classmethod
    def learn(cls, endings: tuple[str, ...], observed: Floats, simulated: Floats) -> "Deadline | None":
        """From the `stay_counts` of a log and of a twin with no deadline. None if the log has no sharper edge."""
        targets = [hours * HOUR // BIN_MINUTES for hours in TARGET_HOURS]
        evidence = [_evidence(observed, simulated, target) for target in targets]
        if not endings or max(evidence) < CLEAR:
            return None
        first = targets[int(np.argmax(evidence))] - REACH_BINS
        edges = EDGES[first : first + 2 * REACH_BINS + 1]
        of_log, of_twin = (
            np.append(0, np.cumsum(each[first : first + 2 * REACH_BINS] + 1)) for each in (observed, simulated)
        )
        return cls(endings, np.interp(of_log / of_log[-1], of_twin / of_twin[-1], edges), edges)

    def stay(self, planned: float) -> float:
        return float(np.interp(planned, self.planned, self.kept, left=planned, right=planned))


def stay_counts(stays: Floats, weight: Floats) -> Floats:
    """Between the `EDGES`. A stay of just four hours counts as within them."""
    return np.histogram(stays - 1e-3, EDGES, weights=weight)[0]


def _evidence(observed: Floats, simulated: Floats, target: int) -> float:
    """That more of the log's stays than of the twin's end just before a bin and not just after."""
    (before, after), (twin_before, twin_after) = (
        each[target - EDGE_BINS : target + EDGE_BINS].reshape(2, -1).sum(axis=1) + 1 for each in (observed, simulated)
    )
    edge = np.log(before / after) - np.log(twin_before / twin_after)
    if before + after < LEAST_CASES or edge < LEAST_EDGE:
        return 0.0
    return float(edge / np.sqrt(1 / before + 1 / after))
