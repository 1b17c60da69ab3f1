"""Sums a pool's statistics by blocks of time. They read only what a log shows, so a simulation is measured alike."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from flowtwin.arrays import Flags, Floats, Ints
from flowtwin.clock import DAY, HOUR, WEEK_HOURS
from flowtwin.estimation import Statistics
from flowtwin.staffing.pool_replay import PoolReplay
from flowtwin.staffing.pool_visits import Recorded
from flowtwin.state.occupancy import present_at

DAY_PARTS = 4
ARRIVAL_HOURS = (3, 12)  # before a step, in which more than usual may have come
PACE_HOURS = ((1, 3), (4, 9), (10, 36))  # before a step
PACE_PRIOR_STEPS = 3  # The pace of those hours leans on the usual one as if by so many steps.
MOST_EXCESS = 3.0  # mean busy times. A few stamps that are hours late must not decide a variance.
LEAST_WEEKS = 3  # A shorter log has days as its blocks.
# How far off a good model may be, in mean busy times:
SERVICE_TOLERANCE = 0.006
VARIANCE_TOLERANCE = 0.015
PACE_TOLERANCE = 0.001
SOJOURN_TOLERANCE = 0.02
LEAVING_TOLERANCE = 0.0003  # of the steps


class Means(NamedTuple):
    """The mean of the `values` of the served steps `among` which it is taken, in each of so many `groups`."""

    values: Floats
    tolerance: float | Floats
    group: Ints | Flags | int = 0
    groups: int = 1
    among: Flags | None = None


class ServedSteps(NamedTuple):
    """Those of `everyone` that are marked `served`. `hour` counts from the first repeat.

    `busier` has, for each of the `ARRIVAL_HOURS`, by how many standard deviations more came than usual.
    `heavier` is the same for the work that each brings, and `blocked` for the patients in their last step in a bed.
    """

    everyone: Recorded
    served: Flags
    step: Ints
    ready: Floats
    done: Floats
    hour: Ints
    day_part: Ints
    busier: list[Floats]
    heavier: list[Floats]
    blocked: Floats

    def levels(self, sojourn: Floats, among: Flags | None = None, tolerance: float = 0.0) -> Iterator[Means]:
        """The level of the waits, and how they answer to more arrivals than are usual.

        What-ifs rest on these two, so a model that cannot match everything has to give way elsewhere.
        """
        yield Means(sojourn, 0.0, among=among)
        yield from (Means(sojourn * each, tolerance, among=among) for each in self.busier)
        yield Means(sojourn, SOJOURN_TOLERANCE, self.day_part, DAY_PARTS, among)


class PoolStatistics:
    """Each table that it keeps has an entry for each hour of one repeat of the log."""

    def __init__(self, replay: PoolReplay, families: Callable[[ServedSteps], Iterator[Means]]) -> None:
        self.origin = replay.origin
        self.families = families
        self.hours = hours = int(replay.span // HOUR)
        visits = replay.visits
        steps = replay.direct.steps
        last_hour = int(self._hour(visits.observed.ready)[-1])
        block_hours = WEEK_HOURS if last_hour >= LEAST_WEEKS * WEEK_HOURS else DAY // HOUR
        self.blocks = max(round(last_hour / block_hours), 1)
        self._block = np.minimum(np.arange(hours) // block_hours, self.blocks - 1)
        self._day_part = np.arange(hours) % 24 * DAY_PARTS // 24
        doubted = steps.done[~steps.trusted], steps.ready[~steps.trusted]
        self._trusted = ~np.isin(np.arange(hours), self._hour(np.append(*doubted)))
        came = np.bincount(self._hour(visits.arrival), visits.planned.class_mean[: len(visits.arrival)], hours)
        self._busier = [_unusual(_sums_before(came, 1, window), last_hour) for window in ARRIVAL_HOURS]
        class_mean = visits.planned.class_mean[: len(visits.arrival)]
        extra = np.bincount(self._hour(visits.arrival), class_mean - class_mean.mean(), hours)
        self._heavier = [_unusual(_sums_before(extra, 0, window), last_hour) for window in ARRIVAL_HOURS]
        self._blocked = np.zeros(hours)
        if replay.direct.beds and (holds := replay.direct.beds.holds):
            going = present_at(self.origin + HOUR * np.arange(hours), holds.last_step, holds.given_back)
            self._blocked = _unusual(going * 1.0, last_hour)

    def of(self, steps: Recorded, repeats: int) -> Statistics:
        served = ~np.isnan(steps.start)
        hour = np.minimum(self._hour(steps.ready), repeats * self.hours - 1).clip(min=0)
        repeat, own_hour = np.divmod(hour, self.hours)
        cells = repeats * self.blocks
        cell = np.where(self._trusted[own_hour], repeat * self.blocks + self._block[own_hour], cells)

        def summed(cell: Ints, means: Means) -> Floats:
            key = (cell if means.among is None else np.where(means.among, cell, cells)) * means.groups + means.group
            sums = [np.bincount(key, values, (cells + 1) * means.groups) for values in (means.values, None)]
            return np.reshape(sums, (2, cells + 1, means.groups))[:, :cells]

        view = ServedSteps(
            everyone=steps,
            served=served,
            step=steps.step[served],
            ready=steps.ready[served],
            done=steps.left[served],
            hour=hour[served],
            day_part=self._day_part[own_hour[served]],
            busier=[table[own_hour[served]] for table in self._busier],
            heavier=[table[own_hour[served]] for table in self._heavier],
            blocked=self._blocked[own_hour[served]],
        )
        families = list(self.families(view))
        served_cell = cell[served]
        sums = [summed(served_cell, means) for means in families]
        families.append(Means(~served * 1.0, LEAVING_TOLERANCE))
        sums.append(summed(cell, families[-1]))
        totals, counts = np.concatenate(sums, axis=2).reshape(2, repeats, self.blocks, -1)
        tolerance = np.concatenate([np.full(means.groups, means.tolerance) for means in families])
        return Statistics(totals, counts, tolerance)

    def _hour(self, times: Floats) -> Ints:
        return np.floor((times - self.origin) / HOUR).astype(int)


def _unusual(by_hour: Floats, last_hour: int) -> Floats:
    """By how many standard deviations each hour has more than is usual at that time of day."""
    hour_of_day = np.arange(len(by_hour)) % 24
    within = np.arange(len(by_hour)) <= last_hour
    usual = np.bincount(hour_of_day, by_hour * within) / np.maximum(np.bincount(hour_of_day, within), 1)
    unusual = (by_hour - usual[hour_of_day]) * within
    return unusual / max(float(unusual[within].std()), 1e-9)


def paces(excess: Floats, hour: Ints, among: Flags | None = None) -> Iterator[Floats]:
    """The mean excess of the steps in each span of hours before."""
    sums = np.bincount(hour, excess if among is None else excess * among)
    counts = np.bincount(hour, among)
    for span in PACE_HOURS:
        yield (_sums_before(sums, *span) / (_sums_before(counts, *span) + PACE_PRIOR_STEPS))[hour]


def _sums_before(by_hour: Floats | Ints, nearest: int, furthest: int) -> Floats:
    lags = np.arange(furthest + 1)
    return np.convolve(by_hour, 1.0 * (lags >= nearest))[: len(by_hour)]


def centred(values: Floats, group: Ints) -> Floats:
    means = np.bincount(group, values) / np.maximum(np.bincount(group), 1)
    return values - means[group]
