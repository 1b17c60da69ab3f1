"""Which classes and days of a replay may be shown. That is decided once, from the real patients."""

from dataclasses import replace

import numpy as np

from flowtwin.arrays import Flags, Ints
from flowtwin.logs import EventLog
from flowtwin.privacy import LEAST_GROUP, is_small
from flowtwin.scenarios.window import Span
from flowtwin.simulation.board import day_edges
from flowtwin.simulation.scorecard import Scorecard

LEAST_SCORED = 4 * LEAST_GROUP  # cases. The 90th percentile of fewer is one patient's own time.


def without_small_groups(scorecard: Scorecard, real: EventLog, period: Span) -> Scorecard:
    shown: set[str] = set()
    for split in scorecard.splits:
        classes = split.classes(real)
        sizes = np.array([cases.sum() for cases in classes.values()], dtype=int)
        shown.update(np.array(list(classes))[_shown(sizes, len(real.cases), LEAST_SCORED)].tolist())
    arrivals = np.histogram(real.clock.wall(real.arrival), day_edges(*period))[0]
    hidden_days = np.flatnonzero(~_shown(arrivals, len(real.cases), LEAST_GROUP))
    return replace(scorecard, shown_classes=frozenset(shown), hidden_days=tuple(hidden_days.tolist()))


def _shown(sizes: Ints, total: int, least: int) -> Flags:
    """Where the rest are only a few, the smallest other group goes too, or the total would give them away."""
    shown = sizes >= least
    if shown.any() and is_small(total - sizes[shown].sum()):
        shown[np.where(shown, sizes, np.inf).argmin()] = False
    return shown
