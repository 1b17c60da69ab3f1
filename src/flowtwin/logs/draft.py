"""The steps that a table shows, before they are made into visits."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from flowtwin.arrays import Array, Flags, Floats, Ints
from flowtwin.logs.ledger import Ledger
from flowtwin.logs.usual import NEARLY_ALWAYS, usually


@dataclass(frozen=True)
class Draft:
    """`steps` has a row per step, by case and then by completion.

    Its columns are `position` (in the table), `case` (a row number of `cases`), `activity`, `start`, `done`, `bare`
    (a date with no time of day) and `arrival` (NaN where no column gives it).

    `cases` has `id`, `began`, `finished` and `intact`, as far as the table itself shows them. `columns` names the
    steps of a table with a row per visit, in their usual order, and is empty for one with a row per event.
    `visit_of_row` tells which of its rows are of one visit.
    """

    steps: pd.DataFrame
    cases: pd.DataFrame
    columns: tuple[str, ...] = ()
    visit_of_row: Ints | None = None

    @property
    def activities(self) -> list[str]:
        return list(self.steps["activity"].cat.categories)

    @cached_property
    def position(self) -> Ints:
        return self.steps["position"].to_numpy()

    @cached_property
    def case(self) -> Ints:
        return self.steps["case"].to_numpy()

    @cached_property
    def activity(self) -> Ints:
        return self.steps["activity"].cat.codes.to_numpy()

    @cached_property
    def done(self) -> Floats:
        return self.steps["done"].to_numpy()

    @cached_property
    def first(self) -> Flags:
        """Which steps are the first of their case."""
        return np.diff(self.case, prepend=-1) != 0

    @cached_property
    def last(self) -> Flags:
        return np.diff(self.case, append=-1) != 0

    @property
    def column(self) -> Ints:
        """The position of each step among `columns`."""
        return pd.Index(self.columns).get_indexer(self.activities)[self.activity]

    @property
    def minutes_since_previous(self) -> Floats:
        """From the completion of the previous step of the same case. NaN for its first."""
        return self.done - self.previous(self.done, np.nan)

    @property
    def minutes_until_next(self) -> Floats:
        """To the completion of the next step of the same case. NaN for its last."""
        return self.next(self.done, np.nan) - self.done

    def previous(self, values: Array, at_first: float) -> Array:
        """For each step, the value at the previous step of its case."""
        shifted = np.roll(values, 1)
        shifted[self.first] = at_first
        return shifted

    def next(self, values: Array, at_last: float) -> Array:
        """For each step, the value at the next step of its case."""
        shifted = np.roll(values, -1)
        shifted[self.last] = at_last
        return shifted

    def greatest_in_case(self, values: Array) -> Array:
        """For each step, the greatest value that its case has."""
        return pd.Series(values).groupby(self.case).transform("max").to_numpy()

    def earliest(self, steps: Flags, group: Ints | None = None) -> Floats:
        """For each step, when the first of these steps was done in its case, or in its `group`. NaN if none was."""
        times = pd.Series(np.where(steps, self.done, np.nan))
        return times.groupby(self.case if group is None else group).transform("min").to_numpy()

    def is_any(self, activities: tuple[str, ...]) -> Flags:
        return np.isin(self.activities, activities)[self.activity]

    def cases_with(self, steps: Flags) -> Flags:
        """Which cases have any of these steps."""
        return np.bincount(self.case[steps], minlength=len(self.cases)) > 0

    def usual_share(self, marked: Flags, among: Flags | None = None) -> Floats:
        """For each step, the share of its activity's steps that are marked. Only those `among` count, if given."""
        among = np.ones(len(marked), dtype=bool) if among is None else among
        size = len(self.activities)
        counts = np.bincount(self.activity[among], minlength=size)
        hits = np.bincount(self.activity[among & marked], minlength=size)
        return (hits / np.maximum(counts, 1))[self.activity]

    def usually_opens(self, among: Flags | None = None, *, on_a_tie: bool = False) -> Flags:
        """Which steps are of an activity that usually comes first in its case."""
        return usually(self.usual_share(self.first, among), on_a_tie=on_a_tie)

    def usually_ends(self, among: Flags | None = None) -> Flags:
        """Which steps are of an activity that usually comes last in its case."""
        return usually(self.usual_share(self.last, among))

    def nearly_always(self, marked: Flags) -> Flags:
        """Which steps are of an activity whose steps are nearly all marked."""
        return self.usual_share(marked) >= NEARLY_ALWAYS

    def in_rows(self, steps: Flags, ledger: Ledger) -> Flags:
        """Which rows of the table hold any of these steps."""
        return ledger.rows_at(self.position[steps])

    def without(self, steps: Flags, ledger: Ledger, reason: str) -> "Draft":
        """Without these steps, each of which is accounted for. `reason` follows the words "a step that"."""
        if not steps.any():
            return self
        rows = self.in_rows(steps, ledger)
        ledger.note(rows, f"Rows with a step that {reason}, and is left out")
        if not self.columns:
            ledger.omit(rows, reason)
        return self.select(~steps)

    def select(self, steps: Flags) -> "Draft":
        return replace(self, steps=self.steps[steps].reset_index(drop=True))

    def withdraw(self, mark: str, cases: Flags) -> "Draft":
        """With these cases no longer marked as `began`, `finished` or `intact`."""
        return replace(self, cases=self.cases.assign(**{mark: self.cases[mark] & ~cases}))


def new_cases(ids: pd.Index) -> pd.DataFrame:
    return pd.DataFrame({"id": ids.astype(str), "began": True, "finished": True, "intact": True})
