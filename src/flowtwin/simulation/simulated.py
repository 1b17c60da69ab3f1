"""What a replication leaves behind: an event log like an observed one, and what only a simulation can know."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from flowtwin.arrays import Flags, Floats, Ints
from flowtwin.logs.eventlog import EventLog
from flowtwin.simulation.demand import Replication
from flowtwin.simulation.department import RECORD, Department


@dataclass(frozen=True)
class Simulated:
    """`everyone` includes the warm-up. `wanted` is the activity that each of its events was waiting for."""

    replication: Replication
    everyone: EventLog
    wanted: Ints
    stays: Floats  # (2, patients): arrival and departure, which is infinite for those who had not left
    scored: Flags
    exploded: bool

    @cached_property
    def log(self) -> EventLog:
        """The scored cases."""
        return self.everyone.select(self.scored)


def collect(department: Department) -> Simulated:
    records = np.frombuffer(department.records).reshape(-1, len(RECORD))
    case, activity, start, done, wanted = records[np.argsort(records[:, 0], kind="stable")].T
    cases, case = np.unique(case.astype(int), return_inverse=True)
    names = pd.Categorical.from_codes(activity.astype(int), list(department.workings.encoder.activities))
    stays = np.array([department.patients.wall, department.departures])
    arrival, finished = department.patients.wall[cases], np.isfinite(stays[1, cases])
    log = EventLog(
        pd.DataFrame({"case": case, "activity": names, "start": start, "done": done}),
        pd.DataFrame({"id": (cases + 1).astype(str), "arrival": arrival, "began": True, "finished": finished}),
        department.patients.attributes.iloc[cases].reset_index(drop=True),
        department.workings.options,
        source="the simulation",
    )
    scored = (arrival >= department.period.scored_from) & (arrival < department.period.scored_until)
    return Simulated(department.replication, log, wanted.astype(int), stays, scored, department.exploded)
