"""What a resource records of the requests that it has dealt with."""

from struct import Struct
from typing import NamedTuple

import numpy as np

from flowtwin.arrays import Flags, Floats, Ints

HELPER = -2  # in place of a group: the server came from another resource
USAGE_ROW = Struct("5d")  # Rows are kept as bytes, since millions of Python floats would crowd the processor's cache.


class Usage(NamedTuple):
    """A row for each request that is over. One that gave up has no `granted`, and left the queue at `ended`.

    For the others, `ended` is when the server came free again. Work for another resource has no `requested`.
    """

    case: Ints
    group: Ints
    requested: Floats
    granted: Floats
    ended: Floats

    @classmethod
    def of(cls, rows: bytearray) -> "Usage":
        case, group, *times = np.frombuffer(bytes(rows)).reshape(-1, len(cls._fields)).T
        return cls(case.astype(int), group.astype(int), *times)

    def at(self, rows: Flags) -> "Usage":
        return Usage(*(column[rows] for column in self))

    @property
    def waited_until(self) -> Floats:
        """When each was served, or gave up."""
        return np.fmin(self.granted, self.ended)

    @property
    def queue(self) -> "Usage":
        """Those who waited for this resource, whoever served them."""
        return self.at(~np.isnan(self.requested))

    @property
    def work(self) -> "Usage":
        """What its own servers did, for whomever."""
        return self.at(self.group >= 0)
