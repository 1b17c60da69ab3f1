"""Sorts those who wait for a resource into lines. All who may have the same servers stand in one."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from flowtwin.arrays import Flags


class Eligibility(NamedTuple):
    """The `cases` and the `activities` that some servers take. None is all."""

    cases: Flags | None = None
    activities: frozenset[int] | None = None


class Lines:
    """`takes` has a row for each line, which says whose `eligibility` it is within."""

    def __init__(self, eligibility: Sequence[Eligibility]) -> None:
        cases = max((len(eligible.cases) for eligible in eligibility if eligible.cases is not None), default=0)
        everyone = np.ones(max(cases, 1), dtype=bool)
        by_case = np.column_stack([everyone if eligible.cases is None else eligible.cases for eligible in eligibility])
        kinds, kind_of = np.unique(by_case, axis=0, return_inverse=True)
        named = sorted({activity for eligible in eligibility for activity in eligible.activities or ()})
        by_activity = [
            [eligible.activities is None or each in eligible.activities for eligible in eligibility] for each in named
        ]
        of_others = [eligible.activities is None for eligible in eligibility]
        self.takes: Flags = np.vstack([kinds & each for each in (of_others, *by_activity)])
        self._of_case: list[int] = kind_of.ravel().tolist() if cases else []
        self._of_activity = {activity: place * len(kinds) for place, activity in enumerate(named, start=1)}

    def of(self, case: int, activity: int) -> int:
        return (self._of_case[case] if self._of_case else 0) + self._of_activity.get(activity, 0)
