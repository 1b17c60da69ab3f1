"""Decides who had which start.

The sweep gives long services too little time and short ones too much. Here two steps trade starts as often as the
learned service times and discipline make that likely (Metropolis), and both are learned again (stochastic EM).
"""

import math

import numpy as np
from scipy.ndimage import gaussian_filter1d

from flowtwin.arrays import Floats, Ints
from flowtwin.compiled import compiled
from flowtwin.staffing.discipline import LAPSE, Discipline, learn_discipline
from flowtwin.staffing.pool_steps import LEAST_CLASS_MEAN, PoolSteps

BINS = 60
WIDEST = 3.0  # of the square root of a service time over the mean of its class: nine times that mean
ROUNDS = 10  # of learning the service times and the discipline again
PASSES = 12  # of trading in each round
LEAST_SMOOTHING = 0.7  # bins
SMOOTHING = 6  # bins, for a single step. It narrows with the fourth root of their number.
PRIOR_COUNT = 0.1  # in each bin, so that no service time is impossible
# Service times are learned from steps that found a server free, whose start is sure, or the trades would drift.
DOUBTFUL_WEIGHT = 0.03
REACH = 12  # how many starts apart two steps that trade may be


def refine(steps: PoolSteps, swept: Floats, rng: np.random.Generator) -> tuple[Floats, Discipline]:
    """The same start times, shared out anew, and the discipline that they then show."""
    holder = np.argsort(swept, kind="stable")
    slots = swept[holder]
    start = swept.copy()
    discipline = Discipline.first_come_first_served(steps.activity_count, steps.features.shape[1])
    reach = min(2 * int(steps.shifts.servers.max()) + 1, REACH)
    weight = np.where((swept > steps.ready) | ~steps.trusted, DOUBTFUL_WEIGHT, 1.0)
    for _ in range(ROUNDS):
        means, density = _service_times(steps, steps.done - start, weight)
        odds = discipline.log_odds(steps)
        for _ in range(PASSES):
            _trade(
                slots=slots,
                holder=holder,
                ready=steps.ready,
                done=steps.done,
                activity=steps.activity,
                means=means,
                odds=odds,
                density=density,
                distance=rng.integers(1, reach + 1, len(steps)),
                uniform=rng.random(len(steps)),
            )
        start[holder] = slots
        discipline = learn_discipline(steps, start, rng, earlier=discipline)
    return start, discipline


def _service_times(steps: PoolSteps, service: Floats, weight: Floats) -> tuple[Floats, Floats]:
    """The mean of each step's class, and for each activity the log density of a service time over that mean."""
    means = np.maximum(steps.class_means(service, weight), LEAST_CLASS_MEAN * service.mean() + 1e-9)
    by_activity = (steps.activity == activity for activity in range(steps.activity_count))
    densities = [_log_density((service / means)[rows], weight[rows]) for rows in by_activity]
    return means * max(service.mean() / means.mean(), 1e-9), np.array(densities)


def _log_density(ratio: Floats, weight: Floats) -> Floats:
    root = np.sqrt(ratio).clip(max=WIDEST)
    counts, _ = np.histogram(root, BINS, (0, WIDEST), weights=weight)
    width = max(LEAST_SMOOTHING, SMOOTHING / max(weight.sum(), 1) ** 0.25)
    smoothed = gaussian_filter1d(counts.astype(float), width) + PRIOR_COUNT
    middles = np.arange(BINS) + 0.5
    return np.log(smoothed / middles)


@compiled
def _log_service(minutes: float, mean: float, density: Floats) -> float:
    """The log density of a service time, between the two nearest bins."""
    place = math.sqrt(minutes / mean) * BINS / WIDEST - 0.5
    place = min(max(place, 0.0), BINS - 1.001)
    low = int(place)
    return density[low] + (place - low) * (density[low + 1] - density[low])


@compiled
def _log_first(lead: float) -> float:
    """The log chance that a step with this lead in log odds is taken before the other."""
    by_rule = 0.5 + 0.5 * math.tanh(lead / 2)
    return math.log(LAPSE / 2 + (1 - LAPSE) * by_rule)


@compiled
def _trade(
    slots: Floats,
    holder: Ints,
    ready: Floats,
    done: Floats,
    activity: Ints,
    means: Floats,
    odds: Floats,
    density: Floats,
    distance: Ints,
    uniform: Floats,
) -> None:
    """One pass, in which the `holder` of each start in `slots` may trade with the one `distance` starts later."""
    for early in range(len(slots)):
        late = early + distance[early]
        if late >= len(slots):
            continue
        one = holder[early]
        other = holder[late]
        sooner = slots[early]
        later = slots[late]
        if ready[other] > sooner or done[one] < later:
            continue
        lead = odds[other] - odds[one]
        gain = _log_first(lead) - _log_first(-lead)
        for step, old, new in ((one, sooner, later), (other, later, sooner)):
            gain += _log_service(done[step] - new, means[step], density[activity[step]])
            gain -= _log_service(done[step] - old, means[step], density[activity[step]])
        for between in holder[early + 1 : late]:
            over_one = odds[between] - odds[one]
            over_other = odds[between] - odds[other]
            gain += _log_first(over_one) - _log_first(over_other)
            if ready[between] <= sooner:
                gain += _log_first(-over_other) - _log_first(-over_one)
        if math.log(uniform[early] + 1e-300) < gain:
            holder[early] = other
            holder[late] = one
