"""Fits a neural policy: the network, its tails, and the validator with its threshold."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict

import numpy as np
import torch
from torch import nn

from flowtwin.arrays import Array, Floats
from flowtwin.errors import InputError
from flowtwin.policies.neural.durations import DurationScale, learn_tails
from flowtwin.policies.neural.network import Embedding, ParticleFilter, PlainLSTM, PolicyNetwork, Validator
from flowtwin.policies.neural.settings import FilterSettings, NetworkSettings
from flowtwin.policies.neural.trainer import Examples, Schedule, policy_loss, train, validator_loss
from flowtwin.progress import Progress
from flowtwin.state.steps import UNKNOWN, Steps

VALIDATOR_HIDDEN = 16  # It sees only activities and attributes, so a small state is enough.
VALIDATOR_ROUNDS = 12
FURTHER_ROUNDS = 3  # from an earlier policy, which has little left to learn
MOST_VETOED = 5e-4  # The share of real validation routes that the validator may remove.
TAIL_CASES = 20_000  # bounds the time that the tails take


def build_network(settings: NetworkSettings, activities: int, features: int) -> PolicyNetwork:
    embedding = Embedding(activities, features, settings.embedding)
    core: ParticleFilter | PlainLSTM
    if isinstance(settings, FilterSettings):
        core = ParticleFilter(
            settings.embedding, settings.hidden, settings.particles, settings.mgf_features, settings.alpha
        )
    else:
        core = PlainLSTM(settings.embedding, settings.hidden)
    return PolicyNetwork(embedding, core, settings.head, settings.quantiles)


def fit_arrays(
    settings: NetworkSettings,
    training: Steps,
    validation: Steps,
    seed: int,
    progress: Progress,
    start: Mapping[str, Array] | None,
) -> dict[str, Array]:
    """Train from scratch, or further from `start`, and return everything that the policy consists of."""
    activities = len(training.activities)
    scale = DurationScale.restored(start) if start else DurationScale.learn(training)
    learn = Examples.of(training, scale, settings.device)
    check = Examples.of(validation, scale, settings.device)
    with _repeatable(seed, settings.device):
        network = build_network(settings, activities, training.features.shape[1]).to(settings.device)
        validator = Validator(activities, training.static, VALIDATOR_HIDDEN).to(settings.device)
        rate = settings.learning_rate
        rounds = settings.rounds
        if start:
            load(network, part(start, "network"))
            load(validator, part(start, "validator"))
            rate = rate / 2
            rounds = min(rounds, FURTHER_ROUNDS)
        schedule = Schedule(f"Training the {settings.name}", rate, settings.weight_decay, rounds)
        loss = train(network, policy_loss, learn, check, schedule, progress)
        schedule = Schedule("Learning the routes", 2 * rate, 0.0, min(rounds, VALIDATOR_ROUNDS))
        train(validator, validator_loss, learn, check, schedule, progress)
        lower, upper = _tails(network, learn)
        threshold = _checked_threshold(validator, check, settings.validator_threshold)
    return {
        **_prefixed("network", _arrays(network)),
        **_prefixed("validator", _arrays(validator)),
        **_prefixed("scale", asdict(scale)),
        "lower_tail": lower,
        "upper_tail": upper,
        "validator_threshold": np.array([threshold]),
        "validation_loss": np.array([loss]),
    }


def _prefixed(name: str, arrays: Mapping[str, Array]) -> dict[str, Array]:
    return {f"{name}.{key}": array for key, array in arrays.items()}


def part(arrays: Mapping[str, Array], name: str) -> dict[str, Array]:
    prefix = f"{name}."
    return {key.removeprefix(prefix): array for key, array in arrays.items() if key.startswith(prefix)}


def load(network: nn.Module, arrays: Mapping[str, Array]) -> None:
    network.load_state_dict({key: torch.tensor(array) for key, array in arrays.items()})


def _arrays(network: nn.Module) -> dict[str, Array]:
    return {key: tensor.cpu().numpy() for key, tensor in network.state_dict().items()}


@contextmanager
def _repeatable(seed: int, device: str) -> Iterator[None]:
    """One thread, because sums round differently when they are shared out, and a seed that stays in here."""
    try:
        torch.zeros(1, device=device).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(f'--device "{device}" cannot be used here ({str(error)[:120]}). Use "cpu".') from error
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)
            yield
    finally:
        torch.set_num_threads(threads)


@torch.no_grad()
def _tails(network: PolicyNetwork, examples: Examples) -> tuple[Floats, Floats]:
    rows_by_batch = []
    predicted = []
    for batch in examples.batches(TAIL_CASES):
        _, quantiles = network(batch.activity, batch.features, batch.sizes)
        rows_by_batch.append(batch.rows)
        predicted.append(quantiles.cpu())
    rows = np.concatenate(rows_by_batch)
    return learn_tails(
        activity=examples.steps.activity[rows],
        quantiles=np.concatenate(predicted),
        scaled=examples.scaled[rows],
        activities=len(examples.steps.activities),
    )


@torch.no_grad()
def _checked_threshold(validator: Validator, examples: Examples, threshold: float) -> float:
    """Lower the threshold if it would remove routes that validation shows to be real."""
    losses = torch.cat([validator_loss(validator, b)[b.following != UNKNOWN] for b in examples.batches()])
    chances = np.exp(-losses.cpu().numpy())
    rarest = np.quantile(chances, MOST_VETOED, method="lower")
    return min(threshold, float(rarest))
