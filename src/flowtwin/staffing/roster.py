"""Who is on duty when: pools of servers, and their numbers around the clock."""

from dataclasses import dataclass

import numpy as np

from flowtwin.arrays import Ints
from flowtwin.clock import HOUR, minute_of_week
from flowtwin.engine.shifts import Shifts

MOST_SERVERS = 10_000


@dataclass(frozen=True)
class PoolRoster:
    """One pool. `week` holds its servers in each minute from Monday 00:00: for a dated roster, its typical week."""

    name: str
    activities: tuple[str, ...]
    week: Ints
    dated: Shifts | None = None
    dated_until: float = np.inf
    turnaround: float | None = None  # minutes, where the user knows them

    @property
    def hours_a_week(self) -> float:
        """The hours that all its servers together are on duty in the (typical) week."""
        return float(self.week.sum() / HOUR)

    def shifts(self, start: float, end: float) -> Shifts:
        """The shifts between two wall-clock minutes: as they were worked where that is known, else the usual week."""
        minutes = np.arange(np.floor(start), np.ceil(end) + 1)
        servers = self.week[minute_of_week(minutes)]
        if self.dated is not None:
            known = (minutes >= self.dated.starts[0]) & (minutes < self.dated_until)
            servers = np.where(known, self.dated.at(minutes), servers)
        changes = np.flatnonzero(np.diff(servers, prepend=-1))
        return Shifts(minutes[changes], servers[changes])

    def most_servers(self, since: float) -> int:
        usual = int(self.week.max())
        if self.dated is None or since >= self.dated_until:
            return usual
        current = max(int(np.searchsorted(self.dated.starts, since, side="right")) - 1, 0)
        return max(usual, int(self.dated.servers[current:].max()))


@dataclass(frozen=True)
class Roster:
    """Pools whose activities are spelled as the log spells them. No activity is in two."""

    pools: tuple[PoolRoster, ...]
    source: str = "the roster"
