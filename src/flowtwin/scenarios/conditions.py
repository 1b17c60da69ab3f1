"""A scenario checked against one twin, and turned into the numbers that a simulation looks up."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from flowtwin.arrays import Floats
from flowtwin.clock import WEEK
from flowtwin.errors import InputError
from flowtwin.logs.names import find_name
from flowtwin.scenarios.calendar_days import date_at
from flowtwin.scenarios.capacity import Rule, Staffed, staffed
from flowtwin.scenarios.changes import LARGEST_FACTOR, where_of
from flowtwin.scenarios.payroll import Payroll
from flowtwin.scenarios.scenario import Scenario, placed
from flowtwin.scenarios.skill_mix import SkillMix, check_someone_helps, skill_mixes
from flowtwin.scenarios.window import Span, Window, distinct_minutes
from flowtwin.selection import KnownValues, Where, examples_of, meets, narrowed
from flowtwin.staffing.roster import Roster

if TYPE_CHECKING:
    import pandas as pd

RUN_OFF = 2 * WEEK  # after a real period, for which its shifts are followed while its last patients finish


@dataclass(frozen=True)
class FactorRule:
    """A factor for the cases `where` that arrive, or come to a step, within `window`."""

    factor: float
    window: Window
    where: Where = ()


@dataclass(frozen=True)
class Conditions:
    """What a simulation needs to know of a scenario.

    `roster` has the twin's pools, changed, and then any new ones. `duration_rules` are by activity. No case's
    `arrival_factor` is above `peak_arrival_factor`.
    """

    name: str
    roster: Roster | None = None
    duration_rules: dict[str, tuple[FactorRule, ...]] = field(default_factory=dict)
    arrival_rules: tuple[FactorRule, ...] = ()
    peak_arrival_factor: float = 1.0
    rules: tuple[Rule, ...] = ()
    skills: tuple[SkillMix, ...] = ()
    payroll: Payroll = field(default_factory=Payroll)

    def arrival_factor(self, wall: Floats, attributes: "pd.DataFrame") -> Floats:
        """The factor on the rate of each candidate case: the product of the rules that it meets."""
        factors = np.ones(len(wall))
        for rule in self.arrival_rules:
            factors[rule.window.holds(wall) & meets(rule.where, attributes)] *= rule.factor
        return factors

    def with_arrivals_times(self, factor: float) -> "Conditions":
        rules = (*self.arrival_rules, FactorRule(factor, Window.of()))
        return replace(self, arrival_rules=rules, peak_arrival_factor=self.peak_arrival_factor * factor)


def resolve(
    scenario: Scenario,
    activities: Sequence[str],
    attributes: Mapping[str, KnownValues],
    roster: Roster | None,
    period: Span | None = None,
) -> Conditions:
    """Check a scenario against a twin's activities, roster and attributes (their values, or None if continuous).

    A forecast or a replay has a real `period`, in which dated shifts are followed.
    """
    if period:
        _check_dates_occur(scenario, period)
    rules = tuple(
        FactorRule(table.factor, table.window, where_of(table, attributes, place))
        for place, table in placed(scenario, "arrivals", scenario.arrivals)
    )
    peak = _peak_factor(rules)
    if peak == 0:
        raise InputError(f'{scenario.place}: [[arrivals]] leaves no case at all. Limit it with "hours" or "where".')
    _check_product(peak, scenario, "arrivals")
    durations = _duration_rules(scenario, activities, attributes)
    skills: tuple[SkillMix, ...] = ()
    staff = Staffed()
    if roster:
        skills, roster = skill_mixes(scenario, roster, activities, attributes)
        staff = staffed(scenario, roster, attributes, period and Span(period.start // 1, period.end + RUN_OFF))
        check_someone_helps(scenario, skills, staff.roster or roster)
    elif scenario.capacity or scenario.skills:
        raise InputError(
            f"{scenario.place}: [[{'capacity' if scenario.capacity else 'skills'}]] changes staff, but this twin was "
            "fitted without a roster and knows nothing of them. Fit it again with --roster FILE: a CSV file of pool, "
            "activities, from and servers."
        )
    return Conditions(scenario.name, staff.roster, durations, rules, peak, staff.rules, skills, staff.payroll)


def _check_dates_occur(scenario: Scenario, period: Span) -> None:
    """A real period may be a few hours of a long surge, so some of the dates are enough."""
    for place, table in scenario.tables:
        if table.dates and not table.window.holds(np.arange(*period)).any():
            raise InputError(
                f'{place} has dates = "{table.dates}", which is outside the run. That is from {date_at(period.start)} '
                f"to {date_at(period.end - 1)}. Change them, or take them out."
            )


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
    minutes = distinct_minutes(Span.around(rule.window.span for rule in rules))
    holding = np.column_stack([rule.window.holds(minutes) for rule in rules])
    changes = np.diff(holding, axis=0, prepend=~holding[:1]).any(axis=1)
    together = np.unique(holding[changes], axis=0)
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
        rule = FactorRule(table.factor, table.window, where_of(table, attributes, place))
        rules[activity] = (*rules.get(activity, ()), rule)
    for own in rules.values():
        _check_product(_peak_factor(own), scenario, "durations")
    return rules
