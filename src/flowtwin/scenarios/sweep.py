"""Sweeps: a list in place of a number stands for a scenario for every combination."""

import itertools
import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from flowtwin.errors import InputError
from flowtwin.scenarios.changes import TABLES
from flowtwin.scenarios.scenario import Scenario, SweepPoint, scenario_place

MOST_COMBINATIONS = 200
SWEPT_KEYS = ("factor", "change", "servers", "waiting")


class _Axis(NamedTuple):
    """A list of `values` for the `key` of one table, or of its `when`."""

    kind: str
    position: int
    key: str
    values: list[Any]

    def number_in(self, scenario: Scenario) -> float:
        table = getattr(scenario, self.kind)[self.position]
        return float(getattr(table.when if self.key == "waiting" else table, self.key))

    def with_value(self, table: Mapping[str, Any], value: Any) -> dict[str, Any]:
        if self.key == "waiting":
            return {**table, "when": {**table["when"], self.key: value}}
        return {**table, self.key: value}


def sweep(name: str, **fields: Any) -> list[Scenario]:
    """The scenarios of these fields, named like `flu[arrivals=1.1]`. With no list, that is the one scenario."""
    place = scenario_place(name, fields.get("source"))
    tables = {
        kind: [given] if isinstance(given, Mapping) else given for kind, given in fields.items() if kind in TABLES
    }
    axes = list(_axes(tables, place))
    if not axes:
        return [Scenario(name, **fields)]
    if (count := math.prod(len(axis.values) for axis in axes)) > MOST_COMBINATIONS:
        raise InputError(
            f"{place}: its lists make {count:,} combinations, and the limit is {MOST_COMBINATIONS}. Shorten them."
        )
    names = _axis_names(tables, axes)
    scenarios = []
    for values in itertools.product(*(axis.values for axis in axes)):
        chosen = {kind: list(given) if isinstance(given, list | tuple) else given for kind, given in tables.items()}
        for axis, value in zip(axes, values, strict=True):
            chosen[axis.kind][axis.position] = axis.with_value(chosen[axis.kind][axis.position], value)
        checked = Scenario(name, **(fields | chosen))
        numbers = tuple(axis.number_in(checked) for axis in axes)
        settings = [f"{axis}={number:g}" for axis, number in zip(names, numbers, strict=True)]
        label = " ".join(settings)
        point = SweepPoint(name, names, numbers, tuple(axis.key for axis in axes))
        scenarios.append(checked.model_copy(update={"name": f"{name}[{label}]", "sweep": point}))
    return scenarios


def _axes(tables: Mapping[str, Any], place: str) -> Iterator[_Axis]:
    """Tables of the wrong shape are passed over, since `Scenario` explains what is wrong with them."""
    for kind, given in tables.items():
        for position, table in enumerate(given if isinstance(given, list | tuple) else ()):
            for key in SWEPT_KEYS if isinstance(table, Mapping) else ():
                holder = table.get("when") if key == "waiting" else table
                values = holder.get(key) if isinstance(holder, Mapping) else None
                if not isinstance(values, list | tuple):
                    continue
                if not values or any(values.count(value) > 1 for value in values):
                    raise InputError(f"{place}: [[{kind}]] has {key} = {list(values)}. List some numbers, each once.")
                yield _Axis(kind, position, key, list(values))


def _axis_names(tables: Mapping[str, Any], axes: list[_Axis]) -> tuple[str, ...]:
    """By what each list changes, and numbered where two change the same."""
    names = []
    for axis in axes:
        table = tables[axis.kind][axis.position]
        name = str(table.get("pool") or table.get("activity") or axis.kind)
        prefix = "waiting for " if axis.key == "waiting" else "time of " * (axis.kind == "skills")
        names.append(prefix + name)
    repeated = {name for name in names if names.count(name) > 1}
    numbered = enumerate(names, start=1)
    return tuple(f"{name} {number}" if name in repeated else name for number, name in numbered)
