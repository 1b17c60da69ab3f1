"""Everything that a simulation needs to know about a department."""

from dataclasses import dataclass, field

from flowtwin.arrivals import Arrivals
from flowtwin.logs.options import LogOptions
from flowtwin.policies.protocol import Policy
from flowtwin.simulation.calibration import Calibration
from flowtwin.simulation.pace import Pace
from flowtwin.simulation.recording import Recording
from flowtwin.staffing.queues import Staffing
from flowtwin.state.features import Encoder
from flowtwin.state.timetable import Timetable


@dataclass(frozen=True)
class Experience:
    """The range of what was learned from, by which a simulation knows when it has left it."""

    longest_trace: int
    long_stay_minutes: float  # the 99th percentile
    census_mean: float
    census_high: float  # the 99th percentile over time
    census_peak: int


@dataclass(frozen=True)
class Workings:
    """The parts of a model that are the same whatever its policy."""

    options: LogOptions
    encoder: Encoder
    arrivals: Arrivals
    calibration: Calibration
    pace: Pace
    timetable: Timetable
    staffing: Staffing | None
    experience: Experience
    recording: Recording = field(default_factory=Recording)


@dataclass(frozen=True)
class Model:
    workings: Workings
    policy: Policy

    @property
    def activities(self) -> tuple[str, ...]:
        return self.workings.encoder.activities
