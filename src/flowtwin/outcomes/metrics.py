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
    precision, recall, f1, _ = precision_recall_fscore_support(codes, predicted, labels=every, zero_division=0)
    of_classes = {}
    for code, name in enumerate(classes):
        chance = probabilities[:, code]
        had = codes == code
        cases = had.sum()
        withheld = _is_small(cases)
        few_predicted = _is_small((predicted == code).sum())
        both_sides = min(cases, len(had) - cases) >= LEAST_GROUP
        of_classes[name] = ClassMetrics(
            cases=_cell(cases),
            precision=None if withheld or few_predicted else float(precision[code]),
            recall=None if withheld else float(recall[code]),
            f1=None if withheld else float(f1[code]),
            auc=float(roc_auc_score(had, chance)) if both_sides else None,
            expected_share=float(chance.mean()),
            calibration=_bands(chance, had) if cases >= LEAST_GROUP else (),
        )
    confusion = confusion_matrix(codes, predicted, labels=every)
    return Metrics(
        cases=len(codes),
        accuracy=objective_value("accuracy", predicted, codes),
        weighted_f1=objective_value("weighted_f1", predicted, codes),
        macro_f1=float(f1_score(codes, predicted, average="macro", zero_division=0)),
        log_loss=float(losses(probabilities, codes).mean()),
        classes=of_classes,
        confusion=tuple(tuple(map(_cell, row)) for row in confusion),
    )


def _bands(chance: Floats, had: Flags) -> tuple[Band, ...]:
    count = min(BANDS, len(np.unique(chance)), len(chance) // LEAST_GROUP)
    ranked = np.array_split(np.argsort(chance, kind="stable"), count)
    bands = []
    for part in ranked:
        expected = float(chance[part].mean())
        observed = float(had[part].mean())
        bands.append(Band(len(part), expected, observed))
    return tuple(bands)


def _is_small(cases: int) -> bool:
    return 0 < cases < LEAST_GROUP


def _cell(cases: int) -> int | None:
    return None if _is_small(cases) else int(cases)


def objective_value(objective: Objective, predicted: Ints, codes: Ints) -> float:
    if objective == "accuracy":
        return float((predicted == codes).mean())
    return float(f1_score(codes, predicted, average="weighted", zero_division=0))


def losses(probabilities: Floats, codes: Ints) -> Floats:
    """The log loss of each case."""
    of_truth = probabilities[np.arange(len(codes)), codes]
    return -np.log(np.maximum(of_truth, FLOOR))


def clearly_lower(own: Floats, other: Floats) -> bool:
    """Whether the same cases have lower losses in `own`, by more than two standard errors."""
    gain = other - own
    standard_error = gain.std() / np.sqrt(len(gain))
    return bool(gain.mean() > 2 * standard_error + FLOOR)
