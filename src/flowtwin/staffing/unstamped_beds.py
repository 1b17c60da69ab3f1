"""Recovers when beds were taken, where only the next step of the staff is stamped."""

import numpy as np
import pandas as pd

from flowtwin.arrays import Floats, Ints
from flowtwin.clock import DAY, HOUR
from flowtwin.engine.queue_replay import recover_starts
from flowtwin.logs.eventlog import EventLog
from flowtwin.staffing.pool_steps import PoolSteps
from flowtwin.state.occupancy import present_at

TRIED_CLEANINGS = np.linspace(0.0, 0.36, 19)  # of the time for which a bed is kept
CHANCE = 1.0  # standard errors


def swept_beds(steps: PoolSteps, given_back: Floats, cleaning: float) -> Floats:
    """A bed is taken as soon as one is free and clean."""
    busy_after = given_back - steps.done + cleaning
    return recover_starts(steps.ready, steps.done, busy_after, steps.servers, steps.line).start


def waiting_to_go(log: EventLog, last_rows: Ints) -> tuple[Floats, Floats]:
    """The last step in each bed. More patients in it leave fewer beds, and make no work for the staff."""
    return log.ready[last_rows], log.done[last_rows]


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
