"""Attributes as numbers (section 4.1.1): categories are masked where missing, and quantities take the median."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeClassifier

from flowtwin.arrays import Flags, Floats, Ints
from flowtwin.logs.names import folded

MASKED = -1
PIECES = 8
MOST_STEPS = 3
LEAST_BESIDE_A_STEP = 10
LEAST_BITS = 25
TAIL = 0.002  # The outer knots stop short of the extremes, which are single patients or codes such as 999.


@dataclass(frozen=True)
class Column:
    """Either the `values` of a category, or the `median` and the `knots` of a quantity.

    A quantity gives a number for each stretch between two knots, which runs from -1 to 1 along it, and a flag for
    being missing. The knots are quantiles, so skewed and even quantities are spread alike.
    """

    name: str
    values: tuple[str, ...] | None = None
    median: float = 0.0
    knots: tuple[float, ...] = ()

    @classmethod
    def learn(cls, column: pd.Series, pieces: int = PIECES) -> "Column":
        name = str(column.name)
        known = column.dropna()
        if not pd.api.types.is_numeric_dtype(column):
            return cls(name, tuple(sorted(known.unique())))
        if known.empty:
            return cls(name)
        knots = np.unique(known)
        if len(knots) > pieces + 1:
            levels = np.linspace(TAIL, 1 - TAIL, pieces + 1)
            knots = np.unique(np.quantile(known, levels))
        return cls(name, median=float(known.median()), knots=tuple(knots.tolist()))

    def stepped(self, column: pd.Series, codes: Ints) -> "Column":
        """With knots on both sides of each value at which the outcome clearly changes, such as a clinical threshold.

        A network is slow to learn a step from a ramp, since few cases lie near it.
        """
        known = column.notna().to_numpy()
        if self.values is not None or not known.any():
            return self
        distinct, rank = np.unique(_numbers(column)[known], return_inverse=True)
        tree = DecisionTreeClassifier(
            criterion="entropy",
            max_leaf_nodes=MOST_STEPS + 1,
            min_samples_leaf=LEAST_BESIDE_A_STEP,
            min_impurity_decrease=LEAST_BITS / len(rank),
            random_state=0,
        ).fit(rank[:, None], codes[known])
        below = tree.tree_.threshold[tree.tree_.feature >= 0].astype(int)
        knots = np.unique([*self.knots, *distinct[below], *distinct[below + 1]])
        return replace(self, knots=tuple(knots.tolist()))

    @property
    def width(self) -> int:
        return max(len(self.knots), 1) if self.values is None else len(self.values)

    def encode(self, column: pd.Series) -> Floats:
        if self.values is not None:
            return one_hot(self.codes(column), self.width)
        numbers = _numbers(column)
        knots = np.array(self.knots)
        missing = np.isnan(numbers)
        filled = np.where(missing, self.median, numbers)
        along = (filled[:, None] - knots[:-1]) / np.diff(knots)
        return np.column_stack([2 * along.clip(0, 1) - 1, missing]).astype(np.float32)

    def codes(self, column: pd.Series) -> Ints:
        """The position of each category in `values`. One that is missing or new is `MASKED`."""
        position = {_key(value): at for at, value in enumerate(self.values or ())}
        found, spellings = pd.factorize(column)
        of_spellings = [position.get(_key(value), MASKED) for value in spellings]
        return np.array([*of_spellings, MASKED])[found]

    def unseen(self, column: pd.Series) -> Flags:
        """Which cells are treated as missing although they are not: new categories, and text in place of a number."""
        unread = np.isnan(_numbers(column)) if self.values is None else self.codes(column) == MASKED
        return unread & column.notna().to_numpy()


def one_hot(codes: Ints, width: int) -> Floats:
    """`MASKED` gives a row of zeros, which moves no weight."""
    return (codes[:, None] == np.arange(width)).astype(np.float32)


def _numbers(column: pd.Series) -> Floats:
    if not pd.api.types.is_numeric_dtype(column):
        column = pd.to_numeric(column.astype(object), errors="coerce")
    return column.to_numpy(float, na_value=np.nan)


def _key(value: object) -> str:
    """Codes such as 1, 2 and U are read as numbers from a log that happens to have no U."""
    return folded(str(value)).removesuffix(".0")
