"""From lessons to a model: the policy, and what its predictions leave to calibrate."""

import numpy as np
from threadpoolctl import threadpool_limits

from flowtwin.arrays import Ints
from flowtwin.errors import SimulationError
from flowtwin.logs.eventlog import EventLog
from flowtwin.policies.protocol import Learner, Policy
from flowtwin.policies.replay import check_prediction, level_of, replay
from flowtwin.progress import Progress, labelled
from flowtwin.simulation.calibration import Calibration
from flowtwin.simulation.execution import Workers
from flowtwin.simulation.model import Experience, Model, Workings
from flowtwin.simulation.pace import Pace
from flowtwin.simulation.recording import Recording
from flowtwin.staffing.queues import Staffing
from flowtwin.state.attributes import attribute_features
from flowtwin.state.occupancy import present_at
from flowtwin.twin.lessons import Lessons
from flowtwin.twin.settling import settle

RECENT = 0.25


def train(lessons: Lessons, learner: Learner, seed: int, progress: Progress, start: Policy | None = None) -> Policy:
    with threadpool_limits(1):
        return learner.fit(*lessons.split(), seed, progress, start)


def learn(
    lessons: Lessons,
    learner: Learner,
    seed: int,
    workers: Workers,
    progress: Progress,
    start: Policy | None = None,
    fitted: Policy | None = None,
) -> tuple[Model, float]:
    """Fit the policy, unless it is `fitted`, and settle the model. Also returns its mean stay over the log's."""
    with threadpool_limits(1):
        policy = fitted or train(lessons, learner, seed, progress, start)
        model, stay_ratio = settle(assemble(lessons, policy, seed), lessons, seed, workers, progress)
        if (unhurried := lessons.hurried_as(model.workings.staffing)) is not lessons:
            # The policy has taken hurried steps for quick hours and quick classes, and must unlearn that.
            lessons, again = unhurried, labelled(progress, "without hurry")
            policy = train(lessons, learner, seed, again, policy)
            model, stay_ratio = settle(assemble(lessons, policy, seed), lessons, seed, workers, again)
    if stay_ratio == np.inf:
        raise SimulationError(
            f"The twin of {lessons.log.source} is not stable: on the log's own arrivals, its queues explode. "
            "If it has a roster, that has too few staff for the work in the log: check it with `flowtwin inspect`."
        )
    return model, stay_ratio


def assemble(lessons: Lessons, policy: Policy, seed: int) -> Model:
    """Put a fitted policy to work in the department that the lessons describe."""
    steps, activities = lessons.steps, lessons.encoder.activities
    staffing = lessons.study.staffing.limited_to(activities) if lessons.study else None
    barred = np.isin(activities, lessons.study.abandoning if lessons.study else ())
    prediction = replay(policy, steps, seed)
    check_prediction(prediction)
    calibration = Calibration.learn(steps, prediction, policy.levels, barred)
    routes, quantiles = calibration.applied(steps.activity, prediction)
    timed = ~np.isnan(steps.minutes)
    known, chance = steps.select(timed), np.random.default_rng(seed).random(timed.sum())
    level = level_of(policy.levels, quantiles[timed], known.minutes, chance)
    calibration = calibration.linked(known, routes[timed], level)
    # Weeks that no longer count would read as one long slow or fast shift.
    recent = known.weight >= RECENT * known.weight.max()
    pace = Pace.learn(_pace_groups(activities, staffing), known.activity[recent], known.wall[recent], level[recent])
    log = lessons.log
    whole = log.select(lessons.part & log.whole)
    experience = _experience(whole)
    recording = Recording.learn(whole, attribute_features(lessons.encoder.attributes, whole.attributes))
    workings = Workings(
        log.options,
        lessons.encoder,
        lessons.arrivals,
        calibration,
        pace,
        lessons.timetable,
        staffing,
        experience,
        recording,
    )
    return Model(workings, policy)


def _pace_groups(activities: tuple[str, ...], staffing: Staffing | None) -> Ints:
    """The activities of one pool share its pace. Each other one has its own."""
    group = np.arange(len(activities) + 1)
    for queue in staffing.queues if staffing else ():
        members = [activities.index(name) for name in queue.roster.activities]
        group[members] = min(members, default=0)
    return np.unique(group, return_inverse=True)[1]


def _experience(log: EventLog) -> Experience:
    census = present_at(np.linspace(log.arrival[0], log.arrival[-1], 20_001), log.arrival, log.departure)
    return Experience(
        longest_trace=int(np.diff(log.bounds).max()),
        long_stay_minutes=float(np.quantile(log.departure - log.arrival, 0.99)),
        census_mean=float(census.mean()),
        census_high=float(np.quantile(census, 0.99)),
        census_peak=int(census.max()),
    )
