"""Learns the queues behind a log from its roster."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from flowtwin.arrays import Flags, Floats, Ints
from flowtwin.engine.queue_rule import Hurry
from flowtwin.errors import InputError
from flowtwin.logs.eventlog import EventLog
from flowtwin.staffing.calibration import PoolCalibration, calibrate_pool
from flowtwin.staffing.check import Contradiction, check_pool
from flowtwin.staffing.discipline import Discipline, learn_discipline, strict_tiers
from flowtwin.staffing.patience import PATIENT, abandoned_waits, learn_patience
from flowtwin.staffing.pool_model import DirectEstimate
from flowtwin.staffing.pool_steps import PoolSteps, StaffedPool
from flowtwin.staffing.queues import Patience, Queue, Staffing, Turnaround, credit_minutes
from flowtwin.staffing.refinement import refine
from flowtwin.staffing.roster import PoolRoster, Roster
from flowtwin.staffing.turnaround import first_turnaround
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
    absence: float
    breaks: float
    agreement: float
    starts: str
    contradictions: tuple[Contradiction, ...]


@dataclass(frozen=True)
class RecoveredPool:
    """How a pool works, whoever is on duty. `credit` and `tiers` are those of a `Queue`."""

    activities: tuple[str, ...]
    credit: Floats
    tiers: tuple[float, ...]
    calibration: PoolCalibration
    findings: PoolFindings

    def queue(self, roster: PoolRoster) -> Queue:
        queue = Queue(roster, Turnaround(), Hurry(), self.credit, self.tiers, usual_wait=self.findings.wait_mean)
        return queue.with_habits(self.calibration.habits)


@dataclass(frozen=True)
class StaffingStudy:
    """The queues behind a log. The arrays have an entry for each event, and `activity` counts in `activities`.

    `service` is the unhurried service time: NaN outside the pools, and where the log contradicts the roster.
    `wanted` is the activity whose wait the event abandoned, or `PATIENT`.
    """

    recovered: dict[str, RecoveredPool]
    patience: tuple[Patience, ...]
    activities: tuple[str, ...]
    activity: Ints
    service: Floats
    wanted: Ints

    @property
    def pools(self) -> dict[str, PoolFindings]:
        return {name: pool.findings for name, pool in self.recovered.items()}

    @property
    def pooled(self) -> Flags:
        served = [name for pool in self.recovered.values() for name in pool.activities]
        return np.isin(self.activities, served)[self.activity]

    @property
    def abandoning(self) -> tuple[str, ...]:
        """The activities that record giving up a wait."""
        numbers = np.unique(self.activity[self.wanted != PATIENT])
        return tuple(self.activities[number] for number in numbers)

    def staffing(self, roster: Roster) -> Staffing:
        """The recovered pools, with the servers that the roster gives them."""
        rostered = {pool.name: pool for pool in roster.pools}
        queues = tuple(pool.queue(rostered[name]) for name, pool in self.recovered.items())
        return Staffing(queues, self.patience, roster.source)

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


def study_staffing(
    log: EventLog, roster: Roster, attributes: tuple[Attribute, ...] | None = None, since: float = -np.inf
) -> StaffingStudy:
    """Recover every pool's service starts, discipline and patience, and calibrate it on the steps from `since`."""
    own_attributes = learn_attributes(log.attributes)
    attributes = own_attributes if attributes is None else attributes
    pools = [StaffedPool.during(log, pool) for pool in roster.pools]
    for pool in pools:
        _check_activities(log, pool.activities, place=f'{roster.source}: the pool "{pool.name}"')
    wanted = abandoned_waits(log, tuple(name for pool in pools for name in pool.activities))
    features = attribute_features(attributes, log.attributes)
    own_features = attribute_features(own_attributes, log.attributes)
    service = np.full(len(log.done), np.nan)
    recovered = {}
    patience: list[Patience] = []
    for pool in pools:
        # The check reads the attributes in its own way, so that it finds the same whoever asks.
        checked = _checked(pool, PoolSteps.of(log, pool, own_features, wanted), log.clock.wall, roster.source)
        steps = replace(PoolSteps.of(log, pool, features, wanted), trusted=checked.trusted)
        studied, own_patience = _study_pool(log, pool, steps, checked, wanted, attributes, since)
        recovered[pool.name] = studied
        patience += own_patience
        service[steps.rows] = np.where(steps.trusted | steps.has_starts, studied.calibration.service, np.nan)
    return StaffingStudy(recovered, tuple(patience), log.activities, log.activity, service, wanted)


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


@dataclass(frozen=True)
class _CheckedPool:
    """A pool's first turnaround, where the log contradicts its roster, and the steps of all other times."""

    turnaround: float
    contradictions: tuple[Contradiction, ...]
    trusted: Flags


def _checked(pool: StaffedPool, steps: PoolSteps, to_wall: Callable[[Floats], Floats], source: str) -> _CheckedPool:
    turnaround = _turnaround(pool, steps, source)
    contradictions, doubted = check_pool(pool.name, steps, turnaround, to_wall, source)
    if contradictions and doubted.mean() < MOST_DOUBTED_SHARE:
        steps = replace(steps, trusted=~doubted)
        turnaround = _turnaround(pool, steps, source)
    return _CheckedPool(turnaround, tuple(contradictions), steps.trusted)


def _turnaround(pool: StaffedPool, steps: PoolSteps, source: str) -> float:
    turnaround = first_turnaround(steps) if pool.given_turnaround is None else pool.given_turnaround
    if turnaround == np.inf:
        raise InputError(
            f'{source}: the log contradicts this roster throughout. Cases waited for "{pool.name}" at all hours while '
            "most of its rostered staff were free. Count only those who do these activities, or take the pool out."
        )
    return turnaround


def _study_pool(
    log: EventLog,
    pool: StaffedPool,
    steps: PoolSteps,
    checked: _CheckedPool,
    wanted: Ints,
    attributes: tuple[Attribute, ...],
    since: float,
) -> tuple[RecoveredPool, list[Patience]]:
    rng = np.random.default_rng(0)
    start, discipline = _starts(steps, checked.turnaround, rng)
    tiers = strict_tiers(steps, start, discipline, rng)
    credit = credit_minutes(discipline.credit, tiers, attribute_features(attributes, log.attributes))
    patience = _patience(log, pool, steps, start, wanted, attributes)
    direct = DirectEstimate(
        steps=steps,
        start=start,
        turnaround=checked.turnaround,
        given_turnaround=pool.given_turnaround,
        utc_offset=float(round(log.clock.wall(log.arrival[:1])[0] - log.arrival[0])),
        credit=lambda case, activity: credit[activity, case],
        draw_patience=partial(_draw_patience, patience, pool, log.attributes, rng),
    )
    calibration = calibrate_pool(direct, since, rng)
    habits = calibration.habits
    sojourn = float((steps.done - steps.ready).mean())
    bias = 0.0 if steps.has_starts else calibration.sweep_bias
    service = float(np.clip((steps.done - start).mean() - bias, 0, sojourn))
    findings = PoolFindings(
        steps=len(steps),
        wait_mean=sojourn - service,
        service_mean=service,
        turnaround=max(habits.turnaround.minutes, 0.0),
        hurry=habits.hurry.most,
        absence=habits.absence,
        breaks=habits.breaks,
        agreement=discipline.agreement,
        starts="recorded" if steps.has_starts else "recovered",
        contradictions=checked.contradictions,
    )
    recovered = RecoveredPool(pool.activities, discipline.credit, tiers, calibration, findings)
    return recovered, [each.stretched(habits.patience_factor) for each in patience]


def _starts(steps: PoolSteps, turnaround: float, rng: np.random.Generator) -> tuple[Floats, Discipline]:
    start = steps.starts(turnaround)
    return (start, learn_discipline(steps, start, rng)) if steps.has_starts else refine(steps, start, rng)


def _patience(
    log: EventLog, pool: StaffedPool, steps: PoolSteps, start: Floats, wanted: Ints, attributes: tuple[Attribute, ...]
) -> list[Patience]:
    abandoned = steps.abandoned
    learned = []
    for activity in np.unique(abandoned.activity):
        name = pool.activities[activity]
        served = steps.activity == activity
        gave_up = abandoned.activity == activity
        leaving = np.bincount(log.activity[wanted == log.activities.index(name)]).argmax()
        patience = learn_patience(
            activity=name,
            left=log.activities[leaving],
            waited=np.append((start - steps.ready)[served], (abandoned.left - abandoned.ready)[gave_up]),
            gave_up=np.repeat([False, True], [served.sum(), gave_up.sum()]),
            table=log.attributes.iloc[np.append(steps.case[served], abandoned.case[gave_up])],
            attributes=attributes,
        )
        learned.append(patience)
    return learned


def _draw_patience(
    patience: list[Patience],
    pool: StaffedPool,
    table: pd.DataFrame,
    rng: np.random.Generator,
    case: Ints,
    activity: Ints,
) -> Floats:
    minutes = np.full(len(case), np.inf)
    for each in patience:
        rows = activity == pool.activities.index(each.activity)
        minutes[rows] = each.draw(table.iloc[case[rows]], rng.random(rows.sum()))
    return minutes
