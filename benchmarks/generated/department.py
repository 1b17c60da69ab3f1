"""What a generated department consists of. Times are in minutes from a Monday at midnight."""

from dataclasses import dataclass

HOUR = 60
DAY = 24 * HOUR
DAYS_PER_MONTH = 30.4
ACUITIES = 5

POOL_NAMES = ("triage nurses", "physicians", "imaging")
NURSES, PHYSICIANS, SCANNERS = range(len(POOL_NAMES))
NO_POOL = -1

# Every route is a selection from these steps, in this order.
STEPS = (
    ("Triage", NURSES),
    ("Physician Assessment", PHYSICIANS),
    ("Lab Result", NO_POOL),
    ("Imaging", SCANNERS),
    ("Reassessment", PHYSICIANS),
    ("Lab Result", NO_POOL),
    ("Reassessment", PHYSICIANS),
    ("Discharged", NO_POOL),
    ("Admitted", NO_POOL),
)
TRIAGE, ASSESSMENT, LAB, IMAGING, REASSESSMENT, SECOND_LAB, SECOND_REASSESSMENT, DISCHARGE, ADMISSION = range(9)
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
    """Staff or machines, and what they do that no roster shows."""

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
class Department:
    """All that the true simulation knows."""

    number: int
    months: int
    stamp_seconds: int
    mechanisms: tuple[str, ...]
    aimed_wait_minutes: float  # for a physician; limits on load and on leaving can keep the true mean below it
    demand: Demand
    routes: Routes
    durations: dict[str, Duration]  # by activity
    release_minutes: dict[str, int]  # by activity: its completions are held until a multiple of this
    patience: Duration | None
    pools: tuple[Pool, ...]  # without the last where imaging has no queue
    shift_hours: int
    first_shift_hour: int

    @property
    def log_days(self) -> int:
        return round(self.months * DAYS_PER_MONTH)

    @property
    def step_pools(self) -> list[int]:
        return [pool if pool < len(self.pools) else NO_POOL for _, pool in STEPS]
