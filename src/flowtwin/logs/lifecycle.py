"""Rows that mark the schedule, start and completion of one step, folded into that step."""

import numpy as np
import pandas as pd

from flowtwin.arrays import Flags, Floats, Ints
from flowtwin.errors import InputError, listing
from flowtwin.logs.ledger import Ledger, Note
from flowtwin.logs.transitions import BETWEEN, BLANK, CANCEL, COMPLETE, START, UNKNOWN, transitions

INSTANCE = ("concept:instance", "activity_instance", "activity_instance_id", "instance", "instance_id")


def fold_lifecycle(steps: pd.DataFrame, ledger: Ledger, column: str, time_column: str) -> tuple[pd.DataFrame, Ints]:
    """The completed steps with their starts, and the cases whose last act was to start a step."""
    kind = transitions(ledger.table.text(column))[steps["position"]]
    kind = _with_instants(np.where(kind == BLANK, COMPLETE, kind), steps["activity"])
    _check_words(kind, steps, ledger, column)
    untimed = steps["done"].isna().to_numpy()
    lost = _in_rows(steps, untimed & (kind == COMPLETE), ledger)
    ledger.reject(lost, f'has no time in "{time_column}"', "Fill in or remove it.")
    kind = np.where(untimed & (kind <= START), BETWEEN, kind)

    case, done = steps["case"].to_numpy(), steps["done"].to_numpy()
    opener = _openers(_step_keys(steps, ledger), done, kind == START, np.isin(kind, (START, COMPLETE, CANCEL)))
    start = steps["start"].to_numpy()
    folded = steps.assign(start=np.where(np.isnan(start) & (opener >= 0), done[opener], start))

    unmatched = kind == START
    unmatched[opener[opener >= 0]] = False
    last = pd.Series(np.where(kind == COMPLETE, done, -np.inf)).groupby(case).transform("max").to_numpy()
    for rows, reason in (
        (unmatched, "starts a step that is never completed"),
        (kind == CANCEL, "cancels a step"),
        (kind == UNKNOWN, f'has a word in "{column}" that is not understood'),
        ((kind == BETWEEN) & np.isinf(last), "belongs to a case that completes no step"),
    ):
        ledger.omit(_in_rows(steps, rows, ledger), reason)
    between = _in_rows(steps, kind == BETWEEN, ledger) & ledger.kept
    ledger.note(between, "Rows that only request, schedule, assign, suspend or resume a step, and add no step")
    return folded[kind == COMPLETE], case[unmatched & (done > last)]


def _in_rows(steps: pd.DataFrame, marked: Flags, ledger: Ledger) -> Flags:
    return np.bincount(steps["position"][marked], minlength=len(ledger.kept)) > 0


def _with_instants(kind: Ints, activity: pd.Series) -> Ints:
    """An activity that is started and never has an end takes no time."""
    ends = pd.Series(np.isin(kind, (COMPLETE, CANCEL, UNKNOWN))).groupby(activity.cat.codes.to_numpy()).transform("any")
    return np.where((kind == START) & ~ends, COMPLETE, kind)


def _check_words(kind: Ints, steps: pd.DataFrame, ledger: Ledger, column: str) -> None:
    """A word that is not understood is never a completion. Where it looks like one, the file is refused."""
    unknown = kind == UNKNOWN
    words = listing(ledger.table.text(column).iloc[steps["position"][unknown]].unique(), 5)
    activity = steps["activity"].cat.codes.to_numpy()
    never_completed = np.setdiff1d(activity[kind == START], activity[kind == COMPLETE])
    if np.isin(activity[unknown], never_completed).any() or unknown.sum() > (kind == COMPLETE).sum():
        raise InputError(
            f'{ledger.table.source}: "{column}" holds {words}, which may or may not complete a step. Write "start" and '
            '"complete" there, or give --lifecycle "" if every row is a completed step.'
        )
    if not (kind == COMPLETE).any():
        raise InputError(f'{ledger.table.source}: no row is "complete" in "{column}". Export the completions too.')
    if unknown.any():
        text = f'Rows with a word in "{column}" that is not understood, and which complete no step'
        ledger.notes.append(Note(text, int(unknown.sum()), f"with {words}"))


def _step_keys(steps: pd.DataFrame, ledger: Ledger) -> Ints:
    """Equal for the rows that may belong to one step: of one case and activity, and of one instance if it is named."""
    keys = steps[["case", "activity"]]
    if column := ledger.table.find(*INSTANCE):
        instance = ledger.table.text(column).iloc[steps["position"]].to_numpy()
        named = keys.assign(instance=instance)
        if named.duplicated().any():  # An id that no two rows share numbers the rows, and not the steps.
            keys = named
    return keys.groupby(list(keys), observed=True).ngroup().to_numpy()


def _openers(key: Ints, time: Floats, starts: Flags, counted: Flags) -> Ints:
    """For each row that closes a step, the latest start of that key that is still open. -1 if there is none."""
    opener = np.full(len(key), -1)
    waiting = np.lexsort((time, key))
    waiting = waiting[counted[waiting]]
    while True:
        first, second = waiting[:-1], waiting[1:]
        same = key[first] == key[second]
        pairs = np.flatnonzero(same & starts[first] & ~starts[second])
        if not len(pairs):
            # A step that takes no time may be listed with its completion first.
            pairs = np.flatnonzero(same & ~starts[first] & starts[second] & (time[first] == time[second]))
            opener[first[pairs]] = second[pairs]
            return opener
        opener[second[pairs]] = first[pairs]
        waiting = np.delete(waiting, np.concatenate([pairs, pairs + 1]))
