"""The visits of a draft, as the tables of a log."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from flowtwin.arrays import Flags, Ints
from flowtwin.errors import InputError
from flowtwin.logs.draft import Draft
from flowtwin.logs.ledger import Ledger
from flowtwin.logs.limits import MAX_CASE_EVENTS


@dataclass(frozen=True)
class Assembly:
    """The `events` and `cases` of a log, and the position in the table that each event comes from."""

    events: pd.DataFrame
    cases: pd.DataFrame
    positions: Ints
    arrival_given: Flags


def assemble(draft: Draft, ledger: Ledger) -> Assembly:
    """Cases by arrival, and events by completion."""
    check_not_empty(draft, ledger)
    firsts = np.flatnonzero(draft.first)
    lengths = np.diff(firsts, append=len(draft.case))
    cases = draft.cases.iloc[draft.case[firsts]]
    _refuse_long_cases(lengths, cases["id"], ledger.table.source)
    start = draft.steps["start"].to_numpy()
    stated = draft.steps["arrival"].to_numpy()
    given = np.fmin.reduceat(stated, firsts)
    later = stated > np.repeat(given, lengths)
    ledger.note(draft.in_rows(later, ledger), "Rows that give a later arrival than their case has")
    arrival = np.where(np.isnan(given), np.minimum.reduceat(np.fmin(start, draft.done), firsts), given)
    by_arrival = np.argsort(arrival, kind="stable")
    number = np.repeat(np.argsort(by_arrival), lengths)
    order = np.argsort(number, kind="stable")
    arrived = np.repeat(arrival, lengths)[order]
    done = np.maximum(draft.done[order], arrived)
    events = pd.DataFrame(
        {
            "case": number[order],
            "activity": draft.steps["activity"].array[order].remove_unused_categories(),
            "start": np.clip(start[order], arrived, done),
            "done": done,
        }
    )
    cases = cases.iloc[by_arrival].reset_index(drop=True)
    cases.insert(1, "arrival", arrival[by_arrival])
    return Assembly(events, cases, draft.position[order], ~np.isnan(given[by_arrival]) | bool(draft.columns))


def check_not_empty(draft: Draft, ledger: Ledger) -> None:
    if draft.steps.empty:
        raise InputError(f"{ledger.table.source} has no row that can be used. Export it again.")


def _refuse_long_cases(lengths: Ints, ids: pd.Series, source: str) -> None:
    longest = lengths.argmax()
    if lengths[longest] > MAX_CASE_EVENTS:
        raise InputError(
            f'{source}: case "{ids.iloc[longest]}" has {lengths[longest]:,} events, and the limit is '
            f"{MAX_CASE_EVENTS:,}. Give --case the column that identifies one visit."
        )
