"""Ids that come back, as a patient's number does, split into their visits."""

from dataclasses import replace

import numpy as np
import pandas as pd

from flowtwin.arrays import Flags, Floats, Ints
from flowtwin.clock import DAY
from flowtwin.logs.dating import EARLY_MINUTES
from flowtwin.logs.draft import Draft
from flowtwin.logs.ledger import Ledger

NEARLY_ALWAYS = 0.9
LONG_SILENCE = DAY  # An arrival after this is a new visit, even with no end before it.


def split_returns(draft: Draft, ends: Flags, all_ends_named: bool, ledger: Ledger) -> Draft:
    """An id that arrives again after its end is a new visit. `ends` marks the steps of named ends and of leaving."""
    opens = _opening_steps(draft)
    again = _by_given_arrival(draft)
    if (ends & ~draft.last).any():
        again |= _after_named_ends(draft, opens, ends)
    if (opens & ~draft.first).any():
        if not all_ends_named and ledger.table.row_word != "event":  # A trace is one case on purpose.
            again |= _after_usual_ends(draft, opens)
        if all_ends_named or again.any():
            again |= _after_silence(draft, opens, again)
    if not again.any():
        return draft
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
    """The first arrival after each end, or the steps just ahead of it, as where triage precedes registration.

    Steps that lead to another end by way of an activity that nearly all visits have are a visit too.
    """
    end_times = pd.Series(np.where(ends, draft.done, np.nan))
    began = np.fmin(draft.steps["start"].to_numpy(), draft.done)
    since_end = began - end_times.groupby(draft.case).ffill().groupby(draft.case).shift().to_numpy()
    stretch = np.cumsum(draft.first | np.roll(ends, 1))
    later = ~ends & (since_end > 0)
    until_arrival = _until_first(draft, stretch, later & opens)
    ended_again = pd.Series(ends).groupby(stretch).transform("any").to_numpy()
    until_core = _until_first(draft, stretch, later & ended_again & _core_steps(draft))
    by_arrival = until_arrival < np.minimum(since_end, EARLY_MINUTES)
    by_core = np.isnan(until_arrival) & (until_core < np.minimum(since_end, LONG_SILENCE))
    belongs = by_arrival | by_core
    return belongs & ~(np.roll(belongs, 1) & (np.diff(stretch, prepend=0) == 0))


def _until_first(draft: Draft, stretch: Ints, marked: Flags) -> Floats:
    """The minutes from each step to the first marked one of its stretch."""
    first = pd.Series(np.where(marked, draft.done, np.nan)).groupby(stretch).transform("min")
    return first.to_numpy() - draft.done


def _core_steps(draft: Draft) -> Flags:
    cases = pd.Series(draft.case).groupby(draft.activity).transform("nunique")
    return cases.to_numpy() >= NEARLY_ALWAYS * draft.first.sum()


def _after_silence(draft: Draft, opens: Flags, again: Flags) -> Flags:
    """A visit with no recorded end is not joined to the next, where its first activity does nothing but open."""
    after_silence = ~draft.first & (np.diff(draft.done, prepend=0) > LONG_SILENCE)
    opened_before = pd.Series(opens).groupby(draft.case).cumsum().to_numpy() > 1
    only_opens = draft.usual_share(draft.first | again | after_silence) >= NEARLY_ALWAYS
    return opens & only_opens & opened_before & after_silence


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
