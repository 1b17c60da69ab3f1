"""Servers who are added to a resource while its queue is long."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field


@dataclass(eq=False)
class CallIn:
    """So many `servers` join a `group` once at least `waiting` wait, at a moment when one `may_call`.

    They come after `delay` minutes whether or not the queue is still there, stay `least_stay` minutes, and then go as
    soon as fewer wait. `moments` are those at which they came and went, by turns.
    """

    group: int
    servers: int
    waiting: int
    delay: float = 0.0
    least_stay: float = 0.0
    may_call: Callable[[float], bool] = lambda _: True
    moments: list[float] = field(default_factory=list)
    due: float = math.inf  # when they will come or, once they have, may go

    def review(self, now: float, waiting: int) -> int:
        """By how many the servers change at this moment."""
        needed = waiting >= self.waiting and self.may_call(now)
        was_present = is_present = len(self.moments) % 2 == 1
        if needed and self.due == math.inf:
            self.due = now + self.delay
        if not is_present and now >= self.due:
            is_present = True
            self.moments.append(now)
            self.due = now + self.least_stay
        if is_present and now >= self.due and not needed:
            is_present = False
            self.moments.append(now)
            self.due = math.inf
        return self.servers * (is_present - was_present)
