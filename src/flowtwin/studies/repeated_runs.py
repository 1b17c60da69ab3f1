"""Replications that a search runs again and again. The policy is asked about their patients only once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TypeVar

from threadpoolctl import threadpool_limits

from flowtwin.progress import Progress
from flowtwin.scenarios import Conditions
from flowtwin.simulation.demand import Demand
from flowtwin.simulation.execution import Workers, execute
from flowtwin.simulation.model import Model
from flowtwin.simulation.planning import decide_ahead
from flowtwin.simulation.replication import Replication
from flowtwin.simulation.scorecard import Scorecard
from flowtwin.simulation.simulated import Simulated
from flowtwin.simulation.summary import Summary, summarise
from flowtwin.studies.design import Run

Kept = TypeVar("Kept")
MOST_CASES_AHEAD = 2_000_000  # in all runs together. Those of more would fill the memory.


@dataclass(frozen=True)
class RepeatedRuns:
    """The policy's decisions are kept for the patients who come under the `usual` conditions."""

    model: Model
    usual: Conditions
    demand: Demand
    seed: int
    runs: Sequence[Run]
    scorecard: Scorecard
    workers: Workers
    progress: Progress

    def summaries(self, conditions: Conditions, task: str) -> dict[Run, Summary]:
        keep = partial(summarise, model=self.model, scorecard=self.scorecard)
        return dict(zip(self.runs, self.measured(conditions, keep, task), strict=True))

    def measured(self, conditions: Conditions, keep: Callable[[Simulated], Kept], task: str) -> list[Kept]:
        every = [replace(replication, conditions=conditions) for replication in self._replications]
        kept = {}
        for position, each in execute(self.model, every, keep, self.workers):
            kept[position] = each
            self.progress(task, len(kept), len(every))
        return [kept[position] for position in range(len(every))]

    @cached_property
    def _replications(self) -> list[Replication]:
        replications: list[Replication] = []
        cases = 0
        for run in self.runs:
            self.progress("Drawing patients", len(replications), len(self.runs))
            replication = Replication(self.usual, self.demand, self.seed, run.number, variant=run.variant)
            if cases < MOST_CASES_AHEAD:
                with threadpool_limits(1):
                    decided = decide_ahead(self.model, replication)
                replication = replace(replication, decided=decided)
                cases += len(decided.keys)
            replications.append(replication)
        return replications
