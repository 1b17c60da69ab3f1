"""The simulation against queueing formulas."""

from dataclasses import replace
from math import factorial

import numpy as np
import pytest
from textbook import OneStep, queue_model, replicate, waits

from flowtwin.clock import DAY, HOUR, WEEK, minute_of_week
from flowtwin.engine.queue_rule import Hurry
from flowtwin.errors import SimulationError
from flowtwin.logs.kpis import kpis
from flowtwin.simulation.demand import FIRST_DAY
from flowtwin.simulation.scorecard import Scorecard
from flowtwin.simulation.summary import summarise
from flowtwin.staffing.queues import Turnaround
from flowtwin.staffing.roster import PoolRoster
from flowtwin.staffing.time_off import RotaWithTimeOff, TimeOffDraws
from flowtwin.studies.warnings import overload


def mean_wait(results, of=None):
    logs = [result.log for result in results]
    return np.nanmean(np.concatenate([waits(log)[log.attributes["class"] == of] if of else waits(log) for log in logs]))


def erlang_c(servers, load):
    tail = load**servers / factorial(servers) * servers / (servers - load)
    return tail / (sum(load**k / factorial(k) for k in range(servers)) + tail)


def test_three_exponential_servers_wait_as_erlang_c_predicts():
    results = replicate(queue_model(12, OneStep(10), 3))
    assert mean_wait(results) == pytest.approx(erlang_c(3, 2.0) * 10 / (3 - 2), rel=0.06)
    delayed = np.mean([(waits(result.log) > 0).mean() for result in results])
    assert delayed == pytest.approx(erlang_c(3, 2.0), rel=0.03)


def test_impatient_cases_leave_as_erlang_a_predicts():
    present = np.arange(1, 200)
    ratios = (15 / 60) / (np.minimum(present, 2) / 10 + np.maximum(present - 2, 0) / 20)
    chances = np.cumprod(np.append(1, ratios))
    queue = np.maximum(np.arange(200) - 2, 0) @ chances / chances.sum()
    results = replicate(queue_model(15, OneStep(10), 2, patience=20), days=30)
    assert np.mean([kpis(r.log)["left_share"] for r in results]) == pytest.approx(queue / 20 / (15 / 60), rel=0.03)


def test_priority_that_does_not_preempt_follows_cobhams_formula():
    results = replicate(queue_model(8.4, OneStep(5), 1, credit=1e6))
    residual = 0.7 * 5
    assert mean_wait(results, "high") == pytest.approx(residual / (1 - 0.35), rel=0.05)
    assert mean_wait(results, "low") == pytest.approx(residual / (1 - 0.35) / (1 - 0.7), rel=0.08)


def test_the_census_obeys_littles_law_and_utilisation_is_the_offered_load():
    model = queue_model(12, OneStep(8), 3, Turnaround(2.0))
    figures = [summarise(result, model, Scorecard()).profile.kpis for result in replicate(model, days=20)]
    mean = {name: np.mean([each[name] for each in figures]) for name in figures[0]}
    assert mean["census_mean"] == pytest.approx(12 / 60 * mean["los_mean"], rel=0.015)
    assert mean["utilisation[staff]"] == pytest.approx(12 / 60 * (8 + 2) / 3, rel=0.015)


@pytest.mark.parametrize("variation", [0.0, 1.0])
def test_turnaround_lengthens_the_wait_as_pollaczek_and_khinchine_predict(variation):
    results = replicate(queue_model(6, OneStep(2, fixed=True), 1, Turnaround(4.0, variation)))
    assert mean_wait(results) == pytest.approx(0.1 * (6**2 + (4 * variation) ** 2) / (2 * (1 - 0.6)), rel=0.06)


def test_nobody_starts_without_staff_and_the_queue_wakes_when_they_come():
    open_hours = (np.arange(WEEK) % DAY >= 8 * HOUR) & (np.arange(WEEK) % DAY < 20 * HOUR)
    (result,) = replicate(queue_model(3, OneStep(10), 2 * open_hours), days=14, replications=1)
    minute = minute_of_week(result.log.events["start"].to_numpy())
    assert open_hours[minute].all()
    assert (result.log.events["start"] % DAY == 8 * HOUR).sum() >= 2 * 14
    assert (~open_hours[minute_of_week(result.log.done)]).any(), "staff finish their step after the shift"


def test_staff_who_hurry_save_at_most_their_share():
    (result,) = replicate(queue_model(6, OneStep(10, fixed=True), 1, hurry=Hurry(0.25, 2.0)), days=14, replications=1)
    service = result.log.done - result.log.events["start"].to_numpy()
    assert set(service.round(4)) == {10.0, 8.75, 7.5}


TIME_OFF = TimeOffDraws(*np.random.default_rng(0).random((2, 4096)))


@pytest.mark.parametrize("servers", [1, 3, 30])
def test_breaks_take_their_share_of_each_servers_time(servers):
    rota = RotaWithTimeOff(PoolRoster("", (), np.full(WEEK, servers)), 0.0, 0.1, TIME_OFF)
    period = FIRST_DAY + np.array([0.0, 100 * DAY])
    assert rota.shifts(*period).mean_between(period) == pytest.approx(0.9 * servers, rel=0.015)


def test_a_pool_is_one_short_on_its_share_of_shifts_but_never_loses_its_last_server():
    week = 1 + 2 * (np.arange(WEEK) % DAY >= 8 * HOUR)
    rota = RotaWithTimeOff(PoolRoster("", (), week), 0.25, 0.0, TIME_OFF)
    shifts = rota.shifts(FIRST_DAY, FIRST_DAY + 1000 * DAY)
    night, day = (shifts.at(FIRST_DAY + hour * HOUR + DAY * np.arange(1000)) for hour in (4, 12))
    assert set(night) == {1}
    assert day.mean() == pytest.approx(2.75, abs=0.04)


def test_a_pool_that_is_always_one_short_waits_as_the_smaller_pool_does():
    smaller, model = (queue_model(9, OneStep(10), servers) for servers in (2, 3))
    short = replace(model, staffing=replace(model.staffing, queues=(replace(model.queues[0], absence=1.0),)))
    assert mean_wait(replicate(short, 7, 1)) == pytest.approx(mean_wait(replicate(smaller, 7, 1)))


def test_a_shared_pace_links_nearby_steps_and_keeps_their_distribution():
    logs = [result.log for result in replicate(queue_model(6, OneStep(10), 50, pace=0.3), days=45)]
    service = np.concatenate([log.done - log.ready for log in logs])
    assert (service.mean(), np.median(service)) == pytest.approx((10, 10 * np.log(2)), rel=0.06)
    assert 0.2 < np.corrcoef(service[1:], service[:-1])[0, 1] < 0.3


@pytest.mark.parametrize(("per_hour", "overloaded"), [(5.1, False), (6.3, True)])
def test_a_queue_is_called_overloaded_only_when_it_cannot_keep_up(per_hour, overloaded):
    model = queue_model(per_hour, OneStep(10), 1)
    summaries = [summarise(result, model, Scorecard()) for result in replicate(model, days=28, replications=4)]
    assert bool(overload(summaries)) is overloaded


def test_a_queue_that_explodes_is_stopped_and_reported():
    model = queue_model(60, OneStep(10), 1)
    (result,) = replicate(model, days=300, replications=1)
    assert len(result.everyone.cases) < 1000
    assert "were stopped" in overload([summarise(result, model, Scorecard())])[""]


def test_a_case_that_never_ends_stops_the_simulation():
    with pytest.raises(SimulationError, match="had not ended after 1,000 steps"):
        replicate(queue_model(1, OneStep(0.01, again=True), 5), days=2, replications=1)


def test_the_warm_up_is_not_scored_and_every_scored_case_runs_to_its_end():
    (result,) = replicate(queue_model(5.8, OneStep(10), 1), days=5, replications=1)
    period = result.replication.demand.period
    assert result.everyone.arrival[0] < period.scored_from <= result.log.arrival[0]
    assert result.log.whole.all()
    came = result.replication.patients(queue_model(5.8, OneStep(10), 1)).wall
    assert len(result.log.cases) == ((came >= period.scored_from) & (came < period.scored_until)).sum()
