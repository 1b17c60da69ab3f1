"""The `where` of a roster row, such as `acuity=4|5` or `age<18; arrival_mode=walk-in`."""

import math
import re
from collections.abc import Mapping

from flowtwin.errors import InputError
from flowtwin.logs.names import EMPTY_VALUE, folded
from flowtwin.selection import Bounds, KnownValues, Selection, Where, select, together

_NUMBER = r"[-+]?\d+(?:\.\d+)?"
_BETWEEN_CONDITIONS = re.compile(r"\s*(?:[;&,]|\sand\s)\s*(?=[^;&,|=<>]+[=<>])", re.IGNORECASE)
_CONDITION = re.compile(r"([^=<>!]+?)\s*(<=|>=|==?|<|>)\s*(.+)")
_RANGE = re.compile(rf"({_NUMBER})\s*(?:-|\u2013|to)\s*({_NUMBER})")
_EVERYONE = EMPTY_VALUE | {"all", "any"}


def read_where(text: str, attributes: Mapping[str, KnownValues]) -> Where:
    if folded(text) in _EVERYONE:
        return ()
    selections = []
    for condition in _BETWEEN_CONDITIONS.split(text.replace("\u2264", "<=").replace("\u2265", ">=")):
        match = _CONDITION.fullmatch(condition.strip())
        if not match:
            raise InputError(f'where is "{text}". Write an attribute and its values, like acuity=4|5 or age<18.')
        name, sign, wanted = match.groups()
        if sign.startswith("="):
            selections.append(_equal_to(name, wanted, attributes))
        else:
            selections.append(select(name, _bounds(sign, wanted), attributes, '"where"'))
    return together(selections)


def _equal_to(name: str, wanted: str, attributes: Mapping[str, KnownValues]) -> Selection:
    """A value may itself look like a range, or hold a comma."""
    values = [value.strip() for value in wanted.split("|")]
    try:
        return select(name, values, attributes, '"where"')
    except InputError:
        if match := _RANGE.fullmatch(wanted):
            return select(name, Bounds(float(match[1]), float(match[2])), attributes, '"where"')
        return select(name, [value.strip() for value in re.split(r"[|,]", wanted)], attributes, '"where"')


def _bounds(sign: str, typed: str) -> Bounds:
    if not re.fullmatch(_NUMBER, typed):
        raise InputError(f'where has "{sign}{typed}", but only a number can follow {sign}.')
    number = float(typed)
    if sign.startswith("<"):
        return Bounds(high=number if sign == "<=" else math.nextafter(number, -math.inf))
    return Bounds(low=number if sign == ">=" else math.nextafter(number, math.inf))
