"""One draw of the department as it is now: each case's task, its place in the queue, and the time it has left."""

from typing import NamedTuple

import numpy as np

from flowtwin.arrays import Flags, Floats, Ints
from flowtwin.engine.queue_replay import serve
from flowtwin.engine.shifts import Shifts
from flowtwin.live.current_pace import LivePace
from flowtwin.live.current_queues import LivePool
from flowtwin.live.nowcast import Nowcast
from flowtwin.logs.times import ROUNDING_MINUTES
from flowtwin.policies.replay import level_of
from flowtwin.simulation.chance import interpolate
from flowtwin.simulation.model import Model
from flowtwin.simulation.snapshot import Snapshot
from flowtwin.state import features as column
from flowtwin.state.features import Entry


class _WorkSoFar(NamedTuple):
    """The minutes of work that each case's task has had, and which cases still wait for a server."""

    spent: Floats
    queueing: Flags


def draw_snapshot(model: Model, nowcast: Nowcast, pace: LivePace, rng: np.random.Generator) -> Snapshot:
    chosen = _choose(nowcast.chances, rng)
    rows = np.flatnonzero(chosen < len(model.activities))
    cases = nowcast.cases[rows]
    activity = chosen[rows]
    spent, queueing = _work_so_far(nowcast, cases, activity, nowcast.options.spent[rows, activity])
    paces, hazards = pace.draw(rng)
    hazard = hazards[model.pace.group[activity]]
    minutes, level = _durations(model, nowcast.options.quantiles[rows, activity], spent, hazard, rng)
    elapsed = nowcast.histories.minutes_so_far[cases] + minutes
    following = _choose(model.corrections.given(activity, nowcast.options.routes[rows, activity], level, elapsed), rng)
    log = nowcast.log
    now = nowcast.queues.now
    to_wall = nowcast.wall - now
    queues = nowcast.queues
    present = np.isin(np.arange(len(log.cases)), cases)
    freed = queues.busy_until | {pool.name: pool.freed for pool in queues.pools}
    freed |= {beds.queue.name: beds.clean_at(log, present) for beds in queues.beds}
    return Snapshot(
        now=nowcast.wall,
        # Just before now, so that a case which arrived in this very minute is not scored as one that is to come.
        arrival=log.arrival[cases] + to_wall - ROUNDING_MINUTES,
        attributes=log.attributes.iloc[cases].reset_index(drop=True),
        activity=activity,
        minutes_left=minutes - spent,
        in_service=~queueing,
        waited=np.where(queueing, now - log.departure[cases], 0.0),
        entries=_next_entries(nowcast, cases, activity, minutes, following),
        memory=nowcast.options.memory[rows, activity],
        turnarounds={name: _minutes_until(instants, now) for name, instants in freed.items()},
        recent_arrivals=log.arrival + to_wall,
        pace=paces,
        in_bed={beds.queue.name: beds.keeping[cases] for beds in queues.beds},
        complete_since=nowcast.complete_since,
    )


def _minutes_until(instants: Floats, now: float) -> tuple[float, ...]:
    """Of those that lie ahead."""
    ahead = instants[instants > now]
    return tuple((ahead - now).tolist())


def _choose(chances: Floats, rng: np.random.Generator) -> Ints:
    reached = chances.cumsum(axis=1)[:, :-1]
    uniform = rng.random((len(chances), 1))
    return (reached < uniform).sum(axis=1)


def _work_so_far(nowcast: Nowcast, cases: Ints, activity: Ints, least_spent: Floats) -> _WorkSoFar:
    spent = least_spent.copy()
    queueing = np.zeros(len(cases), dtype=bool)
    for pool in nowcast.queues.pools:
        member = activity[:, None] == pool.activities
        own = np.flatnonzero(member.any(axis=1))
        ready = nowcast.log.departure[cases[own]]
        rank = ready - pool.credit[member[own].argmax(axis=1), cases[own]]
        start = _starts(pool, ready, rank, spent[own] > 0, nowcast.queues.now)
        queueing[own] = np.isinf(start)
        in_service = np.maximum(spent[own], nowcast.queues.now - start)
        spent[own] = in_service
    queueing |= nowcast.queues.queued[activity]
    return _WorkSoFar(np.where(queueing, 0.0, spent), queueing)


def _starts(pool: LivePool, ready: Floats, rank: Floats, overtaken: Flags, now: float) -> Floats:
    """Each server has had one case since it was last free. A case that was `overtaken` must have been first."""
    first_of_all = ready.min(initial=now) - 1
    freed = np.maximum(np.sort(pool.freed[pool.freed <= now]), first_of_all)
    joined = np.where(overtaken, first_of_all, ready)
    ahead = rank - overtaken * (np.ptp(rank) + 1 if len(rank) else 0)
    order = np.argsort(joined, kind="stable")
    servers = Shifts(freed, np.arange(1, len(freed) + 1))
    start = np.empty(len(ready))
    for_good = np.full(len(ready), np.inf)
    start[order] = serve(joined[order], ahead[order], for_good, servers)
    return np.maximum(start, ready)


def _durations(
    model: Model, quantiles: Floats, spent: Floats, hazard: Floats, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """The whole minutes of tasks that have lasted `spent` so far, and their levels."""
    levels = np.asarray(model.policy.levels, dtype=float)
    reached = level_of(levels, quantiles, spent, np.ones(len(spent))) * (spent > 0)
    level = 1 - (1 - reached) * rng.random(len(spent)) ** (1 / hazard)
    drawn = [interpolate(own, levels, row) for own, row in zip(level, quantiles, strict=True)]
    return np.maximum(drawn, spent), level


def _next_entries(nowcast: Nowcast, cases: Ints, activity: Ints, minutes: Floats, following: Ints) -> Floats:
    """How each case will enter the task after the one that is under way."""
    steps = nowcast.histories.steps
    first = steps.bounds[cases]
    under_way = nowcast.histories.under_way[cases]
    entries = np.zeros((len(cases), len(Entry._fields)))
    entries[:, column.STEP] = under_way - first + 1
    entries[:, column.ACTIVITY] = following
    entries[:, column.PREVIOUS] = minutes
    entries[:, column.ELAPSED] = nowcast.histories.minutes_so_far[cases] + minutes
    entries[:, column.SOURCE] = steps.activity[under_way - 1]
    entries[:, column.SINCE] = nowcast.log.departure[cases] + nowcast.wall - nowcast.queues.now
    entries[:, column.TARGET] = activity
    return entries
