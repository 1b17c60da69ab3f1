"""How much of the crowd a policy should see.

The census moves slowly, so in a short log, or one of long cases, it mostly tells the date. A network learns that by
heart, and then misleads itself when it runs free. So the crowd has to help in periods that were not fitted to.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import ndtri

from flowtwin.arrays import Flags, Floats, Ints
from flowtwin.state.census import TOTALS
from flowtwin.state.features import Encoder
from flowtwin.state.steps import Steps

PERIODS = 6  # Each is long beside the memory of the census.
RIDGE = 30.0  # in steps, on standardised features
LEAST_GAIN = 3.0  # in squared error, of which each step has about 1
MOST_STEPS = 30_000  # of one activity


def with_useful_crowd(encoder: Encoder, steps: Steps) -> Encoder:
    """Keep none of the crowd, its totals or all of it: the least with which a regression predicts durations well.

    That is, within one standard error of the best of the three.
    """
    choices = (encoder.crowd, encoder.crowd[TOTALS:], range(0))
    period = steps.case * PERIODS // (steps.case.max() + 1)
    errors = np.zeros((len(choices), PERIODS))
    for activity in range(len(steps.activities)):
        rows = np.flatnonzero((steps.activity == activity) & ~np.isnan(steps.minutes))
        rows = rows[:: len(rows) // MOST_STEPS + 1]
        if len(rows) >= PERIODS:
            before = steps.activity[rows - 1]
            previous = before[:, None] == np.unique(before)
            inputs = np.hstack([steps.features[rows], previous], dtype=float)
            rank = pd.Series(steps.minutes[rows]).rank().to_numpy()
            score = ndtri(rank / (len(rows) + 1))
            errors += [_errors(np.delete(inputs, hidden, axis=1), score, period[rows]) for hidden in choices]
    behind = errors - errors[np.argmin(errors.sum(axis=1))]
    standard_error = behind.std(axis=1, ddof=1) / np.sqrt(PERIODS)
    level = behind.sum(axis=1) <= np.maximum(PERIODS * standard_error, LEAST_GAIN)
    return encoder.blind_to(choices[int(np.argmax(level))])


def _errors(inputs: Floats, target: Floats, period: Ints) -> list[float]:
    """The squared error in each period of a ridge regression that is fitted to the others."""
    inputs = inputs - inputs.mean(axis=0)
    held_out = [period == each for each in range(PERIODS)]
    predict = _predict_from_rows if len(inputs) < inputs.shape[1] else _predict_from_columns
    predictions = predict(inputs, target, held_out)
    return [float(((target[own] - guess) ** 2).sum()) for own, guess in zip(held_out, predictions, strict=True)]


def _predict_from_columns(inputs: Floats, target: Floats, held_out: list[Flags]) -> Iterator[Floats]:
    gram = inputs.T @ inputs + RIDGE * np.eye(inputs.shape[1])
    moment = inputs.T @ target
    for own in held_out:
        rows = inputs[own]
        weights = np.linalg.solve(gram - rows.T @ rows, moment - rows.T @ target[own])
        yield rows @ weights


def _predict_from_rows(inputs: Floats, target: Floats, held_out: list[Flags]) -> Iterator[Floats]:
    """The same regression in its dual form. Every activity adds columns, so among many each has far fewer rows."""
    kernel = inputs @ inputs.T
    for own in held_out:
        fitted = kernel[np.ix_(~own, ~own)]
        weights = np.linalg.solve(fitted + RIDGE * np.eye(len(fitted)), target[~own])
        yield kernel[np.ix_(own, ~own)] @ weights
