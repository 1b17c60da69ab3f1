"""What a log shows of the queues at its last moment: who must have been started, and when servers last came free."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from flowtwin.arrays import Flags, Floats, Ints
from flowtwin.live.current_beds import LiveBeds
from flowtwin.logs.eventlog import EventLog
from flowtwin.simulation.model import Model
from flowtwin.staffing.patience import PATIENT
from flowtwin.staffing.pool_steps import PoolSteps, StaffedPool
from flowtwin.staffing.queues import Queue
from flowtwin.state.attributes import attribute_features

MEDIAN = 0.5
QUICK_SHARE = 0.3


@dataclass(frozen=True)
class LivePool:
    """`activities` are the twin's numbers, and `credit` is (those activities, cases). The rest is of served steps."""

    queue: Queue
    activities: Ints
    credit: Floats
    rank: Floats
    start: Floats
    done: Floats
    servers: int

    @property
    def name(self) -> str:
        return self.queue.name

    @cached_property
    def freed(self) -> Floats:
        """When each server on duty was last free to begin a step, latest first. Some may lie ahead."""
        latest_first = np.sort(self.done)[::-1]
        latest = latest_first[: self.servers] + self.queue.turnaround.minutes
        return np.append(latest, np.full(self.servers - len(latest), -np.inf))


@dataclass(frozen=True)
class LiveQueues:
    """`start` (NaN outside the pools) and `gave_up` have an entry for each event.

    `pools` are those whose completions show who is being served. A case that wants one of the `queued` activities is
    taken to be waiting still, as for a bed. Staff whose work is hidden are `busy_until` about these times.
    """

    now: float
    activities: int
    pools: tuple[LivePool, ...]
    start: Floats
    gave_up: Flags
    beds: tuple[LiveBeds, ...]
    queued: Flags
    busy_until: dict[str, Floats]

    @classmethod
    def of(cls, model: Model, log: EventLog, now: float) -> "LiveQueues":
        start = np.full(len(log.done), np.nan)
        pools = []
        features = attribute_features(model.encoder.attributes, log.attributes)
        wall = log.clock.wall(np.array([now]))
        nobody_left = np.full(len(log.done), PATIENT)
        queued: list[str] = []
        busy_until = {}
        for queue in model.queues:
            if not queue.activities:
                continue
            steps = PoolSteps.of(log, StaffedPool.during(log, queue.roster), features, nobody_left, log.ready)
            servers = sum(int(group.shifts(wall[0], wall[0]).at(wall)[0]) for group in queue.roster.groups)
            if queue.roster.is_held:
                queued += queue.activities
                start[steps.rows] = _without_waits(steps)
                continue
            if queue.work:
                queued += [name for name in queue.activities if name in model.options.starts]
                starting = np.isin(queue.activities, model.options.starts)[steps.activity]
                start[steps.rows[starting]] = steps.done[starting]
                work = queue.work.draw(steps.activity, features, steps.case, np.full(len(steps), MEDIAN)) * starting
                busy_until[queue.name] = np.sort(steps.done + work + queue.turnaround.minutes)[::-1][:servers]
                continue
            start[steps.rows] = steps.swept(queue.turnaround.minutes)
            credit = queue.credit_minutes(features)
            pool = LivePool(
                queue=queue,
                activities=np.array([model.activities.index(name) for name in queue.activities]),
                credit=credit,
                rank=steps.ready - credit[steps.activity, log.case[steps.rows]],
                start=start[steps.rows],
                done=steps.done,
                servers=servers,
            )
            pools.append(pool)
        left = tuple(patience.left for patience in model.patience)
        beds = tuple(LiveBeds.of(queue, log) for queue in model.queues if queue.roster.is_held)
        is_queued = np.isin(model.activities, queued)
        return cls(now, len(model.activities), tuple(pools), start, log.is_any(left), beds, is_queued, busy_until)

    def latest_starts(self, log: EventLog, cases: Ints) -> Floats:
        """(cases, activities): by when a case that wanted a pooled activity would have been started; NaN if unpooled.

        It is when a step that stood behind it was started, or now if none was.
        """
        latest = np.full((len(cases), self.activities), np.nan)
        ready = log.departure[cases, None]
        for pool in self.pools:
            for activity, credit in zip(pool.activities, pool.credit[:, cases, None], strict=True):
                behind = (pool.start >= ready) & (pool.rank > ready - credit)
                overtaken_at = np.where(behind, pool.start, self.now)
                latest[:, activity] = overtaken_at.min(axis=1, initial=self.now)
        latest[:, self.queued] = self.now
        return latest


def _without_waits(steps: PoolSteps) -> Floats:
    """Starts that leave no step longer than the quicker ones are."""
    sojourn = steps.done - steps.ready
    return steps.done - np.minimum(sojourn, np.quantile(sojourn, QUICK_SHARE) if len(steps) else 0.0)
