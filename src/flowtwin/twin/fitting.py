"""Fits a twin to a log, and validates it."""

from dataclasses import replace
from importlib.metadata import version
from pathlib import Path, PurePath
from typing import TypeAlias

import numpy as np
import pandas as pd

from flowtwin.arrays import Flags
from flowtwin.clock import DAY
from flowtwin.errors import InputError, check_seed, listing, within
from flowtwin.logs import EventLog, read_log
from flowtwin.logs.kpis import kpis
from flowtwin.logs.names import folded
from flowtwin.policies import Learner, check_trainable, learner_named
from flowtwin.policies.tuning import tune
from flowtwin.privacy import LEAST_GROUP
from flowtwin.progress import Progress, labelled, silent
from flowtwin.simulation.execution import Workers
from flowtwin.simulation.model import Model
from flowtwin.staffing.recovery import PoolFindings
from flowtwin.staffing.roster import Roster
from flowtwin.staffing.roster_file import read_roster
from flowtwin.twin.conforming import conform, measured_alike, restaffed
from flowtwin.twin.learning import learn
from flowtwin.twin.notes import fit_notes
from flowtwin.twin.pooling_notes import pooling_notes
from flowtwin.twin.record import FitRecord
from flowtwin.twin.training_data import TrainingData, prepare
from flowtwin.twin.twin import Twin
from flowtwin.twin.validation import Validation, replay_log

RosterSource: TypeAlias = Roster | str | Path | pd.DataFrame
LogSource: TypeAlias = EventLog | str | Path | pd.DataFrame
VALIDATION_RUNS = 10


def fit(
    log: EventLog,
    roster: RosterSource | None = None,
    policy: str | Learner = "pf-lstm",
    *,
    holdout: float = 0.2,
    seed: int = 0,
    tune_minutes: float = 0.0,
    workers: Workers = Workers(),
    progress: Progress = silent,
) -> Twin:
    """Learn a twin from the earlier cases, validate it on the last `holdout` of them, and then learn from all."""
    learner = learner_named(policy) if isinstance(policy, str) else policy
    check_trainable(learner)
    check_read(log)
    within("--holdout", holdout, 0, 0.5)
    check_seed(seed)
    within("--tune", tune_minutes, 0, 10_000)
    roster = as_roster(roster, log)
    notes = []
    everyone = np.ones(len(log.cases), dtype=bool)
    cut, part = split(log, holdout)
    progress("Studying the log", 0, 1)
    data = prepare(log, part, staffed_so_far(roster, log, part))
    progress("Studying the log", 1, 1)
    policy_so_far = None
    if tune_minutes:
        learner, policy_so_far, tried = tune(learner, *data.split(), tune_minutes, seed, progress)
        notes.append(f"Tuning tried {tried} settings on validation days, and chose {learner}.")
    first_pass = progress if part.all() else labelled(progress, "pass 1 of 2")
    model, stay_ratio = learn(data, learner, seed, workers, first_pass, fitted=policy_so_far)
    earlier = None
    validation = None
    first_kpis = kpis(log.select(part))
    if not part.all():
        earlier = model
        start = data.encoder
        if (log.whole & ~part).sum() >= LEAST_GROUP:
            replayed = replay_log(earlier, data.log, cut, first_kpis, VALIDATION_RUNS, seed, workers, progress)
            validation = replayed.brief()
        data = prepare(log, everyone, roster, start).hurried_as(earlier.staffing)
        further = earlier.policy if data.encoder is start else None
        model, stay_ratio = learn(data, learner, seed, workers, labelled(progress, "pass 2 of 2"), start=further)
    record = FitRecord(
        version=version("flowtwin"),
        source=PurePath(log.source).name,
        cases=int(log.whole.sum()),
        seed=seed,
        holdout=holdout,
        held_out_after=cut,
        learned_until=float((log.arrival[-1] // DAY + 1) * DAY),
        first_part_kpis=first_kpis,
        whole_log_kpis=kpis(log),
        pools=_findings(data, model),
        stay_ratio=stay_ratio,
        notes=(*fit_notes(data, stay_ratio), *pooling_notes(data, roster), *notes),
        utc_offsets=tuple(sorted(set(log.clock.offsets))) if log.clock.aware else (),
    )
    return Twin(learner, model, earlier, record, validation)


def validate(
    twin: Twin,
    log: LogSource,
    roster: RosterSource | None = None,
    *,
    runs: int = VALIDATION_RUNS,
    seed: int = 0,
    workers: Workers = Workers(),
    progress: Progress = silent,
) -> Validation:
    """Replay the arrivals that the twin has not learned from.

    In its own log those are the held-out cases, replayed by the model of the first part. A log that goes on for at
    least a week beyond that one is scored from there on, by the model that answers the what-ifs. `roster` replaces the
    twin's own, for a period that was staffed otherwise.
    """
    within("--runs", runs, 1, 10_000)
    check_seed(seed)
    (log, notes) = conform(as_log(log, twin), twin)
    record = twin.record
    newer = log.arrival[-1] > record.learned_until + 7 * DAY or log.arrival[0] > record.learned_until
    model, after, repeated = (
        (twin.current, record.learned_until, record.whole_log_kpis)
        if newer or twin.earlier is None
        else (twin.earlier, record.held_out_after, record.first_part_kpis)
    )
    if absent := [name for name in twin.options.left if name not in log.activities]:
        notes.append(f"No case of this log has {listing(absent)}. If that has been renamed, give it its old name.")
    if newer and twin.roster and roster is None:
        notes.append("These arrivals are replayed with the twin's own roster. If that has changed, give --roster.")
    model, log, unlike = measured_alike(restaffed(model, as_roster(roster, log)), log)
    notes += unlike
    validation = replay_log(model, log, after, repeated, runs, seed, workers, progress)
    return replace(validation, notes=(*notes, *validation.notes))


def staffed_so_far(roster: Roster | None, log: EventLog, part: Flags) -> Roster | None:
    """Without the pools that open only in the held-out part."""
    pools = tuple(pool for pool in roster.pools if log.is_any(pool.activities)[part[log.case]].any()) if roster else ()
    return replace(roster, pools=pools) if roster and pools else roster


def _findings(data: TrainingData, model: Model) -> dict[str, PoolFindings]:
    """What the log showed of each pool, with the habits that the model settled on."""
    if not (data.study and model.staffing):
        return {}
    return {
        name: replace(pool, turnaround=queue.turnaround.minutes, hurry=queue.hurry.most)
        for (name, pool), queue in zip(data.study.pools.items(), model.staffing.queues, strict=True)
    }


def split(log: EventLog, holdout: float) -> tuple[float, Flags]:
    """An instant between two arrivals with `holdout` of the cases after it, and which cases come before it."""
    first = int(len(log.cases) * (1 - holdout) + 1e-9)
    if log.arrival[0] == log.arrival[min(first, len(log.cases) - 1)] and len(log.cases) > 1:
        raise InputError(
            f"{log.source}: all or most cases arrive at one moment, so there is no arrival rate to learn. Check --time."
        )
    if first >= len(log.cases):
        return float(log.arrival[-1] // DAY + 1) * DAY, np.ones(len(log.cases), dtype=bool)
    part = log.arrival < log.arrival[first]
    # Not the middle, which between whole minutes is often the time of some other event.
    return float(log.arrival[first] - 0.382 * (log.arrival[first] - log.arrival[max(part.sum() - 1, 0)])), part


def check_read(log: EventLog) -> None:
    if not isinstance(log, EventLog):
        raise InputError("Read the log first, and say what its activities mean: flowtwin.read_log(source, options).")


def as_roster(roster: RosterSource | None, log: EventLog) -> Roster | None:
    if roster is not None and not isinstance(roster, Roster):
        roster = read_roster(roster, log.activities, log.clock)
    return roster and replace(roster, source=PurePath(roster.source).name)


def as_log(log: LogSource, twin: Twin) -> EventLog:
    """A log as the twin reads it. One that is already read must have been read in the same way."""
    if not isinstance(log, EventLog):
        return read_log(log, twin.options, later_export=True)
    for name in ("seen", "left"):
        expected = set(map(folded, getattr(twin.options, name))) & set(map(folded, log.activities))
        if set(map(folded, getattr(log.options, name))) != expected:
            raise InputError(f"{log.source} was read with another `{name}` than the twin's log. Use `twin.options`.")
    return log
