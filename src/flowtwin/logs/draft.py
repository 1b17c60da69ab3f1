"""The steps that a table shows, before they are made into visits."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from flowtwin.arrays import Flags, Floats, Ints
from flowtwin.logs.ledger import Ledger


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
        return (np.bincount(self.activity[among & marked], minlength=size) / np.maximum(counts, 1))[self.activity]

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
