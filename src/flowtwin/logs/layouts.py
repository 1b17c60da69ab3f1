"""The steps in a table, whether it has a row per event or a row per visit."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from flowtwin.arrays import Flags, Floats, Ints
from flowtwin.errors import InputError
from flowtwin.logs.columns import Columns
from flowtwin.logs.header import UNNAMED
from flowtwin.logs.ledger import Ledger
from flowtwin.logs.lifecycle import fold_lifecycle
from flowtwin.logs.limits import MAX_ACTIVITIES, check_rows
from flowtwin.logs.names import column_key, tidy
from flowtwin.logs.options import LogOptions
from flowtwin.logs.times import ROUNDING_MINUTES
from flowtwin.logs.timing import Timing, read_timing
from flowtwin.logs.values import categories
from flowtwin.logs.zones import Instants

NO_ACTIVITY = ("", "null", "\\n", "#n/a")


@dataclass(frozen=True)
class TableSteps:
    """`frame` has a row per step, in the file's order: `position` (in the table), `activity`, `start` and `done`.

    `case` numbers the case of each row of the table. By that number, `arrival` is NaN where no column gives it, and
    `running` marks the cases that the file itself shows not to have ended.
    """

    frame: pd.DataFrame
    case: Ints
    ids: pd.Index
    arrival: pd.Series
    running: Flags
    timing: Timing


def event_steps(ledger: Ledger, columns: Columns, options: LogOptions) -> TableSteps:
    """The steps of a table with a row per event."""
    assert columns.case
    assert columns.activity
    assert columns.time
    case, ids = _number_cases(ledger, columns.case)
    ledger.reject((ids == "")[case], "has no case id", "Fill in the id on every row, or give --case another column.")
    activity = _activities(ledger, columns.activity)
    if options.time is None and column_key(columns.time).startswith("start"):
        ledger.notes.append(f'No column holds completions, so each step counts as done at its "{columns.time}".')
    names = list(dict.fromkeys(name for name in (columns.arrival, columns.start, columns.time) if name))
    timing = read_timing(ledger, names, columns.time, columns.date, options)
    start, done = _start_and_done(ledger, case, timing.instants[columns.time], timing.instants.get(columns.start or ""))
    _omit_copies(ledger, pd.DataFrame({"case": case, "activity": activity.codes, "done": done}, copy=False))
    if columns.arrival:
        arrival = _given_arrivals(ledger, case, timing.instants[columns.arrival].early, done)
    else:
        arrival = pd.Series(np.nan, range(len(ids)))
    frame = pd.DataFrame({"position": np.arange(len(case)), "activity": activity, "start": start, "done": done})
    frame, running = frame[ledger.kept], np.zeros(len(ids), dtype=bool)
    if columns.lifecycle:
        frame, open_cases = fold_lifecycle(frame, case, ledger, columns.lifecycle)
        running[open_cases] = True
    return TableSteps(frame, case, ids, arrival, running, timing)


def visit_steps(ledger: Ledger, columns: Columns, options: LogOptions) -> TableSteps:
    """The steps of a table with a row per visit and a time column per step."""
    check_rows(len(ledger.kept) * len(columns.steps), f"{ledger.table.source}, with a row for each step,")
    timing = read_timing(ledger, columns.steps, columns.steps[0], columns.date, options)
    times = [timing.instants[columns.steps[0]].early]
    for name in columns.steps[1:]:
        times.append(timing.instants[name].not_before(np.fmax.reduce(times)))
        fix = "List the arrival first in --steps, and give --timezone if the clocks went back."
        ledger.reject(times[-1] < times[0], f'has "{name}" before the arrival', fix, name)
    ids = _visit_ids(ledger, columns.case, pd.Series(times[0]))
    done = np.column_stack(times)
    recorded = ~np.isnan(done) & ledger.kept[:, None]
    # A visit with nothing but an arrival has no recorded end. It did not last zero minutes.
    running = recorded.sum(axis=1) == 1
    disordered = (done < np.fmax.accumulate(done, axis=1)).any(axis=1) & ledger.kept
    ledger.note(disordered, "Visits whose steps are not in the order of --steps, taken in order of time")
    position, step = np.nonzero(recorded)
    names = [tidy(name) for name in options.steps]
    activity = pd.Categorical.from_codes(step, names).reorder_categories(sorted(names))
    frame = pd.DataFrame({"position": position, "activity": activity, "start": np.nan, "done": done[recorded]})
    return TableSteps(frame, np.arange(len(ids)), ids, pd.Series(times[0]), running, timing)


def _number_cases(ledger: Ledger, column: str) -> tuple[Ints, pd.Index]:
    case, ids = pd.factorize(ledger.ids)
    rounded = np.asarray(ids.str.fullmatch(r"\d[.,]\d{1,9}E\+\d\d"), dtype=bool)
    if rounded.any():
        row = ledger.table.frame.index[np.argmax(rounded[case])]
        raise InputError(
            f'{ledger.table.place(row)}: a spreadsheet has rounded the id in "{column}" to "{ids[rounded][0]}", '
            "which joins different cases. Export the file again, with ids as text."
        )
    return case, ids


def _activities(ledger: Ledger, column: str) -> pd.Categorical:
    text = ledger.table.text(column)
    # Spellings merge, so only a count far beyond the limit is refused before they are compared.
    activity, merged = categories(text, NO_ACTIVITY) if text.nunique() <= 10 * MAX_ACTIVITIES else (None, {})
    if activity is None or len(activity.categories) > MAX_ACTIVITIES:
        raise InputError(
            f'{ledger.table.source}: "{column}" holds more than the limit of {MAX_ACTIVITIES:,} activities. '
            "Give --activity a column that names the kind of step, with no free text."
        )
    ledger.reject(activity.isna(), f'has no activity in "{column}"', "Fill it in, or give --activity another column.")
    ledger.notes.extend(f'The activity "{old}" is read as "{new}".' for old, new in merged.items())
    return activity


def _start_and_done(ledger: Ledger, case: Ints, ends: Instants, starts: Instants | None) -> tuple[Floats, Floats]:
    """Each row's two instants, chosen so that in an hour that repeats they keep their order."""
    done = ends.in_file_order(case)
    if starts is None:
        return np.full(len(case), np.nan), done
    done = np.maximum(done, ends.not_before(starts.early))
    start = starts.not_after(done)
    ledger.reject(start > done + ROUNDING_MINUTES, "ends before it starts", "Check --start and --time.")
    return start, done


def _given_arrivals(ledger: Ledger, case: Ints, given: Floats, done: Floats) -> pd.Series:
    """The earliest arrival that the rows of each case give."""
    given = np.where(ledger.kept, given, np.nan)
    arrival = pd.Series(given).groupby(case).min()
    arrived = arrival.to_numpy()[case]
    ledger.note(given > arrived, "Rows that give a later arrival than their case has")
    ledger.reject(done < arrived - ROUNDING_MINUTES, "is before the arrival of its case", "Check --arrival.")
    return arrival


def _omit_copies(ledger: Ledger, keys: pd.DataFrame) -> None:
    """Set aside rows that equal an earlier one in every column. Equal `keys` narrow the search in a long table."""
    hashes = pd.util.hash_pandas_object(keys, index=False)
    suspects = hashes.duplicated(keep=False).to_numpy() & ledger.kept
    named = [name for name in ledger.table.columns if not name.casefold().startswith((UNNAMED, "unnamed: "))]
    copies = np.zeros(len(keys), dtype=bool)
    copies[suspects] = ledger.table.frame.loc[suspects, named].astype(str).assign(_=hashes[suspects].array).duplicated()
    # Copied rows come from joins and overlapping exports. A trace lists each of its events on purpose.
    if ledger.table.row_word == "event":
        ledger.note(copies, "Events that equal an earlier one in every attribute, and are kept")
    else:
        ledger.omit(copies, "is an exact copy of an earlier row")


def _visit_ids(ledger: Ledger, column: str | None, arrival: pd.Series) -> pd.Index:
    """An id for each row. Without ids, two equal rows may well be two visits."""
    if column is None:
        return pd.Index(ledger.ids)
    keys = pd.DataFrame({"case": pd.factorize(ledger.ids)[0], "arrival": arrival})
    named = (ledger.ids != "").to_numpy(bool)
    keys.loc[~named, "arrival"] = np.flatnonzero(~named)
    _omit_copies(ledger, keys)
    again = keys.where(pd.Series(ledger.kept), axis=0).duplicated().to_numpy()
    ledger.reject(again, "has the id and arrival of an earlier row", "Keep one row per visit, or drop --steps.")
    reused = ledger.ids.where(ledger.kept).duplicated().fillna(False).to_numpy(bool) & ledger.kept
    ledger.note(reused & named, f'Rows that repeat an id in "{column}" with another arrival, read as separate visits')
    numbered = (ledger.ids + " (row " + ledger.ids.index.astype(str) + ")").str.strip()
    return pd.Index(ledger.ids.where(named & ~reused, numbered))
