"""What a classifier may see of a log. Observed and simulated logs both pass through here, and come out alike."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from flowtwin.arrays import Flags, Floats, Ints
from flowtwin.errors import InputError, listing
from flowtwin.logs.eventlog import EventLog
from flowtwin.logs.names import column_key, folded
from flowtwin.privacy import common_values

RARE_END = 0.002  # of an activity's events
DECIMALS = 6  # Minutes since 1970 are exact to about eight.
_STEP_COLUMNS = ("case", "activity", "start", "done", "resource")


@dataclass(frozen=True)
class Traces:
    """`steps` has a row per event, by case and then by time, and a case may have none.

    Its columns are `case`, `activity` and, in minutes: `elapsed` (from arrival to the event's time), `gap` (since the
    time of the event before: the paper's time difference), `sojourn` and `duration`.
    """

    steps: pd.DataFrame
    event_attributes: pd.DataFrame
    case_attributes: pd.DataFrame

    def __len__(self) -> int:
        return len(self.case_attributes)

    @cached_property
    def case(self) -> Ints:
        return self.steps["case"].to_numpy(np.int64)

    @cached_property
    def bounds(self) -> Ints:
        return np.searchsorted(self.case, np.arange(len(self) + 1))

    def select(self, keep: Flags) -> "Traces":
        """The cases that are marked."""
        kept = self.with_events(keep[self.case])
        steps = kept.steps.assign(case=(np.cumsum(keep) - 1)[kept.case])
        return Traces(steps, kept.event_attributes, self.case_attributes[keep].reset_index(drop=True))

    def before(self, activities: Sequence[str]) -> "Traces":
        """Each case up to the first of these activities, without it and without the events of the same moment."""
        names = {folded(name) for name in activities}
        elapsed = self.steps["elapsed"].to_numpy()
        column = self.steps["activity"].cat
        hit = np.array([folded(name) in names for name in column.categories], dtype=bool)[column.codes]
        first = np.full(len(self), np.inf)
        np.minimum.at(first, self.case[hit], elapsed[hit])
        return self.with_events(elapsed < first[self.case])

    def with_events(self, keep: Flags) -> "Traces":
        steps = self.steps[keep].reset_index(drop=True)
        attributes = self.event_attributes[keep].reset_index(drop=True)
        return Traces(steps, attributes, self.case_attributes)


@dataclass(frozen=True)
class InputSelection:
    """The parts of a log that a model reads.

    An event's time is its completion, and it lasts its sojourn. Those of the activities in `started` are timed from
    their start instead. `whole_minutes` drops the seconds that the training log did not record. A case whose last
    activity is one of `midway`, after which the training cases went on, is not finished.
    """

    attributes: tuple[str, ...]
    event_attributes: tuple[str, ...]
    started: tuple[str, ...]
    whole_minutes: bool
    cut_before: tuple[str, ...] = ()
    midway: tuple[str, ...] = ()

    @classmethod
    def of(cls, log: EventLog) -> "InputSelection":
        """Starts are read only if `--start` names them, since a twin simulates few of them."""
        described = [name for name in log.events if name not in _STEP_COLUMNS]
        recorded = log.events.loc[log.events["start"].notna(), "activity"].unique() if log.options.start else []
        whole_minutes = bool(np.allclose(log.done, np.round(log.done), rtol=0, atol=10**-DECIMALS))
        return cls(
            attributes=tuple(log.attributes),
            event_attributes=tuple(described),
            started=tuple(sorted(recorded)),
            whole_minutes=whole_minutes,
        )

    def without(self, activities: Sequence[str], attributes: Sequence[str]) -> "InputSelection":
        return replace(
            self,
            attributes=tuple(name for name in self.attributes if name not in attributes),
            event_attributes=tuple(name for name in self.event_attributes if name not in attributes),
            started=tuple(name for name in self.started if name not in activities),
            cut_before=(*self.cut_before, *activities),
        )

    def knowing_ends(self, log: EventLog) -> "InputSelection":
        """From whole cases. A log to score may lack the activities that are cut, so what precedes those ends too.

        Activities that only a few of these cases have are not named.
        """
        steps = log.events[["case", "activity"]]
        lasts = []
        for each in (steps, self.traces(log).steps):
            lasts.append(each.drop_duplicates("case", keep="last")["activity"].value_counts())
        ending = pd.concat(lasts, axis=1).max(axis=1) / steps["activity"].value_counts()
        common = common_values(steps["activity"], log.case)
        midway = tuple(name for name in common if ending[name] < RARE_END)
        return replace(self, midway=midway, started=tuple(name for name in self.started if name in common))

    def finished(self, log: EventLog) -> Flags:
        """A short export cannot show by itself which of its cases are still running."""
        return log.whole & ~log.is_spelled_like(self.midway)[log.bounds[1:] - 1]

    def traces(self, log: EventLog) -> Traces:
        done = self._recorded(log.done)
        ready = self._recorded(log.previous_done)
        arrival = self._recorded(log.arrival)
        start = self._recorded(self._starts(log))
        no_start = np.isnan(start)
        time = np.where(no_start, done, start)
        elapsed = np.round(time - arrival[log.case], DECIMALS)
        order = np.lexsort((elapsed, log.case))
        steps = log.events[["case", "activity"]].assign(
            elapsed=elapsed,
            sojourn=done - ready,
            duration=done - np.where(no_start, ready, start),
        )
        steps = steps.iloc[order].reset_index(drop=True)
        steps["gap"] = steps.groupby("case")["elapsed"].diff().fillna(0.0)
        described = _columns(log.events, self.event_attributes, log.source)
        of_cases = _columns(log.attributes, self.attributes, log.source)
        whole = Traces(steps.round(DECIMALS), described.iloc[order].reset_index(drop=True), of_cases)
        return whole.before(self.cut_before) if self.cut_before else whole

    def _recorded(self, instants: Floats) -> Floats:
        return np.floor(instants + 10**-DECIMALS) if self.whole_minutes else instants

    def _starts(self, log: EventLog) -> Floats:
        wanted = log.is_spelled_like(self.started)
        start = np.where(wanted, log.events["start"].to_numpy(float), np.nan)
        if wanted.any() and np.isnan(start).all():
            raise InputError(
                f"{log.source} has no start times, which the model needs. Add them, or fit without --start."
            )
        return start


def attribute_key(name: str) -> str:
    """What is the same in all spellings of an attribute's name, in a table or in XES."""
    return column_key(name.removeprefix("case:"))


def _columns(table: pd.DataFrame, names: Sequence[str], source: str) -> pd.DataFrame:
    known = {attribute_key(name): name for name in table}
    if missing := [name for name in names if attribute_key(name) not in known]:
        raise InputError(f"{source} was read without {listing(missing)}, which the model needs. Use `model.read`.")
    return pd.DataFrame(
        {name: table[name if name in table else known[attribute_key(name)]] for name in names}, table.index
    )
