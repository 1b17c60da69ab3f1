"""Turns logits into probabilities that can be averaged into shares."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from flowtwin.arrays import Floats, Ints

# How far the log of the scale, and each offset, are expected to lie from zero. Few cases then change little.
SCALE_SPREAD = 0.25
OFFSET_SPREAD = 1.0


@dataclass(frozen=True)
class TemperatureScaling:
    """Temperature scaling with an offset for each class, which makes the mean probabilities match the shares."""

    scale: float
    offsets: tuple[float, ...]

    @classmethod
    def learn(cls, logits: Floats, codes: Ints) -> "TemperatureScaling":
        classes = logits.shape[1]
        truth = np.eye(classes)[codes]
        spread = np.array([SCALE_SPREAD, *[OFFSET_SPREAD] * classes])

        def cost(point: Floats) -> tuple[float, Floats]:
            scaled = np.exp(point[0]) * logits
            logs = log_softmax(scaled + point[1:], axis=1)
            error = np.exp(logs) - truth
            likelihood_slope = np.array([(error * scaled).sum(), *error.sum(axis=0)])
            penalty = ((point / spread) ** 2).sum() / 2
            log_likelihood = (truth * logs).sum()
            return float(penalty - log_likelihood), likelihood_slope + point / spread**2

        start = np.zeros(classes + 1)
        bounds = [(-10, 10)] * len(start)
        best = minimize(cost, start, jac=True, method="L-BFGS-B", bounds=bounds).x
        return cls(float(np.exp(best[0])), tuple(best[1:].tolist()))

    @property
    def strain(self) -> float:
        """What so large a change of scale costs in log-likelihood. A half-trained network needs one."""
        return float((np.log(self.scale) / SCALE_SPREAD) ** 2 / 2)

    def probabilities(self, logits: Floats) -> Floats:
        return softmax(self.scale * logits + self.offsets, axis=1)
