"""Whether a scenario is something that befalls a department, or something that is done about it.

That is told from what it changes, and not from its results: a remedy that backfires is still a remedy.
"""

from enum import Enum

import numpy as np

from flowtwin import week
from flowtwin.logs.names import folded
from flowtwin.scenarios.changes import Arrivals, Capacity, Change, Durations
from flowtwin.scenarios.scenario import Scenario
from flowtwin.staffing.roster import Roster


class ScenarioRole(Enum):
    """The name of one, and of several."""

    REMEDY = "remedy", "remedies"
    PRESSURE = "pressure", "pressures"
    BOTH = "remedy under pressure", "remedies under pressure"

    def counted(self, count: int) -> str:
        return f"{count} {self.value[count != 1]}"


def role_of(scenario: Scenario, roster: Roster | None) -> ScenarioRole:
    """More work, or fewer hours in a pool, are a pressure. Servers who are only moved are a remedy."""
    factors = [table.factor for table in scenario.arrivals] + [table.factor for table in scenario.durations]
    added: dict[str, list[float]] = {}
    for table in scenario.capacity:
        added.setdefault(folded(table.pool), []).append(_added(table, roster) * table.window.inside.sum())
    presses = max(factors, default=1) > 1 or any(sum(minutes) < 0 for minutes in added.values())
    relieves = min(factors, default=1) < 1 or any(max(minutes) > 0 for minutes in added.values()) or scenario.skills
    if not presses:
        return ScenarioRole.REMEDY
    return ScenarioRole.BOTH if relieves else ScenarioRole.PRESSURE


def is_part_of(part: Scenario, whole: Scenario) -> bool:
    return all(table in changes_of(whole) for table in changes_of(part))


def changes_of(scenario: Scenario) -> list[Change]:
    """Its tables, but for those that leave things as they are, as some of a sweep's do."""

    def is_neutral(table: Change) -> bool:
        if isinstance(table, Arrivals | Durations):
            return table.factor == 1
        return isinstance(table, Capacity) and table.change == 0

    return [table for _, table in scenario.tables if not is_neutral(table)]


def _added(table: Capacity, roster: Roster | None) -> float:
    """Servers, on average over the table's hours."""
    if table.servers is None:
        return table.change or 0
    pools = [pool for pool in (roster.pools if roster else ()) if folded(pool.name) == folded(table.pool)]
    groups = [group for pool in pools for group in (pool.reserved if table.where else [pool])]
    hours = week.window(table.hours, table.days)
    return table.servers - float(np.sum([group.week[hours].mean() for group in groups]))
