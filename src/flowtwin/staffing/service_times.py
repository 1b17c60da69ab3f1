"""The service times of a pool, as a mean for each class of step times a shape for each activity."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from flowtwin.arrays import Floats, Ints
from flowtwin.staffing.pool_steps import LEAST_CLASS_MEAN, QUIET, PoolSteps

MOST_SCORE = 4.0  # normal scores either side of the median
SCORES = np.linspace(-MOST_SCORE, MOST_SCORE, 801)
# The more a step found in the pool for each server, the more recovery blurs its time, and the less it counts.
BLURRING = 3.0
MOST_CROWD = 1.5
CROWDS = (QUIET, 1.0, 1.5, 2.5)  # for each server. Within such a band, recovery errs alike for all steps.
LEAST_MINUTES = 1e-9


@dataclass(frozen=True)
class ServiceTimes:
    """`coefficients` give each activity's class means from a step's features, over the pool's mean.
    None is below the `least` for its activity.

    `shapes` has each activity's time over its class mean, at each of the normal `SCORES`.
    """

    coefficients: Floats
    least: Floats
    shapes: Floats

    @classmethod
    def learn(cls, steps: PoolSteps, service: Floats) -> "ServiceTimes":
        relative = (service + LEAST_MINUTES) / (service.mean() + LEAST_MINUTES)
        weight = np.exp(-BLURRING * np.where(steps.trusted, np.minimum(steps.crowd, MOST_CROWD), MOST_CROWD))
        coefficients = steps.class_coefficients(relative, weight / weight.mean())
        least = LEAST_CLASS_MEAN * _activity_means(steps, relative, weight) + LEAST_MINUTES
        ratio = relative / _means(coefficients, least, steps.activity, steps.features)
        shapes = np.ones((steps.activity_count, len(SCORES)))
        for activity in np.unique(steps.activity):
            rows = steps.activity == activity
            shapes[activity] = np.quantile(ratio[rows], ndtr(SCORES), weights=weight[rows], method="inverted_cdf")
        return cls(coefficients, least, shapes)

    def class_means(self, activity: Ints, features: Floats) -> Floats:
        return _means(self.coefficients, self.least, activity, features)

    def relative(self, activity: Ints, class_mean: Floats, score: Floats, contrast: float, spread: float) -> Floats:
        """Service times at these normal scores, with an expected mean of one."""
        shapes = self.shapes**spread + LEAST_MINUTES
        shapes /= np.average(shapes, axis=1, weights=np.exp(-(SCORES**2) / 2))[:, None]
        position = (score + MOST_SCORE) / (SCORES[1] - SCORES[0]) + 0.5
        means = class_mean**contrast
        return means / means.mean() * shapes[activity, position.astype(int).clip(0, len(SCORES) - 1)]

    @staticmethod
    def scores(steps: PoolSteps, service: Floats, rng: np.random.Generator) -> Floats:
        """Where each step's recovered time lies among those of its class that met a like crowd.

        Its rank tells of the patient and the hour. Its size also holds the hurry, absence and turnaround of that crowd.
        """
        queued = steps.crowd >= 1
        blurred_means = np.where(queued, steps.class_means(service, queued), steps.class_means(service, ~queued))
        least = LEAST_CLASS_MEAN * _activity_means(steps, service, np.ones(len(steps))) + LEAST_MINUTES
        ratio = service / np.maximum(blurred_means, least[steps.activity])
        untied = pd.Series(ratio + LEAST_MINUTES * rng.random(len(steps)))
        alike = untied.groupby([steps.activity, np.searchsorted(CROWDS, steps.crowd), steps.trusted])
        return ndtri(((alike.rank() - 0.5) / alike.transform("size")).to_numpy())


def _activity_means(steps: PoolSteps, values: Floats, weight: Floats) -> Floats:
    totals, weights = (np.bincount(steps.activity, each, steps.activity_count) for each in (values * weight, weight))
    return totals / np.maximum(weights, 1e-9)


def _means(coefficients: Floats, least: Floats, activity: Ints, features: Floats) -> Floats:
    return np.maximum(np.einsum("sf,sf->s", coefficients[activity], features), least[activity])
