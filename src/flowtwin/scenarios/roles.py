"""Whether a scenario is something that befalls a department, or something that is done about it.

That is told from what it changes, and not from its results: a remedy that backfires is still a remedy.
"""

from enum import Enum

import numpy as np

from flowtwin import week
from flowtwin.logs.names import folded
from flowtwin.scenarios.changes import Capacity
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
    """More work or fewer servers are a pressure. Servers who are moved, and not only taken away, are a remedy."""
    factors = [table.factor for table in scenario.arrivals] + [table.factor for table in scenario.durations]
    servers = [_added(table, roster) for table in scenario.capacity]
    relieves = min(factors, default=1) < 1 or max(servers, default=0) > 0 or bool(scenario.skills)
    if max(factors, default=1) > 1:
        return ScenarioRole.BOTH if relieves else ScenarioRole.PRESSURE
    return ScenarioRole.PRESSURE if min(servers, default=0) < 0 and not relieves else ScenarioRole.REMEDY


def _added(table: Capacity, roster: Roster | None) -> float:
    """Servers, on average over the table's hours."""
    if table.servers is None:
        return table.change or 0
    pools = [pool for pool in (roster.pools if roster else ()) if folded(pool.name) == folded(table.pool)]
    groups = [group for pool in pools for group in (pool.reserved if table.where else [pool])]
    hours = week.window(table.hours, table.days)
    return table.servers - float(np.sum([group.week[hours].mean() for group in groups]))
