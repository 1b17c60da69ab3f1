"""What real logs have and tidy ones lack: seasons, changes of pace, and steps that are charted together."""

from dataclasses import replace

import numpy as np
import pytest
from plain_logs import arrivals, log_of

import flowtwin
from flowtwin.clock import DAY, HOUR
from flowtwin.policies import MarkovForest
from flowtwin.simulation.demand import FIRST_DAY
from flowtwin.simulation.recalibration import _knots, band_edges
from flowtwin.twin.drift import Drift
from flowtwin.twin.held_out_figures import busy_and_quiet_days, busy_minus_quiet, chance_variation
from flowtwin.twin.verdict import verdict

ALONE = flowtwin.Workers(1)
FOREST = MarkovForest(order=1, trees=2, leaf=400)


def came_lately(arrival):
    """In the 12 hours before each arrival."""
    return np.arange(len(arrival)) - np.searchsorted(arrival, arrival - 12 * HOUR)


def effect_of_a_fifth_more(twin):
    more = flowtwin.Scenario("more", arrivals={"factor": 1.2})
    results = flowtwin.run(twin, more, days=14, replications=3, workers=ALONE).results
    baseline, busier = results.query("kpi == 'los_mean'")["value"]
    return busier / baseline - 1


@pytest.fixture(scope="module")
def crowded():
    """A stay is as much longer as more have lately come."""
    rng = np.random.default_rng(0)
    arrival = arrivals(rng, 5000, 100)
    log = log_of(arrival, ("Stay", came_lately(arrival) / 25 * rng.gamma(8, 10, 5000)))
    return log, flowtwin.fit(log, None, FOREST, workers=ALONE)


def test_a_twin_answers_to_inflow_as_the_log_does_and_keeps_that_when_saved(crowded, tmp_path):
    _, twin = crowded
    twin.save(tmp_path / "twin")
    opened = flowtwin.Twin.load(tmp_path / "twin")
    assert effect_of_a_fifth_more(opened) == pytest.approx(effect_of_a_fifth_more(twin)) == pytest.approx(0.2, abs=0.05)
    assert opened.validation.table.equals(twin.validation.table)


def test_a_step_that_comes_late_in_the_visit_answers_to_inflow_no_more_than_in_the_log():
    rng = np.random.default_rng(5)
    arrival = arrivals(rng, 4000, 80)
    late = came_lately(arrival) / 25 * rng.gamma(8, 25, 4000)
    log = log_of(arrival, ("Stay", rng.normal(900, 10, 4000)), ("Leave", late))
    twin = flowtwin.fit(log, None, FOREST, holdout=0, workers=ALONE)
    assert effect_of_a_fifth_more(twin) == pytest.approx(0.2 * 200 / 1100, rel=0.35)


def test_an_export_with_one_earlier_case_does_not_show_it_as_the_yardstick(crowded):
    log, twin = crowded
    first = np.searchsorted(log.arrival, twin.record.held_out_after) - 1
    validation = flowtwin.validate(twin, log.select(np.arange(5000) >= first), runs=1, workers=ALONE)
    assert validation.yardstick == "the training period"
    assert validation.repeated["los_mean"] == pytest.approx(80, rel=0.03)


def test_recalibration_keeps_the_tails_of_a_sound_policy_and_no_one_patients_time():
    rng = np.random.default_rng(6)
    assert np.mean([_knots(rng.random(25))[-1] for _ in range(200)]) > 0.99
    minutes = rng.exponential(60, 200)
    edges = band_edges(np.repeat(minutes, 10), np.repeat(np.arange(200), 10), 16)
    assert len(edges) == 15
    assert not np.isclose(edges[:, None], minutes).any()


def test_a_slow_season_with_few_patients_does_not_make_more_patients_quicker():
    rng = np.random.default_rng(1)
    seasons = [arrivals(rng, count, 28) + 28 * DAY * number for number, count in enumerate((900, 1500) * 2)]
    stay = [rng.gamma(8, 10 * 1200 / len(each), len(each)) for each in seasons]
    log = log_of(np.concatenate(seasons), ("Stay", np.concatenate(stay)))
    assert effect_of_a_fifth_more(flowtwin.fit(log, None, FOREST, holdout=0, workers=ALONE)) == pytest.approx(
        0, abs=0.03
    )


def test_a_twin_that_misjudges_busy_days_is_not_called_close(crowded):
    validation = crowded[1].validation
    row = validation.table.set_index("kpi").loc["los_busy_minus_quiet"]
    assert row["observed"] > row["chance"] > abs(row["simulated"] - row["observed"])
    assert verdict(validation).level == "close"
    opposite = validation.simulated.kpis | {"los_busy_minus_quiet": -2 * row["observed"]}
    wrong = verdict(replace(validation, simulated=replace(validation.simulated, kpis=opposite)))
    assert wrong.level == "rough"
    assert "misjudges what busy days do" in wrong.headline


def test_busy_minus_quiet_compares_the_fifths_of_days_with_most_and_fewest_arrivals():
    counts = [1, 12, 5, 9, 14, 6, 8, 13, 7, 10, 11, 30]  # The first and last days do not count.
    arrival = FIRST_DAY + DAY * np.repeat(np.arange(12) + 0.5, counts)
    log = log_of(arrival, ("Stay", np.repeat(counts, counts).astype(float)))
    assert busy_minus_quiet(log, busy_and_quiet_days(arrival)) == pytest.approx((13**2 + 14**2) / 27 - (25 + 36) / 11)


def test_the_chance_in_a_mean_allows_for_whole_days_that_are_slow():
    rng = np.random.default_rng(2)
    arrival = FIRST_DAY + DAY * np.repeat(np.arange(100) + 0.5, 20)
    daily = rng.normal(200, 30, 100)
    log = log_of(arrival, ("Stay", np.repeat(daily, 20)))
    chance = chance_variation(log, busy_and_quiet_days(arrival))
    assert chance["los_mean"] == pytest.approx(1.96 * daily.std() / np.sqrt(100), rel=0.15)


@pytest.mark.parametrize(("signs", "one_sided"), [([1] * 10, True), ([1] * 7 + [-1] * 3, False), ([1] * 3, False)])
def test_errors_of_one_sign_week_after_week_are_never_put_down_to_chance(signs, one_sided):
    observed = np.full((3, len(signs)), 100.0)
    runs = observed + 20 * np.array(signs) + np.linspace(-60, 60, 10)[:, None, None]
    drift = Drift(("",) * len(signs), observed, runs)
    assert ("los_mean is too high in 10 of 10 weeks" in drift.verdict) is one_sided
    assert bool(drift.one_sided) is one_sided


def test_the_yardstick_is_the_latest_weeks_and_the_twin_keeps_up_with_it():
    rng = np.random.default_rng(3)
    arrival = arrivals(rng, 6000, 210)
    quicker = arrival > FIRST_DAY + 105 * DAY
    twin = flowtwin.fit(log_of(arrival, ("Stay", rng.gamma(4, np.where(quicker, 40, 50)))), None, FOREST, workers=ALONE)
    row = twin.validation.detailed_table.set_index("kpi").loc["los_mean"]
    assert row[["repeated", "simulated"]].tolist() == pytest.approx([160, 160], rel=0.04)
    assert any("leans on them" in note for note in twin.record.notes)


@pytest.mark.parametrize("saved_share", [0.0, 0.7])
def test_stays_bunch_before_four_hours_where_they_do_in_the_log(saved_share, tmp_path):
    rng = np.random.default_rng(7)
    wait = rng.exponential(30, 5000)
    stay = wait + rng.gamma(4, 45, 5000)
    is_saved = (stay > 240) & (stay < 290) & (wait < 200) & (rng.random(5000) < saved_share)
    stay = np.where(is_saved, rng.uniform(228, 240, 5000), stay)
    log = log_of(arrivals(rng, 5000), ("Seen", wait), ("Leave", stay - wait))
    flowtwin.fit(log, None, FOREST, holdout=0, workers=ALONE).save(tmp_path)
    twin = flowtwin.Twin.load(tmp_path)
    kpis = flowtwin.run(twin, replications=2, workers=ALONE).scenarios[0].profile.kpis
    assert (twin.current.corrections.deadline is None) is (saved_share == 0)
    assert kpis["within_target_share"] == pytest.approx((stay <= 240).mean(), abs=0.025)


def test_weeks_that_differ_more_than_the_twins_runs_are_not_taken_for_drift():
    observed = np.array([[500] * 6, [25, 36, 22, 31, 24, 19], [200] * 6], dtype=float)
    runs = np.array([[500] * 6, [27] * 6, [200] * 6]) * np.linspace(0.97, 1.03, 10)[:, None, None]
    assert Drift(("",) * 6, observed, runs).verdict.startswith("No clear drift")


def test_steps_that_are_charted_together_take_no_time_in_the_twin_either(tmp_path):
    rng = np.random.default_rng(4)
    minutes = rng.exponential(30, 3000) * (rng.random(3000) > 0.35)
    log = log_of(arrivals(rng, 3000), ("Order", minutes), ("Leave", np.full(3000, 5)))
    twin = flowtwin.fit(log, None, flowtwin.LSTM(rounds=2), holdout=0, workers=ALONE)
    flowtwin.run(twin, replications=1, save_logs=tmp_path, workers=ALONE)
    simulated = flowtwin.read_log(next(tmp_path.iterdir()))
    stays = (simulated.departure - simulated.arrival)[simulated.whole]
    assert (stays < 5.1).mean() == pytest.approx(0.35, abs=0.04)
    assert stays.mean() == pytest.approx(minutes.mean() + 5, rel=0.1)
