"""The rows in which a policy remembers the cases that are present."""

import numpy as np


class Memory:
    """Rows are reused as cases leave, so it grows with the crowd and not with the days."""

    def __init__(self, size: int) -> None:
        self.rows = np.zeros((0, size), dtype=np.float32)
        self._free: list[int] = []

    def take(self) -> int:
        if not self._free:
            more = max(len(self.rows), 64)
            self._free = list(range(len(self.rows) + more - 1, len(self.rows) - 1, -1))
            self.rows = np.pad(self.rows, ((0, more), (0, 0)))
        slot = self._free.pop()
        self.rows[slot] = 0.0
        return slot

    def give_back(self, slot: int) -> None:
        self._free.append(slot)
