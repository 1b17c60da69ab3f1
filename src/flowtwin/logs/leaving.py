"""Notices leaving that the analyst has not named."""

import numpy as np

from flowtwin.errors import listing
from flowtwin.logs.eventlog import EventLog
from flowtwin.logs.kpis import visits

LEAST_CASES = 10


def unnamed_leaving(log: EventLog) -> list[str]:
    """A note on the last activities that only cases who were never seen have, if `left` does not list them."""
    table, size = visits(log), len(log.activities)
    last = log.activity[log.bounds[1:] - 1][table.index]
    unseen, events = np.bincount(last[table["tpia"].isna()], minlength=size), np.bincount(log.activity, minlength=size)
    likely = np.flatnonzero((unseen >= LEAST_CASES) & (unseen >= 0.95 * events))
    names = [log.activities[number] for number in likely if log.activities[number] not in log.options.left]
    if not (names and log.options.seen):
        return []
    return [
        f"Only cases that were never seen end with {listing(names, 5)}. If they gave up waiting, name that with "
        "--left: otherwise nobody in the twin gives up in a longer queue, and it overstates what staffing changes do."
    ]
