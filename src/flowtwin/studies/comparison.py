"""Which policy suits this log: each is fitted to the same first part, and scored on the same held-out cases."""

import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import joblib
import numpy as np
import pandas as pd

from flowtwin.display import shown
from flowtwin.errors import MOST_SEED, InputError, SimulationError, within
from flowtwin.logs import EventLog
from flowtwin.policies import LEARNERS, Learner, check_trainable, learner_named, obstacle_to_training
from flowtwin.progress import Progress, labelled, silent
from flowtwin.simulation.execution import Workers
from flowtwin.studies.intervals import crossed_interval, means_along
from flowtwin.studies.ranking import advice, ranked, values
from flowtwin.studies.trial import HoldoutTest, PolicyScores
from flowtwin.twin.fitting import RosterSource, as_roster, check_read
from flowtwin.twin.learning import build_model, train
from flowtwin.twin.notes import fit_notes
from flowtwin.twin.pooling_notes import pooling_notes
from flowtwin.twin.verdict import verdict

Policies: TypeAlias = str | Learner | Sequence[str | Learner] | Mapping[str, str | Learner]
MOST_TRAININGS = 30
FEW_TRAININGS = {
    1: "Each policy was trained once, so a small lead may be the luck of its seed. Give more --trainings.",
    2: "Two trainings tell little of their own spread, so only a large lead can be clear. Give more --trainings.",
}


@dataclass(frozen=True)
class Comparison:
    """`failed` gives the reason for each policy that has no entry. `notes` are on the log, whatever the policy."""

    source: str
    roster: str | None
    seed: int
    trainings: int
    runs: int
    entries: tuple[PolicyScores, ...]
    failed: dict[str, str]
    notes: tuple[str, ...]

    @property
    def table(self) -> pd.DataFrame:
        """`policy`, `kpi`, `observed`, `simulated`, `ape`, `fit_seconds` and `generation_seconds`."""
        parts = {
            e.name: e.validation.table.drop(columns="chance").assign(
                fit_seconds=e.fit_seconds, generation_seconds=e.generation_seconds
            )
            for e in self.entries
        }
        return pd.concat(parts, names=["policy", None]).reset_index("policy").reset_index(drop=True)

    @cached_property
    def measures(self) -> pd.DataFrame:
        """Each measure (lower is better), and how far it is `behind` the best policy's, with a paired 95% interval.

        `spread` is the standard deviation between runs, and `training_spread` that between trainings. The interval
        covers both, and the choice of held-out cases. One that includes zero is no ranking.
        """
        rows = []
        tables = {entry.name: entry.measures for entry in self.entries}
        for name, means in values(self.entries).items():
            best = tables[means.fillna(np.inf).idxmin()][name]
            for policy, mean in means.items():
                own = tables[policy][name]
                by_run = pd.DataFrame([means_along(training, 0) for training in own])
                spreads = by_run.std(axis=1).mean(), by_run.mean(axis=1).std()
                rows.append((policy, name, mean, *spreads, *crossed_interval(own - best)))
        columns = ["policy", "measure", "value", "spread", "training_spread", "behind", "behind_low", "behind_high"]
        return pd.DataFrame(rows, columns=columns)

    @cached_property
    def ranking(self) -> tuple[PolicyScores, ...]:
        """The entries, best first. `advice` says how far to believe it."""
        return tuple(ranked(self.entries))

    @property
    def advice(self) -> list[str]:
        """Which policy to choose, why, and how good a twin that gives."""
        first = self.ranking[0]
        caveat = []
        if self.trainings in FEW_TRAININGS and len(self.entries) > 1:
            caveat.append(FEW_TRAININGS[self.trainings])
        quality = f"With {first.name}: {verdict(first.validation).headline}"
        return [*advice(self.ranking), *caveat, *self.failed.values(), quality]

    def _repr_html_(self) -> str:
        errors = self.table.pivot(index="policy", columns="kpi", values="ape").rename_axis(columns=None).reset_index()
        title = "Errors on held-out cases in percent, and steadier measures"
        return shown(errors, self.measures, title=title, notes=(*self.advice, *self.notes))


def compare(
    log: EventLog,
    roster: RosterSource | None = None,
    policies: Policies | None = None,
    *,
    holdout: float = 0.2,
    runs: int = 10,
    trainings: int = 3,
    seed: int = 0,
    jobs: int | None = None,
    progress: Progress = silent,
) -> Comparison:
    """Fit each policy as `fit` does, from each of `trainings` seeds, and replay the held-out arrivals `runs` times.

    Two trainings of one policy can differ as much as two policies do, so one training each would rank their luck.
    A mapping gives the policies names, to compare several settings of one. By default they are the built-in ones that
    this installation can train.
    """
    obstacles = _obstacles() if policies is None else {}
    learners = _named([name for name in LEARNERS if name not in obstacles] if policies is None else policies)
    check_read(log)
    within("--trainings", trainings, 1, MOST_TRAININGS)
    # Each process holds the whole log, so by default there are few.
    jobs = Workers(jobs).jobs or min(joblib.cpu_count(), trainings)
    progress("Studying the log", 0, 1)
    roster = as_roster(roster, log)
    trial = HoldoutTest.of(log, roster, holdout, runs, seed)
    progress("Studying the log", 1, 1)
    scored = _train_all(trial, learners, trainings, jobs, progress)
    entries = []
    failed = {}
    for number, name in enumerate(learners):
        own = scored[number * trainings : (number + 1) * trainings]
        if errors := [each for each in own if isinstance(each, SimulationError)]:
            failed[name] = f"{name} failed in {len(errors)} of {trainings} trainings. {errors[0]}"
        else:
            entries.append(PolicyScores.pooled([each for each in own if isinstance(each, PolicyScores)]))
    if not entries:
        raise SimulationError(f"No policy could be scored: {next(iter(failed.values()))}")
    notes = (
        *(f"{name} is left out. {obstacle}" for name, obstacle in obstacles.items()),
        *fit_notes(trial.data, stay_ratio=1.0),
        *pooling_notes(trial.data),
        *trial.notes,
        *entries[0].validation.notes,
    )
    return Comparison(
        log.source, roster.source if roster else None, seed, trainings, runs, tuple(entries), failed, notes
    )


def _obstacles() -> dict[str, str]:
    return {name: obstacle for name in LEARNERS if (obstacle := obstacle_to_training(learner_named(name)))}


def _named(policies: Policies) -> dict[str, Learner]:
    policies = [policies] if isinstance(policies, str) or not isinstance(policies, Iterable) else policies
    given = policies.values() if isinstance(policies, Mapping) else policies
    learners = [learner_named(policy) if isinstance(policy, str) else policy for policy in given]
    names = list(policies) if isinstance(policies, Mapping) else [learner.name for learner in learners]
    if not names or len(set(names)) < len(names):
        raise InputError(
            "Name each policy once, and at least one. To compare settings of one policy in Python, give a dictionary "
            'such as {"few": PFLSTM(particles=5), "usual": PFLSTM()}.'
        )
    for learner in learners:
        check_trainable(learner)
    return dict(zip(names, learners, strict=True))


def _train_all(
    trial: HoldoutTest, learners: Mapping[str, Learner], trainings: int, jobs: int, progress: Progress
) -> list[PolicyScores | SimulationError]:
    """Each learner's trainings in turn. Other processes cannot tell their progress, so there only those done count."""
    tasks = [(name, learner, number) for name, learner in learners.items() for number in range(trainings)]
    scored = []
    if jobs == 1:
        for name, learner, number in tasks:
            own_progress = labelled(progress, f"{name}, {number + 1} of {trainings}")
            scored.append(_train(trial, name, learner, number, own_progress))
        return scored
    pool = joblib.Parallel(min(jobs, len(tasks)), return_as="generator", batch_size=1, max_nbytes=None)
    task = f"Training and scoring {len(tasks)} models"
    progress(task, 0, len(tasks))
    for result in pool(joblib.delayed(_train)(trial, *each, silent) for each in tasks):
        scored.append(result)
        progress(task, len(scored), len(tasks))
    return scored


def _train(
    trial: HoldoutTest, name: str, learner: Learner, number: int, progress: Progress
) -> PolicyScores | SimulationError:
    began = time.process_time()
    seed = (trial.seed + number) % (MOST_SEED + 1)
    try:
        trained = train(*trial.data.split(), learner, seed, progress)
        built = build_model(trial.data, trial.roster, trained, seed=seed, workers=Workers(1), progress=progress)
        return trial.entry(name, built.model, time.process_time() - began, progress)
    except SimulationError as error:  # That a policy cannot run this department is a result.
        return error
