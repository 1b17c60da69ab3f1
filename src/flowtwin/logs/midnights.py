"""Dates with no time of day, among full times. They read as midnight, which is seldom when the step was done."""

import numpy as np
import pandas as pd

from flowtwin.arrays import Flags
from flowtwin.clock import DAY, Clock
from flowtwin.logs.draft import Draft
from flowtwin.logs.ledger import Ledger
from flowtwin.logs.timing import MIDNIGHT_SHARE, NEAR_MINUTES

COARSE_MINUTES = 2 * DAY  # Where stays are longer than this, a date is time enough.


def without_unknown_times(draft: Draft, clock: Clock, seen: tuple[str, ...], ledger: Ledger) -> Draft:
    """Without the steps whose midnight is out of place. A visit that so loses its arrival or its end is not whole."""
    midnight = clock.wall(draft.done) % DAY == 0
    if not 0 < midnight.mean() <= 0.5 or _usual_stay(draft, midnight) > COARSE_MINUTES:
        return draft
    sound = ~draft.cases_with(midnight)[draft.case]
    if draft.columns:
        opens = draft.is_any(draft.columns[:1])
        needed = opens
    else:
        opens = draft.usual_share(draft.first, sound) > 0.5
        needed = opens | (draft.usual_share(draft.last, sound) > 0.5) | draft.is_any(seen)
    unknown = midnight & _out_of_place(draft, midnight, opens)
    draft = draft.withdraw("intact", draft.cases_with(unknown & needed))
    return draft.without(unknown, ledger, "has a date and no time of day")


def _usual_stay(draft: Draft, midnight: Flags) -> float:
    times = pd.Series(draft.done[~midnight]).groupby(draft.case[~midnight])
    return float((times.max() - times.min()).median())


def _out_of_place(draft: Draft, midnight: Flags, opens: Flags) -> Flags:
    """A spreadsheet writes a bare date as 00:00, and a true midnight as a bare date, so both are judged by place."""
    timed = pd.DataFrame({"done": draft.done, "opens": opens.astype(float)}).where(pd.Series(~midnight), axis=0)
    by_case = timed.groupby(draft.case)
    before, after = by_case.ffill(), by_case.bfill()
    since_last = draft.done - before["done"].to_numpy()
    until_next = after["done"].to_numpy() - draft.done
    far = ~(np.fmin(since_last, until_next) <= NEAR_MINUTES)
    ahead_of_arrival = ~opens & (after["opens"] == 1).to_numpy() & ~(since_last <= NEAR_MINUTES)
    leading = midnight & far & np.isnan(since_last)
    too_many = (draft.usual_share(leading) > MIDNIGHT_SHARE) & (leading.sum() > 2) & (midnight.mean() < 0.25)
    return ahead_of_arrival | (far & draft.steps["bare"].to_numpy()) | (leading & too_many)
