from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flowtwin.clock import DAY, FIRST_MONDAY, HOUR, WEEK, minute_of_week
from flowtwin.engine.queue_rule import Hurry
from flowtwin.scenarios import BASELINE, Scenario
from flowtwin.simulation.demand import Generated
from flowtwin.simulation.replication import Replication
from flowtwin.simulation.simulate import simulate
from flowtwin.state.census import Workload
from flowtwin.state.features import CLOCK_NAMES, Encoder
from flowtwin.state.occupancy import mean_present
from flowtwin.state.steps import encode, learn_encoder
from flowtwin.state.timetable import Timetable, opening_hours


class Recorder:
    """Passes a policy's work through, and keeps what it was shown."""

    def __init__(self, policy):
        self.policy, self.levels, self.memory_size = policy, policy.levels, policy.memory_size
        self.case_of, self.shown = {}, []

    def predict(self, observation, memory):
        start_step = len(self.policy.arrays()["scale.unit"]) - 1
        for activity, slot, features in zip(observation.activity, observation.slot, observation.features, strict=True):
            if activity == start_step:
                self.case_of[slot] = len(self.shown)
                self.shown.append([])
            self.shown[self.case_of[slot]].append(features)
        return self.policy.predict(observation, memory)


def shown_and_log(twin, scenario=BASELINE, **of_queues):
    recorder, model = Recorder(twin.current.policy), twin.current
    if staffing := model.staffing:  # Hurry and giving up would keep the log from showing what was fed.
        queues = tuple(replace(queue, hurry=Hurry(), **of_queues) for queue in staffing.queues)
        model = replace(model, staffing=replace(staffing, queues=queues, patience=()))
    model = replace(model, corrections=replace(model.corrections, inflow_response=None))  # So would this.
    replication = Replication(twin.conditions(scenario), Generated(4, 0, 0), 0, 0)
    (result,) = simulate(replace(model, policy=recorder), [replication])
    return np.array([row for case in recorder.shown for row in case]), result.log


def minutes_of_work(log):
    return log.done - log.events["start"].fillna(dict(enumerate(log.ready))).to_numpy()


@pytest.fixture(scope="module")
def encoder(department_log):
    return learn_encoder(department_log, department_log.whole, department_log.done - department_log.ready, crowd=True)


def test_features_in_a_simulation_equal_those_recomputed_from_its_log(unrostered_twin):
    shown, log = shown_and_log(unrostered_twin)
    recomputed = encode(log, unrostered_twin.current.encoder, log.done - log.ready)
    assert "workload after Triage" in recomputed.feature_names
    np.testing.assert_allclose(shown, recomputed.features, atol=1e-4)


def test_with_a_roster_the_policy_sees_service_times_and_no_wait_or_crowd(twin):
    shown, log = shown_and_log(twin)
    steps = encode(log, twin.current.encoder, minutes_of_work(log))
    assert not any("census" in name or "elapsed" in name for name in steps.feature_names)
    timeless = ~np.isin(steps.feature_names, CLOCK_NAMES)
    np.testing.assert_allclose(shown[:, timeless], steps.features[:, timeless], atol=1e-4)


def test_with_a_roster_the_policy_sees_the_hour_that_the_usual_waits_lead_to(twin):
    shown, log = shown_and_log(twin, usual_wait=45.0)
    minutes = minutes_of_work(log)
    spent = log.events.assign(spent=minutes + 45.0 * log.is_any(twin.current.pooled_activities)).groupby("case")[
        "spent"
    ]
    planned = replace(log, events=log.events.assign(done=log.arrival[log.case] + spent.cumsum(), start=np.nan))
    np.testing.assert_allclose(shown, encode(planned, twin.current.encoder, minutes).features, atol=1e-4)


def test_a_faster_lab_changes_the_clock_but_not_what_the_policy_is_fed(twin):
    faster = Scenario(name="lab", durations=[{"activity": "Lab Result", "factor": 0.25}])
    shown, log = shown_and_log(twin, faster)
    assert minutes_of_work(log)[log.is_any(("Lab Result",))].mean() == pytest.approx(55 / 4, rel=0.2)
    np.testing.assert_array_equal(shown, shown_and_log(twin)[0])


@pytest.mark.parametrize("share", [0.1, 0.37, 0.8])
def test_features_do_not_change_when_later_events_are_removed(department_log, encoder, share):
    log = department_log
    cut = log.until(np.quantile(log.done, share))
    whole, earlier = encode(log, encoder, log.done - log.ready), encode(cut, encoder, cut.done - cut.ready)
    position = np.arange(len(earlier)) - np.repeat(earlier.bounds[:-1], earlier.lengths)
    assert not cut.whole.all()
    np.testing.assert_allclose(earlier.features, whole.features[whole.bounds[earlier.case] + position], atol=1e-5)


def test_census_and_workload_equal_a_count_of_the_cases_one_by_one(department_log, encoder):
    log, workload = department_log, encoder.workload
    steps = encode(log, Encoder.unscaled(encoder.activities, encoder.attributes, workload), log.done - log.ready)
    triage, names = log.activities.index("Triage"), steps.feature_names
    for row in range(50, len(steps), 997):
        now = steps.wall[row]
        waiting = (np.roll(log.activity, 1) == triage) & (log.ready < now) & (log.done >= now)
        ages = now - log.ready[waiting]
        expected = {
            "census": ((log.arrival < now) & (log.departure >= now)).sum(),
            "census after Triage": waiting.sum(),
            "workload after Triage": (np.exp(-np.outer(ages, workload.rates)) @ workload.weights[triage]).sum(),
        }
        for name, value in expected.items():
            assert np.expm1(steps.features[row, names.index(name)]) == pytest.approx(value, rel=1e-4, abs=1e-4)


@pytest.mark.parametrize(("gaps", "left_after_20"), [("exponential", 1.0), ("uniform", 2 / 3)])
def test_residual_workload_is_the_mean_time_left(gaps, left_after_20):
    rng = np.random.default_rng(0)
    drawn = rng.exponential(30, 50_000) if gaps == "exponential" else rng.uniform(0, 60, 50_000)
    workload = Workload.learn(np.zeros(len(drawn), dtype=int), drawn, 1)
    assert np.exp(-20 * workload.rates) @ workload.weights[0] == pytest.approx(left_after_20, abs=0.06)


def test_crowd_features_stay_within_what_training_saw(department_log, encoder):
    log = department_log
    usual = encode(log, encoder, log.done - log.ready).features
    first = log.arrival[log.case]
    packed = replace(
        log,
        events=log.events.assign(done=log.done - first + first / 20),
        cases=log.cases.assign(arrival=log.arrival / 20),
    )
    column = encoder.names.index("census")
    assert encode(packed, encoder, log.done - log.ready).features[:, column].max() == usual[:, column].max()


def test_the_mean_present_is_the_exact_time_average():
    assert mean_present(np.array([0.0, 10, 20]), np.array([-5.0, 5, 12]), np.array([2.0, 30, 13])).tolist() == [
        0.7,
        1.1,
    ]


@pytest.fixture(scope="module")
def office():
    wall = FIRST_MONDAY + np.random.default_rng(0).uniform(0, 20 * WEEK, 100_000)
    minute = minute_of_week(wall)
    return opening_hours(wall[(minute < 5 * DAY) & (minute % DAY >= 9 * HOUR) & (minute % DAY < 17 * HOUR)])


def test_an_hour_of_work_begun_late_on_friday_ends_on_monday_morning(office):
    friday = FIRST_MONDAY + 4 * DAY + 16.5 * HOUR
    assert friday + office.after(friday, 60) == pytest.approx(FIRST_MONDAY + WEEK + 9.5 * HOUR, abs=10)


@settings(max_examples=50, deadline=None)
@given(st.floats(2e7, 3e7), st.floats(0, 1e4))
def test_open_minutes_and_clock_minutes_convert_back_and_forth(office, start, minutes):
    assert office.between(np.array(start), np.array(start + office.after(start, minutes))) == pytest.approx(
        minutes, abs=1e-4
    )


def test_a_department_that_never_closes_has_no_opening_hours_and_no_rounds(department_log):
    assert Timetable.learn(department_log, department_log.done > 0) == Timetable()
