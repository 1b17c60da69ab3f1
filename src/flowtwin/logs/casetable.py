"""A second table with a row per case, joined to a log by case id."""

import numpy as np
import pandas as pd

from flowtwin.errors import InputError, listing
from flowtwin.logs.attribute_columns import Records
from flowtwin.logs.columns import USUAL_NAMES
from flowtwin.logs.ledger import Note
from flowtwin.logs.tables import FileOrFrame, frame_table, read_table
from flowtwin.logs.usual import usually
from flowtwin.logs.values import case_ids


def join_cases(
    cases: FileOrFrame, key: str | None, ids: pd.Series, wanted: list[str], notes: list[Note]
) -> tuple[Records, str]:
    """The row of each of `ids` in the table, and the table's id column. `key` is the log's own."""
    names = [key or "", *USUAL_NAMES["case"]]
    is_frame = isinstance(cases, pd.DataFrame)
    table = frame_table(cases, "the table of cases") if is_frame else read_table(cases, [*names, *wanted])
    if key is None:
        raise InputError(f"{table.source} cannot be joined to a log that has no case ids. Name them with --case.")
    column = table.find(*names) or table.require(key, "Name its column of case ids as the log does.")
    listed = case_ids(table.text(column))
    copies = table.frame.astype(str).duplicated().to_numpy()
    rows = np.flatnonzero(~copies & (listed != "").to_numpy(bool))
    index = pd.Index(listed.iloc[rows])
    if index.has_duplicates:
        again = rows[np.argmax(index.duplicated())]
        raise InputError(
            f'{table.place(table.frame.index[again])}: case "{listed.iloc[again]}" already has a different row. '
            "Keep one row per case."
        )
    match = index.get_indexer(pd.Index(ids))
    found = match >= 0
    missing = int((~found).sum())
    if usually(missing, len(ids)):
        examples = listing(ids[~found], 3)
        advice = f"Its own ids include {listing(index, 3)}. Spell ids alike in both files."
        share = f"{missing:,} of the log's {len(ids):,} cases"
        raise InputError(f"{table.source} has no row for {share}, such as {examples}. {advice}")
    if missing:
        notes.append(Note("Cases with no row in the table of cases, whose attributes are missing", missing))
    if unused := len(index) - len(np.unique(match[found])):
        notes.append(Note("Rows of the table of cases that belong to no case of the log", unused))
    return Records(table, rows[match[found]], np.flatnonzero(found), len(ids)), column
