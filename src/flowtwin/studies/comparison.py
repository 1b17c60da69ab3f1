"""Which policy suits this log: each is fitted to the same first part, and scored on the same held-out cases."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from flowtwin.arrays import Floats
from flowtwin.display import shown
from flowtwin.errors import InputError, check_seed, within
from flowtwin.logs import EventLog
from flowtwin.logs.kpis import kpis
from flowtwin.policies import LEARNERS, Learner, Prediction, learner_named
from flowtwin.policies.replay import replay
from flowtwin.policies.scores import score
from flowtwin.progress import Progress, labelled, silent
from flowtwin.simulation.execution import Workers
from flowtwin.simulation.model import Model
from flowtwin.simulation.profile import Profile
from flowtwin.staffing.learning import study_staffing
from flowtwin.staffing.roster import Roster
from flowtwin.state.steps import UNKNOWN, Steps
from flowtwin.studies.intervals import interval
from flowtwin.twin.fitting import RosterSource, as_roster, split
from flowtwin.twin.learning import learn
from flowtwin.twin.lessons import Lessons, prepare
from flowtwin.twin.recency import Recency
from flowtwin.twin.validation import Validation, replay_log

BLOCKS = 10


@dataclass(frozen=True)
class Contender:
    """`measures` holds each measure for each run, or for each block of consecutive held-out cases.

    The seconds are processor time. `generation_seconds` is for one replay of the held-out cases, with its warm-up.
    """

    name: str
    validation: Validation
    measures: dict[str, Floats]
    fit_seconds: float
    generation_seconds: float


@dataclass(frozen=True)
class Comparison:
    source: str
    seed: int
    entries: tuple[Contender, ...]

    @property
    def table(self) -> pd.DataFrame:
        """`policy`, `kpi`, `observed`, `simulated`, `ape`, `fit_seconds` and `generation_seconds`."""
        parts = {
            e.name: e.validation.table.assign(fit_seconds=e.fit_seconds, generation_seconds=e.generation_seconds)
            for e in self.entries
        }
        return pd.concat(parts, names=["policy", None]).reset_index("policy").reset_index(drop=True)

    @property
    def measures(self) -> pd.DataFrame:
        """Each measure (lower is better), its `spread`, and how far it is `behind` the best policy's, with a 95%
        interval that pairs the runs or blocks. An interval that includes zero is no ranking."""
        rows = []
        for name in self.entries[0].measures:
            best = min((entry.measures[name] for entry in self.entries), key=lambda values: interval(values).mean)
            for entry in self.entries:
                values = entry.measures[name]
                rows.append(
                    (entry.name, name, interval(values).mean, pd.Series(values).std(), *interval(values - best))
                )
        return pd.DataFrame(
            rows, columns=["policy", "measure", "value", "spread", "behind", "behind_low", "behind_high"]
        )

    def _repr_html_(self) -> str:
        errors = self.table.pivot(index="policy", columns="kpi", values="ape").rename_axis(columns=None).reset_index()
        return shown(errors, self.measures, title="Errors on held-out cases in percent, and steadier measures")


def compare(
    log: EventLog,
    roster: RosterSource | None = None,
    policies: Sequence[str | Learner] = tuple(LEARNERS),
    *,
    holdout: float = 0.2,
    runs: int = 10,
    seed: int = 0,
    progress: Progress = silent,
) -> Comparison:
    """Fit each policy as `fit` does, and replay the held-out arrivals with the same draws."""
    learners = [learner_named(policy) if isinstance(policy, str) else policy for policy in policies]
    if not learners or len({learner.name for learner in learners}) < len(learners):
        raise InputError("Name each policy once. To compare settings of one policy, give each a name of its own.")
    trial, entries = Trial.of(log, as_roster(roster, log), holdout, runs, seed), []
    for learner in learners:
        began, own = time.process_time(), labelled(progress, learner.name)
        model, _ = learn(trial.lessons, learner, seed, Workers(1), own)
        entries.append(trial.entry(learner.name, model, time.process_time() - began, own))
    return Comparison(log.source, seed, tuple(entries))


@dataclass(frozen=True)
class Trial:
    """A log split for comparing models: the lessons of its first part, and the steps of the rest."""

    lessons: Lessons
    held_out: Steps
    cut: float
    runs: int
    seed: int

    @classmethod
    def of(cls, log: EventLog, roster: Roster | None, holdout: float, runs: int, seed: int) -> "Trial":
        within("--holdout", holdout, 0.01, 0.5)
        within("--runs", runs, 1, 10_000)
        check_seed(seed)
        cut, part = split(log, holdout)
        lessons = prepare(log, part, roster)
        if (log.whole & ~part).sum() < BLOCKS:
            raise InputError(f"{log.source}: fewer than {BLOCKS} whole cases are held out. Export a longer period.")
        study = study_staffing(log, roster, lessons.encoder.attributes) if roster else None
        everyone, evenly = np.ones(len(part), dtype=bool), Recency(0.0, None)
        steps = replace(lessons, part=everyone, learned=log.whole & ~part, study=study, recency=evenly).steps
        # No policy can be asked about an activity that the first part never had, so a case is scored up to it.
        known = ~pd.Series(steps.activity == UNKNOWN).groupby(steps.case).cummax().to_numpy()
        return cls(lessons, steps.select(known), cut, runs, seed)

    def entry(self, name: str, model: Model, fit_seconds: float, progress: Progress = silent) -> Contender:
        log, measures = self.lessons.log, self._losses(model)
        repeated, began = kpis(log.select(self.lessons.part)), time.process_time()
        validation = replay_log(model, log, self.cut, repeated, self.runs, self.seed, Workers(1), progress)
        seconds = (time.process_time() - began) / self.runs
        distances = pd.DataFrame([_distances(validation.observed, run) for run in validation.profiles])
        return Contender(
            name, validation, measures | {k: v.to_numpy() for k, v in distances.items()}, fit_seconds, seconds
        )

    def _losses(self, model: Model) -> dict[str, Floats]:
        steps, levels = self.held_out, model.policy.levels
        prediction = replay(model.policy, steps, self.seed)
        block = np.repeat(np.arange(len(steps.lengths)) * BLOCKS // len(steps.lengths), steps.lengths)
        parts = (block == number for number in range(BLOCKS))
        losses = pd.DataFrame([score(steps.select(p), Prediction(*(a[p] for a in prediction)), levels) for p in parts])
        whole = np.array([score(steps, prediction, levels)["calibration_error"]])  # A maximum is no mean over blocks.
        return {name: values.to_numpy() for name, values in losses.items()} | {"calibration_error": whole}


def _distances(observed: Profile, simulated: Profile) -> dict[str, float]:
    """Total variation between the shares of each move, and the earth mover's distance in minutes between times."""
    moves = [pd.DataFrame(p.routes / p.routes.sum(), *[[*p.activities, ""]] * 2) for p in (observed, simulated)]
    found = {"route_distance": float(moves[0].sub(moves[1], fill_value=0).abs().sum().sum() / 2)}
    return found | {
        f"{name}_distance": float(np.abs(q - simulated.quantiles[name]).mean())
        for name, q in observed.quantiles.items()
    }
