"""Ids that come back, as a patient's number does, split into their visits."""

from dataclasses import replace

import numpy as np
import pandas as pd

from flowtwin.arrays import Flags
from flowtwin.clock import DAY
from flowtwin.logs.dating import EARLY_MINUTES
from flowtwin.logs.draft import Draft
from flowtwin.logs.ledger import Ledger

NEARLY_ALWAYS = 0.9
LONG_SILENCE = DAY  # Where ids are known to come back, an arrival after this is a new visit, even with no end before.


def split_returns(draft: Draft, ends: Flags | None, ledger: Ledger) -> Draft:
    """An id that arrives again after its end is a new visit. `ends` marks the named ends, if the user gave any."""
    opens = _opening_steps(draft)
    again = _by_given_arrival(draft)
    if (opens & ~draft.first).any():
        if ends is not None:
            again |= _after_named_ends(draft, opens, ends)
        elif ledger.table.row_word != "event":  # A trace is one case on purpose.
            again |= _after_usual_ends(draft, opens)
    if not again.any():
        return draft
    again |= opens & ~draft.first & (np.diff(draft.done, prepend=0) > LONG_SILENCE)
    ledger.note(draft.in_rows(again, ledger), "Ids that arrive again after their visit has ended, read as new visits")
    return _split(draft, again)


def _opening_steps(draft: Draft) -> Flags:
    """The steps of activities that come first in most of the cases that have them."""
    key = draft.case * len(draft.activities) + draft.activity
    earliest = ~pd.Series(key).duplicated().to_numpy()
    return draft.usual_share(draft.first, earliest) >= 0.5


def _by_given_arrival(draft: Draft) -> Flags:
    """A column that changes on most rows is the arrival at each step, and tells nothing of visits."""
    arrival = draft.steps["arrival"]
    if arrival.isna().all():
        return np.zeros(len(arrival), dtype=bool)
    arrival = arrival.groupby(draft.case).ffill().to_numpy()
    changes = ~draft.first & (np.diff(arrival, prepend=np.nan) > 0)
    after_last_step = arrival > np.roll(draft.done, 1)
    return changes & after_last_step & (changes.sum() <= 0.5 * (~draft.first).sum())


def _after_named_ends(draft: Draft, opens: Flags, ends: Flags) -> Flags:
    """The first arrival after each end, or the steps just ahead of it, as where triage precedes registration."""
    end = pd.Series(np.where(ends, draft.done, np.nan)).groupby(draft.case).ffill().groupby(draft.case).shift()
    stretch = np.cumsum(draft.first | np.roll(ends, 1))
    arriving = opens & ~ends & (draft.done > end).to_numpy()
    arrival = pd.Series(np.where(arriving, draft.done, np.nan)).groupby(stretch).transform("min")
    until_arrival, since_end = arrival - draft.done, draft.done - end
    belongs = ((until_arrival < EARLY_MINUTES) & (until_arrival < since_end)).to_numpy()
    return belongs & ~(np.roll(belongs, 1) & (np.diff(stretch, prepend=0) == 0))


def _after_usual_ends(draft: Draft, opens: Flags) -> Flags:
    """Where an activity that nearly always ends a visit meets one that nearly always opens one."""
    before_opening = ~draft.last & np.roll(opens, -1)
    closes = ~opens & (draft.usual_share(draft.last | before_opening) >= NEARLY_ALWAYS)
    closes &= draft.usual_share(draft.last) > 0
    after_closing = ~draft.first & np.roll(closes, 1)
    after_silence = np.diff(draft.done, prepend=0) > LONG_SILENCE
    only_opens = draft.usual_share(draft.first | after_closing | after_silence) >= NEARLY_ALWAYS
    opened_before = pd.Series(opens).groupby(draft.case).cumsum().to_numpy() > 1
    return opens & only_opens & opened_before & after_closing & (draft.done > np.roll(draft.done, 1))


def _split(draft: Draft, again: Flags) -> Draft:
    begins = draft.first | again
    owner = draft.case[begins]
    cases = draft.cases.iloc[owner].reset_index(drop=True)
    number = pd.Series(owner).groupby(owner).cumcount() + 1
    cases["id"] = cases["id"].where(number == 1, cases["id"] + " (visit " + number.astype(str) + ")")
    cases["finished"] |= np.append(owner[1:] == owner[:-1], False)  # A step under way belongs to the last visit.
    visit = np.cumsum(begins) - 1
    last_visit_ended = np.where(again, np.roll(draft.done, 1), -np.inf)[begins][visit]
    start = draft.steps["start"].mask(draft.steps["start"] < last_visit_ended)
    return replace(draft, steps=draft.steps.assign(case=visit, start=start), cases=cases)
