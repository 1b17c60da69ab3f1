"""Which policy suits this log: each is fitted to the same first part, and scored on the same held-out cases."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import joblib
import numpy as np
import pandas as pd

from flowtwin.display import shown
from flowtwin.errors import MOST_SEED, InputError, SimulationError, within
from flowtwin.logs import EventLog
from flowtwin.policies import LEARNERS, Learner, learner_named
from flowtwin.progress import Progress, labelled, silent
from flowtwin.simulation.execution import Workers
from flowtwin.studies.intervals import crossed_interval, interval
from flowtwin.studies.trial import Contender, Trial
from flowtwin.twin.fitting import RosterSource, as_roster
from flowtwin.twin.learning import learn

MOST_TRAININGS = 30


@dataclass(frozen=True)
class Comparison:
    """`failed` gives the reason for each policy that has no entry."""

    source: str
    seed: int
    trainings: int
    runs: int
    entries: tuple[Contender, ...]
    failed: dict[str, str]

    @property
    def table(self) -> pd.DataFrame:
        """`policy`, `kpi`, `observed`, `simulated`, `ape`, `fit_seconds` and `generation_seconds`."""
        parts = {
            e.name: e.validation.table.assign(fit_seconds=e.fit_seconds, generation_seconds=e.generation_seconds)
            for e in self.entries
        }
        return pd.concat(parts, names=["policy", None]).reset_index("policy").reset_index(drop=True)

    @cached_property
    def measures(self) -> pd.DataFrame:
        """Each measure (lower is better), and how far it is `behind` the best policy's, with a paired 95% interval.

        `spread` is the standard deviation between runs or blocks, and `training_spread` that between trainings. The
        interval covers both, and one that includes zero is no ranking.
        """
        rows = []
        for name in self.entries[0].measures:
            tables = {entry.name: entry.measures[name] for entry in self.entries}
            means = {policy: interval(values.ravel()).mean for policy, values in tables.items()}
            best = tables[min(means, key=lambda policy: np.nan_to_num(means[policy], nan=np.inf))]
            for policy, values in tables.items():
                frame = pd.DataFrame(values)
                spreads = frame.std(axis=1).mean(), frame.mean(axis=1).std()
                rows.append((policy, name, means[policy], *spreads, *crossed_interval(values - best)))
        columns = ["policy", "measure", "value", "spread", "training_spread", "behind", "behind_low", "behind_high"]
        return pd.DataFrame(rows, columns=columns)

    def _repr_html_(self) -> str:
        errors = self.table.pivot(index="policy", columns="kpi", values="ape").rename_axis(columns=None).reset_index()
        title = "Errors on held-out cases in percent, and steadier measures"
        return shown(errors, self.measures, title=title, notes=tuple(self.failed.values()))


def compare(
    log: EventLog,
    roster: RosterSource | None = None,
    policies: Sequence[str | Learner] = tuple(LEARNERS),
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
    """
    learners = [learner_named(policy) if isinstance(policy, str) else policy for policy in policies]
    if not learners or len({learner.name for learner in learners}) < len(learners):
        raise InputError("Name each policy once. To compare settings of one policy, give each a name of its own.")
    within("--trainings", trainings, 1, MOST_TRAININGS)
    # Each process holds the whole log, so by default there are few.
    jobs = Workers(jobs).jobs or min(joblib.cpu_count(), trainings)
    progress("Studying the log", 0, 1)
    trial = Trial.of(log, as_roster(roster, log), holdout, runs, seed)
    progress("Studying the log", 1, 1)
    scored, entries, failed = _train_all(trial, learners, trainings, jobs, progress), [], {}
    for number, learner in enumerate(learners):
        own = scored[number * trainings : (number + 1) * trainings]
        if errors := [each for each in own if isinstance(each, SimulationError)]:
            failed[learner.name] = f"{learner.name} failed in {len(errors)} of {trainings} trainings. {errors[0]}"
        else:
            entries.append(Contender.pooled([each for each in own if isinstance(each, Contender)]))
    if not entries:
        raise SimulationError(f"No policy could be scored: {next(iter(failed.values()))}")
    return Comparison(log.source, seed, trainings, runs, tuple(entries), failed)


def _train_all(
    trial: Trial, learners: Sequence[Learner], trainings: int, jobs: int, progress: Progress
) -> list[Contender | SimulationError]:
    """Each learner's trainings in turn. Other processes cannot tell their progress, so there only those done count."""
    tasks = [(learner, number) for learner in learners for number in range(trainings)]
    if jobs == 1:
        return [_train(trial, own, n, labelled(progress, f"{own.name}, {n + 1} of {trainings}")) for own, n in tasks]
    pool = joblib.Parallel(min(jobs, len(tasks)), return_as="generator", batch_size=1, max_nbytes=None)
    task, scored = f"Training and scoring {len(tasks)} models", []
    progress(task, 0, len(tasks))
    for result in pool(joblib.delayed(_train)(trial, *each, silent) for each in tasks):
        scored.append(result)
        progress(task, len(scored), len(tasks))
    return scored


def _train(trial: Trial, learner: Learner, number: int, progress: Progress) -> Contender | SimulationError:
    began = time.process_time()
    try:
        model, _ = learn(trial.lessons, learner, (trial.seed + number) % (MOST_SEED + 1), Workers(1), progress)
        return trial.entry(learner.name, model, time.process_time() - began, progress)
    except SimulationError as error:  # That a policy cannot run this department is a result.
        return error
