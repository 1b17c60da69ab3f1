"""Encoded cases as tensors, in batches of similar length."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from flowtwin.arrays import Ints
from flowtwin.outcomes.encoding import Encoded

SHORT = 16  # Batches of a single length would each hold few classes, so short cases stay mixed.


@dataclass(frozen=True)
class CaseBatch:
    """`streams` are (cases, timesteps, slots, width), and `present` marks the slots that hold an event.

    Padding follows the last timestep of a case, so it cannot reach an earlier state.
    """

    streams: dict[str, Tensor]
    present: Tensor
    cases: Tensor


def gather(encoded: Encoded, cases: Ints) -> CaseBatch:
    first = encoded.bounds[cases]
    stop = encoded.bounds[cases + 1]
    longest = max((stop - first).max(), 1)
    steps = first[:, None] + np.arange(longest)
    real = steps < stop[:, None]
    events = np.full((*steps.shape, encoded.slots.shape[1]), -1)
    events[real] = encoded.slots[steps[real]]
    present = events >= 0
    streams = {}
    for name, rows in encoded.streams.items():
        padded = np.zeros((*events.shape, rows.shape[1]), dtype=rows.dtype)
        padded[present] = rows[events[present]]
        streams[name] = torch.from_numpy(padded)
    return CaseBatch(streams, torch.from_numpy(present), torch.from_numpy(encoded.cases[cases]))


def shuffled(encoded: Encoded, size: int, chance: np.random.Generator) -> list[Ints]:
    """One epoch. Beyond `SHORT` timesteps, the cases of a batch differ in length by less than a factor of two."""
    order = chance.permutation(len(encoded.cases))
    lengths = np.diff(encoded.bounds)[order]
    band = np.ceil(np.log2(np.maximum(lengths, SHORT)))
    batches = [batch for each in np.unique(band) for batch in _parts(order[band == each], size)]
    return [batches[at] for at in chance.permutation(len(batches))]


def by_length(encoded: Encoded, size: int) -> list[Ints]:
    return _parts(np.argsort(np.diff(encoded.bounds), kind="stable"), size)


def _parts(cases: Ints, size: int) -> list[Ints]:
    if not len(cases):
        return []
    return np.array_split(cases, math.ceil(len(cases) / size))


@contextmanager
def isolated(seed: int = 0) -> Iterator[None]:
    """One thread, since sums round differently when they are shared out, and draws that leave the caller's alone."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            yield
    finally:
        torch.set_num_threads(threads)
