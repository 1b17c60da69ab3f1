"""The rule of visits: a visit runs from its earliest time to its end, and what is charted later is no part of it.

Its end is its first `--end` or `--left` step or, in a row per visit, its departure. A visit that lacks its end has no
known stay. An id that arrives again after its end is a new visit.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from flowtwin.clock import DAY
from flowtwin.logs.departures import departures
from flowtwin.logs.draft import Draft
from flowtwin.logs.endings import with_endings
from flowtwin.logs.ledger import Ledger
from flowtwin.logs.names import column_key
from flowtwin.logs.options import LogOptions
from flowtwin.logs.returns import split_returns

WRONG_DAY_MINUTES = DAY / 2  # A step so long before the first column has the wrong date, and is no early triage.


def as_visits(draft: Draft, endings: pd.Categorical | None, options: LogOptions, ledger: Ledger, keep: str) -> Draft:
    """`endings` has a value for each row of the table. The activity `keep` stays even where it follows the end."""
    named = options.end + options.left
    if draft.columns:
        draft = _checked_rows(draft, options, ledger)
        ends = departures(draft, options, ledger)
    else:
        draft = split_returns(draft, draft.is_any(named), bool(options.end), ledger)
        ends = draft.is_any(named)
    if draft.columns or options.end:
        draft = draft.withdraw("finished", ~draft.cases_with(ends))
    draft = replace(draft, steps=draft.steps.assign(ends=ends))
    draft = _until_end(draft, ledger, keep)
    if endings is not None:
        draft = with_endings(draft, endings, options)
    if draft.columns:
        draft = _without_calls(draft, options, ledger)
        draft = _with_known_arrivals(draft, options, ledger)
    return draft


def _checked_rows(draft: Draft, options: LogOptions, ledger: Ledger) -> Draft:
    arrival = draft.earliest(draft.is_any(draft.columns[:1]))
    departs = draft.is_any(options.end or draft.columns[-1:])
    departs_first = departs & draft.first & (draft.done < arrival)
    wrong = departs_first | (draft.done < arrival - WRONG_DAY_MINUTES)
    fix = "List the arrival first in --steps, and give --timezone if the clocks went back."
    for name in draft.columns:
        rows = draft.in_rows(wrong & draft.is_any((name,)), ledger)
        ledger.reject(rows, f'has "{name}" before the arrival', fix, ledger.table.find(name))
    draft = draft.select(ledger.kept[draft.position])
    column = draft.column
    disordered = column < draft.previous(column, -1)
    text = "Visits whose steps are not in the order of --steps, taken in order of time"
    ledger.note(draft.in_rows(disordered, ledger), text)
    return draft


def _until_end(draft: Draft, ledger: Ledger, keep: str) -> Draft:
    ends = draft.steps["ends"].to_numpy()
    if not (ends & ~draft.last).any():
        return draft
    kept = np.array([column_key(name) == column_key(keep) for name in draft.activities])[draft.activity]
    end = draft.earliest(ends)
    late = (draft.done > end) & ~kept
    begun = late & (draft.steps["start"].to_numpy() < end)
    ledger.note(
        draft.in_rows(begun, ledger), "Steps that are closed after the end of their visit, taken to end with it"
    )
    draft = replace(draft, steps=draft.steps.assign(done=np.where(begun, end, draft.done)))
    draft = draft.without(late & ~begun, ledger, "is charted after the end of its visit")
    steps = draft.steps.sort_values(["case", "done", "ends"], kind="stable", ignore_index=True)
    return replace(draft, steps=steps)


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
