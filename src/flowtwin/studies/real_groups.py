"""Which classes and days of a replay may be shown. That is decided once, from the real patients."""

from dataclasses import replace

import numpy as np

from flowtwin.arrays import Flags, Ints
from flowtwin.errors import InputError
from flowtwin.logs import EventLog
from flowtwin.privacy import LEAST_GROUP, is_small
from flowtwin.scenarios import Conditions, Scenario
from flowtwin.scenarios.window import Span
from flowtwin.selection import meets
from flowtwin.simulation.board import day_edges
from flowtwin.simulation.scorecard import Scorecard

LEAST_SCORED = 4 * LEAST_GROUP  # cases. The 90th percentile of fewer is one patient's own time.
TOO_FEW = (
    f"singles out fewer than {LEAST_GROUP} of this period's real patients, who could then be picked out. Widen it, or "
    "replay a longer period."
)


def without_small_groups(scorecard: Scorecard, real: EventLog, period: Span) -> Scorecard:
    with_target = [meets(target.where, real.attributes) for target in scorecard.seen_targets]
    if with_target and is_small(np.any(with_target, axis=0).sum()):
        raise InputError(f"--target-seen {TOO_FEW}")
    shown: set[str] = set()
    for split in scorecard.splits:
        classes = split.classes(real)
        sizes = np.array([cases.sum() for cases in classes.values()], dtype=int)
        shown.update(np.array(list(classes))[_shown(sizes, len(real.cases), LEAST_SCORED)].tolist())
    arrivals = np.histogram(real.clock.wall(real.arrival), day_edges(*period))[0]
    hidden_days = np.flatnonzero(~_shown(arrivals, len(real.cases), LEAST_GROUP))
    return replace(scorecard, shown_classes=frozenset(shown), hidden_days=tuple(hidden_days.tolist()))


def refuse_singling_out(real: EventLog, scenario: Scenario, conditions: Conditions) -> None:
    """What a change to a few real patients does to the totals would tell those patients' own times."""
    wall = real.clock.wall
    picked = []
    for rule in conditions.arrival_rules:
        cases = meets(rule.where, real.attributes) & rule.window.holds(wall(real.arrival))
        picked += [cases.sum(), (~cases).sum()]
    for activity, rules in conditions.duration_rules.items():
        for rule in rules:
            steps = real.is_any((activity,)) & meets(rule.where, real.attributes)[real.case]
            picked.append(len(np.unique(real.case[steps & rule.window.holds(wall(real.ready))])))
    if is_small(np.array(picked)).any():
        raise InputError(f"{scenario.place} {TOO_FEW}")


def _shown(sizes: Ints, total: int, least: int) -> Flags:
    """Where the rest are only a few, the smallest other group goes too, or the total would give them away."""
    shown = sizes >= least
    if shown.any() and is_small(total - sizes[shown].sum()):
        shown[np.where(shown, sizes, np.inf).argmin()] = False
    return shown
