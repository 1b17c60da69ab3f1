"""Everything that a simulation needs to know about a department."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import takewhile

import numpy as np

from flowtwin.arrays import Flags
from flowtwin.arrivals import ArrivalProcess
from flowtwin.logs.options import LogOptions
from flowtwin.policies.protocol import Policy
from flowtwin.simulation.corrections import Corrections
from flowtwin.simulation.pace import Pace
from flowtwin.simulation.recording import Recording
from flowtwin.simulation.variants import TwinVariant
from flowtwin.staffing.queues import Habits, Patience, Queue, Staffing
from flowtwin.state.features import Encoder
from flowtwin.state.timetable import Timetable, WorkClock


@dataclass(frozen=True)
class ObservedRange:
    """The range of what was learned from, by which a simulation knows when it has left it."""

    longest_trace: int
    long_stay_minutes: float  # the 99th percentile
    census_mean: float
    census_high: float  # the 99th percentile over time
    census_peak: int


@dataclass(frozen=True)
class Model:
    options: LogOptions
    encoder: Encoder
    arrivals: ArrivalProcess
    corrections: Corrections
    pace: Pace
    timetable: Timetable
    staffing: Staffing | None
    observed: ObservedRange
    recording: Recording
    policy: Policy
    variants: tuple[TwinVariant, ...] = ()

    @property
    def activities(self) -> tuple[str, ...]:
        return self.encoder.activities

    @property
    def queues(self) -> tuple[Queue, ...]:
        """One for each pool of the roster, in order of need."""
        return self.staffing.queues if self.staffing else ()

    @property
    def patience(self) -> tuple[Patience, ...]:
        """One for each way of giving up a wait."""
        return self.staffing.patience if self.staffing else ()

    @property
    def pooled_activities(self) -> tuple[str, ...]:
        return tuple(name for queue in self.queues for name in queue.activities)

    @property
    def waiting_activities(self) -> tuple[str, ...]:
        """The pooled ones, but for those that end hidden work, whose time is mostly not the pool's."""
        ending = {name for queue in self.queues if queue.work for name in queue.activities} - set(self.options.starts)
        return tuple(name for name in self.pooled_activities if name not in ending)

    @property
    def answers_to_load(self) -> bool:
        """Whether more arrivals change anyone's wait."""
        return bool(self.staffing) or self.encoder.sees_crowd or self.corrections.inflow_response is not None

    @cached_property
    def beside(self) -> Flags:
        """Which two activities run side by side."""
        return self.options.beside(self.activities)

    @cached_property
    def parallel(self) -> frozenset[int]:
        """The activities that run beside any other."""
        return frozenset(np.flatnonzero(self.beside.any(axis=1)).tolist())

    def place_in_task(self, queue: Queue) -> int:
        """How many pools come before this one for some activity that it serves."""
        earlier = takewhile(lambda each: each is not queue, self.queues)
        return sum(not set(each.activities).isdisjoint(queue.activities) for each in earlier)

    def with_habits(self, pools: Mapping[str, Habits]) -> "Model":
        """With these habits for some of its pools. Their factors are on its own service times and patience."""
        if not (self.staffing and pools):
            return self
        pace = self.pace
        minutes_factor = self.corrections.minutes_factor.copy()
        queues = {queue.name: queue for queue in self.queues}
        patience = list(self.patience)
        for name, habits in pools.items():
            queue = queues[name]
            served = [
                self.activities.index(activity) for activity in self.staffing.timed_by(queue, self.options.starts)
            ]
            queues[name] = replace(
                queue.with_habits(habits), work=queue.work and queue.work.times(habits.service_factor)
            )
            if not queue.work:
                minutes_factor[served] *= habits.service_factor
            pace = pace.set_for(served, habits.pace_share, habits.pace_hours)
            for at, each in enumerate(patience):
                if each.is_for(queue):
                    patience[at] = each.stretched(habits.patience_factor)
        return replace(
            self,
            staffing=replace(self.staffing, queues=tuple(queues.values()), patience=tuple(patience)),
            corrections=replace(self.corrections, minutes_factor=minutes_factor),
            pace=pace,
        )

    @cached_property
    def work_clocks(self) -> dict[int, WorkClock]:
        """By activity, for those that keep to the timetable. In a pool, the roster does that."""
        unpooled = (name for name in self.activities if name not in self.pooled_activities)
        return {self.activities.index(name): clock for name in unpooled if (clock := self.timetable.clock(name))}
