"""What a generated department consists of. Times are in minutes from a Monday at midnight."""

from dataclasses import dataclass

HOUR = 60
DAY = 24 * HOUR
DAYS_PER_MONTH = 30.4
ACUITIES = 5
MINOR_ACUITIES = (4, 5)

POOL_NAMES = ("triage nurses", "physicians", "imaging", "beds")
NURSES, PHYSICIANS, SCANNERS, BEDS = range(len(POOL_NAMES))
NO_POOL = -1

# Every route is a selection from these steps, in this order.
STEPS = (
    ("Triage", NURSES),
    ("Bed Assigned", BEDS),
    ("Physician Assessment", PHYSICIANS),
    ("Lab Result", NO_POOL),
    ("Imaging", SCANNERS),
    ("Reassessment", PHYSICIANS),
    ("Lab Result", NO_POOL),
    ("Reassessment", PHYSICIANS),
    ("Discharged", NO_POOL),
    ("Admitted", NO_POOL),
)
TRIAGE, ROOMING, ASSESSMENT, LAB, IMAGING, REASSESSMENT, SECOND_LAB, SECOND_REASSESSMENT, DISCHARGE, ADMISSION = range(
    10
)
ACTIVITIES = tuple(activity for activity, _ in STEPS)


@dataclass(frozen=True)
class Duration:
    """A step's time. `mean_minutes` is for acuity 3, and each level more urgent multiplies it by `acuity_ratio`."""

    mean_minutes: float
    variation: float  # standard deviation over mean, of the main part where there are two
    shape: str = "lognormal"
    acuity_ratio: float = 1.0


@dataclass(frozen=True)
class Hurry:
    """Service is shorter by up to `share`: not at all with `onset` waiting, and fully with `onset + span`."""

    share: float = 0.0
    shape: str = "none"
    onset: float = 0.0
    span: float = 1.0


@dataclass(frozen=True)
class Pool:
    """Staff, machines or beds, and what they do that no roster shows."""

    servers_by_hour: tuple[int, ...]
    discipline: str = "first come first served"
    turnaround_minutes: float = 0.0
    turnaround_is_random: bool = False
    hurry: Hurry = Hurry()
    absence_chance: float = 0.0  # of being one short for a shift; the last server is always replaced
    pace_spread: float = 0.0  # standard deviation of the logarithm of a shift's service times
    break_minutes: float = 0.0  # for each server in each shift
    handover_minutes: int = 0
    note_minutes: float = 0.0  # for each step, but written for `notes_together` steps at once, on average
    notes_together: int = 1
    stays_on: bool = False  # work that runs past a change of shift does not hold up the next shift


@dataclass(frozen=True)
class Demand:
    """When patients come, and who they are."""

    visits_per_day: float
    hourly_profile: tuple[float, ...]
    weekday_profile: tuple[float, ...]
    daily_spread: float
    daily_persistence: float
    acuity_shares: tuple[float, ...]
    mean_age: float


@dataclass(frozen=True)
class Routes:
    """The chances of the optional steps, by acuity where there are five."""

    lab: tuple[float, ...]
    imaging: tuple[float, ...]
    admission: tuple[float, ...]
    reassessment: float  # after a test
    second_round: float  # after a reassessment


@dataclass(frozen=True)
class Corridor:
    """Places beyond the count of beds, for when `least_waiting` patients have each waited `after_minutes`."""

    places: int
    least_waiting: int = 1
    after_minutes: float = 0.0


@dataclass(frozen=True)
class Beds:
    """A bed is taken after triage and kept until the patient leaves. The pool's turnaround is the cleaning."""

    pool: Pool
    resuscitation: bool = False  # acuity 1 skips triage and takes a bed at once, even when that passes the count
    corridor: Corridor | None = None
    leave_from_bed: bool = False  # patients also give up while they wait for their first physician


@dataclass(frozen=True)
class Wards:
    """The pace of the clock on which admitted patients board. Its mean is one."""

    hourly_profile: tuple[float, ...]
    daily_spread: float
    daily_persistence: float


@dataclass(frozen=True)
class FastTrack:
    """Beds and physicians for minor cases only, who try them before the others."""

    beds: int
    opening_hour: int
    closing_hour: int
    physicians: int = 1

    @property
    def servers(self) -> dict[int, int]:
        return {BEDS: self.beds, PHYSICIANS: self.physicians}

    def servers_by_hour(self, pool: int) -> tuple[int, ...]:
        return tuple(self.servers.get(pool, 0) * (self.opening_hour <= hour < self.closing_hour) for hour in range(24))


@dataclass(frozen=True)
class Department:
    """All that the true simulation knows. Only departments with beds set the fields that have defaults."""

    number: int
    months: int
    stamp_seconds: int
    mechanisms: tuple[str, ...]
    aimed_wait_minutes: float  # for a physician or a bed; limits on load and on leaving can keep the mean below it
    demand: Demand
    routes: Routes
    durations: dict[str, Duration]  # by activity
    release_minutes: dict[str, int]  # by activity: its completions are held until a multiple of this
    patience: Duration | None
    pools: tuple[Pool, ...]  # of nurses, physicians and, where it has a queue, imaging
    shift_hours: int
    first_shift_hour: int
    limited_by: str = "physicians"
    beds: Beds | None = None
    wards: Wards | None = None
    fast_track: FastTrack | None = None
    parallel_tests: bool = False
    reassessments_first: bool = False
    row_per_visit: bool = False  # the export; a patient is then seen when the first consultation starts
    rooming_is_stamped: bool = True

    @property
    def log_days(self) -> int:
        return round(self.months * DAYS_PER_MONTH)

    @property
    def numbered_pools(self) -> dict[int, Pool]:
        """The beds too, by their place in `POOL_NAMES`."""
        return dict(enumerate(self.pools)) | ({BEDS: self.beds.pool} if self.beds else {})

    @property
    def step_pools(self) -> list[int]:
        return [pool if pool in self.numbered_pools else NO_POOL for _, pool in STEPS]
