"""How far off a fit may be, as variants of its model: by the luck of the log, and by what the model fails to match."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from flowtwin.arrays import Floats
from flowtwin.arrivals import ArrivalProcess, hourly_counts
from flowtwin.clock import WEEK_HOURS
from flowtwin.logs.coverage import covered
from flowtwin.simulation.model import Model
from flowtwin.simulation.variants import TwinVariant
from flowtwin.staffing.queues import Habits, Queue
from flowtwin.staffing.recovery import StaffingStudy
from flowtwin.twin.mismatches import CROWD, OVERALL, ROSTER, Mismatch
from flowtwin.twin.step_sums import DAY_PARTS, UNKNOWN_GAP, StepSums
from flowtwin.twin.training_data import TrainingData
from flowtwin.variation import ARRIVAL_SIGNS, MINUTES_SIGNS, POOL_SIGNS_SWAPPED, RESPONSE_SIGNS, VARIANTS

USUAL_DAY_SPREAD = 0.07  # of a day's arrivals beyond chance, which a short log cannot rule out
PRIOR_DAYS = 14  # The spread between days leans on that as if by so many.
LEAST_WEEKS = 4  # whose spread says anything
WEEK_SHAPE = 1.1  # The hours and the mix of the arrivals are uncertain too, and add this factor to their error.
POLICY_ERROR = 0.008  # of a step's mean minutes: what a policy's draws and the pools' rules miss in any log
CHANCE = 2.5  # standard errors of a gap that are put down to chance, as every step is tested. The rest is error.
MOST_ERROR = 0.3  # relative, of minutes or of arrivals
# More arrivals for good lengthen a queue about twice as much as they do for some hours, and near saturation four times.
LASTING_LOAD = 2.0
LASTING_LOAD_AT_UNKNOWN_LIMIT = 4.0
MOST_RESPONSE_ERROR = 10.0
CENSUS_RESPONSE_ERROR = 0.15  # of the response of a twin without a roster, which extrapolates from the census
CENSUS_LOOP = 2.0  # Longer steps raise the census, which lengthens them again: by at least so much in all.
WRONG_ROSTER_ERROR = 0.06  # of the work. Effects then move about as they do when a pool has one server more or less.
INFERRED_ERROR = 0.03  # the same, where the servers were counted from the log
# Of the time for which a bed is kept. The log leaves open who had one when, and the rule for a corridor is rough.
SWEPT_BEDS_ERROR = 0.025
CORRIDOR_ERROR = 0.025
UNCALIBRATED_ERROR = 0.02  # of every step's minutes, in a twin that was saved without variants


def fitted_variants(
    model: Model, data: TrainingData, sums: StepSums, mismatches: Sequence[Mismatch]
) -> tuple[TwinVariant, ...]:
    """`sums` are of the model's free run. `mismatches` are all that the verdict names, those of held-out cases too."""
    minutes = np.zeros(len(model.activities))
    response = np.zeros(len(model.activities))
    for number, name in enumerate(model.activities):
        if name not in model.waiting_activities:
            named = [each for each in mismatches if each.step == name]
            minutes[number] = np.hypot(_unmatched_sojourn(sums, [number], named), _sojourn_luck(sums, [number]))
            response[number] = _response_error(sums, [number], named, model)
    pools: list[dict[str, Habits]] = [{} for _ in range(VARIANTS)]
    for queue in model.queues:
        assert data.study
        calibration = data.study.recovered[queue.name].calibration
        waiting = [name for name in queue.activities if name in model.waiting_activities]
        served = list(map(model.activities.index, waiting))
        named = [each for each in mismatches if each.step in (queue.name, *waiting)]
        # A queue amplifies an error in the work, so a smaller one explains as much.
        unmatched = _unmatched_sojourn(sums, served, named) / calibration.elasticity
        miscounted = WRONG_ROSTER_ERROR * any(each.aspect == ROSTER for each in named)
        miscounted = max(miscounted, INFERRED_ERROR * queue.roster.inferred)
        error = float(np.linalg.norm([unmatched, miscounted, sums.count_error(served)]))
        is_main = not set(queue.activities).isdisjoint(_longest_queue(model, data.study).activities)
        order = range(VARIANTS) if is_main else POOL_SIGNS_SWAPPED
        habits = [calibration.variants[number].relative_to(calibration.habits) for number in order]
        if not queue.roster.is_held:
            minutes[served] = error
            response[served] = _response_error(sums, served, named, model) / calibration.elasticity
        else:
            is_swept = data.study.pools[queue.name].starts == "recovered"
            error = SWEPT_BEDS_ERROR if is_swept else np.hypot(error, CORRIDOR_ERROR * bool(queue.corridor))
            habits = _with_beds_blocked(habits, min(error, MOST_ERROR) * calibration.figures.service_mean)
        for of_variant, own in zip(pools, habits, strict=True):
            of_variant[queue.name] = own
    loop = CENSUS_LOOP if model.encoder.sees_crowd else 1.0
    minutes = np.minimum(np.hypot(minutes / loop, POLICY_ERROR), MOST_ERROR)
    return _variants(arrivals_error(data), minutes, response / loop, pools)


def _with_beds_blocked(habits: list[Habits], minutes: float) -> list[Habits]:
    """Their cleaning stands in for all that keeps a bed from the next patient."""
    cleanings = np.maximum([each.turnaround.minutes for each in habits] + MINUTES_SIGNS * minutes, 0.0).tolist()
    return [
        replace(each, turnaround=replace(each.turnaround, minutes=cleaning))
        for each, cleaning in zip(habits, cleanings, strict=True)
    ]


def _longest_queue(model: Model, study: StaffingStudy) -> Queue:
    return max(model.queues, key=lambda queue: queue.usual_wait * study.pools[queue.name].steps)


def with_variants(model: Model, cases: int) -> Model:
    """A model that was saved without variants gets cautious ones, from the size of its log."""
    if model.variants:
        return model
    arrivals = WEEK_SHAPE * np.sqrt(_day_variance(model.arrivals) * model.arrivals.per_day / cases)
    minutes = np.full(len(model.activities), UNCALIBRATED_ERROR)
    return replace(model, variants=_variants(arrivals, minutes, minutes * 0, [{}] * VARIANTS))


def _variants(
    arrivals: float, minutes: Floats, response: Floats, pools: list[dict[str, Habits]]
) -> tuple[TwinVariant, ...]:
    return tuple(
        TwinVariant(
            arrivals=float(np.exp(ARRIVAL_SIGNS[number] * arrivals)),
            minutes=np.exp(MINUTES_SIGNS[number] * minutes),
            load_response=RESPONSE_SIGNS[number] * response,
            pools=pools[number],
        )
        for number in range(VARIANTS)
    )


def arrivals_error(data: TrainingData) -> float:
    """The relative standard error of their rate: by days, or by weeks if those vary more than their days explain."""
    log = data.log.select(data.part)
    wall = log.clock.wall(log.arrival[log.cases["began"].to_numpy(bool)])
    hours, counts, exposure = hourly_counts(wall, covered(log))
    weight = data.arrival_recency(hours)
    expected = data.arrivals.expected(hours) * exposure * weight
    residual = (counts * weight - expected) / expected.sum()
    days = float((exposure @ weight) ** 2 / (exposure @ weight**2) / 24)
    measured_days = max(days - 7, 0)  # The weekdays' own rates take up a week.
    by_day = (residual.reshape(-1, 24).sum(axis=1) ** 2).sum() * days**2
    variance = (by_day + PRIOR_DAYS * _day_variance(data.arrivals)) / (measured_days + PRIOR_DAYS) / days
    if days >= 7 * LEAST_WEEKS:
        by_week = np.bincount(np.arange(len(hours)) // WEEK_HOURS, residual)
        variance = max(variance, by_week @ by_week * days / measured_days)
    return float(min(WEEK_SHAPE * np.sqrt(variance), MOST_ERROR))


def _day_variance(arrivals: ArrivalProcess) -> float:
    return 1 / arrivals.per_day + USUAL_DAY_SPREAD**2


def _sojourn_luck(sums: StepSums, activities: list[int]) -> float:
    """The relative standard error of the log's mean. That of a rare step is taken to be as for exponential times."""
    overall = sums.overall(activities)
    if overall is UNKNOWN_GAP:
        return 1 / np.sqrt(max(sums.steps(activities), 1))
    return overall.noise / overall.observed if overall.observed > 0 else 0.0


def _unmatched_sojourn(sums: StepSums, activities: list[int], named: Sequence[Mismatch]) -> float:
    """Relative. Errors at some hours count half, since they partly cancel over the day."""
    overall = sums.overall(activities)
    if overall.observed <= 0:
        return 0.0
    by_hour = np.sqrt(np.mean([gap.beyond(CHANCE) ** 2 for gap in sums.by_day_part(activities)]))
    of_level = (each.size / (1 if each.aspect == OVERALL else DAY_PARTS) for each in named if each.aspect != CROWD)
    return float(max(overall.beyond(CHANCE), by_hour / 2, *of_level) / overall.observed)


def _response_error(sums: StepSums, activities: list[int], named: Sequence[Mismatch], model: Model) -> float:
    """In percent of the sojourn for each percent more arrivals."""
    sojourn = sums.overall(activities).observed
    gap = sums.by_crowd(activities)
    if sojourn <= 0 or gap is UNKNOWN_GAP:
        return 0.0
    clear = gap.beyond(CHANCE)
    of_named = max((each.size for each in named if each.aspect == CROWD), default=0.0)
    if model.encoder.sees_crowd:  # Its census makes an added response last, as a queue would.
        minutes = float(np.linalg.norm([max(clear, of_named), gap.noise, CENSUS_RESPONSE_ERROR * gap.simulated]))
    else:
        minutes = max(LASTING_LOAD_AT_UNKNOWN_LIMIT * clear, LASTING_LOAD * of_named)
        # A roster says which steps have a limit. Without one, any may have one that noise hides.
        minutes = np.hypot(minutes, LASTING_LOAD * gap.noise * (model.staffing is None))
    return min(minutes / sojourn / max(sums.busier(activities), 1e-9), MOST_RESPONSE_ERROR)
