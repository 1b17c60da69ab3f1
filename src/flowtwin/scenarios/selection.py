"""Which cases a `where` picks, checked against the attributes that a twin knows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from flowtwin.arrays import Array, Flags
from flowtwin.errors import InputError, listing
from flowtwin.logs.names import folded
from flowtwin.privacy import LEAST_GROUP
from flowtwin.scenarios.scenario import Range, Value, find_name

KnownValues = tuple[str, ...] | tuple[float, ...] | None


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


def select(name: str, wanted: Sequence[Value] | Range, attributes: Mapping[str, KnownValues], place: str) -> Selection:
    """One entry of a `where`, in the twin's own spelling."""
    if not attributes:
        raise InputError(f'{place} names the attribute "{name}", but this twin has none. Fit it with --attributes.')
    attribute = find_name(name, list(attributes), "attribute", place)
    known = attributes[attribute]
    if isinstance(wanted, Range):
        return _in_range(attribute, wanted, known, place)
    if known is None:
        raise InputError(
            f'{place} lists values of "{attribute}", which is a continuous number. '
            f"Give a range, like where = {{ {attribute} = {{ min = 18, max = 64 }} }}."
        )
    return Selection(attribute, tuple(found for value in wanted for found in _spelled(value, attribute, known, place)))


def _in_range(attribute: str, wanted: Range, known: KnownValues, place: str) -> Selection:
    low = -np.inf if wanted.min is None else wanted.min
    high = np.inf if wanted.max is None else wanted.max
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
            f'{place} names the value "{value}" of "{attribute}", but this twin has {_shown(known)}. '
            f"It keeps no value that fewer than {LEAST_GROUP} cases have."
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
    return listing(value if isinstance(value, str) else f"{value:g}" for value in known)
