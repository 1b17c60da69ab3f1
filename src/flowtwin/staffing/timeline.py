"""A log as its pools are studied in turn. Each takes its own wait out of what the later ones have to explain."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from flowtwin.arrays import Flags, Floats, Ints
from flowtwin.engine.shifts import Shifts
from flowtwin.logs.eventlog import EventLog
from flowtwin.staffing.direct_estimate import DirectEstimate
from flowtwin.staffing.discipline import Discipline, strict_tiers
from flowtwin.staffing.patience import PATIENT, learn_patience
from flowtwin.staffing.pool_steps import PoolSteps, StaffedPool
from flowtwin.staffing.queues import Patience, Turnaround
from flowtwin.state.attributes import Attribute, attribute_features
from flowtwin.state.occupancy import present_at

LEAST_SHARE_IN_BEDS = 0.5  # of a pool's steps, for those beds to limit its queue


@dataclass
class Timeline:
    """`ready` is when each event came to the next pool that it needs. `wanted` is as in `StaffingStudy`, for the waits
    that no pool has claimed yet. `to_come` are the pools that are still to be studied, and `beds` those that were.
    """

    log: EventLog
    attributes: tuple[Attribute, ...]
    source: str
    since: float
    ready: Floats
    wanted: Ints
    to_come: list[StaffedPool]
    beds: list[DirectEstimate] = field(default_factory=list)

    @cached_property
    def features(self) -> Floats:
        return attribute_features(self.attributes, self.log.attributes)

    @property
    def served_later(self) -> tuple[str, ...]:
        return tuple(name for pool in self.to_come for name in pool.activities)

    def steps(self, pool: StaffedPool, events: Flags | None = None) -> PoolSteps:
        return PoolSteps.of(self.log, pool, self.features, self.wanted, self.ready, events)

    def without_later_leavers(self, steps: PoolSteps, start: Floats, freed: Floats, on_duty: Shifts) -> PoolSteps:
        """Someone who needed another pool too, and left while this one had a server free, was waiting for that."""
        gave_up = steps.abandoned
        needs_more = np.isin(self.log.activities, self.served_later)[self.wanted[gave_up.rows]]
        later = needs_more & (present_at(gave_up.left, start, freed) < on_duty.at(gave_up.left))
        return replace(steps, abandoned=gave_up.at(~later))

    def pass_on(self, steps: PoolSteps, start: Floats) -> None:
        """Once a pool has been studied."""
        self.ready[steps.rows] = start
        self.wanted[steps.abandoned.rows] = PATIENT

    def direct_estimate(
        self,
        pool: StaffedPool,
        steps: PoolSteps,
        start: Floats,
        minutes: Floats,
        class_mean: Floats,
        turnaround: float,
        discipline: Discipline,
        rng: np.random.Generator,
    ) -> DirectEstimate:
        log = self.log
        return DirectEstimate(
            pool=pool,
            steps=steps,
            start=start,
            minutes=minutes,
            class_mean=class_mean,
            turnaround=Turnaround(turnaround),
            utc_offset=float(round(log.clock.wall(log.arrival[:1])[0] - log.arrival[0])),
            attributes=log.attributes,
            features=self.features,
            credit=discipline.credit,
            tiers=strict_tiers(steps, start, discipline, rng),
            agreement=discipline.agreement,
            patience=tuple(self._patience(pool, steps, start, each) for each in np.unique(steps.abandoned.activity)),
            beds=None if pool.roster.is_held else self._beds_around(steps),
        )

    def _beds_around(self, steps: PoolSteps) -> DirectEstimate | None:
        """Of those that its patients are in, the ones that they wait longest for."""

        def has_them(beds: DirectEstimate) -> bool:
            assert beds.holds
            return bool((present_at(steps.rows, beds.steps.rows, beds.holds.rows + 1) > 0).mean() > LEAST_SHARE_IN_BEDS)

        around = filter(has_them, self.beds)
        return max(around, key=lambda beds: float((beds.start - beds.steps.ready).sum()), default=None)

    def _patience(self, pool: StaffedPool, steps: PoolSteps, start: Floats, activity: int) -> Patience:
        abandoned = steps.abandoned
        served = steps.activity == activity
        gave_up = abandoned.activity == activity
        patience = learn_patience(
            activity=pool.activities[activity],
            left=self.log.activities[np.bincount(self.log.activity[abandoned.rows[gave_up]]).argmax()],
            waited=np.append((start - steps.ready)[served], (abandoned.left - abandoned.ready)[gave_up]),
            gave_up=np.repeat([False, True], [served.sum(), gave_up.sum()]),
            table=self.log.attributes.iloc[np.append(steps.case[served], abandoned.case[gave_up])],
            attributes=self.attributes,
        )
        return replace(patience, pool=pool.name)
