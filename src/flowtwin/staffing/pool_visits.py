"""The log's own plans at one pool: who came when, for which steps, and how long they were away between them."""

from dataclasses import dataclass

import numpy as np

from flowtwin.arrays import Flags, Floats, Ints
from flowtwin.engine.visit_replay import LAST_STEP, Served
from flowtwin.staffing.pool_steps import PoolSteps
from flowtwin.staffing.service_times import ServiceTimes


@dataclass(frozen=True)
class PoolVisits:
    """A row for each planned step, laid out as the engine's `PlannedSteps`. `observed` is what became of them.

    One who gave up shows no further plan, and borrows that of a patient of the nearest class who was served.
    """

    arrival: Floats
    following: Ints
    away: Floats
    case: Ints
    activity: Ints
    class_mean: Floats
    observed: Served

    @classmethod
    def of(cls, steps: PoolSteps, service_times: ServiceTimes, since: float) -> "PoolVisits":
        """Of the steps that became ready from the instant `since`."""
        gave_up = steps.abandoned
        ready = np.append(steps.ready, gave_up.ready)
        order = np.argsort(ready, kind="stable")
        order = order[ready[order] >= since]
        ready = ready[order]
        left = np.append(steps.done, gave_up.left)[order]
        case = np.append(steps.case, gave_up.case)[order]
        activity = np.append(steps.activity, gave_up.activity)[order]
        class_mean = service_times.class_means(activity, np.vstack([steps.features, gave_up.features])[order])
        known_start = steps.starts(0.0) if steps.has_starts else steps.ready
        start = np.append(known_start, np.full(len(gave_up.ready), np.nan))[order]

        following = _following(case)
        away = np.where(following == LAST_STEP, 0.0, np.maximum(ready[following] - left, 0))
        first = np.ones(len(ready), dtype=bool)
        first[following[following != LAST_STEP]] = False

        # `like` is the row that each takes its plan from, and `owner` the one whose patient it belongs to.
        like = _lenders(activity, class_mean, np.isnan(start))
        owner = np.arange(len(ready))
        source = owner.copy()
        links = following.copy()
        borrowing = np.flatnonzero(like != owner)
        while len(borrowing := borrowing[following[like[borrowing]] != LAST_STEP]):
            added = len(like) + np.arange(len(borrowing))
            lent = following[like[borrowing]]
            links[borrowing] = added
            links = np.append(links, np.full(len(added), LAST_STEP))
            like = np.append(like, lent)
            source = np.append(source, lent)
            owner = np.append(owner, owner[borrowing])
            borrowing = added

        rows = np.argsort(~np.pad(first, (0, len(like) - len(first))), kind="stable")
        position = np.append(np.argsort(rows), LAST_STEP)
        return cls(
            arrival=ready[first],
            following=position[links[rows]],
            away=away[like[rows]],
            case=case[owner[rows]],
            activity=activity[source[rows]],
            class_mean=class_mean[source[rows]],
            observed=Served(position[: len(ready)], ready, start, left),
        )

    def __len__(self) -> int:
        return len(self.following)


def _following(case: Ints) -> Ints:
    """The next row of the same case."""
    by_case = np.argsort(case, kind="stable")
    same = np.diff(case[by_case]) == 0
    following = np.full(len(case), LAST_STEP)
    following[by_case[:-1][same]] = by_case[1:][same]
    return following


def _lenders(activity: Ints, class_mean: Floats, gave_up: Flags) -> Ints:
    """For each step that gave up, the served one next to it by activity and class. Others have their own."""
    order = np.lexsort((class_mean, activity))
    served_at = np.flatnonzero(~gave_up[order])
    lenders = np.arange(len(order))
    if len(served_at):
        nearest = np.searchsorted(served_at, lenders).clip(max=len(served_at) - 1)
        lenders[order] = order[served_at[nearest]]
    return np.where(activity[lenders] == activity, lenders, np.arange(len(order)))
