"""Learns the queues behind a log from its roster."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from flowtwin.arrays import Flags, Floats, Ints
from flowtwin.errors import InputError
from flowtwin.logs.eventlog import EventLog
from flowtwin.staffing.check import Contradiction, check_pool
from flowtwin.staffing.deconvolution import deconvolve
from flowtwin.staffing.discipline import Discipline, learn_discipline, strict_tiers
from flowtwin.staffing.patience import PATIENT, abandoned_waits, learn_patience
from flowtwin.staffing.pool_steps import PoolSteps, StaffedPool
from flowtwin.staffing.queues import Hurry, Patience, Queue, Staffing, Turnaround, credit_minutes
from flowtwin.staffing.refinement import refine
from flowtwin.staffing.roster import PoolRoster, Roster
from flowtwin.staffing.turnaround import estimate_turnaround_and_hurry
from flowtwin.state.attributes import Attribute, attribute_features, learn_attributes
from flowtwin.state.steps import Steps

MOST_DOUBTED_SHARE = 0.5  # of a pool's steps. With more, those left are too few to estimate from on their own.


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
class RecoveredPool:
    """How a pool works, whoever is on duty. `credit` and `tiers` are those of a `Queue`."""

    activities: tuple[str, ...]
    turnaround: Turnaround
    hurry: Hurry
    credit: Floats
    tiers: tuple[float, ...]
    findings: PoolFindings

    def queue(self, roster: PoolRoster) -> Queue:
        return Queue(
            roster=roster,
            turnaround=self.turnaround,
            hurry=self.hurry,
            credit=self.credit,
            tiers=self.tiers,
            usual_wait=self.findings.wait_mean,
        )


@dataclass(frozen=True)
class StaffingStudy:
    """The queues behind a log. The arrays have an entry for each event, and `activity` counts in `activities`.

    `start` is NaN outside the pools. `service` is the unhurried service time, and NaN also where the log contradicts
    the roster. `waiting` is how many were left waiting at the start, for each server. `wanted` is the activity whose
    wait the event abandoned, or `PATIENT`.
    """

    recovered: dict[str, RecoveredPool]
    patience: tuple[Patience, ...]
    activities: tuple[str, ...]
    activity: Ints
    start: Floats
    service: Floats
    waiting: Floats
    wanted: Ints

    @property
    def pools(self) -> dict[str, PoolFindings]:
        return {name: pool.findings for name, pool in self.recovered.items()}

    @property
    def hurries(self) -> dict[str, Hurry]:
        return {name: pool.hurry for name, pool in self.recovered.items()}

    @property
    def pooled(self) -> Flags:
        return ~np.isnan(self.start)

    @property
    def abandoning(self) -> tuple[str, ...]:
        """The activities that record giving up a wait."""
        numbers = np.unique(self.activity[self.wanted != PATIENT])
        return tuple(self.activities[number] for number in numbers)

    def events_of(self, names: tuple[str, ...]) -> Flags:
        return np.isin(self.activities, names)[self.activity]

    def staffing(self, roster: Roster) -> Staffing:
        """The recovered pools, with the servers that the roster gives them."""
        rostered = {pool.name: pool for pool in roster.pools}
        queues = tuple(pool.queue(rostered[name]) for name, pool in self.recovered.items())
        return Staffing(queues, self.patience, roster.source)

    def with_hurry(self, hurries: Iterable[Hurry]) -> "StaffingStudy":
        """The same service times, explained with another hurry for each pool."""
        service = self.service.copy()
        recovered = {}
        for (name, pool), hurry in zip(self.recovered.items(), hurries, strict=True):
            rows = self.events_of(pool.activities)
            waiting = self.waiting[rows]
            service[rows] *= pool.hurry.factors(waiting) / hurry.factors(waiting)
            findings = replace(pool.findings, hurry=hurry.most)
            recovered[name] = replace(pool, hurry=hurry, findings=findings)
        return replace(self, recovered=recovered, service=service)

    def without_abandonment(self, steps: Steps) -> Steps:
        """Route a case that gave up toward what it waited for, and learn no more from it. Patience decides the rest."""
        wanted = np.full(len(steps), PATIENT)
        numbers = np.append(pd.Index(steps.activities).get_indexer(self.activities), PATIENT)
        events = np.delete(np.arange(len(steps)), steps.bounds[:-1])
        wanted[events] = numbers[self.wanted]
        gave_up = wanted != PATIENT
        following = steps.following.copy()
        following[np.flatnonzero(gave_up) - 1] = wanted[gave_up]
        gone = pd.Series(gave_up).groupby(steps.case).cummax()
        return replace(steps, following=following).select(~gone.to_numpy())


@dataclass(frozen=True)
class _Estimate:
    turnaround: float
    hurry: Hurry
    start: Floats
    discipline: Discipline


@dataclass(frozen=True)
class _PoolStudy:
    """`start` and `service` are those of `StaffingStudy`, for the pool's own steps."""

    pool: RecoveredPool
    start: Floats
    service: Floats


def study_staffing(log: EventLog, roster: Roster, attributes: tuple[Attribute, ...] | None = None) -> StaffingStudy:
    """Recover every pool's service starts, and learn its turnaround, hurry, discipline and patience."""
    if attributes is None:
        attributes = learn_attributes(log.attributes)
    pools = [StaffedPool.during(log, pool) for pool in roster.pools]
    for pool in pools:
        _check_activities(log, pool.activities, place=f'{roster.source}: the pool "{pool.name}"')
    return _recover_queues(log, pools, attributes, roster.source)


def _check_activities(log: EventLog, activities: tuple[str, ...], place: str) -> None:
    if not log.is_any(activities).any():
        raise InputError(f"{place} serves no step in the cases that are learned from. Take it out of the roster.")
    on_arrival = log.done == log.arrival[log.case]
    for name in activities:
        rows = log.is_any((name,))
        if name in log.options.left:
            raise InputError(f'{place} lists "{name}", which is leaving and needs no staff. Take it out.')
        if rows.any() and on_arrival[rows].all():
            raise InputError(f'{place} lists "{name}", which only marks the arrival and takes no time. Take it out.')


def _recover_queues(
    log: EventLog, pools: Sequence[StaffedPool], attributes: tuple[Attribute, ...], source: str
) -> StaffingStudy:
    features = attribute_features(attributes, log.attributes)
    pooled = tuple(name for pool in pools for name in pool.activities)
    wanted = abandoned_waits(log, pooled)
    start = np.full(len(log.done), np.nan)
    service = start.copy()
    waiting = start.copy()
    recovered = {}
    for pool in pools:
        steps = PoolSteps.of(log, pool, features, wanted)
        studied = _study_pool(pool, steps, log.clock.wall, source)
        recovered[pool.name] = studied.pool
        start[steps.rows] = studied.start
        service[steps.rows] = studied.service
        waiting[steps.rows] = steps.queue_at(studied.start)
    return StaffingStudy(
        recovered=recovered,
        patience=_patience(log, wanted, start, attributes),
        activities=log.activities,
        activity=log.activity,
        start=start,
        service=service,
        waiting=waiting,
        wanted=wanted,
    )


def _estimate(pool: StaffedPool, steps: PoolSteps, source: str) -> _Estimate:
    rng = np.random.default_rng(0)
    turnaround, hurry = estimate_turnaround_and_hurry(steps, pool.given_turnaround)
    if turnaround == np.inf:
        raise InputError(
            f'{source}: the log contradicts this roster throughout. Cases waited for "{pool.name}" at all hours while '
            "most of its rostered staff were free. Count only those who do these activities, or take the pool out."
        )
    start = steps.starts(turnaround)
    if steps.has_starts:
        discipline = learn_discipline(steps, start, rng)
    else:
        start, discipline = refine(steps, start, rng)
    return _Estimate(turnaround, hurry, start, discipline)


def _study_pool(pool: StaffedPool, steps: PoolSteps, to_wall: Callable[[Floats], Floats], source: str) -> _PoolStudy:
    found = _estimate(pool, steps, source)
    wall = to_wall(found.start)
    contradictions, doubted = check_pool(pool.name, steps, found.start, found.turnaround, wall, source)
    if contradictions and doubted.mean() < MOST_DOUBTED_SHARE:
        steps = replace(steps, trusted=~doubted)
        found = _estimate(pool, steps, source)
    service = steps.done - found.start
    findings = PoolFindings(
        steps=len(steps),
        wait_mean=float((found.start - steps.ready).mean()),
        service_mean=float(service.mean()),
        turnaround=found.turnaround,
        hurry=found.hurry.most,
        agreement=found.discipline.agreement,
        starts="recorded" if steps.has_starts else "recovered",
        contradictions=tuple(contradictions),
    )
    rng = np.random.default_rng(1)
    tiers = strict_tiers(steps, found.start, found.discipline, rng)
    credit = credit_minutes(found.discipline.credit, tiers, steps.features[:, 1:])
    rank = steps.ready - credit[steps.activity, np.arange(len(steps))]
    unhurried = service / found.hurry.factors(steps.queue_at(found.start))
    unhurried, turnaround = deconvolve(steps, unhurried, found.turnaround, rank, rng)
    recovered = RecoveredPool(
        activities=pool.activities,
        turnaround=turnaround,
        hurry=found.hurry,
        credit=found.discipline.credit,
        tiers=tiers,
        findings=findings,
    )
    known = steps.trusted | steps.has_starts
    return _PoolStudy(recovered, found.start, np.where(known, unhurried, np.nan))


def _patience(log: EventLog, wanted: Ints, start: Floats, attributes: tuple[Attribute, ...]) -> tuple[Patience, ...]:
    learned = []
    for activity in np.unique(wanted[wanted != PATIENT]):
        gave_up = wanted == activity
        rows = gave_up | (log.activity == activity)
        waited = np.where(gave_up, log.done, start) - log.ready
        leaving = np.bincount(log.activity[gave_up]).argmax()
        patience = learn_patience(
            activity=log.activities[activity],
            left=log.activities[leaving],
            waited=waited[rows],
            gave_up=gave_up[rows],
            table=log.attributes.iloc[log.case[rows]],
            attributes=attributes,
        )
        learned.append(patience)
    return tuple(learned)
