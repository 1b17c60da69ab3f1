"""What holds for a twin whatever its policy, with a roster and without."""

import numpy as np
import pandas as pd
import pytest
from manual import run_examples

import flowtwin
from flowtwin.policies import Observation
from flowtwin.policies.replay import replay
from flowtwin.state.steps import encode

ALONE = flowtwin.Workers(1)
SHORT = {"days": 7, "warm_up_days": 1, "replications": 3, "workers": ALONE}
BUSIER = flowtwin.Scenario("busier", arrivals=[{"factor": 1.3}])
LEARNERS = {
    "markov-rsf": lambda: flowtwin.MarkovForest(trees=5),
    "own": lambda: run_examples("policies.md", upto=1)["Resampling"](),
}
SHARED = {("lstm", True): "twin", ("pf-lstm", False): "unrostered_twin"}
KINDS = [*SHARED, ("markov-rsf", True), ("own", True), ("own", False)]


@pytest.fixture(scope="module", params=KINDS, ids=str)
def any_twin(request, department_log, department_roster):
    name, rostered = request.param
    if request.param in SHARED:
        return request.getfixturevalue(SHARED[request.param])
    return flowtwin.fit(department_log, department_roster if rostered else None, LEARNERS[name](), holdout=0)


@pytest.fixture(scope="module")
def study(any_twin):
    return flowtwin.run(any_twin, [BUSIER, flowtwin.Scenario("same")], **SHORT)


def test_predictions_are_distributions(any_twin, department_log):
    model, log = any_twin.current, department_log
    routes, quantiles = replay(model.policy, encode(log, model.encoder, log.done - log.ready))
    np.testing.assert_allclose(routes.sum(axis=1), 1, atol=1e-4)
    assert model.policy.levels[[0, -1]].tolist() == pytest.approx([0, 1])
    assert (np.diff(quantiles, prepend=0) >= 0).all()


def test_a_case_gets_the_same_answer_in_any_batch(any_twin):
    policy, rng = any_twin.current.policy, np.random.default_rng(0)
    features = rng.normal(size=(21, len(any_twin.current.encoder.names))).astype(np.float32)
    batch = Observation(rng.integers(8, size=21), features, np.arange(21), rng.integers(2**53, size=21))
    together, alone = np.zeros((2, 21, policy.memory_size), dtype=np.float32)
    for _ in range(3):
        whole = policy.predict(batch, together)
        singles = [policy.predict(Observation(*(part[i : i + 1] for part in batch)), alone) for i in range(21)]
        for all_at_once, one_by_one in zip(whole, zip(*singles, strict=True), strict=True):
            np.testing.assert_array_equal(all_at_once, np.concatenate(one_by_one))


def test_it_reproduces_the_stays_that_it_learned_from(study, department_log):
    assert study.scenarios[0].profile.kpis["los_mean"] == pytest.approx(
        flowtwin.kpis(department_log)["los_mean"], rel=0.1
    )


def test_a_scenario_with_no_changes_has_an_effect_of_exactly_zero(study):
    changes = study.results.query("scenario == 'same'")[["change", "change_low", "change_high"]]
    assert len(changes) > 8
    assert (changes == 0).all().all()


def test_more_arrivals_fill_the_department_and_with_a_roster_lengthen_the_wait(study):
    change = study.results.query("scenario == 'busier'").set_index("kpi")["change"]
    assert change["census_mean"] > 2
    assert change["tpia_mean"] > 10 or study.twin.roster is None


def test_a_loaded_twin_repeats_the_saved_ones_results(any_twin, study, tmp_path):
    any_twin.save(tmp_path)
    loaded = flowtwin.Twin.load(tmp_path, any_twin.learner)
    again = flowtwin.run(loaded, [BUSIER], **SHORT).results
    pd.testing.assert_frame_equal(again, study.results.query("scenario != 'same'"), check_exact=True)
    assert loaded.record.notes == any_twin.record.notes
    assert {path.suffix for path in tmp_path.iterdir()} == {".json", ".safetensors"}
