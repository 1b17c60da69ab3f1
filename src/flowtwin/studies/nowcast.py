"""Who is in the department now, and at what step, judged from the log up to now and nothing later.

A live log names a step only when it is over, and does not say that a case has ended. So each case's next step, or its
end, is drawn from what the policy expected, weighted by the chance that such a step would have lasted until now.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from flowtwin.arrays import Floats, Ints
from flowtwin.clock import DAY
from flowtwin.logs.eventlog import EventLog
from flowtwin.policies import Observation
from flowtwin.policies.replay import level_of
from flowtwin.simulation.model import Model
from flowtwin.state.steps import UNKNOWN, Steps, activity_numbers, encode
from flowtwin.studies.live_queues import LiveQueues
from flowtwin.twin.lessons import sojourns

LEAST_LOOK_BACK = 4 * DAY
LOOK_BACK_STAYS = 4
NEGLIGIBLE = 1e-3
LEAST_SURVIVAL = 1e-4  # Being overdue for every step does not make a case vanish that the policy is sure goes on.


@dataclass(frozen=True)
class Outlook:
    """What each case of `log` in `cases` may be doing. The arrays are (cases, activities), then more axes.

    `chances` has a last column for having ended. `spent` are the minutes that each step would have had by now, and
    `reached` their level among its `quantiles`.
    """

    log: EventLog
    cases: Ints
    history: Steps
    chances: Floats
    spent: Floats
    reached: Floats
    quantiles: Floats
    routes: Floats
    memory: Floats
    queues: LiveQueues


def outlook(model: Model, log: EventLog, now: float) -> Outlook:
    """`now` is an instant. Nothing later is read, and neither are the log's marks of which cases are finished."""
    workings, size = model.workings, len(model.activities)
    log = _recent(model, log, now)
    queues = LiveQueues.of(workings, log, now)
    minutes = np.where(np.isnan(queues.start), sojourns(log, workings.opening), log.done - queues.start)
    ended = _with_next_step(model, log, minutes, np.ones(len(log.cases), dtype=bool))[2][:, size] > 0.5
    ended |= np.isin(np.arange(len(log.cases)), log.case[queues.gave_up])
    history, memory, expected = _with_next_step(model, log, minutes, ended)
    expected[log.case[queues.gave_up]] = np.eye(size + 1)[size]
    cases = np.flatnonzero(expected[:, size] < 1 - NEGLIGIBLE)
    entry, shape = history.bounds[1:][cases] - 1, (len(cases), size)
    # Every case tries every activity, each with its own copy of the case's memory.
    activity, rows = np.tile(np.arange(size), len(cases)), np.repeat(entry, size)
    tried = np.repeat(memory[cases], size, axis=0)
    routes, quantiles = _predict(model, activity, history.features[rows], np.arange(len(rows)), tried)
    began = queues.latest_starts(log, cases)
    spent = np.where(np.isnan(began), _since_last_event(model, log, cases, now)[:, None], now - began)
    reached = level_of(model.policy.levels, quantiles, spent.ravel(), np.ones(len(rows))).reshape(shape)
    survival = np.where(np.isnan(began) | (spent > 0), 1 - reached, 1.0)
    overdue = LEAST_SURVIVAL * (now - log.departure[cases] < workings.experience.long_stay_minutes)[:, None]
    weights = expected[cases] * np.column_stack(
        [np.maximum(survival, overdue * (quantiles[:, -1] > 0).reshape(shape)), np.ones(len(cases))]
    )
    weights[:, size] = np.where(expected[cases, size] > NEGLIGIBLE, weights[:, size], 1e-12)
    quantiles, routes, tried = (each.reshape(*shape, each.shape[1]) for each in (quantiles, routes, tried))
    return Outlook(
        log,
        cases,
        history,
        weights / weights.sum(axis=1, keepdims=True),
        spent,
        reached,
        quantiles,
        routes,
        tried,
        queues,
    )


def _recent(model: Model, log: EventLog, now: float) -> EventLog:
    """The cases that may matter, without the events that the twin has no name for."""
    log = log.until(now)
    known = activity_numbers(log, model.activities) != UNKNOWN
    look_back = max(LEAST_LOOK_BACK, LOOK_BACK_STAYS * model.workings.experience.long_stay_minutes)
    keep = (log.departure > now - look_back) & (np.bincount(log.case[known], minlength=len(log.cases)) > 0)
    return replace(log, events=log.events[known].reset_index(drop=True)).select(keep)


def _with_next_step(model: Model, log: EventLog, minutes: Floats, ended: np.ndarray) -> tuple[Steps, Floats, Floats]:
    """The steps with one more for each case, which is entered at its last event; its memory; and what comes next."""
    last = log.bounds[1:] - 1
    extra = log.events.iloc[last]
    order = np.argsort(np.append(log.case, extra["case"]), kind="stable")
    # The extra step of a case that has not ended lasts beyond every moment at which features are read.
    extra = extra.assign(done=np.where(ended, log.departure, log.done.max() + 1))
    longer = replace(
        log,
        events=pd.concat([log.events, extra]).iloc[order].reset_index(drop=True),
        cases=log.cases.assign(finished=True),
    )
    steps = encode(longer, model.workings.encoder, np.append(minutes, np.zeros(len(last)))[order])
    memory = np.zeros((len(log.cases), model.policy.memory_size), dtype=np.float32)
    expected, final = np.empty((len(log.cases), len(model.activities) + 1)), steps.bounds[1:] - 1
    for rows in steps.by_position(np.arange(len(log.cases))):
        rows = rows[rows != final[steps.case[rows]]]
        if len(rows):
            expected[steps.case[rows]] = _predict(
                model, steps.activity[rows], steps.features[rows], steps.case[rows], memory
            )[0]
    return steps, memory, expected


def _predict(model: Model, activity: Ints, features: Floats, slot: Ints, memory: Floats) -> tuple[Floats, Floats]:
    calibration = model.workings.calibration
    if not len(activity):
        return np.empty((0, len(calibration.minutes_factor))), np.empty((0, len(model.policy.levels)))
    seeds = np.random.default_rng(0).integers(2**62, size=len(activity))
    routes, quantiles = model.policy.predict(Observation(activity, features, slot, seeds), memory)
    routes = routes * calibration.route_weights[activity] + 1e-300
    return routes / routes.sum(axis=1, keepdims=True), quantiles * calibration.minutes_factor[activity, None]


def _since_last_event(model: Model, log: EventLog, cases: Ints, now: float) -> Floats:
    last, opening = log.departure[cases], model.workings.opening
    return (
        now - last
        if opening is None
        else opening.between(log.clock.wall(last), log.clock.wall(np.full(len(last), now)))
    )
