"""A SimPy event for a wait that ends at the current moment."""

from typing import Any

import simpy


class Handover(simpy.Event):
    """One process waits for it. No time passes, so going on takes no turn in the schedule, as `succeed` would."""

    def resume(self, value: Any = None) -> None:
        self._ok = True
        self._value = value
        self.callbacks.pop()(self)
