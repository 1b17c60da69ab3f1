"""Studies staff whose steps are stamped when they are completed."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from flowtwin.arrays import Flags
from flowtwin.errors import InputError
from flowtwin.staffing.calibration import calibrate_pool
from flowtwin.staffing.check import Contradiction, check_pool
from flowtwin.staffing.completion_model import CompletionModel
from flowtwin.staffing.discipline import learn_discipline
from flowtwin.staffing.pool_steps import PoolSteps, StaffedPool
from flowtwin.staffing.recovered_pool import RecoveredPool
from flowtwin.staffing.refinement import refine
from flowtwin.staffing.service_times import ServiceTimes
from flowtwin.staffing.timeline import Timeline
from flowtwin.staffing.turnaround import first_turnaround
from flowtwin.state.attributes import learn_attributes

MOST_DOUBTED_SHARE = 0.5  # of a pool's steps. With more, those left are too few to estimate from on their own.


def recover_from_completions(timeline: Timeline, pool: StaffedPool) -> RecoveredPool:
    rng = np.random.default_rng(0)
    checked = _checked(timeline, pool)
    steps = replace(timeline.steps(pool), trusted=checked.trusted)
    start = steps.starts(checked.turnaround)
    steps = timeline.without_later_leavers(steps, start, steps.done + checked.turnaround, pool.servers.groups[-1])
    start, discipline = (start, learn_discipline(steps, start, rng)) if steps.has_starts else refine(steps, start, rng)
    service = steps.done - start
    times = ServiceTimes.learn(steps, service)
    class_mean = times.class_means(*steps.everyones())
    direct = timeline.direct_estimate(pool, steps, start, service, class_mean, checked.turnaround, discipline, rng)
    calibration = calibrate_pool(direct, partial(CompletionModel, service_times=times), timeline.since, rng)
    timeline.pass_on(steps, start)
    return RecoveredPool(direct, calibration, "recorded" if steps.has_starts else "recovered", checked.contradictions)


@dataclass(frozen=True)
class _CheckedPool:
    """A pool's first turnaround, where the log contradicts its roster, and the steps of all other times."""

    turnaround: float
    contradictions: tuple[Contradiction, ...]
    trusted: Flags


def _checked(timeline: Timeline, pool: StaffedPool) -> _CheckedPool:
    """It reads the attributes in its own way, so that it finds the same whoever asks."""
    log = timeline.log
    steps = replace(timeline, attributes=learn_attributes(log.attributes)).steps(pool)
    turnaround = _turnaround(pool, steps, timeline.source)
    if pool.roster.inferred:
        return _CheckedPool(turnaround, (), steps.trusted)
    contradictions, doubted = check_pool(pool.name, steps, turnaround, log.clock.wall, timeline.source)
    if contradictions and doubted.mean() < MOST_DOUBTED_SHARE:
        steps = replace(steps, trusted=~doubted)
        turnaround = _turnaround(pool, steps, timeline.source)
    return _CheckedPool(turnaround, tuple(contradictions), steps.trusted)


def _turnaround(pool: StaffedPool, steps: PoolSteps, source: str) -> float:
    turnaround = first_turnaround(steps) if pool.roster.turnaround is None else pool.roster.turnaround
    if turnaround < np.inf:
        return turnaround
    if pool.roster.inferred:
        return 0.0
    raise InputError(
        f'{source}: the log contradicts this roster throughout. Cases waited for "{pool.name}" at all hours while '
        "most of its rostered staff were free. If a stamp marks the start of their work, give it to --starts. "
        'If cases wait for a bed first, the roster needs the beds, with "held_until". Otherwise count only those who '
        "do these activities, or take the pool out."
    )
