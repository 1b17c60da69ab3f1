"""A scenario checked against one twin, and turned into the numbers that a simulation looks up."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from flowtwin.arrays import Flags, Floats, Ints
from flowtwin.clock import WEEK
from flowtwin.errors import InputError
from flowtwin.scenarios.scenario import LARGEST_FACTOR, Scenario, find_name, table_label
from flowtwin.scenarios.selection import KnownValues, Selection, select
from flowtwin.staffing.roster import MOST_SERVERS, PoolRoster, Roster
from flowtwin.week import format_moment

if TYPE_CHECKING:
    import pandas as pd

Change = TypeVar("Change")


@dataclass(frozen=True)
class ArrivalRule:
    """A factor on the rate of the cases that arrive within `window` and meet every selection."""

    factor: float
    window: Flags
    where: tuple[Selection, ...] = ()


@dataclass(frozen=True)
class Conditions:
    """What a simulation needs to know of a scenario. Minutes of the week count from Monday 00:00.

    `roster` holds the changed typical week, and no dated shifts. `duration_factors` is (activities, minutes of the
    week), or None where no duration changes. No case's `arrival_factor` is above `peak_arrival_factor`.
    """

    name: str
    roster: Roster | None = None
    duration_factors: Floats | None = None
    arrival_rules: tuple[ArrivalRule, ...] = ()
    peak_arrival_factor: float = 1.0

    def arrival_factor(self, minute_of_week: Ints, attributes: "pd.DataFrame") -> Floats:
        """The factor on the rate of each candidate case: the product of the rules that it meets."""
        factors = np.ones(len(minute_of_week))
        for rule in self.arrival_rules:
            meets = rule.window[minute_of_week]
            for selection in rule.where:
                meets = meets & selection.matches(attributes[selection.attribute].to_numpy())
            factors[meets] *= rule.factor
        return factors

    def with_arrivals_times(self, factor: float) -> "Conditions":
        rules = (*self.arrival_rules, ArrivalRule(factor, np.ones(WEEK, dtype=bool)))
        return replace(self, arrival_rules=rules, peak_arrival_factor=self.peak_arrival_factor * factor)


def resolve(
    scenario: Scenario, activities: Sequence[str], attributes: Mapping[str, KnownValues], roster: Roster | None
) -> Conditions:
    """Check a scenario against a twin's activities, roster and attributes (their values, or None if continuous)."""
    rules = tuple(
        ArrivalRule(
            table.factor,
            table.window(),
            tuple(select(name, wanted, attributes, place) for name, wanted in table.where.items()),
        )
        for place, table in _placed(scenario, "arrivals", scenario.arrivals)
    )
    peak = _peak_factor(rules)
    if peak == 0:
        raise InputError(f'{scenario.place}: [[arrivals]] leaves no case at all. Limit it with "hours" or "where".')
    _check_product(peak, scenario, "arrivals")
    return Conditions(scenario.name, _staffed(scenario, roster), _duration_factors(scenario, activities), rules, peak)


def _placed(scenario: Scenario, kind: str, tables: Sequence[Change]) -> Iterator[tuple[str, Change]]:
    for position, table in enumerate(tables):
        yield f"{scenario.place}: {table_label(kind, position, len(tables))}", table


def _check_product(largest: float, scenario: Scenario, kind: str) -> None:
    if largest > LARGEST_FACTOR * (1 + 1e-6):
        raise InputError(
            f"{scenario.place}: the factors of [[{kind}]] multiply to {largest:g} where they overlap, "
            f"and the limit is {LARGEST_FACTOR}. Lower them, or keep them apart."
        )


def _peak_factor(rules: Sequence[ArrivalRule]) -> float:
    """The largest product over the sets of rules that one case can meet together."""
    if not rules:
        return 1.0
    together = np.unique(np.column_stack([rule.window for rule in rules]), axis=0)
    for attribute in {selection.attribute for rule in rules for selection in rule.where}:
        pairs = together[:, None, :] & _met_by_some_value(rules, attribute)[None, :, :]
        together = np.unique(pairs.reshape(-1, len(rules)), axis=0)
    products = np.ones(len(together))
    for rule, meets in zip(rules, together.T, strict=True):  # In the order of `arrival_factor`, to round as it does.
        products[meets] *= rule.factor
    return float(products.max())


def _met_by_some_value(rules: Sequence[ArrivalRule], attribute: str) -> Flags:
    """(values, rules): which rules each kind of value of one attribute allows, a missing one included."""
    limits = [(at, each) for at, rule in enumerate(rules) for each in rule.where if each.attribute == attribute]
    examples = [value for _, selection in limits for value in selection.examples()]
    values = np.array([np.nan, *examples], dtype=object)
    met = np.ones((len(values), len(rules)), dtype=bool)
    for at, selection in limits:
        met[:, at] &= selection.matches(values)
    return np.unique(met, axis=0)


def _duration_factors(scenario: Scenario, activities: Sequence[str]) -> Floats | None:
    if not scenario.durations:
        return None
    factors = np.ones((len(activities), WEEK), dtype=np.float32)
    for place, table in _placed(scenario, "durations", scenario.durations):
        row = list(activities).index(find_name(table.activity, activities, "activity", place))
        factors[row, table.window()] *= table.factor
    _check_product(float(factors.max()), scenario, "durations")
    return factors


def _staffed(scenario: Scenario, roster: Roster | None) -> Roster | None:
    if roster is None:
        if scenario.capacity:
            raise InputError(
                f"{scenario.place}: [[capacity]] changes staff, but this twin was fitted without a roster and knows "
                "nothing of them. Fit it again with --roster FILE: a CSV file of pool, activities, from and servers."
            )
        return None
    weeks = {pool.name: pool.week.astype(np.int64) for pool in roster.pools}
    changed = {}
    for place, table in _placed(scenario, "capacity", scenario.capacity):
        name = find_name(table.pool, list(weeks), "pool", place)
        inside = table.window()
        if table.change is not None:
            weeks[name][inside] += table.change
        if table.servers is not None:
            weeks[name][inside] = table.servers
        changed[name] = weeks[name]
    # Only the outcome is checked, so that the two halves of a moved shift may come in either order.
    for name, week in changed.items():
        _check_staff(week, f'{scenario.place}: [[capacity]] leaves the pool "{name}"')
    return replace(roster, pools=tuple(PoolRoster(p.name, p.activities, weeks[p.name]) for p in roster.pools))


def _check_staff(week: Ints, leaves: str) -> None:
    if week.min() < 0:
        first = int(np.argmax(week < 0))
        raise InputError(
            f"{leaves} with {week[first]} staff on {format_moment(first)}, which is below zero. "
            'Remove fewer, or limit the change with "hours" and "days".'
        )
    if week.max() == 0:
        raise InputError(f"{leaves} never staffed, so its queue would never move. Keep someone on duty for some hours.")
    if week.max() > MOST_SERVERS:
        raise InputError(f"{leaves} with {week.max():,} staff, and the limit is {MOST_SERVERS:,}. Add fewer.")
