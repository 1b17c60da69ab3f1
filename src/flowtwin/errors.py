"""The errors that flowtwin raises on purpose, and the phrases that their messages share."""

from collections.abc import Iterable
from itertools import islice

MOST_SEED = 2**32 - 1


class InputError(ValueError):
    """Something that the user gave cannot be used. The message names the place, the cause and the way out."""


class SimulationError(RuntimeError):
    """A simulation was stopped, because its figures would have meant nothing."""


def listing(names: Iterable[object], most: int = 20) -> str:
    """Quote names for a message: `"a", "b" and "c"`."""
    quoted = [f'"{name}"' for name in islice(names, most + 1)]
    if len(quoted) > most:
        quoted[most] = "others"
    if len(quoted) < 2:
        return quoted[0] if quoted else "none"
    return f"{', '.join(quoted[:-1])} and {quoted[-1]}"


def within(name: str, value: float, low: float, high: float) -> None:
    """Refuse an option that is out of its range, or is not a number."""
    if not low <= value <= high:
        raise InputError(f"{name} is {value}, but it must be from {low:,} to {high:,}.")


def check_seed(seed: int) -> None:
    within("--seed", seed, 0, MOST_SEED)
