"""Staff whose steps are stamped when they are completed. The sweep shows their service times, if blurred."""

from collections.abc import Iterator

import numpy as np

from flowtwin.arrays import Floats, Ints
from flowtwin.engine.queue_replay import Starts, recover_starts
from flowtwin.engine.queue_rule import Hurry
from flowtwin.estimation import Parameter
from flowtwin.staffing.parameters import PoolParameters
from flowtwin.staffing.pool_model import PoolFigures, PoolModel, habits_of
from flowtwin.staffing.pool_replay import PoolReplay
from flowtwin.staffing.pool_statistics import (
    MOST_EXCESS,
    PACE_TOLERANCE,
    SERVICE_TOLERANCE,
    VARIANCE_TOLERANCE,
    Means,
    ServedSteps,
    centred,
    paces,
)
from flowtwin.staffing.pool_steps import QUIET
from flowtwin.staffing.pool_visits import Recorded
from flowtwin.staffing.queues import Habits
from flowtwin.staffing.service_times import ServiceTimes

LEAST_SERVICE_SHARE = 0.05  # of the busy time, whatever turnaround is given
# What a step found: a quiet pool, company, the last free server, or a queue of one of these lengths for each server.
FOUND_QUIET, FOUND_COMPANY, FOUND_LAST_SERVER, FOUND_QUEUE = range(4)
QUEUES = (0.5, 1.25, 2.5)
FOUND = FOUND_QUEUE + len(QUEUES) + 1
# A step that found the pool quiet did not wait, however wrong the model is.
BY_FOUND_TOLERANCE = np.where(np.arange(FOUND) == FOUND_QUIET, 0.0, SERVICE_TOLERANCE)


class CompletionModel(PoolModel):
    def __init__(self, replay: PoolReplay, service_times: ServiceTimes) -> None:
        super().__init__(replay)
        self.service_times = service_times
        self.service_minutes = max(float(self.direct.minutes[self.recent].mean()), 1e-9)
        self.turnaround = self.direct.turnaround.minutes
        self.busy_minutes = self.service_minutes + self.turnaround
        planned = replay.visits.planned
        own_mean = planned.class_mean[planned.kind == replay.visits.own_kind].mean()
        self._usual_service = planned.class_mean / own_mean * self.service_minutes
        self._line = self.direct.pool.line[planned.case]
        self._own = replay.logged.at(replay.own)

    def free(self) -> dict[str, Parameter]:
        free = self._free_of_staff("put_off")
        if turnaround := free.get("turnaround"):
            free["turnaround"] = turnaround._replace(usual=min(self.turnaround / self.busy_minutes, turnaround.high))
        return free

    def habits(self, parameters: PoolParameters) -> Habits:
        """Service takes what is left of the work, so more hurry means longer unhurried steps."""
        busy = self._busy(parameters)
        hurry = Hurry(parameters.hurry, parameters.hurry_full_at, parameters.put_off)
        on_service, on_turnaround = self._mean_hurry(hurry)
        turnaround = self.direct.pool.roster.turnaround
        if turnaround is None:
            turnaround = parameters.turnaround * busy / on_turnaround
        service = max(busy - turnaround * on_turnaround, LEAST_SERVICE_SHARE * busy)
        return habits_of(parameters, service / on_service / self.service_minutes, turnaround, hurry)

    def simulate(self, parameters: PoolParameters) -> Recorded:
        replay = self.replay
        habits = self.habits(parameters)
        relative = self.service_times.relative(
            self._own.activity, self._own.class_mean, replay.scores(habits), parameters.contrast, parameters.spread
        )
        planned = replay.with_own(
            minutes=relative * (habits.service_factor * self.service_minutes / relative.mean()),
            turnaround=habits.turnaround.draw(replay.turnaround_level),
        )
        return replay.recorded(replay.run(planned, habits, self.cleaning(parameters)))

    def families(self, steps: ServedSteps) -> Iterator[Means]:
        unit = self.busy_minutes
        usual = self._usual_service[steps.step]
        swept = self._swept(steps.step, steps.ready, steps.done)
        found = self._found(steps)
        queued = found >= FOUND_QUEUE
        sojourn = (steps.done - steps.ready) / unit
        yield from steps.levels(sojourn)
        yield from self._bed_families(steps, sojourn)

        # The service that the sweep recovers. Turnaround lengthens it with company, absence for the last free server,
        # and hurry shortens it in a queue. Slow shifts make queues too, but they make no arrivals.
        excess = (steps.done - swept.start - usual) / unit
        yield Means(excess, BY_FOUND_TOLERANCE, found, FOUND)
        yield Means(excess * steps.busier[-1], SERVICE_TOLERANCE / 2)
        yield Means(swept.early / unit, SERVICE_TOLERANCE)
        excess = centred(excess.clip(-MOST_EXCESS, MOST_EXCESS), found)
        yield Means(excess**2, VARIANCE_TOLERANCE, (found - FOUND_COMPANY).clip(0, 2), 3)
        yield Means(excess * (usual - usual.mean()) / unit, SERVICE_TOLERANCE / 2, queued, 2)

        # A slow shift shows in every step, and an absence only in those that met a queue.
        for pace in paces(excess, steps.hour):
            yield Means(excess * pace, PACE_TOLERANCE, queued, 2)

        if self.direct.steps.has_starts:
            recorded = (steps.done - steps.everyone.start[steps.served] - usual) / unit
            yield Means(recorded, 0.0, found, FOUND)
            recorded = centred(recorded.clip(-MOST_EXCESS, MOST_EXCESS), found)
            yield Means(recorded**2, VARIANCE_TOLERANCE)
            yield from (Means(recorded * pace, PACE_TOLERANCE) for pace in paces(recorded, steps.hour))

    def figures(self, parameters: PoolParameters, trust: float, rng: np.random.Generator) -> PoolFigures:
        """Times with the calibrated mean, classes and shape, in the order of the recovered ones."""
        direct = self.direct
        steps = direct.steps
        scores = self.service_times.scores(steps, direct.minutes, rng)
        class_mean = direct.class_mean[: len(steps)]
        relative = self.service_times.relative(
            steps.activity, class_mean, scores, parameters.contrast, parameters.spread
        )
        mean = self.habits(parameters).service_factor * self.service_minutes
        minutes = relative * mean / relative[steps.ready >= self.replay.visits.arrival[0]].mean()
        sojourn = float((steps.done - steps.ready).mean())
        bias = 0.0 if steps.has_starts else trust * self._sweep_bias(parameters)
        service = float(np.clip(direct.minutes.mean() - bias, 0, sojourn))
        return PoolFigures(
            np.where(steps.trusted | steps.has_starts, minutes, np.nan), sojourn - service, service, direct.credit
        )

    def _sweep_bias(self, parameters: PoolParameters) -> float:
        """By how many minutes the sweep makes the mean service too long, in the simulation."""
        run = self.simulate(parameters)
        served = ~np.isnan(run.start)
        swept = self._swept(run.step[served], run.ready[served], run.left[served])
        return float(np.mean(run.start[served] - swept.start))

    def _swept(self, step: Ints, ready: Floats, done: Floats) -> Starts:
        return recover_starts(ready, done, self.turnaround, self.replay.servers, self._line[step])

    def _found(self, steps: ServedSteps) -> Ints:
        """Those who later give up must count, or the crowd would tell how fast the queue was about to move."""
        freed = np.sort(steps.everyone.left + self.turnaround * steps.served)
        present = np.flatnonzero(steps.served) - np.searchsorted(freed, steps.ready)
        servers = np.maximum(self.replay.servers.total.at(steps.ready), 1)
        found = FOUND_QUEUE + np.searchsorted(QUEUES, present / servers - 1, side="right")
        found[present < servers] = FOUND_LAST_SERVER
        found[present < servers - 1] = FOUND_COMPANY
        found[present < QUIET * servers] = FOUND_QUIET
        return found
