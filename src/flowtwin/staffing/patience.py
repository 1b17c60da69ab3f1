"""Who gives up waiting, for what, and after how long."""

import numpy as np
import pandas as pd
from scipy.special import xlogy

from flowtwin.arrays import Flags, Floats, Ints
from flowtwin.logs.eventlog import EventLog
from flowtwin.staffing.queues import Patience
from flowtwin.state.attributes import Attribute

PATIENT = -1
MOST_PIECES = 12
LEAST_PER_PIECE = 15
PRIOR_DEPARTURES = 8.0


def abandoned_waits(log: EventLog, pooled: tuple[str, ...]) -> Ints:
    """For each event, the pooled activity whose wait it ended by leaving, or `PATIENT`.

    It is the one that most often follows the same previous activity, and a `seen` one if any does. Leaving that
    mostly happens where no pooled activity could follow is an ordinary activity, which the policy routes to.
    """
    size = len(log.activities)
    previous = log.previous_activity
    follows = np.zeros((size + 1, size))
    np.add.at(follows, (previous, log.activity), log.is_any(pooled))
    likely_seen = np.isin(log.activities, log.options.seen) & (follows > 0.2 * follows.sum(axis=1, keepdims=True))
    choice = np.where(follows.any(axis=1), np.argmax(follows + likely_seen * len(previous), axis=1), PATIENT)
    wanted = np.full(len(previous), PATIENT)
    for rows in (np.flatnonzero(log.is_any((name,))) for name in log.options.left):
        found = choice[previous[rows]]
        if 2 * (found != PATIENT).sum() > len(rows):
            wanted[rows] = np.where(found == PATIENT, np.bincount(found[found != PATIENT]).argmax(), found)
    return wanted


def learn_patience(
    activity: str, left: str, waited: Floats, gave_up: Flags, table: pd.DataFrame, attributes: tuple[Attribute, ...]
) -> Patience:
    """A life table, in which being served censors the wait, by the attribute that tells most (by BIC), if any."""
    pieces = int(np.clip(gave_up.sum() // LEAST_PER_PIECE, 1, MOST_PIECES))
    minutes = np.unique([0.0, *np.quantile(waited[gave_up], np.arange(1, pieces) / pieces)])
    minutes = minutes[(minutes < waited.max()) | (minutes == 0)]
    exposure = np.clip(waited[:, None] - minutes, 0, np.diff(minutes, append=np.inf))
    departures = gave_up[:, None] * (np.searchsorted(minutes, waited).clip(1)[:, None] - 1 == np.arange(len(minutes)))
    common = departures.sum(axis=0) / np.maximum(exposure.sum(axis=0), 1e-9)
    best = Patience(activity, left, None, minutes, common[None])
    best_gain = 0.0
    for attribute in attributes:
        member = attribute.codes(table[attribute.name])[:, None] == np.arange(attribute.classes)
        seen = member.T @ departures.astype(float)
        expected = member.T @ exposure * common
        ratio = (seen.sum(axis=1) + 0.1) / (expected.sum(axis=1) + 0.1)
        gain = 2 * xlogy(seen.sum(axis=1), ratio).sum() - (attribute.classes - 1) * np.log(gave_up.sum() + 1)
        if gain > best_gain:
            # Each class has the common curve at its own level, and its own shape as far as its departures show one.
            shape = (seen + PRIOR_DEPARTURES) / (expected * ratio[:, None] + PRIOR_DEPARTURES)
            hazard = np.vstack([common * ratio[:, None] * shape, common])
            best = Patience(activity, left, attribute, minutes, hazard)
            best_gain = gain
    return best
