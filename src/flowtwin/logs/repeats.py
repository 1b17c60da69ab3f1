"""Rows that tell the same thing again, as overlapping exports and joins with other tables leave them."""

import re

import numpy as np
import pandas as pd

from flowtwin.arrays import Flags, Floats, Ints
from flowtwin.clock import DAY
from flowtwin.errors import InputError
from flowtwin.logs.columns import Columns
from flowtwin.logs.header import UNNAMED
from flowtwin.logs.ledger import Ledger
from flowtwin.logs.usual import usually
from flowtwin.logs.values import case_ids

COPY = "is an exact copy of an earlier row"
JOINED = "repeats a visit, as a join with another table does"
_ID_NAME = re.compile(
    r"(?i)(^|[\W_])(id|no|nr|num|number|key|csn|mrn|fin|acct|account|enc|patient|attendance|episode|ref)$|(?-i:[a-z](ID|Id|No|Key))$"
)
# More visits than both of these do not share all their times by chance.
CHANCE_SHARE = 0.02
CHANCE_ROWS = 10


def omit_repeated_events(ledger: Ledger, steps: pd.DataFrame, lifecycle: str | None) -> None:
    """Set aside copies, and the repeats in cases that list every one of their events several times."""
    keys = pd.util.hash_pandas_object(steps[["case", "activity", "done"]], index=False)
    suspects = keys.duplicated(keep=False).to_numpy() & ledger.kept
    copies = _copies(ledger, suspects, keys)
    if ledger.table.row_word == "event":  # A trace lists each of its events on purpose.
        ledger.note(copies, "Events that equal an earlier one in every attribute, and are kept")
        return
    ledger.omit(copies, COPY)
    case = steps["case"].to_numpy()
    has_single = np.bincount(case[ledger.kept & ~suspects], minlength=case.max() + 1) > 0
    rows = np.flatnonzero(ledger.kept & ~has_single[case])
    events = pd.DataFrame({"case": case[rows], "key": keys.to_numpy()[rows]})
    events["word"] = ledger.table.text(lifecycle).iloc[rows].to_numpy() if lifecycle else ""
    same = events.groupby(["key", "word"])
    listed = same["case"].transform("size")
    times_over = listed.groupby(events["case"]).transform("min")
    several = events.groupby("case")["key"].transform("nunique") > 1
    repeats = np.zeros(len(case), dtype=bool)
    repeats[rows] = several & (same.cumcount() >= listed / times_over)
    ledger.omit(repeats, JOINED)


def _copies(ledger: Ledger, suspects: Flags, keys: pd.Series) -> Flags:
    """Which of the suspects equal an earlier row in every column."""
    named = [name for name in ledger.table.columns if not name.casefold().startswith((UNNAMED, "unnamed: "))]
    copies = np.zeros(len(keys), dtype=bool)
    cells = ledger.table.frame.loc[suspects, named].astype(str)
    copies[suspects] = cells.assign(_=keys[suspects].array).duplicated()
    return copies


def merge_repeated_visits(ledger: Ledger, done: Floats, columns: Columns, asked: bool) -> tuple[Floats, Ints]:
    """Rows with one id and one arrival are one visit, whose first row takes the earliest time of each step.

    Returns those times, and the number of each row's visit. `asked` says that the user has named the column of ids,
    or said that there is none.
    """
    arrival = np.fmin.reduce(done[:, :-1], axis=1)
    arrival = np.where(np.isnan(done[:, 0]), arrival, done[:, 0])
    ids = ledger.ids if columns.case else None if asked else _unnamed_ids(ledger, done, columns)
    if ids is None:
        return done, np.arange(len(done))
    keys = pd.DataFrame({"id": ids.to_numpy(), "arrival": arrival})
    visit = _groups(keys, ledger.kept & (ids != "").to_numpy(bool))
    again = pd.Series(visit).duplicated().to_numpy()
    if not again.any():
        return done, visit
    merged = pd.DataFrame(done).groupby(visit).transform("min").to_numpy()
    ledger.omit(_copies(ledger, np.isin(visit, visit[again]), pd.Series(visit)), COPY)
    departures = pd.Series(done[:, -1]).groupby(visit).transform("nunique").to_numpy()
    ledger.reject(
        again & (departures > 1),
        "has the id and arrival of an earlier row, and another departure",
        "Keep one row per visit, or drop --steps.",
    )
    ledger.omit(again, JOINED)
    return merged, visit


def _groups(keys: pd.DataFrame, rows: Flags) -> Ints:
    """A number for each distinct key among these rows. Every other row has a number of its own."""
    numbers = keys.groupby(list(keys), dropna=False).ngroup().to_numpy()
    return np.where(rows, numbers, len(keys) + np.arange(len(keys)))


def _unnamed_ids(ledger: Ledger, done: Floats, columns: Columns) -> pd.Series | None:
    """What tells whether rows with all the same times are one visit. Without an id, they may well be two."""
    times = pd.Series(_groups(pd.DataFrame(done), ledger.kept), ledger.ids.index)
    again = times.duplicated().to_numpy()
    if not again.any():
        return None
    found = []
    for name in ledger.table.columns:
        if _ID_NAME.search(name) and name not in (*columns.steps, columns.resource):
            ids = case_ids(ledger.table.text(name))
            if usually(ids[~again].nunique(), (~again).sum()):
                found.append((ids + " " + times.astype(str)).mask(ids == "", ""))
    if found:
        return min(found, key=lambda ids: ids.nunique())
    beyond_chance = again.sum() > max(CHANCE_ROWS, CHANCE_SHARE * len(again))
    if beyond_chance and np.nanmax(done % DAY) > 0:
        raise InputError(
            f"{ledger.table.place(ledger.table.frame.index[np.argmax(again)])} has all the times of an earlier row, as "
            f"{again.sum():,} rows do, and no column tells whether they are one visit. Name the ids with --case, or "
            "give --case= with nothing after it if every row is a visit of its own."
        )
    ledger.note(again, "If the file has ids, name them with --case. Rows with all the times of an earlier one, kept")
    return None
