"""Calibrates one pool: the habits under which its simulation looks like its log, and others that would do as well."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from flowtwin.arrays import Floats
from flowtwin.estimation import Estimate, Simulation, estimate
from flowtwin.staffing.direct_estimate import DirectEstimate
from flowtwin.staffing.parameters import DECLARED, PoolParameters
from flowtwin.staffing.pool_model import PoolFigures, PoolModel
from flowtwin.staffing.pool_replay import PoolReplay
from flowtwin.staffing.pool_statistics import PoolStatistics
from flowtwin.staffing.pool_visits import PoolVisits
from flowtwin.staffing.queues import Habits, Turnaround
from flowtwin.variation import MINUTES_SIGNS, POOL_SIGNS

MOST_STEPS = 60_000  # the latest. With more, a pool's errors are small beside those of the arrivals and the policy.
SIMULATED_STEPS = 60_000  # in all repeats of the log together
REPEATS = (2, 20)  # the fewest and the most
MORE_PRECISE = 5  # times as many repeats for the last moves
MOST_REPEATS = 40  # With more, the log's own luck is nearly all that is left.
HEAVIER = 0.15  # the log of the load under which a what-if may put a pool
MOST_WORK_ERROR = 0.5  # the log of a factor. Where nobody waits, the slopes say nothing.
TRUSTED_MISFITS = (1, 2)  # between which the simulation goes from being believed about the sweep to not at all
OPEN_SHARE = 0.7  # of a parameter's spread before the log was seen. With more left, the log has not fixed it.


@dataclass(frozen=True)
class PoolCalibration:
    """`variants` has the habits of each variant of the twin.

    `elasticity` is how many percent longer the mean sojourn is with one percent more work. `open_questions` are what
    the log is too short or too quiet to tell. `cleaning` is that of the beds which its patients are in: as fitted, and
    then in each variant.
    """

    habits: Habits
    figures: PoolFigures
    variants: tuple[Habits, ...]
    elasticity: float
    misfit: float
    open_questions: tuple[str, ...] = ()
    cleaning: tuple[Turnaround, ...] = ()


def calibrate_pool(
    direct: DirectEstimate, model_of: Callable[[PoolReplay], PoolModel], since: float, rng: np.random.Generator
) -> PoolCalibration:
    """On the steps from the instant `since`."""
    steps = direct.steps
    since = max(min(since, steps.ready[len(steps) * 7 // 8]), steps.ready[-MOST_STEPS:][0])
    visits = PoolVisits.of(direct, since if since > steps.ready[0] else -np.inf)
    own_steps = int((visits.planned.kind == visits.own_kind).sum())
    model, precise = (
        model_of(PoolReplay(direct, visits, _repeats(own_steps, times), rng)) for times in (1, MORE_PRECISE)
    )
    free = model.free()
    names = list(free)

    def simulation(model: PoolModel) -> Simulation:
        statistics = PoolStatistics(model.replay, model.families)
        return lambda values: statistics.of(model.simulate(_named(names, values)), model.replay.repeats)

    observed = PoolStatistics(model.replay, model.families).of(visits.observed, 1)
    found = estimate(list(free.values()), observed, simulation(model), simulation(precise))
    parameters = _named(names, found.values)
    variants, elasticity = _variants(model, names, found)
    return PoolCalibration(
        habits=model.habits(parameters),
        figures=model.figures(parameters, float(np.interp(found.misfit, TRUSTED_MISFITS, (1, 0))), rng),
        variants=tuple(map(model.habits, variants)),
        elasticity=elasticity,
        misfit=found.misfit,
        open_questions=_open_questions(names, found),
        cleaning=tuple(filter(None, map(model.cleaning, (parameters, *variants)))),
    )


def _repeats(steps: int, times: int) -> int:
    return min(times * int(np.clip(round(SIMULATED_STEPS / steps), *REPEATS)), MOST_REPEATS)


def _variants(model: PoolModel, names: list[str], found: Estimate) -> tuple[tuple[PoolParameters, ...], float]:
    """Errors of the fit matter as they move the sojourn, at today's load and at a heavier one."""
    learned = np.array([DECLARED[name]["shapes_service"] for name in names])
    work = names.index("work")

    def log_sojourns(values: Floats) -> Floats:
        usual = _named(names, values)
        runs = map(model.simulate, (usual, replace(usual, work=usual.work + HEAVIER)))
        return np.log([model.mean_sojourn(run) + 1e-9 for run in runs])

    slopes = found.slopes(log_sojourns)
    elasticity = max(float(slopes[0, work]), 1.0)
    leavers = np.isnan(model.replay.visits.observed.start).sum()
    patience_error = 1 / np.sqrt(max(leavers, 1))
    variants = []
    for error, sign in zip(POOL_SIGNS @ found.directions(slopes), MINUTES_SIGNS, strict=True):
        values = np.where(learned, found.values, found.moved(error))
        # The work stands in for what a bound has stopped, and for what only another policy could do.
        values[work] += slopes[0] @ (found.values + error - values) / elasticity
        values[work] = np.clip(values[work], found.values[work] - MOST_WORK_ERROR, found.values[work] + MOST_WORK_ERROR)
        parameters = _named(names, values)
        # Patience hardly moves the sojourn, so those directions leave out what it does to the share who leave.
        variants.append(replace(parameters, patience=parameters.patience - sign * patience_error))
    return tuple(variants), elasticity


def _named(names: list[str], values: Floats) -> PoolParameters:
    return PoolParameters(**dict(zip(names, values.tolist(), strict=True)))


def _open_questions(names: list[str], found: Estimate) -> tuple[str, ...]:
    spreads = np.array([parameter.spread for parameter in found.parameters])
    is_open = np.sqrt(np.diag(found.covariance)) > OPEN_SHARE * spreads
    questions = (DECLARED[name]["question"] for name, unknown in zip(names, is_open, strict=True) if unknown)
    return tuple(filter(None, questions))
