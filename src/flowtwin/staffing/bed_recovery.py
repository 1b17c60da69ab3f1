"""Studies a pool whose servers patients keep, as they do beds."""

from dataclasses import replace

import numpy as np

from flowtwin.arrays import Flags, Floats, Ints
from flowtwin.selection import meets_any
from flowtwin.staffing.bed_model import BedModel
from flowtwin.staffing.beyond_count import corridor_of, taken_at_once
from flowtwin.staffing.calibration import PoolCalibration, calibrate_pool
from flowtwin.staffing.check import idle_beds, unstaffed_starts
from flowtwin.staffing.direct_estimate import DirectEstimate, Holds
from flowtwin.staffing.discipline import learn_discipline
from flowtwin.staffing.holds import first_in_hold, takings
from flowtwin.staffing.parameters import PoolParameters
from flowtwin.staffing.pool_model import PoolFigures, habits_of
from flowtwin.staffing.pool_steps import JUST_BEFORE, QUIET_SHARE, PoolSteps, StaffedPool
from flowtwin.staffing.quiet_times import as_if_quiet
from flowtwin.staffing.recovered_pool import RecoveredPool
from flowtwin.staffing.timeline import Timeline
from flowtwin.staffing.unstamped_beds import first_cleaning, left_from_beds, swept_beds, waiting_to_go
from flowtwin.state.occupancy import present_at
from flowtwin.variation import VARIANTS

USUAL_CLEANING = 0.06  # of the time for which a bed is kept
QUIET_OCCUPANCY = 0.6
PROMPT_LEVEL = 0.95  # A step that is no longer than this share of the quiet ones has not waited.


def recover_beds(timeline: Timeline, pool: StaffedPool, cleaning: float | None) -> RecoveredPool:
    """`cleaning` is as given, or as an earlier study found it."""
    rng = np.random.default_rng(0)
    log = timeline.log
    taking, last_row = takings(log, pool.roster)
    stamped = log.is_any(timeline.served_later)[taking].mean() < 0.5
    if cleaning is None:
        cleaning = USUAL_CLEANING * float((log.done[last_row] - log.done)[taking].mean())
        if not stamped:
            steps = timeline.steps(pool, taking)
            cleaning = first_cleaning(steps, waiting_to_go(log, last_row[steps.rows]), least=cleaning)
    study = _with_stamps if stamped else _without_stamps
    recovered = study(timeline, pool, taking, last_row, cleaning, rng)
    direct = recovered.direct
    timeline.pass_on(direct.steps, direct.start)
    steps = replace(
        direct.steps, servers=replace(direct.steps.servers, corridor=recovered.calibration.figures.corridor)
    )
    calibrated = recovered.calibration.habits.turnaround
    timeline.beds.append(replace(direct, steps=steps, turnaround=calibrated, patience=recovered.patience))
    return recovered


def _without_bed(timeline: Timeline, pool: StaffedPool, taking: Flags, last_row: Ints) -> PoolSteps:
    """The steps that take a bed. Someone who had one when they gave up was waiting for something else."""
    steps = timeline.steps(pool, taking)
    had_one = np.isin(last_row[steps.abandoned.rows], last_row[steps.rows])
    return replace(steps, abandoned=steps.abandoned.at(~had_one))


def _with_stamps(
    timeline: Timeline, pool: StaffedPool, taking: Flags, last_row: Ints, cleaning: float, rng: np.random.Generator
) -> RecoveredPool:
    log = timeline.log
    steps = _without_bed(timeline, pool, taking, last_row)
    given_back = log.done[last_row[steps.rows]]
    minutes, start = _way_to_bed(steps, given_back, rng)
    classes = taken_at_once(steps, start, log.attributes, timeline.attributes)
    at_once = meets_any(classes, log.attributes)
    corridor = corridor_of(steps, start, given_back, ~at_once[steps.case])
    apart = False
    if corridor and classes:
        others = _without_bed(timeline, pool, taking & ~at_once[log.case], last_row)
        kept = ~at_once[steps.case]
        without_them = corridor_of(others, start[kept], given_back[kept], kept[kept])
        if apart := len(without_them) < len(corridor):
            steps, minutes, start, given_back = others, minutes[kept], start[kept], given_back[kept]
            corridor = without_them
    steps = replace(steps, servers=replace(steps.servers, corridor=corridor))
    holds = Holds(last_row[steps.rows], *waiting_to_go(log, last_row[steps.rows]), at_once, stamped=True)
    direct = _direct(timeline, pool, steps, start, minutes, holds, cleaning, rng)
    calibration = calibrate_pool(direct, BedModel, timeline.since, rng)
    contradictions = idle_beds(
        pool, calibration.habits.turnaround.minutes, calibration.figures.service_mean, len(steps)
    )
    contradictions += unstaffed_starts(pool.name, steps, ~at_once[steps.case], log.clock.wall)
    return RecoveredPool(direct, calibration, "stamped", tuple(contradictions), classes, apart)


def _way_to_bed(steps: PoolSteps, given_back: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """The minutes from being given a bed to the stamp, and when each was given one."""
    if steps.has_starts:
        start = np.clip(np.fmin(steps.recorded_start, steps.done), steps.ready, None)
        return steps.done - start, start
    occupancy = present_at(steps.ready - JUST_BEFORE, steps.ready, given_back)
    occupancy = occupancy / np.maximum(steps.servers.groups[-1].at(steps.ready), JUST_BEFORE)
    quiet = occupancy <= max(QUIET_OCCUPANCY, np.quantile(occupancy, QUIET_SHARE))
    minutes = as_if_quiet(steps, quiet, rng)
    sojourn = steps.done - steps.ready
    waited = ~quiet & (sojourn > np.quantile(sojourn[quiet], PROMPT_LEVEL))
    return minutes, np.where(waited, np.maximum(steps.done - minutes, steps.ready), steps.ready)


def _without_stamps(
    timeline: Timeline, pool: StaffedPool, taking: Flags, last_row: Ints, cleaning: float, rng: np.random.Generator
) -> RecoveredPool:
    """The cleaning is calibrated with the staff who come next."""
    log = timeline.log

    def swept(steps: PoolSteps) -> tuple[Floats, Floats]:
        given_back = log.done[last_row[steps.rows]]
        return swept_beds(steps, given_back, cleaning), given_back

    steps = _without_bed(timeline, pool, taking, last_row)
    corridor = corridor_of(steps, *swept(steps), np.ones(len(steps), dtype=bool))
    pool = replace(pool, servers=replace(pool.servers, corridor=corridor))
    steps = replace(steps, servers=pool.servers)
    start, given_back = swept(steps)
    from_bed = left_from_beds(steps, start, given_back + cleaning, rng)
    gave_up = steps.abandoned.at(~from_bed)
    left_from_bed = np.isin(np.arange(len(taking)), steps.abandoned.rows[from_bed])

    steps = replace(timeline.steps(pool, first_in_hold(taking | left_from_bed, last_row)), abandoned=gave_up)
    start, given_back = swept(steps)
    steps = replace(steps, done=start, recorded_start=np.full(len(steps), np.nan))
    nobody = np.zeros(len(log.cases), dtype=bool)
    holds = Holds(last_row[steps.rows], *waiting_to_go(log, last_row[steps.rows]), nobody, stamped=False)
    direct = _direct(timeline, pool, steps, start, np.zeros(len(steps)), holds, cleaning, rng)
    habits = habits_of(PoolParameters(), 1.0, cleaning)
    means = float((start - steps.ready).mean()), float((given_back - start).mean())
    figures = PoolFigures((log.done - timeline.ready)[steps.rows], *means, direct.credit, corridor=corridor)
    return RecoveredPool(direct, PoolCalibration(habits, figures, (habits,) * VARIANTS, 1.0, 0.0), "recovered")


def _direct(
    timeline: Timeline,
    pool: StaffedPool,
    steps: PoolSteps,
    start: Floats,
    minutes: Floats,
    holds: Holds,
    cleaning: float,
    rng: np.random.Generator,
) -> DirectEstimate:
    """Its classes go by how long they keep a bed."""
    kept = holds.given_back - start
    activity, features = steps.everyones()
    class_mean = np.einsum("sf,sf->s", steps.class_coefficients(kept)[activity], features).clip(min=JUST_BEFORE)
    discipline = learn_discipline(steps, start, rng)
    direct = timeline.direct_estimate(pool, steps, start, minutes, class_mean, cleaning, discipline, rng)
    return replace(direct, holds=holds)
