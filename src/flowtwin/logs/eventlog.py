"""The checked event log, observed or simulated, that everything else works on."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from flowtwin.arrays import Flags, Floats, Ints
from flowtwin.clock import Clock
from flowtwin.logs.ledger import Reading
from flowtwin.logs.names import folded
from flowtwin.logs.options import LogOptions


@dataclass(frozen=True)
class EventLog:
    """Cases and their completed steps. Times are instants, in minutes since 1970 (see `Clock`).

    `cases` has a row per case, in order of arrival: `id` (text), `arrival`, `began` (its arrival lies in the
    extract) and `finished` (so does its end). Every case has at least one event. A log that was read also has
    `intact` (no row of the case was set aside or fell into a gap), `label` if one was asked for, and with an `ending`
    option `left` (1, 0 or NaN). A simulated log has `shows_start`.

    `attributes` has the same rows, and a column per attribute: floats, or categories of text. Missing is NaN.

    `events` has a row per step, by case and then by completion: `case` (a row number of `cases`), `activity`
    (categories), `start` (NaN where it was not recorded), `done`, and `resource` (categories) if the log has one.
    No step is done before its start, or before the arrival of its case.

    `options` spells `seen`, `left` and `end` as the activities do. `reading` tells how the file was read.
    """

    events: pd.DataFrame
    cases: pd.DataFrame
    attributes: pd.DataFrame
    options: LogOptions = field(default_factory=LogOptions)
    clock: Clock = field(default_factory=Clock)
    source: str = "the log"
    reading: Reading = field(default_factory=Reading)

    @property
    def set_aside(self) -> pd.DataFrame:
        """The rows of the file that are not in the log: `row`, `case` and `reason`."""
        return self.reading.set_aside

    @property
    def activities(self) -> tuple[str, ...]:
        return tuple(self.events["activity"].cat.categories)

    @cached_property
    def case(self) -> Ints:
        """The case of each event."""
        return self.events["case"].to_numpy(np.int64)

    @cached_property
    def activity(self) -> Ints:
        """The position in `activities` of each event's activity."""
        return self.events["activity"].cat.codes.to_numpy(np.int64)

    @property
    def previous_activity(self) -> Ints:
        """The activity before each event's, or `len(activities)` at the start of a case."""
        previous = np.roll(self.activity, 1)
        previous[self.bounds[:-1]] = len(self.activities)
        return previous

    @cached_property
    def done(self) -> Floats:
        """When each event was completed."""
        return self.events["done"].to_numpy(float)

    @cached_property
    def arrival(self) -> Floats:
        """When each case arrived."""
        return self.cases["arrival"].to_numpy(float)

    @cached_property
    def bounds(self) -> Ints:
        """The events of case `i` are rows `bounds[i]` to `bounds[i + 1]`."""
        return np.searchsorted(self.case, np.arange(len(self.cases) + 1))

    @cached_property
    def previous_done(self) -> Floats:
        """The completion before each one in its case, or the arrival."""
        previous = np.roll(self.done, 1)
        previous[self.bounds[:-1]] = self.arrival
        return previous

    @property
    def awaited(self) -> Ints:
        """The latest event before each one in its case that does not run beside it, or -1."""
        beside = self.options.beside(self.activities)
        previous = self.previous_activity
        first = np.arange(len(previous))
        rows = first.copy()
        while len(rows := rows[beside[self.activity[rows], previous[first[rows]]]]):
            first[rows] -= 1
        return np.where(first > self.bounds[self.case], first - 1, -1)

    @cached_property
    def ready(self) -> Floats:
        """When the case entered each step: as the event that it awaited was completed, or on arrival."""
        if not self.options.parallel:
            return self.previous_done
        awaited = self.awaited
        return np.where(awaited < 0, self.arrival[self.case], self.done[awaited])

    @cached_property
    def planned_order(self) -> Ints:
        """The events, with those that run side by side in order of name. Which of them ends first is no decision."""
        order = np.arange(len(self.done))
        beside = self.options.beside(self.activities)[:-1, :-1]
        swaps = beside & np.greater.outer(*[np.argsort(np.argsort(self.activities))] * 2)
        pairs = np.flatnonzero(np.diff(self.case) == 0) if swaps.any() else order[:0]
        involved = beside.sum(axis=1)[self.activity] > 0
        pairs = pairs[involved[pairs] & involved[pairs + 1]]
        while len(wrong := pairs[swaps[self.activity[order[pairs]], self.activity[order[pairs + 1]]]]):
            wrong = wrong[np.diff(wrong, prepend=-2) > 1]
            order[wrong], order[wrong + 1] = order[wrong + 1], order[wrong]
        return order

    @cached_property
    def departure(self) -> Floats:
        """The last completion of each case."""
        return self.done[self.bounds[1:] - 1]

    @cached_property
    def whole(self) -> Flags:
        """Which cases the extract holds from arrival to end. Only these are learned from and scored."""
        return (self.cases["began"] & self.cases["finished"] & self.cases.get("intact", True)).to_numpy(bool)

    @property
    def shows_start(self) -> Flags:
        """For which cases the start of being seen counts. A simulation knows starts that the real log lacks."""
        return self.cases.get("shows_start", pd.Series(True, self.cases.index)).to_numpy(bool)

    def is_any(self, activities: tuple[str, ...]) -> Flags:
        """Which events are one of these activities."""
        return np.array([name in activities for name in self.activities], dtype=bool)[self.activity]

    def is_spelled_like(self, activities: tuple[str, ...]) -> Flags:
        """The same, for names from another log, which may differ in letter case or spacing."""
        wanted = set(map(folded, activities))
        return self.is_any(tuple(name for name in self.activities if folded(name) in wanted))

    def select(self, keep: Flags) -> "EventLog":
        """The log of the cases that are marked, with only their activities."""
        events = self.events[keep[self.case]].reset_index(drop=True)
        events["case"] = (np.cumsum(keep) - 1)[events["case"]]
        events["activity"] = events["activity"].cat.remove_unused_categories()
        cases = self.cases[keep].reset_index(drop=True)
        attributes = self.attributes[keep].reset_index(drop=True)
        return replace(self, events=events, cases=cases, attributes=attributes)

    def until(self, instant: float) -> "EventLog":
        """The log as an extract taken at that instant would show it.

        Later events are gone, with the cases that had completed no step yet. Cases that went on are unfinished.
        """
        shown = self.done <= instant
        cases = self.cases.assign(finished=self.cases["finished"] & (self.departure <= instant))
        earlier = replace(self, events=self.events[shown].reset_index(drop=True), cases=cases)
        return earlier.select(shown[self.bounds[:-1]])
