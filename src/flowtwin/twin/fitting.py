"""Fits a twin to a log, and validates it."""

from dataclasses import replace
from functools import partial
from importlib.metadata import version
from pathlib import Path, PurePath
from typing import TypeAlias

import numpy as np
import pandas as pd

from flowtwin.clock import DAY
from flowtwin.errors import InputError, check_seed, listing, within
from flowtwin.logs import EventLog, read_log
from flowtwin.logs.kpis import kpis
from flowtwin.logs.names import folded
from flowtwin.policies import Learner, check_trainable, learner_named
from flowtwin.policies.tuning import tune
from flowtwin.privacy import LEAST_GROUP
from flowtwin.progress import Progress, labelled, silent
from flowtwin.simulation.execution import Workers, alongside
from flowtwin.staffing.roster import Roster
from flowtwin.staffing.roster_file import read_roster, roster_of
from flowtwin.state.features import Encoder
from flowtwin.twin.conforming import conform, measured_alike, restaffed
from flowtwin.twin.held_out_figures import LEAST_LATEST_CASES, latest_kpis
from flowtwin.twin.holdout import FirstPart, midnight_after
from flowtwin.twin.learning import build_model, train
from flowtwin.twin.notes import NO_ANSWER_TO_LOAD, fit_notes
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
    policy: str | Learner = "lstm",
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
    pool_names = [pool.name for pool in roster.pools] if roster else []
    build = partial(build_model, roster=roster, seed=seed)

    # Split the log, and recover the queues and the training steps of its first part.
    progress("Studying the log", 0, 1)
    first = FirstPart.of(log, roster, holdout)
    progress("Studying the log", 1, 1)
    data = first.data
    log = replace(log, options=data.log.options)
    held_out = ~data.part
    first_kpis = kpis(log.select(data.part))

    # The queues of the whole log take seconds to recover, and need nothing that follows.
    is_slow = roster is not None and held_out.any()
    meanwhile = replace(workers, jobs=1) if is_slow else workers
    with alongside(partial(_whole_log, log, roster, data.encoder), workers if is_slow else Workers(1)) as whole_log:
        # Train a policy, and assemble and check a model around it.
        first_pass = labelled(progress, "pass 1 of 2") if held_out.any() else progress
        tuning_notes = []
        if tune_minutes:
            learner, trained, tried = tune(learner, *data.split(), tune_minutes, seed, progress)
            tuning_notes.append(f"Tuning tried {tried} settings on validation days, and chose {learner}.")
        else:
            trained = train(*data.split(), learner, seed, first_pass)
        built = build(data, policy=trained, workers=meanwhile, progress=first_pass)
        earlier = built.model if held_out.any() else None

        # Validate it on the held-out cases.
        validation = None
        if earlier and (log.whole & held_out).sum() >= LEAST_GROUP:
            replayed = replay_log(earlier, data.log, first.cut, {}, VALIDATION_RUNS, seed, meanwhile, progress)
            validation = replayed.brief()
        if earlier:
            data, keeps_encoder = whole_log()

    # Learn from those too.
    if earlier:
        second_pass = labelled(progress, "pass 2 of 2")
        start = earlier.policy if keeps_encoder else None
        trained = train(*data.split(), learner, seed, second_pass, start)
        missed = validation.mismatches if validation else ()
        built = build(data, policy=trained, workers=workers, progress=second_pass, held_out=missed)

    # Record how it went.
    notes = (
        *fit_notes(data, built.stay_ratio),
        *(() if built.model.answers_to_load else (NO_ANSWER_TO_LOAD,)),
        *pooling_notes(data, pool_names),
        *tuning_notes,
    )
    record = FitRecord(
        version=version("flowtwin"),
        source=PurePath(log.source).name,
        cases=int(log.whole.sum()),
        seed=seed,
        holdout=holdout,
        held_out_after=first.cut,
        learned_until=midnight_after(log.arrival[-1]),
        first_part_kpis=first_kpis,
        whole_log_kpis=kpis(log),
        pools=data.study.pools if data.study else {},
        stay_ratio=built.stay_ratio,
        notes=notes if validation else (*notes, *map(str, built.mismatches)),
        mismatches=built.mismatches,
        latest_kpis=latest_kpis(log, data.learned),
        utc_offsets=tuple(sorted(set(log.clock.offsets))) if log.clock.aware else (),
    )
    return Twin(learner, built.model, earlier, record, validation and validation.with_mismatches(built.mismatches))


def _whole_log(log: EventLog, roster: Roster | None, encoder: Encoder) -> tuple[TrainingData, bool]:
    """And whether the first part's encoder still fits, so that its policy can be trained further."""
    data = prepare(log, np.ones(len(log.cases), dtype=bool), roster, encoder)
    return data, data.encoder is encoder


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
    log, notes = conform(as_log(log, twin), twin)
    record = twin.record
    goes_on = log.arrival[-1] > record.learned_until + 7 * DAY
    newer = goes_on or log.arrival[0] > record.learned_until
    if newer or twin.earlier is None:
        model = twin.current
        after = record.learned_until
        has_latest = bool(record.latest_kpis)
        repeated = record.latest_kpis or record.whole_log_kpis
    else:
        model = twin.earlier
        after = record.held_out_after
        has_latest = bool((log.arrival <= after).sum() >= min(LEAST_LATEST_CASES, record.cases // 2))
        repeated = {} if has_latest else record.first_part_kpis
    if absent := [name for name in twin.options.left if name not in log.activities]:
        notes.append(f"No case of this log has {listing(absent)}. If that has been renamed, give it its old name.")
    if newer and twin.roster and roster is None:
        notes.append("These arrivals are replayed with the twin's own roster. If that has changed, give --roster.")
    model, log, unlike = measured_alike(restaffed(model, later_roster(roster, log, twin)), log)
    notes += unlike
    validation = replay_log(model, log, after, repeated, runs, seed, workers, progress)
    validation = replace(validation, notes=(*notes, *validation.notes), repeats_latest_weeks=has_latest)
    return validation.with_mismatches(record.mismatches)


def check_read(log: EventLog) -> None:
    if not isinstance(log, EventLog):
        raise InputError("Read the log first, and say what its activities mean: flowtwin.read_log(source, options).")


def as_roster(roster: RosterSource | None, log: EventLog) -> Roster | None:
    if roster is not None and not isinstance(roster, Roster):
        roster = roster_of(log, roster)
    return roster and replace(roster, source=PurePath(roster.source).name)


def later_roster(roster: RosterSource | None, log: EventLog, twin: Twin) -> Roster | None:
    """In the twin's terms, since a short export may lack some of its activities and values."""
    if roster is not None and not isinstance(roster, Roster):
        model = twin.current
        roster = read_roster(roster, (*log.activities, *model.activities), log.clock, model.encoder.attributes)
    return as_roster(roster, log)


def as_log(log: LogSource, twin: Twin) -> EventLog:
    """A log as the twin reads it. One that is already read must have been read in the same way."""
    if not isinstance(log, EventLog):
        return read_log(log, twin.options, later_export=True)
    for name in ("seen", "left"):
        expected = set(map(folded, getattr(twin.options, name))) & set(map(folded, log.activities))
        if set(map(folded, getattr(log.options, name))) != expected:
            raise InputError(f"{log.source} was read with another `{name}` than the twin's log. Use `twin.options`.")
    return log
