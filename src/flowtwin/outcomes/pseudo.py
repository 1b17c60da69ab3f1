"""The pseudo-embeddings of section 3.3: tf-idf of attribute combinations (Algorithm 1) and duration bins (2)."""

from dataclasses import dataclass

import numpy as np

from flowtwin.arrays import Floats, Ints
from flowtwin.outcomes.input_columns import MASKED

CUT_MINUTES = 5
BINS = 24
BALANCE = 2.0  # The fullest quantile bin holds at most this many times the events of the emptiest.
MOST_COMBINATIONS = 64


@dataclass(frozen=True)
class TfIdf:
    """A case is a document, and a term is a label with a token. `idf` has a row per label and a column per token.

    An event's vector is the row of its label in its own case's matrix, scaled from `low` to `high` by column.
    """

    idf: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def learn(cls, case: Ints, label: Ints, token: Ints, cases: int, shape: tuple[int, int]) -> "TfIdf":
        terms = np.unique(np.column_stack([case, label, token])[token != MASKED], axis=0)
        documents = np.zeros(shape)
        np.add.at(documents, (terms[:, 1], terms[:, 2]), 1)
        smoothed = np.log((1 + cases) / (1 + documents)) + 1
        idf = np.where(documents > 0, smoothed, 0)
        scores = _scores(idf, case, label, token)
        return cls(idf, scores.min(axis=0, initial=1), scores.max(axis=0, initial=0))

    def embed(self, case: Ints, label: Ints, token: Ints) -> Floats:
        spread = np.where(self.high > self.low, self.high - self.low, 1)
        scores = _scores(self.idf, case, label, token)
        scaled = (scores - self.low) / spread
        return scaled.clip(0, 1).astype(np.float32)


def _scores(idf: Floats, case: Ints, label: Ints, token: Ints) -> Floats:
    """Each case's scores have unit length. A term that training never saw scores nothing."""
    known = (label != MASKED) & (token != MASKED)
    case_and_label = case * (len(idf) + 1) + label + 1
    _, first, row = np.unique(case_and_label, return_index=True, return_inverse=True)
    scores = np.zeros((len(first), idf.shape[1]))
    term_weights = idf[label[known], token[known]]
    np.add.at(scores, (row[known], token[known]), term_weights)
    case_of_row = case[first]
    squares = np.bincount(case_of_row, (scores**2).sum(axis=1))
    length = np.sqrt(squares)[case_of_row]
    return (scores / np.where(length > 0, length, 1)[:, None])[row]


def balanced_edges(minutes: Floats, cut: float = CUT_MINUTES, bins: int = BINS) -> tuple[float, ...]:
    """The lower edge of each bin: one for each whole minute below the cut, and quantiles of the rest.

    Ties unbalance quantiles. Where the shortest long duration causes that, the cut moves up to give it a bin of its
    own. Otherwise there is one quantile fewer.
    """
    whole = np.ceil(minutes)
    while True:
        short = np.unique(whole[whole < cut])
        long = np.sort(whole[whole >= cut])
        if not len(long):
            return tuple(short.tolist()) or (0.0,)
        quantiles = max(bins - len(short), 1)
        edges = np.unique(long[np.arange(quantiles) * len(long) // quantiles])
        counts = np.diff(np.searchsorted(long, edges), append=len(long))
        if counts.max() <= BALANCE * counts.min():
            return (*short.tolist(), *edges.tolist())
        if (long == long[0]).sum() > BALANCE * counts.min() and counts.argmax() == 0:
            cut = long[0] + 1
        else:
            bins -= 1


def duration_bins(minutes: Floats, edges: tuple[float, ...]) -> Ints:
    return np.searchsorted(edges[1:], np.ceil(minutes), side="right")


def common_combinations(codes: Ints, case: Ints, least_cases: int) -> tuple[tuple[int, ...], ...]:
    """The commonest rows of `codes`. With no universal attribute there is one, the paper's dummy."""
    if not codes.size:
        return ((),)
    rows, row, counts = np.unique(codes, axis=0, return_inverse=True, return_counts=True)
    cases = np.bincount(np.unique(case * len(rows) + row) % len(rows))
    order = np.argsort(-counts, kind="stable")
    common = order[cases[order] >= least_cases]
    return tuple(map(tuple, rows[common[:MOST_COMBINATIONS]].tolist()))


def combination_tokens(codes: Ints, combinations: tuple[tuple[int, ...], ...]) -> Ints:
    tokens = np.full(len(codes), MASKED)
    for token, combination in enumerate(combinations):
        tokens[(codes == combination).all(axis=1)] = token
    return tokens
