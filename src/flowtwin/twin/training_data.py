"""Prepares part of a log for learning: which cases count and how much, and what each step's minutes are."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from flowtwin.arrays import Flags, Floats
from flowtwin.arrivals import ArrivalProcess, hourly_counts, learn_arrivals
from flowtwin.clock import DAY
from flowtwin.errors import InputError
from flowtwin.logs.coverage import covered
from flowtwin.logs.eventlog import EventLog
from flowtwin.privacy import LEAST_GROUP, is_small
from flowtwin.staffing.queues import Staffing
from flowtwin.staffing.recovery import StaffingStudy, study_staffing
from flowtwin.staffing.roster import Roster
from flowtwin.state.attributes import learn_attributes
from flowtwin.state.features import Encoder
from flowtwin.state.relevance import with_useful_crowd
from flowtwin.state.steps import Steps, encode, learn_encoder
from flowtwin.state.timetable import Timetable
from flowtwin.twin.rare_activities import cases_by_activity, pool_activities
from flowtwin.twin.recency import Recency

LEAST_CASES = 30
VALIDATION_BLOCKS = 8  # One block of days in so many is kept for validation.
MOST_CENSORED_SHARE = 0.3
NEW_HURRY = 0.05
COMMON_MOVES = 40


@dataclass(frozen=True)
class TrainingData:
    """`log` is the whole log, since every case counts in the census. Only the cases in `learned` are in `steps`.

    Its rare activities are pooled, and `rare_activities` counts them.
    """

    log: EventLog
    part: Flags
    learned: Flags
    encoder: Encoder
    timetable: Timetable
    study: StaffingStudy | None
    recency: Recency
    arrivals: ArrivalProcess
    arrival_recency: Recency
    rare_activities: int = 0

    @cached_property
    def steps(self) -> Steps:
        steps = encode(self.log, self.encoder, _minutes(self.log, self.part, self.timetable, self.study))
        if self.study:
            steps = self.study.without_abandonment(steps.select(self.part[steps.case]))
        steps = steps.select(self.learned[steps.case])
        return replace(steps, weight=self.recency(self.log.clock.wall(self.log.arrival))[steps.case])

    def hurried_as(self, staffing: Staffing | None) -> "TrainingData":
        """These lessons with service times freed of a settled model's hurry, where that is far from their own."""
        if not (self.study and staffing):
            return self
        own = [queue.hurry for queue in self.study.staffing.queues]
        by_pool = {queue.name: queue.hurry for queue in staffing.queues}
        settled = [by_pool.get(queue.name, queue.hurry) for queue in self.study.staffing.queues]
        hurries = [new if abs(new.most - old.most) > NEW_HURRY else old for old, new in zip(own, settled, strict=True)]
        return (
            self if hurries == own else replace(self, study=self.study.with_hurry(self.log.select(self.part), hurries))
        )

    def split(self) -> tuple[Steps, Steps]:
        """Training and validation steps. They are parted by whole days, because cases of one day share a crowd."""
        arrival = self.log.arrival[self.learned]
        blocks = np.unique(arrival // DAY, return_inverse=True)[1]
        if blocks.max() < 2 * VALIDATION_BLOCKS:
            blocks = np.arange(len(arrival)) * 2 * VALIDATION_BLOCKS // len(arrival)
        validation = np.repeat(blocks % VALIDATION_BLOCKS == VALIDATION_BLOCKS // 2, self.steps.lengths)
        return self.steps.select(~validation), self.steps.select(validation)


def prepare(log: EventLog, part: Flags, roster: Roster | None, encoder: Encoder | None = None) -> TrainingData:
    """Learn everything but the policy from the cases in `part`. An earlier `encoder` is kept if it still fits."""
    learned = part & log.whole & _uncensored(log, part)
    rare, kept = _rare_and_common(log, learned)
    log = pool_activities(log, rare, kept, roster)
    # Where even a pool of activities is too small, its few cases are not learned from.
    learned &= ~np.logical_or.reduceat(is_small(cases_by_activity(log, learned))[log.activity], log.bounds[:-1])
    if learned.sum() < LEAST_CASES:
        raise InputError(
            f"{log.source}: only {learned.sum()} whole cases are there to learn from, and a twin needs at least "
            f"{LEAST_CASES}. Export a longer period."
        )
    roster = busy_pools(roster, log, part)
    own = log.select(part)
    pooled = tuple(name for pool in roster.pools for name in pool.activities) if roster else ()
    timetable = Timetable.learn(own, ~own.is_any(pooled))
    attributes = learn_attributes(log.attributes[learned])
    if encoder and not encoder.covers(log.select(learned).activities, attributes):
        encoder = None
    study = study_staffing(own, roster, encoder.attributes if encoder else attributes) if roster else None
    encoder = encoder or _encoder(log, learned, _minutes(log, part, timetable, study), crowd=roster is None)
    arrivals = _arrivals(own, encoder)
    return TrainingData(log, part, learned, encoder, timetable, study, _recency(log, learned), *arrivals, len(rare))


def busy_pools(roster: Roster | None, log: EventLog, part: Flags) -> Roster | None:
    """Without the pools that serve only a few cases of this part. One that serves none is for the study to refuse."""
    if roster is None:
        return None
    served = (np.unique(log.case[log.is_any(pool.activities) & part[log.case]]) for pool in roster.pools)
    pools = tuple(pool for pool, cases in zip(roster.pools, served, strict=True) if not 0 < len(cases) < LEAST_GROUP)
    return replace(roster, pools=pools) if pools else None


def _rare_and_common(log: EventLog, learned: Flags) -> tuple[list[str], list[str]]:
    """The activities that are too rare to name, in the `learned` cases or in the log, and those that are not."""
    names = np.array(log.activities, dtype=object)
    cases = cases_by_activity(log, learned)
    return list(names[is_small(cases) | is_small(cases_by_activity(log))]), list(names[cases >= LEAST_GROUP])


def _encoder(log: EventLog, learned: Flags, minutes: Floats, crowd: bool) -> Encoder:
    encoder = learn_encoder(log, learned, minutes, crowd)
    if not crowd:
        return encoder
    steps = encode(log, encoder, minutes)
    return with_useful_crowd(encoder, steps.select(learned[steps.case]))


def _minutes(log: EventLog, part: Flags, timetable: Timetable, study: StaffingStudy | None) -> Floats:
    """Service times for pooled steps, and sojourns for the others, so that no wait is counted twice."""
    minutes = timetable.sojourns(log)
    if study:
        minutes[np.flatnonzero(part[log.case])[study.pooled]] = study.service[study.pooled]
    return minutes


def uncensored_until(log: EventLog, part: Flags) -> float:
    """Of the cases that arrive after this instant, only the quick ones are whole, going by the stays in `part`."""
    stays = (log.departure - log.arrival)[part & log.whole]
    return float(log.done.max() - (np.quantile(stays, 0.95) if len(stays) else 0.0))


def _uncensored(log: EventLog, part: Flags) -> Flags:
    return log.arrival <= max(uncensored_until(log, part), np.quantile(log.arrival[part], 1 - MOST_CENSORED_SHARE))


def _recency(log: EventLog, learned: Flags) -> Recency:
    """By whichever changes faster: the stays or the routes."""
    own = log.select(learned)
    wall = own.clock.wall(own.arrival)
    stays = own.departure - own.arrival
    signs = (np.log1p(stays / max(np.median(stays), 1e-9)), _common_moves(own))
    found = (Recency.learn(wall, sign, np.ones(len(wall)), len(wall)) for sign in signs)
    return min(found, key=lambda each: each.half_life_weeks or np.inf)


def _common_moves(log: EventLog) -> Flags:
    """Which cases make each of the commonest moves from one activity to the next."""
    move = np.unique(log.previous_activity * len(log.activities) + log.activity, return_inverse=True)[1]
    common = np.argsort(-np.bincount(move), kind="stable")[:COMMON_MOVES]
    return np.column_stack([np.logical_or.reduceat(move == each, log.bounds[:-1]) for each in common])


def _arrivals(log: EventLog, encoder: Encoder) -> tuple[ArrivalProcess, Recency]:
    began = log.cases["began"].to_numpy(bool)
    stretches = covered(log)
    if np.diff(stretches).sum() <= 0:
        raise InputError(f"{log.source}: all cases arrive at one moment, so there is no arrival rate to learn.")
    wall = log.clock.wall(log.arrival[began])
    steady = learn_arrivals(wall, log.attributes[began], (), stretches, Recency(0.0, None))
    hours, counts, exposure = hourly_counts(wall, stretches)
    recency = Recency.learn(hours, counts, steady.expected(hours) * exposure, len(wall))
    return learn_arrivals(wall, log.attributes[began], encoder.attributes, stretches, recency), recency
