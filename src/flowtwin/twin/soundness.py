"""Checks a twin whose file has no digest to show that it is unedited. Each check raises `ValueError`.

They refuse only what `fit` cannot have written. An edit from one possible value to another cannot be seen.
"""

import math
from typing import TYPE_CHECKING

import numpy as np

from flowtwin.clock import DAY
from flowtwin.errors import MOST_SEED
from flowtwin.policies import LSTM
from flowtwin.rate_variation import RateFactor
from flowtwin.simulation.model import Model
from flowtwin.simulation.profile import Profile
from flowtwin.staffing.queues import Staffing
from flowtwin.state.attributes import QUANTITY_BINS, Attribute
from flowtwin.twin.validation import Validation

if TYPE_CHECKING:
    from flowtwin.twin.twin import Twin

MOST_COUNT = 10**8  # of cases, events or steps: more than any log that can be read
MOST_MINUTES = 100 * 365 * DAY  # for a duration
MOST_INSTANT = 290 * 365 * DAY  # either side of 1970, which is all that pandas can show
MOST_SIGMA = 3.0  # One day in six would then be twenty times as busy as the median one.
MOST_VARIATION = 10.0
SURELY_LEARNED = 20  # cases: with fewer, all of them can lie in the end of the log, which is not learned from


def check_twin(twin: "Twin") -> None:
    for model in filter(None, (twin.current, twin.earlier)):
        _check_workings(model)
        if isinstance(twin.learner, LSTM):
            _check_network(model)
    if twin.earlier:
        _check_earlier(twin.earlier, twin.current)
    if twin.validation:
        _require(twin.earlier is not None, "it has a validation, but not the model that was validated")
        _check_validation(twin.validation)
    _check_record(twin)
    _check_marked_activities(twin)
    _check_pools(twin)


def _require(holds: object, fault: str) -> None:
    if not holds:
        raise ValueError(fault)


def _within(name: str, value: float, low: float, high: float) -> None:
    _require(low <= value <= high, f'"{name}" is {value}, which is not from {low:g} to {high:g}')


def _within_or_unknown(name: str, value: float, high: float) -> None:
    if not math.isnan(value):
        _within(name, value, 0, high)


def _check_workings(model: Model) -> None:
    encoder = model.encoder
    activities = encoder.activities
    _require(len(set(activities)) == len(activities), '"activities" repeats a name')
    _require(len(activities) + 1 == len(model.corrections.minutes_factor), '"activities" does not fit its arrays')
    _require(set(model.timetable.rounds) <= set(activities), '"rounds" names an unknown activity')
    for attribute in encoder.attributes:
        _check_attribute(attribute)
    _require(encoder.attributes == model.arrivals.attributes, 'its two lists of "attributes" differ')
    classes = [attribute.classes for attribute in encoder.attributes]
    profiles = model.arrivals.profiles
    _require(profiles.shape[1] == len(classes) and (profiles < classes).all(), '"attributes" does not fit its arrays')
    if encoder.workload:
        _within("longest_gap", encoder.workload.longest_gap, 0, MOST_MINUTES)
    _check_swing(model.arrivals.daily)
    _check_swing(model.arrivals.hourly)
    if model.staffing:
        _check_staffing(model.staffing, model)
    observed = model.observed
    _within("longest_trace", observed.longest_trace, 1, MOST_COUNT)
    _within("long_stay_minutes", observed.long_stay_minutes, 0, MOST_MINUTES)
    _within("census_peak", observed.census_peak, 0, MOST_COUNT)
    _within("census_mean", observed.census_mean, 0, observed.census_peak)
    _within("census_high", observed.census_high, 0, observed.census_peak)


def _check_attribute(attribute: Attribute) -> None:
    if attribute.values is None:
        edges = np.array(attribute.edges)
        rising = np.isfinite(edges).all() and (np.diff(edges) >= 0).all()
        _require(len(edges) == QUANTITY_BINS + 1 and rising, f'the "edges" of "{attribute.name}" are not its bins')
    else:
        in_order = np.array_equal(attribute.values, np.unique(attribute.values))
        _require(in_order, f'the "values" of "{attribute.name}" are repeated or out of order')


def _check_swing(swing: RateFactor) -> None:
    _within("sigma", swing.sigma, 0, MOST_SIGMA)
    _within("carryover", swing.carryover, 0, 0.99)


def _check_staffing(staffing: Staffing, model: Model) -> None:
    names = [pool.name for pool in staffing.roster.pools]
    served = [activity for pool in staffing.roster.pools for activity in pool.activities]
    _require(len(set(names)) == len(names), "two pools have one name")
    _require(len(set(served)) == len(served), "an activity is in two pools")
    _require(set(served) <= set(model.encoder.activities), "a pool serves an unknown activity")
    for queue in staffing.queues:
        _require(len(queue.activities) == len(queue.credit), "a pool's activities do not fit its arrays")
        _require(queue.roster.dated_until >= -MOST_INSTANT, '"dated_until" is not a time')
        _require(not np.isnan(queue.tiers).any() and sorted(queue.tiers) == list(queue.tiers), '"tiers" do not rise')
        _within("turnaround", queue.roster.turnaround or 0, 0, DAY)
        _within("minutes", queue.turnaround.minutes, 0, 7 * DAY)
        _within("variation", queue.turnaround.variation, 0, MOST_VARIATION)
        _within("most", queue.hurry.most, 0, 0.99)
        _within("full_at", queue.hurry.full_at, 0.01, 100)
    for patience in staffing.patience:
        _require(patience.activity in served, '"patience" waits for an activity of no pool')
        _require(patience.left in model.options.left, '"patience" ends in an activity that is not "left"')
        _require(patience.attribute in (None, *model.encoder.attributes), '"patience" has an unknown attribute')
        classes = patience.attribute.classes if patience.attribute else 0
        _require(len(patience.hazard) == classes + 1, '"patience" does not fit its arrays')


def _check_network(model: Model) -> None:
    """The compiled step checks no bounds, so features of another width would be read as if they fitted."""
    width = len(model.policy.arrays()["network.embedding.features"])
    _require(width == len(model.encoder.names), '"encoder" does not fit the network')


def _check_earlier(earlier: Model, current: Model) -> None:
    _require(earlier.options == current.options, 'its two models differ in their "options"')
    as_current = [name for name in current.encoder.activities if name in earlier.encoder.activities]
    as_earlier = [name for name in earlier.encoder.activities if name in current.encoder.activities]
    _require(as_current == as_earlier, 'its two models differ in the order of their "activities"')


def _check_validation(validation: Validation) -> None:
    _within("cases", validation.cases, 1, MOST_COUNT)
    _check_kpis(validation.repeated)
    _require(set(validation.observed.kpis) == set(validation.simulated.kpis), "a KPI is missing")
    _check_profile(validation.observed)
    _check_profile(validation.simulated)


def _check_profile(profile: Profile) -> None:
    _check_kpis(profile.kpis)
    _require(len(profile.activities) + 1 == len(profile.routes), '"activities" does not fit "routes"')
    classes = {name: len(labels) for name, labels in profile.classes.items()}
    rows = {name: len(table) for name, table in profile.by_class.items()}
    _require(classes == rows, '"classes" does not fit "by_class"')


def _check_kpis(kpis: dict[str, float]) -> None:
    _require({"los_mean", "los_median", "los_p90", "left_share"} <= set(kpis), "a KPI is missing")
    for name, value in kpis.items():
        _within_or_unknown(name, value, 1 if name.endswith("_share") else MOST_MINUTES)


def _check_record(twin: "Twin") -> None:
    record = twin.record
    _within("cases", record.cases, 1, MOST_COUNT)
    _within("seed", record.seed, 0, MOST_SEED)
    _within("holdout", record.holdout, 0, 0.5)
    _within("learned_until", record.learned_until, -MOST_INSTANT, MOST_INSTANT)
    _require(record.held_out_after >= -MOST_INSTANT, '"held_out_after" is not a time')
    if twin.earlier:
        _within("held_out_after", record.held_out_after, record.learned_until - MOST_MINUTES, record.learned_until)
    _check_kpis(record.first_part_kpis)
    _check_kpis(record.whole_log_kpis)
    for offset in record.utc_offsets:
        _within("utc_offsets", offset, -DAY, DAY)


def _check_marked_activities(twin: "Twin") -> None:
    options = twin.options
    kpis = twin.record.whole_log_kpis
    known = set(twin.current.activities)
    _require(bool(options.seen) == ("tpia_mean" in kpis), '"seen" does not fit its KPIs')
    _require(not options.seen or known & set(options.seen), '"seen" names no activity of the twin')
    if kpis["left_share"] * twin.record.cases >= SURELY_LEARNED:
        _require(known & set(options.left), '"left" names no activity of the twin')


def _check_pools(twin: "Twin") -> None:
    staffing = twin.current.staffing
    queues = {queue.name: queue for queue in staffing.queues} if staffing else {}
    _require(set(twin.record.pools) == set(queues), '"pools" does not fit the roster')
    for name, pool in twin.record.pools.items():
        habits = (queues[name].turnaround.minutes, queues[name].hurry.most)
        _require((pool.turnaround, pool.hurry) == habits, f'"{name}" has two values for its turnaround or hurry')
        _within("steps", pool.steps, 0, MOST_COUNT)
        _within_or_unknown("wait_mean", pool.wait_mean, MOST_MINUTES)
        _within_or_unknown("service_mean", pool.service_mean, MOST_MINUTES)
        _within_or_unknown("agreement", pool.agreement, 1)
