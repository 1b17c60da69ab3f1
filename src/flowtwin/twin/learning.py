"""From training data to a model: the policy, what its predictions miss, and the check of the whole."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from flowtwin.arrays import Ints
from flowtwin.errors import SimulationError
from flowtwin.logs.eventlog import EventLog
from flowtwin.policies.protocol import Learner, Policy
from flowtwin.policies.replay import check_prediction, level_of, replay
from flowtwin.progress import Progress
from flowtwin.simulation.corrections import Corrections
from flowtwin.simulation.execution import Workers
from flowtwin.simulation.model import Model, ObservedRange
from flowtwin.simulation.pace import Pace
from flowtwin.simulation.recording import Recording
from flowtwin.staffing.roster import Roster
from flowtwin.state.attributes import attribute_features
from flowtwin.state.occupancy import present_at
from flowtwin.state.steps import Steps
from flowtwin.twin.free_run import run_free
from flowtwin.twin.mismatches import Mismatch, merged, pool_mismatches, step_mismatches
from flowtwin.twin.stabilising import TASK, stabilised
from flowtwin.twin.training_data import RECENT, TrainingData
from flowtwin.twin.uncertainty import fitted_variants

CENSUS_READINGS = 20_001  # evenly over the log
HIGH_QUANTILE = 0.99


def train(
    training: Steps, validation: Steps, learner: Learner, seed: int, progress: Progress, start: Policy | None = None
) -> Policy:
    with threadpool_limits(1):
        return learner.fit(training, validation, seed, progress, start)


@dataclass(frozen=True)
class BuiltModel:
    """A model, and how it did on the arrivals that it learned from. `stay_ratio` is its mean stay over the log's."""

    model: Model
    stay_ratio: float
    mismatches: tuple[Mismatch, ...]


def build_model(
    data: TrainingData,
    roster: Roster | None,
    policy: Policy,
    *,
    seed: int,
    workers: Workers,
    progress: Progress,
    held_out: Sequence[Mismatch] = (),
) -> BuiltModel:
    """Assemble a model around a trained policy, check it against its log, and give it its variants.

    Those also allow for what an earlier model failed to match in the `held_out` cases.
    """
    free = partial(run_free, data=data, seed=seed, workers=workers)
    with threadpool_limits(1):
        progress(TASK, 0, 1)
        model = assemble(data, roster, policy, seed)
        run = free(model)
        if not model.staffing:
            model, run = stabilised(model, run, data.steps.features, free, progress)
    if run.exploded:
        raise SimulationError(
            f"The twin of {data.log.source} is not stable: on the log's own arrivals, its queues explode. "
            "If it has a roster, that has too few staff for the work in the log: check it with `flowtwin inspect`."
        )
    progress(TASK, 1, 1, f"mean stay {run.stay_ratio - 1:+.1%}")
    of_pools = pool_mismatches(model, run.steps, data.study.pools if data.study else {})
    mismatches = merged(replace(each, learned=True) for each in (*step_mismatches(model, run.steps), *of_pools))
    variants = fitted_variants(model, data, run.steps, [*mismatches, *held_out])
    return BuiltModel(replace(model, variants=variants), run.stay_ratio, mismatches)


def assemble(data: TrainingData, roster: Roster | None, policy: Policy, seed: int) -> Model:
    """Put a trained policy to work in the department that the data describe, with the roster's servers on duty."""
    activities = data.encoder.activities
    staffing = None
    abandoning: tuple[str, ...] = ()
    pools = {}
    if data.study and roster:
        staffing = data.study.staffing(roster).limited_to(activities)
        abandoning = data.study.abandoning
        pools = {queue.name: staffing.timed_by(queue, data.log.options.starts) for queue in staffing.queues}
    groups = _pace_groups(activities, pools.values())
    corrections, pace = _learn_from_residuals(
        policy, data.steps, abandoning, groups, seed, rostered=staffing is not None
    )
    for pool_name, pool in data.study.recovered.items() if data.study else ():
        served = [activities.index(name) for name in pools[pool_name]]
        pace = pace.set_for(served, pool.calibration.habits.pace_share, pool.calibration.habits.pace_hours)
    whole = data.log.select(data.part & data.log.whole)
    features = attribute_features(data.encoder.attributes, whole.attributes)
    return Model(
        options=data.log.options,
        encoder=data.encoder,
        arrivals=data.arrivals,
        corrections=corrections,
        pace=pace,
        timetable=data.timetable,
        staffing=staffing,
        observed=_observed_range(whole),
        recording=Recording.learn(whole, features),
        policy=policy,
    )


def _learn_from_residuals(
    policy: Policy, steps: Steps, abandoning: tuple[str, ...], pace_groups: Ints, seed: int, rostered: bool
) -> tuple[Corrections, Pace]:
    """What the policy's predictions miss: the totals of the log, and slow and fast shifts."""
    prediction = replay(policy, steps, seed)
    check_prediction(prediction)
    barred = np.isin(steps.activities, abandoning)
    corrections = Corrections.learn(steps, prediction, policy.levels, barred)
    routes, quantiles = corrections.applied(steps.activity, prediction)
    timed = ~np.isnan(steps.minutes)
    known = steps.select(timed)
    uniform = np.random.default_rng(seed).random(timed.sum())
    level = level_of(policy.levels, quantiles[timed], known.minutes, uniform)
    # Weeks that no longer count would read as one long slow or fast shift.
    recent = known.weight >= RECENT * known.weight.max()
    pace = Pace.learn(pace_groups, known.activity[recent], known.wall[recent], level[recent])
    corrections = corrections.linked(known, routes[timed], level)
    if rostered:  # Its minutes are calibrated already, and hold no waits.
        return corrections, pace
    corrections = corrections.by_time_so_far(known, routes[timed], level)
    return corrections.recalibrated(known, policy.levels, quantiles[timed], np.where(recent, level, np.nan)), pace


def _pace_groups(activities: tuple[str, ...], pools: Iterable[tuple[str, ...]]) -> Ints:
    """The activities of one pool share its pace. Each other one has its own."""
    group = np.arange(len(activities) + 1)
    for served in pools:
        members = [activities.index(name) for name in served]
        group[members] = min(members, default=0)
    return np.unique(group, return_inverse=True)[1]


def _observed_range(log: EventLog) -> ObservedRange:
    times = np.linspace(log.arrival[0], log.arrival[-1], CENSUS_READINGS)
    census = present_at(times, log.arrival, log.departure)
    return ObservedRange(
        longest_trace=int(np.diff(log.bounds).max()),
        long_stay_minutes=float(np.quantile(log.departure - log.arrival, HIGH_QUANTILE)),
        census_mean=float(census.mean()),
        census_high=float(np.quantile(census, HIGH_QUANTILE)),
        census_peak=int(census.max()),
    )
