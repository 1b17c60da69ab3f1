"""A scenario checked against one twin, and turned into the numbers that a simulation looks up."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from flowtwin.arrays import Flags, Floats, Ints
from flowtwin.clock import WEEK
from flowtwin.errors import InputError
from flowtwin.logs.names import find_name
from flowtwin.scenarios.capacity import staffed
from flowtwin.scenarios.scenario import LARGEST_FACTOR, Scenario, placed, where_of
from flowtwin.selection import KnownValues, Where, examples_of, meets, narrowed
from flowtwin.staffing.roster import Roster

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class FactorRule:
    """A factor for the cases `where` that arrive, or come to a step, within `window`."""

    factor: float
    window: Flags
    where: Where = ()


@dataclass(frozen=True)
class Conditions:
    """What a simulation needs to know of a scenario. Minutes of the week count from Monday 00:00.

    `roster` holds the changed typical week, and no dated shifts. `duration_rules` are by activity. No case's
    `arrival_factor` is above `peak_arrival_factor`.
    """

    name: str
    roster: Roster | None = None
    duration_rules: dict[str, tuple[FactorRule, ...]] = field(default_factory=dict)
    arrival_rules: tuple[FactorRule, ...] = ()
    peak_arrival_factor: float = 1.0

    def arrival_factor(self, minute_of_week: Ints, attributes: "pd.DataFrame") -> Floats:
        """The factor on the rate of each candidate case: the product of the rules that it meets."""
        factors = np.ones(len(minute_of_week))
        for rule in self.arrival_rules:
            factors[rule.window[minute_of_week] & meets(rule.where, attributes)] *= rule.factor
        return factors

    def with_arrivals_times(self, factor: float) -> "Conditions":
        rules = (*self.arrival_rules, FactorRule(factor, np.ones(WEEK, dtype=bool)))
        return replace(self, arrival_rules=rules, peak_arrival_factor=self.peak_arrival_factor * factor)


def resolve(
    scenario: Scenario, activities: Sequence[str], attributes: Mapping[str, KnownValues], roster: Roster | None
) -> Conditions:
    """Check a scenario against a twin's activities, roster and attributes (their values, or None if continuous)."""
    rules = tuple(
        FactorRule(table.factor, table.window(), where_of(table, attributes, place))
        for place, table in placed(scenario, "arrivals", scenario.arrivals)
    )
    peak = _peak_factor(rules)
    if peak == 0:
        raise InputError(f'{scenario.place}: [[arrivals]] leaves no case at all. Limit it with "hours" or "where".')
    _check_product(peak, scenario, "arrivals")
    durations = _duration_rules(scenario, activities, attributes)
    return Conditions(scenario.name, staffed(scenario, roster, attributes), durations, rules, peak)


def _check_product(largest: float, scenario: Scenario, kind: str) -> None:
    if largest > LARGEST_FACTOR * (1 + 1e-6):
        raise InputError(
            f"{scenario.place}: the factors of [[{kind}]] multiply to {largest:g} where they overlap, "
            f"and the limit is {LARGEST_FACTOR}. Lower them, or keep them apart."
        )


def _peak_factor(rules: Sequence[FactorRule]) -> float:
    """The largest product over the sets of rules that one case can meet together."""
    if not rules:
        return 1.0
    together = np.unique(np.column_stack([rule.window for rule in rules]), axis=0)
    wheres = [rule.where for rule in rules]
    for attribute in {selection.attribute for where in wheres for selection in where}:
        missing_or_any = [np.nan, *examples_of(wheres, attribute)]
        together = narrowed(together, wheres, attribute, missing_or_any)
    products = np.ones(len(together))
    for rule, met in zip(rules, together.T, strict=True):  # In the order of `arrival_factor`, to round as it does.
        products[met] *= rule.factor
    return float(products.max())


def _duration_rules(
    scenario: Scenario, activities: Sequence[str], attributes: Mapping[str, KnownValues]
) -> dict[str, tuple[FactorRule, ...]]:
    rules: dict[str, tuple[FactorRule, ...]] = {}
    for place, table in placed(scenario, "durations", scenario.durations):
        activity = find_name(table.activity, activities, "activity", place)
        rule = FactorRule(table.factor, table.window(), where_of(table, attributes, place))
        rules[activity] = (*rules.get(activity, ()), rule)
    for own in rules.values():
        _check_product(_peak_factor(own), scenario, "durations")
    return rules
