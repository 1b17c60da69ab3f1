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
FOREST_SPACE: dict[str, list[Any]] = {
    "order": [2, 3, 5, 8],
    "leaf": [15, 40, 100, 250],
}
RANDOM_TRIALS = 5  # before the sampler leans on earlier results
MOST_TRIALS = 1000  # ends the search of a small space that has been tried in full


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
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed, n_startup_trials=RANDOM_TRIALS))
    budget_seconds = 60 * minutes
    deadline = time.monotonic() + budget_seconds

    def so_far() -> str:
        return f"{len(losses)} tried, best {min(losses.values()):.4f}"

    def on_time(*_: object) -> None:
        if (left := deadline - time.monotonic()) <= 0:
            raise _OutOfTime
        progress("Tuning", budget_seconds - left, budget_seconds, so_far())

    best: Learner = learner
    best_policy = learner.fit(training, validation, seed, progress, None)
    losses = {best: _loss(best_policy, validation)}
    try:
        for _ in range(MOST_TRIALS):
            on_time()
            trial = study.ask(distributions)
            candidate = replace(learner, **trial.params)
            if candidate not in losses:
                policy = candidate.fit(training, validation, seed, on_time, None)
                losses[candidate] = _loss(policy, validation)
                if losses[candidate] < losses[best]:
                    best = candidate
                    best_policy = policy
            study.tell(trial, losses[candidate])
    except _OutOfTime:
        pass  # The budget ends the search, and the trial that was under way is dropped.
    progress("Tuning", 1, 1, so_far())
    return best, best_policy, len(losses)


def _loss(policy: Policy, validation: Steps) -> float:
    scores = score(validation, replay(policy, validation), policy.levels)
    return scores["routing_log_loss"] + scores["pinball_relative"]
