"""How the rate of arrivals varies about its weekly pattern, from day to day and within a day."""

from dataclasses import dataclass

import numpy as np

from flowtwin.arrays import Floats
from flowtwin.autoregression import standard_path
from flowtwin.clock import DAY, HOUR

LEAST_DAYS = 14  # The weekly pattern takes up seven of them.
LAGS = np.arange(13)  # hours, within one day
HOUR_CARRYOVERS = (0.3, 0.5, 0.7, 0.8)  # With more, the hourly factor cannot be told from the daily one.
LEAST_EVIDENCE = 3.0  # standard errors, since the best of several carryovers is taken
DAY_CARRYOVER_EVIDENCE = 2  # standard errors
MOST_DAY_CARRYOVER = 0.9  # More is a trend, which a simulation should not go on drawing.
NEWTON_STEPS = 5


@dataclass(frozen=True)
class RateFactor:
    """A lognormal factor with a mean of one. Its log has a spread of `sigma`, and follows an AR(1) process."""

    sigma: float = 0.0
    carryover: float = 0.0

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        path = standard_path(rng.standard_normal(count), self.carryover)
        return np.exp(self.sigma * path - self.sigma**2 / 2)

    def covariance(self, periods: Floats) -> Floats:
        """Of the logs of the factors of these periods."""
        return self.sigma**2 * self.carryover ** np.abs(np.subtract.outer(periods, periods))


def learn_rate_factors(counts: Floats, expected: Floats) -> tuple[RateFactor, RateFactor]:
    """The daily and the hourly factor, from the arrivals of each day and hour: (days, 24)."""
    if np.count_nonzero(expected.sum(axis=1)) < LEAST_DAYS:
        return RateFactor(), RateFactor()
    hourly = _hourly(counts - expected, expected)
    explained = np.einsum("di,ij,dj->", expected, np.expm1(hourly.covariance(np.arange(24))), expected)
    return _daily(counts.sum(axis=1), expected.sum(axis=1), explained), hourly


def _hourly(residual: Floats, expected: Floats) -> RateFactor:
    """Within a day, near hours go together more than far ones. The daily factor is the same at every lag."""
    products = _lagged_products(residual)
    pairs = _lagged_products(expected)
    products[0] -= expected.sum()  # Poisson's own share
    noise_variance = np.where(LAGS, pairs, 2 * pairs + expected.sum())
    noise = np.sqrt(noise_variance.clip(1e-9))
    best = RateFactor()
    most = LEAST_EVIDENCE
    for carryover in HOUR_CARRYOVERS:
        design = np.column_stack([pairs, pairs * carryover**LAGS]) / noise[:, None]
        inverse = np.linalg.pinv(design.T @ design)
        variance = (inverse @ design.T @ (products / noise))[1]
        if (evidence := variance / np.sqrt(inverse[1, 1])) > most:
            best = RateFactor(float(np.sqrt(np.log1p(variance))), carryover)
            most = evidence
    return best


def _lagged_products(by_hour: Floats) -> Floats:
    """For each of the `LAGS`, the sum of the products of hours of one day that are so far apart."""
    sums = []
    for lag in LAGS:
        products = by_hour[:, lag:] * by_hour[:, : 24 - lag]
        sums.append(products.sum())
    return np.array(sums)


def _daily(counts: Floats, expected: Floats, explained: float) -> RateFactor:
    days = np.count_nonzero(expected)
    residual = counts - expected
    squares = (residual**2).sum() * days / (days - 7)
    variance = (squares - expected.sum() - explained) / (expected**2).sum()
    if variance <= 0:
        return RateFactor()
    pairs = max(float(expected[1:] @ expected[:-1]), 1e-9)
    covariance = (residual[1:] @ residual[:-1]) / pairs
    noise = (variance + expected.sum() / (expected**2).sum()) / np.sqrt(days)
    carryover = min(covariance / variance, MOST_DAY_CARRYOVER) if covariance > DAY_CARRYOVER_EVIDENCE * noise else 0.0
    return RateFactor(float(np.sqrt(np.log1p(variance))), float(carryover))


@dataclass(frozen=True)
class RateForecast:
    """What is known of the factor on the rate in each coming hour: its log is `mean + root @ standard normals`."""

    mean: Floats
    root: Floats

    @classmethod
    def given(
        cls, daily: RateFactor, hourly: RateFactor, hours: Floats, counts: Floats, expected: Floats
    ) -> "RateForecast":
        """Of the `hours` from the last one that has `counts`, which may be under way, and on (a Laplace estimate)."""
        prior = daily.covariance(hours // DAY) + hourly.covariance(hours // HOUR)
        known = len(counts)
        centre = -np.diag(prior) / 2
        logs = centre
        gain = np.zeros((len(hours), known))
        for _ in range(NEWTON_STEPS):
            rate = expected * np.exp(logs[:known])
            innovation = rate[:, None] * prior[:known, :known] + np.eye(known)
            gain = prior[:, :known] @ np.linalg.inv(innovation)
            logs = centre + gain @ (counts - rate + rate * (logs - centre)[:known])
        ahead = slice(known - 1, None)
        posterior = prior - (gain * rate) @ prior[:known]
        values, vectors = np.linalg.eigh(posterior[ahead, ahead])
        return cls(logs[ahead], vectors * np.sqrt(values.clip(0)))

    def draw(self, rng: np.random.Generator) -> Floats:
        return np.exp(self.mean + self.root @ rng.standard_normal(len(self.mean)))
