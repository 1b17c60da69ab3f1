"""Turns placings of shifts and beds into scenarios, and runs them."""

from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from flowtwin.clock import DAY_NAMES
from flowtwin.scenarios import BASELINE, Capacity, Scenario
from flowtwin.simulation.scorecard import Scorecard
from flowtwin.simulation.summary import Summary
from flowtwin.studies.design import Run, StudyDesign
from flowtwin.studies.repeated_runs import RepeatedRuns
from flowtwin.studies.roster_search import Placings
from flowtwin.studies.scenario_result import ScenarioResult, scenario_results
from flowtwin.studies.shift_patterns import Cover
from flowtwin.studies.study import Study
from flowtwin.twin.twin import Twin

PROPOSED = "proposed"


@dataclass
class PlanRuns:
    """Runs placings of the `pools` under the scenario that is `planned_for`. `today` has today's confirming runs."""

    twin: Twin
    pools: tuple[str, ...]
    planned_for: Scenario
    confirming: RepeatedRuns
    today: dict[str, dict[Run, Summary]] = field(default_factory=dict)
    _confirmed: dict[Placings, dict[Run, Summary]] = field(default_factory=dict)
    _tried: int = 0

    def tables(self, placings: Placings) -> tuple[Capacity, ...]:
        return tuple(
            table for pool, each in zip(self.pools, placings, strict=True) for table in _tables(pool, each.cover)
        )

    def scenario(self, placings: Placings, name: str = PROPOSED) -> Scenario:
        """What that scenario does to the servers, it does to those of the plan."""
        capacity = (*self.tables(placings), *self.planned_for.capacity)
        return self.planned_for.model_copy(update={"name": name, "description": "", "capacity": capacity})

    def tried(self, runs: RepeatedRuns, placings: Placings) -> list[Summary]:
        self._tried += 1
        conditions = self.twin.conditions(self.scenario(placings))
        return list(runs.summaries(conditions, f"Trying plan {self._tried}").values())

    def confirmed(self, placings: Placings) -> dict[Run, Summary]:
        if placings not in self._confirmed:
            conditions = self.twin.conditions(self.scenario(placings))
            self._confirmed[placings] = self.confirming.summaries(conditions, "Confirming a plan")
        return self._confirmed[placings]

    def result(self, scenario: Scenario, runs: dict[Run, Summary]) -> ScenarioResult:
        return scenario_results(self.twin, [scenario], [self.twin.conditions(scenario)], [runs])[0]

    def study(self, placings: Placings, name: str, design: StudyDesign, scorecard: Scorecard) -> Study:
        as_today = [BASELINE] if self.planned_for is BASELINE else [BASELINE, self.planned_for]
        scenarios = [*as_today, self.scenario(placings, name)]
        conditions = [self.twin.conditions(each) for each in scenarios]
        runs = [*self.today.values(), self.confirmed(placings)]
        return Study(
            twin=self.twin,
            design=design,
            scorecard=scorecard,
            scenarios=tuple(scenario_results(self.twin, scenarios, conditions, runs)),
        )


def _tables(pool: str, cover: Cover) -> list[Capacity]:
    tables = []
    for day, own in enumerate(np.reshape(cover, (-1, 24))):
        for start, end in pairwise([*np.flatnonzero(np.diff(own, prepend=-1)), 24]):
            days = DAY_NAMES[day] if len(cover) > 24 else None
            tables.append(Capacity(pool=pool, servers=int(own[start]), hours=f"{start:02}:00-{end:02}:00", days=days))
    return tables
