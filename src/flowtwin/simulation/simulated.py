"""What a replication leaves behind: an event log like an observed one, and what only a simulation can know."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from flowtwin.arrays import Flags, Floats, Ints
from flowtwin.logs.eventlog import EventLog
from flowtwin.simulation import chance
from flowtwin.simulation.demand import Replication
from flowtwin.simulation.department import RECORD, Department
from flowtwin.simulation.model import Workings
from flowtwin.state.attributes import attribute_features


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
    log = _as_recorded(log, department.workings, department.patients.key[cases])
    scored = (arrival >= department.period.scored_from) & (arrival < department.period.scored_until)
    return Simulated(department.replication, log, wanted.astype(int), stays, scored, department.exploded)


def _as_recorded(log: EventLog, workings: Workings, keys: Ints) -> EventLog:
    recording, events = workings.recording, log.events
    if recording.work and len(keys):
        features = attribute_features(workings.encoder.attributes, log.attributes)
        events = events.assign(start=recording.starts(log, features, chance.uniforms(keys, 0, chance.WORK_SHARE)))
    shows_start = chance.uniforms(keys, 0, chance.RECORDED) < recording.start_share
    return replace(log, events=events, cases=log.cases.assign(shows_start=shows_start))
