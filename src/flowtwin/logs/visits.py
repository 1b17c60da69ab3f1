"""The rule of visits: a visit runs from its earliest time to its end, and what is charted later is no part of it.

Its end is its first `--end` or `--left` step or, in a row per visit, its departure. A visit that lacks its end has no
known stay. An id that arrives again after its end is a new visit.
"""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from flowtwin.arrays import Flags, Floats, Ints
from flowtwin.clock import DAY
from flowtwin.errors import InputError, listing
from flowtwin.logs.dating import TELLING_VISITS
from flowtwin.logs.draft import Draft
from flowtwin.logs.ledger import Ledger, Note
from flowtwin.logs.names import column_key
from flowtwin.logs.options import LogOptions
from flowtwin.logs.returns import NEARLY_ALWAYS, split_returns

WRONG_DAY_MINUTES = DAY / 2  # A step so long before the first column has the wrong date, and is no early triage.
MOST_UNENDED_SHARE = 0.25
_DEPARTURE = re.compile(r"(ed|time)?depart(ed|ure)?(date)?(time|at|dttm)?")
_LEAVING = re.compile(r"depart|discharg|left|leav|exit|out|end")


def as_visits(draft: Draft, endings: pd.Categorical | None, options: LogOptions, ledger: Ledger, keep: str) -> Draft:
    """`endings` has a value for each row of the table. The activity `keep` stays even where it follows the end."""
    named = options.end + options.left
    if draft.columns:
        draft = _checked_rows(draft, options, ledger)
        ends = _departures(draft, options, ledger)
    else:
        draft = split_returns(draft, draft.is_any(named), bool(options.end), ledger)
        ends = draft.is_any(named)
    if draft.columns or options.end:
        draft = draft.withdraw("finished", ~draft.cases_with(ends))
    draft = replace(draft, steps=draft.steps.assign(ends=ends))
    draft = _until_end(draft, ledger, keep)
    if endings is not None:
        draft = _with_endings(draft, endings, options)
    return _with_known_arrivals(_without_calls(draft, options, ledger), options, ledger) if draft.columns else draft


def _time_of(draft: Draft, steps: Flags, which: str = "min") -> Floats:
    """For each step, the earliest (or latest) time of the marked steps of its case."""
    return pd.Series(np.where(steps, draft.done, np.nan)).groupby(draft.case).transform(which).to_numpy()


def _checked_rows(draft: Draft, options: LogOptions, ledger: Ledger) -> Draft:
    first_column = _time_of(draft, draft.is_any(draft.columns[:1]))
    departs = draft.is_any(options.end or draft.columns[-1:])
    wrong = (draft.done < first_column - WRONG_DAY_MINUTES) | (departs & draft.first & (draft.done < first_column))
    fix = "List the arrival first in --steps, and give --timezone if the clocks went back."
    for name in draft.columns:
        rows = draft.in_rows(wrong & draft.is_any((name,)), ledger)
        ledger.reject(rows, f'has "{name}" before the arrival', fix, ledger.table.find(name))
    draft = draft.select(ledger.kept[draft.position])
    listed = pd.Index(draft.columns).get_indexer(draft.activities)[draft.activity]
    disordered = ~draft.first & (np.diff(listed, prepend=0) < 0)
    text = "Visits whose steps are not in the order of --steps, taken in order of time"
    ledger.note(draft.in_rows(disordered, ledger), text)
    return draft


def _departures(draft: Draft, options: LogOptions, ledger: Ledger) -> Flags:
    """The steps of leaving, and the furthest column of each visit that is a way out."""
    listed = pd.Index(draft.columns).get_indexer(draft.activities)[draft.activity]
    named = tuple(name for name in options.end if name in draft.columns)
    way_out = draft.is_any(named or _ways_out(draft, listed, options, ledger))
    furthest = pd.Series(np.where(way_out, listed, -1)).groupby(draft.case).transform("max").to_numpy()
    ends = (listed == furthest) | draft.is_any(options.left)
    unended = ~draft.cases_with(ends)[draft.case]
    text = "If visits may end in another column, name each with --end. Visits with no departure, and so no known stay"
    ledger.note(draft.in_rows(unended, ledger), text)
    return ends


def _ways_out(draft: Draft, listed: Ints, options: LogOptions, ledger: Ledger) -> tuple[str, ...]:
    """The departure, and any column after being seen whose visits nearly always stop there without one."""
    departure = _departure_column(draft, options, ledger)
    furthest = listed == pd.Series(listed).groupby(draft.case).transform("max").to_numpy()
    stops = furthest & ~draft.cases_with(draft.is_any((departure,)))[draft.case]
    seen = max((at for at, name in enumerate(draft.columns) if name in options.seen), default=0)
    final = (listed > seen) & (draft.usual_share(stops) >= NEARLY_ALWAYS)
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


def check_departures(cases: pd.DataFrame, options: LogOptions, source: str) -> None:
    """Where many rows lack their last column, it is either badly kept or no departure at all."""
    unended = 1 - cases["finished"].mean()
    if options.steps and not options.end and len(cases) >= TELLING_VISITS and unended > MOST_UNENDED_SHARE:
        raise InputError(
            f"{source}: {unended:.0%} of visits have no departure. Name each column in which a visit may end with "
            "--end. Visits that have none of those will have no stay."
        )


def _until_end(draft: Draft, ledger: Ledger, keep: str) -> Draft:
    ends = draft.steps["ends"].to_numpy()
    if not (ends & ~draft.last).any():
        return draft
    kept = np.array([column_key(name) == column_key(keep) for name in draft.activities])[draft.activity]
    end = _time_of(draft, ends)
    late = (draft.done > end) & ~kept
    begun = late & (draft.steps["start"].to_numpy() < end)
    ledger.note(
        draft.in_rows(begun, ledger), "Steps that are closed after the end of their visit, taken to end with it"
    )
    draft = replace(draft, steps=draft.steps.assign(done=np.where(begun, end, draft.done)))
    draft = draft.without(late & ~begun, ledger, "is charted after the end of its visit")
    steps = draft.steps.sort_values(["case", "done", "ends"], kind="stable", ignore_index=True)
    return replace(draft, steps=steps)


def _with_endings(draft: Draft, endings: pd.Categorical, options: LogOptions) -> Draft:
    """The last step of each visit is named for how it ended, and `left` tells who left, even with no time for it."""
    by_step = pd.Series(endings[draft.position])
    ending = by_step.groupby(draft.case).transform("last")
    is_end = draft.steps["ends"].to_numpy()
    if not (draft.columns or options.end):
        is_end = is_end | (draft.usual_share(draft.last) > 0.5)
        draft = draft.withdraw("finished", draft.cases_with(draft.last & ~is_end & ending.notna().to_numpy()))
    was_seen_last = draft.is_any(options.seen) & ~ending.isin(options.left).to_numpy()
    renamed = draft.last & is_end & ending.notna().to_numpy() & ~was_seen_last
    names = sorted({*draft.activities, *endings.categories})
    activity = draft.steps["activity"].cat.set_categories(names).mask(renamed, ending.cat.set_categories(names))
    left = ending.isin(options.left).where(ending.notna()).astype(float).groupby(draft.case).first()
    return replace(draft, steps=draft.steps.assign(activity=activity), cases=draft.cases.assign(left=left))


def _without_calls(draft: Draft, options: LogOptions, ledger: Ledger) -> Draft:
    """For someone who left unseen, the time of being seen is only when they were called."""
    left = draft.cases_with(draft.is_any(options.left))
    if "left" in draft.cases:
        left |= draft.cases["left"].eq(1).to_numpy()
    calls = left[draft.case] & draft.is_any(options.seen) & ~draft.first
    return draft.without(calls, ledger, "is being seen, in a visit that left unseen")


def _with_known_arrivals(draft: Draft, options: LogOptions, ledger: Ledger) -> Draft:
    """With the first column blank, a visit begins at its next time, unless that is already being seen or later."""
    seen = [at for at, name in enumerate(draft.columns) if name in options.seen and at > 0]
    early_columns = draft.columns[: min(seen, default=len(draft.columns) - 1)]
    arrived = draft.cases_with(draft.is_any(draft.columns[:1]))
    began = arrived | draft.cases_with(draft.is_any(early_columns) & ~draft.steps["ends"].to_numpy())
    text = f'Visits with no time in "{draft.columns[0]}", which begin at their earliest time'
    ledger.note(draft.in_rows((began & ~arrived)[draft.case], ledger), text)
    return draft.withdraw("began", ~began)
