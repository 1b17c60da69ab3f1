"""Daily patterns of real shifts, and a quick model of their queue that says which are worth simulating."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from flowtwin.arrays import Floats, Ints
from flowtwin.clock import HOUR
from flowtwin.compiled import compiled

ANNEALING_STEPS = 2500
STEP_MINUTES = 15

Cover = tuple[int, ...]  # the staff on duty in each hour of the day


@dataclass(frozen=True)
class ShiftPatterns:
    """Shifts of `length` whole hours that start on the hour, for a pool with this `load` of busy servers by hour."""

    length: int
    min_cover: int
    load: Floats
    busy_minutes: float
    leaving_per_minute: float

    @cached_property
    def _on_duty(self) -> Ints:
        hours = np.arange(24)
        since_start = (hours - hours[:, None]) % 24
        return (since_start < self.length).astype(int)

    @property
    def fewest(self) -> int:
        return max(math.ceil(24 * self.min_cover / self.length), 1)

    def cover(self, starts: Ints) -> Cover:
        return tuple(self._on_duty[starts].sum(axis=0).tolist())

    def mean_queue(self, cover: Cover) -> float:
        arriving = self.load / self.busy_minutes
        serving = 1 / self.busy_minutes
        return float(_mean_queue(np.array(cover), arriving, serving, self.leaving_per_minute))

    def placings(self, count: int) -> dict[Cover, Ints]:
        """Ways to place so many shifts, with their starting hours, most promising first. Found by annealing."""
        rng = np.random.default_rng(count)
        starts: Ints = np.arange(count) * self.length % 24
        first = self.cover(starts)
        current = self.mean_queue(first)
        found = {first: starts}
        queues = {first: current}
        for temperature in np.geomspace(0.3, 0.003, ANNEALING_STEPS):
            moved = self._moved(starts, rng)
            cover = self.cover(moved)
            if min(cover) < self.min_cover:
                continue
            if cover not in found:
                found[cover] = moved
                queues[cover] = self.mean_queue(cover)
            if queues[cover] <= current * np.exp(temperature * rng.exponential()):
                starts = moved
                current = queues[cover]
        ranked = sorted(found, key=lambda cover: queues[cover])
        return {cover: found[cover] for cover in ranked}

    def neighbours(self, starts: Ints) -> dict[Cover, Ints]:
        """The placings with one shift moved, most promising first."""
        moved = (
            np.append(np.delete(starts, shift), hour)
            for shift in np.unique(starts, return_index=True)[1]
            for hour in range(24)
        )
        found = {cover: each for each in moved if min(cover := self.cover(each)) >= self.min_cover}
        return {cover: found[cover] for cover in sorted(found, key=self.mean_queue)}

    def _moved(self, starts: Ints, rng: np.random.Generator) -> Ints:
        """Move one shift, or a run of shifts that relieve each other, which keeps the cover between them."""
        moved = starts.copy()
        shift = rng.integers(len(starts))
        nearby = rng.random() < 0.7
        by = rng.choice([-2, -1, 1, 2]) if nearby else rng.integers(24)
        free = np.ones(len(starts), dtype=bool)
        for _ in range(rng.integers(1, 24 // self.length + 2)):
            moved[shift] = (starts[shift] + by) % 24
            free[shift] = False
            relief = np.flatnonzero(free & (starts == (starts[shift] + self.length) % 24))
            if not len(relief):
                break
            shift = relief[0]
        return moved


@compiled
def _mean_queue(cover: Ints, arriving: Floats, serving: float, leaving: float) -> float:
    """Of the birth-and-death queue on its third day, by implicit steps, which are stable at any rate."""
    size = 4 * cover.max() + 80
    chance = np.zeros(size)
    upper = np.empty(size)
    total = 0.0
    chance[0] = 1.0
    present = np.arange(size + 1)
    for hour in range(3 * 24):
        servers = cover[hour % 24]
        up = arriving[hour % 24] * STEP_MINUTES
        queue = np.maximum(present - servers, 0)
        down = ((present - queue) * serving + queue * leaving) * STEP_MINUTES
        for _ in range(HOUR // STEP_MINUTES):
            for n in range(size):
                inflow = up * chance[n - 1] if n else 0.0
                eliminated = up * upper[n - 1] if n else 0.0
                pivot = 1 + down[n] + up * (n < size - 1) - eliminated
                upper[n] = down[n + 1] / pivot
                chance[n] = (chance[n] + inflow) / pivot
            for n in range(size - 2, -1, -1):
                chance[n] += upper[n] * chance[n + 1]
            total += (chance * queue[:size]).sum() * (hour >= 48)
    return total / (24 * HOUR // STEP_MINUTES)
