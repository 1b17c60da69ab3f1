from functools import cache

import numpy as np
import pandas as pd
import pytest

from flowtwin import kpis, read_log
from flowtwin.clock import DAY, HOUR, WEEK
from flowtwin.demo import VISIT_OPTIONS, Department, scenario_files, visit_roster, visit_rows
from flowtwin.demo.department import ACTIVITIES, FIRST_DAY, LEFT, ROOMED, SEEN
from flowtwin.demo.inputs import DEPARTMENT
from flowtwin.scenarios import Scenario, read_scenario
from flowtwin.staffing.roster_file import read_roster, roster_of

DAYS = 21
BEDS = {"beds": (("00:00", 14),), "cleaning_minutes": 15}
WARDS = {"ward_swing": 1.0, "ward_day_spread": 0.3}


def minutes(frame):
    """The log with times in minutes from the first day, and each step's wait and service."""
    start, done = ((frame[name] - FIRST_DAY) / pd.Timedelta(minutes=1) for name in ("start", "timestamp"))
    by_case = done.groupby(frame["case_id"])
    arrival, ready = by_case.transform("min"), by_case.shift()
    return frame.assign(start=start, done=done, arrival=arrival, wait=start - ready, service=done - start)


@cache
def simulated(days=DAYS, **habits):
    return minutes(Department(**habits).simulate(days, seed=1))


def seen(log):
    return log[log["activity"] == SEEN]


def tpia(log):
    return (seen(log)["done"] - seen(log)["arrival"]).mean()


def test_the_department_is_believable():
    log = simulated(days=84)
    assert log["case_id"].nunique() / 84 == pytest.approx(110, rel=0.03)
    assert 44 < tpia(log) < 56
    assert set(log["activity"]) == set(ACTIVITIES)
    assert set(log.groupby("case_id")["activity"].last()) == {"Discharged", "Admitted", LEFT}
    assert seen(log).groupby("acuity")["service"].mean().tolist() == pytest.approx([40, 30, 23, 16, 12], rel=0.08)


def test_those_who_wait_longer_or_leave_come_back_more():
    log = simulated(days=84)
    quick, slow = (seen(log)[seen(log)["wait"].between(*span)]["returned_72h"].mean() for span in ((0, 5), (60, 999)))
    assert 2 * quick < slow < log[log["activity"] == LEFT]["returned_72h"].mean()


def test_no_step_starts_unless_someone_on_duty_is_free():
    log = simulated()
    for pool in read_roster(Department().roster(), ACTIVITIES).pools:
        steps = log[log["activity"].isin(pool.activities)]
        start, done = np.sort(steps["start"]), np.sort(steps["done"])
        busy = np.searchsorted(start, start, side="right") - np.searchsorted(done, start, side="right")
        assert (busy <= pool.week[start.astype(int) % WEEK]).all()


def test_a_scenario_that_changes_nothing_gives_the_same_log():
    same = Scenario("same", arrivals={"factor": 1}, durations={"activity": "Triage", "factor": 1})
    department = Department(illness_chance=0.3, pace_spread=0.1, break_minutes=20, day_to_day_spread=0.1)
    pd.testing.assert_frame_equal(department.simulate(3, 1, same), department.simulate(3, 1))


def test_more_demand_keeps_every_patient_and_their_draws():
    busier = minutes(Department().simulate(DAYS, 1, Scenario("busier", arrivals={"factor": 1.3})))
    usual, more = (log[log["activity"] == "Triage"] for log in (simulated(), busier))
    both = usual.merge(more, on=["arrival", "acuity", "age"])
    same = both[(both["service_x"] - both["service_y"]).abs() < 2 / 60]
    assert set(same["case_id_x"]) == set(usual["case_id"])
    assert len(more) == pytest.approx(1.3 * len(usual), rel=0.04)


def test_a_replay_has_the_same_arrivals_and_other_visits():
    replay = minutes(Department().simulate(DAYS, 1, replay=1))
    assert set(replay["arrival"]) == set(simulated()["arrival"])
    assert tpia(replay) != tpia(simulated())


def test_each_question_moves_the_wait_in_the_direction_that_it_should():
    def wait(scenario):
        rows = visit_rows(DEPARTMENT.simulate(14, 1, scenario))
        return (rows["seen"] - rows["arrived"]).mean()

    questions = [read_scenario(file) for file in scenario_files()]
    usual = wait(None)
    longer = {each.name for each in questions if wait(each) > usual}
    assert longer == {"flu_winter", "evening_surge", "missing_physician"}
    assert all(each.description for each in questions)


@pytest.mark.parametrize(
    "habit", [{"turnaround_minutes": 3}, {"illness_chance": 0.3}, {"break_minutes": 30}, {"load": 1.15}]
)
def test_lost_staff_time_and_more_load_lengthen_the_wait(habit):
    assert tpia(simulated(**habit)) > tpia(simulated()) + 2


def test_a_physician_is_away_for_the_turnaround_after_each_completion():
    log = simulated(turnaround_minutes=3)
    steps = log[log["resource"].str.startswith("physicians", na=False)]
    assert (steps["start"] - steps.groupby("resource")["done"].shift()).min() == pytest.approx(3, abs=0.02)


def test_hurrying_shortens_the_service_of_those_who_waited_long():
    both = seen(simulated(hurry=0.3)).merge(seen(simulated()), on="case_id")
    saved = 1 - both["service_x"] / both["service_y"]
    assert saved[both["wait_x"] > 30].mean() > saved[both["wait_x"] == 0].mean() + 0.05


def test_priority_to_the_urgent_weakens_from_strict_to_first_come_first_served():
    logs = simulated(), simulated(discipline="accumulating", minutes_per_level=10), simulated(discipline="fcfs")
    strict, growing, none = (seen(log).query("acuity <= 2")["wait"].mean() for log in logs)
    assert strict < growing < none


def test_whole_minutes_have_no_seconds():
    assert (simulated(days=2, whole_minutes=True)[["start", "done"]] % 1 == 0).all(axis=None)


def test_a_bed_is_kept_until_departure_and_then_cleaned():
    log = simulated(**BEDS)
    stays = log.assign(departure=log.groupby("case_id")["done"].transform("max")).query("activity == @ROOMED")
    assert stays["resource"].nunique() == 14
    assert (stays["start"] - stays.groupby("resource")["departure"].shift()).min() == pytest.approx(15, abs=0.02)


def test_patients_give_up_only_before_they_have_a_bed():
    routes = simulated(**BEDS).groupby("case_id")["activity"].agg(tuple)
    assert {route for route in routes if LEFT in route} == {("Arrival", "Triage", LEFT)}


def test_beds_that_are_never_short_move_no_draw():
    habits = {"illness_chance": 0.3, "pace_spread": 0.1, "hurry": 0.2, "patience_minutes": (np.inf,) * 5}
    ample = Department(beds=(("00:00", 99),), rooming_minutes=0, **habits).simulate(3, 1)
    without_rooming = ample[ample["activity"] != ROOMED].reset_index(drop=True)
    pd.testing.assert_frame_equal(without_rooming, Department(**habits).simulate(3, 1))


def boarders(log):
    return log[log["activity"] == "Admitted"].set_index("case_id")


def test_boarding_is_short_in_the_afternoon_and_on_good_days():
    pace = boarders(simulated())["service"] / boarders(simulated(**WARDS))["service"]
    start = boarders(simulated())["start"]
    hour = start % DAY // HOUR
    afternoon = pace[hour.between(13, 16)]
    assert afternoon.mean() > 3 * pace[hour.between(0, 3)].mean()
    assert np.log(afternoon).groupby(start // DAY).mean().std() == pytest.approx(0.3, abs=0.12)


def test_a_factor_on_boarding_scales_the_time_that_passes_for_the_cases_that_it_names():
    halved = Scenario("halved", durations={"activity": "Admitted", "factor": 0.5, "where": {"age": {"min": 65}}})
    usual = boarders(simulated(**WARDS))
    changed = boarders(minutes(Department(**WARDS).simulate(DAYS, 1, halved))).loc[usual.index]
    expected = usual["service"] * np.where(usual["age"] >= 65, 0.5, 1)
    assert changed["service"].tolist() == pytest.approx(expected.tolist(), abs=0.03)


def test_tests_side_by_side_begin_together_and_are_both_awaited():
    log = simulated(parallel_tests=True, imaging=(("00:00", 9),))
    start, done = (log.pivot(index="case_id", columns="activity", values=name) for name in ("start", "done"))
    both = start[["Lab Result", "Imaging"]].notna().all(axis=1)
    assert both.any()
    assert (start["Lab Result"] == start["Imaging"])[both].all()
    assert (start["Reassessment"] >= done[["Lab Result", "Imaging"]].max(axis=1))[both].all()


@pytest.mark.parametrize(("pool", "activity"), [("beds", ROOMED), ("physicians", SEEN)])
def test_reserved_servers_take_only_their_own_cases_and_are_tried_first(pool, activity):
    track = Scenario("track", capacity={"pool": pool, "change": 20, "hours": "10:00-22:00", "where": {"acuity": [5]}})
    steps = minutes(Department(**BEDS).simulate(7, 1, track)).query("activity == @activity")
    is_open = (steps["start"] % DAY // HOUR).between(10, 21)
    assert steps["resource"].str.contains("reserved").equals(is_open & (steps["acuity"] == 5))


def test_a_row_per_visit_shows_the_start_of_the_first_contact_and_the_end_of_the_last():
    department = Department(**BEDS)
    events = department.simulate(7, 1)
    rows = visit_rows(events)
    contacts = events[events["activity"].isin([SEEN, "Reassessment"])].groupby("case_id")
    treated = rows[rows["disposition"] != "LWBS"]
    assert treated["seen"].tolist() == contacts["start"].min().tolist()
    assert treated["decided"].tolist() == contacts["timestamp"].max().tolist()
    log = read_log(rows, VISIT_OPTIONS)
    assert log.set_aside.empty
    assert kpis(log)["left_share"] == pytest.approx((events["activity"] == LEFT).sum() / len(rows))
    pools = {pool.name: pool.activities for pool in roster_of(log, visit_roster(department.roster())).pools}
    assert pools == {"triage nurses": ("triaged",), "physicians": ("seen", "decided"), "beds": ("roomed",)}
