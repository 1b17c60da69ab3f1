"""The dials, the day that is watched, and a study as it is refined."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import flowtwin
from flowtwin import Dials, FieldErrors, Scenario
from flowtwin.state.occupancy import present_at

BEDS, PHYSICIANS = "pool:beds:", "pool:physicians:"


@pytest.fixture(scope="module")
def dials(row_twin):
    return Dials.of(row_twin)


def test_a_setting_is_the_scenario_that_one_would_write(dials):
    typed = {
        "arrivals": " +10% ",
        "boarding": "\u221250",
        BEDS: "2.0",
        f"{PHYSICIANS}@22": "1",
        f"{PHYSICIANS}@23": "1",
    }
    assert dials.scenario("x", typed) == Scenario(
        "x",
        arrivals={"factor": 1.1},
        durations={"activity": "Admitted", "factor": 0.5},
        capacity=[{"pool": "beds", "change": 2}, {"pool": "physicians", "change": 1, "hours": "22:00-24:00"}],
    )


@pytest.mark.parametrize(
    ("typed", "wrong"),
    [
        ({BEDS: "1,5"}, BEDS),
        ({BEDS: "1.5"}, BEDS),
        ({BEDS: "inf"}, BEDS),
        ({BEDS: "-15"}, BEDS),
        ({BEDS: "-16"}, BEDS),
        ({BEDS: "1e30"}, BEDS),
        ({BEDS: "-1e30"}, BEDS),
        ({"arrivals": "200", "arrivals@3": "1"}, "arrivals@3"),
        ({"arrivals": "-100"}, "arrivals"),
        ({"boarding@3": "500", BEDS: "1"}, "boarding@3"),
        ({PHYSICIANS: "-2", f"{PHYSICIANS}@3": "-2", f"{PHYSICIANS}@12": "-2"}, f"{PHYSICIANS}@3"),
    ],
)
def test_an_impossible_setting_names_its_field(dials, typed, wrong):
    with pytest.raises(FieldErrors) as refusal:
        dials.scenario("x", typed)
    assert list(refusal.value.messages) == [wrong]


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.data())
def test_a_setting_comes_back_from_its_file(dials, tmp_path_factory, data):
    fields = [dial.field(hour) for dial in dials.every for hour in (None, 0, 1, 23)]
    typed = data.draw(st.dictionaries(st.sampled_from(fields), st.sampled_from(["+1", "+7"]), min_size=1))
    path = tmp_path_factory.mktemp("kept") / "x.toml"
    flowtwin.write_scenario(dials.scenario("x", typed), path)
    setting = dials.setting(flowtwin.read_scenario(path))
    assert dials.scenario("x", setting) == dials.scenario("x", typed)


def test_percentages_add_as_servers_do(dials):
    scenario = dials.scenario("x", {"arrivals": "50", "arrivals@18": "-50"})
    assert [(table.factor, table.hours) for table in scenario.arrivals] == [(1.5, "00:00-18:00"), (1.5, "19:00-24:00")]


def test_a_scenario_that_says_more_than_the_dials_is_saved_whole_and_has_no_setting(dials, tmp_path):
    rule = {"pool": "beds", "change": 2, "when": {"waiting": 3}, "where": {"acuity": [4, 5], "age": {"min": 65}}}
    scenario = Scenario("x", description='"Two"\nlines', capacity=[rule | {"days": ["Mon", "Sat"]}])
    flowtwin.write_scenario(scenario, tmp_path / "x.toml")
    assert flowtwin.read_scenario(tmp_path / "x.toml").model_dump() == scenario.model_dump()
    assert dials.setting(scenario) is None


def test_a_day_has_each_patient_in_one_place_and_each_bed_in_one_use(row_twin):
    fewer = Scenario("fewer", capacity={"pool": "beds", "change": -4})
    today, crowded = (flowtwin.simulate_day(row_twin, *each, day=1) for each in ([], [fewer]))
    spells = crowded.spells
    minutes = np.arange(1440) + 0.5

    def at_once(own):
        return present_at(minutes, own["since"].to_numpy(), own["until"].to_numpy())

    people = spells.query("state not in ['cleaning', 'left unseen']")
    assert max(at_once(own).max() for _, own in people.groupby("patient")) == 1
    assert max(at_once(own).max() for _, own in spells.groupby("bed")) == 1
    assert spells.query("state == 'boarding'")["bed"].notna().all()
    assert at_once(spells.dropna(subset="bed")).max() == crowded.on_duty["beds"].max() == 11
    waiting = [at_once(day.spells.query("state == 'waiting' and pool.isna()")).mean() for day in (today, crowded)]
    assert waiting[1] > waiting[0] + 1
    came = [day.spells.groupby("patient")["since"].min() for day in (today, crowded)]
    assert came[0][came[0] > 0].to_dict() == came[1][came[1] > 0].to_dict()


def test_with_no_roster_those_who_have_not_been_seen_are_waiting(unrostered_twin):
    day = flowtwin.simulate_day(unrostered_twin)
    assert {"waiting", "in care"} <= set(day.spells["state"])
    assert day.on_duty.empty


@pytest.mark.parametrize(("replications", "previewed"), [(10, [4, 8]), (None, [4, 8, 12])])
def test_previews_change_nothing_of_the_study(twin, monkeypatch, replications, previewed):
    monkeypatch.setattr("flowtwin.studies.whatif.enough_replications", lambda results: 16)
    options = {"days": 1, "warm_up_days": 0, "replications": replications, "workers": flowtwin.Workers(1)}
    previews = []
    refined = flowtwin.run(twin, preview=previews.append, **options)
    assert [len(study.scenarios[0].kpis) for study in previews] == previewed
    assert refined.results.equals(flowtwin.run(twin, **options).results)
