"""More networks with the chosen settings, each stopped on other cases. Their mean errs less than any one of them.

The first network never learns from the validation cases. The others do, so that no labelled case is wasted.
"""

import time
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from flowtwin.arrays import Flags, Ints
from flowtwin.outcomes.classifier_trainer import TrainedNetwork, TrainingTask, train
from flowtwin.outcomes.hyperparameters import Settings
from flowtwin.outcomes.labels import Split
from flowtwin.outcomes.traces import Traces
from flowtwin.progress import Progress

EVENTS = 70_000  # that all networks together learn from. A long log needs only one, and has time for no more.
MOST_NETWORKS = 8
FOLDS = 6


def ensemble_size(settings: Settings, task: TrainingTask) -> int:
    if settings.networks:
        return settings.networks
    events = max(len(task.training.slots), 1)
    return int(np.clip(EVENTS // events, 1, MOST_NETWORKS))


def further_members(
    task: TrainingTask,
    traces: Traces,
    codes: Ints,
    split: Split,
    settings: Settings,
    seed: int,
    deadline: float,
    progress: Progress,
) -> Iterator[TrainedNetwork]:
    """One that the monotonic `deadline` cuts short is dropped."""
    count = ensemble_size(settings, task)
    usable = split.training | split.validation
    for number, stopping in zip(range(1, count), _folds(codes, usable, seed), strict=False):
        progress("Training more networks", number - 1, count - 1)
        learning = usable & ~stopping
        fold_task = replace(
            task,
            training=task.encoder.encode(traces.select(learning)),
            training_codes=codes[learning],
            validation=task.encoder.encode(traces.select(stopping)),
            validation_codes=codes[stopping],
        )
        trained = train(fold_task, settings, seed + number, lambda epoch, value: True, deadline)
        if time.monotonic() > deadline:
            break
        yield trained
    if count > 1:
        progress("Training more networks", 1, 1)


def _folds(codes: Ints, usable: Flags, seed: int) -> Iterator[Flags]:
    """Each holds its share of every class, but never the only case of one."""
    chance = np.random.default_rng(seed)
    class_size = np.bincount(codes[usable])[codes.clip(0)]
    shared = usable & (class_size > 1)
    cases = np.arange(len(codes))
    while True:
        order = chance.permutation(np.flatnonzero(shared))
        order = order[np.argsort(codes[order], kind="stable")]
        for fold in range(min(FOLDS, len(order))):
            yield np.isin(cases, order[fold::FOLDS])
