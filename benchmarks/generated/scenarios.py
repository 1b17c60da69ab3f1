"""The what-if questions, as the true simulation reads them and as scenario files."""

from dataclasses import dataclass

import numpy as np

from generated.department import BEDS, MINOR_ACUITIES, PHYSICIANS, POOL_NAMES, Department, FastTrack

WHOLE_DAY = range(24)
EVERY_DAY = range(100_000)
EVERY_ACUITY = (1, 2, 3, 4, 5)


@dataclass(frozen=True)
class Rule:
    """More ordinary servers, called when `waiting` patients wait for the pool. They take no breaks.

    They come after the delay, and leave once their stay is over and fewer wait.
    """

    pool: int
    change: int
    waiting: int
    delay_minutes: int = 0
    stay_minutes: int = 0


@dataclass(frozen=True)
class Practitioner:
    """One server who does the physicians' steps for minor cases, and is asked before any physician.

    They have the physicians' habits, but are never absent.
    """

    time_factor: float
    hours: range


@dataclass(frozen=True)
class Scenario:
    """`hours` and `days` limit the change of arrivals or servers, and `acuities` that of arrivals.

    `toml` covers the fields up to `closes_fast_track`. The module `questions` writes the files for the others.
    """

    name: str
    arrival_factor: float = 1.0
    extra_physicians: int = 0
    extra_beds: int = 0
    lab_factor: float = 1.0
    boarding_factor: float = 1.0  # on the time that passes until a ward takes a patient
    hours: range = WHOLE_DAY
    acuities: tuple[int, ...] = EVERY_ACUITY
    new_fast_track: FastTrack | None = None  # for a department that has none
    closes_fast_track: bool = False
    days: range = EVERY_DAY
    extra_scanners: int = 0
    extra_nurses: int = 0  # The last nurse always stays.
    rule: Rule | None = None
    practitioner: Practitioner | None = None
    triage_help_factor: float | None = (
        None  # Idle physicians triage the cases they may take, in this share of the time.
    )

    @property
    def adds_load(self) -> bool:
        has_more_work = max(self.arrival_factor, self.lab_factor, self.boarding_factor) > 1
        return has_more_work or min(self.extra_physicians, self.extra_beds) < 0 or self.closes_fast_track

    def covers(self, day: np.ndarray) -> np.ndarray:
        return (self.days.start <= day) & (day < self.days.stop)

    def toml(self) -> str:
        if track := self.new_fast_track:
            hours = range(track.opening_hour, track.closing_hour)
            changes = [_capacity(pool, f"change = {servers}") for pool, servers in track.servers.items()]
            return "\n".join(_table(lines, hours, MINOR_ACUITIES) for lines in changes)
        if self.closes_fast_track:
            changes = [_capacity(pool, "servers = 0") for pool in (BEDS, PHYSICIANS)]
            return "\n".join(_table(lines, WHOLE_DAY, MINOR_ACUITIES) for lines in changes)
        return _table(self._change(), self.hours, self.acuities)

    def _change(self) -> list[str]:
        if self.extra_physicians:
            return _capacity(PHYSICIANS, f"change = {self.extra_physicians}")
        if self.extra_beds:
            return _capacity(BEDS, f"change = {self.extra_beds}")
        if self.lab_factor != 1:
            return ["[[durations]]", 'activity = "Lab Result"', f"factor = {self.lab_factor}"]
        if self.boarding_factor != 1:
            return ["[[durations]]", 'activity = "Admitted"', f"factor = {self.boarding_factor}"]
        return ["[[arrivals]]", f"factor = {self.arrival_factor}"]


def _capacity(pool: int, change: str) -> list[str]:
    return ["[[capacity]]", f'pool = "{POOL_NAMES[pool]}"', change]


def _table(change: list[str], hours: range, acuities: tuple[int, ...]) -> str:
    lines = list(change)
    if hours != WHOLE_DAY:
        lines.append(f'hours = "{hours.start:02}:00-{hours.stop:02}:00"')
    if acuities != EVERY_ACUITY:
        lines.append(f"where = {{ acuity = {list(acuities)} }}")
    return "\n".join(lines) + "\n"


BASELINE = Scenario("baseline")
SURGE = Scenario("arrivals_x1.2", arrival_factor=1.2)
QUICKER_LAB = Scenario("lab_x0.5", lab_factor=0.5)
SCENARIOS = (
    Scenario("arrivals_x0.9", arrival_factor=0.9),
    Scenario("arrivals_x1.1", arrival_factor=1.1),
    SURGE,
    Scenario("arrivals_x1.3_16to22", arrival_factor=1.3, hours=range(16, 22)),
    Scenario("minor_cases_x0.5", arrival_factor=0.5, acuities=MINOR_ACUITIES),
    Scenario("physicians_plus1", extra_physicians=1),
    Scenario("physicians_minus1_12to20", extra_physicians=-1, hours=range(12, 20)),
    QUICKER_LAB,
)
BED_SCENARIOS = (
    Scenario("beds_plus4", extra_beds=4),
    Scenario("beds_minus3", extra_beds=-3),
    Scenario("boarding_x0.5", boarding_factor=0.5),
    Scenario("boarding_x1.25", boarding_factor=1.25),
)
FAST_TRACK_OPENED = Scenario("fast_track", new_fast_track=FastTrack(beds=3, opening_hour=10, closing_hour=22))
FAST_TRACK_CLOSED = Scenario("fast_track_closed", closes_fast_track=True)


def scenarios_for(department: Department) -> tuple[Scenario, ...]:
    if department.beds is None:
        return SCENARIOS
    # A surge overloads most departments that are short of beds, and a row per visit does not show the laboratory.
    unasked = (SURGE, QUICKER_LAB) if department.row_per_visit else (SURGE,)
    shared = [scenario for scenario in SCENARIOS if scenario not in unasked]
    return (*shared, *BED_SCENARIOS, FAST_TRACK_CLOSED if department.fast_track else FAST_TRACK_OPENED)
