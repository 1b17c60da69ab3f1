"""How sure it is that the real department would meet a target, from the runs that confirm a plan.

Errors in a queue multiply, so a target's shortfall is taken as log-normal.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from flowtwin.logs.kpis import mean_of
from flowtwin.studies.design import Run
from flowtwin.studies.scenario_result import ScenarioResult
from flowtwin.studies.targets import Target
from flowtwin.variation import VARIANTS

NEGLIGIBLE = 0.05  # of what a target allows. It keeps a shortfall near zero from having a vast relative error.


def mirrored_runs(replications: int) -> list[Run]:
    """Each variant and its mirror repeat one replication. Half their difference is then nearly free of noise."""
    return [Run(variant % (VARIANTS // 2) % replications, variant) for variant in range(VARIANTS)]


@dataclass(frozen=True)
class Assurance:
    """The mean `shortfall` from a `target`, and the standard deviation of its logarithm."""

    target: Target
    shortfall: float
    error: float

    @classmethod
    def of(cls, target: Target, result: ScenarioResult) -> "Assurance":
        values, errors = result.samples(target.kpi)
        varied = values[[run.number for run in mirrored_runs(len(values))]] + errors
        fitted, varied = (np.array(list(map(target.shortfall, each))) + _floor(target) for each in (values, varied))
        one, mirror = np.log(varied).reshape(2, -1)
        known = fitted[~np.isnan(fitted)]
        noise = known.var(ddof=1) / len(known) / known.mean() ** 2 if len(known) > 1 else 0.0
        fit = np.nan_to_num(mean_of(((one - mirror) / 2) ** 2))
        return cls(target, target.shortfall(mean_of(values)), max(float(np.sqrt(noise + fit)), 1e-9))

    @property
    def chance(self) -> float:
        floor = _floor(self.target)
        room = np.log((self.target.allowed + floor) / (self.shortfall + floor))
        return float(np.nan_to_num(ndtr(room / self.error)))

    def bound(self, confidence: float) -> float:
        """The shortfall that is not passed, with so much confidence."""
        floor = _floor(self.target)
        return float((self.shortfall + floor) * np.exp(ndtri(confidence) * self.error) - floor)


def _floor(target: Target) -> float:
    return NEGLIGIBLE * target.allowed or 1e-9
