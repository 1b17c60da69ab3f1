"""Ids that come back, as a patient's number does, split into their visits."""

from dataclasses import replace

import numpy as np
import pandas as pd

from flowtwin.arrays import Flags
from flowtwin.clock import DAY
from flowtwin.logs.dating import EARLY_MINUTES
from flowtwin.logs.draft import Draft
from flowtwin.logs.ledger import Ledger
from flowtwin.logs.usual import NEARLY_ALWAYS, usually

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
    return draft.usually_opens(earliest, on_a_tie=True)


def _by_given_arrival(draft: Draft) -> Flags:
    """A column that changes on most rows is the arrival at each step, and tells nothing of visits."""
    arrival = draft.steps["arrival"]
    if arrival.isna().all():
        return np.zeros(len(arrival), dtype=bool)
    arrival = arrival.groupby(draft.case).ffill().to_numpy()
    changes = arrival > draft.previous(arrival, np.nan)
    after_last_step = arrival > draft.previous(draft.done, np.nan)
    of_each_step = usually(changes.sum(), (~draft.first).sum())
    return changes & after_last_step & ~of_each_step


def _after_named_ends(draft: Draft, opens: Flags, ends: Flags) -> Flags:
    """The first arrival after each end, or the steps just ahead of it, as where triage precedes registration.

    Steps that lead to another end by way of an activity that nearly all visits have are a visit too.
    """
    end_times = pd.Series(np.where(ends, draft.done, np.nan))
    began = np.fmin(draft.steps["start"].to_numpy(), draft.done)
    latest_end = end_times.groupby(draft.case).ffill().to_numpy()
    since_end = began - draft.previous(latest_end, np.nan)
    opens_stretch = draft.first | draft.previous(ends, False)
    stretch = np.cumsum(opens_stretch)
    later = ~ends & (since_end > 0)
    until_arrival = draft.earliest(later & opens, stretch) - draft.done
    ended_again = pd.Series(ends).groupby(stretch).transform("any").to_numpy()
    core = later & ended_again & _core_steps(draft)
    until_core = draft.earliest(core, stretch) - draft.done
    by_arrival = until_arrival < np.minimum(since_end, EARLY_MINUTES)
    by_core = np.isnan(until_arrival) & (until_core < np.minimum(since_end, LONG_SILENCE))
    belongs = by_arrival | by_core
    already_begun = draft.previous(belongs, False) & ~opens_stretch
    return belongs & ~already_begun


def _core_steps(draft: Draft) -> Flags:
    cases = pd.Series(draft.case).groupby(draft.activity).transform("nunique")
    return cases.to_numpy() >= NEARLY_ALWAYS * draft.first.sum()


def _after_silence(draft: Draft, opens: Flags, again: Flags) -> Flags:
    """A visit with no recorded end is not joined to the next, where its first activity does nothing but open."""
    after_silence = draft.minutes_since_previous > LONG_SILENCE
    return after_silence & _reopenings(draft, opens, again | after_silence)


def _after_usual_ends(draft: Draft, opens: Flags) -> Flags:
    """Where an activity that nearly always ends a visit meets one that nearly always opens one."""
    before_opening = draft.next(opens, False)
    closes = ~opens & draft.nearly_always(draft.last | before_opening)
    closes &= draft.usual_share(draft.last) > 0
    after_closing = draft.previous(closes, False)
    pause = draft.minutes_since_previous
    after_break = after_closing | (pause > LONG_SILENCE)
    return after_closing & (pause > 0) & _reopenings(draft, opens, after_break)


def _reopenings(draft: Draft, opens: Flags, after_break: Flags) -> Flags:
    """The opening steps after the first of their case, if their activity nearly always comes first or after a break."""
    only_opens = draft.nearly_always(draft.first | after_break)
    opened_before = pd.Series(opens).groupby(draft.case).cumsum().to_numpy() > 1
    return opens & only_opens & opened_before


def _split(draft: Draft, again: Flags) -> Draft:
    begins = draft.first | again
    owner = draft.case[begins]
    cases = draft.cases.iloc[owner].reset_index(drop=True)
    number = pd.Series(owner).groupby(owner).cumcount() + 1
    numbered = cases["id"] + " (visit " + number.astype(str) + ")"
    cases["id"] = cases["id"].where(number == 1, numbered)
    has_later_visit = np.append(owner[1:] == owner[:-1], False)
    cases["finished"] |= has_later_visit  # A step under way belongs to the last visit.
    visit = np.cumsum(begins) - 1
    last_visit_ended = draft.previous(draft.done, -np.inf)[begins][visit]
    start = draft.steps["start"].mask(draft.steps["start"] < last_visit_ended)
    return replace(draft, steps=draft.steps.assign(case=visit, start=start), cases=cases)
