"""The engine's resources for one replication: the twin's pools under a scenario, with its rules and skills."""

import pandas as pd
import simpy
from simpy.events import ProcessGenerator

from flowtwin.engine.call_in import CallIn
from flowtwin.engine.lines import Eligibility
from flowtwin.engine.resource import Resource, ServerGroup, Skill
from flowtwin.engine.shifts import Rota
from flowtwin.scenarios.capacity import Rule
from flowtwin.scenarios.skill_mix import SkillMix
from flowtwin.selection import meets
from flowtwin.simulation.model import Model
from flowtwin.simulation.replication import Replication
from flowtwin.staffing.queues import Queue
from flowtwin.staffing.roster import PoolRoster
from flowtwin.staffing.time_off import RotaWithTimeOff


def build_resources(
    env: simpy.Environment, model: Model, replication: Replication, cases: pd.DataFrame
) -> list[Resource]:
    """One for each pool of the scenario's roster. `cases` has the attributes of every patient."""
    conditions = replication.conditions
    pools = {pool.name: pool for pool in conditions.roster.pools} if conditions.roster else {}
    queues = {queue.name: queue for queue in model.queues}
    # A new pool has the habits of those whose work it does.
    habits = {mix.pool: queues[mix.helped] for mix in reversed(conditions.skills)} | queues
    resources = {
        name: _resource(env, pool, number, habits[name], replication, cases)
        for number, (name, pool) in enumerate(pools.items())
    }
    for mix in conditions.skills:
        helper = resources[mix.pool]
        eligibility = _eligibility(mix, pools[mix.pool], model, cases)
        is_new = mix.pool not in queues
        helper.learn(
            Skill(helper, resources[mix.helped], eligibility, mix.factor, mix.window.holds_at, preferred=is_new)
        )
    period = replication.demand.period
    timed: list[Rule | SkillMix] = [*conditions.rules, *conditions.skills]
    for each in timed:
        env.process(_at_edges(env, each.window.edges(period.start, period.last_arrival), resources[each.pool]))
    return list(resources.values())


def _at_edges(env: simpy.Environment, edges: list[float], resource: Resource) -> ProcessGenerator:
    for edge in edges:
        yield env.timeout(edge - env.now)
        resource.look_again()


def _resource(
    env: simpy.Environment, pool: PoolRoster, number: int, habits: Queue, replication: Replication, cases: pd.DataFrame
) -> Resource:
    rota: Rota = pool
    if habits.absence or habits.breaks:
        rota = RotaWithTimeOff(pool, habits.absence, habits.breaks, replication.time_off(number))
    groups = [ServerGroup(rota)]
    if pool.reserved:
        groups[:0] = map(ServerGroup, pool.reserved, pool.takes(cases).T)
    resource = Resource(
        env,
        pool.name,
        groups,
        hurry=habits.hurry if habits.hurry.most or habits.hurry.put_off else None,
        corridor=habits.corridor if habits.name == pool.name else (),
        calls=[_call_in(rule, pool) for rule in replication.conditions.rules if rule.pool == pool.name],
        opens=replication.demand.period.opens,
    )
    for minutes in replication.snapshot.turnarounds.get(pool.name, ()) if replication.snapshot else ():
        resource.occupy(minutes, group=-1)
    return resource


def _call_in(rule: Rule, pool: PoolRoster) -> CallIn:
    group = [each.where for each in pool.groups].index(rule.where)
    when = rule.when
    return CallIn(group, rule.servers, when.waiting, when.delay_minutes, when.stay_minutes, rule.window.holds_at)


def _eligibility(mix: SkillMix, helper: PoolRoster, model: Model, cases: pd.DataFrame) -> dict[int, Eligibility]:
    """Reserved servers keep to their own cases in another pool's work. In their own pool's, they take further ones."""
    activities = frozenset(map(model.activities.index, mix.activities))
    wanted = meets(mix.where, cases)
    if mix.pool == mix.helped:
        return dict.fromkeys(range(len(helper.reserved)), Eligibility(wanted, activities))
    takes = [wanted & meets(group.where, cases) for group in helper.groups]
    return {group: Eligibility(own, activities) for group, own in enumerate(takes)}
