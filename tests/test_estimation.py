"""The estimator on a model whose answers are known: two small means, one of which a biased gauge reads."""

import numpy as np
import pytest

from flowtwin.estimation import Parameter, Statistics, estimate

BLOCKS, EACH, REPEATS = 30, 50, 12
NOISE = 0.2
ERROR = NOISE / np.sqrt(BLOCKS * EACH)
FREE = Parameter(0.0, spread=1.0, step=0.05)


def statistics(means, noise):
    totals = EACH * means + noise
    return Statistics(totals, np.full(totals.shape, float(EACH)), np.full(totals.shape[-1], ERROR / 10))


def fitted(seed, truth, model, parameters):
    rng = np.random.default_rng(seed)
    noise = NOISE * np.sqrt(EACH) * rng.standard_normal((1 + REPEATS, BLOCKS, len(truth)))
    observed = statistics(np.array(truth), noise[:1])

    def simulation(repeats):
        return lambda values: statistics(model(values), noise[1 : 1 + repeats])

    return estimate(parameters, observed, simulation(2), simulation(REPEATS))


def biased(values):
    return np.array([values[0] / 2 + 0.03, values[1] - values[0]])


def test_estimates_are_unbiased_and_their_errors_are_as_large_as_they_claim():
    truth = np.array([0.1, 0.15])
    found = [fitted(seed, biased(truth), biased, [FREE, FREE]) for seed in range(80)]
    errors = np.array([each.values for each in found]) - truth
    claimed = np.sqrt(np.mean([np.diag(each.covariance) for each in found], axis=0))
    assert np.abs(errors.mean(axis=0)).max() < ERROR
    assert claimed == pytest.approx(ERROR * np.sqrt([4, 5]), rel=0.15)
    assert errors.std(axis=0) == pytest.approx(claimed, rel=0.25)


def test_what_the_model_cannot_match_widens_the_errors():
    def alike(values):
        return np.repeat(values, 4)

    right, wrong = (fitted(0, truth, alike, [FREE]) for truth in ([0.1] * 4, [0.06, 0.14, 0.06, 0.14]))
    assert wrong.misfit > 5 * right.misfit
    assert wrong.covariance[0, 0] > 10 * right.covariance[0, 0]


def test_a_parameter_that_moves_nothing_stays_as_uncertain_as_it_was():
    found = fitted(0, [0.1], lambda values: values[:1], [FREE, Parameter(0.3, spread=0.2, step=0.1)])
    assert found.values[1] == pytest.approx(0.3)
    assert found.covariance[1, 1] == pytest.approx(0.2**2)


def test_at_a_bound_the_other_parameter_makes_up_for_it():
    found = fitted(0, [0.1], lambda values: values.sum(keepdims=True), [FREE, FREE._replace(low=0.0)])
    moved = found.moved(np.array([0.5, -0.5]))
    assert moved[1] == 0
    assert moved.sum() == pytest.approx(found.values.sum(), abs=1e-3)


def test_the_directions_make_up_the_variance_of_each_outcome():
    found = fitted(0, biased([0.1, 0.15]), biased, [FREE, FREE])
    slopes = np.array([[1.0, 2.0], [3.0, -1.0]])
    moves = found.directions(slopes) @ slopes.T
    np.testing.assert_allclose(moves.T @ moves, slopes @ found.covariance @ slopes.T)
