"""Whether work runs slow or fast just now, from how many steps have lately ended against how many were due to.

A shared pace acts on steps under way as a factor on their hazard. Counting by hazard lets a step that has not ended
tell as much as one that has, where an average of finished steps would see only the quick ones.
"""

from dataclasses import dataclass

import numpy as np

from flowtwin.arrays import Floats, Ints
from flowtwin.clock import HOUR
from flowtwin.live.nowcast import NEGLIGIBLE, Nowcast
from flowtwin.logs.times import ROUNDING_MINUTES
from flowtwin.policies.replay import level_of
from flowtwin.simulation.model import Model
from flowtwin.simulation.pace import Pace

AGES = np.array([4, 3, 2, 1.5, 1, 0.75, 0.5, 0.25, 0])  # in units of how long a pace lasts
WEIGHTS = np.exp(-(AGES[1:] + AGES[:-1]) / 2)
MOST_LEVEL = 0.999  # keeps the hazard of an overdue step finite
GUMBEL_SPREAD = np.pi / np.sqrt(6)  # of the log of a step's cumulative hazard
LEAST_SPREAD = 1e-3  # keeps the prior finite in a group without a pace
MOST_PACE = 3  # standard deviations. More is likelier a fault of the export.


@dataclass(frozen=True)
class LivePace:
    """For each group of `pace`, the steps that have `ended` and were `due` to, with older ones counting less."""

    pace: Pace
    ended: Floats
    due: Floats

    @classmethod
    def of(cls, model: Model, nowcast: Nowcast) -> "LivePace":
        """Pooled steps are left out, since the log does not show when their service began."""
        pace = model.pace
        exposure = _Exposure.of(nowcast)
        pooled = list(map(model.activities.index, model.pooled_activities))
        ended, due = np.zeros((2, len(pace.share)))
        for activity in np.setdiff1d(np.flatnonzero(pace.share[pace.group[:-1]]), pooled):
            group = pace.group[activity]
            edges = np.maximum(nowcast.wall - AGES * pace.hours[group] * HOUR, nowcast.complete_since)
            ended[group], due[group] = exposure.counts(model, activity, edges)
        return cls(pace, ended, due)

    def draw(self, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Each group's pace in the coming hour, and its factor on the hazard of steps under way."""
        odds = self.pace.share / (1 - self.pace.share)
        spread = np.maximum(GUMBEL_SPREAD * np.sqrt(odds), LEAST_SPREAD)
        prior = 1 / spread**2 + 0.5
        hazard_factor = rng.gamma(prior + self.ended, 1 / (prior + self.due))
        so_far = -(np.log(hazard_factor) + spread**2 / 2) / spread
        carryover = np.exp(-1 / self.pace.hours)
        shock = np.sqrt(1 - carryover**2) * rng.standard_normal(len(carryover))
        coming = carryover * so_far.clip(-MOST_PACE, MOST_PACE) + shock
        return coming, np.exp(-spread * coming - spread**2 / 2)


@dataclass(frozen=True)
class _Exposure:
    """The steps that are `over`, and those that may be under way, each with its `chance`."""

    activity: Ints
    entered: Floats
    minutes: Floats
    quantiles: Floats
    chance: Floats
    over: Floats

    @classmethod
    def of(cls, nowcast: Nowcast) -> "_Exposure":
        steps = nowcast.histories.steps
        options = nowcast.options
        under_way = nowcast.histories.under_way
        done = np.setdiff1d(np.flatnonzero(steps.minutes > 0), under_way)
        case, activity = np.nonzero(nowcast.chances[:, :-1] > NEGLIGIBLE)
        return cls(
            activity=np.append(steps.activity[done], activity),
            entered=steps.wall[np.append(done, under_way[nowcast.cases[case]])],
            minutes=np.append(steps.minutes[done], options.spent[case, activity]),
            quantiles=np.vstack([nowcast.histories.quantiles[done], options.quantiles[case, activity]]),
            chance=np.append(np.ones(len(done)), nowcast.chances[case, activity]),
            over=np.arange(len(done) + len(case)) < len(done),
        )

    def counts(self, model: Model, activity: int, edges: Floats) -> tuple[float, float]:
        """How many steps of an activity ended between the `edges`, and how many were due to, by the `WEIGHTS`."""
        rows = np.flatnonzero(self.activity == activity)
        name = model.activities[activity]
        entered = self.entered[rows]
        minutes = self.minutes[rows]
        quantiles = self.quantiles[rows]
        passed = [model.timetable.between(name, entered, np.maximum(edge, entered)) for edge in edges]
        upper_end = np.ones(len(rows))
        spent = np.minimum(passed, minutes)
        levels = [level_of(model.policy.levels, quantiles, so_far, upper_end) for so_far in spent]
        hazard = -np.log1p(-np.minimum(levels, MOST_LEVEL)) @ self.chance[rows]
        ended = (np.array(passed) >= minutes - ROUNDING_MINUTES) @ (1.0 * self.over[rows])
        return float(WEIGHTS @ np.diff(ended)), float(WEIGHTS @ np.diff(hazard))
