"""Dates with no time of day, among full times. They read as midnight, which is seldom when the step was done."""

import numpy as np
import pandas as pd

from flowtwin.arrays import Flags, Floats
from flowtwin.clock import DAY, Clock
from flowtwin.errors import InputError, listing
from flowtwin.logs.dating import TELLING_VISITS
from flowtwin.logs.draft import Draft
from flowtwin.logs.ledger import Ledger
from flowtwin.logs.options import LogOptions
from flowtwin.logs.timing import MIDNIGHT_SHARE, NEAR_MINUTES
from flowtwin.logs.usual import NEARLY_ALWAYS, usually

COARSE_MINUTES = 2 * DAY  # Where stays are longer than this, a date is time enough.
LEAST_VISITS = 5  # Fewer do not show that an activity never has a time.
CHANCE_MIDNIGHTS = 2  # So many steps may be done at midnight in a file of any size.
ROUTINE_MIDNIGHT_SHARE = 0.25  # Where so many of all times are midnight, a visit that opens with one is nothing odd.
UNHEARD_OF_RATIO = 2  # A pause of over so many times the longest other one is no real pause.


def without_unknown_times(draft: Draft, clock: Clock, options: LogOptions, ledger: Ledger) -> Draft:
    """Without the steps whose midnight is out of place. A visit that so loses its arrival or its end is not whole."""
    midnight = clock.wall(draft.done) % DAY == 0
    if not midnight.any() or usually(midnight.mean()):
        return draft
    if _usual_stay(draft, midnight) > COARSE_MINUTES:
        return draft
    _refuse_untimed_edges(draft, options, ledger)
    sound = ~draft.cases_with(midnight)[draft.case]
    if draft.columns:
        opens = draft.is_any(draft.columns[:1])
        needed = opens
    else:
        opens = draft.usually_opens(sound)
        needed = opens | draft.usually_ends(sound) | draft.is_any(options.seen)
    unknown = midnight & _out_of_place(draft, midnight, opens)
    draft = draft.withdraw("intact", draft.cases_with(unknown & needed))
    return draft.without(unknown, ledger, "has a date and no time of day")


def _refuse_untimed_edges(draft: Draft, options: LogOptions, ledger: Ledger) -> None:
    """An activity that nearly every visit has, and never with a time, may be its arrival or its end."""
    untimed = usually(draft.usual_share(draft.steps["bare"].to_numpy()))
    if draft.columns:
        untimed &= draft.is_any((draft.columns[0], *(options.end or draft.columns[-1:])))
    visits = draft.cases_with(untimed).sum()
    if visits >= LEAST_VISITS and visits > NEARLY_ALWAYS * draft.first.sum():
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
    since_last, until_next, arrival_follows = _neighbours(draft, midnight, opens)
    far = ~(np.fmin(since_last, until_next) <= NEAR_MINUTES)
    ahead_of_arrival = ~opens & arrival_follows & ~(since_last <= NEAR_MINUTES)
    bare = draft.steps["bare"].to_numpy()
    # Where an activity has many bare dates, none of them is a midnight that a spreadsheet has shortened.
    surely_bare = bare & _beyond_chance(draft, bare)
    leading = midnight & far & np.isnan(since_last)
    misplaced = ahead_of_arrival | (far & bare) | surely_bare
    if not leading.any():
        return misplaced
    too_many = _beyond_chance(draft, leading) & (midnight.mean() < ROUTINE_MIDNIGHT_SHARE)
    return misplaced | (leading & (too_many | _unheard_of(draft, midnight)))


def _neighbours(draft: Draft, midnight: Flags, opens: Flags) -> tuple[Floats, Floats, Flags]:
    """For each midnight, the minutes since and until another time of its case, and whether the next one `opens`."""
    rows = np.flatnonzero(draft.cases_with(midnight)[draft.case])  # Few cases of a long log have a midnight.
    steps = pd.DataFrame({"done": draft.done[rows], "opens": opens[rows].astype(float)}, index=rows)
    steps.loc[midnight[rows]] = np.nan
    by_case = steps.groupby(draft.case[rows])
    every_step = pd.RangeIndex(len(midnight))
    before = by_case["done"].ffill().reindex(every_step).to_numpy()
    after = by_case.bfill().reindex(every_step)
    until_next = after["done"].to_numpy() - draft.done
    return draft.done - before, until_next, (after["opens"] == 1).to_numpy()


def _beyond_chance(draft: Draft, midnights: Flags) -> Flags:
    """Which steps are of an activity that has more of these midnights than chance gives."""
    return (draft.usual_share(midnights) > MIDNIGHT_SHARE) & (midnights.sum() > CHANCE_MIDNIGHTS)


def _unheard_of(draft: Draft, midnight: Flags) -> Flags:
    """Which steps are followed by a far longer pause than ever follows their activity at another time of day."""
    pause = pd.Series(draft.minutes_until_next)
    others = pause.mask(midnight).groupby(draft.activity)
    too_long = pause > UNHEARD_OF_RATIO * others.transform("max")
    telling = others.transform("count") >= TELLING_VISITS
    return (too_long & telling).to_numpy()
