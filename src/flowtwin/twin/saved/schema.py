"""Format 2 of a saved twin. A change here, other than a new field with a default, is a new format.

Nothing here refers to a class in memory. The classes that `conversion.py` names say what each field means.
The ranges and checks refuse only what `fit` cannot have written.
"""

import math
from collections.abc import Sequence
from typing import Annotated, Any, Self

import numpy as np
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from flowtwin.clock import DAY, WEEK, WEEK_HOURS
from flowtwin.errors import MOST_SEED

FORMAT = 2
MOST_COUNT = 10**8  # of cases, events or steps: more than any log that can be read
MOST_MINUTES = 100 * 365 * DAY  # for a duration
MOST_INSTANT = 290 * 365 * DAY  # either side of 1970, which is all that pandas can show
MOST_SIGMA = 3.0  # One day in six would then be twenty times as busy as the median one.
RECALIBRATION_KNOTS = 14
KPIS_OF_EVERY_LOG = {"los_mean", "los_median", "los_p90", "left_share"}


def require(holds: object, fault: str) -> None:
    if not holds:
        raise ValueError(fault)


def _up_to_or_unknown(most: float) -> AfterValidator:
    def checked(value: float) -> float:
        require(math.isnan(value) or 0 <= value <= most, f"{value} is not from 0 to {most:g}")
        return value

    return AfterValidator(checked)


def _distinct(names: Sequence[object]) -> Sequence[object]:
    require(len(set(names)) == len(names), "a name is repeated")
    return names


def _rising(numbers: Sequence[float]) -> Sequence[float]:
    require(not np.isnan(numbers).any() and sorted(numbers) == list(numbers), "the numbers do not rise")
    return numbers


def _possible_kpis(kpis: dict[str, float]) -> dict[str, float]:
    require(kpis.keys() >= KPIS_OF_EVERY_LOG, "a KPI is missing")
    for name, value in kpis.items():
        most = 1 if name.endswith("_share") else MOST_MINUTES
        least = -most if "_minus_" in name else 0
        possible = math.isnan(value) or least <= value <= most
        require(possible, f'"{name}" is {value}, which is not from {least:g} to {most:g}')
    return kpis


Numbers = np.ndarray
Names = tuple[str, ...]
Count = Annotated[int, Field(ge=0, le=MOST_COUNT)]
PositiveCount = Annotated[int, Field(ge=1, le=MOST_COUNT)]
Minutes = Annotated[float, Field(ge=0, le=MOST_MINUTES)]
MinutesOrUnknown = Annotated[float, _up_to_or_unknown(MOST_MINUTES)]
Instant = Annotated[float, Field(ge=-MOST_INSTANT, le=MOST_INSTANT)]
InstantOrNever = Annotated[float, Field(ge=-MOST_INSTANT)]
BelowOne = Annotated[float, Field(ge=0, lt=1)]
Factor = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Rising = Annotated[tuple[float, ...], AfterValidator(_rising)]
Kpis = Annotated[dict[str, float], AfterValidator(_possible_kpis)]


class Saved(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", arbitrary_types_allowed=True, defer_build=True)


class SavedLogOptions(Saved):
    case: str | None
    activity: str | None
    time: str | None
    start: str | None
    resource: str | None
    arrival: str | None
    attributes: Names
    seen: Names
    left: Names
    end: Names
    timezone: str | None
    steps: Names
    date: str | None
    date_order: str | None
    sheet: str | None
    ending: str | None = None
    since_arrival: Names = ()
    lifecycle: str | None = None
    starts: Names = ()
    parallel: tuple[Names, ...] | None = None


class SavedAttribute(Saved):
    name: str
    values: Names | tuple[float, ...] | None
    edges: Rising
    whole_numbers: bool

    @property
    def classes(self) -> int:
        return len(self.edges) - 1 if self.values is None else len(self.values)

    @model_validator(mode="after")
    def _has_classes(self) -> Self:
        if self.values is None:
            require(self.classes > 0 and np.isfinite(self.edges).all(), f'the "edges" of "{self.name}" are not bins')
        else:
            ordered = self.values[:-1] if self.values[-1:] == ("(other)",) else self.values
            in_order = list(ordered) == sorted(set(ordered))  # type: ignore[type-var]
            require(in_order, f'the "values" of "{self.name}" are repeated or out of order')
        return self


class SavedWorkload(Saved):
    rates: Numbers
    weights: Numbers
    longest_gap: Minutes


class SavedFeatures(Saved):
    workload: SavedWorkload | None
    centre: Numbers
    spread: Numbers
    bound: Numbers


class SavedRateFactor(Saved):
    sigma: float = Field(ge=0, le=MOST_SIGMA)
    carryover: BelowOne


class SavedArrivals(Saved):
    per_hour: Numbers
    daily: SavedRateFactor
    hourly: SavedRateFactor
    profiles: Numbers
    mix: Numbers
    links: tuple[tuple[Numbers, ...], ...]


class SavedRecalibration(Saved):
    edges: Numbers
    levels: Numbers

    @model_validator(mode="after")
    def _fits_its_edges(self) -> Self:
        require(self.levels.ndim == 3 and self.levels.shape[1] == len(self.edges) + 1, '"levels" does not fit "edges"')
        return self


class SavedDeadline(Saved):
    endings: Names
    planned: Numbers
    kept: Numbers

    @model_validator(mode="after")
    def _is_a_table(self) -> Self:
        require(self.planned.shape == self.kept.shape == (self.kept.size,), '"planned" does not fit "kept"')
        return self


class SavedCorrections(Saved):
    route_weights: Numbers
    minutes_factor: Numbers
    band_weights: Numbers | None
    inflow_response: Numbers | None = None
    elapsed_edges: Numbers | None = None
    elapsed_weights: Numbers | None = None
    recalibration: SavedRecalibration | None = None
    deadline: SavedDeadline | None = None


class SavedPace(Saved):
    group: Numbers
    share: Numbers
    hours: Numbers


class SavedTimetable(Saved):
    """Each array is the speed of a work clock."""

    opening: Numbers | None
    rounds: dict[str, Numbers]
    wards: dict[str, Numbers] = {}


class SavedShifts(Saved):
    starts: Numbers
    servers: Numbers


class SavedTurnaround(Saved):
    minutes: float = Field(ge=-MOST_MINUTES, le=MOST_MINUTES)
    variation: float = Field(ge=0, allow_inf_nan=False)


class SavedHurry(Saved):
    most: BelowOne
    full_at: float = Field(ge=0.01, le=100)
    put_off: BelowOne = 0.0


class SavedHabits(Saved):
    service_factor: Factor
    turnaround: SavedTurnaround
    hurry: SavedHurry
    absence: BelowOne
    breaks: BelowOne
    pace_share: BelowOne
    pace_hours: Factor
    patience_factor: Factor


class SavedVariant(Saved):
    arrivals: Factor
    minutes: Numbers
    load_response: Numbers
    pools: dict[str, SavedHabits]


class SavedSelection(Saved):
    attribute: str
    values: tuple[str | float, ...]
    low: float
    high: float


class SavedServers(Saved):
    week: Numbers
    dated: SavedShifts | None
    dated_until: InstantOrNever
    where: tuple[SavedSelection, ...] = ()
    cost: Numbers | None = None


class SavedHiddenWork(Saved):
    coefficients: Numbers
    variation: float = Field(ge=0, allow_inf_nan=False)


class SavedResource(SavedServers):
    """`stated_turnaround` is what the roster gave, and `turnaround` what is simulated."""

    name: str
    activities: Names
    stated_turnaround: Minutes | None
    turnaround: SavedTurnaround
    hurry: SavedHurry
    credit: Numbers
    tiers: Rising
    usual_wait: MinutesOrUnknown
    absence: BelowOne = 0.0
    breaks: BelowOne = 0.0
    held_until: Names | None = None
    reserved: tuple[SavedServers, ...] = ()
    inferred: bool = False
    at_once: tuple[SavedSelection, ...] = ()
    apart: bool = False
    corridor: tuple[PositiveCount, ...] = ()
    work: SavedHiddenWork | None = None

    @model_validator(mode="after")
    def _fits_its_arrays(self) -> Self:
        groups: list[SavedServers] = [self, *self.reserved]
        fits = len(self.activities) == len(self.credit) and all(len(each.week) == WEEK for each in groups)
        fits &= all(each.cost is None or len(each.cost) == WEEK for each in groups)
        require(fits, f'the pool "{self.name}" does not fit its arrays')
        return self


class SavedPatience(Saved):
    """`attribute` is the name of one of the model's."""

    activity: str
    left: str
    attribute: str | None
    minutes: Numbers
    hazard: Numbers
    pool: str | None = None


class SavedObservedRange(Saved):
    longest_trace: PositiveCount
    long_stay_minutes: Minutes
    census_mean: float = Field(ge=0, le=MOST_COUNT)
    census_high: float = Field(ge=0, le=MOST_COUNT)
    census_peak: Count


class SavedWorkShare(Saved):
    activity: str
    usual: Numbers
    edges: Numbers
    shares: Numbers


class SavedRecording(Saved):
    start_share: float = Field(ge=0, le=1)
    work: tuple[SavedWorkShare, ...]


class SavedModel(Saved):
    """`roster_source` is None where it was fitted without a roster. `policy` holds the arrays of its policy."""

    activities: Annotated[Names, AfterValidator(_distinct)]
    attributes: tuple[SavedAttribute, ...]
    features: SavedFeatures
    arrivals: SavedArrivals
    corrections: SavedCorrections
    pace: SavedPace
    timetable: SavedTimetable
    roster_source: str | None
    resources: tuple[SavedResource, ...]
    patience: tuple[SavedPatience, ...]
    observed: SavedObservedRange
    recording: SavedRecording
    policy: dict[str, Numbers]
    variants: tuple[SavedVariant, ...] = ()

    @model_validator(mode="after")
    def _variants_fit(self) -> Self:
        for variant in self.variants:
            require(len(variant.minutes) == len(self.activities), '"variants" does not fit "activities"')
            require(variant.pools.keys() <= {each.name for each in self.resources}, '"variants" has an unknown pool')
        return self

    @model_validator(mode="after")
    def _activities_fit(self) -> Self:
        fits = len(self.activities) + 1 == len(self.corrections.minutes_factor)
        response = self.corrections.inflow_response
        fits &= response is None or response.shape == self.corrections.minutes_factor.shape
        edges, weights = self.corrections.elapsed_edges, self.corrections.elapsed_weights
        fits &= weights is None or (edges is not None and weights.shape == (len(edges) + 1, len(self.activities) + 1))
        table = self.corrections.recalibration
        fits &= table is None or table.levels.shape[::2] == (len(self.activities) + 1, RECALIBRATION_KNOTS)
        require(fits, '"activities" does not fit its arrays')
        require(set(self.timetable.rounds) <= set(self.activities), '"rounds" names an unknown activity')
        require(set(self.timetable.wards) <= set(self.activities), '"wards" names an unknown activity')
        return self

    @model_validator(mode="after")
    def _arrivals_fit(self) -> Self:
        profiles = self.arrivals.profiles
        leading = profiles.shape[1]
        classes = [attribute.classes for attribute in self.attributes]
        all_drawn = leading + len(self.arrivals.links) == len(classes)
        require(all_drawn and (profiles < classes[:leading]).all(), '"attributes" does not fit its arrays')
        require(len(self.arrivals.per_hour) == WEEK_HOURS, '"per_hour" is not a week')
        return self

    @model_validator(mode="after")
    def _resources_fit(self) -> Self:
        names = [resource.name for resource in self.resources]
        served = [activity for resource in self.resources for activity in resource.activities]
        require(len(set(names)) == len(names), "two pools have one name")
        held_until = {activity for resource in self.resources for activity in resource.held_until or ()}
        require(held_until <= set(self.activities), "a pool is held until an unknown activity")
        require(set(served) <= set(self.activities), "a pool serves an unknown activity")
        classes = {None: 0} | {attribute.name: attribute.classes for attribute in self.attributes}
        for patience in self.patience:
            require(patience.activity in served, '"patience" waits for an activity of no pool')
            require(patience.attribute in classes, '"patience" has an unknown attribute')
            require(len(patience.hazard) == classes[patience.attribute] + 1, '"patience" does not fit its arrays')
        return self


class SavedContradiction(Saved):
    pool: str
    when: str
    problem: str
    steps: Count


class SavedPoolFindings(Saved):
    steps: Count
    wait_mean: MinutesOrUnknown
    service_mean: MinutesOrUnknown
    turnaround: Minutes
    hurry: BelowOne
    absence: BelowOne = 0.0
    breaks: BelowOne = 0.0
    agreement: Annotated[float, _up_to_or_unknown(1)]
    starts: str
    contradictions: tuple[SavedContradiction, ...]


class SavedMismatch(Saved):
    step: str
    aspect: str
    waiting: bool
    observed: float
    simulated: float
    gross: bool
    learned: bool = False


class SavedRecord(Saved):
    version: str
    source: str
    cases: PositiveCount
    seed: int = Field(ge=0, le=MOST_SEED)
    holdout: float = Field(ge=0, le=0.5)
    held_out_after: InstantOrNever
    learned_until: Instant
    first_part_kpis: Kpis
    whole_log_kpis: Kpis
    pools: dict[str, SavedPoolFindings]
    stay_ratio: float
    notes: tuple[str, ...]
    utc_offsets: tuple[Annotated[float, Field(ge=-DAY, le=DAY)], ...]
    mismatches: tuple[SavedMismatch, ...] = ()
    latest_kpis: dict[str, float] = {}


class SavedProfile(Saved):
    kpis: Kpis
    quantiles: dict[str, Numbers]
    by_hour: dict[str, Numbers]
    activities: Names
    routes: Numbers
    classes: dict[str, Names]
    by_class: dict[str, Numbers]
    step_minutes: dict[str, float] = {}

    @model_validator(mode="after")
    def _fits_its_arrays(self) -> Self:
        require(len(self.activities) + 1 == len(self.routes), '"activities" does not fit "routes"')
        classes = {name: len(labels) for name, labels in self.classes.items()}
        rows = {name: len(table) for name, table in self.by_class.items()}
        require(classes == rows, '"classes" does not fit "by_class"')
        return self


class SavedValidation(Saved):
    """`repeated` is empty where the end of the log cuts its cases off."""

    observed: SavedProfile
    simulated: SavedProfile
    runs: dict[str, Numbers]
    repeated: Kpis | Annotated[dict[str, float], Field(max_length=0)]
    cases: PositiveCount
    notes: tuple[str, ...]
    mismatches: tuple[SavedMismatch, ...] = ()
    chance: dict[str, float] = {}
    one_sided: Names = ()
    repeats_latest_weeks: bool = False

    @model_validator(mode="after")
    def _has_both_sides(self) -> Self:
        require(self.observed.kpis.keys() == self.simulated.kpis.keys(), "a KPI is missing")
        return self


class SavedLearner(Saved):
    """`settings` is None for a learner that is not built in."""

    name: str
    settings: dict[str, Any] | None


class SavedTwin(Saved):
    learner: SavedLearner
    log_options: SavedLogOptions
    current: SavedModel
    earlier: SavedModel | None
    record: SavedRecord
    validation: SavedValidation | None

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        require(self.earlier or not self.validation, "it has a validation, but not the model that was validated")
        for model in filter(None, (self.current, self.earlier)):
            ways_out = {patience.left for patience in model.patience}
            require(ways_out <= set(model.activities), '"patience" ends in an unknown activity')
            require(ways_out <= set(self.log_options.left), '"patience" ends in an activity that is not "left"')
        return self
