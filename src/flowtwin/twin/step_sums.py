"""Each step's minutes in a log and in runs on its arrivals: overall, by the time of day, and by the crowd."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from flowtwin.arrays import Flags, Floats, Ints
from flowtwin.clock import DAY, HOUR, minute_of_week
from flowtwin.logs.eventlog import EventLog
from flowtwin.simulation.model import Model
from flowtwin.simulation.profile import hour_of_day
from flowtwin.simulation.simulated import Simulated
from flowtwin.state.steps import activity_numbers

BLOCKS = 30  # of consecutive cases. They are nearly independent, and so give the standard errors.
DAY_PARTS = 4
QUIET, USUAL, BUSY = CROWDS = range(3)  # thirds of an activity's steps, by its inflow
INFLOW_MINUTES = (3 * HOUR, 8 * HOUR)  # before a step. The nearer hours are in both, and so count twice.
ALIKE_HOURS = 2  # of the day, within which steps are ranked by their inflow
LEAST_BLOCK_SHARE = 0.5  # Steps that are in fewer of the blocks have no standard error to trust.
LEAST_STEPS = 20  # in a mean that is compared
LEAST_RUNS = 4  # whose spread says anything
MINUTES, STEPS, SERVICE, INFLOW = range(4)


@dataclass(frozen=True)
class CaseCells:
    """Each replayed case's `weight`, its `block`, and the `part` of the day in which it arrives."""

    weight: Floats
    block: Ints
    part: Ints

    @classmethod
    def of(cls, wall: Floats, weight: Floats) -> "CaseCells":
        block = np.minimum(np.cumsum(weight) / max(weight.sum(), 1e-9) * BLOCKS, BLOCKS - 1).astype(int)
        return cls(weight, block, minute_of_week(wall) % DAY * DAY_PARTS // DAY)

    def sums(self, model: Model, log: EventLog, case: Ints) -> Floats:
        """(measures, blocks, parts of the day, crowds, activities). `case` is each event's position among these."""
        size = len(model.activities) + 1
        activity = activity_numbers(log, model.activities) % size
        pooled = log.is_any(model.pooled_activities)
        minutes = np.where(pooled, log.done - log.ready, model.timetable.sojourns(log))
        service = np.nan_to_num(log.done - log.events["start"].to_numpy(float)) * pooled
        inflow = _inflow(activity, log.ready)
        alike = pd.Series(inflow).groupby([activity, hour_of_day(log.clock.wall(log.ready)) // ALIKE_HOURS])
        crowd = ((alike.rank() - 0.5) / alike.transform("size") * len(CROWDS)).to_numpy().astype(int)
        shape = (BLOCKS, DAY_PARTS, len(CROWDS), size)
        cell = np.ravel_multi_index((self.block[case], self.part[case], crowd, activity), shape)
        measures = (minutes, 1.0, service, inflow)
        sums = [np.bincount(cell, values * self.weight[case], np.prod(shape)) for values in measures]
        return np.reshape(sums, (-1, *shape))

    def simulated_sums(self, model: Model, result: Simulated) -> Floats:
        return self.sums(model, result.everyone, result.logged[result.everyone.case])


def _inflow(activity: Ints, ready: Floats) -> Floats:
    """How many lately came to each step's activity, itself included. No slow shift there causes that."""
    # Each activity has a stretch of the line to itself.
    place = activity * (np.ptp(ready) + 2 * max(INFLOW_MINUTES)) + (ready - ready.min())
    in_order = np.sort(place)
    before = np.searchsorted(in_order, place)
    return sum((1.0 + before - np.searchsorted(in_order, place - minutes) for minutes in INFLOW_MINUTES), place * 0)


class Gap(NamedTuple):
    """A figure in the log and in the runs, in minutes, and the standard error of their difference."""

    observed: float
    simulated: float
    noise: float

    @property
    def size(self) -> float:
        return abs(self.simulated - self.observed)

    def beyond(self, standard_errors: float) -> float:
        """The part of it that so much chance does not explain."""
        return float(np.sqrt(max(self.size**2 - (standard_errors * self.noise) ** 2, 0)))


UNKNOWN_GAP = Gap(0.0, 0.0, np.inf)


@dataclass(frozen=True)
class StepSums:
    """`observed` is laid out as `CaseCells.sums`, and `simulated` has that for each run."""

    cells: CaseCells
    observed: Floats
    simulated: Floats

    @property
    def stay_ratio(self) -> float:
        """The simulated mean stay over the observed one."""
        simulated = self.simulated[:, MINUTES].sum() / len(self.simulated)
        return float(simulated / max(self.observed[MINUTES].sum(), 1e-9))

    def steps(self, activities: list[int]) -> float:
        """How many the log has."""
        return float(self.observed[STEPS][..., activities].sum())

    def share_of_stay(self, activities: list[int]) -> float:
        """How much of the mean stay one minute more in each of these steps would be."""
        return self.steps(activities) / max(float(self.observed[MINUTES].sum()), 1e-9)

    def service(self, activities: list[int]) -> float:
        """The simulated mean."""
        sums = self.simulated[..., activities]
        return float(sums[:, SERVICE].sum() / max(sums[:, STEPS].sum(), 1e-9))

    def busier(self, activities: list[int]) -> float:
        """The log of the inflow before the busy third of these steps over that before the quiet third."""
        by_crowd = self.observed[..., activities].sum(axis=(1, 2, 4))
        inflow = by_crowd[INFLOW] / np.maximum(by_crowd[STEPS], 1e-9)
        return float(np.log(inflow[BUSY] / inflow[QUIET]))

    def count_error(self, activities: list[int]) -> float:
        """The relative standard error of the number of these steps in a visit."""
        steps = self.observed[STEPS][..., activities].sum(axis=(1, 2, 3))
        cases = np.bincount(self.cells.block, self.cells.weight, BLOCKS)
        return float(np.linalg.norm(steps / max(steps.sum(), 1e-9) - cases / max(cases.sum(), 1e-9)))

    def overall(self, activities: list[int]) -> Gap:
        """In the mean sojourn."""
        return self._gap(activities, {1: np.ones((DAY_PARTS, len(CROWDS)), dtype=bool)})

    def by_day_part(self, activities: list[int]) -> list[Gap]:
        parts = np.indices((DAY_PARTS, len(CROWDS)))[0]
        return [self._gap(activities, {1: parts == part}) for part in range(DAY_PARTS)]

    def by_crowd(self, activities: list[int]) -> Gap:
        """In how much longer the sojourn is for the busy third of the steps than for the quiet third."""
        crowds = np.indices((DAY_PARTS, len(CROWDS)))[1]
        return self._gap(activities, {1: crowds == BUSY, -1: crowds == QUIET})

    def _gap(self, activities: list[int], signed_cells: dict[int, Flags]) -> Gap:
        every = np.concatenate([self.observed[None, ..., activities], self.simulated[..., activities]]).sum(axis=-1)
        means = np.zeros(len(every))
        by_block = np.zeros((len(every), BLOCKS))
        for sign, cells in signed_cells.items():
            minutes = every[:, MINUTES][..., cells].sum(axis=-1)
            steps = every[:, STEPS][..., cells].sum(axis=-1)
            count = steps.sum(axis=1)
            if count[0] < LEAST_STEPS or not count.all() or (steps[0] > 0).mean() < LEAST_BLOCK_SHARE:
                return UNKNOWN_GAP
            mean = minutes.sum(axis=1) / count
            means += sign * mean
            by_block += sign * (minutes - mean[:, None] * steps) / count[:, None]
        noise = np.linalg.norm(by_block[0] - by_block[1:].mean(axis=0))
        # A slow spell can outlast a block, which only the runs show.
        between_runs = means[1:].std(ddof=1) if len(self.simulated) >= LEAST_RUNS else 0.0
        return Gap(float(means[0]), float(means[1:].mean()), float(max(noise, between_runs)))
