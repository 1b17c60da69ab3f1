"""Each step's minutes by day, in a log and in runs on its arrivals: their latest level, and their answer to inflow."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from flowtwin.arrays import Flags, Floats, Ints
from flowtwin.clock import DAY, HOUR, minute_of_week
from flowtwin.logs.eventlog import EventLog
from flowtwin.simulation.inflow import excess_inflow
from flowtwin.simulation.model import Model
from flowtwin.state.steps import activity_numbers
from flowtwin.twin.step_sums import LEAST_STEPS, UNKNOWN_GAP, Gap

SEASON_DAYS = 28  # within which busy spells are compared with quiet ones
ALIKE_HOURS = 3  # of the week, likewise
TAIL_QUANTILE = 0.99  # A few very long steps would otherwise decide a slope.
BLOCK_DAYS = 3  # that are taken as independent
LEAST_BLOCKS = 7


@dataclass(frozen=True)
class CaseDays:
    """Each replayed case's `day`, whether it `counts`, and the `excess` inflow that it met, for its hour and season.

    `longest` is the most that each activity's minutes count for in a slope.
    """

    day: Ints
    counts: Flags
    excess: Floats
    longest: Floats

    @classmethod
    def of(cls, model: Model, log: EventLog, wall: Floats, counts: Flags) -> "CaseDays":
        day = (wall // DAY - wall[0] // DAY).astype(int)
        excess = pd.Series(excess_inflow(model.arrivals, wall, (wall[0], wall[-1]), wall)).where(counts)
        seasons = max(round((day[-1] + 1) / SEASON_DAYS), 1)
        for alike in (minute_of_week(wall) // (ALIKE_HOURS * HOUR), day * seasons // (day[-1] + 1)):
            excess -= excess.groupby(alike).transform("mean")
        minutes = pd.Series(model.timetable.sojourns(log)).groupby(activity_numbers(log, model.activities))
        longest = minutes.quantile(TAIL_QUANTILE).reindex(range(len(model.activities) + 1), fill_value=0.0)
        return cls(day, counts, excess.fillna(0.0).to_numpy(), longest.to_numpy())

    def sums(self, model: Model, log: EventLog, case: Ints) -> Floats:
        """(measures, days, activities). `case` is each event's position among these."""
        shape = (self.day[-1] + 1, len(self.longest))
        activity = activity_numbers(log, model.activities) % shape[1]
        minutes = model.timetable.sojourns(log)
        capped = np.minimum(minutes, self.longest[activity])
        excess = self.excess[case]
        cell = np.ravel_multi_index((self.day[case], activity), shape)
        measures = (1.0, minutes, capped, excess, excess**2, excess * capped)
        sums = [np.bincount(cell, values * self.counts[case], np.prod(shape)) for values in measures]
        return np.reshape(sums, (-1, *shape))


@dataclass(frozen=True)
class DailySums:
    """`observed` is laid out as `CaseDays.sums`, and `simulated` is the mean of that over the runs."""

    observed: Floats
    simulated: Floats

    def response(self, activity: int) -> Gap:
        """By how many percent a step is longer for each percent more inflow."""
        slopes = []
        for sums in (self.observed[..., activity], self.simulated[..., activity]):
            steps, _, capped, excess, squares, products = sums
            if steps.sum() < LEAST_STEPS or capped.sum() <= 0:
                return UNKNOWN_GAP
            mean = capped.sum() / steps.sum()
            centre = excess.sum() / steps.sum()
            spread = squares - 2 * centre * excess + centre**2 * steps
            together = (products - centre * capped) / mean - (excess - centre * steps)
            slope = together.sum() / max(spread.sum(), 1e-9)
            slopes.append((slope, _error((together - slope * spread) / max(spread.sum(), 1e-9))))
        (observed, noise), (simulated, _) = slopes
        return Gap(float(observed), float(simulated), noise)

    def level(self, activities: list[int], weight: Floats) -> Gap:
        """In the minutes of these steps together for each step, with a weight on each day."""
        means = []
        by_day = []
        for sums in (self.observed, self.simulated):
            steps, minutes, *_ = sums[..., activities].sum(axis=-1) * weight
            if steps.sum() < LEAST_STEPS:
                return UNKNOWN_GAP
            means.append(minutes.sum() / steps.sum())
            by_day.append((minutes - means[-1] * steps) / steps.sum())
        return Gap(float(means[0]), float(means[1]), _error(by_day[0] - by_day[1]))

    @property
    def minutes(self) -> Floats:
        """Of each activity in the log."""
        _, minutes, *_ = self.observed
        return minutes.sum(axis=0)


def _error(by_day: Floats) -> float:
    """The standard error of a sum, from what each day adds to its error."""
    blocks = np.bincount(np.arange(len(by_day)) // BLOCK_DAYS, by_day)
    return float(np.linalg.norm(blocks)) if np.count_nonzero(blocks) >= LEAST_BLOCKS else np.inf
