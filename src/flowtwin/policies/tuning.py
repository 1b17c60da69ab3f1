"""Chooses a policy's main settings on the validation part, within a time budget."""

import time
from dataclasses import replace
from typing import Any

from flowtwin.errors import InputError
from flowtwin.policies import LSTM, Learner, MarkovForest, Policy
from flowtwin.policies.replay import replay
from flowtwin.policies.scores import score
from flowtwin.progress import Progress
from flowtwin.state.steps import Steps

NEURAL_SPACE: dict[str, list[Any]] = {
    "embedding": [24, 48, 96],
    "hidden": [16, 24, 32, 48, 64],
    "head": [24, 48, 96],
    "learning_rate": [0.003, 0.006, 0.012, 0.024],
    "weight_decay": [0.01, 0.05, 0.15, 0.4],
}
FOREST_SPACE: dict[str, list[Any]] = {"order": [2, 3, 5, 8], "leaf": [15, 40, 100, 250]}


class _OutOfTime(Exception):
    pass


def tune(
    learner: Learner, training: Steps, validation: Steps, minutes: float, seed: int, progress: Progress
) -> tuple[Learner, Policy, int]:
    """The best settings, their policy, and how many were tried. The given settings are always tried, in full."""
    import optuna

    if not isinstance(learner, LSTM | MarkovForest):
        raise InputError(f'Only the built-in policies can be tuned, and "{learner.name}" is not one.')
    space = NEURAL_SPACE if isinstance(learner, LSTM) else FOREST_SPACE
    distributions: dict[str, Any] = {
        name: optuna.distributions.CategoricalDistribution(values) for name, values in space.items()
    }
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed, n_startup_trials=5))
    deadline = time.monotonic() + 60 * minutes

    def on_time(*_: object) -> None:
        if (left := deadline - time.monotonic()) <= 0:
            raise _OutOfTime
        progress("Tuning", 60 * minutes - left, 60 * minutes, f"{len(losses)} tried, best {min(losses.values()):.4f}")

    best: tuple[Learner, Policy] = learner, learner.fit(training, validation, seed, progress, None)
    losses: dict[Learner, float] = {learner: _loss(best[1], validation)}
    try:
        for _ in range(1000):
            on_time()
            trial = study.ask(distributions)
            candidate = replace(learner, **trial.params)
            if candidate not in losses:
                policy = candidate.fit(training, validation, seed, on_time, None)
                losses[candidate] = _loss(policy, validation)
                best = (candidate, policy) if losses[candidate] < losses[best[0]] else best
            study.tell(trial, losses[candidate])
    except _OutOfTime:
        pass  # The budget ends the search, and the trial that was under way is dropped.
    progress("Tuning", 1, 1, f"{len(losses)} tried, best {min(losses.values()):.4f}")
    return *best, len(losses)


def _loss(policy: Policy, validation: Steps) -> float:
    scores = score(validation, replay(policy, validation), policy.levels)
    return scores["routing_log_loss"] + scores["pinball_relative"]
