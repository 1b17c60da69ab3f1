"""Which cases a `where` picks, checked against the attributes that a twin knows."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from flowtwin.arrays import Array, Flags
from flowtwin.errors import InputError, listing
from flowtwin.logs.names import find_name, folded
from flowtwin.privacy import LEAST_GROUP

if TYPE_CHECKING:
    import pandas as pd

KnownValues = tuple[str, ...] | tuple[float, ...] | None
Value = str | bool | int | float


@dataclass(frozen=True)
class Bounds:
    low: float = -np.inf
    high: float = np.inf


@dataclass(frozen=True)
class Selection:
    """Cases whose attribute is one of `values` or, where there are none, from `low` to `high`. Missing is neither."""

    attribute: str
    values: tuple[str | float, ...] = ()
    low: float = -np.inf
    high: float = np.inf

    def matches(self, column: Array) -> Flags:
        if self.values:
            wanted = set(self.values)
            return np.array([value in wanted for value in column.tolist()], dtype=bool)
        numbers = column.astype(float)
        return (numbers >= self.low) & (numbers <= self.high)

    def examples(self) -> tuple[str | float, ...]:
        """Values on each side of every edge of the selection."""
        below = np.nextafter(self.low, -np.inf)
        above = np.nextafter(self.high, np.inf)
        return self.values or (self.low, self.high, below, above)

    def __str__(self) -> str:
        """As a roster has it."""
        if self.values:
            return f"{self.attribute}={'|'.join(map(label, self.values))}"
        ends = ((">", self.low), ("<", self.high))
        return "; ".join(_bound(self.attribute, sign, end) for sign, end in ends if np.isfinite(end))


# The cases that meet all of these. With none, that is everyone.
Where = tuple[Selection, ...]


def together(selections: Iterable[Selection]) -> Where:
    """One for each attribute, in one order, so that two spellings of a class of cases are equal."""
    merged: dict[str, Selection] = {}
    for each in selections:
        other = merged.setdefault(each.attribute, each)
        values = tuple(value for value in other.values if value in each.values)
        if (each.values and not values) or max(each.low, other.low) > min(each.high, other.high):
            raise InputError(f'no case meets both "{other}" and "{each}". Use "|" between values of which any will do.')
        merged[each.attribute] = Selection(each.attribute, values, max(each.low, other.low), min(each.high, other.high))
    return tuple(merged[name] for name in sorted(merged))


def in_whole_numbers(where: Where) -> Where:
    """A scenario has no way to write `age<18` but as up to 17."""
    return tuple(replace(each, low=_inward(each.low, np.ceil), high=_inward(each.high, np.floor)) for each in where)


def _inward(end: float, rounding: np.ufunc) -> float:
    return float(rounding(end)) if round(end, 9) % 1 == 0 else end


def meets(where: Where, attributes: "pd.DataFrame") -> Flags:
    met = np.ones(len(attributes), dtype=bool)
    for selection in where:
        met &= selection.matches(attributes[selection.attribute].to_numpy())
    return met


def meets_any(selections: Iterable[Selection], attributes: "pd.DataFrame") -> Flags:
    return np.any([np.zeros(len(attributes), dtype=bool), *(meets((each,), attributes) for each in selections)], axis=0)


def spelled(where: Where) -> str:
    return "; ".join(map(str, where))


def kinds_of_case(wheres: Sequence[Where], attributes: Mapping[str, KnownValues]) -> Flags:
    """(kinds, wheres): each set of these that one case can meet. A case with a missing value is of no kind."""
    kinds = np.ones((1, len(wheres)), dtype=bool)
    for name in {selection.attribute for where in wheres for selection in where}:
        kinds = narrowed(kinds, wheres, name, attributes[name] or examples_of(wheres, name))
    return kinds


def examples_of(wheres: Sequence[Where], attribute: str) -> list[str | float]:
    return [value for where in wheres for each in where if each.attribute == attribute for value in each.examples()]


def narrowed(kinds: Flags, wheres: Sequence[Where], attribute: str, values: Sequence[str | float]) -> Flags:
    """The sets of `wheres` that these kinds of case still meet, with each of these values of one attribute."""
    column = np.array(values, dtype=object)
    met = np.ones((len(column), len(wheres)), dtype=bool)
    for at, where in enumerate(wheres):
        for selection in where:
            if selection.attribute == attribute:
                met[:, at] &= selection.matches(column)
    return np.unique((kinds[:, None] & np.unique(met, axis=0)).reshape(-1, len(wheres)), axis=0)


def select(name: str, wanted: Sequence[Value] | Bounds, attributes: Mapping[str, KnownValues], place: str) -> Selection:
    """One entry of a `where`, in the twin's own spelling."""
    if not attributes:
        raise InputError(f'{place} names the attribute "{name}", but none was read. Fit with --attributes.')
    attribute = find_name(name, list(attributes), "attribute", place)
    known = attributes[attribute]
    if isinstance(wanted, Bounds):
        return _in_range(attribute, wanted, known, place)
    if known is None:
        raise InputError(
            f'{place} lists values of "{attribute}", which is a continuous number. '
            f"Give a range, like where = {{ {attribute} = {{ min = 18, max = 64 }} }}, or {attribute}>=65 in a roster."
        )
    found = {each for value in wanted for each in _spelled(value, attribute, known, place)}
    return Selection(attribute, tuple(value for value in known if value in found))


def _in_range(attribute: str, wanted: Bounds, known: KnownValues, place: str) -> Selection:
    low = wanted.low
    high = wanted.high
    if known is None:
        return Selection(attribute, low=low, high=high)
    values = tuple(value for value in known if isinstance(number := _key(value), float) and low <= number <= high)
    if not values:
        raise InputError(f'{place} gives a range that holds no value of "{attribute}". Its values are {_shown(known)}.')
    return Selection(attribute, values)


def _spelled(value: Value, attribute: str, known: Sequence[str | float], place: str) -> list[str | float]:
    keys = {str(value).lower(), float(value)} if isinstance(value, bool) else {_key(value)}
    found = [each for each in known if _key(each) in keys]
    if not found:
        raise InputError(
            f'{place} names the value "{value}" of "{attribute}", but its values are {_shown(known)}. '
            f"None is kept that fewer than {LEAST_GROUP} cases have."
        )
    return found


def _key(value: str | float) -> str | float:
    """What `4`, `4.0` and `"4"` have in common, and `"Walk-in"` and `" walk-in"`."""
    try:
        number = float(value)
    except (ValueError, OverflowError):
        number = np.nan
    return number if np.isfinite(number) else folded(str(value))


def _shown(known: Sequence[str | float]) -> str:
    return listing(map(label, known))


def label(value: str | float) -> str:
    """A value as people write it: 3, not 3.0."""
    return value if isinstance(value, str) else f"{value:.15g}"


def _bound(attribute: str, sign: str, end: float) -> str:
    """An end that lies just beside a round number leaves that number out."""
    rounded = round(end, 9)
    return f"{attribute}{sign}{'=' * (rounded == end)}{label(rounded)}"
