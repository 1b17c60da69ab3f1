"""The steps that one pool served, as arrays in order of when they became ready."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from flowtwin.arrays import Flags, Floats, Ints
from flowtwin.engine.queue_replay import recover_starts
from flowtwin.engine.shifts import Servers, Shifts
from flowtwin.logs.eventlog import EventLog
from flowtwin.staffing.roster import PoolRoster
from flowtwin.state.occupancy import present_at

JUST_BEFORE = 1e-6  # minutes, so that a step does not find itself in the crowd
QUIET = 0.45  # a crowd, for each server, in which hardly anybody has to wait
QUIET_SHARE = 0.15  # of the steps, those with the least crowd, where it is not known who had to wait
LEAST_CLASS_MEAN = 0.2  # of the mean service time, since a linear fit can fall below zero
INTERCEPT_RIDGE = 1e-6  # only enough to keep the fit of an activity without trusted steps solvable


@dataclass(frozen=True)
class StaffedPool:
    """A pool over the period of one log, and the `line` of each case. Its shifts start at instants."""

    roster: PoolRoster
    servers: Servers
    line: Ints

    @property
    def name(self) -> str:
        return self.roster.name

    @property
    def activities(self) -> tuple[str, ...]:
        return self.roster.activities

    @classmethod
    def during(cls, log: EventLog, roster: PoolRoster) -> "StaffedPool":
        period = np.array([log.arrival[0], log.done.max()])
        on_wall = (group.shifts(*log.clock.wall(period)) for group in roster.groups)
        groups = tuple(Shifts(log.clock.instant(each.starts), each.servers.astype(np.int64)) for each in on_wall)
        takes, line = np.unique(roster.takes(log.attributes), axis=0, return_inverse=True)
        return cls(roster, Servers(groups, takes), line.ravel())


class Abandoned(NamedTuple):
    """The waits that were given up: when each began and ended, and the rest as in `PoolSteps`."""

    rows: Ints
    ready: Floats
    left: Floats
    case: Ints
    activity: Ints
    features: Floats

    def at(self, rows: Flags) -> "Abandoned":
        return Abandoned(*(column[rows] for column in self))


@dataclass(frozen=True)
class PoolSteps:
    """Times are instants. `activity` counts within the pool; `features` is a 1 and then the attribute features."""

    rows: Ints
    case: Ints
    ready: Floats
    done: Floats
    recorded_start: Floats
    activity: Ints
    features: Floats
    servers: Servers
    line: Ints
    activity_count: int
    abandoned: Abandoned
    trusted: Flags  # False at the times when the log contradicts the roster

    @classmethod
    def of(
        cls,
        log: EventLog,
        pool: StaffedPool,
        attribute_features: Floats,
        wanted: Ints,
        ready: Floats,
        events: Flags | None = None,
    ) -> "PoolSteps":
        """`ready` is when each event came to this pool. Its steps are all of its activities, or the `events` marked."""
        rows = np.flatnonzero(log.is_any(pool.activities) if events is None else events)
        rows = rows[np.argsort(ready[rows], kind="stable")]
        within = pd.Index(pool.activities).get_indexer(log.activities)
        awaited = np.append(within, -1)[wanted]
        gave_up = np.flatnonzero(awaited >= 0)
        features = np.column_stack([np.ones(len(attribute_features)), attribute_features])
        leavers = log.case[gave_up]
        return cls(
            rows=rows,
            case=log.case[rows],
            ready=ready[rows],
            done=log.done[rows],
            recorded_start=log.events["start"].to_numpy(float)[rows],
            activity=within[log.activity[rows]].clip(min=0),
            features=features[log.case[rows]],
            servers=pool.servers,
            line=pool.line[log.case[rows]],
            activity_count=len(pool.activities),
            abandoned=Abandoned(
                gave_up, ready[gave_up], log.done[gave_up], leavers, awaited[gave_up], features[leavers]
            ),
            trusted=np.ones(len(rows), dtype=bool),
        )

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def shifts(self) -> Shifts:
        """Of all its servers together."""
        return self.servers.total

    def swept(self, turnaround: Floats | float) -> Floats:
        """The starts that the completions imply, whether or not any are recorded."""
        return recover_starts(self.ready, self.done, turnaround, self.servers, self.line).start

    @property
    def has_starts(self) -> bool:
        """Whether the log records most starts. A start column that merely repeats the completion records none."""
        return bool((self.recorded_start < self.done).mean() > 0.5)

    def starts(self, turnaround: Floats | float) -> Floats:
        """The recorded starts if most steps have one, and else the swept ones. No step starts before it is ready."""
        swept = self.swept(turnaround)
        if not self.has_starts:
            return swept
        return np.where(np.isnan(self.recorded_start), swept, np.maximum(self.recorded_start, self.ready))

    @cached_property
    def crowd(self) -> Floats:
        """How many each step found waiting or being served, for each server on duty.

        Those who later give up must count, or the crowd would tell how fast the queue was about to move.
        """
        return self._per_server(self.ready - JUST_BEFORE, self.ready, self.done)

    @property
    def ties(self) -> Flags:
        """Which steps were completed at the same recorded time as another."""
        _, group, counts = np.unique(self.done, return_inverse=True, return_counts=True)
        return counts[group] > 1

    def queue_at(self, start: Floats) -> Floats:
        """How many others were left waiting as each step began, for each server on duty."""
        return self._per_server(start, np.minimum(self.ready, start), start)

    def _per_server(self, times: Floats, entered: Floats, left: Floats) -> Floats:
        present = present_at(times, entered, left) + present_at(times, self.abandoned.ready, self.abandoned.left)
        return present / np.maximum(self.shifts.at(times), 1)

    def class_means(self, values: Floats, weight: Floats | Flags | None = None) -> Floats:
        """What each step's activity and attributes predict of `values`, by a linear fit for each activity."""
        return np.einsum("sf,sf->s", self.class_coefficients(values, weight)[self.activity], self.features)

    def everyones(self) -> tuple[Ints, Floats]:
        """The activities and features of the steps, and then of the waits that were given up."""
        gave_up = self.abandoned
        return np.append(self.activity, gave_up.activity), np.vstack([self.features, gave_up.features])

    def class_coefficients(self, values: Floats, weight: Floats | Flags | None = None) -> Floats:
        """Those of that fit: (activities, features)."""
        coefficients = np.zeros((self.activity_count, self.features.shape[1]))
        ridge = np.diag([INTERCEPT_RIDGE, *np.ones(self.features.shape[1] - 1)])
        for activity in np.unique(self.activity):
            rows = self.activity == activity
            features = self.features[rows]
            weighted = features.T if weight is None else features.T * weight[rows]
            coefficients[activity] = np.linalg.solve(weighted @ features + ridge, weighted @ values[rows])
        return coefficients
