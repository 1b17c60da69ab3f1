"""The outcome of each case, and the split of cases into training, validation and test."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

from flowtwin.arrays import Flags, Ints
from flowtwin.errors import InputError, listing
from flowtwin.logs import EventLog, read_log
from flowtwin.logs.names import folded
from flowtwin.logs.options import LogOptions
from flowtwin.logs.reader import FileOrFrame, MissingColumn
from flowtwin.privacy import LEAST_GROUP

NO = "no"
YES = "yes"
VALIDATION_SHARE = 0.2
LEAST_CASES = 10
MOST_CLASSES = 30
BALANCED_RATIO = 1.5


def read_labelled(
    source: FileOrFrame | Any,
    label: str,
    options: LogOptions = LogOptions(),
    cases: FileOrFrame | None = None,
    event_attributes: Sequence[str] = (),
    later: bool = False,
) -> EventLog:
    """`read_log`, for a label that need not be a column: it may be an activity, or not be known yet.

    A `later` export is read with an earlier one's options.
    """
    read = partial(read_log, source, options, cases, event_attributes=event_attributes, later_export=later)
    try:
        return read(label=label)
    except MissingColumn as missing:
        if missing.name != label:
            raise
    return read(outcome_activity=label)


@dataclass(frozen=True)
class Label:
    """A column with one value per case, or an activity that a case has (`yes`) or has not (`no`)."""

    name: str
    is_activity: bool
    classes: tuple[str, ...]

    @classmethod
    def learn(cls, log: EventLog, name: str) -> "Label":
        if "label" in log.cases:
            values = log.cases["label"][log.whole].dropna()
            found = cls(name, is_activity=False, classes=tuple(sorted(values.unique())))
        elif activity := next((each for each in log.activities if folded(each) == folded(name)), None):
            found = cls(activity, is_activity=True, classes=(NO, YES))
        else:
            raise InputError(
                f'{log.source} has no column or activity "{name}". Give --label a column with one value per case, '
                f"such as {listing(log.reading.candidate_attributes)}, or one of {listing(log.activities, 40)}."
            )
        found._check(found.values(log)[log.whole].dropna().value_counts(), log.source)
        return found

    def values(self, log: EventLog) -> pd.Series:
        """As text, and missing where the log does not tell."""
        if self.is_activity:
            events = log.is_spelled_like((self.name,))
            occurs = np.bincount(log.case, events, len(log.cases)) > 0
            return pd.Series(np.where(occurs, YES, NO), dtype=object)
        return log.cases.get("label", pd.Series(None, log.cases.index)).astype(object)

    def codes(self, log: EventLog) -> Ints:
        """The position in `classes` of each case's outcome, or -1."""
        position = {folded(name): at for at, name in enumerate(self.classes)}
        found, spellings = pd.factorize(self.values(log))
        of_spellings = [position.get(folded(name), -1) for name in spellings]
        return np.array([*of_spellings, -1])[found]

    def _check(self, counts: pd.Series, source: str) -> None:
        place = f'{source}: the label "{self.name}"'
        if len(counts) < 2:
            found = f"a single class, {listing(counts.index)}," if len(counts) else "no value"
            raise InputError(f"{place} has {found} among the whole cases. Give a --label that differs between cases.")
        if len(counts) > MOST_CLASSES:
            raise InputError(f"{place} has {len(counts):,} classes. Group them into {MOST_CLASSES} or fewer.")
        if counts.min() < LEAST_CASES:
            raise InputError(
                f"{place} has too few cases of {listing(counts.index[counts < LEAST_CASES])} (as few as "
                f"{counts.min()}) to split into training, validation and test. Each class needs {LEAST_CASES}: merge "
                "rare classes, or use a longer log."
            )


@dataclass(frozen=True)
class Split:
    """Which cases of a log are trained on, tuned on, and left untouched."""

    training: Flags
    validation: Flags
    test: Flags

    @classmethod
    def stratified(cls, codes: Ints, holdout: float, seed: int) -> "Split":
        """Cases with a code of -1 are in no part. The validation cases are the same for every `holdout`."""
        usable = np.flatnonzero(codes >= 0)
        rest, validation = train_test_split(
            usable, test_size=VALIDATION_SHARE, stratify=codes[usable], random_state=seed
        )
        chance = np.random.default_rng(seed)
        test = []
        for code, count in enumerate(np.bincount(codes[usable]) if holdout else ()):
            candidates = chance.permutation(rest[codes[rest] == code])
            wanted = max(1, round(holdout * count))
            test += candidates[:wanted].tolist()
        cases = np.arange(len(codes))
        in_test = np.isin(cases, test)
        return cls(
            training=np.isin(cases, rest) & ~in_test,
            validation=np.isin(cases, validation),
            test=in_test,
        )

    def with_enough_cases(self, source: str) -> "Split":
        """Figures are reported for the validation and the test cases, so neither may be a small group."""
        if self.validation.sum() < LEAST_GROUP:
            raise InputError(f"{source}: fewer than {LEAST_GROUP} cases are there to validate on. Use a longer log.")
        return replace(self, test=self.test & (self.test.sum() >= LEAST_GROUP))

    def among(self, codes: Ints, classes: int) -> "Split":
        """A split of the user's own, checked, and without the cases that cannot be used."""
        parts = [np.asarray(part, dtype=bool) for part in (self.training, self.validation, self.test)]
        if any(part.shape != codes.shape for part in parts) or np.sum(parts, axis=0).max() > 1:
            raise InputError("Each part of a split needs a flag for every case of the log, and no case in two parts.")
        split = Split(*(part & (codes >= 0) for part in parts))
        if len(np.unique(codes[split.training])) < classes or not split.validation.any():
            raise InputError("The split lacks a class in training, or has no validation cases. Use another.")
        return split


def is_balanced(codes: Ints) -> bool:
    counts = np.bincount(codes)
    return bool(counts.max() <= BALANCED_RATIO * counts.min())
