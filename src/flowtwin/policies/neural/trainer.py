"""Trains a network on packed steps, and stops when validation no longer gains."""

import copy
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from flowtwin.arrays import Floats, Ints
from flowtwin.errors import SimulationError
from flowtwin.policies.neural.durations import DurationScale
from flowtwin.policies.neural.network import quantile_huber_loss
from flowtwin.progress import Progress
from flowtwin.state.steps import UNKNOWN, Steps

EVALUATION_CASES = 256
MOST_VALIDATION_CASES = 4000
UPDATES_PER_ROUND = (50, 150)  # A round is one pass over the cases, within these limits.
LEAST_GAIN = 3e-4  # in validation loss for each step. A round that gains less halves the learning rate.
HALVINGS = 3  # After so many, another gains nothing that a simulation shows.
BATCH_CASES = (16, 96)  # A batch is as large as lets a pass take the most updates, within these limits.
ADAM_BETAS = (0.9, 0.99)
AVERAGES_A_ROUND = 3  # The running average of the weights spans one such part of a round.
MOST_GRADIENT_NORM = 1.0


class Batch(NamedTuple):
    rows: Ints
    activity: Tensor
    features: Tensor
    sizes: list[int]
    following: Tensor
    scaled: Tensor
    weight: Tensor


@dataclass(frozen=True)
class Examples:
    """Steps, with their durations on the network's scale."""

    steps: Steps
    scaled: Floats
    device: str = "cpu"

    @classmethod
    def of(cls, steps: Steps, scale: DurationScale, device: str) -> "Examples":
        return cls(steps, scale.scaled(steps.activity, steps.minutes), device)

    @property
    def cases(self) -> int:
        return len(self.steps.lengths)

    def batch(self, cases: Ints) -> Batch:
        positions = self.steps.by_position(cases)
        rows = np.concatenate(positions)
        return Batch(
            rows=rows,
            activity=self._integers(self.steps.activity[rows]),
            features=self._floats(self.steps.features[rows]),
            sizes=[len(position) for position in positions],
            following=self._integers(self.steps.following[rows]),
            scaled=self._floats(self.scaled[rows]),
            weight=self._floats(self.steps.weight[rows]),
        )

    def batches(self, most: int | None = None) -> Iterator[Batch]:
        """All cases, or `most` that are evenly spread, in batches of like length."""
        count = min(most or self.cases, self.cases)
        cases = np.linspace(0, self.cases - 1, count).round().astype(int)
        by_length = np.argsort(self.steps.lengths[cases], kind="stable")
        batches = math.ceil(count / EVALUATION_CASES)
        return map(self.batch, np.array_split(cases[by_length], batches))

    def _integers(self, values: Ints) -> Tensor:
        return torch.as_tensor(values, device=self.device)

    def _floats(self, values: Floats) -> Tensor:
        return torch.as_tensor(values).to(self.device, torch.float32)


Loss = Callable[[nn.Module, Batch], Tensor]


def routing_loss(logits: Tensor, batch: Batch) -> Tensor:
    return functional.cross_entropy(logits, batch.following, ignore_index=UNKNOWN, reduction="none")


def validator_loss(network: nn.Module, batch: Batch) -> Tensor:
    return routing_loss(network(batch.activity, batch.features, batch.sizes), batch)


def policy_loss(network: nn.Module, batch: Batch) -> Tensor:
    logits, quantiles = network(batch.activity, batch.features, batch.sizes)
    routing = routing_loss(logits, batch)
    timing = quantile_huber_loss(quantiles, batch.scaled.nan_to_num())
    return routing + timing * ~batch.scaled.isnan()


@dataclass(frozen=True)
class Schedule:
    task: str
    learning_rate: float
    weight_decay: float
    rounds: int


def train(
    network: nn.Module, loss: Loss, training: Examples, validation: Examples, schedule: Schedule, progress: Progress
) -> float:
    """Leave `network` at its best running average of weights, in evaluation mode, and return its validation loss.

    Rounds that gain too little halve the learning rate, and a few of those end the training.
    """
    size = int(np.clip(training.cases // max(UPDATES_PER_ROUND), *BATCH_CASES))
    updates = int(np.clip(training.cases // size, *UPDATES_PER_ROUND))
    optimizer = torch.optim.AdamW(
        network.parameters(), schedule.learning_rate, ADAM_BETAS, weight_decay=schedule.weight_decay, fused=True
    )
    average = copy.deepcopy(network).eval()
    averaged = _values(average)
    latest = _values(network)
    batches = _endless(training, size)
    best = copy.deepcopy(network.state_dict())
    best_loss = np.inf
    halvings = 0
    for done in range(1, schedule.rounds + 1):
        for _ in range(updates):
            _update(network, loss, next(batches), optimizer)
            torch._foreach_lerp_(averaged, latest, AVERAGES_A_ROUND / updates)
        current = evaluate(average, loss, validation)
        if not np.isfinite(current):
            raise SimulationError("Training diverged. Fit again with another --seed, or a lower learning rate.")
        stalled = current > best_loss - LEAST_GAIN
        # The last rounds slow down whatever they gain, so that training never ends at full speed.
        if stalled or schedule.rounds - done <= HALVINGS - halvings:
            halvings = halvings + 1
            optimizer.param_groups[0]["lr"] /= 2
        if current < best_loss:
            best = copy.deepcopy(average.state_dict())
            best_loss = current
        if halvings > HALVINGS:
            break
        progress(schedule.task, done, schedule.rounds, f"validation loss {current:.4f}")
    progress(schedule.task, schedule.rounds, schedule.rounds, f"validation loss {best_loss:.4f} after {done} rounds")
    network.load_state_dict(best)
    network.eval()
    return best_loss


@torch.no_grad()
def evaluate(network: nn.Module, loss: Loss, examples: Examples) -> float:
    """The weighted mean loss per step, always with the same noise, so that rounds differ by their weights alone."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        total = torch.zeros((), device=examples.device)
        weight = torch.zeros((), device=examples.device)
        for batch in examples.batches(MOST_VALIDATION_CASES):
            total += loss(network, batch) @ batch.weight
            weight += batch.weight.sum()
    return float(total / weight)


def _update(network: nn.Module, loss: Loss, batch: Batch, optimizer: torch.optim.Optimizer) -> None:
    optimizer.zero_grad()
    loss(network, batch).mean().backward()
    nn.utils.clip_grad_norm_(optimizer.param_groups[0]["params"], MOST_GRADIENT_NORM, foreach=True)
    optimizer.step()


def _endless(examples: Examples, size: int) -> Iterator[Batch]:
    """Cases come as often as their weights say, so that no update is spent on those that hardly count."""
    weight = torch.as_tensor(examples.steps.weight[examples.steps.bounds[:-1]])
    even = bool((weight == weight[0]).all())
    while True:
        order = torch.randperm(examples.cases) if even else torch.multinomial(weight, len(weight), replacement=True)
        batches = max(1, examples.cases // size)
        yield from map(examples.batch, np.array_split(order.numpy(), batches))


def _values(network: nn.Module) -> list[Tensor]:
    return [parameter.data for parameter in network.parameters()]
