"""Who may do whose work under a scenario's [[skills]], and the pools that it adds."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from flowtwin.clock import WEEK
from flowtwin.errors import InputError, listing
from flowtwin.logs.names import find_name, folded, tidy
from flowtwin.scenarios.changes import Skills, where_of
from flowtwin.scenarios.scenario import Scenario, placed
from flowtwin.scenarios.window import Window
from flowtwin.selection import KnownValues, Where
from flowtwin.staffing.roster import PoolRoster, Roster


@dataclass(frozen=True)
class SkillMix:
    """Servers of the `pool` may do these `activities` of the `helped` pool, in `factor` times its time."""

    pool: str
    helped: str
    activities: tuple[str, ...]
    factor: float
    window: Window
    where: Where


def skill_mixes(
    scenario: Scenario, roster: Roster, activities: Sequence[str], attributes: Mapping[str, KnownValues]
) -> tuple[tuple[SkillMix, ...], Roster]:
    """With the roster, which ends with any new pools. Those have no activities of their own, and no servers yet."""
    pools = {folded(pool.name): pool for pool in roster.pools}
    mixes = []
    for place, table in placed(scenario, "skills", scenario.skills):
        helper = pools.get(folded(table.pool))
        if helper is None and folded(table.pool) not in (folded(each.pool) for each in scenario.capacity):
            raise InputError(
                f'{place} names the pool "{table.pool}", but this twin has {listing(p.name for p in roster.pools)}. '
                "If it is a new one, give it servers in a [[capacity]] table."
            )
        named = _activities(table, activities, place)
        helped = _helped(table, named, helper, roster, place)
        if helper is None:
            no_servers = np.zeros(WEEK, dtype=np.int64)
            helper = pools[folded(table.pool)] = PoolRoster(
                tidy(table.pool), (), no_servers, held_until=helped.held_until
            )
        _check_can_help(table, helper, helped, named or helped.activities, place)
        where = where_of(table, attributes, place)
        mixes.append(
            SkillMix(helper.name, helped.name, named or helped.activities, table.factor or 1.0, table.window, where)
        )
    return tuple(mixes), replace(roster, pools=tuple(pools.values()))


def _activities(table: Skills, known: Sequence[str], place: str) -> tuple[str, ...]:
    """As in a roster, several may stand in one text."""
    is_known = set(map(folded, known)).__contains__
    names = (name for text in table.activities for name in ([text] if is_known(folded(text)) else text.split("|")))
    return tuple(find_name(name, known, "activity", place) for name in names)


def _helped(table: Skills, named: tuple[str, ...], helper: PoolRoster | None, roster: Roster, place: str) -> PoolRoster:
    pools = {pool.name: pool for pool in roster.pools}
    if table.instead_of:
        pool = pools[find_name(table.instead_of, list(pools), "pool", place)]
        if strange := [name for name in named if name not in pool.activities]:
            raise InputError(f'{place} names {listing(strange)}, but "{pool.name}" do {listing(pool.activities)}.')
        return pool
    if not named:
        if helper and helper.activities:
            return helper
        raise InputError(f'{place} does not say what "{table.pool}" would do. Give "activities" or "instead_of".')
    serving = [pool for pool in roster.pools if set(named) <= set(pool.activities)]
    alike = [pool for pool in serving if pool.is_held == bool(helper and helper.is_held)] or serving
    if not alike:
        raise InputError(
            f"{place} names {listing(named)}, which no one pool of this twin does. Give each pool's work its own "
            "table. A step outside the pools has no queue to help with: change its time with [[durations]]."
        )
    if len(alike) > 1:
        raise InputError(
            f'{place} names work that needs {listing(p.name for p in alike)}. Say which, with "instead_of".'
        )
    return alike[0]


def _check_can_help(
    table: Skills, helper: PoolRoster, helped: PoolRoster, activities: tuple[str, ...], place: str
) -> None:
    if helper.is_held != helped.is_held:
        raise InputError(f'{place}: patients keep the servers of only one of "{helper.name}" and "{helped.name}".')
    if helped.is_held and table.factor not in (None, 1):
        raise InputError(
            f'{place} has a "factor", but patients keep "{helped.name}" as long as they need. Take it out.'
        )
    if not helped.is_held and table.factor is None:
        raise InputError(
            f'{place} has no "factor". The log cannot tell how long "{helper.name}" would take at this work, so say '
            "it: 1 is as long as today's staff, and 1.3 is 30% longer."
        )
    if helper is not helped and (shared := [name for name in activities if name in helper.activities]):
        raise InputError(f'{place}: {listing(shared)} needs "{helper.name}" already, beside "{helped.name}".')


def check_someone_helps(scenario: Scenario, mixes: Sequence[SkillMix], roster: Roster) -> None:
    """`roster` is the one that the scenario leaves."""
    unreserved = {pool.name for pool in roster.pools if not pool.reserved}
    for (place, _), mix in zip(placed(scenario, "skills", scenario.skills), mixes, strict=True):
        if mix.pool == mix.helped and mix.pool in unreserved:
            raise InputError(
                f'{place} changes nothing, since "{mix.pool}" do this work for any case already. Name "activities" '
                "of another pool."
            )


def assumptions(scenarios: Iterable[Scenario]) -> tuple[str, ...]:
    """What these state that no log can tell."""
    tables = (table for scenario in scenarios for table in scenario.skills if table.factor)
    return tuple(dict.fromkeys(map(_assumed, tables)))


def _assumed(table: Skills) -> str:
    return (
        f"Assumption: {table.pool} take {table.factor:g} times as long as today's staff over {table.work}, and "
        "decide as they do. The log cannot tell, and the intervals take it as certain."
    )
