"""Every policy learns what a generated log is known to hold."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import lognorm
from sksurv.ensemble import RandomSurvivalForest
from sksurv.util import Surv

import flowtwin
from flowtwin.policies import LSTM, PFLSTM, MarkovForest, Prediction
from flowtwin.policies.forest import BINS, reached_by_bin, tree_arrays
from flowtwin.policies.markov import NONE, Chain
from flowtwin.policies.replay import level_of, mean_minutes, replay
from flowtwin.policies.scores import score
from flowtwin.policies.tuning import tune
from flowtwin.progress import silent
from flowtwin.twin.training_data import prepare

WORK = {"quick": lognorm(0.3, scale=10), "slow": lognorm(0.8, scale=40)}


@pytest.fixture(scope="module")
def data():
    """The second step decides the last, three steps later. The attribute decides how long Work takes."""
    rng, rows = np.random.default_rng(0), []
    kinds = rng.choice(list(WORK), 4000)
    work = {kind: law.rvs(len(kinds), random_state=rng) for kind, law in WORK.items()}
    for case, kind in enumerate(kinds):
        side = "Left" if rng.random() < 0.3 else "Right"
        times = 20 * case + np.cumsum([0, *rng.uniform(1, 3, 3), work[kind][case], rng.uniform(1, 3)])
        route = ["In", side, "Wait", "Wait more", "Work", f"{side} exit"]
        rows += [(case, activity, time, kind) for activity, time in zip(route, times, strict=True)]
    frame = pd.DataFrame(rows, columns=["case_id", "activity", "timestamp", "kind"])
    frame["timestamp"] = pd.Timestamp("2025-01-06") + pd.to_timedelta(frame["timestamp"], unit="min")
    log = flowtwin.read_log(frame, flowtwin.LogOptions(attributes=("kind",)))
    return prepare(log, np.ones(len(log.cases), dtype=bool), None)


# A fault of training can show with one seed and not with the next.
TRAININGS = [
    (PFLSTM(rounds=10, particles=5), 2),
    *((LSTM(rounds=10), seed) for seed in (0, 1)),
    (MarkovForest(trees=8), 0),
]


@pytest.fixture(scope="module", params=TRAININGS, ids=lambda each: f"{each[0].name}-{each[1]}")
def learned(request, data):
    learner, seed = request.param
    policy = learner.fit(*data.split(), seed, silent, None)
    return policy, replay(policy, data.steps)


def at(data, activity):
    return data.steps.activity == data.steps.activities.index(activity)


def test_it_learns_a_route_that_depends_on_an_early_event(data, learned):
    steps, routes = data.steps, learned[1].routes
    assert routes[at(data, "Work"), steps.following[at(data, "Work")]].mean() > 0.97
    assert routes[at(data, "In"), steps.activities.index("Left")].mean() == pytest.approx(0.3, abs=0.03)


@pytest.mark.parametrize("kind", WORK)
def test_it_learns_the_quantiles_tail_and_mean_of_a_known_distribution(data, learned, kind):
    policy, prediction = learned
    own = data.steps.features[:, data.steps.feature_names.index(f"kind={kind}")] == 1
    quantiles = prediction.quantiles[at(data, "Work") & own]
    typical = np.interp([0.1, 0.5, 0.9, 0.99], policy.levels, np.median(quantiles, axis=0))
    assert typical[:3] == pytest.approx(WORK[kind].ppf([0.1, 0.5, 0.9]), rel=0.15)
    assert typical[3] == pytest.approx(WORK[kind].ppf(0.99), rel=0.25)
    assert mean_minutes(policy.levels, quantiles).mean() == pytest.approx(WORK[kind].mean(), rel=0.07)


def test_its_scores_come_close_to_those_of_the_truth(data, learned):
    scores = score(data.steps, learned[1], learned[0].levels)
    entropy = -(0.3 * np.log(0.3) + 0.7 * np.log(0.7)) / 7  # One of a case's seven choices is open.
    assert scores["routing_log_loss"] == pytest.approx(entropy, abs=0.012)
    assert scores["calibration_error"] < 0.04


def test_the_level_of_a_duration_inverts_the_draw_and_spreads_ties():
    levels, quantiles = np.array([0, 0.4, 0.5, 1]), np.tile([0.0, 0, 2, 12], (4, 1))
    found = level_of(levels, quantiles, np.array([0.0, 1, 7, 99]), np.full(4, 0.25))
    assert found.tolist() == pytest.approx([0.1, 0.45, 0.75, 1.0])


def test_the_pinball_loss_of_a_uniform_prediction_is_a_twelfth_of_its_range(data):
    steps = data.steps.select(at(data, "Wait"))
    routes = np.full((len(steps), len(steps.activities) + 1), 0.25)
    scores = score(steps, Prediction(routes, np.tile([1.0, 3.0], (len(steps), 1))), np.array([0.0, 1.0]))
    assert scores["pinball_minutes"] == pytest.approx(2 / 12 * 21 / 20, rel=0.03)
    assert scores["routing_log_loss"] == pytest.approx(np.log(4))


def test_the_chain_backs_off_from_a_history_that_it_never_saw(data):
    chain, number = Chain.learn(*data.split(), order=5), data.steps.activities.index
    strange = np.array([[number("Work"), number("In"), NONE, NONE, NONE]])
    assert chain.routes(strange)[0, number("Left exit")] == pytest.approx(0.3, abs=0.03)


def test_a_tree_kept_as_arrays_predicts_as_scikit_survival_does():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(600, 3)).astype(np.float32)
    bins = np.clip(np.round(12 + 6 * features[:, 0] + 3 * rng.normal(size=600)), 1, BINS)
    forest = RandomSurvivalForest(1, min_samples_leaf=20, random_state=0).fit(
        features, Surv.from_arrays(bins > 0, bins)
    )
    arrays = tree_arrays(forest.estimators_[0].tree_)
    ours = np.array([reached_by_bin(row, np.zeros(1, dtype=int), *arrays) for row in features[:50]])
    theirs = 1 - forest.predict_survival_function(features[:50], return_array=True)
    np.testing.assert_allclose(ours[:, : theirs.shape[1]], theirs, atol=1e-6)


def test_tuning_improves_on_poor_settings(data, monkeypatch):
    ticks = iter(range(10_000))
    monkeypatch.setattr("flowtwin.policies.tuning.time", type("Clock", (), {"monotonic": lambda: next(ticks)}))
    poor = MarkovForest(order=1, trees=1)
    chosen, policy, tried = tune(poor, *data.split(), minutes=1, seed=0, progress=silent)
    assert tried > 2
    assert chosen.order >= 5
    assert policy.order == chosen.order
