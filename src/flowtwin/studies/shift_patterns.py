"""Patterns of shifts for a day or a week, and a quick model of their queue that says which are worth simulating."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import product

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp

from flowtwin.arrays import Floats, Ints
from flowtwin.clock import HOUR
from flowtwin.compiled import compiled
from flowtwin.staffing.roster_frames import Shift
from flowtwin.week import EVERY_DAY

STEP_MINUTES = 20
SETTLING_HOURS = 24
LEAST_LOAD = 1e-3  # servers
TOLLS = np.array([0.003, 0.03, 0.08, 0.15, 0.3])  # on each change of an hour, in what a server is worth in a mean one
WORTH_A_MOVE = 0.002  # of the queue

Cover = tuple[int, ...]  # the servers on duty in each hour of the day, or of the week


@dataclass(frozen=True)
class Placing:
    """How many shifts start in each hour, the `cover` that they give, and what they `cost` in a week."""

    starts: tuple[int, ...]
    cover: Cover
    cost: float

    @property
    def count(self) -> int:
        return sum(self.starts)

    @property
    def hours_a_day(self) -> float:
        return 24 * float(np.mean(self.cover))


@dataclass(frozen=True)
class FixedNumbers:
    """Beds are there at all hours. `load` is how many are kept in each, and `cost` is of one for that hour."""

    load: Floats
    cost: Floats
    length: int = 24
    fewest: int = 1

    def placing(self, count: int) -> Placing:
        return Placing((count,) + (0,) * 23, (count,) * 24, count * 24 * 7 * float(self.cost.mean()))

    def count_for(self, servers: float) -> int:
        return round(servers)

    def neighbours(self, placing: Placing) -> list[Placing]:
        return []


@dataclass(frozen=True)
class ShiftPatterns:
    """Shifts of `length` whole hours that start on the hour.

    `load` has the servers that the pool's work would keep busy, and `cost` that of one, by hour of a day or a week.
    """

    length: int
    min_cover: Ints | int
    load: Floats
    cost: Floats
    busy_minutes: float
    leaving_per_minute: float
    _best: dict[int, Placing] = field(default_factory=dict)

    @cached_property
    def fewest(self) -> int:
        each = np.ones(len(self.load))
        return max(
            round(milp(each, constraints=LinearConstraint(self._on_duty, self.min_cover), integrality=each).fun), 1
        )

    def count_for(self, servers: float) -> int:
        """The shifts that keep so many on duty on average."""
        return round(servers * len(self.load) / self.length)

    def of(self, starts: Ints) -> Placing:
        cover = self._on_duty @ starts
        return Placing(tuple(starts.tolist()), tuple(cover.tolist()), 24 * 7 * float((cover * self.cost).mean()))

    def mean_queue(self, cover: Cover | Ints) -> float:
        arriving = self.load / self.busy_minutes
        return float(_mean_queue(np.array(cover), arriving, 1 / self.busy_minutes, self.leaving_per_minute))

    def placing(self, count: int) -> Placing:
        """The most promising way to place so many shifts."""
        if count not in self._best:
            best = self._improved(self._by_square_root(count))
            while (others := self.neighbours(best)) and self.mean_queue(others[0].cover) < self.mean_queue(best.cover):
                best = others[0]
            self._best[count] = best
        return self._best[count]

    def neighbours(self, placing: Placing) -> list[Placing]:
        """Those with one shift moved, most promising first. In a week, one move is too little to tell by simulation."""
        if len(self.load) > 24:
            return []
        one = np.eye(24, dtype=int)
        moves = product(np.flatnonzero(placing.starts), range(24))
        moved = (self.of(placing.starts - one[old] + one[new]) for old, new in moves if old != new)
        allowed = {
            each.cover: each
            for each in moved
            if np.all(np.array(each.cover) >= self.min_cover) and each.cost <= placing.cost
        }
        return sorted(allowed.values(), key=lambda each: self.mean_queue(each.cover))

    @cached_property
    def _on_duty(self) -> Ints:
        """(hours, starts)."""
        hours = np.arange(len(self.load))
        return ((hours[:, None] - hours) % len(hours) < self.length).astype(int)

    def _by_square_root(self, count: int) -> Placing:
        """As near as shifts come to the load, plus a margin that grows with its square root."""
        root = np.sqrt(self.load + LEAST_LOAD)
        wanted = self.load + root * (count * self.length - self.load.sum()) / root.sum()
        rounded = wanted.round()
        return self._moved(rounded, count, 1 + rounded - wanted, 1 + wanted - rounded, np.inf)

    def _improved(self, placing: Placing) -> Placing:
        """Many shifts move at once, by what one more or fewer does in each hour. A toll stops it overshooting."""
        one = np.eye(len(self.load), dtype=int)
        while True:
            cover = np.array(placing.cover)
            queue = self.mean_queue(cover)
            more = np.array([self.mean_queue(cover + each) for each in one]) - queue
            fewer = np.array([self.mean_queue((cover - each).clip(0)) for each in one]) - queue
            worth = (fewer - more).mean() / 2
            # A dear hour must do more for the queue than a cheap one.
            price = worth * self.cost / max(self.cost.mean(), 1e-9)
            moved = (
                self._moved(cover, placing.count, more + price + toll, np.maximum(fewer, -more) - price + toll, 1)
                for toll in worth * TOLLS
            )
            best = min(moved, key=lambda each: self.mean_queue(each.cover) + price @ each.cover)
            if self.mean_queue(best.cover) + price @ (best.cover - cover) >= (1 - WORTH_A_MOVE) * queue:
                return placing
            placing = best

    def _moved(self, cover: Floats | Ints, count: int, more: Floats, fewer: Floats, reach: float) -> Placing:
        """The shifts that lose least, where each server `more` or `fewer` than the `cover` in an hour loses so much.

        With their count fixed this is a network flow, which needs no branching.
        """
        hours = len(cover)
        same = np.eye(hours)
        is_start = np.repeat([1, 0, 0], hours)
        constraints = [
            LinearConstraint(np.hstack([self._on_duty, -same, same]), cover, cover),
            LinearConstraint(np.hstack([self._on_duty, 0 * same, 0 * same]), self.min_cover),
            LinearConstraint(is_start, count, count),
        ]
        loss = np.concatenate([np.zeros(hours), more, fewer]) / max(np.abs(fewer).max(), 1e-12)
        bounds = Bounds(0, np.where(is_start, count, reach))
        found = milp(loss, constraints=constraints, integrality=is_start, bounds=bounds)
        return self.of(found.x[:hours].round().astype(int))


Patterns = ShiftPatterns | FixedNumbers


def as_shifts(placing: Placing, length: int) -> tuple[Shift, ...]:
    """Days that have the same shift share a row."""
    by_day = np.resize(placing.starts, (7, 24))
    days: dict[tuple[int, int], list[int]] = {}
    for hour, day in product(range(24), EVERY_DAY):
        if servers := int(by_day[day, hour]):
            days.setdefault((hour, servers), []).append(day)
    return tuple(Shift(tuple(own), hour * HOUR, length * HOUR, servers) for (hour, servers), own in days.items())


@compiled
def _mean_queue(cover: Ints, arriving: Floats, serving: float, leaving: float) -> float:
    """Of the birth-and-death queue once it has settled, by implicit steps, which are stable at any rate."""
    size = 2 * cover.max() + 50
    chance = np.zeros(size)
    upper = np.empty(size)
    inverse_pivot = np.empty(size)
    total = 0.0
    chance[0] = 1.0
    for hour in range(-SETTLING_HOURS, len(cover)):
        servers = cover[hour]
        up = arriving[hour] * STEP_MINUTES
        down = 0.0
        for n in range(size):
            eliminated = up * upper[n - 1] if n else 0.0
            inverse_pivot[n] = 1 / (1 + down + up * (n < size - 1) - eliminated)
            down += (serving if n < servers else leaving) * STEP_MINUTES
            upper[n] = down * inverse_pivot[n]
        for _ in range(HOUR // STEP_MINUTES):
            for n in range(size):
                chance[n] = (chance[n] + (up * chance[n - 1] if n else 0.0)) * inverse_pivot[n]
            for n in range(size - 2, -1, -1):
                chance[n] += upper[n] * chance[n + 1]
                total += chance[n + 1] * max(n + 1 - servers, 0) * (hour >= 0)
    return total / (len(cover) * HOUR // STEP_MINUTES)
