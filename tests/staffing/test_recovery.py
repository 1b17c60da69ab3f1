"""What is learned from completions alone, against departments whose parameters are known."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import flowtwin
from flowtwin.clock import DAY, HOUR, WEEK, as_times
from flowtwin.demo.department import LEFT, SEEN, Department
from flowtwin.engine.queue_replay import recover_starts, serve
from flowtwin.engine.shifts import Servers, Shifts
from flowtwin.simulation.demand import FIRST_DAY
from flowtwin.staffing.patience import learn_patience
from flowtwin.state.attributes import attribute_features, learn_attributes

OPTIONS = flowtwin.LogOptions(attributes=("acuity",), seen=(SEEN,), left=(LEFT,))
NOTES = Department(assessment_minutes=(32.0, 24.0, 18.0, 13.0, 10.0), reassessment_minutes=6.0, turnaround_minutes=4.0)
MINUTES = np.arange(WEEK)


@pytest.fixture(scope="module", autouse=True)
def only_the_roster():
    """Which spares the calibration of other pools."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("flowtwin.staffing.recovery.inferred_pools", lambda *_: ())
        yield


@cache
def logs(department, days=100):
    """The log with its true starts, the same without them, and the roster."""
    frame = department.simulate(days, seed=2).drop(columns="resource")
    true, blind = flowtwin.read_log(frame, OPTIONS), flowtwin.read_log(frame.drop(columns="start"), OPTIONS)
    return true, blind, flowtwin.read_roster(department.roster().query("pool == 'physicians'"), blind.activities)


@cache
def study(department):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("flowtwin.staffing.calibration._variants", lambda *_: ((), 1.0))  # They have their own tests.
        return flowtwin.study_staffing(*logs(department)[1:])


def queue(department):
    return next(each for each in study(department).staffing(logs(department)[2]).queues if each.name == "physicians")


def true_wait(department):
    true = logs(department)[0]
    return (true.events["start"] - true.ready)[true.is_any((SEEN, "Reassessment"))].mean()


def credit_by_acuity(department):
    features = attribute_features(
        learn_attributes(logs(department)[1].attributes), pd.DataFrame({"acuity": np.arange(1.0, 6)})
    )
    return queue(department).credit_minutes(features)[0]


@pytest.mark.parametrize(
    "department",
    [
        Department(),
        NOTES,
        replace(NOTES, random_turnaround=True, whole_minutes=True),
        replace(NOTES, hurry=0.2, load=1.08),
        replace(NOTES, pace_spread=0.12, discipline="accumulating"),
    ],
    ids=["plain", "notes", "random notes", "hurry", "pace"],
)
def test_service_times_turnaround_and_waits_come_back(department):
    found, log = study(department), logs(department)[1]
    pool = found.pools["physicians"]
    assert pool.turnaround == pytest.approx(department.turnaround_minutes, abs=0.7)
    assert pool.wait_mean == pytest.approx(true_wait(department), rel=0.05)
    assert pool.hurry == pytest.approx(department.hurry, abs=0.08)
    assert pool.absence == pytest.approx(department.illness_chance, abs=0.1)
    assert not pool.contradictions
    seen = log.is_any((SEEN,))
    by_acuity = pd.Series(found.service[seen]).groupby(log.attributes["acuity"].to_numpy()[log.case[seen]]).mean()
    assert by_acuity[[2.0, 3.0, 4.0]].tolist() == pytest.approx(department.assessment_minutes[1:4], rel=0.07)


def test_hurry_and_absence_are_both_found_although_each_hides_the_other():
    department = replace(NOTES, hurry=0.2, illness_chance=0.3, load=1.08)
    pool = study(department).pools["physicians"]
    assert 0.08 < pool.hurry < 0.3
    assert 0.15 < pool.absence < 0.45
    assert pool.wait_mean == pytest.approx(true_wait(department), rel=0.05)


def test_a_shared_pace_is_told_from_none():
    steady, varying = NOTES, replace(NOTES, pace_spread=0.12, discipline="accumulating")
    none, some = (study(each).recovered["physicians"].calibration.habits.pace_share for each in (steady, varying))
    assert none < 0.02 < some


def test_a_log_that_is_too_quiet_leaves_the_hurry_open_and_says_so():
    hardly_anyone = replace(NOTES, load=0.15, patience_minutes=(20.0,) * 5)
    quiet, busy = (study(each).recovered["physicians"].calibration for each in (hardly_anyone, NOTES))
    assert any("hurry" in question for question in quiet.open_questions)
    assert not busy.open_questions


@pytest.mark.parametrize(
    "habits", [{"load": 1.3}, {"overtime": True, "break_minutes": 30}], ids=["saturated", "breaks"]
)
def test_a_true_roster_is_not_contradicted(habits):
    department = replace(NOTES, whole_minutes=True, **habits)
    assert not study(department).pools["physicians"].contradictions


def plain_queue(days, in_ten_hours, means, seed, starts=False):
    """Three servers, first come first served, with an activity for each of the mean service times."""
    rng = np.random.default_rng(seed)
    arrival = np.sort(rng.uniform(0, days * DAY, days * 24 * in_ten_hours // 10))
    kind = rng.integers(len(means), size=len(arrival))
    service = np.array(means)[kind] * rng.gamma(3, 1 / 3, len(arrival))
    start = serve(arrival, arrival, service, Shifts(np.zeros(1), np.array([3])))
    names = np.array(list("ABC"))[: len(means)]
    times = {"arrival": arrival, "timestamp": start + service} | ({"start": start} if starts else {})
    frame = pd.DataFrame({name: as_times(FIRST_DAY + minutes) for name, minutes in times.items()})
    frame = frame.assign(case_id=range(len(arrival)), activity=names[kind])
    log = flowtwin.read_log(frame, flowtwin.LogOptions(arrival="arrival"))
    table = pd.DataFrame({"pool": ["desk"], "activities": ["|".join(names)], "from": ["00:00"], "servers": [3]})
    return flowtwin.study_staffing(log, flowtwin.read_roster(table, log.activities))


def test_a_quick_activity_keeps_its_own_time_among_slow_ones():
    found = plain_queue(21, 70, (40, 20, 0.5), seed=0, starts=True)
    means = pd.Series(found.service).groupby(np.array(found.activities)[found.activity]).mean()
    assert means[["A", "B", "C"]].tolist() == pytest.approx([40, 20, 0.5], rel=0.05, abs=0.2)


@pytest.mark.parametrize("seed", range(4))
def test_where_nobody_waits_the_error_of_the_service_is_that_of_its_sample_mean(seed):
    calibration = plain_queue(60, 2, (20,), seed).recovered["desk"].calibration
    errors = [np.log(each.relative_to(calibration.habits).service_factor) for each in calibration.variants]
    assert np.sqrt(np.mean(np.square(errors))) == pytest.approx(np.sqrt(1 / 3 / 288), rel=0.4)


def test_strict_priority_comes_back_as_strict():
    assert (np.diff(credit_by_acuity(NOTES))[1:] < -1e6).all()


def test_priority_that_grows_with_waiting_comes_back_with_its_minutes():
    steps = np.diff(credit_by_acuity(replace(NOTES, pace_spread=0.12, discipline="accumulating")))
    assert steps[1:] == pytest.approx([-45] * 3, abs=6)


def test_first_come_first_served_comes_back_with_no_credit():
    assert np.ptp(credit_by_acuity(replace(NOTES, discipline="fcfs"))[1:]) < 5


def test_a_turnaround_that_varies_is_told_from_a_fixed_one():
    fixed, varying = (queue(d) for d in (NOTES, replace(NOTES, random_turnaround=True, whole_minutes=True)))
    assert fixed.turnaround.variation < 0.5 < varying.turnaround.variation


def test_recorded_starts_are_used_as_they_are():
    true, _, roster = logs(NOTES)
    pool = flowtwin.study_staffing(true, roster).pools["physicians"]
    assert (pool.starts, pool.wait_mean) == ("recorded", pytest.approx(true_wait(NOTES)))
    assert pool.turnaround == pytest.approx(4.0, abs=0.2)
    assert not pool.contradictions


def test_a_turnaround_that_is_given_is_kept():
    _, log, roster = logs(NOTES, 42)
    given_one = replace(roster, pools=(replace(roster.pools[0], turnaround=3.0),))
    assert flowtwin.study_staffing(log, given_one).pools["physicians"].turnaround == 3.0


def test_leaving_is_an_abandoned_wait_for_the_physician():
    (patience,) = study(NOTES).patience
    assert (patience.activity, patience.left, patience.attribute.name) == (SEEN, LEFT, "acuity")


def test_patience_comes_back_although_service_cuts_most_waits_short():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"kind": rng.choice([1.0, 2.0], 40_000), "noise": rng.choice([1.0, 2.0, 3.0], 40_000)})
    limit, served = 60 * table["kind"].to_numpy() * rng.weibull(2, len(table)), rng.exponential(50, len(table))
    patience = learn_patience("a", "b", np.minimum(limit, served), limit < served, table, learn_attributes(table))
    medians = patience.draw(pd.DataFrame({"kind": [1.0, 2.0]}), np.full(2, 0.5))
    assert medians == pytest.approx(np.array([60, 120]) * np.sqrt(np.log(2)), rel=0.06)


def with_week(change):
    _, log, roster = logs(NOTES)
    return flowtwin.study_staffing(
        log, replace(roster, pools=(replace(roster.pools[0], week=change(roster.pools[0].week)),))
    )


@pytest.mark.parametrize(
    ("change", "when", "problem"),
    [
        (lambda week: week * (MINUTES % DAY >= 4 * HOUR), "00:00-0", "more was done"),
        (lambda week: week * (MINUTES // DAY != 5), "Saturday", "more was done"),
        (lambda week: week + 3 * (MINUTES % DAY >= 18 * HOUR), "18:00-24:00", "waited while"),
    ],
)
def test_a_roster_that_is_wrong_at_some_times_is_reported_with_them(change, when, problem):
    found = with_week(change).pools["physicians"].contradictions
    assert any(each.when.startswith(when) and problem in each.problem for each in found), found


def test_a_fit_finds_the_same_contradictions_as_an_inspection():
    _, log, roster = logs(NOTES, 42)
    (pool,) = roster.pools
    wrong = replace(roster, pools=(replace(pool, week=pool.week + 3 * (MINUTES % DAY >= 18 * HOUR)),))
    inspected = flowtwin.study_staffing(log, wrong).pools["physicians"].contradictions
    assert inspected
    assert flowtwin.study_staffing(log, wrong, attributes=()).pools["physicians"].contradictions == inspected


@pytest.mark.parametrize("change", [lambda week: week * 0 + 1, lambda week: week * 12])
def test_a_roster_that_is_wrong_throughout_is_refused(change):
    with pytest.raises(flowtwin.InputError, match=r'contradicts this roster throughout.*"physicians"'):
        with_week(change)


@pytest.mark.parametrize(("activity", "cause"), [("Arrival", "only marks the arrival"), (LEFT, "is leaving")])
def test_an_activity_that_nobody_serves_cannot_be_in_a_pool(activity, cause):
    log = logs(NOTES)[1]
    table = pd.DataFrame({"pool": ["desk"], "activities": [activity], "from": ["00:00"], "servers": [1]})
    with pytest.raises(flowtwin.InputError, match=cause):
        flowtwin.study_staffing(log, flowtwin.read_roster(table, log.activities))


@settings(max_examples=100, deadline=None)
@given(st.integers(0, 10**6), st.integers(1, 4), st.sampled_from([0.0, 1.5]))
def test_the_sweep_finds_the_true_start_times_whatever_the_order_of_service(seed, servers, turnaround):
    rng = np.random.default_rng(seed)
    ready, service = np.sort(rng.uniform(0, 60, 30)), rng.exponential(2 * servers, 30)
    free, start, waiting = np.zeros(servers), np.empty(30), list(range(30))
    while waiting:
        now = max(free.min(), ready[waiting[0]])
        step = rng.choice([each for each in waiting if ready[each] <= now])
        start[step], free[free.argmin()] = now, now + service[step] + turnaround
        waiting.remove(step)
    found, overlap = recover_starts(
        ready, start + service, turnaround, Servers((Shifts(np.zeros(1), np.array([servers])),))
    )
    np.testing.assert_allclose(np.sort(found), np.sort(start))
    assert (ready <= found).all()
    assert (found <= start + service).all()
    assert not overlap.any()
