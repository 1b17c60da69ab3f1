"""The column that tells how each visit ended, whose value names its last step."""

from dataclasses import replace

import pandas as pd

from flowtwin.logs.attribute_columns import read_endings
from flowtwin.logs.draft import Draft
from flowtwin.logs.options import LogOptions
from flowtwin.logs.tables import InputTable


def endings_by_row(table: InputTable, column: str | None, draft: Draft) -> pd.Categorical | None:
    """Where a join has repeated a visit, any of its rows may have the ending."""
    if column is None:
        return None
    endings = read_endings(table, column, draft.columns[:-1])
    if draft.visit_of_row is None:
        return endings
    return pd.Series(endings).groupby(draft.visit_of_row).transform("first").array


def with_endings(draft: Draft, endings: pd.Categorical, options: LogOptions) -> Draft:
    """The last step of each visit is named for how it ended, and `left` tells who left, even with no time for it."""
    by_step = pd.Series(endings[draft.position])
    ending = by_step.groupby(draft.case).transform("last")
    known = ending.notna().to_numpy()
    left_unseen = ending.isin(options.left)
    is_end = draft.steps["ends"].to_numpy()
    if not (draft.columns or options.end):
        is_end = is_end | draft.usually_ends()
        draft = draft.withdraw("finished", draft.cases_with(draft.last & ~is_end & known))
    was_seen_last = draft.is_any(options.seen) & ~left_unseen.to_numpy()
    renamed = draft.last & is_end & known & ~was_seen_last
    names = sorted({*draft.activities, *endings.categories})
    activity = draft.steps["activity"].cat.set_categories(names)
    activity = activity.mask(renamed, ending.cat.set_categories(names))
    left = left_unseen.where(known).astype(float).groupby(draft.case).first()
    return replace(draft, steps=draft.steps.assign(activity=activity), cases=draft.cases.assign(left=left))
