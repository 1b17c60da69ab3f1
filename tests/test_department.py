from functools import cache

import numpy as np
import pandas as pd
import pytest

from flowtwin.clock import WEEK
from flowtwin.demo import Department, scenario_files
from flowtwin.demo.department import ACTIVITIES, FIRST_DAY, LEFT, SEEN
from flowtwin.scenarios import Scenario, read_scenario
from flowtwin.staffing.roster_file import read_roster

DAYS = 21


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


def test_each_question_moves_the_stay_in_the_direction_that_it_should():
    def stay(log):
        return (log["done"] - log["arrival"]).groupby(log["case_id"]).max().mean()

    questions = [read_scenario(file) for file in scenario_files()]
    longer = {
        each.name for each in questions if stay(minutes(Department().simulate(14, 1, each))) > stay(simulated(14))
    }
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
