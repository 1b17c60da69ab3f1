"""What a replication leaves behind: an event log like an observed one, and what only a simulation can know."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from flowtwin.arrays import Flags, Floats, Ints
from flowtwin.engine.call_in import CallIn
from flowtwin.engine.patient_flow import Completions
from flowtwin.engine.shifts import Rota
from flowtwin.engine.usage import Usage
from flowtwin.logs.eventlog import EventLog
from flowtwin.simulation import chance
from flowtwin.simulation.department_run import DepartmentRun
from flowtwin.simulation.model import Model
from flowtwin.simulation.replication import Replication
from flowtwin.state.attributes import attribute_features


@dataclass(frozen=True)
class Simulated:
    """`everyone` has each case that completed a step, the warm-up included, and `scored` marks some of them.

    `arrival` and `departure` (infinite for those who had not left) are of all patients, as `usage` numbers them.
    `logged` has the number of each case of `everyone`. `rotas` are of each pool's groups, with their time off.
    """

    replication: Replication
    everyone: EventLog
    scored: Flags
    logged: Ints
    arrival: Floats
    departure: Floats
    usage: dict[str, Usage]
    calls: dict[str, Sequence[CallIn]]
    rotas: dict[str, list[Rota]]
    exploded: bool

    @cached_property
    def log(self) -> EventLog:
        """The scored cases."""
        return self.everyone.select(self.scored)

    def stretches(self, steps: tuple[str, ...]) -> pd.DataFrame:
        """`since` and `until` when each `patient`, as `usage` numbers them, was in one of these steps."""
        log = self.everyone
        own = log.is_any(steps)
        return pd.DataFrame({"patient": self.logged[log.case[own]], "since": log.ready[own], "until": log.done[own]})


def collect(run: DepartmentRun) -> Simulated:
    model = run.model
    patients = run.patients
    completed = run.flow.completions()
    departure = run.flow.departure_times(len(patients))
    completed = _as_stamped(completed, model)
    first = np.diff(completed.case, prepend=-1) != 0
    logged = completed.case[first]
    events = {
        "case": np.cumsum(first) - 1,
        "activity": pd.Categorical.from_codes(completed.activity, list(model.activities)),
        "start": completed.start,
        "done": completed.done,
    }
    cases = {
        "id": pd.array(logged + 1).astype(str),
        "arrival": patients.wall[logged],
        "began": True,
        "finished": np.isfinite(departure[logged]),
    }
    attributes = patients.attributes.iloc[logged].reset_index(drop=True)
    log = EventLog(pd.DataFrame(events), pd.DataFrame(cases), attributes, model.options, source="the simulation")
    return Simulated(
        replication=run.replication,
        everyone=_as_recorded(log, model, patients.key[logged]),
        scored=run.scored[logged],
        logged=logged,
        arrival=patients.wall,
        departure=departure,
        usage={resource.name: resource.usage() for resource in run.flow.resources},
        calls={resource.name: resource.calls for resource in run.flow.resources},
        rotas={resource.name: [group.rota for group in resource.groups] for resource in run.flow.resources},
        exploded=run.exploded,
    )


def _as_stamped(completed: Completions, model: Model) -> Completions:
    """Of hidden work, a log shows only the start of some steps and the end of the others."""
    hidden = [name for queue in model.queues if queue.work for name in queue.activities]
    if not hidden:
        return completed
    is_hidden = np.isin(model.activities, hidden)[completed.activity]
    is_start = is_hidden & np.isin(model.activities, model.options.starts)[completed.activity]
    done = np.where(is_start, completed.start, completed.done)
    order = np.lexsort((done, completed.case))
    stamped = completed._replace(start=np.where(is_hidden, np.nan, completed.start), done=done)
    return Completions._make(column[order] for column in stamped)


def _as_recorded(log: EventLog, model: Model, keys: Ints) -> EventLog:
    recording = model.recording
    events = log.events
    if recording.work and len(keys):
        features = attribute_features(model.encoder.attributes, log.attributes)
        events = events.assign(start=recording.starts(log, features, chance.uniforms(keys, chance.WORK_SHARE)))
    shows_start = chance.uniforms(keys, chance.RECORDED) < recording.start_share
    return replace(log, events=events, cases=log.cases.assign(shows_start=shows_start))
