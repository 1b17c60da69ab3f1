"""Hyperband (section 5.3) within a time limit.

The first trial has the given settings. Minutes allow too few trials for chance alone to find better ones, so most
of the others change one part of the best so far.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path

import numpy as np
import optuna
from optuna.trial import Trial, TrialState

from flowtwin import storage
from flowtwin.errors import InputError
from flowtwin.outcomes.classifier_trainer import Incumbent, TrainingTask, train
from flowtwin.outcomes.hyperparameters import Settings
from flowtwin.outcomes.space import suggest, suggest_near
from flowtwin.progress import Progress, silent

FACTOR = 3
LEAST_EPOCHS = 3
WHOLLY_RANDOM = 3  # One trial in this many is drawn whole.
TRIAL_SHARE = 0.2  # of the time, at most, so that one slow network cannot use it all
FORMAT = 1


@dataclass(frozen=True)
class Tuning:
    """A search so far. `curves` holds each finished trial's objective by epoch."""

    choice: Incumbent
    curves: tuple[tuple[float, ...], ...]
    seconds: float


def search(
    task: TrainingTask,
    settings: Settings,
    minutes: float,
    seed: int,
    checkpoint: Path | None,
    progress: Progress = silent,
) -> Tuning:
    """Go on from what `checkpoint` holds of the same search, whose time counts towards the `minutes`."""
    key = storage.digest(_Identity(task, settings, seed, version("flowtwin")))[:32]
    state = _restored(checkpoint, key)
    budget = 60 * minutes
    began = time.monotonic() - (state.seconds if state else 0)
    with _quiet():
        study = _replayed(state.curves if state else (), settings.epochs)
        while state is None or time.monotonic() < began + budget:
            number = len(state.curves) if state else 0
            trial_seed = _trial_seed(seed, number)
            study.sampler = optuna.samplers.RandomSampler(trial_seed)
            trial = _TrialReporter(study.ask(), began, budget, progress)
            candidate = settings
            deadline = began + budget
            if state:
                draw = suggest if number % WHOLLY_RANDOM == 0 else suggest_near
                candidate = draw(trial.trial, task.variant, state.choice.best.settings)
                deadline = min(deadline, time.monotonic() + TRIAL_SHARE * budget)
            trained = train(task, candidate, trial_seed, trial.goes_on, deadline)
            trial.end()
            choice = state.choice.offered(trained, task) if state else Incumbent(trained, trained.loss)
            state = Tuning(choice, state.curves if state else (), time.monotonic() - began)
            if state.seconds < budget:  # The trial that the limit cuts short is not finished.
                state = replace(state, curves=(*state.curves, tuple(trial.curve)))
                _keep(state, checkpoint, key)
    progress("Tuning", budget, budget, f"best {state.choice.best.value:.3f}")
    return state


def _trial_seed(seed: int, number: int) -> int:
    """The first trial is the fit that no search would give."""
    if number == 0:
        return seed
    sequence = np.random.SeedSequence([seed, number])
    return int(sequence.generate_state(1)[0])


@dataclass(frozen=True)
class _Identity:
    task: TrainingTask
    settings: Settings
    seed: int
    version: str


class _TrialReporter:
    """Tells the pruner and the user how a trial goes."""

    def __init__(self, trial: Trial, began: float = 0, budget: float = 0, progress: Progress = silent) -> None:
        self.trial = trial
        self.began = began
        self.budget = budget
        self.progress = progress
        self.curve: list[float] = []
        self.pruned = False

    def goes_on(self, epoch: int, value: float) -> bool:
        self.curve.append(value)
        self.trial.report(max(self.curve), epoch)
        self.pruned = self.trial.should_prune() and self.trial.number > 0
        spent = min(time.monotonic() - self.began, 0.999 * self.budget)
        self.progress("Tuning", spent, self.budget, f"trial {self.trial.number + 1}")
        return not self.pruned

    def end(self) -> None:
        if self.pruned or not self.curve:
            self.trial.study.tell(self.trial, state=TrialState.PRUNED)
        else:
            self.trial.study.tell(self.trial, max(self.curve))


def _replayed(curves: tuple[tuple[float, ...], ...], epochs: int) -> optuna.Study:
    """The pruner's memory is rebuilt from the curves, so that nothing but numbers needs saving."""
    pruner = optuna.pruners.HyperbandPruner(min(LEAST_EPOCHS, epochs), epochs, FACTOR)
    # The name decides the bracket of each trial.
    study = optuna.create_study(study_name="outcomes", direction="maximize", pruner=pruner)
    for curve in curves:
        trial = _TrialReporter(study.ask())
        for epoch, value in enumerate(curve, start=1):
            trial.goes_on(epoch, value)
        trial.end()
    return study


def _restored(checkpoint: Path | None, key: str) -> Tuning | None:
    if checkpoint:
        with suppress(InputError):  # A search that is missing or was cut short while saving starts afresh.
            return storage.read(Tuning, checkpoint, key, FORMAT, "")
    return None


def _keep(state: Tuning, checkpoint: Path | None, key: str) -> None:
    if checkpoint:
        with suppress(OSError):  # A full disk costs the checkpoint, and must not cost the search.
            checkpoint.mkdir(parents=True, exist_ok=True)
            storage.write(state, checkpoint, key, FORMAT)


@contextmanager
def _quiet() -> Iterator[None]:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(verbosity)
