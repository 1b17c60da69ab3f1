"""The stretches of a visit for which a server is kept."""

import numpy as np

from flowtwin.arrays import Flags, Ints
from flowtwin.logs.eventlog import EventLog
from flowtwin.staffing.roster import PoolRoster


def takings(log: EventLog, beds: PoolRoster) -> tuple[Flags, Ints]:
    """Which events take one of these beds, and the `last_rows_of_holds`."""
    last_row = last_rows_of_holds(log, beds.held_until or ())
    return first_in_hold(log.is_any(beds.activities), last_row), last_row


def last_rows_of_holds(log: EventLog, held_until: tuple[str, ...]) -> Ints:
    """For each event, the one after which a server that is kept then is given back."""
    ends = np.union1d(np.flatnonzero(log.is_any(held_until)), log.bounds[1:] - 1)
    return ends[np.searchsorted(ends, np.arange(len(log.done)))]


def first_in_hold(events: Flags, last_row: Ints) -> Flags:
    """Of these events, those whose patient has no server yet."""
    rows = np.flatnonzero(events)
    return np.isin(np.arange(len(events)), rows[np.diff(last_row[rows], prepend=-1) > 0])
