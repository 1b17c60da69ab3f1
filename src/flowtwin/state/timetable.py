"""Work that keeps to the clock: it stops at night and at weekends, or steps end at set times of day, as boarding does.

A policy cannot aim a duration at a time of day. So such steps are learned and drawn in working minutes, on a clock
that stands still while work does and races through a round.
"""

from bisect import bisect_right
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.ndimage import gaussian_filter1d, median_filter
from scipy.special import chdtrc

from flowtwin.arrays import Flags, Floats, Ints
from flowtwin.clock import DAY, FIRST_MONDAY, HOUR, WEEK, WEEK_HOURS, minute_of_week
from flowtwin.logs.eventlog import EventLog

CLOSED_BELOW = 0.05  # An hour with less than this share of the usual completions is closed.
OPEN_ABOVE = 0.5  # An hour with more than this share runs at full speed.
SLOWEST = 0.002  # A clock that never quite stops can be inverted.
LEAST_CLOSED_HOURS = 20  # of a week. Fewer can be the quiet nights of a process that never closes.
LEAST_COMPLETIONS = 5  # in the mean hour of the week or slot of the day, for an empty or full one to mean something
SLOT = 30  # minutes; times that are rounded to less fall evenly into these
SLOTS = DAY // SLOT
LEAST_ROUND_SHARE = 0.03  # of an activity's steps
ROUND_EVIDENCE = 5.0  # standard errors, since every slot of every activity is tested
ROUND_SPEEDS = (0.05, 50.0)  # the slowest and fastest, in working minutes for each minute
MOST_BRIEF_SHARE = 0.2  # of an activity's steps, that are shorter than a slot
USUAL_SLOTS = 7  # wider than a round, and narrower than a shift
SHUFFLED_STEPS = 200_000  # so that shuffling adds little noise
FITTING_ROUNDS = 12
LEAST_BOARDERS = 100
WARD_HOURS = 3  # that are counted together
WARD_CHANCE = 1e-3  # the level of the test for a clock
WARD_SMOOTHING = 6.0  # slots, for the fewest boarders


@dataclass(frozen=True)
class WorkClock:
    """How fast working time passes in each equal part of the week."""

    speed: Floats

    @cached_property
    def _worked(self) -> list[float]:
        return [0.0, *(np.cumsum(self.speed) * WEEK / len(self.speed)).tolist()]

    def reading(self, wall: Floats) -> Floats:
        weeks, rest = np.divmod(wall - FIRST_MONDAY, WEEK)
        edges = np.linspace(0, WEEK, len(self._worked))
        return weeks * self._worked[-1] + np.interp(rest, edges, self._worked)

    def between(self, start_wall: Floats, end_wall: Floats) -> Floats:
        """The working minutes between two readings of the wall clock."""
        return np.maximum(self.reading(end_wall) - self.reading(start_wall), 0.0)

    def after(self, start_wall: float, minutes: float) -> float:
        """How far the wall clock advances until so many working minutes have passed."""
        if minutes == 0:
            return 0.0
        table = self._worked
        start = (start_wall - FIRST_MONDAY) % WEEK
        width = WEEK / len(self.speed)
        part = int(start // width)
        within = start / width - part
        worked = table[part] + (table[part + 1] - table[part]) * within
        weeks, rest = divmod(worked + minutes, table[-1])
        part = bisect_right(table, rest) - 1
        within = (rest - table[part]) / (table[part + 1] - table[part])
        end = weeks * WEEK + width * (part + within)
        return max(end - start, 0.0)


@dataclass(frozen=True)
class Timetable:
    """The `opening` hours of a process that closes, or else the clocks of the activities that end in `rounds`.

    `wards` are the clocks of those that end a visit when someone outside the department is ready, as boarding does.
    """

    opening: WorkClock | None = None
    rounds: dict[str, WorkClock] = field(default_factory=dict)
    wards: dict[str, WorkClock] = field(default_factory=dict)

    @classmethod
    def learn(cls, log: EventLog, unpooled: Flags) -> "Timetable":
        """`unpooled` marks the events that no roster times."""
        ready = log.clock.wall(log.ready)
        done = log.clock.wall(log.done)
        if np.ptp(done) < 2 * WEEK:
            return cls()
        if opening := opening_hours(done):
            return cls(opening)
        lasting = unpooled & (done > ready)
        is_last = np.diff(log.case, append=-1) != 0
        rounds = {}
        wards = {}
        for number, name in enumerate(log.activities):
            own = lasting & (log.activity == number)
            if clock := _rounds(ready[own], done[own]):
                rounds[name] = clock
            elif 2 * is_last[own].sum() > own.sum() and (clock := _ward_clock(ready[own], done[own])):
                wards[name] = clock
        return cls(rounds=rounds, wards=wards)

    def clock(self, activity: str) -> WorkClock | None:
        return self.rounds.get(activity) or self.wards.get(activity) or self.opening

    def between(self, activity: str, start_wall: Floats, end_wall: Floats) -> Floats:
        clock = self.clock(activity)
        return clock.between(start_wall, end_wall) if clock else end_wall - start_wall

    def sojourns(self, log: EventLog) -> Floats:
        """The working minutes from entering each step to completing it."""
        minutes = log.done - log.ready
        for number, activity in enumerate(log.activities):
            if clock := self.clock(activity):
                own = log.activity == number
                ready = log.clock.wall(log.ready[own])
                done = log.clock.wall(log.done[own])
                minutes[own] = clock.between(ready, done)
        return minutes


def opening_hours(done: Floats) -> WorkClock | None:
    """From the wall-clock times of completions. None for a process that never closes."""
    counts = np.bincount(minute_of_week(done) // HOUR, minlength=WEEK_HOURS)
    share = counts / counts.mean()
    if len(done) < LEAST_COMPLETIONS * WEEK_HOURS or (share < CLOSED_BELOW).sum() < LEAST_CLOSED_HOURS:
        return None
    return WorkClock(np.clip(share / OPEN_ABOVE, SLOWEST, 1.0))


def _rounds(ready: Floats, done: Floats) -> WorkClock | None:
    """The clock on which steps would end when they do if their lengths were shuffled, where their ends pile up."""
    if len(done) < LEAST_COMPLETIONS * SLOTS or np.mean(done - ready < SLOT) > MOST_BRIEF_SHARE:
        return None  # A brief step would pass in no time during a round, and take hours outside one.
    observed = np.bincount(_slot(done), minlength=SLOTS)
    # A median follows the rise and fall of the day, and a change of shift, but not a pile.
    usual = median_filter(observed, USUAL_SLOTS, mode="wrap")
    excess = observed - usual
    piled = np.where(excess > ROUND_EVIDENCE * np.sqrt(usual + 1), excess, 0)
    if piled.sum() < LEAST_ROUND_SHARE * len(done):
        return None
    return _fitted_clock(ready, done, smoothing=0.0)


def _ward_clock(ready: Floats, done: Floats) -> WorkClock | None:
    """The same for a long last step, if it ends at some hours more readily than at others, as boarding does."""
    if len(done) < LEAST_BOARDERS or np.mean(done - ready < SLOT) > MOST_BRIEF_SHARE:
        return None
    hour = _slot(done) * SLOT // (WARD_HOURS * HOUR)
    observed = np.bincount(hour, minlength=24 // WARD_HOURS)
    expected = _shuffled_ends(np.ones(SLOTS), ready, done).reshape(len(observed), -1).sum(axis=1)
    if chdtrc(len(observed) - 1, ((observed - expected) ** 2 / (expected + 1)).sum()) > WARD_CHANCE:
        return None
    return _fitted_clock(ready, done, WARD_SMOOTHING * (LEAST_BOARDERS / len(done)) ** 0.2)


def _fitted_clock(ready: Floats, done: Floats, smoothing: float) -> WorkClock:
    def smoothed(counts: Floats | Ints) -> Floats:
        return gaussian_filter1d(counts + 1.0, smoothing, mode="wrap") if smoothing else counts + 1.0

    observed = smoothed(np.bincount(_slot(done), minlength=SLOTS))
    speed = np.ones(SLOTS)
    for _ in range(FITTING_ROUNDS):
        speed = np.clip(speed * observed / smoothed(_shuffled_ends(speed, ready, done)), *ROUND_SPEEDS)
        speed /= speed.mean()
    return WorkClock(np.tile(speed, 7))


def _shuffled_ends(speed: Floats, ready: Floats, done: Floats) -> Floats:
    """How many steps would end in each slot of the day, with other steps' lengths on this clock."""
    clock = WorkClock(np.tile(speed, 7))
    shuffles = max(SHUFFLED_STEPS // len(done), 1)
    shuffled = np.random.default_rng(0).integers(len(done), size=(shuffles, len(done)))
    ends = (clock.reading(ready) + clock.between(ready, done)[shuffled]) % DAY
    return np.histogram(ends, np.append(0, np.cumsum(speed)) * SLOT)[0] / shuffles


def _slot(wall: Floats) -> Ints:
    return minute_of_week(wall) % DAY // SLOT
