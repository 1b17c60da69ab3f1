"""Rows that mark the schedule, start and completion of one step, folded into that step."""

import numpy as np
import pandas as pd

from flowtwin.arrays import Flags, Ints
from flowtwin.errors import InputError
from flowtwin.logs.ledger import Ledger
from flowtwin.logs.names import folded
from flowtwin.logs.values import categories

STARTS = {"start", "started", "begin"}
# The other transitions of the XES standard. Any word beyond these marks a completed step, as does a blank.
BETWEEN = {"schedule", "scheduled", "assign", "reassign", "suspend", "resume"}
CANCELLED = {"withdraw", "ate_abort", "pi_abort", "autoskip", "manualskip"}


def fold_lifecycle(frame: pd.DataFrame, case: Ints, ledger: Ledger, column: str) -> tuple[pd.DataFrame, Ints]:
    """The completed steps with their starts, and the cases whose last act was to start a step."""
    transition, _ = categories(ledger.table.text(column), ("",))
    starts, between, cancelled = (
        transition.isin([name for name in transition.categories if folded(name) in words])
        for words in (STARTS, BETWEEN, CANCELLED)
    )
    completes = ledger.kept & ~(starts | between | cancelled)
    if not completes.any():
        raise InputError(f'{ledger.table.source}: no row is "complete" in "{column}". Export the completions too.')
    position, done = frame["position"].to_numpy(), frame["done"].to_numpy()
    owner = case[position]
    opener = _openers(owner, frame["activity"].cat.codes.to_numpy(), done, starts[position], ~between[position])
    start = frame["start"].to_numpy()
    frame = frame.assign(start=np.where(np.isnan(start) & (opener >= 0), done[opener], start))

    unmatched = starts.copy()
    unmatched[position[opener[opener >= 0]]] = False
    last = np.full(case.max() + 1, -np.inf)
    np.maximum.at(last, owner[completes[position]], done[completes[position]])
    ledger.omit(unmatched, "starts a step that is never completed")
    ledger.omit(cancelled, "cancels a step")
    ledger.omit(between & np.isinf(last)[case], "belongs to a case that completes no step")
    ledger.note(between & ledger.kept, "Rows that only schedule, assign, suspend or resume a step, and add no step")
    return frame[completes[position]], owner[unmatched[position] & (done > last[owner])]


def _openers(case: Ints, activity: Ints, time: np.ndarray, starts: Flags, counted: Flags) -> Ints:
    """For each row that closes a step, the latest start of that activity that is still open. -1 if there is none."""
    opener = np.full(len(case), -1)
    waiting = np.lexsort((time, activity, case))
    waiting = waiting[counted[waiting]]
    while True:
        first, second = waiting[:-1], waiting[1:]
        same = (case[first] == case[second]) & (activity[first] == activity[second])
        pairs = np.flatnonzero(same & starts[first] & ~starts[second])
        if not len(pairs):
            # A step that takes no time may be listed with its completion first.
            pairs = np.flatnonzero(same & ~starts[first] & starts[second] & (time[first] == time[second]))
            opener[first[pairs]] = second[pairs]
            return opener
        opener[second[pairs]] = first[pairs]
        waiting = np.delete(waiting, np.concatenate([pairs, pairs + 1]))
