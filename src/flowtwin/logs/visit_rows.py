"""The steps in a table with a row per visit and a time column per step."""

import numpy as np
import pandas as pd

from flowtwin.arrays import Floats
from flowtwin.clock import DAY
from flowtwin.errors import listing
from flowtwin.logs.columns import Columns
from flowtwin.logs.dating import NEARLY_A_DAY, date_visit_rows
from flowtwin.logs.draft import Draft, new_cases
from flowtwin.logs.ledger import Ledger, Note
from flowtwin.logs.limits import check_rows
from flowtwin.logs.names import tidy
from flowtwin.logs.options import LogOptions
from flowtwin.logs.parts import date_columns, own_date_column, read_minutes
from flowtwin.logs.repeats import merge_repeated_visits
from flowtwin.logs.timing import Timing, read_timing

UNKNOWN_MINUTES = (9999, 99999)  # Codes for "not known", as negative numbers are.


def read_visit_rows(ledger: Ledger, columns: Columns, options: LogOptions) -> tuple[Draft, Timing]:
    check_rows(len(ledger.kept) * len(columns.steps), f"{ledger.table.source}, with a row for each step,")
    clocked = [name for name in columns.steps if name not in columns.since_arrival]
    timing = read_timing(ledger, clocked, columns.date, date_visit_rows, options)
    done = _instants(ledger, columns, timing)
    ledger.reject(
        np.isnan(np.fmin.reduce(done, axis=1)), f'has no time in "{columns.steps[0]}"', "Fill in or remove such rows."
    )
    done, visit = merge_repeated_visits(ledger, done, columns, asked=options.case is not None)
    _note_unseen_days(ledger, columns, timing, done)
    position, step = np.nonzero(~np.isnan(done) & ledger.kept[:, None])
    no_cell = np.zeros(len(done), dtype=bool)
    bare = np.column_stack([timing.bare.get(name, no_cell) for name in columns.steps])
    names = [tidy(name) for name in options.steps]
    steps = pd.DataFrame(
        {
            "position": position,
            "case": position,
            "activity": pd.Categorical.from_codes(step, names).reorder_categories(sorted(names)),
            "start": np.nan,
            "done": done[position, step],
            "bare": bare[position, step],
            "arrival": np.nan,
        }
    )
    steps = steps.sort_values(["case", "done"], kind="stable", ignore_index=True)
    cases = new_cases(_distinct_ids(ledger, columns.case))
    return Draft(steps, cases, tuple(names), visit), timing


def _instants(ledger: Ledger, columns: Columns, timing: Timing) -> Floats:
    """(visits, steps). In an hour that repeats, they keep the order of the columns."""
    times = [timing.instants[columns.steps[0]].early]
    for name in columns.steps[1:]:
        if name in columns.since_arrival:
            times.append(times[0] + _minutes_since_arrival(ledger, name))
        else:
            times.append(timing.instants[name].not_before(np.fmax.reduce(times)))
    return np.column_stack(times)


def _minutes_since_arrival(ledger: Ledger, column: str) -> Floats:
    minutes, unreadable = read_minutes(ledger.table.text(column))
    fix = "Give --since-arrival only columns of minutes."
    ledger.reject(unreadable, f'has something other than minutes in "{column}"', fix, column)
    unknown = (minutes < 0) | np.isin(minutes, UNKNOWN_MINUTES)
    if (minutes == 999).sum() > 1 and np.nanmax(minutes) == 999:
        unknown |= minutes == 999
    ledger.note(unknown, f'Minutes in "{column}" that are below zero or all nines, and taken as blank')
    return np.where(unknown, np.nan, minutes)


def _note_unseen_days(ledger: Ledger, columns: Columns, timing: Timing, done: Floats) -> None:
    """A departure with no date of its own cannot show a stay of more than a day."""
    departure = columns.steps[-1]
    if not timing.dated_by or departure in columns.since_arrival or own_date_column(ledger.table, departure):
        return
    unused = [name for name in date_columns(ledger.table) if name not in (*timing.dated_by, *columns.steps)]
    stay = done[:, -1] - done[:, 0]
    if unused or ((stay > NEARLY_A_DAY) & (stay < DAY)).any():
        remedy = f'If {listing(unused[-1:])} is its date, rename that to "{departure} date"' if unused else "Export it"
        ledger.notes.append(Note(f'"{departure}" has no date, so a stay of over a day reads as a short one. {remedy}'))


def _distinct_ids(ledger: Ledger, column: str | None) -> pd.Index:
    if column is None:
        return pd.Index(ledger.ids)
    named = (ledger.ids != "").to_numpy(bool)
    reused = ledger.ids.where(ledger.kept).duplicated().fillna(False).to_numpy(bool) & ledger.kept
    ledger.note(reused & named, f'Rows that repeat an id in "{column}" with another arrival, read as separate visits')
    numbered = (ledger.ids + " (row " + ledger.ids.index.astype(str) + ")").str.strip()
    return pd.Index(ledger.ids.where(named & ~reused, numbered))
