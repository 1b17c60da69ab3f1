"""The log's own plans at one pool: who came when, for which steps, and how long they were away between them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from flowtwin.arrays import Flags, Floats, Ints
from flowtwin.engine.visit_replay import BED, GIVES_BACK, LAST_STEP, STAFF
from flowtwin.staffing.direct_estimate import DirectEstimate

BEFORE_ITS_EVENT = {STAFF: 0.0, BED: 0.25, GIVES_BACK: -0.25}  # orders the steps that belong to one event


class Recorded(NamedTuple):
    """A pool's steps as a log shows them, in order of `ready`. `step` is a row of its `PoolVisits`.

    One that gave up has no `start`, and `left` is when it did so. `bed_wait` came before it, where beds have no stamp.
    """

    step: Ints
    ready: Floats
    start: Floats
    left: Floats
    bed_wait: Floats

    def of_pool(self, kind: Ints, direct: DirectEstimate) -> "Recorded":
        """From steps of every `kind`. Those who give up an unseen wait for a bed count as its own, but as no crowd."""
        own = kind == (BED if direct.holds else STAFF)
        rows = np.flatnonzero(own | (np.isnan(self.start) & bool(direct.unstamped_beds)))
        ready = np.where(own, self.ready, self.left)
        rows = rows[np.argsort(ready[rows], kind="stable")]
        return Recorded(self.step[rows], ready[rows], self.start[rows], self.left[rows], self.bed_wait[rows])


class LoggedSteps(NamedTuple):
    """Columns. `event` is the row of the log, and `activity` counts within the pool of the step's `kind`."""

    event: Ints
    case: Ints
    kind: Ints
    activity: Ints
    ready: Floats
    start: Floats
    left: Floats
    minutes: Floats
    class_mean: Floats

    def at(self, rows: Ints | Flags) -> "LoggedSteps":
        return LoggedSteps(*(column[rows] for column in self))


@dataclass(frozen=True)
class PoolVisits:
    """A row for each planned step, laid out as the engine's `PlannedSteps`. `observed` is what became of the pool's.

    One who gave up shows no further plan, and borrows that of a patient of the nearest class who was served.
    A step is `joined` to the one before it if the log has no other event between them.
    """

    arrival: Floats
    following: Ints
    delay: Floats
    joined: Flags
    planned: LoggedSteps
    observed: Recorded
    own_kind: int
    last_moment: float

    @classmethod
    def of(cls, direct: DirectEstimate, since: float) -> "PoolVisits":
        """Of the cases whose first step became ready from the instant `since`."""
        parts = [*_logged(direct), *(_logged(direct.beds) if direct.beds else ())]
        steps = LoggedSteps(*map(np.concatenate, zip(*parts, strict=True)))
        steps = steps.at(np.argsort(steps.ready, kind="stable"))
        gave_up = np.isnan(steps.start)
        early = np.isin(steps.case, steps.case[steps.ready < since])
        steps = steps.at(~early & ~((steps.kind == GIVES_BACK) & np.isin(steps.case, steps.case[gave_up])))

        following = _following(steps)
        linked = following != LAST_STEP
        before = np.full(len(following), LAST_STEP)
        before[following[linked]] = np.flatnonzero(linked)
        first = before == LAST_STEP
        delay = np.where(first, 0.0, np.maximum(steps.ready - steps.left[before], 0))
        joined = ~first & (steps.event - steps.event[before] <= 1)

        # `like` is the row that each takes its plan from, and `owner` the one whose patient it belongs to.
        like = _lenders(steps.activity * GIVES_BACK**2 + steps.kind, steps.class_mean, np.isnan(steps.start))
        owner = np.arange(len(following))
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
        bed_wait = (steps.left - steps.ready)[before] * (joined & (steps.kind[before] == BED))
        every = Recorded(position[: len(first)], steps.ready, steps.start, steps.left, bed_wait)
        return cls(
            arrival=steps.ready[first],
            following=position[links[rows]],
            delay=delay[source[rows]],
            joined=joined[source[rows]],
            planned=steps.at(source[rows])._replace(case=steps.case[owner[rows]], minutes=steps.minutes[like[rows]]),
            observed=every.of_pool(steps.kind, direct),
            own_kind=BED if direct.holds else STAFF,
            last_moment=float(steps.left.max()),
        )

    def __len__(self) -> int:
        return len(self.following)


def _logged(direct: DirectEstimate) -> Iterator[LoggedSteps]:
    steps = direct.steps
    gave_up = steps.abandoned
    nothing = np.zeros(len(gave_up.ready))
    known_start = steps.starts(0.0) if steps.has_starts else steps.ready
    yield LoggedSteps(
        event=np.append(steps.rows, gave_up.rows),
        case=np.append(steps.case, gave_up.case),
        kind=np.full(len(direct.class_mean), BED if direct.holds else STAFF),
        activity=np.append(steps.activity, gave_up.activity),
        ready=np.append(steps.ready, gave_up.ready),
        start=np.append(known_start, nothing + np.nan),
        left=np.append(steps.done, gave_up.left),
        minutes=np.append(direct.minutes, nothing),
        class_mean=direct.class_mean,
    )
    if holds := direct.holds:
        moment = holds.given_back
        kind = np.full(len(steps), GIVES_BACK)
        yield LoggedSteps(holds.rows, steps.case, kind, steps.activity, moment, moment, moment, moment * 0, moment * 0)


def _following(steps: LoggedSteps) -> Ints:
    """The next row of the same case."""
    by_case = np.argsort(steps.event - np.array(list(BEFORE_ITS_EVENT.values()))[steps.kind], kind="stable")
    same = np.diff(steps.case[by_case]) == 0
    following = np.full(len(by_case), LAST_STEP)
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
