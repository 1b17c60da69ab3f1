"""The statistics that a pool's parameters move. They read only what a log shows, so a simulation is measured alike."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from flowtwin.arrays import Flags, Floats, Ints
from flowtwin.clock import DAY, HOUR, WEEK_HOURS
from flowtwin.engine.queue_replay import recover_starts
from flowtwin.engine.visit_replay import Served
from flowtwin.estimation import Statistics
from flowtwin.staffing.pool_model import DirectEstimate, PoolModel
from flowtwin.staffing.pool_steps import QUIET

# What a step found: a quiet pool, company, the last free server, or a queue of one of these lengths for each server.
FOUND_QUIET, FOUND_COMPANY, FOUND_LAST_SERVER, FOUND_QUEUE = range(4)
QUEUES = (0.5, 1.25, 2.5)
FOUND = FOUND_QUEUE + len(QUEUES) + 1
DAY_PARTS = 4
ARRIVAL_HOURS = (3, 12)  # before a step, in which more than usual may have come
PACE_HOURS = ((1, 3), (4, 9), (10, 36))  # before a step
PACE_PRIOR_STEPS = 3  # The pace of those hours leans on the usual one as if by so many steps.
MOST_EXCESS = 3.0  # mean busy times. A few stamps that are hours late must not decide a variance.
LEAST_WEEKS = 3  # A shorter log has days as its blocks.
# How far off a good model may be, in mean busy times:
SERVICE_TOLERANCE = 0.006
# A step that found the pool quiet did not wait, however wrong the model is.
BY_FOUND_TOLERANCE = np.where(np.arange(FOUND) == FOUND_QUIET, 0.0, SERVICE_TOLERANCE)
VARIANCE_TOLERANCE = 0.015
PACE_TOLERANCE = 0.001
SOJOURN_TOLERANCE = 0.02
LEAVING_TOLERANCE = 0.0003  # of the steps


class _Means(NamedTuple):
    """The mean of the `values` of the served steps, in each of so many `groups`."""

    values: Floats
    tolerance: float | Floats
    group: Ints | Flags | int = 0
    groups: int = 1


class PoolStatistics:
    """Each table that it keeps has an entry for each hour of one repeat of the log."""

    def __init__(self, model: PoolModel, direct: DirectEstimate) -> None:
        self.model = model
        self.turnaround = direct.turnaround
        self.has_starts = direct.steps.has_starts
        self.hours = hours = int(model.span // HOUR)
        visits = model.visits
        last_hour = int(self._hour(visits.observed.ready)[-1])
        block_hours = WEEK_HOURS if last_hour >= LEAST_WEEKS * WEEK_HOURS else DAY // HOUR
        self.blocks = max(round(last_hour / block_hours), 1)
        self._block = np.minimum(np.arange(hours) // block_hours, self.blocks - 1)
        self._day_part = np.arange(hours) % 24 * DAY_PARTS // 24
        doubted = direct.steps.done[~direct.steps.trusted], direct.steps.ready[~direct.steps.trusted]
        self._trusted = ~np.isin(np.arange(hours), self._hour(np.append(*doubted)))
        came = np.bincount(self._hour(visits.arrival), visits.class_mean[: len(visits.arrival)], hours)
        self._busier = [_busier(came, window, last_hour) for window in ARRIVAL_HOURS]
        self._usual_service = visits.class_mean / visits.class_mean.mean() * model.service_minutes

    def of(self, steps: Served, repeats: int) -> Statistics:
        served = ~np.isnan(steps.start)
        hour = np.minimum(self._hour(steps.ready), repeats * self.hours - 1)
        repeat, own_hour = np.divmod(hour, self.hours)
        cells = repeats * self.blocks
        cell = np.where(self._trusted[own_hour], repeat * self.blocks + self._block[own_hour], cells)

        def summed(cell: Ints, means: _Means) -> Floats:
            key = cell * means.groups + means.group
            sums = [np.bincount(key, values, (cells + 1) * means.groups) for values in (means.values, None)]
            return np.reshape(sums, (2, cells + 1, means.groups))[:, :cells]

        families = list(self._of_served(steps, served, hour[served], own_hour[served]))
        served_cell = cell[served]
        sums = [summed(served_cell, means) for means in families]
        families.append(_Means(~served * 1.0, LEAVING_TOLERANCE))
        sums.append(summed(cell, families[-1]))
        totals, counts = np.concatenate(sums, axis=2).reshape(2, repeats, self.blocks, -1)
        tolerance = np.concatenate([np.full(means.groups, means.tolerance) for means in families])
        return Statistics(totals, counts, tolerance)

    def _of_served(self, steps: Served, served: Flags, hour: Ints, own_hour: Ints) -> Iterator[_Means]:
        unit = self.model.busy_minutes
        ready = steps.ready[served]
        done = steps.left[served]
        usual = self._usual_service[steps.step[served]]
        swept = recover_starts(ready, done, self.turnaround, self.model.shifts)
        found = self._found(steps, served)
        queued = found >= FOUND_QUEUE

        # The level of the waits, and how they answer to more arrivals than are usual. What-ifs rest on these two, so
        # a model that cannot match everything has to give way elsewhere.
        sojourn = (done - ready) / unit
        yield _Means(sojourn, 0.0)
        busier = [table[own_hour] for table in self._busier]
        yield from (_Means(sojourn * each, 0.0) for each in busier)
        yield _Means(sojourn, SOJOURN_TOLERANCE, self._day_part[own_hour], DAY_PARTS)

        # The service that the sweep recovers. Turnaround lengthens it with company, absence for the last free server,
        # and hurry shortens it in a queue. Slow shifts make queues too, but they make no arrivals.
        excess = (done - swept.start - usual) / unit
        yield _Means(excess, BY_FOUND_TOLERANCE, found, FOUND)
        yield _Means(excess * busier[-1], SERVICE_TOLERANCE / 2)
        yield _Means(swept.early / unit, SERVICE_TOLERANCE)
        excess = _centred(excess.clip(-MOST_EXCESS, MOST_EXCESS), found)
        yield _Means(excess**2, VARIANCE_TOLERANCE, (found - FOUND_COMPANY).clip(0, 2), 3)
        yield _Means(excess * (usual - usual.mean()) / unit, SERVICE_TOLERANCE / 2, queued, 2)

        # A slow shift shows in every step, and an absence only in those that met a queue.
        for pace in _paces(excess, hour):
            yield _Means(excess * pace, PACE_TOLERANCE, queued, 2)

        if self.has_starts:
            recorded = (done - steps.start[served] - usual) / unit
            yield _Means(recorded, 0.0, found, FOUND)
            recorded = _centred(recorded.clip(-MOST_EXCESS, MOST_EXCESS), found)
            yield _Means(recorded**2, VARIANCE_TOLERANCE)
            yield from (_Means(recorded * pace, PACE_TOLERANCE) for pace in _paces(recorded, hour))

    def _found(self, steps: Served, served: Flags) -> Ints:
        """Those who later give up must count, or the crowd would tell how fast the queue was about to move."""
        freed = np.sort(steps.left + self.turnaround * served)
        ready = steps.ready[served]
        present = np.flatnonzero(served) - np.searchsorted(freed, ready)
        servers = np.maximum(self.model.shifts.at(ready), 1)
        found = FOUND_QUEUE + np.searchsorted(QUEUES, present / servers - 1, side="right")
        found[present < servers] = FOUND_LAST_SERVER
        found[present < servers - 1] = FOUND_COMPANY
        found[present < QUIET * servers] = FOUND_QUIET
        return found

    def _hour(self, times: Floats) -> Ints:
        return np.floor((times - self.model.origin) / HOUR).astype(int)


def _busier(came: Floats, window: int, last_hour: int) -> Floats:
    """By how many standard deviations more work came in the hours before each one than usually does at that time."""
    before = _sums_before(came, 1, window)
    hour_of_day = np.arange(len(came)) % 24
    within = np.arange(len(came)) <= last_hour
    usual = np.bincount(hour_of_day, before * within) / np.maximum(np.bincount(hour_of_day, within), 1)
    unusual = (before - usual[hour_of_day]) * within
    return unusual / max(float(unusual[within].std()), 1e-9)


def _paces(excess: Floats, hour: Ints) -> Iterator[Floats]:
    """The mean excess of the steps in each span of hours before."""
    sums = np.bincount(hour, excess)
    counts = np.bincount(hour)
    for span in PACE_HOURS:
        yield (_sums_before(sums, *span) / (_sums_before(counts, *span) + PACE_PRIOR_STEPS))[hour]


def _sums_before(by_hour: Floats | Ints, nearest: int, furthest: int) -> Floats:
    lags = np.arange(furthest + 1)
    return np.convolve(by_hour, 1.0 * (lags >= nearest))[: len(by_hour)]


def _centred(values: Floats, group: Ints) -> Floats:
    means = np.bincount(group, values) / np.maximum(np.bincount(group), 1)
    return values - means[group]
