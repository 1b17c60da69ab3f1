"""Which columns of a table with a row per visit are its ways out."""

import re

import numpy as np
import pandas as pd

from flowtwin.arrays import Flags
from flowtwin.errors import InputError, listing
from flowtwin.logs.dating import TELLING_VISITS
from flowtwin.logs.draft import Draft
from flowtwin.logs.ledger import Ledger, Note
from flowtwin.logs.names import column_key
from flowtwin.logs.options import LogOptions

MOST_UNENDED_SHARE = 0.25  # The edge of an extract and slips of charting leave fewer visits than this with no end.
_DEPARTURE = re.compile(r"(ed|time)?depart(ed|ure)?(date)?(time|at|dttm)?")
_LEAVING = re.compile(r"depart|discharg|left|leav|exit|out|end")


def departures(draft: Draft, options: LogOptions, ledger: Ledger) -> Flags:
    """The steps of leaving, and the furthest column of each visit that is a way out."""
    column = draft.column
    named = tuple(name for name in options.end if name in draft.columns)
    way_out = draft.is_any(named or _ways_out(draft, options, ledger))
    furthest = draft.greatest_in_case(np.where(way_out, column, -1))
    ends = (column == furthest) | draft.is_any(options.left)
    unended = ~draft.cases_with(ends)[draft.case]
    text = "If visits may end in another column, name each with --end. Visits with no departure, and so no known stay"
    ledger.note(draft.in_rows(unended, ledger), text)
    return ends


def check_departures(cases: pd.DataFrame, options: LogOptions, source: str) -> None:
    """Where many rows lack their last column, it is either badly kept or no departure at all."""
    unended = 1 - cases["finished"].mean()
    if options.steps and not options.end and len(cases) >= TELLING_VISITS and unended > MOST_UNENDED_SHARE:
        raise InputError(
            f"{source}: {unended:.0%} of visits have no departure. Name each column in which a visit may end with "
            "--end. Visits that have none of those will have no stay."
        )


def _ways_out(draft: Draft, options: LogOptions, ledger: Ledger) -> tuple[str, ...]:
    """The departure, and any column after being seen whose visits nearly always stop there without one."""
    departure = _departure_column(draft, options, ledger)
    departed = draft.cases_with(draft.is_any((departure,)))
    column = draft.column
    furthest = column == draft.greatest_in_case(column)
    stops = furthest & ~departed[draft.case]
    seen = max((at for at, name in enumerate(draft.columns) if name in options.seen), default=0)
    final = (column > seen) & draft.nearly_always(stops)
    others = sorted(set(draft.steps["activity"][final].unique()) - set(options.left))
    if others:
        ledger.notes.append(Note(f"Visits with {listing(others)} have no later step, so they end there"))
    return (departure, *others)


def _departure_column(draft: Draft, options: LogOptions, ledger: Ledger) -> str:
    """The last one, unless only an earlier one is named as a departure is."""
    candidates = [name for name in draft.columns[1:] if name not in options.left] or [draft.columns[-1]]
    named = [name for name in candidates if _DEPARTURE.fullmatch(column_key(name))]
    if not named or _LEAVING.search(column_key(candidates[-1])):
        return candidates[-1]
    ledger.notes.append(Note(f'Visits end at "{named[-1]}". If a later column is their end, name it with --end'))
    return named[-1]
