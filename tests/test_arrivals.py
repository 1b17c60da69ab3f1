import numpy as np
import pandas as pd
import pytest

from flowtwin.arrivals import ArrivalProcess, learn_arrivals
from flowtwin.clock import DAY, HOUR, WEEK
from flowtwin.rate_variation import RateFactor
from flowtwin.scenarios import Scenario, resolve
from flowtwin.simulation.demand import FIRST_DAY
from flowtwin.state.attributes import Attribute, learn_attributes
from flowtwin.twin.recency import Recency

KIND = Attribute("kind", ("major", "minor"))
RATES = np.outer([1.3, 1, 1, 1, 1, 0.7, 0.7], 6 + 4 * np.sin(np.arange(24) / 24 * 2 * np.pi)).ravel()
NIGHT_MIX = np.array([[0.8, 0.2]] * 2 + [[0.3, 0.7]] * 6)
STEADY = RateFactor()
EVENLY = Recency(0.0, None)


def draw(days=210, sigma=0.0, seed=0, carryover=0.0, hourly=STEADY, **scenario):
    conditions = resolve(Scenario(name="s", **scenario), (), {"kind": KIND.values}, None)
    truth = ArrivalProcess(RATES, RateFactor(sigma, carryover), hourly, (KIND,), np.array([[0], [1]]), NIGHT_MIX)
    return truth.draw(FIRST_DAY, days, (seed,), conditions.arrival_factor, conditions.peak_arrival_factor)


def learn(patients, covered=None):
    covered = np.array([patients.wall[[0, -1]]]) if covered is None else covered
    return learn_arrivals(patients.wall, patients.attributes, learn_attributes(patients.attributes), covered, EVENLY)


@pytest.mark.parametrize("sigma", [0.0, 0.15])
def test_rates_daily_variation_and_the_mix_by_time_of_day_come_back(sigma):
    learned = learn(draw(sigma=sigma))
    assert np.abs(learned.per_hour / RATES - 1).mean() < 0.05
    assert learned.daily.sigma == pytest.approx(sigma, abs=0.035)
    np.testing.assert_allclose(learned.mix, NIGHT_MIX, atol=0.04)


def test_a_gap_in_the_extract_does_not_lower_the_rate():
    patients = draw()
    keep = (patients.wall < FIRST_DAY + 50 * DAY) | (patients.wall > FIRST_DAY + 90 * DAY)
    kept = type(patients)(patients.wall[keep], patients.attributes[keep], patients.key[keep])
    learned = learn(kept, FIRST_DAY + DAY * np.array([[0, 50], [90, 210.0]]))
    assert learned.per_day == pytest.approx(RATES.sum() / 7, rel=0.02)
    assert learned.daily.sigma < 0.035


@pytest.mark.parametrize("factor", [0.5, 1.2, 2.5])
def test_a_scenario_shares_its_patients_except_those_that_it_adds_or_removes(factor):
    usual, changed = draw(), draw(arrivals=[{"factor": factor}])
    fewer, more = sorted((usual, changed), key=len)
    assert set(zip(fewer.key, fewer.wall, strict=True)) <= set(zip(more.key, more.wall, strict=True))
    assert len(changed) / len(usual) == pytest.approx(factor, rel=0.02)


def test_a_change_touches_only_its_hours_and_its_cases():
    change = {"factor": 2, "hours": "22:00-02:00", "where": {"kind": ["minor"]}}
    usual, changed = draw(), draw(arrivals=[change])
    added = ~np.isin(changed.key, usual.key)
    assert set(changed.wall[added] % DAY // HOUR) == {22, 23, 0, 1}
    assert set(changed.attributes["kind"][added]) == {"minor"}


def test_a_quantity_is_drawn_from_its_bins_with_its_share_missing():
    ages = pd.Series(
        np.where(np.arange(5000) % 10, np.random.default_rng(0).gamma(9, 5, 5000).round(), np.nan), name="age"
    )
    age = Attribute.learn(ages)
    drawn = age.column(age.codes(ages), np.random.default_rng(1).random(5000))
    assert drawn.isna().mean() == 0.1
    assert drawn.quantile([0.1, 0.5, 0.9]).tolist() == pytest.approx(ages.quantile([0.1, 0.5, 0.9]).tolist(), abs=1)


def half_life(trend, seed):
    rng = np.random.default_rng(seed)
    wall = np.sort(rng.uniform(0, 30 * WEEK, 20_000))
    values = (
        rng.normal(size=len(wall)) + 0.1 * rng.normal(size=210)[(wall // DAY).astype(int)] + trend * wall / wall[-1]
    )
    return Recency.learn(wall, values, np.ones(len(wall)), len(wall)).half_life_weeks


def test_recent_weeks_count_for_more_only_where_the_department_changes():
    assert sum(half_life(0.0, seed) is not None for seed in range(100)) <= 2
    assert all(half_life(0.5, seed) <= 4 for seed in range(10))


def test_swings_within_a_day_are_told_from_those_between_days():
    learned = learn(draw(sigma=0.1, hourly=RateFactor(0.25, 0.7)))
    assert (learned.hourly.sigma, learned.hourly.carryover) == pytest.approx((0.25, 0.7), rel=0.2)
    assert learned.daily.sigma == pytest.approx(0.1, abs=0.04)
    assert sum(learn(draw(days=56, sigma=0.15, seed=seed)).hourly != STEADY for seed in range(30)) <= 1


def test_the_coming_hours_are_as_busy_as_the_latest_suggest_with_a_band_that_holds():
    truth = ArrivalProcess(
        4 * RATES, RateFactor(0.15, 0.6), RateFactor(0.2, 0.7), (KIND,), np.array([[0], [1]]), NIGHT_MIX
    )
    wall, rng = truth.draw(FIRST_DAY, 300, (0,), lambda minute, _: 1.0, 1.0).wall, np.random.default_rng(0)
    errors, inside = [], []
    for now in FIRST_DAY + HOUR * rng.choice(np.arange(200, 7000), 200, replace=False):
        rate_forecast, usual = (
            truth.rate_forecast(wall[wall <= now], now - 2 * DAY, now, HOUR),
            truth.expected(now + np.r_[0, 60]),
        )
        drawn = rng.poisson([rate_forecast.draw(rng) @ usual for _ in range(200)])
        came = ((wall > now) & (wall <= now + 2 * HOUR)).sum()
        errors.append([(drawn.mean() - came) ** 2, (usual.sum() - came) ** 2])
        inside.append(np.quantile(drawn, 0.1) <= came <= np.quantile(drawn, 0.9))
    assert np.divide(*np.mean(errors, axis=0)) < 0.8
    assert np.mean(inside) == pytest.approx(0.82, abs=0.07)
