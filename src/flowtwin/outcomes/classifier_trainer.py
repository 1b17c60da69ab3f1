"""Trains one HyperModel with one choice of settings, and stops early."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from scipy.stats import entropy
from torch.nn.functional import cross_entropy

from flowtwin.arrays import Ints
from flowtwin.outcomes.batches import gather, isolated, shuffled
from flowtwin.outcomes.encoding import Encoded, TraceEncoder
from flowtwin.outcomes.hypermodel import HyperModel
from flowtwin.outcomes.hyperparameters import Optimiser, Schedule, Settings, Variant
from flowtwin.outcomes.metrics import Objective, losses, objective_value
from flowtwin.outcomes.temperature import TemperatureScaling

LEAST_GAIN = 5e-4  # in log loss, to count as progress
SLACK = 0.02  # of the gain in log loss over giving every case the same probabilities
STEPS = 60
MOST_STRETCH = 3
GRADIENT_NORM = 1.0
DECAY: dict[Schedule, Callable[[int], float]] = {
    "exponential": lambda epoch: 0.975**epoch,
    "inverse_time": lambda epoch: 1 / (1 + 0.05 * epoch),
    "piecewise_constant": lambda epoch: 1.0 if epoch < 20 else 0.3 if epoch < 50 else 0.1,
    "polynomial": lambda epoch: 0.01 + 0.99 * max(1 - epoch / 100, 0) ** 2,
}


@dataclass(frozen=True)
class TrainingTask:
    """All that training and tuning may see. The test cases are not in it."""

    variant: Variant
    encoder: TraceEncoder
    classes: int
    objective: Objective
    training: Encoded
    training_codes: Ints
    validation: Encoded
    validation_codes: Ints


@dataclass(frozen=True)
class TrainedNetwork:
    """`value` is the objective on the validation cases, and `loss` their log loss, both after calibration."""

    settings: Settings
    weights: dict[str, np.ndarray]
    calibration: TemperatureScaling
    value: float
    loss: float


@dataclass(frozen=True)
class Incumbent:
    """The best of the epochs or trials so far, and the lowest loss of any."""

    best: TrainedNetwork
    lowest: float

    def offered(self, new: TrainedNetwork, task: TrainingTask) -> "Incumbent":
        """The objective decides among those whose probabilities are nearly the best.

        Shares rest on probabilities, and where an outcome is mostly chance the best verdicts are mere luck.
        """
        lowest = min(self.lowest, new.loss)
        uninformed_loss = entropy(np.bincount(task.validation_codes))
        limit = lowest + SLACK * max(uninformed_loss - lowest, 0)

        def merit(network: TrainedNetwork) -> tuple[bool, float, float]:
            return network.loss <= limit, network.value, -network.loss

        return Incumbent(max(self.best, new, key=merit), lowest)


def train(
    task: TrainingTask, settings: Settings, seed: int, goes_on: Callable[[int, float], bool], deadline: float = math.inf
) -> TrainedNetwork:
    """`goes_on` hears each epoch's number and objective, and may end the training. `deadline` is a monotonic time."""
    with isolated(seed):
        network = HyperModel(task.variant, task.encoder, settings, task.classes)
        _start_at_the_shares(network, task.training_codes)
        optimiser = _optimiser(network, settings.optimiser)
        chance = np.random.default_rng(seed)
        schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, DECAY[settings.optimiser.schedule])
        # An epoch of a small log is too few steps to tell a plateau from the end.
        stretch = STEPS * settings.batch_size / len(task.training_codes)
        patience = settings.patience * np.clip(stretch, 1, MOST_STRETCH)
        untrained = _validated(network, task, settings)
        assert untrained
        incumbent = Incumbent(untrained, untrained.loss)
        progressed = 0
        epoch = 0
        in_time = True
        while in_time and epoch < min(settings.epochs, progressed + patience):
            batches = shuffled(task.training, settings.batch_size, chance)
            in_time = _epoch(network, optimiser, task, batches, deadline)
            schedule.step()
            epoch += 1
            if not (now := _validated(network, task, settings)):
                break
            if now.loss < incumbent.lowest - LEAST_GAIN:
                progressed = epoch
            incumbent = incumbent.offered(now, task)
            if not goes_on(epoch, now.value):
                break
    return incumbent.best


def _validated(network: HyperModel, task: TrainingTask, settings: Settings) -> TrainedNetwork | None:
    """The network as it stands, unless it has diverged."""
    logits = network.logits(task.validation)
    codes = task.validation_codes
    if not np.isfinite(logits).all():
        return None
    calibration = TemperatureScaling.learn(logits, codes)
    probabilities = calibration.probabilities(logits)
    value = objective_value(task.objective, probabilities.argmax(axis=1), codes)
    loss = (losses(probabilities, codes).sum() + calibration.strain) / len(codes)
    return TrainedNetwork(settings, network.weights(), calibration, value, float(loss))


def _start_at_the_shares(network: HyperModel, codes: Ints) -> None:
    """Otherwise the first epochs go to learning that a rare outcome is rare."""
    shares = np.bincount(codes) / len(codes)
    with torch.no_grad():
        network.output.bias.copy_(torch.from_numpy(np.log(shares)))


def _epoch(
    network: HyperModel, optimiser: torch.optim.Optimizer, task: TrainingTask, batches: list[Ints], deadline: float
) -> bool:
    """Returns False if time ran out."""
    network.train()
    parameters = list(network.parameters())
    for cases in batches:
        optimiser.zero_grad()
        logits = network(gather(task.training, cases))
        truth = torch.from_numpy(task.training_codes[cases])
        cross_entropy(logits, truth).backward()
        torch.nn.utils.clip_grad_norm_(parameters, GRADIENT_NORM, foreach=True)
        optimiser.step()
        if time.monotonic() > deadline:
            return False
    return True


def _optimiser(network: HyperModel, settings: Optimiser) -> torch.optim.Optimizer:
    factors = {id(weight): l2 for weight, l2 in network.penalised()}
    by_factor = dict[float, list[Any]]()
    for parameter in network.parameters():
        l2 = factors.get(id(parameter), 0.0)
        by_factor.setdefault(l2, []).append(parameter)
    # The gradient of l2 * w**2 is 2 * l2 * w.
    groups = [{"params": parameters, "weight_decay": 2 * l2} for l2, parameters in by_factor.items()]
    if settings.method == "adam":
        return torch.optim.Adam(groups, settings.learning_rate, settings.betas, fused=True)
    if settings.method == "sgd":
        return torch.optim.SGD(groups, settings.learning_rate, settings.momentum)
    return torch.optim.RMSprop(
        groups,
        lr=settings.learning_rate,
        alpha=settings.alpha,
        eps=settings.epsilon,
        momentum=settings.momentum,
    )
