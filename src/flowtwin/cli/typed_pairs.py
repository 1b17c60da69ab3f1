"""Flags that give a number for each of several things."""

from collections.abc import Sequence

from flowtwin.errors import InputError


def seen_targets(typed: Sequence[str] | None) -> dict[str, float]:
    """Minutes by class of case. Those for everyone have no class."""
    targets: dict[str, float] = {}
    for text in typed or ():
        cases, _, minutes = text.rpartition(":")
        try:
            number = float(minutes)
        except ValueError:
            raise InputError(f'--target-seen is "{text}". Write minutes, as in 60, or "acuity=2:10".') from None
        _add(targets, cases.strip(), number, "--target-seen")
    return targets


def pool_costs(typed: Sequence[str] | None) -> dict[str, float]:
    from flowtwin.logs.names import folded
    from flowtwin.staffing.costs import read_cost

    costs: dict[str, float] = {}
    for text in typed or ():
        pool, _, amount = text.rpartition("=")
        if not pool:
            raise InputError(f'--cost is "{text}". Write a pool and the cost of an hour, like "physicians=150".')
        try:
            cost = read_cost(amount.strip())
        except InputError as error:
            raise InputError(f'--cost of "{pool}": {error}') from None
        _add(costs, next((each for each in costs if folded(each) == folded(pool)), pool), cost, "--cost")
    return costs


def _add(numbers: dict[str, float], name: str, number: float, flag: str) -> None:
    if name in numbers and numbers[name] != number:
        raise InputError(f'{flag} gives "{name}" both {numbers[name]:g} and {number:g}. Keep one.')
    numbers[name] = number
