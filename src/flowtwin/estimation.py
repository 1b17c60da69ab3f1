"""Indirect inference: moves parameters until a simulation's statistics agree with the log's.

The simulation has fixed draws, and repeats the log several times. A statistic need not estimate anything without bias,
since the log and the simulation share its bias.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular
from scipy.optimize import lsq_linear

from flowtwin.arrays import Floats

LEAST_COUNT = 20  # A mean of fewer is far from normal, and is not matched.
ROUNDS = 3  # of taking slopes
PRECISE_MOVES = 2
SHORTER_MOVES = (1.0, 0.4)  # of a move, tried in turn until one brings the statistics closer
MISFITS = 1.25 ** np.arange(-3, 21)  # factors on the tolerances, tried in turn until little enough is left over
USUAL_LEFT_OVER = 0.7  # in squared standard errors. A right model leaves less than one, being fitted and tolerated.
PRIOR_BLOCKS = 8  # The log's own variation between blocks leans on the simulation's as if by so many.
INDEPENDENT_SHARE = 0.1  # of each variance, since correlations that rest on a few dozen blocks are overstated


class Parameter(NamedTuple):
    """Before the log is seen it is near `usual`, give or take `spread`. Its slopes are taken over `step`."""

    usual: float
    spread: float
    step: float
    low: float = -np.inf
    high: float = np.inf
    is_whole: bool = False


class Statistics(NamedTuple):
    """Means, as `totals` over `counts`: (repeats of the log, blocks of time, statistics).

    `tolerance` is how far off each may be in a model that is good enough, however long the log.
    """

    totals: Floats
    counts: Floats
    tolerance: Floats

    @property
    def means(self) -> Floats:
        return self.totals.sum(axis=(0, 1)) / np.maximum(self.counts.sum(axis=(0, 1)), 1)

    @property
    def values(self) -> Floats:
        """Small means as they are, and large ones by their log, in which waits are nearer to linear in the load."""
        return np.arcsinh(self.means)

    @property
    def deviations(self) -> Floats:
        """How much each block moves the value of its own repeat."""
        count = np.maximum(self.counts.sum(axis=1).mean(axis=0), 1)
        return (self.totals - self.means * self.counts) / count / np.hypot(1, self.means)


Simulation = Callable[[Floats], Statistics]


@dataclass(frozen=True)
class Estimate:
    """`misfit` is the least factor on the tolerances at which the statistics agree. `covariance` has it."""

    parameters: Sequence[Parameter]
    values: Floats
    covariance: Floats
    misfit: float

    def slopes(self, outcomes: Callable[[Floats], Floats]) -> Floats:
        return _slopes(outcomes, self.values, outcomes(self.values), self.parameters)

    def directions(self, slopes: Floats) -> Floats:
        """Independent errors of one standard deviation, a row for each outcome, that make up those of the outcomes.

        The first moves them most. Each raises the last outcome.
        """
        root = np.linalg.cholesky(self.covariance)
        axes = np.linalg.svd(slopes @ root, full_matrices=False).Vh
        directions = axes @ root.T
        return directions * np.where(directions @ slopes[-1] < 0, -1, 1)[:, None]

    def moved(self, error: Floats) -> Floats:
        """The values with this error or, beyond a bound, the likeliest stand-in: others then make up for that one."""
        whiten = np.linalg.inv(np.linalg.cholesky(self.covariance))
        return _solve(whiten, whiten @ (self.values + error), self.parameters)


def estimate(
    parameters: Sequence[Parameter], observed: Statistics, roughly: Simulation, precisely: Simulation
) -> Estimate:
    """Bounded Gauss-Newton, with a weak prior. The slopes are over wide steps, as a queue is rough at close range.

    They take many runs, with few repeats each, and hold until a parameter has moved further than its step.
    The last moves keep them, and have many repeats.
    """
    values = np.array([parameter.usual for parameter in parameters])
    simulated = roughly(values)
    steps = np.abs([parameter.step for parameter in parameters])
    slopes_at = values + np.inf
    for _ in range(ROUNDS):
        if (np.abs(values - slopes_at) > steps).any():
            slopes = _slopes(lambda tried: roughly(tried).values, values, simulated.values, parameters)
            slopes_at = values
        problem = _Problem.tolerant_enough(parameters, observed, simulated, slopes, values)
        values, simulated = problem.improved(values, simulated, roughly)
    simulated = precisely(values)
    for _ in range(PRECISE_MOVES):
        problem = _Problem.tolerant_enough(parameters, observed, simulated, slopes, values)
        values, simulated = problem.improved(values, simulated, precisely)
    return Estimate(parameters, values, np.linalg.inv(problem.design.T @ problem.design), problem.misfit)


@dataclass(frozen=True)
class _Problem:
    """Least squares near one point, with the tolerances widened `misfit` times. Residuals are in standard errors."""

    parameters: Sequence[Parameter]
    target: Floats
    whiten: Floats
    design: Floats
    misfit: float

    @classmethod
    def tolerant_enough(
        cls, parameters: Sequence[Parameter], observed: Statistics, simulated: Statistics, slopes: Floats, at: Floats
    ) -> "_Problem":
        """The one with the least misfit whose best move leaves no more than a right model would."""
        counts = [each.counts.sum(axis=1).mean(axis=0) for each in (observed, simulated)]
        matched = np.minimum(*counts) >= LEAST_COUNT
        chance = _covariance(observed, simulated)
        prior = np.diag([1 / parameter.spread for parameter in parameters])
        for misfit in MISFITS.tolist():
            covariance = chance + np.diag((misfit * observed.tolerance) ** 2)
            root = np.linalg.cholesky(covariance[np.ix_(matched, matched)])
            whiten = solve_triangular(root, np.eye(len(matched))[matched], lower=True)
            problem = cls(parameters, observed.values, whiten, np.vstack([whiten @ slopes, prior]), misfit)
            after_move = problem.residuals(at, simulated) + problem.design @ problem.best_move(at, simulated)
            if (after_move[: len(whiten)] ** 2).sum() <= USUAL_LEFT_OVER * len(whiten):
                break
        return problem

    def residuals(self, values: Floats, simulated: Statistics) -> Floats:
        unusual = [(value - each.usual) / each.spread for value, each in zip(values, self.parameters, strict=True)]
        return np.append(self.whiten @ (simulated.values - self.target), unusual)

    def best_move(self, values: Floats, simulated: Statistics) -> Floats:
        return _solve(self.design, self.design @ values - self.residuals(values, simulated), self.parameters) - values

    def improved(self, values: Floats, simulated: Statistics, simulate: Simulation) -> tuple[Floats, Statistics]:
        """After as much of the best move as brings the statistics closer."""
        move = self.best_move(values, simulated)
        missed = np.linalg.norm(self.residuals(values, simulated))
        whole = [parameter.is_whole for parameter in self.parameters]
        for share in SHORTER_MOVES:
            moved = values + np.where(whole, move * (share == 1), share * move)
            tried = simulate(moved)
            if np.linalg.norm(self.residuals(moved, tried)) < missed:
                return moved, tried
        return values, simulated


def _solve(design: Floats, target: Floats, parameters: Sequence[Parameter]) -> Floats:
    """Whole numbers are rounded, and the others then make up for that."""
    low, high = np.transpose([(parameter.low, parameter.high) for parameter in parameters])
    values = np.clip(lsq_linear(design, target, (low, high), method="bvls").x, low, high)
    whole = np.array([parameter.is_whole for parameter in parameters])
    if whole.any():
        values[whole] = values[whole].round()
        others = [parameter for parameter in parameters if not parameter.is_whole]
        values[~whole] = _solve(design[:, ~whole], target - design[:, whole] @ values[whole], others)
    return values


def _slopes(
    outcomes: Callable[[Floats], Floats], values: Floats, there: Floats, parameters: Sequence[Parameter]
) -> Floats:
    """(outcomes, parameters)."""
    columns = []
    for at, parameter in enumerate(parameters):
        within = parameter.low <= values[at] + parameter.step <= parameter.high
        step = parameter.step if within else -parameter.step
        tried = values.copy()
        tried[at] += step
        columns.append((outcomes(tried) - there) / step)
    return np.column_stack(columns)


def _covariance(observed: Statistics, simulated: Statistics) -> Floats:
    """Of the log's statistics less the simulation's, from whole blocks.

    Repeats of one block share its arrivals, so only what differs between them is chance. Where the log's blocks vary
    more than the simulated ones, that counts.
    """
    repeats, blocks, _ = simulated.totals.shape
    typical = simulated.deviations.mean(axis=0)
    own = (simulated.deviations - typical).reshape(repeats * blocks, -1)
    covariance = own.T @ own / (repeats - 1) * (1 + 1 / repeats)
    variance = np.diag(covariance) + 1e-12
    in_log = ((observed.deviations[0] - typical) ** 2).sum(axis=0)
    leaning = ((blocks - 1) * in_log + PRIOR_BLOCKS * variance) / (blocks - 1 + PRIOR_BLOCKS)
    widening = np.sqrt(np.maximum(leaning / variance, 1))
    covariance = covariance * np.outer(widening, widening)
    independent = INDEPENDENT_SHARE * variance * widening**2
    return (1 - INDEPENDENT_SHARE) * covariance + np.diag(independent)
