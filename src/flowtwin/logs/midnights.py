"""Dates with no time of day, among full times. They read as midnight, which is seldom when the step was done."""

import numpy as np
import pandas as pd

from flowtwin.arrays import Flags
from flowtwin.clock import DAY, Clock
from flowtwin.errors import InputError, listing
from flowtwin.logs.dating import TELLING_VISITS
from flowtwin.logs.draft import Draft
from flowtwin.logs.ledger import Ledger
from flowtwin.logs.options import LogOptions
from flowtwin.logs.timing import MIDNIGHT_SHARE, NEAR_MINUTES

COARSE_MINUTES = 2 * DAY  # Where stays are longer than this, a date is time enough.
LEAST_VISITS = 5


def without_unknown_times(draft: Draft, clock: Clock, options: LogOptions, ledger: Ledger) -> Draft:
    """Without the steps whose midnight is out of place. A visit that so loses its arrival or its end is not whole."""
    midnight = clock.wall(draft.done) % DAY == 0
    if not 0 < midnight.mean() <= 0.5 or _usual_stay(draft, midnight) > COARSE_MINUTES:
        return draft
    _refuse_untimed_edges(draft, options, ledger)
    sound = ~draft.cases_with(midnight)[draft.case]
    if draft.columns:
        opens = draft.is_any(draft.columns[:1])
        needed = opens
    else:
        opens = draft.usual_share(draft.first, sound) > 0.5
        closes = draft.usual_share(draft.last, sound) > 0.5
        needed = opens | closes | draft.is_any(options.seen)
    unknown = midnight & _out_of_place(draft, midnight, opens)
    draft = draft.withdraw("intact", draft.cases_with(unknown & needed))
    return draft.without(unknown, ledger, "has a date and no time of day")


def _refuse_untimed_edges(draft: Draft, options: LogOptions, ledger: Ledger) -> None:
    """An activity that nearly every visit has, and never with a time, may be its arrival or its end."""
    untimed = draft.usual_share(draft.steps["bare"].to_numpy()) > 0.5
    if draft.columns:
        untimed &= draft.is_any((draft.columns[0], *(options.end or draft.columns[-1:])))
    visits = draft.cases_with(untimed).sum()
    if visits >= LEAST_VISITS and visits > 0.9 * draft.first.sum():
        names = listing(draft.steps["activity"][untimed].unique(), 5)
        raise InputError(
            f"{ledger.table.source}: {names} has dates with no time of day, so stays cannot be measured. Export its "
            "times too, or leave that step out."
        )


def _usual_stay(draft: Draft, midnight: Flags) -> float:
    times = pd.Series(draft.done[~midnight]).groupby(draft.case[~midnight])
    return float((times.max() - times.min()).median())


def _out_of_place(draft: Draft, midnight: Flags, opens: Flags) -> Flags:
    """A spreadsheet writes a bare date as 00:00, and a true midnight as a bare date, so both are judged by place."""
    timed = pd.DataFrame({"done": draft.done, "opens": opens.astype(float)}).where(pd.Series(~midnight), axis=0)
    by_case = timed.groupby(draft.case)
    before = by_case.ffill()
    after = by_case.bfill()
    since_last = draft.done - before["done"].to_numpy()
    until_next = after["done"].to_numpy() - draft.done
    far = ~(np.fmin(since_last, until_next) <= NEAR_MINUTES)
    ahead_of_arrival = ~opens & (after["opens"] == 1).to_numpy() & ~(since_last <= NEAR_MINUTES)
    bare = draft.steps["bare"].to_numpy()
    # Where an activity has many bare dates, none of them is a midnight that a spreadsheet has shortened.
    surely_bare = bare & (draft.usual_share(bare) > MIDNIGHT_SHARE) & (bare.sum() > 2)
    leading = midnight & far & np.isnan(since_last)
    too_many = (draft.usual_share(leading) > MIDNIGHT_SHARE) & (leading.sum() > 2) & (midnight.mean() < 0.25)
    return ahead_of_arrival | (far & bare) | surely_bare | (leading & (too_many | _unheard_of(draft, midnight)))


def _unheard_of(draft: Draft, midnight: Flags) -> Flags:
    """Which steps are followed by twice the longest pause that ever follows their activity at another time of day."""
    pause = pd.Series(np.where(draft.last, np.nan, np.diff(draft.done, append=np.nan)))
    usual = pause.mask(midnight).groupby(draft.activity)
    return ((pause > 2 * usual.transform("max")) & (usual.transform("count") >= TELLING_VISITS)).to_numpy()
