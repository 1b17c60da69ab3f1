"""Event label featurization (section 3.2): each activity as a verb and descriptors."""

import csv
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from flowtwin.arrays import Ints
from flowtwin.errors import InputError, listing
from flowtwin.logs.names import folded
from flowtwin.outcomes.input_columns import MASKED

MOST_WORDS = 5
SHORTEST_VERB = 3  # Anything shorter is a prefix or a code.
HEADER = ["activity", "verb", "descriptors"]


@dataclass(frozen=True)
class Words:
    """`parts` holds each activity's verb and then its descriptors. `shared` counts the activities that use a word."""

    parts: dict[str, tuple[str, ...]]
    shared: dict[str, int]

    @classmethod
    def learn(cls, activities: Sequence[str], overrides: Mapping[str, Sequence[str]]) -> "Words":
        shared = dict(Counter(word for name in activities for word in dict.fromkeys(_words(name))))
        given = {folded(name): tuple(map(folded, words)) for name, words in overrides.items()}
        return cls({name: given.get(folded(name)) or by_rule(name, shared) for name in activities}, shared)

    @property
    def labels(self) -> list[tuple[str, ...]]:
        """The featurized labels. Activities that are given the same words are one."""
        return sorted(set(self.parts.values()))

    @property
    def vocabularies(self) -> list[list[str]]:
        """The verbs, the first descriptors, the second descriptors and so on."""
        places = max(map(len, self.parts.values()), default=1)
        return [sorted({words[at] for words in self.parts.values() if words[at:]}) for at in range(places)]

    def label_codes(self, activities: Sequence[str]) -> Ints:
        position = {label: at for at, label in enumerate(self.labels)}
        return np.array([position.get(words, MASKED) for words in self._split(activities)], dtype=np.int64)

    def word_codes(self, activities: Sequence[str]) -> Ints:
        """A row per activity and a column per vocabulary. A new activity keeps those of its words that are known."""
        positions = [{word: at for at, word in enumerate(vocabulary)} for vocabulary in self.vocabularies]
        codes = np.full((len(activities), len(positions)), MASKED)
        for row, words in enumerate(self._split(activities)):
            for place, (word, position) in enumerate(zip(words, positions, strict=False)):
                codes[row, place] = position.get(word, MASKED)
        return codes

    def unseen(self, activities: Sequence[str]) -> list[str]:
        known = {folded(name) for name in self.parts}
        return [name for name in activities if folded(name) not in known]

    def _split(self, activities: Sequence[str]) -> list[tuple[str, ...]]:
        known = {folded(name): words for name, words in self.parts.items()}
        return [known.get(folded(name)) or by_rule(name, self.shared) for name in activities]


def by_rule(activity: str, shared: Mapping[str, int]) -> tuple[str, ...]:
    """The verb is the word that most activities share, or the first of several. This needs no dictionary."""
    words = _words(activity)
    verb = max(words, key=lambda word: (len(word) >= SHORTEST_VERB, shared.get(word, 0)))
    words.remove(verb)
    ordered = [verb, *words]
    rest = "_".join(ordered[MOST_WORDS - 1 :])
    first = tuple(ordered[: MOST_WORDS - 1])
    return (*first, rest) if rest else first


def _words(activity: str) -> list[str]:
    spaced = folded(re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", activity))
    return [word for word in re.split(r"[\s_,;:/().-]+", spaced) if word] or [spaced]


def read_words(path: str | Path) -> dict[str, tuple[str, ...]]:
    """A CSV file with the columns `activity`, `verb` and `descriptors`, the last separated by spaces."""
    try:
        rows = list(csv.reader(Path(path).read_text(encoding="utf-8-sig").splitlines()))
    except (OSError, UnicodeError, csv.Error) as error:
        raise InputError(f"{path} cannot be read ({error}). Give --words a CSV file in UTF-8.") from None
    if not rows or list(map(folded, rows[0])) != HEADER:
        raise InputError(f'{path}, row 1: the header must be "{",".join(HEADER)}". Add it.')
    words: dict[str, tuple[str, ...]] = {}
    for number, row in enumerate(rows[1:], start=2):
        if not any(row):
            continue
        named = all(cell.strip() for cell in row[:2])
        if len(row) not in (2, 3) or not named:
            raise InputError(f"{path}, row {number}: give an activity, its verb, and any descriptors with spaces.")
        if folded(row[0]) in map(folded, words):
            raise InputError(f'{path}, row {number}: "{row[0]}" is listed twice. Keep one row.')
        activity, verb, *descriptors = row
        words[activity.strip()] = (verb.strip(), *"".join(descriptors).split())
    return words


def check_words(words: Mapping[str, Sequence[str]], activities: Sequence[str], source: str) -> None:
    if unknown := [name for name in words if folded(name) not in map(folded, activities)]:
        raise InputError(f"--words names {listing(unknown)}, but {source} has {listing(activities, 40)}. Use those.")
