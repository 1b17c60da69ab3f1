"""One draw of the department as it is now: each case's step, its place in the queue, and the time it has left."""

import numpy as np

from flowtwin.arrays import Flags, Floats, Ints
from flowtwin.live.nowcast import Nowcast
from flowtwin.live.pace import LivePace
from flowtwin.logs.times import ROUNDING_MINUTES
from flowtwin.policies.replay import level_of
from flowtwin.simulation.chance import interpolate
from flowtwin.simulation.model import Model
from flowtwin.simulation.present import Ongoing, Place, Present
from flowtwin.state.census import NOWHERE


def draw_present(model: Model, seen: Nowcast, pace: LivePace, rng: np.random.Generator) -> Present:
    chosen = _choose(seen.chances, rng)
    rows = np.flatnonzero(chosen < len(model.activities))
    cases, activity = seen.cases[rows], chosen[rows]
    spent, queueing, turnarounds = _take_servers(seen, rows, activity)
    paces, hazards = pace.draw(rng)
    hazard = hazards[model.workings.pace.group[activity]]
    minutes, level = _durations(model, seen.options.quantiles[rows, activity], spent, hazard, rng)
    following = _choose(model.workings.calibration.given(activity, seen.options.routes[rows, activity], level), rng)
    log, to_wall = seen.log, seen.wall - seen.queues.now
    places = [_place(seen, case, step) for case, step in zip(cases.tolist(), activity.tolist(), strict=True)]
    columns = (each.tolist() for each in (log.departure[cases] + to_wall, minutes, spent, queueing, following))
    ongoing = tuple(map(Ongoing, places, *columns, seen.options.memory[rows, activity]))
    # Just before now, so that a case which arrived in this very minute is not scored as one that is to come.
    arrival = log.arrival[cases] + to_wall - ROUNDING_MINUTES
    attributes = log.attributes.iloc[cases].reset_index(drop=True)
    return Present(arrival, attributes, ongoing, turnarounds, log.arrival + to_wall, paces)


def _durations(
    model: Model, quantiles: Floats, spent: Floats, hazard: Floats, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """The whole minutes of steps that have lasted `spent` so far, and their levels."""
    levels = np.asarray(model.policy.levels, dtype=float)
    reached = level_of(levels, quantiles, spent, np.ones(len(spent))) * (spent > 0)
    level = 1 - (1 - reached) * rng.random(len(spent)) ** (1 / hazard)
    drawn = [interpolate(own, levels, row) for own, row in zip(level, quantiles, strict=True)]
    return np.maximum(drawn, spent), level


def _place(seen: Nowcast, case: int, activity: int) -> Place:
    steps = seen.histories.steps
    first, entry = int(steps.bounds[case]), int(steps.bounds[case + 1]) - 1
    elapsed = float(steps.minutes[first:entry].sum())
    return Place(entry - first, activity, int(steps.activity[entry - 1]), NOWHERE, 0, 0, elapsed)


def _choose(chances: Floats, rng: np.random.Generator) -> Ints:
    return (chances.cumsum(axis=1)[:, :-1] < rng.random((len(chances), 1))).sum(axis=1)


def _take_servers(seen: Nowcast, rows: Ints, activity: Ints) -> tuple[Floats, Flags, dict[str, tuple[float, ...]]]:
    """Each server went, when it was last free, to the best-placed case then waiting, or else to the next to come."""
    now, cases = seen.queues.now, seen.cases[rows]
    spent, ready = seen.options.spent[rows, activity].copy(), seen.log.departure[cases]
    queueing, turnarounds = np.zeros(len(rows), dtype=bool), {}
    for pool in seen.queues.pools:
        member = activity[:, None] == pool.activities
        rank, waiting = ready - pool.credit[member.argmax(axis=1), cases], member.any(axis=1)
        overtaken, freed = spent > 0, pool.freed()
        for free in freed[freed <= now][::-1]:
            if waiting.any():
                taken = np.lexsort((rank, np.maximum(ready, free), ~overtaken, ~waiting))[0]
                spent[taken], waiting[taken] = max(spent[taken], now - max(ready[taken], free)), False
        queueing, spent = queueing | waiting, np.where(waiting, 0.0, spent)
        turnarounds[pool.queue.roster.name] = tuple((freed[freed > now] - now).tolist())
    return spent, queueing, turnarounds
