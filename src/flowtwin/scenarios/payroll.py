"""What the servers of a scenario cost."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from flowtwin.arrays import Floats
from flowtwin.clock import WEEK, WEEK_HOURS, minute_of_week
from flowtwin.errors import InputError, within
from flowtwin.logs.names import find_name
from flowtwin.staffing.costs import MOST_COST
from flowtwin.staffing.roster import PoolRoster, Roster


@dataclass(frozen=True)
class Payroll:
    """The cost of an hour of all who are on duty: in each minute of the `week`, and then of those from `first_dated`.

    It is of the servers whose cost is known, if any `is_priced`. The scenario changes the `unpriced` pools.
    """

    hourly: Floats = field(default_factory=lambda: np.zeros(WEEK))
    first_dated: float = 0.0
    is_priced: bool = False
    unpriced: tuple[str, ...] = ()

    def a_week(self, start: float, end: float) -> float:
        """The mean between two wall-clock minutes. It is unknown if servers of no known cost come or go."""
        minutes = np.arange(np.floor(start), end)
        dated = WEEK + (minutes - self.first_dated).astype(int)
        is_dated = (dated >= WEEK) & (dated < len(self.hourly))
        hourly = self.hourly[np.where(is_dated, dated, minute_of_week(minutes))]
        return np.nan if self.unpriced else float(hourly.mean() * WEEK_HOURS)


def with_costs(roster: Roster | None, costs: Mapping[str, float]) -> Roster | None:
    """With the cost of an hour of each of these pools' servers, in place of the roster's."""
    if not costs:
        return roster
    if roster is None:
        raise InputError("--cost belongs to a pool, and this twin was fitted without a roster. Leave it out.")
    pools = {pool.name: pool for pool in roster.pools}

    def costing(pool: PoolRoster, cost: float) -> PoolRoster:
        reserved = tuple(costing(group, cost) for group in pool.reserved)
        return replace(pool, cost=np.full(WEEK, float(cost)), reserved=reserved)

    for typed, cost in costs.items():
        name = find_name(typed, list(pools), "pool", "--cost")
        within(f'--cost of "{name}"', cost, 0, MOST_COST)
        pools[name] = costing(pools[name], cost)
    return replace(roster, pools=tuple(pools.values()))
