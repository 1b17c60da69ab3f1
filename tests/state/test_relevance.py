import numpy as np
import pytest
from sklearn.linear_model import Ridge

from flowtwin.state.relevance import PERIODS, RIDGE, _errors


def regression(rows, columns):
    rng = np.random.default_rng(0)
    return rng.normal(size=(rows, columns)), rng.normal(size=rows), rng.integers(0, PERIODS, rows)


@pytest.mark.parametrize(("rows", "columns"), [(200, 30), (60, 400)])
def test_the_errors_are_those_of_a_ridge_regression_on_the_other_periods(rows, columns):
    inputs, target, period = regression(rows, columns)
    centred = inputs - inputs.mean(axis=0)
    expected = []
    for own in period == np.arange(PERIODS)[:, None]:
        ridge = Ridge(RIDGE, fit_intercept=False).fit(centred[~own], target[~own])
        expected.append(((target[own] - ridge.predict(centred[own])) ** 2).sum())
    assert _errors(inputs, target, period) == pytest.approx(expected)


def test_a_rare_activity_among_many_solves_no_more_equations_than_it_has_steps(monkeypatch):
    sizes = []
    solve = np.linalg.solve
    monkeypatch.setattr(np.linalg, "solve", lambda left, right: sizes.append(len(left)) or solve(left, right))
    _errors(*regression(10, 900))
    assert max(sizes) <= 10
