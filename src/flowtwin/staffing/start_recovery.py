"""Studies staff whose work is stamped when it begins."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from flowtwin.arrays import Flags, Floats
from flowtwin.clock import DAY, HOUR
from flowtwin.staffing.calibration import calibrate_pool
from flowtwin.staffing.check import unstaffed_starts
from flowtwin.staffing.discipline import learn_discipline
from flowtwin.staffing.patience import PATIENT
from flowtwin.staffing.pool_steps import QUIET_SHARE, PoolSteps, StaffedPool
from flowtwin.staffing.queues import HiddenWork
from flowtwin.staffing.quiet_times import as_if_quiet
from flowtwin.staffing.recovered_pool import RecoveredPool
from flowtwin.staffing.start_model import FIRST_LOAD, USUAL_CONTRAST, StartModel, crowd_met
from flowtwin.staffing.timeline import Timeline

MOST_QUEUE = 4.0  # for each server
ALIKE_HOURS = 2
CROWD_FACTORS = (0.7, 3.0)


def recover_from_starts(timeline: Timeline, pool: StaffedPool) -> RecoveredPool:
    rng = np.random.default_rng(0)
    log = timeline.log
    steps = timeline.steps(pool)
    steps = replace(steps, recorded_start=np.full(len(steps), np.nan))
    is_start = np.isin(pool.activities, log.options.starts)
    starting = is_start[steps.activity]
    main = np.bincount(steps.activity[starting]).argmax()
    start = np.where(starting, steps.done, steps.ready)
    period = np.array([steps.ready[0], steps.done.max() + 1])
    busy = float(FIRST_LOAD * steps.shifts.mean_between(period)[0] * np.ptp(period) / starting.sum())
    steps = timeline.without_later_leavers(steps, start[starting], start[starting] + busy, pool.servers.groups[-1])

    # A later contact ranks as the first does, and has a length in proportion to it, until calibration tells more.
    discipline = learn_discipline(steps, start, rng)
    discipline = replace(discipline, credit=np.where(is_start[:, None], discipline.credit, discipline.credit[main]))
    to_next = np.log1p(np.append(log.done - log.previous_done, 0)[steps.rows + 1])
    slopes = steps.class_coefficients(to_next - to_next[starting].mean(), starting)
    slopes = np.where(is_start[:, None], slopes, slopes[main])
    activity, features = steps.everyones()
    class_mean = np.exp(USUAL_CONTRAST * np.einsum("sf,sf->s", slopes[activity], features))

    # Some minutes may pass before a step starts, even with staff free.
    crowd = crowd_met(steps.ready, steps.done, starting, busy, steps.servers)
    quiet = float(np.quantile(crowd[starting], QUIET_SHARE))
    leads = as_if_quiet(steps, starting & (crowd <= quiet), rng)
    minutes = np.where(starting, leads, _unqueued(steps, starting, start))
    if (apart := _after_another_stamp(steps, starting)).any():
        is_quiet = crowd <= np.quantile(crowd[apart], QUIET_SHARE)
        minutes = np.where(apart, as_if_quiet(steps, apart & is_quiet, rng), minutes)
    direct = timeline.direct_estimate(pool, steps, start, minutes, class_mean, 0.0, discipline, rng)
    contradictions = () if pool.roster.inferred else unstaffed_starts(pool.name, steps, starting, log.clock.wall)
    model_of = partial(StartModel, is_start=is_start, slopes=slopes, busy_minutes=busy, quiet=quiet)
    calibration = calibrate_pool(direct, model_of, timeline.since, rng)
    timeline.pass_on(steps, start)
    assert calibration.figures.work
    _hold_up_next_steps(timeline, steps, starting, calibration.figures.work, rng)
    return RecoveredPool(direct, calibration, "stamped", tuple(contradictions))


def _after_another_stamp(steps: PoolSteps, starting: Flags) -> Flags:
    """The later contacts that usually follow some other stamp, such as a result's. Their time may be mostly waiting."""
    follows_a_start = pd.Series(np.isin(steps.rows - 1, steps.rows[starting]))
    return ~starting & (follows_a_start.groupby(steps.activity).transform("mean").to_numpy() < 0.5)


def _unqueued(steps: PoolSteps, starting: Flags, start: Floats) -> Floats:
    """The sojourns of later contacts, without what they gain from the queue that the patient left behind."""
    sojourn = steps.done - steps.ready
    later = ~starting
    if not later.any():
        return sojourn
    queue = np.minimum(steps.queue_at(start), MOST_QUEUE)
    # Tests may be slow at the busy hours for reasons of their own.
    table = pd.DataFrame({"queue": queue, "excess": sojourn - steps.class_means(sojourn, later)})[later]
    table -= table.groupby(steps.ready[later] % DAY // (ALIKE_HOURS * HOUR)).transform("mean")
    slope = table["queue"] @ table["excess"] / max(table["queue"] @ table["queue"], 1e-9)
    return sojourn / np.clip(1 + slope * queue / max(sojourn[later].mean(), 1e-9), *CROWD_FACTORS)


def _hold_up_next_steps(
    timeline: Timeline, steps: PoolSteps, starting: Flags, work: HiddenWork, rng: np.random.Generator
) -> None:
    """A patient comes to another pool only once this work is over."""
    log = timeline.log
    minutes = work.draw(steps.activity, timeline.features, steps.case, rng.random(len(steps)))
    over = np.full(len(log.done) + 1, -np.inf)
    over[steps.rows[starting]] = (steps.done + minutes)[starting]
    queues = log.is_any(timeline.served_later) | (timeline.wanted != PATIENT)
    timeline.ready[queues] = np.maximum(timeline.ready, np.minimum(over[log.awaited], log.done))[queues]
