"""How many servers are on duty when."""

from dataclasses import dataclass, field
from functools import cached_property, reduce
from typing import Protocol

import numpy as np

from flowtwin.arrays import Flags, Floats, Ints


@dataclass(frozen=True)
class Shifts:
    """`servers[i]` are on duty from `starts[i]` until the next start. A roster's are on the wall clock."""

    starts: Floats
    servers: Ints

    def at(self, times: Floats) -> Ints:
        return self.servers[np.maximum(np.searchsorted(self.starts, times, side="right") - 1, 0)]

    def mean_between(self, edges: Floats) -> Floats:
        """The mean number on duty between each two edges, none of which lies before the first start."""
        times = np.append(self.starts, max(self.starts[-1], edges[-1]) + 1)
        server_minutes = np.append(0.0, np.cumsum(self.servers * np.diff(times)))
        return np.diff(np.interp(edges, times, server_minutes)) / np.diff(edges)


@dataclass(frozen=True)
class Servers:
    """A resource as the replays know it: the shifts of its `groups`, and which of them each line of patients `takes`.

    Reserved groups come first. `corridor` is as in `corridor_places`.
    """

    groups: tuple[Shifts, ...]
    takes: Flags = field(default_factory=lambda: np.ones((1, 1), dtype=bool))
    corridor: tuple[int, ...] = ()

    @cached_property
    def table(self) -> tuple[Floats, Ints]:
        """When any shift starts, and those on duty from then in each group."""
        starts = reduce(np.union1d, (group.starts for group in self.groups))
        return starts, np.column_stack([group.at(starts) for group in self.groups]).astype(np.int64)

    @cached_property
    def total(self) -> Shifts:
        starts, on_duty = self.table
        return Shifts(starts, on_duty.sum(axis=1))


class Rota(Protocol):
    """The shifts of one group of servers, for as long as they are asked for."""

    def shifts(self, start: float, end: float) -> Shifts:
        """Those that cover the time between these two minutes."""

    def most_servers(self, since: float) -> int:
        """The most that are ever on duty from this minute on."""
