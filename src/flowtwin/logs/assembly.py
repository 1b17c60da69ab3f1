"""Steps in the file's order, sorted and grouped into the cases of a log."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from flowtwin.arrays import Flags, Floats, Ints
from flowtwin.errors import InputError
from flowtwin.logs.layouts import TableSteps
from flowtwin.logs.ledger import Ledger
from flowtwin.logs.limits import MAX_CASE_EVENTS

_PROBED_STEPS = 100_000
_BACKWARD_RATIO = 100  # steps listed before an earlier one, for each that is not


@dataclass(frozen=True)
class Assembly:
    """The `events` and `cases` of a log, and the position in the table that each event comes from."""

    events: pd.DataFrame
    cases: pd.DataFrame
    positions: Ints
    arrival_given: Flags


def assemble(steps: TableSteps, ledger: Ledger) -> Assembly:
    """Cases by arrival and events by completion. Ties keep the order of the file."""
    frame = steps.frame
    if frame.empty:
        raise InputError(f"{ledger.table.source} has no row that can be used. Export it again.")
    position, start, done = (frame[name].to_numpy() for name in ("position", "start", "done"))
    owner = steps.case[position]
    _refuse_long_cases(owner, steps.ids, ledger.table.source)
    given = steps.arrival.to_numpy()
    earliest = np.full(len(steps.ids), np.inf)
    np.minimum.at(earliest, owner, np.fmin(start, done))
    arrival = np.where(np.isnan(given), earliest, given)
    present = np.flatnonzero(np.isfinite(earliest))
    present = present[np.argsort(arrival[present], kind="stable")]
    number = np.zeros(len(steps.ids), dtype=np.int64)
    number[present] = np.arange(len(present))

    direction = -1 if _newest_first(position, owner, done) else 1
    order = np.lexsort((direction * np.arange(len(done)), done, number[owner]))
    arrived = arrival[owner[order]]
    done = np.maximum(done[order], arrived)
    events = pd.DataFrame(
        {
            "case": number[owner[order]],
            "activity": frame["activity"].array[order].remove_unused_categories(),
            "start": np.clip(start[order], arrived, done),
            "done": done,
        }
    )
    intact = np.ones(len(steps.ids), dtype=bool)
    intact[steps.case[ledger.broken]] = False
    cases = pd.DataFrame(
        {
            "id": steps.ids[present].astype(str),
            "arrival": arrival[present],
            "began": True,
            "finished": ~steps.running[present],
            "intact": intact[present],
        }
    )
    return Assembly(events, cases, position[order], ~np.isnan(given[present]))


def _newest_first(position: Ints, owner: Ints, done: Floats) -> bool:
    """Whether the file lists each case backwards, and so its ties too."""
    position, owner, done = position[:_PROBED_STEPS], owner[:_PROBED_STEPS], done[:_PROBED_STEPS]
    if (np.diff(position) == 0).any():  # Steps that share a row are in the order of --steps.
        return False
    gaps = pd.Series(done).groupby(owner).diff()
    return bool((gaps < 0).sum() > _BACKWARD_RATIO * (gaps > 0).sum())


def _refuse_long_cases(owner: Ints, ids: pd.Index, source: str) -> None:
    lengths = np.bincount(owner)
    if lengths.max() > MAX_CASE_EVENTS:
        raise InputError(
            f'{source}: case "{ids[lengths.argmax()]}" has {lengths.max():,} events, and the limit is '
            f"{MAX_CASE_EVENTS:,}. Give --case the column that identifies one visit."
        )
