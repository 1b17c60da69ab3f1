"""The search space: the paper's Table 1, with every layer drawn on its own.

Sizes are drawn on a log scale. That covers the whole range, and spends most trials on networks that train quickly.
"""

from dataclasses import replace
from typing import Any, get_args

from optuna.trial import BaseTrial

from flowtwin.outcomes.hyperparameters import (
    Activation,
    Dense,
    Method,
    Normalisation,
    Optimiser,
    Recurrent,
    Schedule,
    Settings,
    Variant,
)

BATCH_SIZES = (16, 32, 64, 128)


def suggest(trial: BaseTrial, variant: Variant, given: Settings) -> Settings:
    """Only the limits on epochs remain as `given`."""
    drawn = replace(
        given,
        stacks={name: tuple(_recurrent(trial, at) for at in _layers(trial, name)) for name in variant.stacks},
        dense=tuple(_dense(trial, at) for at in _layers(trial, "dense")),
        optimiser=_optimiser(trial),
        batch_size=_choice(trial, "batch_size", BATCH_SIZES),
    )
    if "text" not in variant.streams:
        return drawn
    return replace(drawn, verb_size=_size(trial, "verb", 10, 250), descriptor_size=_size(trial, "descriptor", 10, 250))


def suggest_near(trial: BaseTrial, variant: Variant, best: Settings) -> Settings:
    """`best`, with one stack, the dense layers, the optimiser or the batch size drawn again."""
    drawn = suggest(trial, variant, best)
    part = _choice(trial, "part", (*variant.stacks, "dense", "optimiser", "batch_size"))
    if part not in variant.stacks:
        return replace(best, **{part: getattr(drawn, part)})
    if part == "text":
        best = replace(best, verb_size=drawn.verb_size, descriptor_size=drawn.descriptor_size)
    return replace(best, stacks=best.stacks | {part: drawn.stacks[part]})


def _layers(trial: BaseTrial, stack: str) -> list[str]:
    return [f"{stack}.{at}" for at in range(trial.suggest_int(f"{stack}.layers", 1, 3, log=True))]


def _recurrent(trial: BaseTrial, at: str) -> Recurrent:
    normalisation = None
    if _choice(trial, f"{at}.normalised", (False, True)):
        momentum = trial.suggest_float(f"{at}.momentum", 0.01, 0.999)
        normalisation = Normalisation(momentum, trial.suggest_float(f"{at}.epsilon", 1e-5, 1e-2, log=True))
    return Recurrent(
        units=_size(trial, f"{at}.units", 16, 512),
        l2=_l2(trial, at),
        dropout=_dropout(trial, at),
        normalisation=normalisation,
    )


def _dense(trial: BaseTrial, at: str) -> Dense:
    activation = _choice(trial, f"{at}.activation", get_args(Activation))
    layer = Dense(
        units=_size(trial, f"{at}.units", 16, 256),
        l2=_l2(trial, at),
        dropout=_dropout(trial, at),
        activation=activation,
    )
    if activation != "leaky_relu":
        return layer
    return replace(layer, slope=trial.suggest_float(f"{at}.slope", 0.01, 0.3))


def _optimiser(trial: BaseTrial) -> Optimiser:
    method = _choice(trial, "method", get_args(Method))
    schedule = _choice(trial, "schedule", get_args(Schedule))
    learning_rate = trial.suggest_float("learning_rate", 1e-4, 1e-2, log=True)
    optimiser = Optimiser(method, learning_rate, schedule)
    if method == "adam":
        beta1 = trial.suggest_float("beta1", 0.85, 0.99)
        beta2 = trial.suggest_float("beta2", 0.99, 0.999)
        return replace(optimiser, betas=(beta1, beta2))
    if method == "sgd":
        return replace(optimiser, momentum=trial.suggest_float("sgd.momentum", 0.0, 0.9))
    return replace(
        optimiser,
        alpha=trial.suggest_float("rmsprop.alpha", 0.9, 0.999),
        momentum=trial.suggest_float("rmsprop.momentum", 0.01, 0.9),
        epsilon=trial.suggest_float("rmsprop.epsilon", 1e-10, 1e-6, log=True),
    )


def _size(trial: BaseTrial, name: str, step: int, most: int) -> int:
    return step * trial.suggest_int(name, 1, most // step, log=True)


def _l2(trial: BaseTrial, at: str) -> float:
    return trial.suggest_float(f"{at}.l2", 1e-5, 1e-2, log=True)


def _dropout(trial: BaseTrial, at: str) -> float:
    if not _choice(trial, f"{at}.drops", (False, True)):
        return 0.0
    return trial.suggest_float(f"{at}.dropout", 0.2, 0.7)


def _choice(trial: BaseTrial, name: str, choices: tuple[Any, ...]) -> Any:
    return trial.suggest_categorical(name, choices)
