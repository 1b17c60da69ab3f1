"""The roster that a scenario's [[capacity]] leaves."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from flowtwin.arrays import Flags, Ints
from flowtwin.clock import WEEK
from flowtwin.errors import InputError
from flowtwin.logs.names import find_name
from flowtwin.scenarios.scenario import Scenario, placed, where_of
from flowtwin.selection import KnownValues, Where, in_whole_numbers, kinds_of_case, spelled
from flowtwin.staffing.roster import MOST_SERVERS, PoolRoster, Roster
from flowtwin.week import format_moment

Weeks = dict[Where, Ints]  # of each group of a pool's servers


def staffed(scenario: Scenario, roster: Roster | None, attributes: Mapping[str, KnownValues]) -> Roster | None:
    if roster is None:
        if scenario.capacity:
            raise InputError(
                f"{scenario.place}: [[capacity]] changes staff, but this twin was fitted without a roster and knows "
                "nothing of them. Fit it again with --roster FILE: a CSV file of pool, activities, from and servers."
            )
        return None
    weeks = {pool.name: {group.where: group.week.astype(np.int64) for group in pool.groups} for pool in roster.pools}
    changed = set()
    for place, table in placed(scenario, "capacity", scenario.capacity):
        name = find_name(table.pool, list(weeks), "pool", place)
        where = where_of(table, attributes, place)
        where = next((each for each in weeks[name] if in_whole_numbers(each) == where), where)
        if where not in weeks[name] and not (table.servers or max(table.change or 0, 0)):
            _refuse_unknown_group(weeks[name], where, f'{place} takes servers from the pool "{name}"')
        week = weeks[name].setdefault(where, np.zeros(WEEK, dtype=np.int64))
        if table.change:
            week[table.window()] += table.change
        if table.servers is not None:
            week[table.window()] = table.servers
        changed.add(name)
    # Only the outcome is checked, so that the two halves of a moved shift may come in either order.
    for pool in roster.pools:
        if pool.name in changed:
            _check_staff(
                pool, weeks[pool.name], attributes, f'{scenario.place}: [[capacity]] leaves the pool "{pool.name}"'
            )
    return replace(roster, pools=tuple(_with_weeks(pool, weeks[pool.name]) for pool in roster.pools))


def _refuse_unknown_group(weeks: Weeks, where: Where, takes: str) -> None:
    reserved = " or ".join(spelled(each) for each in weeks if each) or "nobody"
    raise InputError(f"{takes} that are reserved for {spelled(where)}, but its servers are reserved for {reserved}.")


def _with_weeks(pool: PoolRoster, weeks: Weeks) -> PoolRoster:
    groups = {where: PoolRoster(pool.name, pool.activities, week, where=where) for where, week in weeks.items()}
    reserved = tuple(group for where, group in groups.items() if where and group.week.any())
    return replace(groups[()], held_until=pool.held_until, reserved=reserved, inferred=pool.inferred)


def _check_staff(today: PoolRoster, weeks: Weeks, attributes: Mapping[str, KnownValues], leaves: str) -> None:
    for where, week in weeks.items():
        staff = f"staff for {spelled(where)}" if where else "staff"
        if week.min() < 0:
            first = int(np.argmax(week < 0))
            raise InputError(
                f"{leaves} with {week[first]} {staff} on {format_moment(first)}, which is below zero. "
                'Remove fewer, or limit the change with "hours" and "days".'
            )
        if week.max() > MOST_SERVERS:
            raise InputError(f"{leaves} with {week.max():,} {staff}, and the limit is {MOST_SERVERS:,}. Add fewer.")
    kinds = kinds_of_case(list(weeks), attributes)

    def taken(of_groups: Weeks) -> Flags:
        return kinds @ np.array([where in of_groups and of_groups[where].any() for where in weeks])

    if not taken(weeks).any():
        raise InputError(f"{leaves} never staffed, so its queue would never move. Keep someone on duty for some hours.")
    if (taken({group.where: group.week for group in today.groups}) & ~taken(weeks)).any():
        raise InputError(f"{leaves} with no server for some of its cases. Keep one who takes anyone for some hours.")
