"""Sorts those who wait for a resource into lines. All who may have the same servers stand in one."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from flowtwin.arrays import Flags


class Remit(NamedTuple):
    """The `cases` and the `activities` that some servers take. None is all."""

    cases: Flags | None = None
    activities: frozenset[int] | None = None


class Lines:
    """`takes` has a row for each line, which says whose `remits` it is within."""

    def __init__(self, remits: Sequence[Remit]) -> None:
        cases = max((len(remit.cases) for remit in remits if remit.cases is not None), default=0)
        everyone = np.ones(max(cases, 1), dtype=bool)
        by_case = np.column_stack([everyone if remit.cases is None else remit.cases for remit in remits])
        kinds, kind_of = np.unique(by_case, axis=0, return_inverse=True)
        named = sorted({activity for remit in remits for activity in remit.activities or ()})
        by_activity = [[remit.activities is None or each in remit.activities for remit in remits] for each in named]
        of_others = [remit.activities is None for remit in remits]
        self.takes: Flags = np.vstack([kinds & each for each in (of_others, *by_activity)])
        self._of_case: list[int] = kind_of.ravel().tolist() if cases else []
        self._of_activity = {activity: place * len(kinds) for place, activity in enumerate(named, start=1)}

    def of(self, case: int, activity: int) -> int:
        return (self._of_case[case] if self._of_case else 0) + self._of_activity.get(activity, 0)
