"""Learns the queues behind a log from its roster."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from flowtwin.arrays import Flags, Floats, Ints
from flowtwin.errors import InputError
from flowtwin.logs.eventlog import EventLog
from flowtwin.staffing.check import Contradiction, check_pool
from flowtwin.staffing.deconvolution import deconvolve
from flowtwin.staffing.discipline import Discipline, learn_discipline, strict_tiers
from flowtwin.staffing.patience import PATIENT, abandoned_waits, learn_patience
from flowtwin.staffing.pool_steps import PoolSteps
from flowtwin.staffing.queues import Hurry, Patience, Queue, Staffing, Turnaround
from flowtwin.staffing.refinement import refine
from flowtwin.staffing.roster import PoolRoster, Roster
from flowtwin.staffing.turnaround import estimate_turnaround_and_hurry
from flowtwin.state.attributes import Attribute, attribute_features, learn_attributes
from flowtwin.state.steps import Steps


@dataclass(frozen=True)
class PoolFindings:
    """Minutes are means over the steps served. `agreement` is the share of choices that the discipline explains."""

    steps: int
    wait_mean: float
    service_mean: float
    turnaround: float
    hurry: float
    agreement: float
    starts: str
    contradictions: tuple[Contradiction, ...]


@dataclass(frozen=True)
class StaffingStudy:
    """The arrays have an entry for each event of the log, whose activities are `activities`.

    `start` is NaN outside the pools. `service` is the unhurried service time, and NaN also where the log contradicts
    the roster. `queue` is how many were left waiting at the start, for each server. `wanted` is the activity whose
    wait the event abandoned, or `PATIENT`.
    """

    staffing: Staffing
    pools: dict[str, PoolFindings]
    activities: tuple[str, ...]
    start: Floats
    service: Floats
    queue: Floats
    wanted: Ints
    abandoning: tuple[str, ...]

    @property
    def pooled(self) -> Flags:
        return ~np.isnan(self.start)

    def with_hurry(self, log: EventLog, hurries: Sequence[Hurry]) -> "StaffingStudy":
        """The same service times, explained with another hurry for each pool."""
        service = self.service.copy()
        queues = []
        pools = dict(self.pools)
        for queue, hurry in zip(self.staffing.queues, hurries, strict=True):
            rows = log.is_any(queue.activities)
            service[rows] *= queue.hurry.factors(self.queue[rows]) / hurry.factors(self.queue[rows])
            queues.append(replace(queue, hurry=hurry))
            pools[queue.name] = replace(pools[queue.name], hurry=hurry.most)
        return replace(self, staffing=replace(self.staffing, queues=tuple(queues)), pools=pools, service=service)

    def without_abandonment(self, steps: Steps) -> Steps:
        """Route a case that gave up toward what it waited for, and learn no more from it. Patience decides the rest."""
        wanted = np.full(len(steps), PATIENT)
        numbers = np.append(pd.Index(steps.activities).get_indexer(self.activities), PATIENT)
        wanted[np.delete(np.arange(len(steps)), steps.bounds[:-1])] = numbers[self.wanted]
        gave_up = wanted != PATIENT
        following = steps.following.copy()
        following[np.flatnonzero(gave_up) - 1] = wanted[gave_up]
        return replace(steps, following=following).select(~pd.Series(gave_up).groupby(steps.case).cummax().to_numpy())


class _Recovery(NamedTuple):
    turnaround: float
    hurry: Hurry
    start: Floats
    discipline: Discipline


class _PoolStudy(NamedTuple):
    """`start` and `service` are those of `StaffingStudy`, for the steps of the pool's `PoolSteps`."""

    queue: Queue
    findings: PoolFindings
    start: Floats
    service: Floats


def study_staffing(log: EventLog, roster: Roster, attributes: tuple[Attribute, ...] | None = None) -> StaffingStudy:
    """Recover every pool's service starts, and learn its turnaround, hurry, discipline and patience."""
    if attributes is None:
        attributes = learn_attributes(log.attributes)
    _check_activities(log, roster)
    features = attribute_features(attributes, log.attributes)
    wanted = abandoned_waits(log, tuple(name for pool in roster.pools for name in pool.activities))
    start, service, waiting = np.full((3, len(log.done)), np.nan)
    queues = []
    findings = {}
    for pool in roster.pools:
        work = PoolSteps.of(log, pool, features, wanted)
        studied = _study_pool(log, pool, work, roster.source)
        queues.append(studied.queue)
        findings[pool.name] = studied.findings
        start[work.rows] = studied.start
        service[work.rows] = studied.service
        waiting[work.rows] = work.queue_at(studied.start)
    staffing = Staffing(tuple(queues), _patience(log, wanted, start, attributes), roster.source)
    abandoning = tuple(log.activities[number] for number in np.unique(log.activity[wanted != PATIENT]))
    return StaffingStudy(staffing, findings, log.activities, start, service, waiting, wanted, abandoning)


def _check_activities(log: EventLog, roster: Roster) -> None:
    for pool in roster.pools:
        place = f'{roster.source}: the pool "{pool.name}"'
        if not log.is_any(pool.activities).any():
            raise InputError(f"{place} serves no step in the cases that are learned from. Take it out of the roster.")
        for name in pool.activities:
            rows = log.is_any((name,))
            if name in log.options.left:
                raise InputError(f'{place} lists "{name}", which is leaving and needs no staff. Take it out.')
            if rows.any() and (log.done == log.arrival[log.case])[rows].all():
                raise InputError(
                    f'{place} lists "{name}", which only marks the arrival and takes no time. Take it out.'
                )


def _recover(pool: PoolRoster, work: PoolSteps, source: str) -> _Recovery:
    rng = np.random.default_rng(0)
    turnaround, hurry = estimate_turnaround_and_hurry(work, pool.turnaround)
    if turnaround == np.inf:
        raise InputError(
            f'{source}: the log contradicts this roster throughout. Cases waited for "{pool.name}" at all hours while '
            "most of its rostered staff were free. Count only those who do these activities, or take the pool out."
        )
    start = work.starts(turnaround)
    if work.has_starts:
        discipline = learn_discipline(work, start, Discipline.first_come_first_served(work), rng)
    else:
        start, discipline = refine(work, start, rng)
    return _Recovery(turnaround, hurry, start, discipline)


def _study_pool(log: EventLog, pool: PoolRoster, work: PoolSteps, source: str) -> _PoolStudy:
    found = _recover(pool, work, source)
    wall = log.clock.wall(found.start)
    contradictions, doubted = check_pool(pool.name, work, found.start, found.turnaround, wall, source)
    if contradictions and doubted.mean() < 0.5:
        work = replace(work, trusted=~doubted)
        found = _recover(pool, work, source)
    service = work.done - found.start
    findings = PoolFindings(
        steps=len(work),
        wait_mean=float((found.start - work.ready).mean()),
        service_mean=float(service.mean()),
        turnaround=found.turnaround,
        hurry=found.hurry.most,
        agreement=found.discipline.agreement,
        starts="recorded" if work.has_starts else "recovered",
        contradictions=tuple(contradictions),
    )
    rng = np.random.default_rng(1)
    tiers = strict_tiers(work, found.start, found.discipline, rng)
    queue = Queue(pool, Turnaround(found.turnaround), found.hurry, found.discipline.credit, tiers, findings.wait_mean)
    unhurried, queue = deconvolve(work, service / found.hurry.factors(work.queue_at(found.start)), queue, rng)
    return _PoolStudy(queue, findings, found.start, np.where(work.trusted | work.has_starts, unhurried, np.nan))


def _patience(log: EventLog, wanted: Ints, start: Floats, attributes: tuple[Attribute, ...]) -> tuple[Patience, ...]:
    learned = []
    for activity in np.unique(wanted[wanted != PATIENT]):
        gave_up = wanted == activity
        rows = gave_up | (log.activity == activity)
        waited = np.where(gave_up, log.done, start) - log.ready
        left = log.activities[np.bincount(log.activity[gave_up]).argmax()]
        table = log.attributes.iloc[log.case[rows]]
        learned.append(learn_patience(log.activities[activity], left, waited[rows], gave_up[rows], table, attributes))
    return tuple(learned)
