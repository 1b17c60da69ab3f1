"""From lessons to a model: the policy, and what its predictions leave to calibrate."""

import numpy as np
from threadpoolctl import threadpool_limits

from flowtwin.arrays import Ints
from flowtwin.errors import SimulationError
from flowtwin.logs.eventlog import EventLog
from flowtwin.policies.protocol import Learner, Policy
from flowtwin.policies.replay import check_prediction, level_of, replay
from flowtwin.progress import Progress, labelled
from flowtwin.simulation.corrections import Corrections
from flowtwin.simulation.execution import Workers
from flowtwin.simulation.model import Model, ObservedRange
from flowtwin.simulation.pace import Pace
from flowtwin.simulation.recording import Recording
from flowtwin.staffing.queues import Staffing
from flowtwin.state.attributes import attribute_features
from flowtwin.state.occupancy import present_at
from flowtwin.twin.calibration import calibrate
from flowtwin.twin.training_data import TrainingData

RECENT = 0.25


def train(data: TrainingData, learner: Learner, seed: int, progress: Progress, start: Policy | None = None) -> Policy:
    with threadpool_limits(1):
        return learner.fit(*data.split(), seed, progress, start)


def learn(
    data: TrainingData,
    learner: Learner,
    seed: int,
    workers: Workers,
    progress: Progress,
    start: Policy | None = None,
    fitted: Policy | None = None,
) -> tuple[Model, float]:
    """Fit the policy, unless it is `fitted`, and settle the model. Also returns its mean stay over the log's."""
    with threadpool_limits(1):
        policy = fitted or train(data, learner, seed, progress, start)
        model, stay_ratio = calibrate(assemble(data, policy, seed), data, seed, workers, progress)
        if (unhurried := data.hurried_as(model.staffing)) is not data:
            # The policy has taken hurried steps for quick hours and quick classes, and must unlearn that.
            data = unhurried
            again = labelled(progress, "without hurry")
            policy = train(data, learner, seed, again, policy)
            model, stay_ratio = calibrate(assemble(data, policy, seed), data, seed, workers, again)
    if stay_ratio == np.inf:
        raise SimulationError(
            f"The twin of {data.log.source} is not stable: on the log's own arrivals, its queues explode. "
            "If it has a roster, that has too few staff for the work in the log: check it with `flowtwin inspect`."
        )
    return model, stay_ratio


def assemble(data: TrainingData, policy: Policy, seed: int) -> Model:
    """Put a fitted policy to work in the department that the lessons describe."""
    steps = data.steps
    activities = data.encoder.activities
    staffing = data.study.staffing.limited_to(activities) if data.study else None
    barred = np.isin(activities, data.study.abandoning if data.study else ())
    prediction = replay(policy, steps, seed)
    check_prediction(prediction)
    corrections = Corrections.learn(steps, prediction, policy.levels, barred)
    routes, quantiles = corrections.applied(steps.activity, prediction)
    timed = ~np.isnan(steps.minutes)
    known = steps.select(timed)
    chance = np.random.default_rng(seed).random(timed.sum())
    level = level_of(policy.levels, quantiles[timed], known.minutes, chance)
    corrections = corrections.linked(known, routes[timed], level)
    # Weeks that no longer count would read as one long slow or fast shift.
    recent = known.weight >= RECENT * known.weight.max()
    pace = Pace.learn(_pace_groups(activities, staffing), known.activity[recent], known.wall[recent], level[recent])
    log = data.log
    whole = log.select(data.part & log.whole)
    observed = _observed_range(whole)
    recording = Recording.learn(whole, attribute_features(data.encoder.attributes, whole.attributes))
    return Model(
        log.options,
        data.encoder,
        data.arrivals,
        corrections,
        pace,
        data.timetable,
        staffing,
        observed,
        recording,
        policy,
    )


def _pace_groups(activities: tuple[str, ...], staffing: Staffing | None) -> Ints:
    """The activities of one pool share its pace. Each other one has its own."""
    group = np.arange(len(activities) + 1)
    for queue in staffing.queues if staffing else ():
        members = [activities.index(name) for name in queue.activities]
        group[members] = min(members, default=0)
    return np.unique(group, return_inverse=True)[1]


def _observed_range(log: EventLog) -> ObservedRange:
    census = present_at(np.linspace(log.arrival[0], log.arrival[-1], 20_001), log.arrival, log.departure)
    return ObservedRange(
        longest_trace=int(np.diff(log.bounds).max()),
        long_stay_minutes=float(np.quantile(log.departure - log.arrival, 0.99)),
        census_mean=float(census.mean()),
        census_high=float(np.quantile(census, 0.99)),
        census_peak=int(census.max()),
    )
