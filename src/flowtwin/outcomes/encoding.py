"""Traces as the input streams of a model. Everything here is learned from training cases alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from flowtwin.arrays import Array, Floats, Ints
from flowtwin.outcomes.hyperparameters import Variant
from flowtwin.outcomes.input_columns import MASKED, Column, one_hot
from flowtwin.outcomes.pseudo import TfIdf, balanced_edges, combination_tokens, common_combinations, duration_bins
from flowtwin.outcomes.traces import Traces
from flowtwin.outcomes.words import Words
from flowtwin.privacy import OTHER, common_values

UNIVERSAL_SHARE = 0.95
MOST_SIMULTANEOUS = 8


@dataclass(frozen=True)
class Encoded:
    """`streams` have a row per event, and `cases` a row per case.

    `slots` has a row per timestep, with the events in it and -1 for an empty slot. The timesteps of case `i` are rows
    `bounds[i]` to `bounds[i + 1]`.
    """

    streams: dict[str, Array]
    cases: Floats
    slots: Ints
    bounds: Ints


@dataclass(frozen=True)
class TraceEncoder:
    """`simultaneous` is how many events share a timestep. A pseudo-embedding that the model lacks is `None`."""

    words: Words
    times: tuple[Column, ...]
    event_columns: tuple[Column, ...]
    case_columns: tuple[Column, ...]
    simultaneous: int = 1
    text: bool = False
    edges: tuple[float, ...] = ()
    duration: TfIdf | None = None
    universal: tuple[str, ...] = ()
    combinations: tuple[tuple[int, ...], ...] = ()
    correlation: TfIdf | None = None

    @classmethod
    def learn(
        cls, traces: Traces, variant: Variant, overrides: Mapping[str, Sequence[str]], least_cases: int = 1
    ) -> "TraceEncoder":
        """A combination of values is kept only if `least_cases` have it."""
        steps = traces.steps
        times = ["duration", "elapsed"]
        if variant.time_difference:
            times.append("gap")
        if not steps["sojourn"].equals(steps["duration"]):
            times.append("sojourn")  # A duration from the start leaves out the wait.
        simultaneous = 1
        if variant.multidimensional:
            last_place = int(_place_in_moment(traces).max(initial=0))
            simultaneous = min(last_place + 1, MOST_SIMULTANEOUS)
        encoder = cls(
            words=Words.learn(sorted(steps["activity"].unique()), overrides),
            times=_learn_columns(steps[times]),
            event_columns=_learn_columns(traces.event_attributes),
            case_columns=_learn_columns(traces.case_attributes),
            simultaneous=simultaneous,
            text="text" in variant.streams,
        )
        if "duration" in variant.streams:
            encoder = encoder._with_durations(traces)
        if "correlation" in variant.streams:
            encoder = encoder._with_correlations(traces, least_cases)
        return encoder

    def stepped(self, traces: Traces, codes: Ints) -> "TraceEncoder":
        """With the steps that the outcomes of these training cases show in their attributes."""
        of_events = (
            each.stepped(traces.event_attributes[each.name], codes[traces.case]) for each in self.event_columns
        )
        of_cases = (each.stepped(traces.case_attributes[each.name], codes) for each in self.case_columns)
        return replace(self, event_columns=tuple(of_events), case_columns=tuple(of_cases))

    @property
    def widths(self) -> dict[str, int]:
        """Of the vector of a case, and of each stream that holds vectors."""
        columns = sum(column.width for column in (*self.times, *self.event_columns))
        return {
            "case": sum(column.width for column in self.case_columns),
            "event": sum(map(len, self.words.vocabularies)) + columns,
            "duration": len(self.edges),
            "correlation": len(self.combinations),
        }

    def encode(self, traces: Traces) -> Encoded:
        activity = traces.steps["activity"].cat
        words = self.words.word_codes(list(activity.categories))[activity.codes]
        named = [one_hot(words[:, at], len(vocabulary)) for at, vocabulary in enumerate(self.words.vocabularies)]
        times = _vectors(self.times, traces.steps)
        attributes = _vectors(self.event_columns, traces.event_attributes)
        streams: dict[str, Array] = {"event": np.hstack([*named, times, attributes])}
        if self.duration:
            streams["duration"] = self.duration.embed(traces.case, self._labels(traces), self._bins(traces))
        if self.correlation:
            streams["correlation"] = self.correlation.embed(traces.case, self._labels(traces), self._tokens(traces))
        if self.text:
            streams["text"] = words + 1  # Zero is the masked word.
        cases = _vectors(self.case_columns, traces.case_attributes)
        slots, bounds = self._timesteps(traces)
        return Encoded(streams, cases, slots, bounds)

    def unseen(self, traces: Traces) -> dict[str, dict[str, int]]:
        """How often each activity, and each value of an attribute, occurs that the model does not know.

        Those that only a few cases have are counted together, as `OTHER`.
        """
        activity = traces.steps["activity"]
        new_activities = self.words.unseen(list(activity.cat.categories))
        found = {"activity": activity[activity.isin(new_activities)]}
        found |= _unseen_values(self.event_columns, traces.event_attributes)
        found |= _unseen_values(self.case_columns, traces.case_attributes)
        of_cases = {column.name for column in self.case_columns}
        counts = {}
        for name, values in found.items():
            if len(values):
                case = values.index.to_numpy() if name in of_cases else traces.case[values.index]
                counts[name] = _pooled_counts(values.astype(str), case)
        return counts

    def _with_durations(self, traces: Traces) -> "TraceEncoder":
        binned = replace(self, edges=balanced_edges(traces.steps["duration"].to_numpy()))
        return replace(binned, duration=self._tf_idf(traces, binned._bins(traces), len(binned.edges)))

    def _with_correlations(self, traces: Traces, least_cases: int) -> "TraceEncoder":
        filled = traces.event_attributes.notna().mean()
        names = (each.name for each in self.event_columns if each.values and filled[each.name] >= UNIVERSAL_SHARE)
        encoder = replace(self, universal=tuple(names))
        combinations = common_combinations(encoder._universal_codes(traces), traces.case, least_cases)
        all_masked = (MASKED,) * len(encoder.universal)
        encoder = replace(encoder, combinations=combinations or (all_masked,))
        correlation = self._tf_idf(traces, encoder._tokens(traces), len(encoder.combinations))
        return replace(encoder, correlation=correlation)

    def _tf_idf(self, traces: Traces, tokens: Ints, width: int) -> TfIdf:
        shape = (len(self.words.labels), width)
        return TfIdf.learn(traces.case, self._labels(traces), tokens, len(traces), shape)

    def _labels(self, traces: Traces) -> Ints:
        activity = traces.steps["activity"].cat
        return self.words.label_codes(list(activity.categories))[activity.codes]

    def _bins(self, traces: Traces) -> Ints:
        return duration_bins(traces.steps["duration"].to_numpy(), self.edges)

    def _tokens(self, traces: Traces) -> Ints:
        return combination_tokens(self._universal_codes(traces), self.combinations)

    def _universal_codes(self, traces: Traces) -> Ints:
        table = traces.event_attributes
        codes = [column.codes(table[column.name]) for column in self.event_columns if column.name in self.universal]
        return np.array(codes, dtype=np.int64).reshape(len(codes), len(table)).T

    def _timesteps(self, traces: Traces) -> tuple[Ints, Ints]:
        """A moment with more events than there are slots goes on in the next timestep, so none is lost."""
        slot = _place_in_moment(traces) % self.simultaneous
        opens = slot == 0
        slots = np.full((opens.sum(), self.simultaneous), -1)
        slots[np.cumsum(opens) - 1, slot] = np.arange(len(slot))
        return slots, np.searchsorted(traces.case[opens], np.arange(len(traces) + 1))


def _learn_columns(table: pd.DataFrame) -> tuple[Column, ...]:
    return tuple(Column.learn(values) for _, values in table.items())


def _unseen_values(columns: Sequence[Column], table: pd.DataFrame) -> dict[str, pd.Series]:
    found = {}
    for column in columns:
        values = table[column.name]
        found[column.name] = values[column.unseen(values)]
    return found


def _pooled_counts(values: pd.Series, case: Ints) -> dict[str, int]:
    return values.where(values.isin(common_values(values, case)), OTHER).value_counts().to_dict()


def _place_in_moment(traces: Traces) -> Ints:
    """How many events of the same case and time come before each."""
    rows = np.arange(len(traces.case))
    new_case = np.diff(traces.case, prepend=-1) != 0
    opens = new_case | (traces.steps["gap"].to_numpy() > 0)
    return rows - np.maximum.accumulate(np.where(opens, rows, 0))


def _vectors(columns: Sequence[Column], table: pd.DataFrame) -> Floats:
    empty = np.zeros((len(table), 0), dtype=np.float32)
    return np.hstack([empty, *(column.encode(table[column.name]) for column in columns)])
