"""What a twin learns beside its policy: how much of the crowd to see, and how routes go with the length of a step."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from plain_logs import arrivals, log_of

import flowtwin
from flowtwin.clock import DAY
from flowtwin.live.current_pace import LivePace
from flowtwin.live.nowcast import nowcast
from flowtwin.policies import MarkovForest, Prediction
from flowtwin.progress import silent
from flowtwin.simulation.demand import FIRST_DAY
from flowtwin.twin.free_run import run_free
from flowtwin.twin.learning import assemble
from flowtwin.twin.stabilising import stabilised
from flowtwin.twin.training_data import prepare

ALONE = flowtwin.Workers(1)
FOREST = MarkovForest(order=1, trees=2, leaf=400)


def fitted(log):
    data = prepare(log, log.whole, None)
    return assemble(data, None, FOREST.fit(*data.split(), 0, silent, None), 0), data


def test_the_crowd_is_seen_where_it_slows_cases_and_only_there(department_log):
    assert prepare(department_log, department_log.whole, None).encoder.sees_crowd
    rng = np.random.default_rng(0)
    logs = (log_of(arrivals(rng, 1000), ("Wait", rng.exponential(5 * DAY, 1000))) for _ in range(20))
    assert sum(prepare(log, log.whole, None).encoder.sees_crowd for log in logs) <= 5


def test_a_twin_that_sees_no_crowd_says_that_more_arrivals_change_no_wait():
    rng = np.random.default_rng(0)
    twin = flowtwin.fit(log_of(arrivals(rng), ("Wait", rng.exponential(60, 4000))), None, FOREST, workers=ALONE)
    assert any("change no one's wait" in note for note in twin.record.notes)
    study = flowtwin.run(twin, [flowtwin.Scenario("more", arrivals=[{"factor": 1.05}])], days=2, workers=ALONE)
    assert "cannot tell what the number of arrivals does" in study.scenarios[1].warnings[0]


@pytest.mark.parametrize("linked", [True, False])
def test_what_follows_a_step_depends_on_its_length_as_it_does_in_the_log(linked, tmp_path):
    rng = np.random.default_rng(1)
    call = rng.exponential(10, 4000)
    brief = (call if linked else rng.permutation(call)) < np.quantile(call, 0.4)
    log = log_of(arrivals(rng), ("Call", call), (np.where(brief, "No answer", "Book"), np.ones(4000)))
    twin = flowtwin.fit(log, None, FOREST, holdout=0, workers=ALONE)
    flowtwin.run(twin, replications=1, save_logs=tmp_path, workers=ALONE)
    for each in (log, flowtwin.read_log(next(tmp_path.iterdir()))):
        calls = each.is_any(("Call",))
        unanswered, minutes = np.roll(each.is_any(("No answer",)), -1)[calls], (each.done - each.ready)[calls]
        assert unanswered.mean() == pytest.approx(0.4, abs=0.03)
        assert minutes[unanswered].mean() == pytest.approx(2.3 if linked else 10, abs=1)
    assert (twin.current.corrections.band_weights is not None) is linked


class Biased:
    """Takes one route too often."""

    def __init__(self, policy, route):
        self.policy, self.route, self.levels, self.memory_size = policy, route, policy.levels, policy.memory_size

    def predict(self, observation, memory):
        routes, quantiles = self.policy.predict(observation, memory)
        return Prediction(routes * np.where(np.arange(routes.shape[1]) == self.route, 3, 1), quantiles)


def test_routes_that_go_astray_when_running_free_are_brought_back():
    rng = np.random.default_rng(2)
    model, data = fitted(log_of(arrivals(rng), (rng.choice(["Home", "Ward"], 4000), rng.exponential(60, 4000))))
    astray = replace(model, policy=Biased(model.policy, model.activities.index("Ward")))
    free = partial(run_free, data=data, seed=0, workers=ALONE)
    first = free(astray)
    corrected, _ = stabilised(astray, first, data.steps.features, free, silent)
    assert first.route_gap > 0.25
    assert run_free(corrected, data, 1, ALONE).route_gap < 0.04


def test_the_pace_of_the_moment_is_read_from_steps_that_have_and_have_not_ended():
    rng = np.random.default_rng(3)
    arrival = arrivals(rng, 12_000)
    slow = rng.normal(size=40)
    model, data = fitted(
        log_of(
            arrival, ("Stay", np.exp(0.5 * slow[((arrival - FIRST_DAY) // DAY).astype(int)]) * rng.gamma(2, 60, 12_000))
        )
    )
    found, group = [], model.pace.group[model.activities.index("Stay")]
    for now in FIRST_DAY + DAY * (np.arange(10, 30) + 0.9):
        pace = LivePace.of(model, nowcast(model, data.log.until(now), now))
        found.append(np.mean([pace.draw(rng)[0][group] for _ in range(30)]))
    assert np.corrcoef(found, slow[10:30])[0, 1] > 0.6


@pytest.mark.parametrize("share", [0.0, 0.5])
def test_stays_that_end_in_a_midnight_round_do_so_in_the_twin(share):
    rng = np.random.default_rng(4)
    arrival, stay = arrivals(rng), rng.gamma(2, 150, 4000)
    until_round = (-arrival - 5) % DAY
    log = log_of(arrival, ("Stay", np.where((stay > until_round) & (rng.random(4000) < share), until_round, stay)))
    twin = flowtwin.fit(log, None, FOREST, holdout=0, workers=ALONE)
    census = flowtwin.run(twin, replications=4, workers=ALONE).scenarios[0].profile.by_hour["census"]
    assert list(twin.current.timetable.rounds) == ["Stay"] * (share > 0)
    assert census[0] / census[22] == pytest.approx(1 - 0.9 * share, abs=0.08)


@pytest.mark.parametrize("later_share", [0.3, 0.7])
def test_a_twin_leans_on_recent_weeks_when_only_the_routes_have_changed(later_share):
    rng = np.random.default_rng(5)
    arrival = arrivals(rng, 6000, 140)
    admitted = rng.random(6000) < np.where(arrival > FIRST_DAY + 70 * DAY, later_share, 0.3)
    log = log_of(arrival, (np.where(admitted, "Ward", "Home"), rng.exponential(60, 6000)))
    twin = flowtwin.fit(log, None, flowtwin.LSTM(rounds=2), holdout=0, workers=ALONE)
    routes = flowtwin.run(twin, replications=2, workers=ALONE).scenarios[0].profile.routes
    assert routes[twin.current.activities.index("Ward")].sum() == pytest.approx(later_share, abs=0.04)
    assert any("leans on them" in note for note in twin.record.notes) is (later_share != 0.3)
