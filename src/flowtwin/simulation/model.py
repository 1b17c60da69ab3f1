"""Everything that a simulation needs to know about a department."""

from dataclasses import dataclass
from functools import cached_property

from flowtwin.arrivals import ArrivalProcess
from flowtwin.logs.options import LogOptions
from flowtwin.policies.protocol import Policy
from flowtwin.simulation.corrections import Corrections
from flowtwin.simulation.pace import Pace
from flowtwin.simulation.recording import Recording
from flowtwin.staffing.queues import Patience, Queue, Staffing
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

    @property
    def activities(self) -> tuple[str, ...]:
        return self.encoder.activities

    @property
    def queues(self) -> tuple[Queue, ...]:
        """One for each pool of the roster, in its order."""
        return self.staffing.queues if self.staffing else ()

    @property
    def patience(self) -> tuple[Patience, ...]:
        """One for each way of giving up a wait."""
        return self.staffing.patience if self.staffing else ()

    @property
    def pooled_activities(self) -> tuple[str, ...]:
        return tuple(name for queue in self.queues for name in queue.activities)

    @cached_property
    def work_clocks(self) -> dict[int, WorkClock]:
        """By activity, for those that keep to the timetable. In a pool, the roster does that."""
        unpooled = (name for name in self.activities if name not in self.pooled_activities)
        return {self.activities.index(name): clock for name in unpooled if (clock := self.timetable.clock(name))}
