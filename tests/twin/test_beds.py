"""Twins of a department with beds, against its true workings."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from conftest import OPTIONS
from with_beds import DAYS, TRUE

import flowtwin
from flowtwin.clock import as_times
from flowtwin.demo import VISIT_OPTIONS, Department, visit_rows
from flowtwin.demo.department import ROOMED, SEEN, TRUTH_COLUMNS
from flowtwin.logs.kpis import visits as visits_of
from flowtwin.logs.parallel import with_parallel_steps
from flowtwin.report.answers import definition
from flowtwin.simulation.needs import PlannedTasks, as_tasks
from flowtwin.staffing.inference import inferred_pools
from flowtwin.staffing.roster_file import roster_of
from flowtwin.state.attributes import attribute_features
from flowtwin.state.timetable import Timetable
from flowtwin.storage import digest
from flowtwin.twin.fitting import later_roster

ALONE = flowtwin.Workers(1)
MINOR = {"hours": "10:00-22:00", "where": {"acuity": [4, 5]}}
SCENARIOS = [
    flowtwin.Scenario("beds", capacity=[{"pool": "beds", "change": 3}]),
    flowtwin.Scenario("boarding", durations=[{"activity": "Admitted", "factor": 0.5}]),
    flowtwin.Scenario("fast track", capacity=[{"pool": pool, "change": 2} | MINOR for pool in ("beds", "physicians")]),
]


@cache
def frame(scenario=None):
    return TRUE.simulate(DAYS, 2, None if scenario is None else SCENARIOS[scenario])


def completions(events):
    return flowtwin.read_log(events.drop(columns=TRUTH_COLUMNS), OPTIONS)


def rostered_only(log, roster):
    """Which spares the calibration of the other pools."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("flowtwin.staffing.recovery.inferred_pools", lambda *_: ())
        return flowtwin.study_staffing(log, roster)


def true_wait(*activities):
    log = with_parallel_steps(flowtwin.read_log(frame().drop(columns="resource"), OPTIONS))
    return (log.events["start"] - log.ready)[log.is_any(activities)].mean()


def test_beds_and_hidden_work_are_saved_whole(row_twin, tmp_path):
    row_twin.save(tmp_path)
    assert digest(flowtwin.Twin.load(tmp_path).current.staffing) == digest(row_twin.current.staffing)


def test_a_row_per_visit_gives_the_cleaning_and_the_hidden_work(row_twin):
    beds, physicians = (row_twin.record.pools[name] for name in ("beds", "physicians"))
    contacts = frame()[frame()["activity"].isin([SEEN, "Reassessment"])]
    busy = (contacts["timestamp"] - contacts["start"]).mean().total_seconds() / 60 + TRUE.turnaround_minutes
    assert beds.turnaround == pytest.approx(TRUE.cleaning_minutes, abs=3)
    assert beds.wait_mean == pytest.approx(true_wait(ROOMED), rel=0.05)
    assert physicians.service_mean + physicians.turnaround == pytest.approx(busy, rel=0.2)


def test_beds_boarding_and_a_fast_track_do_what_they_truly_do(row_twin):
    results = flowtwin.run(row_twin, SCENARIOS, days=DAYS, replications=3, workers=ALONE).results
    changes = results.set_index(["scenario", "kpi"])["change"]
    usual = flowtwin.kpis(flowtwin.read_log(visit_rows(frame()), VISIT_OPTIONS))
    for number, scenario in enumerate(SCENARIOS):
        true = flowtwin.kpis(flowtwin.read_log(visit_rows(frame(number)), VISIT_OPTIONS))
        for kpi in ("tpia_mean", "los_mean"):
            assert changes[scenario.name, kpi] == pytest.approx(true[kpi] - usual[kpi], rel=0.25)


def test_a_forecast_starts_with_the_beds_that_are_taken(row_twin):
    log = flowtwin.read_log(visit_rows(frame()), VISIT_OPTIONS)
    arrived = log.clock.wall(log.arrival)
    visits = visits_of(log)
    worst = visits["tpia"].rolling(10).mean().idxmax()
    at = as_times(arrived[[worst - 5]])[0].ceil("min")
    forecast = flowtwin.forecast(row_twin, log, at=at, hours=1, replications=8, workers=ALONE)
    present = ((arrived <= arrived[worst - 5]) & (log.departure > arrived[worst - 5])).sum()
    assert forecast.table["census"][0] == pytest.approx(present, abs=2)
    assert forecast.waits["tpia_mean"][0] > 2 * visits["tpia"].mean()


def test_without_a_stamp_the_wait_for_a_bed_is_not_charged_to_the_staff():
    log = completions(frame().query("activity != @ROOMED"))
    roster = TRUE.roster().replace(ROOMED, SEEN).query("pool in ['beds', 'physicians']")
    pools = rostered_only(log, roster_of(log, roster)).pools
    assert pools["beds"].wait_mean == pytest.approx(true_wait(ROOMED), rel=0.15)
    assert pools["physicians"].wait_mean == pytest.approx(true_wait(SEEN, "Reassessment"), abs=1.5)


def test_the_wait_for_a_contact_that_follows_a_result_is_not_learned_as_its_length():
    short = Department(physicians=(("00:00", 2), ("09:00", 3), ("21:00", 2)), discipline="fcfs")
    events = short.simulate(21, 1)
    events["timestamp"] = events["timestamp"].mask(events["activity"] == SEEN, events["start"])
    log = flowtwin.read_log(events.drop(columns=TRUTH_COLUMNS), replace(OPTIONS, starts=(SEEN,)))
    direct = (
        rostered_only(log, roster_of(log, short.roster().query("pool == 'physicians'"))).recovered["physicians"].direct
    )
    later = log.is_any(("Reassessment",))[direct.steps.rows]
    assert (direct.steps.done - direct.steps.ready)[later].mean() > 3 * short.reassessment_minutes
    assert direct.minutes[later].mean() == pytest.approx(short.reassessment_minutes, rel=0.5)


def test_physicians_are_inferred_behind_beds_that_have_no_stamp():
    short = replace(TRUE, beds=(("00:00", 24),), physicians=Department().physicians)
    log = completions(short.simulate(DAYS, 1).query("activity != @ROOMED"))
    beds = roster_of(log, short.roster().replace(ROOMED, SEEN).query("pool == 'beds'"))
    (staff,) = (pool for pool in inferred_pools(with_parallel_steps(log), beds.pools) if SEEN in pool.activities)
    assert staff.week[[3 * 60, 15 * 60]].tolist() == [2, 3]


def test_hidden_work_is_part_of_each_step_that_follows_it_and_keeps_no_bed_after_the_last(row_twin):
    model = row_twin.current
    model = replace(model, options=replace(model.options, parallel=("Admitted", "Discharged")))
    activity = np.array([model.activities.index(name) for name in ("seen", "Admitted", "Discharged", "seen")])
    halves = np.full(4, 0.5)
    planned = PlannedTasks(np.zeros(4, int), activity, np.arange(4), np.array([0.0, 140, 160, 0]), halves, halves * 0)
    patient = frame()[list(VISIT_OPTIONS.attributes)].iloc[:1]
    ((seen, one, other, last),) = as_tasks(
        model, planned, patient, attribute_features(model.encoder.attributes, patient)
    )
    assert (seen.minutes + one.minutes, seen.minutes + other.minutes) == pytest.approx((140, 160))
    assert last.minutes == 0 < seen.minutes <= last.needs[0].turnaround


def test_hidden_work_is_shared_out_among_no_tasks_when_nobody_in_a_forecast_has_another(row_twin):
    model = row_twin.current
    patient = frame()[list(VISIT_OPTIONS.attributes)].iloc[:1]
    features = attribute_features(model.encoder.attributes, patient)
    assert as_tasks(model, PlannedTasks.by_patient([], len(model.activities)), patient, features) == [[]]


def test_a_later_roster_is_read_in_the_twins_terms(row_twin):
    log = flowtwin.read_log(visit_rows(frame()), VISIT_OPTIONS)
    few = log.select(np.arange(len(log.cases)) < 12)
    roster = pd.DataFrame({"pool": "physicians", "activities": "seen|decided", "where": ["", "acuity>=4"]})
    (pool,) = later_roster(roster.assign(**{"from": "00:00", "servers": 2}), few, row_twin).pools
    assert str(pool.reserved[0].where[0]) == "acuity=4|5"


def test_a_class_that_never_waits_for_a_bed_is_learned_and_not_refused():
    events = frame().copy()
    triaged = events.query("activity == 'Triage'").set_index("case_id")["timestamp"]
    urgent = (events["activity"] == ROOMED) & (events["acuity"] == 1)
    events.loc[urgent, "timestamp"] = events.loc[urgent, "case_id"].map(triaged) + np.timedelta64(1, "m")
    log = completions(events)
    beds = rostered_only(log, roster_of(log, TRUE.roster().query("pool == 'beds'"))).recovered["beds"]
    assert [str(each) for each in beds.at_once] == ["acuity=1"]
    assert not beds.calibration.figures.corridor


def test_a_fast_track_with_beds_to_spare_is_not_taken_for_resuscitation():
    roomy = flowtwin.Scenario("roomy", capacity={"pool": "beds", "change": 12, "where": {"acuity": [4, 5]}})
    short = replace(TRUE, beds=(("00:00", 11),))
    log = completions(short.simulate(28, 1, roomy))
    rows = {"where": ["", "acuity=4|5"], "from": "00:00", "servers": [11, 12]}
    roster = roster_of(log, pd.DataFrame({"pool": "beds", "activities": ROOMED, "held_until": "end"} | rows))
    assert not rostered_only(log, roster).recovered["beds"].at_once


def test_a_bay_apart_is_no_corridor():
    urgent = replace(TRUE, beds=(("00:00", 99),)).simulate(DAYS, 5).query("acuity == 1")
    urgent = urgent.assign(case_id="R" + urgent["case_id"], acuity=0)
    log = completions(pd.concat([frame(), urgent]))
    beds = rostered_only(log, roster_of(log, TRUE.roster().query("pool == 'beds'"))).recovered["beds"]
    assert (beds.apart, beds.calibration.figures.corridor) == (True, ())
    assert beds.findings.turnaround == pytest.approx(TRUE.cleaning_minutes, abs=3)


def test_a_class_that_has_no_bed_by_night_contradicts_the_roster():
    log = completions(frame())
    rows = {"where": ["acuity<4", "acuity>3", "acuity>3"], "from": ["00:00", "08:00", "20:00"], "servers": [12, 5, 0]}
    roster = roster_of(log, pd.DataFrame({"pool": "beds", "activities": ROOMED, "held_until": "end"} | rows))
    found = rostered_only(log, roster).pools["beds"].contradictions
    assert [each.when for each in found if "where" in each.problem] == ["00:00-08:00", "20:00-24:00"]


def test_the_report_says_that_being_seen_is_a_start(row_twin):
    study = flowtwin.run(row_twin, days=1, replications=1, workers=ALONE)
    assert "until the first start of seen" in definition(study)


def test_beds_beyond_a_count_that_is_too_low_are_learned_as_places():
    log = completions(frame())
    too_few = TRUE.roster().query("pool == 'beds'").assign(servers=13)
    beds = rostered_only(log, roster_of(log, too_few)).recovered["beds"]
    assert beds.calibration.figures.corridor == (1, 1)


def test_the_limits_are_found_with_no_roster_at_all():
    pools = {pool.activities[0]: pool for pool in inferred_pools(with_parallel_steps(completions(frame())))}
    assert pools[ROOMED].is_held
    assert set(pools[ROOMED].week) == {15}
    assert pools["Imaging"].week[[3 * 60, 15 * 60]].tolist() == [1, 2]
    assert not pools.keys() & {"Lab Result", "Admitted", "Discharged", "Blood Draw"}


@pytest.mark.parametrize("days", [7, 28])
def test_a_department_without_beds_is_given_none(days):
    for seed in range(4):
        log = completions(Department(turnaround_minutes=2.0).simulate(days, seed))
        assert not inferred_pools(log, roster_of(log, Department().roster()).pools)


def test_only_boarding_that_follows_a_clock_gets_one(department_log):
    log = completions(frame())
    ((activity, clock),) = Timetable.learn(log, log.done > 0).wards.items()
    assert activity == "Admitted"
    assert clock.speed[2 * 15] > 2 * clock.speed[2 * 3]
    assert not Timetable.learn(department_log, department_log.done > 0).wards


@pytest.mark.parametrize("has_roster", [True, False])
def test_a_quicker_lab_helps_only_as_far_as_imaging_allows(has_roster):
    department = Department(parallel_tests=True, imaging_minutes=70.0, imaging=(("00:00", 20),), load=0.8)
    quicker = flowtwin.Scenario("lab", durations=[{"activity": "Lab Result", "factor": 0.2}])
    usual, changed = (completions(department.simulate(28, 1, each)) for each in (None, quicker))
    roster = department.roster().query("pool == 'physicians'") if has_roster else None
    twin = flowtwin.fit(usual, roster, flowtwin.LSTM(rounds=3), holdout=0, workers=ALONE)
    results = flowtwin.run(twin, [quicker], days=14, replications=2, workers=ALONE).results
    true = flowtwin.kpis(changed)["los_mean"] - flowtwin.kpis(usual)["los_mean"]
    in_turn = -0.8 * department.lab_minutes * usual.is_any(("Lab Result",)).sum() / len(usual.cases)
    assert true > 0.7 * in_turn
    assert results.query("kpi == 'los_mean'")["change"].iloc[-1] == pytest.approx(true, rel=0.2)


def test_two_kinds_of_staff_for_one_step_both_limit_it(department_log, department_roster):
    rooms = department_roster.query("pool == 'physicians'").assign(pool="rooms", servers=6)
    roster = pd.concat([department_roster, rooms], ignore_index=True)
    twin = flowtwin.fit(department_log, roster, flowtwin.LSTM(rounds=2), holdout=0, workers=ALONE)
    scenarios = [
        flowtwin.Scenario(f"{rooms} rooms", capacity=[{"pool": "rooms", "servers": rooms}]) for rooms in (2, 9)
    ]
    results = flowtwin.run(twin, scenarios, days=7, replications=2, workers=ALONE).results
    _, fewer, more = results.query("kpi == 'tpia_mean'")["change"]
    assert abs(twin.record.stay_ratio - 1) < 0.1
    assert (fewer > 20, abs(more) < 1) == (True, True)
