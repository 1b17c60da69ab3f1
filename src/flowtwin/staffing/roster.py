"""Who is on duty when: pools of servers, and their numbers around the clock."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from flowtwin.arrays import Flags, Floats, Ints
from flowtwin.clock import HOUR, minute_of_week
from flowtwin.engine.shifts import Shifts
from flowtwin.selection import Where, meets

if TYPE_CHECKING:
    import pandas as pd

MOST_SERVERS = 10_000


@dataclass(frozen=True)
class PoolRoster:
    """One pool. `week` holds its servers in each minute from Monday 00:00: for a dated roster, its typical week.

    Those take anyone. Each of the `reserved` groups is rostered alike, and takes only the cases `where`. A patient
    keeps a server of a pool that is `held_until` some activities, or else until the end of the visit.
    An `inferred` pool was read from the log, and is in no roster file. `cost` is that of an hour of one server, for
    each minute of the week.
    """

    name: str
    activities: tuple[str, ...]
    week: Ints
    dated: Shifts | None = None
    dated_until: float = np.inf
    turnaround: float | None = None  # minutes, where the user knows them
    held_until: tuple[str, ...] | None = None
    reserved: tuple["PoolRoster", ...] = ()
    where: Where = ()
    inferred: bool = False
    cost: Floats | None = None

    @property
    def groups(self) -> tuple["PoolRoster", ...]:
        """In the order in which a patient tries them."""
        return *self.reserved, self

    @property
    def is_held(self) -> bool:
        return self.held_until is not None

    @property
    def hours_a_week(self) -> float:
        """The hours that all its servers together are on duty in the (typical) week."""
        return float(sum(group.week.sum() for group in self.groups) / HOUR)

    def shifts(self, start: float, end: float) -> Shifts:
        """The shifts between two wall-clock minutes: as they were worked where that is known, else the usual week."""
        minutes = np.arange(np.floor(start), np.ceil(end) + 1)
        servers = self.week[minute_of_week(minutes)]
        if self.dated is not None:
            known = (minutes >= self.dated.starts[0]) & (minutes < self.dated_until)
            servers = np.where(known, self.dated.at(minutes), servers)
        changes = np.flatnonzero(np.diff(servers, prepend=-1))
        return Shifts(minutes[changes], servers[changes])

    def takes(self, attributes: "pd.DataFrame") -> Flags:
        """(cases, groups): who may use which. One whom no staffed group takes, as with a missing value, may use all."""
        may = np.column_stack([meets(group.where, attributes) for group in self.groups])
        staffed = [group.week.any() for group in self.groups]
        return may | ~may[:, staffed].any(axis=1, keepdims=True)

    def most_servers(self, since: float) -> int:
        usual = int(self.week.max())
        if self.dated is None or since >= self.dated_until:
            return usual
        current = max(int(np.searchsorted(self.dated.starts, since, side="right")) - 1, 0)
        return max(usual, int(self.dated.servers[current:].max()))


@dataclass(frozen=True)
class Roster:
    """Pools whose activities are spelled as the log spells them."""

    pools: tuple[PoolRoster, ...]
    source: str = "the roster"
