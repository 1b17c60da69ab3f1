"""What should we do: the shifts and beds that meet the targets at the least cost, or the best use of a budget."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from flowtwin.clock import DAY
from flowtwin.errors import InputError, listing, within
from flowtwin.logs.kpis import TARGET_STAY_MINUTES, TargetStays, mean_of
from flowtwin.logs.names import find_name, folded
from flowtwin.progress import Progress, silent
from flowtwin.scenarios import BASELINE, Capacity, Scenario
from flowtwin.simulation.execution import Workers
from flowtwin.simulation.model import Model
from flowtwin.simulation.scorecard import Scorecard
from flowtwin.simulation.simulated import Simulated
from flowtwin.simulation.summary import Summary, kpi_names, summarise
from flowtwin.studies.assurance import mirrored_runs
from flowtwin.studies.confirming import Confirmation, cheapest_confirmed
from flowtwin.studies.design import MOST_REPLICATIONS, Run, StudyDesign, design_study
from flowtwin.studies.plan_runs import PROPOSED, PlanRuns
from flowtwin.studies.pool_patterns import OfferedWork, ShiftRules, offered_work, patterns_for
from flowtwin.studies.proposed_plan import Proposal
from flowtwin.studies.repeated_runs import RepeatedRuns
from flowtwin.studies.roster_search import Candidate, RosterSearch
from flowtwin.studies.scorecards import Names, SeenTargets, as_names, scorecard_for
from flowtwin.studies.shift_patterns import as_shifts
from flowtwin.studies.targets import Target
from flowtwin.studies.whatif import ScenarioSource, as_scenarios
from flowtwin.twin.twin import Twin

SEARCH_REPLICATIONS = 4  # for each pool
BREADTH = 3
LEAVING_SLACK = 0.005
MOST_SHIFTS = 2000
MOST_POOLS = 4
UNLIMITED = "unlimited servers"


def staff(
    twin: Twin,
    pool: Names,
    targets: Names,
    *,
    scenario: ScenarioSource | None = None,
    weekly: bool = False,
    costs: Mapping[str, float] | None = None,
    confidence: float = 0.9,
    hours: float | None = None,
    shift_hours: int = 8,
    min_cover: int = 1,
    max_left_share: float | None = None,
    target_stay_minutes: TargetStays = TARGET_STAY_MINUTES,
    target_seen_minutes: SeenTargets = None,
    days: int | None = None,
    replications: int = 12,
    seed: int = 0,
    workers: Workers = Workers(),
    progress: Progress = silent,
) -> Proposal:
    """Find the cheapest shifts, and number of beds, for one pool or several. A `scenario` is what to plan for.

    The real department should meet the targets with this `confidence`. No more may leave unseen than `max_left_share`,
    which is by default today's share plus half a point. A budget of `hours` a day is placed as well as possible.
    """
    twin = twin.with_costs(costs)
    pools = _checked_pools(twin, pool, hours)
    rules = ShiftRules(shift_hours, min_cover, weekly)
    _check_options(rules, confidence, max_left_share)
    within("--replications", replications, 2, MOST_REPLICATIONS)
    scenarios = _planned_for(scenario, pools)
    conditions = [twin.conditions(each) for each in (BASELINE, *scenarios)]
    model = twin.current
    design = design_study(model, days, None, replications, seed, conditions[-1].peak_arrival_factor)
    scorecard = scorecard_for(model, conditions, target_stay_minutes, target_seen_minutes)
    wanted = _checked_targets(targets, kpi_names(model, scorecard, design.days))
    budget = None if hours is None else _budget(twin, pools[0], hours, rules)

    runs = partial(RepeatedRuns, model, conditions[-1], scorecard=scorecard, workers=workers, progress=progress)
    confirming = runs(design.demand, seed, [*design.fitted_runs, *mirrored_runs(replications)])
    plans = PlanRuns(twin, pools, scenarios[-1] if scenarios else BASELINE, confirming)
    for each, own in zip((BASELINE, *scenarios), conditions, strict=True):
        plans.today[each.name] = confirming.summaries(own, "Simulating today's roster")
    if max_left_share is None:
        left = mean_of(
            np.array([plans.today[BASELINE.name][run].profile.kpis["left_share"] for run in design.fitted_runs])
        )
        max_left_share = min(round(left + LEAVING_SLACK, 4), 1.0)
    cap = Target("left_share", max_left_share)

    # No --seed reaches the search's streams, so a plan is always confirmed on others.
    trying = runs(
        _for_search(model, design).demand, seed + 2**32, list(map(Run, range(SEARCH_REPLICATIONS * len(pools))))
    )
    usual, offered = zip(
        *trying.measured(conditions[-1], partial(_with_work, model, scorecard), "Finding the load"), strict=True
    )
    queues = {queue.name: queue for queue in model.queues}
    patterns = {
        name: patterns_for(model, queues[name], [each[name] for each in offered], rules, plans.planned_for)
        for name in pools
    }
    search = RosterSearch(patterns, partial(plans.tried, trying), wanted, cap, BREADTH)
    confirmation = Confirmation(search, confidence)
    today = Candidate.of((), usual, pools)
    confirmation.correct(today, plans.result(plans.planned_for, plans.today[plans.planned_for.name]))
    if budget and budget < patterns[pools[0]].fewest:
        raise InputError(
            f"--hours is {hours:g}, which is too few for --min-cover once the scenario has taken its part."
        )
    best = search.polished((budget,), until_met=False) if budget else cheapest_confirmed(search, confirmation, plans)

    shown = best or search.best(search.ample)
    study = plans.study(shown.placings, PROPOSED if best else UNLIMITED, design, scorecard)
    whole = twin.conditions(Scenario(PROPOSED, capacity=plans.tables(shown.placings))).roster
    assert whole
    return Proposal(
        pools=pools,
        targets=(*wanted, cap) if twin.options.left else wanted,
        met=bool(best) and confirmation.is_met(study.scenarios[-1]),
        chance=confirmation.chance(study.scenarios[-1]),
        confidence=confidence,
        shift_hours=shift_hours,
        weekly=weekly,
        planned={
            name: as_shifts(each, patterns[name].length)
            for name, each in zip(pools, shown.placings, strict=True)
            if best
        },
        capacity=plans.tables(shown.placings),
        whole=whole,
        study=study,
        trade_off=_trade_off(twin, search, today),
        budget_hours=hours,
    )


def _checked_pools(twin: Twin, pool: Names, hours: float | None) -> tuple[str, ...]:
    if twin.roster is None:
        raise InputError(
            "This twin was fitted without a roster, and knows nothing of staff. Fit it with --roster FILE."
        )
    known = {each.name: each for each in twin.roster.pools}
    pools = tuple(dict.fromkeys(find_name(name, list(known), "pool", "--pool") for name in as_names(pool)))
    if not 1 <= len(pools) <= MOST_POOLS:
        raise InputError(f"Give --pool from 1 to {MOST_POOLS} times. This twin has {listing(known)}.")
    if len(pools) > 1 and hours is not None:
        raise InputError("--hours is the budget of one pool. Give one --pool, or leave it out.")
    if len(pools) > 1 and (unpriced := [name for name in pools if known[name].cost is None]):
        raise InputError(
            f"To weigh several pools against each other, give the cost of an hour of {listing(unpriced)}: as in "
            f'--cost "{unpriced[0]}=50", or in a column "cost" of the roster.'
        )
    return pools


def _check_options(rules: ShiftRules, confidence: float, max_left_share: float | None) -> None:
    within("--shift", rules.length, 1, 24)
    within("--min-cover", rules.min_cover, 0, 100)
    within("--confidence", confidence, 0.5, 0.999)
    within("--max-left", max_left_share or 0, 0, 1)


def _planned_for(source: ScenarioSource | None, pools: Sequence[str]) -> list[Scenario]:
    """None or one."""
    scenarios = as_scenarios([] if source is None else [source])
    if len(scenarios) > 1:
        raise InputError(
            f"{scenarios[0].place} is a sweep, and a plan is for one scenario. Keep one number of each list."
        )
    for place, table in (each for scenario in scenarios for each in scenario.tables):
        if table.dates:
            raise InputError(
                f'{place} has "dates", but a plan is for every week alike. Take them out, to plan for such weeks.'
            )
        if not isinstance(table, Capacity) or table.servers is None or table.where:
            continue
        if folded(table.pool) in map(folded, pools):
            raise InputError(
                f'{place} sets the "servers" of a pool that is being planned. Take it out, or give a "change".'
            )
    return [each.model_copy(update={"name": f"{each.name}, as staffed today"}) for each in scenarios]


def _checked_targets(targets: Names, kpis: Sequence[str]) -> tuple[Target, ...]:
    if not targets:
        raise InputError("Give at least one --target, like 'tpia_p90<=60'.")
    return tuple(Target.parse(text, kpis) for text in as_names(targets))


def _budget(twin: Twin, pool: str, hours: float, rules: ShiftRules) -> int:
    """The whole shifts, or beds, that so many hours a day make."""
    if any(queue.name == pool and queue.roster.is_held for queue in twin.current.queues):
        rules = ShiftRules(24, 1, weekly=False)
    days = 7 if rules.weekly else 1
    fewest = max(math.ceil(24 * days * rules.min_cover / rules.length), 1)
    within("--hours", hours, math.ceil(fewest * rules.length / days), MOST_SHIFTS * rules.length)
    return int(hours * days // rules.length)


def _for_search(model: Model, design: StudyDesign) -> StudyDesign:
    """With no more warm-up than fills the department."""
    return replace(design, warm_up_days=min(design.warm_up_days, 1 + math.ceil(model.observed.long_stay_minutes / DAY)))


def _with_work(model: Model, scorecard: Scorecard, result: Simulated) -> tuple[Summary, dict[str, OfferedWork]]:
    return summarise(result, model, scorecard), offered_work(result)


def _trade_off(twin: Twin, search: RosterSearch, today: Candidate) -> pd.DataFrame:
    assert twin.roster
    pools = list(search.patterns)
    rostered = {pool.name: 24 * float(pool.week.mean()) for pool in twin.roster.pools}
    sizes = {each.sizes for each in search.tried.values()} - {search.ample}
    tried = sorted(map(search.best, sizes), key=lambda each: each.cost)
    rows = [("today", [rostered[name] for name in pools], today)]
    rows += [("shifts", [placing.hours_a_day for placing in each.placings], each) for each in tried]
    return pd.DataFrame(
        {
            "roster": name,
            "hours": sum(hours),
            **({f"hours[{pool}]": own for pool, own in zip(pools, hours, strict=True)} if len(pools) > 1 else {}),
            "meets": search.miss(each) <= 0,
            "overloaded": each.is_overloaded,
            **each.kpis,
        }
        for name, hours, each in rows
    )
