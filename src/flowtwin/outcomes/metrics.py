"""How well probabilities foretell the outcomes."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from sklearn.metrics import confusion_matrix, f1_score, precision_recall_fscore_support, roc_auc_score

from flowtwin.arrays import Flags, Floats, Ints
from flowtwin.privacy import LEAST_GROUP

Objective = Literal["accuracy", "weighted_f1"]
BANDS = 5
FLOOR = 1e-12


@dataclass(frozen=True)
class Band:
    """Cases with similar probabilities of a class: their mean, and the share that had it."""

    cases: int
    expected: float
    observed: float


@dataclass(frozen=True)
class ClassMetrics:
    """`auc` is `None` unless there are enough cases both in the class and outside it. So is any figure of too few."""

    cases: int | None
    precision: float | None
    recall: float | None
    f1: float | None
    auc: float | None
    expected_share: float
    calibration: tuple[Band, ...]


@dataclass(frozen=True)
class Metrics:
    """`confusion` has a row for each true class, and a column for each predicted one. A small cell is `None`."""

    cases: int
    accuracy: float
    weighted_f1: float
    macro_f1: float
    log_loss: float
    classes: dict[str, ClassMetrics]
    confusion: tuple[tuple[int | None, ...], ...]


def measure(probabilities: Floats, codes: Ints, classes: tuple[str, ...]) -> Metrics:
    predicted = probabilities.argmax(axis=1)
    every = np.arange(len(classes))
    *scores, support = precision_recall_fscore_support(codes, predicted, labels=every, zero_division=0)
    of_classes = {}
    for code, name in enumerate(classes):
        chance = probabilities[:, code]
        had = codes == code
        auc = float(roc_auc_score(had, chance)) if min(had.sum(), (~had).sum()) >= LEAST_GROUP else None
        precision, recall, f1 = (None if 0 < had.sum() < LEAST_GROUP else float(each[code]) for each in scores)
        if 0 < (predicted == code).sum() < LEAST_GROUP:
            precision = None
        bands = _bands(chance, had) if had.sum() >= LEAST_GROUP else ()
        of_classes[name] = ClassMetrics(_cell(support[code]), precision, recall, f1, auc, float(chance.mean()), bands)
    return Metrics(
        len(codes),
        objective_value("accuracy", predicted, codes),
        objective_value("weighted_f1", predicted, codes),
        float(f1_score(codes, predicted, average="macro", zero_division=0)),
        float(losses(probabilities, codes).mean()),
        of_classes,
        tuple(tuple(map(_cell, row)) for row in confusion_matrix(codes, predicted, labels=every)),
    )


def _bands(chance: Floats, had: Flags) -> tuple[Band, ...]:
    count = min(BANDS, len(np.unique(chance)), len(chance) // LEAST_GROUP)
    ranked = np.array_split(np.argsort(chance, kind="stable"), count)
    return tuple(Band(len(part), float(chance[part].mean()), float(had[part].mean())) for part in ranked)


def _cell(cases: int) -> int | None:
    return None if 0 < cases < LEAST_GROUP else int(cases)


def objective_value(objective: Objective, predicted: Ints, codes: Ints) -> float:
    if objective == "accuracy":
        return float((predicted == codes).mean())
    return float(f1_score(codes, predicted, average="weighted", zero_division=0))


def losses(probabilities: Floats, codes: Ints) -> Floats:
    """The log loss of each case."""
    return -np.log(np.maximum(probabilities[np.arange(len(codes)), codes], FLOOR))


def clearly_lower(own: Floats, other: Floats) -> bool:
    """Whether the same cases have lower losses in `own`, by more than two standard errors."""
    gain = other - own
    return bool(gain.mean() > 2 * gain.std() / np.sqrt(len(gain)) + FLOOR)
