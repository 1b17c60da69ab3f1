"""The steps in a table with a row per event."""

from functools import partial

import numpy as np
import pandas as pd

from flowtwin.arrays import Flags, Floats, Ints
from flowtwin.clock import DAY
from flowtwin.errors import InputError
from flowtwin.logs.columns import Columns
from flowtwin.logs.dating import date_event_rows
from flowtwin.logs.draft import Draft, new_cases
from flowtwin.logs.ledger import Ledger, Note
from flowtwin.logs.lifecycle import INSTANT_SHARE, fold_lifecycle
from flowtwin.logs.limits import MAX_ACTIVITIES
from flowtwin.logs.names import column_key, folded
from flowtwin.logs.options import LogOptions
from flowtwin.logs.repeats import omit_repeated_events
from flowtwin.logs.times import ROUNDING_MINUTES
from flowtwin.logs.timing import NEAR_MINUTES, Timing, read_timing
from flowtwin.logs.usual import usually
from flowtwin.logs.values import categories

NO_ACTIVITY = ("", "null", "\\n", "#n/a")
_PROBED_STEPS = 100_000
_BACKWARD_RATIO = 100  # steps listed before an earlier one, for each that is not


def read_event_rows(ledger: Ledger, columns: Columns, options: LogOptions) -> tuple[Draft, Timing]:
    assert columns.activity
    assert columns.time
    case, ids = pd.factorize(ledger.ids)
    ledger.reject((ids == "")[case], "has no case id", "Fill in the id on every row, or give --case another column.")
    activity = _activities(ledger, columns.activity)
    if options.time is None and column_key(columns.time).startswith("start"):
        ledger.notes.append(Note(f'No column holds completions, so each step counts as done at its "{columns.time}"'))
    names = list(dict.fromkeys(name for name in (columns.arrival, columns.start, columns.time) if name))
    dating = partial(date_event_rows, case, activity.codes, bool(columns.arrival))
    timing = read_timing(ledger, names, columns.date, dating, options)
    steps = pd.DataFrame({"position": np.arange(len(case)), "case": case, "activity": activity}, copy=False)
    steps = _timed(steps, timing, columns, ledger)
    under_way = _omit_under_way(steps, ledger)
    if not columns.lifecycle:
        untimed = steps["done"].isna() & steps["start"].isna()
        ledger.reject(untimed.to_numpy(), f'has no time in "{columns.time}"', "Fill in or remove it.")
    omit_repeated_events(ledger, steps, columns.lifecycle)
    _reject_before_arrival(steps, ledger)
    steps = steps[ledger.kept]
    if columns.lifecycle:
        seen = activity.isin([name for name in activity.categories if folded(name) in map(folded, options.seen)])
        steps, started = fold_lifecycle(steps, ledger, columns.lifecycle, columns.time, seen)
        under_way = np.append(under_way, started)
    cases = new_cases(ids)
    cases.loc[under_way, "finished"] = False
    cases.loc[case[ledger.broken], "intact"] = False
    return Draft(_in_order(_with_usual_ends(steps, ledger)), cases), timing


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
    if merged:
        spellings = ", ".join(f'"{old}" is read as "{new}"' for old, new in merged.items())
        ledger.notes.append(Note("Some activities are spelled in several ways", detail=spellings))
    return activity


def _timed(steps: pd.DataFrame, timing: Timing, columns: Columns, ledger: Ledger) -> pd.DataFrame:
    """With each row's instants, chosen so that in an hour that repeats they keep their order."""
    assert columns.time
    ends = timing.instants[columns.time]
    bare = timing.bare[columns.time]
    done = ends.in_file_order(steps["case"].to_numpy())
    start = np.full(len(done), np.nan)
    if columns.start:
        starts = timing.instants[columns.start]
        bare_start = timing.bare[columns.start]
        done = np.maximum(done, ends.not_before(starts.early))
        start = np.where(np.isnan(done), starts.early, starts.not_after(done))
        instant = np.isnan(done) & _never_lasts(steps["activity"], start, done)
        done = np.where(instant, start, done)
        bare = np.where(instant, bare_start, bare)
        minutes = done - start
        unknown = bare_start & (minutes > NEAR_MINUTES) & (minutes < DAY)
        unknown &= not usually(bare_start.mean(), on_a_tie=True)
        start = np.where(instant | unknown, np.nan, start)
        ledger.reject((start > done + ROUNDING_MINUTES) & ~bare, "ends before it starts", "Check --start and --time.")
    arrival = timing.instants[columns.arrival].early if columns.arrival else np.nan
    return steps.assign(start=start, done=done, bare=bare, arrival=arrival)


def _never_lasts(activity: pd.Series, start: Floats, done: Floats) -> Flags:
    lasting = pd.Series(done > start).groupby(activity.cat.codes).transform("mean")
    return lasting.to_numpy() < INSTANT_SHARE


def _omit_under_way(steps: pd.DataFrame, ledger: Ledger) -> Ints:
    """Set aside the steps that have no end yet, with none of their case completed since. Returns those cases."""
    unended = (steps["done"].isna() & steps["start"].notna()).to_numpy() & ledger.kept
    if not unended.any():
        return np.empty(0, dtype=int)
    latest = steps["done"].groupby(steps["case"]).transform("max")
    under_way = unended & ~(latest > steps["start"]).to_numpy()
    ledger.omit(under_way, "starts a step that is never completed")
    return steps["case"].to_numpy()[under_way]


def _with_usual_ends(steps: pd.DataFrame, ledger: Ledger) -> pd.DataFrame:
    """A step that was started and never closed lasts as its activity usually does, or until the next is done."""
    unended = steps["done"].isna()
    if not unended.any():
        return steps
    text = "Steps with a start and no end, taken to last as their activity usually does"
    ledger.note(ledger.rows_at(steps["position"][unended].to_numpy()), text)
    usual = (steps["done"] - steps["start"]).groupby(steps["activity"], observed=True).transform("mean").fillna(0)
    in_time = steps.assign(time=steps["done"].fillna(steps["start"])).sort_values("time", kind="stable")
    next_done = in_time.groupby("case")["done"].bfill()
    assumed = np.fmin(steps["start"] + usual, next_done.reindex(steps.index))
    return steps.assign(done=steps["done"].fillna(assumed))


def _reject_before_arrival(steps: pd.DataFrame, ledger: Ledger) -> None:
    if steps["arrival"].notna().any():
        arrival = steps["arrival"].where(ledger.kept).groupby(steps["case"]).transform("min")
        early = (steps["done"] < arrival - ROUNDING_MINUTES) & ~steps["bare"]
        ledger.reject(early.to_numpy(), "is before the arrival of its case", "Check --arrival.")


def _in_order(steps: pd.DataFrame) -> pd.DataFrame:
    """By case and then by completion. Ties keep the order of the file, or its reverse if it lists the newest first."""
    probe = steps.iloc[:_PROBED_STEPS]
    gaps = probe["done"].groupby(probe["case"]).diff()
    direction = -1 if (gaps < 0).sum() > _BACKWARD_RATIO * (gaps > 0).sum() else 1
    order = np.lexsort((direction * np.arange(len(steps)), steps["done"], steps["case"]))
    return steps.iloc[order].reset_index(drop=True)
