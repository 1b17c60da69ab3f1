"""Calibrates one pool: the habits under which its simulation looks like its log, and others that would do as well."""

from dataclasses import dataclass, replace

import numpy as np

from flowtwin.arrays import Floats
from flowtwin.engine.queue_replay import recover_starts
from flowtwin.estimation import Estimate, Parameter, Simulation, estimate
from flowtwin.staffing.parameters import DECLARED, PoolParameters
from flowtwin.staffing.pool_model import DirectEstimate, PoolModel
from flowtwin.staffing.pool_statistics import PoolStatistics
from flowtwin.staffing.pool_visits import PoolVisits
from flowtwin.staffing.queues import Habits
from flowtwin.staffing.service_times import ServiceTimes
from flowtwin.variation import MINUTES_SIGNS, POOL_SIGNS

MOST_STEPS = 60_000  # the latest. With more, a pool's errors are small beside those of the arrivals and the policy.
SIMULATED_STEPS = 60_000  # in all repeats of the log together
REPEATS = (2, 20)  # the fewest and the most
MORE_PRECISE = 5  # times as many repeats for the last moves
MOST_REPEATS = 40  # With more, the log's own luck is nearly all that is left.
HEAVIER = 0.15  # the log of the load under which a what-if may put a pool
TRUSTED_MISFITS = (1, 2)  # between which the simulation goes from being believed about the sweep to not at all
OPEN_SHARE = 0.7  # of a parameter's spread before the log was seen. With more left, the log has not fixed it.


@dataclass(frozen=True)
class PoolCalibration:
    """`service` is each step's unhurried time.

    In the simulation, the sweep makes the mean service `sweep_bias` minutes too long. That counts as far as it fits.

    `variants` has the habits of each variant of the twin. `elasticity` is how many percent longer the mean sojourn is
    with one percent more work. `open_questions` are what the log is too short or too quiet to tell.
    """

    habits: Habits
    service: Floats
    sweep_bias: float
    variants: tuple[Habits, ...]
    elasticity: float
    misfit: float
    open_questions: tuple[str, ...]


def calibrate_pool(direct: DirectEstimate, since: float, rng: np.random.Generator) -> PoolCalibration:
    """On the steps from the instant `since`."""
    steps = direct.steps
    since = max(min(since, steps.ready[len(steps) * 7 // 8]), steps.ready[-MOST_STEPS:][0])
    service_times = ServiceTimes.learn(steps, steps.done - direct.start)
    visits = PoolVisits.of(steps, service_times, since)
    model, precise = (
        PoolModel(direct, service_times, visits, _repeats(len(visits), times), rng) for times in (1, MORE_PRECISE)
    )
    free = _free_parameters(direct, model)
    names = list(free)

    def simulation(model: PoolModel) -> Simulation:
        statistics = PoolStatistics(model, direct)
        return lambda values: statistics.of(model.simulate(_named(names, values)), model.repeats)

    observed = PoolStatistics(model, direct).of(visits.observed, 1)
    found = estimate(list(free.values()), observed, simulation(model), simulation(precise))
    parameters = _named(names, found.values)
    habits = model.habits(parameters)
    variants, elasticity = _variants(model, names, found)
    trust = float(np.interp(found.misfit, TRUSTED_MISFITS, (1, 0)))
    return PoolCalibration(
        habits=habits,
        service=_service(direct, model, parameters, since, rng),
        sweep_bias=trust * _sweep_bias(model, parameters, direct.turnaround),
        variants=variants,
        elasticity=elasticity,
        misfit=found.misfit,
        open_questions=_open_questions(names, found),
    )


def _repeats(steps: int, times: int) -> int:
    return min(times * int(np.clip(round(SIMULATED_STEPS / steps), *REPEATS)), MOST_REPEATS)


def _free_parameters(direct: DirectEstimate, model: PoolModel) -> dict[str, Parameter]:
    """Without those that are given, or that can change nothing in this pool."""
    free = {name: about["parameter"] for name, about in DECLARED.items()}
    share = min(direct.turnaround / model.busy_minutes, free["turnaround"].high)
    free["turnaround"] = free["turnaround"]._replace(usual=share)
    if direct.given_turnaround is not None:
        del free["turnaround"], free["put_off"]
    if not len(direct.steps.abandoned.ready):
        del free["patience"]
    if direct.steps.shifts.servers.max() < 2:
        del free["absence"]
    return free


def _service(
    direct: DirectEstimate, model: PoolModel, parameters: PoolParameters, since: float, rng: np.random.Generator
) -> Floats:
    """What a policy is to learn: times with the calibrated mean, classes and shape, in the order of the recovered."""
    steps = direct.steps
    times = model.service_times
    scores = times.scores(steps, steps.done - direct.start, rng)
    class_mean = times.class_means(steps.activity, steps.features)
    relative = times.relative(steps.activity, class_mean, scores, parameters.contrast, parameters.spread)
    mean = model.habits(parameters).service_factor * model.service_minutes
    return relative * mean / relative[steps.ready >= since].mean()


def _sweep_bias(model: PoolModel, parameters: PoolParameters, turnaround: float) -> float:
    run = model.simulate(parameters)
    served = ~np.isnan(run.start)
    swept = recover_starts(run.ready[served], run.left[served], turnaround, model.shifts)
    return float(np.mean(run.start[served] - swept.start))


def _variants(model: PoolModel, names: list[str], found: Estimate) -> tuple[tuple[Habits, ...], float]:
    """Errors of the fit matter as they move the sojourn, at today's load and at a heavier one."""
    learned = np.array([DECLARED[name]["shapes_service"] for name in names])
    work = names.index("work")

    def log_sojourns(values: Floats) -> Floats:
        usual = _named(names, values)
        runs = map(model.simulate, (usual, replace(usual, work=usual.work + HEAVIER)))
        return np.log([np.mean(run.left - run.ready) + 1e-9 for run in runs])

    slopes = found.slopes(log_sojourns)
    elasticity = max(float(slopes[0, work]), 1.0)
    leavers = np.isnan(model.visits.observed.start).sum()
    patience_error = 1 / np.sqrt(max(leavers, 1))
    variants = []
    for error, sign in zip(POOL_SIGNS @ found.directions(slopes), MINUTES_SIGNS, strict=True):
        values = np.where(learned, found.values, found.moved(error))
        # The work stands in for what a bound has stopped, and for what only another policy could do.
        values[work] += slopes[0] @ (found.values + error - values) / elasticity
        parameters = _named(names, values)
        # Patience hardly moves the sojourn, so those directions leave out what it does to the share who leave.
        variants.append(model.habits(replace(parameters, patience=parameters.patience - sign * patience_error)))
    return tuple(variants), elasticity


def _named(names: list[str], values: Floats) -> PoolParameters:
    return PoolParameters(**dict(zip(names, values.tolist(), strict=True)))


def _open_questions(names: list[str], found: Estimate) -> tuple[str, ...]:
    spreads = np.array([parameter.spread for parameter in found.parameters])
    is_open = np.sqrt(np.diag(found.covariance)) > OPEN_SHARE * spreads
    questions = (DECLARED[name]["question"] for name, unknown in zip(names, is_open, strict=True) if unknown)
    return tuple(filter(None, questions))
