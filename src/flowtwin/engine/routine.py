"""A light SimPy process, of which a study starts millions.

`simpy.Process` takes a turn in the schedule to start and another to end, and needs a new event for every wait. A
routine is its own event, and whoever it waits for can have it go on at once.
"""

from collections.abc import Iterator
from typing import Any

import simpy
from simpy.events import NORMAL

# What a routine's generator yields: the minutes to sleep, or `WAIT` until someone calls `go_on`.
Pauses = Iterator[float | None]
WAIT = None


class Routine(simpy.Event):
    """Set its `pauses`, and start it with `go_on` or `go_on_later`. Whoever it waits for may leave it an `answer`.

    Of those that wake at one moment, the lowest `priority` goes first.
    """

    _ok = True
    priority = NORMAL
    pauses: Pauses
    answer: Any = None

    def go_on(self, _: object = None) -> None:
        minutes = next(self.pauses, WAIT)
        if minutes is not WAIT:
            self.callbacks = [self.go_on]
            self.env.schedule(self, self.priority, minutes)

    def go_on_later(self) -> None:
        """At this same moment, but in a turn of its own."""
        self.env.timeout(0).callbacks.append(self.go_on)
