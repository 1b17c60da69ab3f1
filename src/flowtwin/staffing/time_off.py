"""Time off that a roster does not show: shifts on which a pool is one short, and breaks."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from flowtwin.arrays import Floats
from flowtwin.clock import HOUR
from flowtwin.engine.shifts import Rota, Shifts

SHIFT_MINUTES = 8 * HOUR
BREAK_MINUTES = 40  # a whole part of a shift. A step that is under way is finished first, and takes some of them.


class TimeOffDraws(NamedTuple):
    """A uniform draw for each shift from a midnight on, and one for each stretch as long as a break. Both repeat."""

    shifts: Floats
    breaks: Floats

    @classmethod
    def around(cls, shifts: Floats, rng: np.random.Generator) -> "TimeOffDraws":
        """With draws for breaks that give each of those shifts its share, at times of chance."""
        return cls(shifts, spread_evenly((len(shifts), SHIFT_MINUTES // BREAK_MINUTES), rng))


def spread_evenly(shape: tuple[int, ...], rng: np.random.Generator) -> Floats:
    """Uniform draws, flattened. Along the second axis, one falls in each equal part of the range."""
    rank = rng.random(shape).argsort(axis=1)
    return (rank + rng.random(shape)).ravel() / shape[1]


def with_time_off(
    shifts: Shifts, until: float, absence: float, breaks: float, draws: TimeOffDraws, midnight: float = 0.0
) -> Shifts:
    """`absence` is the chance of being one short, though the last server always comes.

    `breaks` is the share of their time that those who came are away, whether or not anybody waits.
    """
    first = (shifts.starts[0] - midnight) // BREAK_MINUTES + 1
    starts = np.union1d(shifts.starts, np.arange(midnight + first * BREAK_MINUTES, until, BREAK_MINUTES))

    def drawn(uniform: Floats, minutes: int) -> Floats:
        return uniform[np.floor((starts - midnight) / minutes).astype(int) % len(uniform)]

    rostered = shifts.at(starts)
    came = rostered - ((drawn(draws.shifts, SHIFT_MINUTES) < absence) & (rostered > 1))
    servers = came - np.floor(breaks * came + drawn(draws.breaks, BREAK_MINUTES)).astype(int)
    changes = np.diff(servers, prepend=-1) != 0
    return Shifts(starts[changes], servers[changes])


@dataclass(frozen=True)
class RotaWithTimeOff:
    rostered: Rota
    absence: float
    breaks: float
    draws: TimeOffDraws

    def shifts(self, start: float, end: float) -> Shifts:
        return with_time_off(self.rostered.shifts(start, end), end, self.absence, self.breaks, self.draws)

    def most_servers(self, since: float) -> int:
        return self.rostered.most_servers(since)
