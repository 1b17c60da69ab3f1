"""The words with which exports say that a step was started, completed or cancelled, and the column that has them."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from flowtwin.arrays import Ints
from flowtwin.logs.names import EMPTY_VALUE, column_key, folded
from flowtwin.logs.tables import InputTable
from flowtwin.logs.usual import usually

COMPLETE, START, UNDER_WAY, BETWEEN, CANCEL, UNKNOWN, BLANK = range(7)
_WORDS = {
    COMPLETE: (
        "complete completed completion comp end ended ending finish finished stop stopped done close closed final "
        "finalized finalised resulted result verified performed given administered signed fulfilled exit out "
        "ende beendet abgeschlossen fin terminé finalizado completado einde voltooid"
    ),
    START: (
        "start started starting begin begun began beginning commence commenced "
        "opened enter entry in beginn gestartet début démarré inicio iniciado gestart"
    ),
    UNDER_WAY: "inprogress inprocess ongoing running open active",
    BETWEEN: (
        "schedule scheduled assign assigned reassign reassigned suspend suspended resume resumed pause paused hold "
        "onhold held request requested order ordered placed plan planned book booked create created new queued "
        "waiting pending ready accepted acknowledged sent collected received preliminary"
    ),
    CANCEL: (
        "withdraw withdrawn ateabort piabort autoskip manualskip cancel cancelled canceled cancellation abort aborted "
        "skip skipped discontinued void voided deleted rejected refused declined revoked failed notdone notperformed "
        "enteredinerror abgebrochen storniert annulé cancelado geannuleerd"
    ),
}
_KINDS = {word: kind for kind, words in _WORDS.items() for word in words.split()}
_PROBED_ROWS = 20_000
_MOST_WORDS = 30


def transitions(text: pd.Series) -> Ints:
    """The kind of each cell."""
    codes, words = pd.factorize(text)
    kinds = [BLANK if folded(word) in EMPTY_VALUE else _KINDS.get(column_key(word), UNKNOWN) for word in words]
    return np.array(kinds, dtype=np.int8)[codes]


def find_lifecycle(table: InputTable, case: str, activity: str, used: Collection[str | None]) -> str | None:
    """The column, under any heading, that tells completions from other rows of the same case."""
    every = max(len(table.frame) // _PROBED_ROWS, 1)
    probe = replace(table, frame=table.frame.iloc[::every])
    for column in table.columns:
        if column in used or probe.text(column).nunique() > _MOST_WORDS:
            continue
        counts = np.bincount(transitions(probe.text(column)), minlength=BLANK + 1)
        if counts[:UNKNOWN].sum() > counts[UNKNOWN] and _tells_of_steps(table, case, activity, column):
            return column
    return None


def _tells_of_steps(table: InputTable, case: str, activity: str, column: str) -> bool:
    """Not the status of a whole visit, such as `Closed`, nor the patient's own, such as `Waiting` at every arrival."""
    rows = pd.DataFrame({"kind": transitions(table.text(column))})
    rows["case"] = pd.factorize(table.text(case))[0]
    rows["activity"] = pd.factorize(table.text(activity))[0]
    written = rows[rows["kind"] != BLANK]
    if not (written.groupby("case")["kind"].nunique() > 1).any():
        return False
    completed = rows["kind"] == COMPLETE
    other_words = written["activity"][written["kind"] != COMPLETE]
    of_one_activity = other_words.isin(rows["activity"][completed]).any()
    return bool(of_one_activity or (rows["kind"] == CANCEL).any() or usually(completed.mean()))
