"""Confirms the winners of a search on other seeds, and tells the search how far below the targets to aim."""

import math
from dataclasses import dataclass

from flowtwin.studies.assurance import Assurance
from flowtwin.studies.plan_runs import PlanRuns
from flowtwin.studies.roster_search import Candidate, Placings, RosterSearch, Sizes
from flowtwin.studies.scenario_result import ScenarioResult

FIRST_UTILISATION = 0.8  # The search starts from the servers that would be so busy.
MOST_CONFIRMATIONS = 6


@dataclass(frozen=True)
class Confirmation:
    """Says how sure a plan is, from its confirming runs. The cap on leaving is held to the twin's own mean."""

    search: RosterSearch
    confidence: float

    def chance(self, result: ScenarioResult) -> float:
        """That the real department meets every target. The chances of missing each are added."""
        return max(1 - sum(1 - Assurance.of(target, result).chance for target in self.search.targets), 0.0)

    def is_met(self, result: ScenarioResult) -> bool:
        cap = self.search.cap
        copes = not {*self.search.patterns} & {*result.overloaded_pools}
        return copes and self.chance(result) >= self.confidence and result.profile.kpis[cap.kpi] <= cap.limit

    def correct(self, candidate: Candidate, result: ScenarioResult) -> None:
        """Have the search aim at what would have made this candidate just sure enough."""
        risk = 1 - self.confidence
        missing = {target: 1 - Assurance.of(target, result).chance for target in self.search.targets}
        # Each target may take the risk that the others leave, and at least an equal part.
        levels = {
            each: 1 - max(risk - sum(missing.values()) + own, risk / len(missing)) for each, own in missing.items()
        }
        corrections = self.search.corrections.setdefault(candidate.sizes, {})
        for target, level in (levels | {self.search.cap: 0.5}).items():
            bound = Assurance.of(target, result).bound(level)
            found = target.shortfall(candidate.kpis[target.kpi])
            corrections[target] = bound / found if found > 0 and bound > 0 else 1.0


def cheapest_confirmed(search: RosterSearch, confirmation: Confirmation, plans: PlanRuns) -> Candidate | None:
    """Each confirmation tells the search how far to aim below the targets. There is none if ample servers miss."""
    sizes: Sizes = tuple(
        min(max(each.count_for(each.load.mean() / FIRST_UTILISATION), each.fewest), most)
        for each, most in zip(search.patterns.values(), search.ample, strict=True)
    )
    is_met: dict[Placings, bool] = {}
    while len(is_met) < MOST_CONFIRMATIONS:
        ample = search.best(search.ample)
        winner = ample if search.miss(ample) > 0 else search.cheapest(sizes)
        cheapest_met = min((search.tried[each].cost for each, met in is_met.items() if met), default=math.inf)
        if winner.placings in is_met or winner.cost >= cheapest_met:
            break
        result = plans.result(plans.scenario(winner.placings), plans.confirmed(winner.placings))
        is_met[winner.placings] = confirmation.is_met(result)
        if winner is ample and not is_met[winner.placings]:
            return None
        confirmation.correct(winner, result)
        if not is_met[winner.placings]:
            search.rule_out(winner)
        sizes = sizes if winner is ample else winner.sizes
    confirmed = [search.tried[each] for each in is_met]
    return min(confirmed, key=lambda each: (0, each.cost) if is_met[each.placings] else (1, -each.cost))
