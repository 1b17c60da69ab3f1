"""What a network has to beat: the training shares, and gradient boosting on a summary of the same inputs."""

from itertools import islice

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from threadpoolctl import threadpool_limits

from flowtwin.arrays import Floats, Ints
from flowtwin.outcomes.encoding import TraceEncoder
from flowtwin.outcomes.labels import Split
from flowtwin.outcomes.metrics import FLOOR, losses
from flowtwin.outcomes.temperature import TemperatureScaling
from flowtwin.outcomes.traces import Traces

ROUNDS = 80
DEPTH = 3


def majority(codes: Ints, split: Split) -> Floats:
    """The same probabilities for every case, so that the verdict is always the commonest class."""
    shares = np.bincount(codes[split.training]) / split.training.sum()
    return np.tile(shares, (len(codes), 1))


def gradient_boosting(traces: Traces, encoder: TraceEncoder, codes: Ints, split: Split, seed: int) -> Floats:
    """Like the networks, it is stopped and calibrated on the validation cases, and learns from them for the test."""
    table = _summary(traces, encoder)
    truth = codes[split.validation]
    trees = HistGradientBoostingClassifier(
        max_iter=ROUNDS, max_depth=DEPTH, l2_regularization=1.0, early_stopping=False, random_state=seed
    )
    with threadpool_limits(1):
        trees.fit(table[split.training], codes[split.training])
        stages = trees.staged_predict_proba(table[split.validation])
        loss_by_round = [losses(stage, truth).mean() for stage in stages]
        best_round = int(np.argmin(loss_by_round))
        chances = next(islice(trees.staged_predict_proba(table), best_round, None))
        if split.test.any():
            both = split.training | split.validation
            trees.set_params(max_iter=best_round + 1)
            trees.fit(table[both], codes[both])
            chances[split.test] = trees.predict_proba(table[split.test])
    logits = np.log(np.maximum(chances, FLOOR))
    return TemperatureScaling.learn(logits[split.validation], truth).probabilities(logits)


def _summary(traces: Traces, encoder: TraceEncoder) -> Floats:
    """A row per case: its attributes, each activity's count, duration and time, and its events' attributes."""
    named = traces.steps["activity"].isin(list(encoder.words.parts))
    steps = traces.steps[named]
    cases = pd.RangeIndex(len(traces))
    by_activity = steps.groupby(["case", "activity"], observed=True).agg(
        count=("case", "size"), duration=("duration", "sum"), elapsed=("elapsed", "max")
    )
    parts = [by_activity.unstack().reindex(cases).fillna(-1).to_numpy(float)]
    parts += [column.encode(traces.case_attributes[column.name]) for column in encoder.case_columns]
    for column in encoder.event_columns:
        values = traces.event_attributes[column.name]
        known = values.notna().to_numpy()
        encoded = pd.DataFrame(column.encode(values[known]))
        grouped = encoded.groupby(traces.case[known])
        by_case = grouped.sum() if column.values else grouped.mean()
        parts.append(by_case.reindex(cases).fillna(-2).to_numpy(float))
    return np.hstack([np.diff(traces.bounds)[:, None], *parts])
