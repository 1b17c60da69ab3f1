"""Parts a log into the cases that a first model learns from and those that test it."""

from dataclasses import dataclass, replace

import numpy as np

from flowtwin.arrays import Flags
from flowtwin.clock import DAY
from flowtwin.errors import InputError
from flowtwin.logs import EventLog
from flowtwin.logs.parallel import with_parallel_steps
from flowtwin.staffing.roster import Roster
from flowtwin.twin.training_data import TrainingData, prepare

# Of the gap between two arrivals. The middle, between whole minutes, is often the time of some other event.
CUT_SHARE = 0.382


@dataclass(frozen=True)
class FirstPart:
    """The training data of the cases that arrive before the instant `cut`."""

    cut: float
    data: TrainingData

    @classmethod
    def of(cls, log: EventLog, roster: Roster | None, holdout: float) -> "FirstPart":
        cut, part = split(log, holdout)
        log = with_parallel_steps(log, part)
        return cls(cut, prepare(log, part, staffed_so_far(roster, log, part)))


def split(log: EventLog, holdout: float) -> tuple[float, Flags]:
    """An instant between two arrivals with `holdout` of the cases after it, and which cases come before it."""
    arrival = log.arrival
    cases = len(arrival)
    first_held_out = int(cases * (1 - holdout) + 1e-9)
    boundary = arrival[min(first_held_out, cases - 1)]
    if arrival[0] == boundary and cases > 1:
        raise InputError(
            f"{log.source}: all or most cases arrive at one moment, so there is no arrival rate to learn. Check --time."
        )
    if first_held_out >= cases:
        return midnight_after(arrival[-1]), np.ones(cases, dtype=bool)
    part = arrival < boundary
    last_before = arrival[max(part.sum() - 1, 0)]
    return float(boundary - CUT_SHARE * (boundary - last_before)), part


def midnight_after(instant: float) -> float:
    return float((instant // DAY + 1) * DAY)


def staffed_so_far(roster: Roster | None, log: EventLog, part: Flags) -> Roster | None:
    """Without the pools that open only in the held-out part."""
    if roster is None:
        return None
    in_part = part[log.case]
    pools = tuple(pool for pool in roster.pools if log.is_any(pool.activities)[in_part].any())
    return replace(roster, pools=pools) if pools else roster
