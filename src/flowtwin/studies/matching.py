"""Draws what a log hides of a past period, and keeps the draws that come closest to what happened."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from flowtwin.arrays import Floats
from flowtwin.live.kept_visits import shows_its_work
from flowtwin.logs import EventLog
from flowtwin.logs.kpis import mean_of, times_to_be_seen
from flowtwin.progress import Progress
from flowtwin.scenarios import Conditions
from flowtwin.simulation.execution import Workers, execute
from flowtwin.simulation.model import Model
from flowtwin.simulation.profile import mean_by
from flowtwin.simulation.real_patients import PastPeriod
from flowtwin.simulation.replication import Replication
from flowtwin.simulation.simulated import Simulated
from flowtwin.state.steps import activity_numbers
from flowtwin.studies.design import Run

TRIED_CASES = 200_000  # in all the draws of the baseline together
TRIED_FOR_EACH = (2, 10)  # the fewest and most draws for each that is kept
PILOT_RUNS = 6
LEAST_FACTOR = 0.5  # A wait for a later contact is no more than the rest of the time before it.


class _Matched(NamedTuple):
    """The `means` of the time to be seen and of the stay, and the mean `sojourns` of each activity."""

    means: Floats
    sojourns: Floats


def without_what_is_kept(model: Model) -> Model:
    """Work that is recovered from completions holds the time off of that day. Nor is any kept time uncertain."""
    assert model.staffing
    shown = {queue.name for queue in model.queues if shows_its_work(queue)}
    on_duty: dict[str, Any] = {"absence": 0.0, "breaks": 0.0}
    queues = tuple(replace(each, **on_duty) if each.name in shown else each for each in model.queues)
    variants = tuple(
        replace(
            variant,
            arrivals=1.0,
            minutes=np.ones_like(variant.minutes),
            load_response=np.zeros_like(variant.load_response),
            pools={name: replace(each, **on_duty) if name in shown else each for name, each in variant.pools.items()},
        )
        for variant in model.variants
    )
    return replace(model, staffing=replace(model.staffing, queues=queues), variants=variants)


class BaselineDraws:
    """Draws of the baseline, each with its own variant of the twin."""

    def __init__(self, model: Model, baseline: Conditions, seed: int, workers: Workers) -> None:
        self.model = model
        self.baseline = baseline
        self.seed = seed
        self.workers = workers

    def without_later_waits(self, demand: PastPeriod, real: EventLog) -> PastPeriod:
        """The time before the end of hidden work holds a wait that the simulation adds again."""
        model = self.model
        later = np.isin(model.activities, list(set(model.pooled_activities) - set(model.waiting_activities)))
        if not later.any():
            return demand
        simulated = np.mean([each.sojourns for each in self._measured(demand, self._runs(PILOT_RUNS))], axis=0)
        observed = _statistics(model, real).sojourns
        factor = np.nan_to_num(2 - simulated / (observed + 1e-9), nan=1.0).clip(LEAST_FACTOR, 1)
        visits = demand.visits
        minutes = visits.minutes * np.where(later[visits.activity] & ~visits.begun, factor[visits.activity], 1.0)
        return replace(demand, visits=replace(visits, minutes=minutes))

    def closest(self, demand: PastPeriod, real: EventLog, count: int, progress: Progress) -> list[Run]:
        """By the mean time to be seen, and by the mean stay."""
        runs = self._runs(count * int(np.clip(TRIED_CASES / len(demand.wall) / count, *TRIED_FOR_EACH)))
        tried = []
        for statistics in self._measured(demand, runs):
            tried.append(statistics.means)
            progress("Matching what happened", len(tried), len(runs))
        misses = np.nan_to_num(np.array(tried) - _statistics(self.model, real).means)
        return [runs[at] for at in np.sort(np.linalg.norm(misses, axis=1).argsort(kind="stable")[:count])]

    def _runs(self, count: int) -> list[Run]:
        return [Run(number, number % len(self.model.variants)) for number in range(count)]

    def _measured(self, demand: PastPeriod, runs: list[Run]) -> Iterator[_Matched]:
        """In order."""
        every = [Replication(self.baseline, demand, self.seed, run.number, variant=run.variant) for run in runs]
        found: dict[int, _Matched] = {}
        finished = execute(self.model, every, partial(_of_simulated, self.model), self.workers)
        for position in range(len(every)):
            while position not in found:
                found.update([next(finished)])
            yield found[position]


def _of_simulated(model: Model, result: Simulated) -> _Matched:
    return _statistics(model, result.log)


def _statistics(model: Model, log: EventLog) -> _Matched:
    sojourns = mean_by(activity_numbers(log, model.activities), log.done - log.ready, len(model.activities))
    return _Matched(np.array([mean_of(times_to_be_seen(log)), mean_of(log.departure - log.arrival)]), sojourns)
