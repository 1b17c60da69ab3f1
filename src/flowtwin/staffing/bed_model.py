"""Beds. The log shows how long each patient kept one, so only their cleaning and patience are left to find."""

from collections.abc import Iterator

import numpy as np

from flowtwin.estimation import Parameter
from flowtwin.staffing.parameters import DECLARED, PoolParameters
from flowtwin.staffing.pool_model import PoolFigures, PoolModel, habits_of
from flowtwin.staffing.pool_replay import PoolReplay
from flowtwin.staffing.pool_statistics import Means, ServedSteps
from flowtwin.staffing.pool_visits import Recorded
from flowtwin.staffing.queues import Habits

CLEANING_SPREAD = 0.08  # of the time that a patient takes up a bed
SHORT_WAITS = (0.02, 0.08)  # of that time
SHARE_TOLERANCE = 0.005
RESPONSE_TOLERANCE = 0.02  # The replay has next to no chance of its own to excuse a gap.


class BedModel(PoolModel):
    """Its `work` is on the time from one patient's taking a bed until the next one can. Only the cleaning changes."""

    def __init__(self, replay: PoolReplay) -> None:
        super().__init__(replay)
        direct = self.direct
        assert direct.holds
        self._kept = direct.holds.given_back - direct.steps.done + direct.minutes
        self.kept_minutes = max(float(self._kept[self.recent].mean()), 1e-9)
        self.busy_minutes = self.kept_minutes + direct.turnaround.minutes

    def free(self) -> dict[str, Parameter]:
        no_cleaning = float(np.log(self.kept_minutes / self.busy_minutes))
        work = Parameter(0.0, spread=CLEANING_SPREAD, step=CLEANING_SPREAD / 5, low=no_cleaning, high=1.0)
        if self.direct.pool.roster.turnaround is not None:
            work = work._replace(spread=1e-6, low=-1.0)
        steps = self.direct.steps
        matter = {
            "turnaround_variation": True,
            "patience": len(steps.abandoned.ready),
            "corridor": steps.servers.corridor,
            "more_places": steps.servers.corridor,
        }
        return {"work": work} | {name: DECLARED[name]["parameter"] for name in matter if matter[name]}

    def habits(self, parameters: PoolParameters) -> Habits:
        cleaning = self.direct.pool.roster.turnaround
        if cleaning is None:
            cleaning = max(self._busy(parameters) - self.kept_minutes, 0.0)
        return habits_of(parameters, 1.0, cleaning)

    def simulate(self, parameters: PoolParameters) -> Recorded:
        replay = self.replay
        habits = self.habits(parameters)
        planned = replay.with_own(turnaround=habits.turnaround.draw(replay.turnaround_level))
        return replay.recorded(replay.run(planned, habits, None, self._corridor(parameters)))

    def families(self, steps: ServedSteps) -> Iterator[Means]:
        sojourn = (steps.done - steps.ready) / self.busy_minutes
        yield from steps.levels(sojourn / SHORT_WAITS[-1], tolerance=RESPONSE_TOLERANCE)
        yield from (Means(np.exp(-sojourn / short), SHARE_TOLERANCE) for short in SHORT_WAITS)

    def figures(self, parameters: PoolParameters, trust: float, rng: np.random.Generator) -> PoolFigures:
        steps = self.direct.steps
        wait = max(float((steps.done - steps.ready - self.direct.minutes).mean()), 0.0)
        kept = float(self._kept.mean())
        return PoolFigures(self.direct.minutes, wait, kept, self.direct.credit, corridor=self._corridor(parameters))

    def _corridor(self, parameters: PoolParameters) -> tuple[int, ...]:
        seen = self.direct.steps.servers.corridor
        places = seen + seen[-1:] * round(parameters.more_places)
        return tuple(max(queue + round(parameters.corridor), 1) for queue in places)
