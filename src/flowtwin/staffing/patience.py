"""Who gives up waiting, for what, and after how long."""

import numpy as np
import pandas as pd
from scipy.special import xlogy

from flowtwin.arrays import Flags, Floats, Ints
from flowtwin.logs.eventlog import EventLog
from flowtwin.staffing.queues import Patience
from flowtwin.state.attributes import Attribute

PATIENT = -1
MOST_PIECES = 12  # of constant hazard
LEAST_PER_PIECE = 15  # departures, which give a hazard to about a quarter
PRIOR_DEPARTURES = 8.0  # A class leans on the common shape as if by so many in each piece.
LEVEL_PRIOR_DEPARTURES = 0.1  # so that a class in which nobody left keeps a hazard above zero
LEAST_SEEN_SHARE = 0.2  # of the pooled steps that follow an activity, for being seen to be what cases wait for there


def abandoned_waits(log: EventLog, pooled: tuple[str, ...]) -> Ints:
    """For each event, the pooled activity whose wait it ended by leaving, or `PATIENT`.

    It is the one that most often follows the same previous activity, and a `seen` one if any does. Leaving that
    mostly happens where no pooled activity could follow is an ordinary activity, which the policy routes to.
    """
    size = len(log.activities)
    previous = log.previous_activity
    follows = np.zeros((size + 1, size))
    np.add.at(follows, (previous, log.activity), log.is_any(pooled))
    common = follows > LEAST_SEEN_SHARE * follows.sum(axis=1, keepdims=True)
    likely_seen = np.isin(log.activities, log.options.seen) & common
    likeliest = np.argmax(follows + likely_seen * len(previous), axis=1)
    choice = np.where(follows.any(axis=1), likeliest, PATIENT)
    wanted = np.full(len(previous), PATIENT)
    for rows in (np.flatnonzero(log.is_any((name,))) for name in log.options.left):
        found = choice[previous[rows]]
        if 2 * (found != PATIENT).sum() > len(rows):
            commonest = np.bincount(found[found != PATIENT]).argmax()
            wanted[rows] = np.where(found == PATIENT, commonest, found)
    return wanted


def learn_patience(
    activity: str, left: str, waited: Floats, gave_up: Flags, table: pd.DataFrame, attributes: tuple[Attribute, ...]
) -> Patience:
    """A life table, in which being served censors the wait, by the attribute that tells most (by BIC), if any."""
    pieces = int(np.clip(gave_up.sum() // LEAST_PER_PIECE, 1, MOST_PIECES))
    knots = np.quantile(waited[gave_up], np.arange(1, pieces) / pieces)
    minutes = np.unique([0.0, *knots])
    minutes = minutes[(minutes < waited.max()) | (minutes == 0)]
    widths = np.diff(minutes, append=np.inf)
    exposure = np.clip(waited[:, None] - minutes, 0, widths)
    last_piece = np.searchsorted(minutes, waited).clip(1) - 1
    departures = gave_up[:, None] * (last_piece[:, None] == np.arange(len(minutes)))
    common = departures.sum(axis=0) / np.maximum(exposure.sum(axis=0), 1e-9)
    best = Patience(activity, left, None, minutes, common[None])
    best_gain = 0.0
    for attribute in attributes:
        codes = attribute.codes(table[attribute.name])
        member = codes[:, None] == np.arange(attribute.classes)
        observed = member.T @ departures.astype(float)
        expected = member.T @ exposure * common
        by_class = observed.sum(axis=1)
        ratio = (by_class + LEVEL_PRIOR_DEPARTURES) / (expected.sum(axis=1) + LEVEL_PRIOR_DEPARTURES)
        penalty = (attribute.classes - 1) * np.log(gave_up.sum() + 1)
        gain = 2 * xlogy(by_class, ratio).sum() - penalty
        if gain > best_gain:
            # Each class has the common curve at its own level, and its own shape as far as its departures show one.
            shape = (observed + PRIOR_DEPARTURES) / (expected * ratio[:, None] + PRIOR_DEPARTURES)
            hazard = np.vstack([common * ratio[:, None] * shape, common])
            best = Patience(activity, left, attribute, minutes, hazard)
            best_gain = gain
    return best
