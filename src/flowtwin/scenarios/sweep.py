"""Sweeps: a list in place of a number stands for a scenario for every combination."""

import itertools
import math
from collections.abc import Iterator, Mapping
from typing import Any

from flowtwin.errors import InputError
from flowtwin.scenarios.scenario import TABLES, Scenario, SweepPoint

MOST_COMBINATIONS = 200
SWEPT_KEYS = ("factor", "change", "servers")


def sweep(name: str, **fields: Any) -> list[Scenario]:
    """The scenarios of these fields, named like `flu[arrivals=1.1]`. With no list, that is the one scenario."""
    place = fields.get("source") or f'The scenario "{name}"'
    tables = {
        kind: [given] if isinstance(given, Mapping) else given for kind, given in fields.items() if kind in TABLES
    }
    lists = dict(_lists(tables, place))
    if not lists:
        return [Scenario(name, **fields)]
    if (count := math.prod(map(len, lists.values()))) > MOST_COMBINATIONS:
        raise InputError(
            f"{place}: its lists make {count:,} combinations, and the limit is {MOST_COMBINATIONS}. Shorten them."
        )
    axes, scenarios = _axis_names(tables, list(lists)), []
    for values in itertools.product(*lists.values()):
        chosen = {kind: list(given) if isinstance(given, list | tuple) else given for kind, given in tables.items()}
        for (kind, position, key), value in zip(lists, values, strict=True):
            chosen[kind][position] = {**chosen[kind][position], key: value}
        checked = Scenario(name, **(fields | chosen))
        numbers = tuple(float(getattr(getattr(checked, kind)[position], key)) for kind, position, key in lists)
        label = " ".join(f"{axis}={number:g}" for axis, number in zip(axes, numbers, strict=True))
        scenarios.append(
            checked.model_copy(update={"name": f"{name}[{label}]", "sweep": SweepPoint(name, axes, numbers)})
        )
    return scenarios


def _lists(tables: Mapping[str, Any], place: str) -> Iterator[tuple[tuple[str, int, str], list[Any]]]:
    for kind, given in tables.items():
        for position, table in enumerate(given if isinstance(given, list | tuple) else ()):
            for key in SWEPT_KEYS if isinstance(table, Mapping) else ():
                if isinstance(values := table.get(key), list | tuple):
                    if not values or any(values.count(value) > 1 for value in values):
                        raise InputError(
                            f"{place}: [[{kind}]] has {key} = {list(values)}. List some numbers, each once."
                        )
                    yield (kind, position, key), list(values)


def _axis_names(tables: Mapping[str, Any], places: list[tuple[str, int, str]]) -> tuple[str, ...]:
    """By what each list changes, and numbered where two change the same."""
    names = [str(tables[kind][at].get("pool") or tables[kind][at].get("activity") or kind) for kind, at, _ in places]
    return tuple(f"{name} {i + 1}" if names.count(name) > 1 else name for i, name in enumerate(names))
