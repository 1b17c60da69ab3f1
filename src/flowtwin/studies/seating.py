"""One draw of the department as it is now: each case's step, its place in the queue, and the time it has left."""

import numpy as np

from flowtwin.arrays import Flags, Floats, Ints
from flowtwin.policies.replay import level_of
from flowtwin.simulation.chance import interpolate
from flowtwin.simulation.model import Model
from flowtwin.simulation.present import Ongoing, Place, Present
from flowtwin.state.census import NOWHERE
from flowtwin.studies.nowcast import Outlook


def draw_present(model: Model, outlook: Outlook, rng: np.random.Generator) -> Present:
    log, now, levels = outlook.log, outlook.queues.now, np.asarray(model.policy.levels, dtype=float)
    chosen = _choose(outlook.chances, rng)
    rows = np.flatnonzero(chosen < len(model.activities))
    cases, activity = outlook.cases[rows], chosen[rows]
    spent, queueing, turnarounds = _take_servers(outlook, rows, activity)
    quantiles = outlook.quantiles[rows, activity]
    reached = level_of(levels, quantiles, spent, np.ones(len(rows))) * (spent > 0)
    drawn = [interpolate(level, levels, own) for level, own in zip(rng.uniform(reached, 1), quantiles, strict=True)]
    minutes, following = np.maximum(drawn, spent), _choose(outlook.routes[rows, activity], rng)
    to_wall, ongoing = log.clock.wall(np.array([now]))[0] - now, []
    for i, (row, case) in enumerate(zip(rows, cases, strict=True)):
        first, entry = outlook.history.bounds[case], outlook.history.bounds[case + 1] - 1
        elapsed = float(outlook.history.minutes[first:entry].sum())
        place = Place(
            int(entry - first), int(activity[i]), int(outlook.history.activity[entry - 1]), NOWHERE, 0, 0, elapsed
        )
        ready, memory = float(log.departure[case] + to_wall), outlook.memory[row, activity[i]]
        ongoing.append(
            Ongoing(place, ready, float(minutes[i]), float(spent[i]), bool(queueing[i]), int(following[i]), memory)
        )
    attributes = log.attributes.iloc[cases].reset_index(drop=True)
    # Just before now, so that a case which arrived in this very minute is not scored as one that is to come.
    return Present(log.arrival[cases] + to_wall - 1e-6, attributes, tuple(ongoing), turnarounds, log.arrival + to_wall)


def _choose(chances: Floats, rng: np.random.Generator) -> Ints:
    return (chances.cumsum(axis=1)[:, :-1] < rng.random((len(chances), 1))).sum(axis=1)


def _take_servers(outlook: Outlook, rows: Ints, activity: Ints) -> tuple[Floats, Flags, dict[str, tuple[float, ...]]]:
    """Each server went, when it was last free, to the best-placed case then waiting, or else to the next to come."""
    now, cases = outlook.queues.now, outlook.cases[rows]
    spent, ready = outlook.spent[rows, activity].copy(), outlook.log.departure[cases]
    queueing, turnarounds = np.zeros(len(rows), dtype=bool), {}
    for pool in outlook.queues.pools:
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
