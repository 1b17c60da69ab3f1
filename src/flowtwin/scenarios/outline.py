"""As much of a twin as a scenario is checked against. It can be read from the saved files without building the twin."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from flowtwin.errors import InputError
from flowtwin.scenarios.changes import where_of
from flowtwin.scenarios.conditions import Conditions, resolve
from flowtwin.scenarios.scenario import Scenario
from flowtwin.scenarios.window import Span
from flowtwin.selection import KnownValues, Selection
from flowtwin.staffing.roster import Roster


class AttributeOutline(Protocol):
    """A set of `values`, or a quantity from the first of its `edges` to the last."""

    @property
    def name(self) -> str: ...
    @property
    def values(self) -> KnownValues: ...
    @property
    def edges(self) -> tuple[float, ...]: ...
    @property
    def whole_numbers(self) -> bool: ...


@dataclass(frozen=True)
class Outline:
    """`giving_up` are the activities that record the end of a case's patience."""

    activities: tuple[str, ...]
    attributes: Sequence[AttributeOutline]
    roster: Roster | None
    giving_up: tuple[str, ...]

    def conditions(self, scenario: Scenario, period: Span | None = None) -> Conditions:
        """Check a scenario against the twin, and against any real `period` that it is run in."""
        values = {attribute.name: attribute.values for attribute in self.attributes}
        conditions = resolve(scenario, self.activities, values, self.roster, period)
        for place, table in scenario.tables:
            if not all(map(self._is_met, where_of(table, values, place))):
                raise InputError(f"{place}: no case of this twin meets its `where`. Widen it.")
        for activity in self.giving_up:
            if any(rule.factor != 1 for rule in conditions.duration_rules.get(activity, ())):
                raise InputError(
                    f'{scenario.place}: [[durations]] names "{activity}", which is giving up a wait and has no '
                    "duration of its own. Take it out."
                )
        return conditions

    def _is_met(self, selection: Selection) -> bool:
        """Listed values are the twin's own. A range must reach into that of the quantity."""
        if selection.values:
            return True
        attribute = next(each for each in self.attributes if each.name == selection.attribute)
        edges = np.round(attribute.edges) if attribute.whole_numbers else attribute.edges
        lowest = max(selection.low, edges[0])
        highest = min(selection.high, edges[-1])
        return bool((np.ceil(lowest) if attribute.whole_numbers else lowest) <= highest)
