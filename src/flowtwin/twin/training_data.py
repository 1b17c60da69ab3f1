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
from flowtwin.logs.parallel import as_found
from flowtwin.privacy import LEAST_GROUP, is_small
from flowtwin.staffing.recovery import StaffingStudy, study_staffing
from flowtwin.staffing.roster import Roster
from flowtwin.state.attributes import Attribute, learn_attributes
from flowtwin.state.features import Encoder
from flowtwin.state.relevance import with_useful_crowd
from flowtwin.state.steps import Steps, encode, learn_encoder
from flowtwin.state.timetable import Timetable
from flowtwin.twin.rare_activities import cases_by_activity, pool_activities, pool_by_activity
from flowtwin.twin.recency import Recency

LEAST_CASES = 30  # Fewer leave next to none for validation.
VALIDATION_BLOCKS = 8  # One block of days in so many is kept for validation.
MOST_CENSORED_SHARE = 0.3  # of the cases, that are left out for arriving late, however long the stays
LONG_STAY_QUANTILE = 0.95  # A case has had time to end if a stay of this quantile fits before the end of the log.
RECENT = 0.25  # of the weight of the latest cases: those of the last two half-lives
COMMON_MOVES = 40  # Rarer moves add noise, and no sign of a change.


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
        minutes = _minutes(self.log, self.part, self.timetable, self.study)
        steps = encode(self.log, self.encoder, minutes)
        if self.study:
            steps = self.study.without_abandonment(steps.select(self.part[steps.case]))
        steps = steps.select(self.learned[steps.case])
        weight = self.recency(self.log.clock.wall(self.log.arrival))
        return replace(steps, weight=weight[steps.case])

    def split(self) -> tuple[Steps, Steps]:
        """Training and validation steps. They are parted by whole days, because cases of one day share a crowd."""
        arrival = self.log.arrival[self.learned]
        _, blocks = np.unique(arrival // DAY, return_inverse=True)
        if blocks.max() < 2 * VALIDATION_BLOCKS:
            blocks = np.arange(len(arrival)) * 2 * VALIDATION_BLOCKS // len(arrival)
        validation_cases = blocks % VALIDATION_BLOCKS == VALIDATION_BLOCKS // 2
        validation = np.repeat(validation_cases, self.steps.lengths)
        return self.steps.select(~validation), self.steps.select(validation)


def prepare(log: EventLog, part: Flags, roster: Roster | None, encoder: Encoder | None = None) -> TrainingData:
    """Learn everything but the policy from the cases in `part`. An earlier `encoder` is kept if it still fits."""
    learned = part & log.whole & _uncensored(log, part)
    rare, kept = _rare_and_common(log, learned)
    log = pool_activities(log, rare, kept, pool_by_activity(roster))
    learned = _without_rare_activities(log, learned)
    attributes = learn_attributes(log.attributes[learned])
    if encoder and not encoder.covers(log.select(learned).activities, attributes):
        encoder = None
    if encoder:
        attributes = encoder.attributes

    own = log.select(part)
    roster = _busy_pools(roster, own)
    recency = _recency(log.select(learned))
    recent = own.arrival[recency(own.clock.wall(own.arrival)) >= RECENT]
    study = study_staffing(as_found(own), roster, attributes, since=recent[0]) if roster else None
    pooled = study.pooled if study else np.zeros(len(own.done), dtype=bool)

    timetable = Timetable.learn(own, unpooled=~pooled)
    if encoder is None:
        minutes = _minutes(log, part, timetable, study)
        encoder = _encoder(log, learned, minutes, crowd=study is None)
    arrivals, arrival_recency = _arrivals(own, encoder.attributes)
    return TrainingData(
        log=log,
        part=part,
        learned=learned,
        encoder=encoder,
        timetable=timetable,
        study=study,
        recency=recency,
        arrivals=arrivals,
        arrival_recency=arrival_recency,
        rare_activities=len(rare),
    )


def _without_rare_activities(log: EventLog, cases: Flags) -> Flags:
    """Where even a pool of activities is too small, its few cases are not learned from."""
    is_rare = is_small(cases_by_activity(log, cases))
    has_rare = np.logical_or.reduceat(is_rare[log.activity], log.bounds[:-1])
    learned = cases & ~has_rare
    if learned.sum() < LEAST_CASES:
        raise InputError(
            f"{log.source}: only {learned.sum()} whole cases are there to learn from, and a twin needs at least "
            f"{LEAST_CASES}. Export a longer period."
        )
    return learned


def _busy_pools(roster: Roster | None, log: EventLog) -> Roster | None:
    """Without the pools that serve only a few cases. One that serves none is for the study to refuse."""
    if roster is None:
        return None
    pools = []
    for pool in roster.pools:
        served = np.unique(log.case[log.is_any(pool.activities)])
        if not 0 < len(served) < LEAST_GROUP:
            pools.append(pool)
    return replace(roster, pools=tuple(pools)) if pools else None


def _rare_and_common(log: EventLog, learned: Flags) -> tuple[list[str], list[str]]:
    """The activities that are too rare to name, in the `learned` cases or in the log, and those that are not."""
    names = np.array(log.activities, dtype=object)
    cases = cases_by_activity(log, learned)
    rare = is_small(cases) | is_small(cases_by_activity(log))
    return list(names[rare]), list(names[cases >= LEAST_GROUP])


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
    long_stay = np.quantile(stays, LONG_STAY_QUANTILE) if len(stays) else 0.0
    return float(log.done.max() - long_stay)


def _uncensored(log: EventLog, part: Flags) -> Flags:
    kept_anyway = np.quantile(log.arrival[part], 1 - MOST_CENSORED_SHARE)
    return log.arrival <= max(uncensored_until(log, part), kept_anyway)


def _recency(log: EventLog) -> Recency:
    """By whichever changes faster: the stays or the routes."""
    wall = log.clock.wall(log.arrival)
    stays = log.departure - log.arrival
    median_stay = max(np.median(stays), 1e-9)
    signs = (np.log1p(stays / median_stay), _common_moves(log))
    found = (Recency.learn(wall, sign, np.ones(len(wall)), len(wall)) for sign in signs)
    return min(found, key=lambda each: each.half_life_weeks or np.inf)


def _common_moves(log: EventLog) -> Flags:
    """Which cases make each of the commonest moves from one activity to the next."""
    move = np.unique(log.previous_activity * len(log.activities) + log.activity, return_inverse=True)[1]
    common = np.argsort(-np.bincount(move), kind="stable")[:COMMON_MOVES]
    return np.column_stack([np.logical_or.reduceat(move == each, log.bounds[:-1]) for each in common])


def _arrivals(log: EventLog, attributes: tuple[Attribute, ...]) -> tuple[ArrivalProcess, Recency]:
    began = log.cases["began"].to_numpy(bool)
    stretches = covered(log)
    if np.diff(stretches).sum() <= 0:
        raise InputError(f"{log.source}: all cases arrive at one moment, so there is no arrival rate to learn.")
    wall = log.clock.wall(log.arrival[began])
    steady = learn_arrivals(wall, log.attributes[began], (), stretches, Recency(0.0, None))
    hours, counts, exposure = hourly_counts(wall, stretches)
    recency = Recency.learn(hours, counts, steady.expected(hours) * exposure, len(wall))
    return learn_arrivals(wall, log.attributes[began], attributes, stretches, recency), recency
