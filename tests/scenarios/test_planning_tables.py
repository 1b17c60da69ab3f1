"""Dates, costs, rules and skills, from a scenario's tables to its conditions."""

from datetime import date

import numpy as np
import pandas as pd
import pytest

from flowtwin import InputError, Scenario, read_roster, sweep
from flowtwin.clock import DAY, HOUR, WEEK, as_minutes
from flowtwin.scenarios import resolve
from flowtwin.scenarios.window import Span
from flowtwin.staffing.costs import read_cost

ACTIVITIES = ("Triage", "Roomed", "Seen", "Lab")
MONDAY = as_minutes(pd.Timestamp("2027-01-11"))


def roster(text):
    header, *rows = (line.split(",") for line in text.split())
    return read_roster(pd.DataFrame(rows, columns=header), ACTIVITIES)


ROSTER = roster(
    "pool,activities,held_until,from,servers,cost nurses,Triage,,00:00,1, beds,Roomed,end,00:00,10,20 "
    "doctors,Seen,,08:00,3,100 doctors,Seen,,20:00,2,150"
)
USUAL_COST = 7 * (24 * 200 + 12 * 300 + 12 * 300)


def conditions(period=None, staff=ROSTER, **tables):
    return resolve(Scenario("s", source="s.toml", **tables), ACTIVITIES, {"acuity": (1.0, 4.0)}, staff, period)


def cost(**tables):
    return conditions(**tables).payroll.a_week(MONDAY, MONDAY + 2 * WEEK)


@pytest.mark.parametrize(
    "typed",
    [
        "2027-01-11 to 2027-01-13",
        "2027-1-11..2027-1-13",
        "2027-01-11 \u2013 2027-01-13",
        "2027-01-11/2027-01-13",
        "2027-01-13, 2027-01-11 and 2027-01-12",
        [date(2027, 1, 11), "2027-01-12-2027-01-13"],
        {"from": date(2027, 1, 11), "to": date(2027, 1, 13)},
    ],
)
def test_dates_are_read_as_people_type_them(typed):
    assert Scenario("s", arrivals={"factor": 2, "dates": typed}).arrivals[0].dates == "2027-01-11 to 2027-01-13"


def test_a_dated_night_belongs_to_the_day_on_which_it_starts_and_never_comes_again():
    surge = conditions(
        arrivals={"factor": 2, "dates": "2027-01-11 to 2027-01-17", "days": "Tue", "hours": "22:00-02:00"}
    )
    minutes = np.arange(MONDAY - WEEK, MONDAY + 3 * WEEK)
    doubled = minutes[surge.arrival_factor(minutes, pd.DataFrame(index=minutes)) == 2] - MONDAY
    assert doubled.tolist() == list(range(DAY + 22 * HOUR, 2 * DAY + 2 * HOUR))
    assert [minute - MONDAY for minute in minutes if surge.arrival_rules[0].window.holds_at(minute)] == doubled.tolist()


def test_factors_on_different_dates_do_not_multiply():
    surges = [{"factor": 4, "dates": day} for day in ("2027-01-11", "2027-01-18")]
    assert conditions(arrivals=surges).peak_arrival_factor == 4


def test_dated_and_weekly_changes_of_staff_add_up():
    tables = [{"pool": "doctors", "servers": 0, "dates": "2027-01-12"}, {"pool": "doctors", "change": 1}]
    doctors = conditions(capacity=tables).roster.pools[2]
    noons = MONDAY + 12 * HOUR + DAY * np.array([0, 1, 2, 8])
    assert doctors.shifts(MONDAY, MONDAY + 2 * WEEK).at(noons).tolist() == [4, 1, 4, 4]


def test_dated_shifts_are_followed_only_in_a_real_period():
    days = pd.date_range("2027-01-04", periods=28)
    rows = {"pool": "doctors", "activities": "Seen", "from": days, "servers": np.where(days == "2027-01-11", 7, 2)}
    worked = read_roster(pd.DataFrame(rows), ACTIVITIES)
    noon = np.array([MONDAY + 12 * HOUR])
    for period, expected in ((None, 3), (Span(MONDAY, MONDAY + DAY), 8)):
        (doctors,) = conditions(period, worked, capacity={"pool": "doctors", "change": 1}).roster.pools
        assert doctors.shifts(MONDAY, MONDAY + DAY).at(noon).item() == expected


def test_each_hour_costs_what_the_roster_or_the_table_says():
    assert cost() == USUAL_COST
    assert cost(capacity={"pool": "doctors", "change": 1, "hours": "18:00-22:00"}) == USUAL_COST + 7 * 500
    assert cost(capacity={"pool": "doctors", "change": 1, "where": {"acuity": 4}, "cost": 10}) == USUAL_COST + 1680
    assert cost(capacity={"pool": "beds", "servers": 4, "dates": "2027-01-12"}) == pytest.approx(USUAL_COST - 1440)
    assert cost(capacity={"pool": "nurses", "servers": 3, "cost": 1}) == USUAL_COST + 2 * 168
    assert np.isnan(cost(capacity={"pool": "nurses", "change": 1})), "An unknown cost is not zero."


def test_shifts_that_overlap_cost_their_sum():
    shifts = roster("pool,activities,from,to,servers,cost a,Seen,08:00,20:00,2,100 a,Seen,16:00,08:00,1,160")
    assert cost(staff=shifts) == pytest.approx(7 * (12 * 200 + 16 * 160))


@pytest.mark.parametrize(
    ("typed", "amount"),
    [
        ("85", 85),
        ("£85.50", 85.5),
        ("85,5 kr", 85.5),
        ("1,200.00", 1200),
        ("1.200,50 €", 1200.5),
        ("1 200", 1200),
        ("0.125", 0.125),
        ("US$85/hr", 85),
        ("CHF 85 per hour", 85),
    ],
)
def test_money_is_read_as_people_type_it(typed, amount):
    assert read_cost(typed) == amount


@pytest.mark.parametrize(
    "typed",
    [
        "-5",
        "-£5",
        "£-5",
        "(5)",
        "5-",
        "\u22125",
        "1,200",
        "high",
        "5k",
        "1e3",
        "80-90",
        "£400/day",
        "900/wk",
        "60000 p.a.",
        "85p",
    ],
)
def test_a_cost_that_is_negative_or_unclear_is_refused_with_its_row(typed):
    with pytest.raises(InputError, match=r"row \d.*cost is"):
        read_roster(
            pd.DataFrame({"pool": ["a"], "activities": "Seen", "from": "00:00", "servers": 1, "cost": typed}),
            ACTIVITIES,
        )


def test_a_sweep_varies_the_threshold_of_a_rule():
    swept = sweep("s", capacity={"pool": "beds", "change": 4, "when": {"waiting": [6, 12], "delay_minutes": 5}})
    assert [(each.name, each.capacity[0].when.waiting) for each in swept] == [
        ("s[waiting for beds=6]", 6),
        ("s[waiting for beds=12]", 12),
    ]


NEW = {"pool": "aides", "servers": 1}


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"arrivals": {"factor": 2, "dates": "11/01/2027"}}, "dates.*year first"),
        ({"arrivals": {"factor": 2, "dates": "2027-02-30"}}, "not in the calendar"),
        ({"arrivals": {"factor": 2, "dates": "2027-12-24 to 2027-01-02"}}, "ends before"),
        ({"arrivals": {"factor": 2, "dates": "2027-01-11 to 2072-01-12"}}, "Check the years"),
        ({"arrivals": {"factor": 2, "dates": ["2027-01-11", "2027-01-24"]}}, "two days or all between"),
        ({"arrivals": {"factor": 2, "dates": "2027-01-11", "days": "Tue"}}, "none of its"),
        ({"arrivals": {"factor": 2, "dates": "2027-01-12"}, "period": Span(MONDAY, MONDAY + DAY)}, "outside the run"),
        ({"capacity": {"pool": "doctors", "change": -3, "dates": "2027-01-12"}}, "on 2027-01-12 at 00:00"),
        ({"capacity": {"pool": "beds", "change": 1, "cost": -1}}, "cost = -1"),
        ({"capacity": {"pool": "chairs", "change": 1, "when": {"waiting": 3}}}, 'pool "chairs"'),
        ({"capacity": {"pool": "beds", "change": -1, "when": {"waiting": 3}}}, "1 or more"),
        ({"capacity": {"pool": "beds", "change": 1, "when": {"waiting": 0}}}, "when.waiting = 0"),
        ({"capacity": {"pool": "beds", "change": 1, "when": {"waiting": 3, "delay": 5}}}, '"delay_minutes"'),
        ({"capacity": {"pool": "beds", "change": 1, "when": "busy"}}, "how many wait"),
        ({"skills": {"pool": "doctor", "activities": "Triage", "factor": 1}}, "If it is a new one"),
        ({"skills": {"pool": "doctors", "activities": "Triage"}}, 'no "factor"'),
        ({"skills": {"pool": "doctors", "activities": "Lab", "factor": 1}}, "no queue to help with"),
        ({"skills": {"pool": "doctors", "activities": "Roomed", "factor": 1}}, "only one of"),
        ({"skills": {"pool": "doctors", "where": {"acuity": 4}, "factor": 1}}, "changes nothing"),
        ({"skills": {"pool": "aides", "factor": 1}, "capacity": NEW}, "does not say what"),
        ({"skills": {"pool": "aides", "instead_of": "beds", "factor": 2}, "capacity": NEW}, "as long as they need"),
    ],
)
def test_a_refusal_names_the_file_and_the_key(tables, message):
    with pytest.raises(InputError, match=rf"^s\.toml: .*{message}"):
        conditions(**tables)
