import pickle
from itertools import product

import numpy as np
import pandas as pd
import pytest

from flowtwin.clock import DAY, FIRST_MONDAY, HOUR, WEEK
from flowtwin.engine.shifts import Shifts
from flowtwin.errors import InputError
from flowtwin.scenarios import BASELINE, Scenario, resolve
from flowtwin.selection import meets
from flowtwin.staffing.roster import PoolRoster, Roster

ACTIVITIES = ("Triage", "Assessment", "Lab Result")
ATTRIBUTES = {"acuity": (1.0, 2.0, 3.0), "age": None, "mode": ("Ambulance", "walk-in"), "zone": ("1", "2", "other")}
ROSTER = Roster(
    (
        PoolRoster("Physicians", ("Assessment",), np.full(WEEK, 2), Shifts(np.array([0.0]), np.array([9])), 1e9),
        PoolRoster("nurses", ("Triage",), np.tile(np.repeat([0, 1, 1], 8 * HOUR), 7)),
    )
)
CASES = pd.DataFrame(
    {
        "acuity": [1.0, 2.0, 3.0, np.nan],
        "age": [65.0, 64.9, np.nan, 90.0],
        "mode": pd.Categorical(["Ambulance", "walk-in", "walk-in", None]),
        "zone": pd.Categorical(["1", "2", "other", None]),
    }
)


def conditions(roster=ROSTER, **tables):
    return resolve(Scenario("test", source="test.toml", **tables), ACTIVITIES, ATTRIBUTES, roster)


def test_the_baseline_is_the_typical_week_with_nothing_changed():
    baseline = resolve(BASELINE, ACTIVITIES, ATTRIBUTES, ROSTER)
    assert [pool.dated for pool in baseline.roster.pools] == [None, None]
    assert (baseline.roster.pools[0].shifts(0, WEEK).servers == 2).all()
    assert not baseline.duration_rules
    assert baseline.arrival_factor(np.arange(4), CASES).tolist() == [1, 1, 1, 1]


@pytest.mark.parametrize(
    ("where", "picked"),
    [
        ({"acuity": [1, "3"]}, [0, 2]),
        ({"Acuity ": {"max": 2}}, [0, 1]),
        ({"age": {"min": 65}}, [0, 3]),
        ({"mode": " ambulance"}, [0]),
        ({"zone": 2.0}, [1]),
        ({"zone": {"min": 1}}, [0, 1]),
        ({"mode": "walk-in", "acuity": [1, 2]}, [1]),
    ],
)
def test_where_picks_the_cases_that_meet_all_of_it_and_no_missing_value(where, picked):
    sent = pickle.loads(pickle.dumps(conditions(arrivals=[{"factor": 2, "where": where}])))
    assert np.flatnonzero(sent.arrival_factor(np.arange(4), CASES) == 2).tolist() == picked


def test_arrival_factors_multiply_where_their_windows_overlap():
    surge = conditions(arrivals=[{"factor": 1.5}, {"factor": 2, "hours": "22:00-02:00", "days": "Mon"}])
    minutes = np.array([HOUR, 22 * HOUR, DAY + 2 * HOUR - 1, DAY + 2 * HOUR])
    assert surge.arrival_factor(FIRST_MONDAY + minutes, CASES).tolist() == [1.5, 3, 3, 1.5]


def test_the_peak_factor_is_the_largest_that_any_case_gets():
    wheres = [{}, {"acuity": 1}, {"acuity": [2, 3]}, {"age": {"max": 40}}, {"age": {"min": 40}, "mode": "walk-in"}]
    grid = pd.DataFrame(
        product([0, 12 * HOUR, 20 * HOUR], [1, 2, 3, np.nan], [20, 40, 60, np.nan], ["Ambulance", "walk-in"]),
        columns=["minute", "acuity", "age", "mode"],
    )
    chance = np.random.default_rng(0)
    for _ in range(10):
        hours = chance.choice(["00:00-24:00", "08:00-16:00", "16:00-24:00"], len(wheres))
        tables = [
            {"factor": chance.uniform(0.5, 1.5), "where": where, "hours": str(span)}
            for where, span in zip(wheres, hours, strict=True)
        ]
        mixed = conditions(arrivals=tables)
        assert mixed.peak_arrival_factor == mixed.arrival_factor(FIRST_MONDAY + grid["minute"].to_numpy(), grid).max()


def test_capacity_tables_apply_in_order_and_leave_the_twins_roster_alone():
    tables = [
        {"pool": " physicians", "servers": 5, "days": "Mon"},
        {"pool": "PHYSICIANS", "change": -1, "hours": "12-20"},
    ]
    week = conditions(capacity=tables).roster.pools[0].week
    assert week[[0, 12 * HOUR, 20 * HOUR, DAY, DAY + 12 * HOUR]].tolist() == [5, 4, 5, 2, 1]
    assert (ROSTER.pools[0].week == 2).all()


def test_staff_may_dip_below_zero_between_two_tables():
    tables = [{"pool": "nurses", "change": -1, "hours": "06:00-10:00"}, {"pool": "nurses", "change": 1}]
    assert conditions(capacity=tables).roster.pools[1].week[[5 * HOUR, 7 * HOUR, 9 * HOUR]].tolist() == [1, 0, 1]


def test_a_duration_factor_touches_one_activity_within_its_window():
    rules = conditions(durations=[{"activity": "lab result", "factor": 0.5, "days": "Tue"}]).duration_rules
    ((activity, (rule,)),) = rules.items()
    assert (activity, rule.factor) == ("Lab Result", 0.5)
    assert np.flatnonzero(rule.window.inside).tolist() == list(range(DAY, 2 * DAY))


def test_duration_factors_for_different_cases_do_not_multiply():
    slower = [{"activity": "Triage", "factor": 6, "where": {"acuity": acuity}} for acuity in (1, 2)]
    first, second = conditions(durations=slower).duration_rules["Triage"]
    assert (meets(first.where, CASES).tolist(), meets(second.where, CASES).sum()) == ([True, False, False, False], 1)


def test_capacity_with_a_where_opens_changes_and_closes_reserved_servers():
    fast_track = {"pool": "Physicians", "hours": "10:00-22:00", "where": {"acuity": [3, 2]}}
    opened = conditions(capacity=fast_track | {"change": 1}).roster
    (reserved,) = opened.pools[0].reserved
    assert (opened.pools[0].week == 2).all()
    assert (reserved.week.sum(), meets(reserved.where, CASES).tolist()) == (7 * 12 * HOUR, [False, True, True, False])
    same_cases = {"pool": "physicians", "where": {"acuity": {"min": 2}}}
    assert (
        conditions(opened, capacity=fast_track | same_cases | {"change": 1}).roster.pools[0].reserved[0].week.max() == 2
    )
    assert not conditions(opened, capacity=same_cases | {"servers": 0}).roster.pools[0].reserved
    with pytest.raises(InputError, match=r"reserved for acuity=1, but its servers are reserved for acuity=2\|3"):
        conditions(opened, capacity={"pool": "Physicians", "servers": 0, "where": {"acuity": 1}})
    with pytest.raises(InputError, match="no server for some of its cases"):
        conditions(opened, capacity={"pool": "Physicians", "servers": 0})


@pytest.mark.parametrize(
    ("tables", "says"),
    [
        ({"capacity": {"pool": "doctors", "change": 1}}, '"doctors", but this twin has "Physicians" and "nurses"'),
        ({"capacity": {"pool": "nurses", "change": -1, "hours": "07:30-12:00", "days": "Wed"}}, "Wednesday at 07:30"),
        ({"capacity": {"pool": "physicians", "change": -2}}, "never staffed"),
        ({"capacity": {"pool": "physicians", "change": 9_999}}, "limit"),
        ({"capacity": {"pool": "physicians", "change": 1}, "roster": None}, "--roster"),
        ({"durations": {"activity": "Lab", "factor": 2}}, 'activity "Lab"'),
        ({"durations": [{"activity": "Triage", "factor": 5}] * 2}, "multiply to 25"),
        ({"arrivals": [{"factor": 4}] * 2}, "multiply to 16"),
        ({"arrivals": {"factor": 0}}, "no case"),
        ({"arrivals": {"factor": 2, "where": {"sex": "f"}}}, 'attribute "sex"'),
        ({"arrivals": {"factor": 2, "where": {"acuity": [3, 4]}}}, '"4" of "acuity", but its values are "1", "2" and'),
        ({"arrivals": {"factor": 2, "where": {"age": 65}}}, "Give a range"),
        ({"arrivals": {"factor": 2, "where": {"mode": {"min": 1}}}}, "holds no value"),
    ],
)
def test_what_a_twin_cannot_answer_is_refused_with_the_file(tables, says):
    with pytest.raises(InputError, match=r"^test\.toml: ") as refusal:
        conditions(**tables)
    assert says in str(refusal.value)
