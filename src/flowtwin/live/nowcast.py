"""Who is in the department now, and at what step.

A live log names a step only when it is over, and does not say that a case has ended. So each case's next step, or its
end, is drawn from what the policy expected, weighted by the chance that such a step would have lasted until now.
"""

from dataclasses import dataclass, replace

import numpy as np

from flowtwin.arrays import Flags, Floats, Ints
from flowtwin.arrivals import LOOK_BACK
from flowtwin.live.current_queues import LiveQueues
from flowtwin.live.histories import Histories, predict, replay_histories
from flowtwin.logs.eventlog import EventLog
from flowtwin.policies.replay import level_of
from flowtwin.simulation.model import Model
from flowtwin.state.steps import UNKNOWN, activity_numbers

FEW_CASES = 5
LOOK_BACK_STAYS = 4  # A case that has been silent for so many long stays has gone.
NEGLIGIBLE = 1e-3  # a chance
LEAST_END_CHANCE = 1e-12  # A case for which no step is possible has ended.
LEAST_SURVIVAL = 1e-4  # Being overdue for every step does not make a case vanish that the policy is sure goes on.


@dataclass(frozen=True)
class PossibleSteps:
    """Each step that each case may be in. The arrays are (cases, activities), then more axes.

    `spent` are the minutes that the step would have had by now. The rest is what the policy makes of it.
    """

    spent: Floats
    quantiles: Floats
    routes: Floats
    memory: Floats


@dataclass(frozen=True)
class Nowcast:
    """The `cases` of the recent `log` that may be present. `chances` are of their `options`, and last of the end."""

    log: EventLog
    histories: Histories
    queues: LiveQueues
    cases: Ints
    options: PossibleSteps
    chances: Floats

    @property
    def wall(self) -> float:
        """Now, on the clock."""
        return float(self.log.clock.wall(np.array([self.queues.now]))[0])

    @property
    def staying(self) -> Flags:
        """Which cases of the log are more likely present than not."""
        present = 1 - self.chances[:, -1]
        return np.bincount(self.cases, present, len(self.log.cases)) > 0.5

    @property
    def complete_since(self) -> float:
        """From when, on the clock, the log holds every case. An export may hold only those still present.

        A case that has gone is in it, and so then are all that came later. It takes a few, as some only seem gone.
        """
        gone = np.sort(self.log.clock.wall(self.log.departure[~self.staying]))
        return min(float(gone[FEW_CASES]), self.wall) if len(gone) > FEW_CASES else self.wall


def nowcast(model: Model, log: EventLog, now: float) -> Nowcast:
    """`log` ends at the instant `now`. Its marks of which cases are finished are not read."""
    log = _recent(model, log)
    timetable = model.timetable
    queues = LiveQueues.of(model, log, now)
    service = log.done - queues.start
    minutes = np.where(np.isnan(service), timetable.sojourns(log), service)
    histories = replay_histories(model, log, minutes, np.bincount(log.case, queues.gave_up) > 0)
    cases = np.flatnonzero(histories.routes[:, -1] < 1 - NEGLIGIBLE)
    began = queues.latest_starts(log, cases)
    wall = log.clock.wall(np.array([now]))
    entered = wall - (now - log.departure[cases])  # as the clock would have read, had it not been changed since
    waited = np.column_stack([timetable.between(name, entered, wall) for name in model.activities])
    options = _options(model, histories, cases, np.where(np.isnan(began), waited, now - began))
    lately = now - log.departure[cases] < model.observed.long_stay_minutes
    lasting = _lasting(model, options, lately)
    lasting[began == now] = 1.0  # It may still be waiting for a server.
    expected = histories.routes[cases]
    going_on = expected[:, :-1] * lasting
    ending = expected[:, -1]
    ending = np.where(ending > NEGLIGIBLE, ending, LEAST_END_CHANCE)
    weights = np.column_stack([going_on, ending])
    return Nowcast(
        log=log,
        histories=histories,
        queues=queues,
        cases=cases,
        options=options,
        chances=weights / weights.sum(axis=1, keepdims=True),
    )


def _recent(model: Model, log: EventLog) -> EventLog:
    """The cases that may matter, without the events that the twin has no name for."""
    known = activity_numbers(log, model.activities) != UNKNOWN
    look_back = max(LOOK_BACK, LOOK_BACK_STAYS * model.observed.long_stay_minutes)
    recent = log.departure > log.done[known].max() - look_back
    keep = recent & (np.bincount(log.case, known) > 0)
    return replace(log, events=log.events[known].reset_index(drop=True)).select(keep)


def _options(model: Model, histories: Histories, cases: Ints, spent: Floats) -> PossibleSteps:
    """Every case tries every activity, each with its own copy of the case's memory."""
    size = len(model.activities)
    features = histories.steps.features[histories.under_way[cases]]
    features = np.repeat(features, size, axis=0)
    memory = np.repeat(histories.memory[cases], size, axis=0)
    activity = np.tile(np.arange(size), len(cases))
    before = np.repeat(histories.minutes_so_far[cases], size)
    routes, quantiles = predict(model, activity, features, before, np.arange(spent.size), memory)

    def by_case(rows: Floats) -> Floats:
        return rows.reshape(*spent.shape, rows.shape[1])

    return PossibleSteps(spent, by_case(quantiles), by_case(routes), by_case(memory))


def _lasting(model: Model, options: PossibleSteps, lately: Flags) -> Floats:
    """The chance that each step would not be over yet."""
    quantiles = options.quantiles.reshape(-1, len(model.policy.levels))
    spent = options.spent.ravel()
    reached = level_of(model.policy.levels, quantiles, spent, np.ones(len(spent)))
    reached = reached.reshape(options.spent.shape)
    takes_time = options.quantiles[..., -1] > 0
    return np.maximum(1 - reached, LEAST_SURVIVAL * lately[:, None] * takes_time)
