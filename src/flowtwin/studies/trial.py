"""Scores a model on the held-out part of a log: one step at a time, and by replaying its arrivals."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from flowtwin.arrays import Flags, Floats
from flowtwin.errors import InputError, check_seed, within
from flowtwin.logs import EventLog
from flowtwin.logs.kpis import TARGET_STAY_MINUTES
from flowtwin.logs.parallel import as_found
from flowtwin.policies import Policy, Prediction
from flowtwin.policies.replay import replay
from flowtwin.policies.scores import score
from flowtwin.progress import Progress, silent
from flowtwin.simulation.execution import Workers
from flowtwin.simulation.model import Model
from flowtwin.simulation.profile import Profile, all_activities, average, profile
from flowtwin.staffing.recovery import study_staffing
from flowtwin.staffing.roster import Roster
from flowtwin.state.steps import UNKNOWN, Steps
from flowtwin.twin.holdout import FirstPart, staffed_so_far
from flowtwin.twin.recency import Recency
from flowtwin.twin.training_data import TrainingData, uncensored_until
from flowtwin.twin.validation import MATERIAL_SHARE, Validation, replay_log

BLOCKS = 10
NO_LOSSES = (
    "No losses are given, since too few held-out cases can be scored step by step: they begin with new activities, or "
    "the log ends too soon to hold the long ones whole. Give another --holdout, or a longer log."
)


@dataclass(frozen=True)
class PolicyScores:
    """A policy's scores. Each of `measures` is an array of (trainings, runs, blocks of consecutive held-out
    cases), with one run where it needs no simulation. `validation` holds the runs of all trainings.

    The seconds are processor time, for one training and for one replay of the held-out cases with its warm-up.
    """

    name: str
    validation: Validation
    measures: dict[str, Floats]
    fit_seconds: float
    generation_seconds: float

    @classmethod
    def pooled(cls, trainings: Sequence["PolicyScores"]) -> "PolicyScores":
        first = trainings[0]
        validations = [each.validation for each in trainings]
        profiles = tuple(run for each in validations for run in each.profiles)
        runs = {kpi: np.concatenate([each.runs[kpi] for each in validations]) for kpi in first.validation.runs}
        return cls(
            name=first.name,
            validation=replace(first.validation.brief(), simulated=average(profiles), runs=runs, profiles=profiles),
            measures={name: np.concatenate([each.measures[name] for each in trainings]) for name in first.measures},
            fit_seconds=float(np.mean([each.fit_seconds for each in trainings])),
            generation_seconds=float(np.mean([each.generation_seconds for each in trainings])),
        )


@dataclass(frozen=True)
class HoldoutTest:
    """A log split for comparing models: the training data of its first part, and the steps of the rest.

    `observed` is the profile of the held-out cases, rare routes and all, and `all_but_one` is that without each of
    their blocks. Only distances from them are reported.
    """

    data: TrainingData
    roster: Roster | None
    held_out: Steps | None
    observed: Profile
    all_but_one: tuple[Profile, ...]
    cut: float
    runs: int
    seed: int
    notes: tuple[str, ...]

    @classmethod
    def of(cls, log: EventLog, roster: Roster | None, holdout: float, runs: int, seed: int) -> "HoldoutTest":
        within("--holdout", holdout, 0.01, 0.5)
        within("--runs", runs, 1, 10_000)
        check_seed(seed)
        first = FirstPart.of(log, roster, holdout)
        log = first.data.log
        part = first.data.part
        if (log.whole & ~part).sum() < BLOCKS:
            raise InputError(
                f"{log.source}: fewer than {BLOCKS} whole cases are held out. Give a larger --holdout, or a longer log."
            )
        scored = log.whole & ~part
        span = (first.cut, float(log.arrival[-1]))
        block = (np.cumsum(scored) - 1) * BLOCKS // scored.sum()

        def profile_of(cases: Flags) -> Profile:
            return profile(log, cases, span, (), TARGET_STAY_MINUTES, real_arrivals=True)

        held_out, notes = _held_out_steps(first.data, roster, scored)
        return cls(
            data=first.data,
            roster=roster,
            held_out=held_out,
            observed=profile_of(scored),
            all_but_one=tuple(profile_of(scored & (block != number)) for number in range(BLOCKS)),
            cut=first.cut,
            runs=runs,
            seed=seed,
            notes=notes,
        )

    def entry(self, name: str, model: Model, fit_seconds: float, progress: Progress = silent) -> PolicyScores:
        log = self.data.log
        measures = _losses(model.policy, self.held_out, self.seed) if self.held_out else {}
        began = time.process_time()
        validation = replay_log(model, log, self.cut, {}, self.runs, self.seed, Workers(1), progress)
        seconds = (time.process_time() - began) / self.runs
        by_run = [self.distances_by_block(self.observed, run) for run in validation.profiles]
        measures |= {measure: np.array([[run[measure] for run in by_run]]) for measure in by_run[0]}
        return PolicyScores(name, validation, measures, fit_seconds, seconds)

    def distances_by_block(self, observed: Profile, run: Profile) -> dict[str, Floats]:
        """The observed period is one draw too. Runs alone would favour the policy that happens to share its luck."""
        return _by_block(_distances(observed, run), [_distances(rest, run) for rest in self.all_but_one])


def _held_out_steps(data: TrainingData, roster: Roster | None, whole: Flags) -> tuple[Steps | None, tuple[str, ...]]:
    """The steps that losses are taken on, if there are enough, and a note on what is left out."""
    log = data.log
    # Scoring just the quick ones among the late arrivals would reward a policy for being too short.
    late = whole & (log.arrival > uncensored_until(log, data.part))
    late &= late.sum() > MATERIAL_SHARE * whole.sum()
    if (whole & ~late).sum() < BLOCKS:
        return None, (NO_LOSSES,)
    everyone = np.ones(len(whole), dtype=bool)
    evenly = Recency(0.0, None)
    roster = staffed_so_far(roster, log, everyone)
    if roster and data.study:
        roster = data.study.completed(roster)
    study = study_staffing(as_found(log), roster, data.encoder.attributes) if roster else None
    steps = replace(data, part=everyone, learned=whole & ~late, study=study, recency=evenly).steps
    # No policy can be asked about an activity that the first part never had, so a case is scored up to it.
    past_unknown = pd.Series(steps.activity == UNKNOWN).groupby(steps.case).cummax()
    steps = steps.select(~past_unknown.to_numpy())
    if len(np.unique(steps.case[steps.following != UNKNOWN])) < BLOCKS:
        return None, (NO_LOSSES,)
    note = f"Losses leave out the last {late.sum():,} whole cases, which came so late that only quick ones are whole."
    return steps, (note,) if late.any() else ()


def _losses(policy: Policy, steps: Steps, seed: int) -> dict[str, Floats]:
    prediction = replay(policy, steps, seed)
    cases = len(steps.lengths)
    block = np.repeat(np.arange(cases) * BLOCKS // cases, steps.lengths)

    def scored(rows: Flags) -> dict[str, float]:
        return score(steps.select(rows), Prediction(*(part[rows] for part in prediction)), policy.levels)

    all_but_one = [scored(block != number) for number in range(BLOCKS)]
    losses = _by_block(scored(block >= 0), all_but_one)
    return {name: values[None, None] for name, values in losses.items()}


def _by_block(whole: dict[str, float], all_but_one: Sequence[dict[str, float]]) -> dict[str, Floats]:
    """Jackknife values: they average to the `whole` figure, and vary as the blocks' own would if it were a mean."""
    rest = pd.DataFrame(all_but_one)
    deviation = {name: rest[name].mean() - rest[name].to_numpy() for name in whole}
    return {name: value + (BLOCKS - 1) * deviation[name] for name, value in whole.items()}


def _distances(observed: Profile, simulated: Profile) -> dict[str, float]:
    """Total variation between the shares of each move, and the earth mover's distance in minutes between times."""
    activities = all_activities((observed, simulated))
    moves = [p.routes_among(activities) / p.routes.sum() for p in (observed, simulated)]
    found = {"route_distance": float(np.abs(moves[0] - moves[1]).sum() / 2)}
    return found | {
        f"{name}_distance": float(np.abs(q - simulated.quantiles[name]).mean())
        for name, q in observed.quantiles.items()
    }
