"""The roster that a scenario's [[capacity]] leaves, its rules, and what they cost."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from flowtwin.arrays import Flags, Floats, Ints
from flowtwin.clock import WEEK, minute_of_week
from flowtwin.engine.shifts import Shifts
from flowtwin.errors import InputError
from flowtwin.logs.names import find_name
from flowtwin.scenarios.calendar_days import date_at
from flowtwin.scenarios.changes import Capacity, When, where_of
from flowtwin.scenarios.payroll import Payroll
from flowtwin.scenarios.scenario import Scenario, placed
from flowtwin.scenarios.window import Span, Window, distinct_minutes
from flowtwin.selection import KnownValues, Where, in_whole_numbers, kinds_of_case, spelled
from flowtwin.staffing.roster import MOST_SERVERS, PoolRoster, Roster
from flowtwin.week import format_moment, format_time


@dataclass(frozen=True)
class Rule:
    """`servers` for the cases `where`, which a `pool` gains `when` its queue is long within the `window`.

    `cost` is of an hour of one, for each minute of the week.
    """

    pool: str
    where: Where
    servers: int
    when: When
    window: Window
    cost: Floats | None


@dataclass(frozen=True)
class Staffed:
    roster: Roster | None = None
    rules: tuple[Rule, ...] = ()
    payroll: Payroll = field(default_factory=Payroll)


@dataclass
class _Group:
    """`servers` has those on duty in each of the distinct minutes. `cost` is that of its `PoolRoster`."""

    servers: Ints
    cost: Floats | None
    is_as_worked: bool = False
    is_on_call: bool = False

    @property
    def is_used(self) -> bool:
        return self.is_on_call or bool(self.servers.any())


_Groups = dict[Where, _Group]


def staffed(
    scenario: Scenario, roster: Roster, attributes: Mapping[str, KnownValues], worked: Span | None = None
) -> Staffed:
    """Dated shifts hold only in a real period, as they were `worked`. Any other run has the typical week."""
    dated = Span.around([worked, *(table.window.span for table in scenario.capacity)])
    minutes = distinct_minutes(dated)
    in_week = minute_of_week(minutes.astype(float))
    pools = {pool.name: {each.where: _group(each, minutes, worked) for each in pool.groups} for pool in roster.pools}
    every_group = (group for groups in pools.values() for group in groups.values())
    priced = [group.servers * group.cost[in_week] for group in every_group if group.cost is not None]
    hourly = sum(priced, np.zeros(len(minutes)))
    rules = []
    changed = {}
    unpriced = {}
    for place, table in placed(scenario, "capacity", scenario.capacity):
        name = find_name(table.pool, list(pools), "pool", place)
        where = _group_for(table, pools[name], attributes, place, name)
        group = pools[name][where]
        cost = group.cost if table.cost is None else np.full(WEEK, table.cost)
        if group.cost is None and not group.is_used:
            group.cost = cost
        if table.when:
            group.is_on_call = True
            rules.append(Rule(name, where, table.change or 0, table.when, table.window, cost))
            added = np.zeros(len(minutes), dtype=int)
        else:
            wanted = group.servers + (table.change or 0) if table.servers is None else table.servers
            added = table.window.holds(minutes) * (wanted - group.servers)
            group.servers += added
        if cost is not None:
            hourly += added * cost[in_week]
        elif table.when or added.any():
            unpriced[name] = True
        changed[name] = True
    # Only the outcome is checked, so that the two halves of a moved shift may come in either order.
    for pool in roster.pools:
        if pool.name in changed:
            leaves = f'{scenario.place}: [[capacity]] leaves the pool "{pool.name}"'
            _check_numbers(pools[pool.name], minutes, leaves)
            _check_cases(pool, pools[pool.name], attributes, leaves)
    is_priced = bool(priced) or any(table.cost is not None for table in scenario.capacity)
    return Staffed(
        replace(roster, pools=tuple(_rostered(pool, pools[pool.name], minutes[WEEK:]) for pool in roster.pools)),
        tuple(rules),
        Payroll(hourly, dated.start if dated else 0.0, is_priced, tuple(unpriced)),
    )


def _group(rostered: PoolRoster, minutes: Ints, worked: Span | None) -> _Group:
    servers = rostered.week[minute_of_week(minutes.astype(float))].astype(np.int64)
    if worked and rostered.dated:
        servers[WEEK:] = rostered.shifts(minutes[WEEK], minutes[-1]).at(minutes[WEEK:].astype(float))
    return _Group(servers, rostered.cost, is_as_worked=bool(worked and rostered.dated))


def _group_for(table: Capacity, groups: _Groups, attributes: Mapping[str, KnownValues], place: str, pool: str) -> Where:
    """The servers that a table changes. Those who are newly reserved cost as much as the pool's others."""
    where = where_of(table, attributes, place)
    where = next((each for each in groups if in_whole_numbers(each) == where), where)
    if where not in groups and not (table.servers or max(table.change or 0, 0)):
        reserved = " or ".join(spelled(each) for each in groups if each) or "nobody"
        raise InputError(
            f'{place} takes servers from the pool "{pool}" that are reserved for {spelled(where)}, but its servers '
            f"are reserved for {reserved}."
        )
    groups.setdefault(where, _Group(np.zeros_like(groups[()].servers), groups[()].cost))
    return where


def _rostered(pool: PoolRoster, groups: _Groups, dated_minutes: Ints) -> PoolRoster:
    def rostered(where: Where) -> PoolRoster:
        week, dated = np.split(groups[where].servers.clip(0), [WEEK])
        own = PoolRoster(pool.name, pool.activities, week, where=where, cost=groups[where].cost)
        if not len(dated):
            return own
        changes = np.diff(dated, prepend=-1) != 0
        shifts = Shifts(dated_minutes[changes].astype(float), dated[changes])
        return replace(own, dated=shifts, dated_until=float(dated_minutes[-1] + 1))

    reserved = tuple(rostered(where) for where, group in groups.items() if where and group.is_used)
    return replace(rostered(()), held_until=pool.held_until, reserved=reserved, inferred=pool.inferred)


def _check_numbers(groups: _Groups, minutes: Ints, leaves: str) -> None:
    for where, group in groups.items():
        staff = f"staff for {spelled(where)}" if where else "staff"
        below_zero = group.servers < 0
        below_zero[:WEEK] &= not group.is_as_worked
        if below_zero.any():
            first = int(np.argmax(below_zero))
            minute = int(minutes[first])
            moment = format_moment(first) if first < WEEK else f"{date_at(minute)} at {format_time(minute)}"
            raise InputError(
                f"{leaves} with {group.servers[first]} {staff} on {moment}, which is below zero. "
                'Remove fewer, or limit the change with "hours" and "days".'
            )
        if (most := group.servers.max()) > MOST_SERVERS:
            raise InputError(f"{leaves} with {most:,} {staff}, and the limit is {MOST_SERVERS:,}. Add fewer.")


def _check_cases(today: PoolRoster, groups: _Groups, attributes: Mapping[str, KnownValues], leaves: str) -> None:
    """A pool that is new need not take anyone who has no other server."""
    if not today.activities and any(group.is_used for group in groups.values()):
        return
    kinds = kinds_of_case(list(groups), attributes)

    def taken(weeks: Mapping[Where, Ints]) -> Flags:
        return kinds @ np.array([where in weeks and weeks[where].max() > 0 for where in groups])

    still_taken = taken({where: group.servers[:WEEK] for where, group in groups.items()})
    if not still_taken.any():
        raise InputError(f"{leaves} never staffed, so its queue would never move. Keep someone on duty for some hours.")
    if (taken({group.where: group.week for group in today.groups}) & ~still_taken).any():
        raise InputError(f"{leaves} with no server for some of its cases. Keep one who takes anyone for some hours.")
