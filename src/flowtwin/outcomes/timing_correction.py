"""Brings a model's answer to time up to the log's, since time is what a scenario changes.

A network is stopped early and its weights are held small, so it gives part of what a wait does to whatever goes with
long waits, such as acuity. That costs it little on single cases, but the shares in a scenario then move too little.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from flowtwin.arrays import Floats, Ints
from flowtwin.logs.names import folded
from flowtwin.outcomes.metrics import FLOOR
from flowtwin.outcomes.traces import Traces
from flowtwin.privacy import LEAST_GROUP

LEAST_SPREAD = 0.1  # for a time that never varies, or an activity that always comes
LEAST_CASES = 30  # that have an activity
TAIL_SHARE = 0.02  # The longest times count as their mean.
WEIGHT_SPREAD = 0.2  # How far each weight is expected to lie from zero. Few cases then change little.


@dataclass(frozen=True)
class TimeScale:
    """Of the root of the minutes from arrival until an activity first comes, as it does in a `share` of cases."""

    longest: float
    centre: float
    spread: float
    share: float

    @classmethod
    def learn(cls, roots: Floats) -> "TimeScale":
        share = float(np.mean(~np.isnan(roots)))
        roots = roots[~np.isnan(roots)]
        longest = np.sort(roots)[-max(round(TAIL_SHARE * len(roots)), LEAST_GROUP) :].mean()
        capped = roots.clip(max=longest)
        return cls(float(longest), float(capped.mean()), max(float(capped.std()), LEAST_SPREAD), share)

    def scaled(self, roots: Floats) -> Floats:
        """Two columns: how late it comes, and whether it does."""
        late = np.nan_to_num((roots.clip(max=self.longest) - self.centre) / self.spread)
        comes = (~np.isnan(roots) - self.share) / max(np.sqrt(self.share * (1 - self.share)), LEAST_SPREAD)
        return np.column_stack([late, comes])


@dataclass(frozen=True)
class TimingCorrection:
    """A logistic regression of what the networks miss. `weights` has a constant's row, and two for each activity."""

    scales: dict[str, TimeScale]
    weights: np.ndarray

    @classmethod
    def learn(cls, traces: Traces, probabilities: Floats, codes: Ints) -> "TimingCorrection":
        known = {str(name): roots.to_numpy() for name, roots in _roots(traces).items() if roots.count() >= LEAST_CASES}
        scales = {name: TimeScale.learn(roots) for name, roots in known.items()}
        inputs = _inputs(traces, scales)
        offset = np.log(probabilities.clip(FLOOR))
        truth = np.eye(offset.shape[1])[codes]
        shape = (inputs.shape[1], offset.shape[1])

        def cost(point: Floats) -> tuple[float, Floats]:
            logs = log_softmax(offset + inputs @ point.reshape(shape), axis=1)
            slope = (inputs.T @ (np.exp(logs) - truth)).ravel() + point / WEIGHT_SPREAD**2
            return float(point @ point / WEIGHT_SPREAD**2 / 2 - (truth * logs).sum()), slope

        return cls(scales, minimize(cost, np.zeros(shape).ravel(), jac=True, method="L-BFGS-B").x.reshape(shape))

    def applied(self, traces: Traces, probabilities: Floats) -> Floats:
        return softmax(np.log(probabilities.clip(FLOOR)) + _inputs(traces, self.scales) @ self.weights, axis=1)


def _roots(traces: Traces) -> pd.DataFrame:
    """A row for each case, and a column for each activity."""
    activity = traces.steps["activity"].map(folded).astype(object)
    first = traces.steps["elapsed"].groupby([traces.case, activity]).min()
    return (first.clip(lower=0) ** 0.5).unstack().reindex(range(len(traces)))


def _inputs(traces: Traces, scales: dict[str, TimeScale]) -> Floats:
    roots = _roots(traces).reindex(columns=list(scales))
    return np.column_stack(
        [np.ones(len(traces)), *(scale.scaled(roots[name].to_numpy(float)) for name, scale in scales.items())]
    )
