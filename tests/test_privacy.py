"""No twin, table or report names a group of fewer than five real cases, and pooling them biases nothing."""

import itertools
import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from conftest import OPTIONS

import flowtwin
from flowtwin.arrivals import learn_arrivals
from flowtwin.clock import DAY, HOUR
from flowtwin.demo.department import LEFT, SEEN
from flowtwin.logs.kpis import kpis, visits
from flowtwin.policies.markov import NONE, Chain, histories
from flowtwin.privacy import OTHER, neighbour_pools, without_extremes
from flowtwin.report.plots import profiles_of
from flowtwin.report.result_files import write_validation
from flowtwin.simulation.demand import FIRST_DAY
from flowtwin.simulation.profile import Profile
from flowtwin.state.attributes import Attribute, learn_attributes
from flowtwin.twin.training_data import prepare
from flowtwin.twin.validation import Validation

ALONE = flowtwin.Workers(1)
DAYS = 30
SECRETS = ("helicopter", "sledge", "Antivenom", "Exorcism", "Thoracotomy", "Seen by the professor")


def patients(count=3000):
    """Each attribute depends on others, and acuity and sex on the time of day."""
    rng = np.random.default_rng(0)
    wall = FIRST_DAY + np.sort(rng.uniform(0, DAYS * DAY, count))
    night = wall % DAY < 6 * HOUR
    age = rng.uniform(0, 95, count).round()
    acuity = np.clip(4.3 - age / 50 - 0.5 * night + rng.normal(0, 0.8, count), 1, 5).round()
    mode = np.where(rng.random(count) < 1.1 - 0.22 * acuity, "ambulance", "walk-in")
    complaint = np.minimum(rng.geometric(np.where(age > 60, 0.15, 0.4)), 30)
    return wall, pd.DataFrame({"acuity": acuity, "age": age, "mode": mode, "complaint": [f"c{n}" for n in complaint]})


def arrivals_of(wall, table):
    covered = FIRST_DAY + np.array([[0.0, DAYS * DAY]])
    return learn_arrivals(wall, table, learn_attributes(table), covered, np.ones_like)


def traits(wall, table):
    return pd.DataFrame(
        {
            "night": wall % DAY < 6 * HOUR,
            "urgent": table["acuity"] <= 2,
            "minor": table["acuity"] >= 4,
            "old": table["age"] > 65,
            "ambulance": table["mode"] == "ambulance",
            "commonest": table["complaint"] == "c1",
        }
    )


def test_the_mix_keeps_shares_and_links_although_most_combinations_are_rare():
    wall, table = patients()
    arrivals = arrivals_of(wall, table)
    codes = np.column_stack([each.codes(table[each.name]) for each in arrivals.attributes])
    assert (np.unique(codes, axis=0, return_counts=True)[1] < 5).mean() > 0.8
    assert arrivals.profiles.shape[1] == 1
    drawn = arrivals.draw(FIRST_DAY, 3000, (0,), lambda minute, _: 1.0, 1.0)
    for attribute, real in zip(arrivals.attributes, codes.T, strict=True):
        simulated = np.bincount(attribute.codes(drawn.attributes[attribute.name])) / len(drawn)
        if attribute.values:
            np.testing.assert_allclose(simulated, np.bincount(real) / len(real), atol=0.004)
    assert drawn.attributes["age"].mean() == pytest.approx(table["age"].mean(), rel=0.01)
    real, simulated = traits(wall, table), traits(drawn.wall, drawn.attributes)
    for pair in itertools.combinations(real, 2):
        assert simulated[list(pair)].all(axis=1).mean() == pytest.approx(real[list(pair)].all(axis=1).mean(), abs=0.006)


def test_a_twin_is_the_same_whichever_patient_of_a_rare_class_came_when():
    wall, _ = patients()
    rare = np.searchsorted(wall, FIRST_DAY + HOUR * (1 + 3 * np.arange(8)))

    def mix(chosen):
        kinds = np.where(np.isin(np.arange(len(wall)), chosen), "rare", "usual")
        return arrivals_of(wall, pd.DataFrame({"kind": kinds})).mix[:, 0]

    # One patient in the second part of the day, or none there and two in the third.
    np.testing.assert_allclose(mix(rare), mix([rare[0], rare[2] + 1, *rare[2:]]), rtol=0.01)


def test_one_stray_patient_neither_shows_nor_loosens_a_strict_link():
    wall, _ = patients()
    table = pd.DataFrame({"sex": np.resize(["f", "m"], 3000), "pregnant": np.resize(["yes", *["no"] * 9], 3000)})
    table.loc[1, "pregnant"] = "yes"
    drawn = arrivals_of(wall, table).draw(FIRST_DAY, 600, (0,), lambda minute, _: 1.0, 1.0).attributes
    assert (drawn["pregnant"] == "yes").mean() == pytest.approx(0.1, abs=0.004)
    assert ((drawn["sex"] == "m") & (drawn["pregnant"] == "yes")).mean() < 0.001


def test_a_lone_arrival_at_night_leaves_no_rate_behind():
    wall, _ = patients()
    wall = np.sort(np.append(wall[wall % DAY >= 8 * HOUR], FIRST_DAY + 3.5 * HOUR))
    arrivals = arrivals_of(wall, pd.DataFrame(index=range(len(wall))))
    assert not arrivals.per_hour.reshape(7, 24)[:, :8].any()
    assert arrivals.expected(FIRST_DAY + HOUR * np.arange(24.0 * DAYS)).sum() == pytest.approx(len(wall))


def test_rare_values_are_pooled_or_missing_and_no_bin_is_small():
    assert Attribute.learn(pd.Series([*"aaaaabbcdd"])).values == ("a", OTHER)
    assert Attribute.learn(pd.Series([*"aaaaabbcd"])).values == ("a",)
    assert Attribute.learn(pd.Series([1.0, *[2.0] * 5])).values == (2.0,)
    ages = pd.Series([*range(39), 104.0])
    age = Attribute.learn(ages)
    assert np.bincount(age.codes(ages)).min() >= 5
    assert (ages >= age.edges[-1]).sum() >= 5


def test_neighbours_are_pooled_up_to_five_and_extremes_keep_their_mean():
    assert neighbour_pools(np.array([5, 1, 0, 4, 9, 2])).tolist() == [0, 1, 1, 1, 2, 2]
    assert without_extremes(np.array([*range(10), 970])).tolist() == [2] * 5 + [5] + [200] * 5


@pytest.fixture(scope="module")
def odd_frame(department_frame):
    """With rare values and activities, in the first part and in the held-out one."""
    frame = department_frame.astype({"activity": str, "arrival_mode": str, "acuity": float})
    cases = frame["case_id"][frame["activity"] == "Imaging"].unique()

    def of(*positions):
        return frame["case_id"].isin(cases[list(positions)])

    frame.loc[of(3, 40, 60, -30), "arrival_mode"] = "helicopter"
    frame.loc[of(5, 50, 70), "arrival_mode"] = "sledge"
    frame.loc[of(-40), "acuity"] = 77
    for name, chosen in (("Antivenom", of(7, 8, -20)), ("Exorcism", of(9, 10, 11)), ("Thoracotomy", of(12, -25))):
        frame.loc[chosen & (frame["activity"] == "Imaging"), "activity"] = name
    frame.loc[of(20, -35) & (frame["activity"] == SEEN), "activity"] = SECRETS[-1]
    return frame


@pytest.fixture(scope="module")
def odd_roster(department_roster):
    return department_roster.assign(
        activities=department_roster["activities"].str.replace(SEEN, f"{SEEN}|{SECRETS[-1]}")
    )


@pytest.fixture(scope="module")
def odd_log(odd_frame):
    return flowtwin.read_log(odd_frame, replace(OPTIONS, seen=(SEEN, SECRETS[-1])))


@pytest.fixture(scope="module")
def odd_twin(odd_log, odd_roster):
    return flowtwin.fit(odd_log, odd_roster, flowtwin.LSTM(rounds=1), workers=ALONE)


def test_a_twin_and_its_reports_name_nothing_rare(odd_twin, odd_frame, odd_roster, tmp_path, monkeypatch):
    monkeypatch.setattr("flowtwin.report.page.svg", lambda draw: ("", ""))
    odd_twin.save(tmp_path)
    validation = flowtwin.validate(odd_twin, odd_frame, odd_roster, runs=1, workers=ALONE)
    write_validation(validation, odd_twin, tmp_path, {})
    at = odd_frame["timestamp"][odd_frame["activity"] == "Antivenom"].max() + pd.Timedelta(minutes=1)
    forecast = flowtwin.forecast(odd_twin, odd_frame, at=at, hours=1, replications=2, workers=ALONE)
    text = " ".join([*forecast.notes, *(file.read_text("latin-1") for file in tmp_path.iterdir() if file.is_file())])
    assert [name for name in SECRETS[:-1] if name in text] == []
    # The log options are the analyst's own words, and later logs are read by them.
    assert SECRETS[-1] not in (*odd_twin.current.activities, *odd_twin.roster.pools[0].activities)
    assert 77 not in odd_twin.current.encoder.attributes[0].values
    assert sum("fewer than 5 cases have are pooled" in note for note in odd_twin.record.notes) == 3
    assert validation.observed.kpis == pytest.approx(odd_twin.validation.observed.kpis, nan_ok=True)
    assert json.loads((tmp_path / "twin.json").read_text())["format"] == 2


def test_every_observed_class_and_route_has_five_cases(odd_twin):
    validation = odd_twin.validation
    routes = validation.observed.routes
    assert (routes[routes > 0] * validation.cases).round().min() >= 5
    for rows in validation.observed.by_class.values():
        assert (rows[:, 0] * validation.cases).round().min() >= 5


def test_pooling_activities_changes_no_kpi_and_no_pools_work(odd_log, odd_roster):
    roster = flowtwin.read_roster(odd_roster, odd_log.activities)
    pooled = prepare(odd_log, odd_log.whole, None).log
    assert kpis(pooled) == kpis(odd_log)
    assert all((pooled.is_any(pool.activities) == odd_log.is_any(pool.activities)).all() for pool in roster.pools)


def test_a_way_of_leaving_that_three_cases_took_is_not_learned(department_frame):
    gone = department_frame["case_id"][department_frame["activity"] == LEFT]
    log = flowtwin.read_log(department_frame[~department_frame["case_id"].isin(gone[3:])], OPTIONS)
    assert LEFT not in prepare(log, log.whole, None).encoder.activities


def test_a_where_takes_the_pool_and_explains_a_pooled_value(odd_twin):
    def surge(mode):
        return odd_twin.conditions(flowtwin.Scenario("s", arrivals=[{"factor": 2, "where": {"arrival_mode": [mode]}}]))

    assert surge(OTHER).arrival_rules
    with pytest.raises(flowtwin.InputError, match="None is kept that fewer than 5 cases have"):
        surge("helicopter")


def test_a_thin_week_or_hour_is_pooled_with_its_neighbour(twin, department_frame):
    arrival = department_frame.groupby("case_id")["timestamp"].transform("min")
    frame = department_frame.assign(timestamp=department_frame["timestamp"] + pd.Timedelta(weeks=8))
    late = frame["case_id"][arrival >= "2024-01-08"].unique()[:3]
    lone = frame["case_id"][(arrival.dt.hour == 4) & (arrival >= "2024-01-05")].iloc[0]
    usual = (arrival < "2024-01-08") & (arrival.dt.hour != 4)
    log = flowtwin.read_log(frame[usual | frame["case_id"].isin([*late, lone])], OPTIONS)
    validation = flowtwin.validate(twin, log, runs=1, workers=ALONE)
    assert validation.drift.table.query("kpi == 'los_mean'")["cases"].tolist() == [validation.cases]
    hourly = validation.observed.by_hour["los_mean"]
    assert hourly[4] == hourly[5]
    assert validation.observed.quantiles["los"][-1] < visits(log)["los"].max()


def test_a_saved_class_of_one_patient_is_shown_pooled():
    rows = np.array([[0.01, 500, 900, 0, 0.01], [0.09, 20, 100, 0, 0.09], [0.9, 30, 120, 0, 0.9]])
    routes = np.array([[0, 0.01, 0.99], [0, 0, 0.01], [1, 0, 0]])
    saved = Profile({}, {}, {}, ("usual", "rare"), routes, {"acuity": ("1", "2", "3")}, {"acuity": rows})
    shown = profiles_of(Validation(saved, saved, {}, {}, 100).without_small_groups())
    assert shown["Observed"].activities == ("usual",)
    assert shown["Observed"].classes == shown["Twin"].classes == {"acuity": ("3", "2 and other")}
    assert shown["Observed"].by_class["acuity"][1] == pytest.approx([0.1, 68, 180, 0, 0.1])


def test_one_case_without_a_value_cannot_be_worked_out_from_the_totals():
    rows = np.array([[0.2, 20, 100, 0, 0.2], [0.79, 30, 120, 0, 0.79], [0.01, 41, 940, 0, 0.01]])
    saved = Profile({}, {}, {}, (), np.zeros((1, 1)), {"acuity": ("2", "3")}, {"acuity": rows})
    shown = profiles_of(Validation(saved, saved, {}, {}, 100).without_small_groups())["Observed"]
    assert shown.classes == {"acuity": ("3", "2 and other")}
    assert shown.by_class["acuity"][1] == pytest.approx([0.21, 21, 140, 0, 0.21])


def test_the_markov_chain_keeps_no_history_of_a_few_cases(odd_log):
    training, validation = prepare(odd_log, odd_log.whole, None).split()
    chain = Chain.learn(training, validation, 5)
    cases = {}
    for case, history in zip(training.case, histories(training, 5).tolist(), strict=True):
        node = 0
        for activity in itertools.takewhile(lambda each: each != NONE, history):
            if (node := chain.children[node, activity]) == NONE:
                break
            cases.setdefault(node, set()).add(case)
    assert len(cases) == len(chain.chances) - 1
    assert min(map(len, cases.values())) >= 5
