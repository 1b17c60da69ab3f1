"""Case attributes as numbers: for a network's inputs, and as classes that a twin can hold without holding visits."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtri

from flowtwin.arrays import Floats, Ints
from flowtwin.privacy import LEAST_GROUP, OTHER, common_values, is_small, neighbour_pools
from flowtwin.selection import label

MOST_DISCRETE_NUMBERS = 12  # A triage level is a class; an age is a quantity.
QUANTITY_BINS = 20
TAIL = 0.005  # The outer edges stop this share short of the extremes, which are single patients or codes such as 999.
MISSING = -1


@dataclass(frozen=True)
class Attribute:
    """Either a set of `values`, or a quantity that is known by the `edges` of bins of equal size.

    Rare words are pooled as the value `OTHER`. Rare numbers count as missing, as do words that are too few even so.
    """

    name: str
    values: tuple[str, ...] | tuple[float, ...] | None = None
    edges: tuple[float, ...] = ()
    whole_numbers: bool = False

    @classmethod
    def learn(cls, column: pd.Series) -> "Attribute":
        name = str(column.name)
        known = column.dropna()
        if not pd.api.types.is_numeric_dtype(column):
            words = known.astype(str)
            common = [word for word in common_values(words) if word != OTHER]
            pooled = [OTHER] if (~words.isin(common)).sum() >= LEAST_GROUP else []
            return cls(name, (*common, *pooled))
        if known.nunique() <= MOST_DISCRETE_NUMBERS:
            return cls(name, tuple(map(float, common_values(known))))
        whole_numbers = bool((known % 1 == 0).all())
        return cls(name, edges=_edges(known.to_numpy(float)), whole_numbers=whole_numbers)

    @property
    def classes(self) -> int:
        return len(self.edges) - 1 if self.values is None else len(self.values)

    def codes(self, column: pd.Series) -> Ints:
        """The class of each case: its value's position, or its bin. An unknown value is `OTHER`, or `MISSING`."""
        if self.values is not None:
            kind, distinct = pd.factorize(column)
            known = pd.Index(self.values, dtype=object).get_indexer(distinct.astype(object))
            codes = np.append(known, MISSING)[kind]
            if self.values[-1:] == (OTHER,):
                codes[(codes == MISSING) & column.notna().to_numpy()] = self.classes - 1
            return codes
        numbers = column.to_numpy(float)
        bins = np.searchsorted(self.edges[1:-1], numbers, side="right")
        return np.where(np.isnan(numbers), MISSING, bins)

    def column(self, codes: Ints, uniform: Floats) -> pd.Series:
        """Values of these classes. A quantity is placed within its bin by `uniform`."""
        if self.values is None:
            edges = np.asarray(self.edges)
            numbers = edges[codes] + uniform * (edges[codes + 1] - edges[codes])
            if self.whole_numbers:
                numbers = numbers.round()
            return pd.Series(np.where(codes == MISSING, np.nan, numbers))
        if self.values and isinstance(self.values[0], str):
            return pd.Series(pd.Categorical.from_codes(codes, list(self.values)))
        return pd.Series(np.append(np.array(self.values, dtype=float), np.nan)[codes])

    def features(self, column: pd.Series) -> Floats:
        """One-hot values, or a quantity's normal score and whether it is missing."""
        if self.values is not None:
            return (self.codes(column)[:, None] == np.arange(self.classes)).astype(float)
        numbers = column.to_numpy(float)
        levels = np.linspace(TAIL, 1 - TAIL, len(self.edges))
        scores = np.interp(numbers, self.edges, ndtri(levels))
        return np.column_stack([np.nan_to_num(scores), np.isnan(numbers)])

    @property
    def feature_names(self) -> tuple[str, ...]:
        if self.values is None:
            return self.name, f"{self.name} missing"
        return tuple(f"{self.name}={label(value)}" for value in self.values)


def _edges(numbers: Floats) -> tuple[float, ...]:
    """No bin, and neither tail, is a small group."""
    tail = max(TAIL, LEAST_GROUP / len(numbers))
    edges = np.quantile(numbers, np.linspace(tail, 1 - tail, QUANTITY_BINS + 1))
    cases = np.bincount(np.searchsorted(edges[1:-1], numbers, side="right"), minlength=QUANTITY_BINS)
    if is_small(cases).any():
        edges = edges[np.append(np.diff(neighbour_pools(cases), prepend=-1) > 0, True)]
    return tuple(edges.tolist())


def learn_attributes(table: pd.DataFrame) -> tuple[Attribute, ...]:
    return tuple(Attribute.learn(table[name]) for name in table)


def attribute_features(attributes: tuple[Attribute, ...], table: pd.DataFrame) -> Floats:
    """The features of all attributes, a row per case."""
    columns = [attribute.features(table[attribute.name]) for attribute in attributes]
    return np.hstack([np.empty((len(table), 0)), *columns]).astype(np.float32)
