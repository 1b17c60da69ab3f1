"""Shifts on which a pool is one short of its roster. Its last server always comes."""

from dataclasses import dataclass

import numpy as np

from flowtwin.arrays import Floats
from flowtwin.clock import HOUR
from flowtwin.engine.shifts import Rota, Shifts

SHIFT_MINUTES = 8 * HOUR


def with_absence(shifts: Shifts, until: float, chance: float, uniform: Floats, midnight: float = 0.0) -> Shifts:
    """`uniform` has a draw for each shift of eight hours from `midnight`, and repeats."""
    first = (shifts.starts[0] - midnight) // SHIFT_MINUTES + 1
    starts = np.union1d(shifts.starts, np.arange(midnight + first * SHIFT_MINUTES, until, SHIFT_MINUTES))
    rostered = shifts.at(starts)
    absent = uniform[((starts - midnight) // SHIFT_MINUTES).astype(int) % len(uniform)] < chance
    return Shifts(starts, rostered - (absent & (rostered > 1)))


@dataclass(frozen=True)
class RotaWithAbsence:
    rostered: Rota
    chance: float
    uniform: Floats

    def shifts(self, start: float, end: float) -> Shifts:
        return with_absence(self.rostered.shifts(start, end), end, self.chance, self.uniform)

    def most_servers(self, since: float) -> int:
        return self.rostered.most_servers(since)
