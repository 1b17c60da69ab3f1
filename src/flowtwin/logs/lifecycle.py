"""Rows that mark the schedule, start and completion of one step, folded into that step."""

import numpy as np
import pandas as pd

from flowtwin.arrays import Flags, Floats, Ints
from flowtwin.errors import InputError, listing
from flowtwin.logs.ledger import Ledger, Note
from flowtwin.logs.transitions import BETWEEN, BLANK, CANCEL, COMPLETE, START, UNDER_WAY, UNKNOWN, transitions
from flowtwin.logs.usual import usually

INSTANCE = ("concept:instance", "activity_instance", "activity_instance_id", "instance", "instance_id")
INSTANT_SHARE = 0.1  # An activity is an instant if fewer of its rows than this have an end.
LEAST_COMMON_ROWS = 5  # An activity with so many rows is not lost to a word that is not understood.


def fold_lifecycle(
    steps: pd.DataFrame, ledger: Ledger, column: str, time_column: str, seen: Flags
) -> tuple[pd.DataFrame, Ints]:
    """The completed steps with their starts, and the cases whose last act was to start a step.

    `seen` marks the rows of the table that are of being seen.
    """
    position = steps["position"].to_numpy()
    kind = transitions(ledger.table.text(column))[position]
    key = _step_keys(steps, ledger)
    kind = _with_instants(_plain_kinds(kind, key, steps["done"].to_numpy()), steps)
    _check_words(kind, steps, ledger, column)
    untimed = steps["done"].isna().to_numpy()
    lost = ledger.rows_at(position[untimed & (kind == COMPLETE)])
    ledger.reject(lost, f'has no time in "{time_column}"', "Fill in or remove it.")
    kind = np.where(untimed & (kind <= START), BETWEEN, kind)

    case = steps["case"].to_numpy()
    done = steps["done"].to_numpy()
    opener = _openers(key, done, kind == START, np.isin(kind, (START, COMPLETE, CANCEL)))
    start = steps["start"].to_numpy()
    folded = steps.assign(start=np.where(np.isnan(start) & (opener >= 0), done[opener], start))

    unmatched = kind == START
    unmatched[opener[opener >= 0]] = False
    completions = pd.Series(np.where(kind == COMPLETE, done, -np.inf))
    last = completions.groupby(case).transform("max").to_numpy()
    # Someone who was seen stays so, although nobody charted the end of it.
    completed = pd.Series(kind == COMPLETE).groupby(key).transform("any").to_numpy()
    repeated = pd.Series(key).where(unmatched).duplicated().to_numpy()
    unended = unmatched & seen[position] & ~completed & (done < last) & ~repeated
    folded = folded.assign(start=folded["start"].mask(unended, done), done=folded["done"].mask(unended))
    kind = np.where(unended, COMPLETE, kind)
    unmatched &= ~unended
    for rows, reason in (
        (unmatched, "starts a step that is never completed"),
        (kind == CANCEL, "cancels a step"),
        (kind == UNKNOWN, f'has a word in "{column}" that is not understood'),
        ((kind == BETWEEN) & np.isinf(last), "belongs to a case that completes no step"),
    ):
        ledger.omit(ledger.rows_at(position[rows]), reason)
    between = ledger.rows_at(position[kind == BETWEEN]) & ledger.kept
    ledger.note(between, "Rows that only request, schedule, assign, suspend or resume a step, and add no step")
    return folded[kind == COMPLETE], case[unmatched & (done > last)]


def _plain_kinds(kind: Ints, key: Ints, time: Floats) -> Ints:
    """A blank completes a step. "In progress" starts one, unless that has been started already."""
    kind = np.where(kind == BLANK, COMPLETE, kind)
    rows = np.lexsort((time, key))
    rows = rows[np.isin(kind[rows], (START, UNDER_WAY, COMPLETE, CANCEL))]
    in_order = kind[rows]
    same_step = np.diff(key[rows], prepend=-1) == 0
    after_a_start = same_step & np.isin(np.roll(in_order, 1), (START, UNDER_WAY))
    kind[rows] = np.where((in_order == UNDER_WAY) & after_a_start, BETWEEN, in_order)
    return np.where(kind == UNDER_WAY, START, kind)


def _with_instants(kind: Ints, steps: pd.DataFrame) -> Ints:
    """An activity that hardly ever has an end takes no time: one that is only started, or that opens the cases."""
    begun = np.isin(kind, (START, BETWEEN))
    ended = np.isin(kind, (COMPLETE, CANCEL, UNKNOWN))
    rows = pd.DataFrame({"begun": begun, "ended": ended})
    rows["first"] = (steps["done"] == steps["done"].groupby(steps["case"]).transform("min")).to_numpy()
    usual = rows.groupby(steps["activity"].cat.codes.to_numpy()).transform("mean")
    never_ends = (usual["ended"] < INSTANT_SHARE * usual["begun"]).to_numpy()
    is_arrival = (kind == BETWEEN) & usually(usual["first"].to_numpy())
    return np.where(never_ends & ((kind == START) | is_arrival), COMPLETE, kind)


def _check_words(kind: Ints, steps: pd.DataFrame, ledger: Ledger, column: str) -> None:
    """A word that is not understood is never a completion. Where it looks like one, the file is refused."""
    unknown = kind == UNKNOWN
    words = listing(ledger.table.text(column).iloc[steps["position"][unknown]].unique(), 5)
    activity = steps["activity"].cat.codes.to_numpy()
    common = np.flatnonzero(np.bincount(activity[unknown]) >= LEAST_COMMON_ROWS)
    never_completed = np.setdiff1d(np.append(activity[kind == START], common), activity[kind == COMPLETE])
    if np.isin(activity[unknown], never_completed).any() or unknown.sum() > (kind == COMPLETE).sum():
        raise InputError(
            f'{ledger.table.source}: "{column}" holds {words}, which may or may not complete a step. Write "start" and '
            '"complete" there, or give --lifecycle= with nothing after it if every row is a completed step.'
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
        first = waiting[:-1]
        second = waiting[1:]
        same = key[first] == key[second]
        pairs = np.flatnonzero(same & starts[first] & ~starts[second])
        if not len(pairs):
            # A step that takes no time may be listed with its completion first.
            at_once = same & (time[first] == time[second])
            pairs = np.flatnonzero(at_once & ~starts[first] & starts[second])
            opener[first[pairs]] = second[pairs]
            return opener
        opener[second[pairs]] = first[pairs]
        waiting = np.delete(waiting, np.concatenate([pairs, pairs + 1]))
