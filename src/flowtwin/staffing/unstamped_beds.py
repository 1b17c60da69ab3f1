"""Recovers when beds were taken, where only the next step of the staff is stamped."""

import numpy as np
import pandas as pd

from flowtwin.arrays import Flags, Floats, Ints
from flowtwin.clock import DAY, HOUR
from flowtwin.engine.queue_replay import recover_starts
from flowtwin.logs.eventlog import EventLog
from flowtwin.privacy import LEAST_GROUP
from flowtwin.staffing.pool_steps import PoolSteps
from flowtwin.state.occupancy import present_at

TRIED_CLEANINGS = np.linspace(0.0, 0.36, 19)  # of the time for which a bed is kept
CHANCE = 1.0  # standard errors
DOUBTFUL_BEDS = 1  # The sweep may show so many free when all are taken, since cleanings vary.
STRAY_SHARE = 0.03  # of those who give up, that seem to pass over more free beds than that even so


def swept_beds(steps: PoolSteps, given_back: Floats, cleaning: float) -> Floats:
    """A bed is taken as soon as one is free and clean."""
    busy_after = given_back - steps.done + cleaning
    return recover_starts(steps.ready, steps.done, busy_after, steps.servers, steps.line).start


def waiting_to_go(log: EventLog, last_rows: Ints) -> tuple[Floats, Floats]:
    """The last step in each bed. More patients in it leave fewer beds, and make no work for the staff."""
    return log.ready[last_rows], log.done[last_rows]


def left_from_beds(steps: PoolSteps, start: Floats, clean_again: Floats, rng: np.random.Generator) -> Flags:
    """Which of those who gave up had a bed. If some clearly did, each is as likely to as others who waited then."""
    left = steps.abandoned.left
    free = steps.servers.groups[-1].at(left) - present_at(left, start, clean_again)
    clearly = free > DOUBTFUL_BEDS
    if clearly.sum() < max(LEAST_GROUP, STRAY_SHARE * len(left)):
        return np.zeros(len(left), dtype=bool)
    in_bed = present_at(left, start, steps.done)
    return clearly | (rng.random(len(left)) * (present_at(left, steps.ready, steps.done) + 1) < in_bed)


def first_cleaning(steps: PoolSteps, going: tuple[Floats, Floats], least: float) -> float:
    """With too short a cleaning, the time that is left for the staff grows with the patients who are `going`."""
    given_back = going[1]
    blocked = pd.Series(present_at(steps.ready, *going), dtype=float)
    blocked -= blocked.groupby(steps.ready % DAY // HOUR).transform("mean")
    day = np.unique(steps.ready // DAY, return_inverse=True)[1]
    for cleaning in TRIED_CLEANINGS * (given_back - steps.done).mean():
        left_over = steps.done - swept_beds(steps, given_back, cleaning)
        by_day = np.bincount(day, blocked * (left_over - left_over.mean()))
        if by_day.sum() <= CHANCE * np.linalg.norm(by_day):
            break
    return max(float(cleaning), least)
