"""Finds the activities and attributes that merely state the label.

A mark is a fact about a case, such as having an activity or a value. It is pure for a class if it is all but confined
to that class, beyond chance. Marks state a class if its pure ones together cover nearly all of its cases.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from scipy.stats import hypergeom
from sklearn.tree import DecisionTreeClassifier

from flowtwin.arrays import Flags, Ints
from flowtwin.outcomes.labels import Label
from flowtwin.outcomes.traces import Traces
from flowtwin.privacy import common_values

PURITY = 0.95
COVERAGE = 0.95
LIKELIHOOD_RATIO = 50
CHANCE = 0.01
LEAST_IN_RANGE = 5


@dataclass(frozen=True)
class Leak:
    """`states` is a class that it gives away."""

    kind: Literal["activity", "attribute"]
    name: str
    states: str


def find_leaks(traces: Traces, codes: Ints, label: Label) -> tuple[Leak, ...]:
    """Cutting at one activity can bare another as the last, so the search repeats on what is left."""
    leaks: list[Leak] = []
    while found := _activity_leaks(traces, codes, label):
        leaks += found
        traces = traces.before([leak.name for leak in found])
    for name, marks in _attribute_marks(traces, codes):
        if stated := _stated(marks, codes):
            leaks.append(Leak("attribute", name, label.classes[min(stated.values())]))
    return tuple(leaks)


def _activity_leaks(traces: Traces, codes: Ints, label: Label) -> list[Leak]:
    """Having an activity comes before ending on one: whatever precedes a leak is last in all the other cases."""
    column = traces.steps["activity"].cat
    activity = column.codes.to_numpy()
    last = np.diff(traces.case, append=-1) != 0
    # A model cannot read an activity that only a few cases have, and must not name it.
    common = common_values(traces.steps["activity"], traces.case)
    for events in (np.ones_like(last), last):
        marks = _marks(traces.case[events], activity[events], len(traces))
        stated = _stated(marks, codes)
        leaks = (Leak("activity", column.categories[at], label.classes[code]) for at, code in stated.items())
        if named := [leak for leak in leaks if leak.name in common]:
            return named
    return []


def _attribute_marks(traces: Traces, codes: Ints) -> Iterator[tuple[str, Flags]]:
    cases = np.arange(len(traces))
    for table, owner in ((traces.case_attributes, cases), (traces.event_attributes, traces.case)):
        for name, column in table.items():
            if pd.api.types.is_numeric_dtype(column):
                ranges = _ranges(column.groupby(owner).last().reindex(cases), codes)
                yield name, _marks(cases, ranges, len(cases))
            else:
                known = column.notna().to_numpy()
                marks = _marks(owner[known], pd.factorize(column[known])[0], len(cases))
                yield name, np.column_stack([marks, ~marks.any(axis=1)])


def _ranges(numbers: pd.Series, codes: Ints) -> Ints:
    """The few ranges of a number that best tell the classes apart, and one for where it is missing."""
    known = numbers.notna().to_numpy()
    ranges = np.zeros(len(numbers), dtype=np.int64)
    if known.any():
        tree = DecisionTreeClassifier(max_leaf_nodes=codes.max() + 2, min_samples_leaf=LEAST_IN_RANGE, random_state=0)
        ranks = numbers[known].rank().to_numpy()[:, None]
        ranges[known] = 1 + tree.fit(ranks, codes[known]).apply(ranks)
    return ranges


def _marks(case: Ints, value: Ints, cases: int) -> Flags:
    marks = np.zeros((cases, int(value.max(initial=0)) + 1), dtype=bool)
    marks[case, value] = True
    return marks


def _stated(marks: Flags, codes: Ints) -> dict[int, int]:
    """The class that each column of `marks` helps to state, for those that do."""
    stated: dict[int, int] = {}
    marked = marks.sum(axis=0)
    for code in np.unique(codes).tolist():
        of_class = marks[codes == code]
        class_size = len(of_class)
        others = len(codes) - class_size
        inside = of_class.sum(axis=0)
        outside = marked - inside
        confined = inside * others >= LIKELIHOOD_RATIO * outside * class_size
        pure = confined & (inside >= PURITY * marked) & (inside > 0)
        p_values = hypergeom.sf(inside[pure] - 1, len(codes), class_size, marked[pure])
        pure[pure] = p_values < CHANCE
        if of_class[:, pure].any(axis=1).mean() >= COVERAGE:
            stated |= dict.fromkeys(np.flatnonzero(pure).tolist(), code)
    return stated
