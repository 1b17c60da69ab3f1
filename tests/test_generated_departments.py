"""The true simulation behind `benchmarks/generate.py`, against queueing formulas."""

import sys
import tomllib
from dataclasses import replace
from math import factorial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

sys.path.append(str(Path(__file__).parents[1] / "benchmarks"))

from generated import department as d
from generated.beds import draw_bed_department
from generated.draws import AGE_EFFECT, draw_arrivals, unit_times
from generated.folder import write_department
from generated.parameters import ODD_SHAPES, draw_department
from generated.plans import Plan
from generated.questions import waiting_at
from generated.replication import Replication
from generated.scenarios import EVERY_DAY, FAST_TRACK_CLOSED, FAST_TRACK_OPENED, Practitioner, Rule, Scenario
from generated.truth import slower_physicians

DAYS = 1000
RATE = 0.1  # arrivals a minute
SHARES = (0.0, 0.5, 0.0, 0.5, 0.0)


def exponential(mean_minutes):
    return d.Duration(mean_minutes, variation=1.0, shape="gamma")


def one_queue(servers, service, patience=None, **habits):
    """Poisson arrivals who go straight to the physicians, and need nothing else."""
    department = draw_department(0)
    never = (0.0,) * d.ACUITIES
    department = replace(
        department,
        demand=d.Demand(RATE * d.DAY, (1.0,) * 24, (1.0,) * 7, 0.0, 0.0, SHARES, mean_age=40),
        routes=d.Routes(never, never, never, 0.0, 0.0),
        durations=department.durations | {"Physician Assessment": service},
        pools=(d.Pool((1,) * 24), d.Pool((servers,) * 24, **habits)),
        patience=None,
    )
    rng = np.random.default_rng(0)
    replication = Replication.draw(rng, department, draw_arrivals(rng, department.demand, DAYS))
    work = replication.work
    work.minutes[:, d.TRIAGE] = np.nan
    work.minutes[:, d.ASSESSMENT] /= np.exp(AGE_EFFECT * (replication.arrivals.age - department.demand.mean_age))
    if patience:
        work.patience[:] = rng.exponential(patience, len(work.patience))
    return replication


def waits(run):
    return run.patients.wait[:, d.ASSESSMENT]


def erlang_c_wait(servers, service_minutes):
    offered = RATE * service_minutes
    all_busy = offered**servers / factorial(servers) / (1 - offered / servers)
    some_free = sum(offered**busy / factorial(busy) for busy in range(servers))
    return all_busy / (all_busy + some_free) * service_minutes / (servers - offered)


def test_exponential_servers_wait_as_erlang_c_predicts_with_and_without_one_more():
    replication = one_queue(3, exponential(20))
    one_more = Scenario("one more", extra_physicians=1)
    assert waits(replication.run()).mean() == pytest.approx(erlang_c_wait(3, 20), rel=0.06)
    assert waits(replication.run(one_more)).mean() == pytest.approx(erlang_c_wait(4, 20), rel=0.06)


def test_a_pool_that_is_always_one_short_waits_as_a_smaller_one():
    run = one_queue(4, exponential(20), absence_chance=1.0).run()
    assert waits(run).mean() == pytest.approx(erlang_c_wait(3, 20), rel=0.06)


def test_strict_acuity_with_a_turnaround_waits_as_cobham_predicts():
    run = one_queue(1, exponential(4), discipline="strict acuity", turnaround_minutes=2.0).run()
    residual_minutes = RATE * (4**2 + 6**2) / 2
    load = RATE * 6
    urgent_wait = residual_minutes / (1 - load / 2)
    is_urgent = run.patients.acuity == 2
    assert waits(run)[is_urgent].mean() == pytest.approx(urgent_wait, rel=0.04)
    assert waits(run)[~is_urgent].mean() == pytest.approx(urgent_wait / (1 - load), rel=0.04)


def test_patients_leave_as_erlang_a_predicts():
    run = one_queue(2, exponential(20), patience=30).run()
    present = np.arange(1, 100)
    queue = (present - 2).clip(min=0)
    weights = np.cumprod(RATE / ((present - queue) / 20 + queue / 30))
    mean_queue = weights @ queue / (1 + weights.sum())
    assert np.isfinite(run.patients.left).mean() == pytest.approx(mean_queue / 30 / RATE, rel=0.03)


@pytest.mark.parametrize("shape", ODD_SHAPES)
def test_an_odd_shape_keeps_the_mean(shape):
    times = unit_times(np.random.default_rng(0), d.Duration(1.0, 0.6, shape), 200_000)
    assert times.mean() == pytest.approx(1, rel=0.01)


def with_beds(count, stay, physicians=10, days=100, shares=SHARES, cleaning=0.0, beds=None, **changes):
    """Poisson arrivals who walk to a bed in no time, and stay for one consultation. `beds` are fields of `Beds`."""
    never = (0.0,) * d.ACUITIES
    department = draw_department(0)
    instant = d.Duration(0.0, variation=0.5)
    durations = {"Triage": instant, "Bed Assigned": instant, "Physician Assessment": stay, "Discharged": instant}
    department = replace(
        department,
        demand=d.Demand(RATE * d.DAY, (1.0,) * 24, (1.0,) * 7, 0.0, 0.0, shares, mean_age=40),
        routes=d.Routes(never, never, never, 0.0, 0.0),
        durations=department.durations | durations,
        release_minutes={},
        pools=(d.Pool((1,) * 24), d.Pool((physicians,) * 24)),
        patience=None,
        beds=d.Beds(d.Pool((count,) * 24, turnaround_minutes=cleaning), **beds or {}),
    )
    department = replace(department, **changes)
    rng = np.random.default_rng(0)
    replication = Replication.draw(rng, department, draw_arrivals(rng, department.demand, days))
    replication.work.minutes[:, d.ASSESSMENT] /= np.exp(AGE_EFFECT * (replication.arrivals.age - 40))
    return replication


def bed_waits(run):
    return run.patients.wait[:, d.ROOMING]


def present_at(moments, starts, ends):
    """How many of the spells cover each moment. Those that are NaN never began."""
    began = ~np.isnan(starts)
    return np.sort(starts[began]).searchsorted(moments, "right") - np.sort(ends[began]).searchsorted(moments, "right")


def beds_in_use(run, cleaning=0.0):
    """Just after each patient took one."""
    taken = run.patients.started[:, d.ROOMING]
    return present_at(taken, taken, run.departure + cleaning)


def test_beds_alone_wait_as_erlang_c_predicts_with_and_without_one_more():
    replication = with_beds(3, exponential(20), days=DAYS)
    one_more = Scenario("one more", extra_beds=1)
    assert bed_waits(replication.run()).mean() == pytest.approx(erlang_c_wait(3, 20), rel=0.06)
    assert bed_waits(replication.run(one_more)).mean() == pytest.approx(erlang_c_wait(4, 20), rel=0.06)


def test_one_bed_that_is_cleaned_waits_as_pollaczek_and_khinchine_predict():
    run = with_beds(1, exponential(4), days=300, cleaning=2.0).run()
    assert bed_waits(run).mean() == pytest.approx(RATE * (4**2 + 6**2) / 2 / (1 - RATE * 6), rel=0.05)


@pytest.mark.parametrize("leave_from_bed", [False, True])
def test_beds_are_never_overfull_and_never_empty_while_someone_waits(leave_from_bed):
    beds = {"leave_from_bed": leave_from_bed}
    run = with_beds(5, exponential(18), physicians=2, cleaning=10.0, beds=beds, patience=exponential(40)).run()
    in_use = beds_in_use(run, cleaning=10.0)
    assert in_use.max() == 5
    assert set(in_use[bed_waits(run) > 0]) == {5}
    has_left = np.isfinite(run.patients.left)
    assert has_left.any()
    assert np.isfinite(bed_waits(run)[has_left]).any() == leave_from_bed


def test_only_resuscitation_passes_the_count_and_it_never_waits():
    run = with_beds(3, exponential(22), shares=(0.1, 0.4, 0.0, 0.5, 0.0), beds={"resuscitation": True}).run()
    is_critical = run.patients.acuity == 1
    assert bed_waits(run)[is_critical].max() == 0
    assert beds_in_use(run)[is_critical].max() > 3
    assert beds_in_use(run)[~is_critical].max() == 3


def test_the_corridor_takes_only_those_who_have_waited_long():
    run = with_beds(3, exponential(28), beds={"corridor": d.Corridor(2, after_minutes=30.0)}).run()
    is_in_corridor = run.patients.bed["team"] != run.patients.bed["team"][0]
    assert beds_in_use(run).max() == 5
    assert bed_waits(run)[is_in_corridor].min() == pytest.approx(30)


def test_the_corridor_opens_only_when_the_queue_is_long():
    run = with_beds(3, exponential(28), beds={"corridor": d.Corridor(2, least_waiting=6)}).run()
    taken = run.patients.started[:, d.ROOMING]
    is_in_corridor = run.patients.bed["team"] != run.patients.bed["team"][0]
    still_waiting = present_at(taken[is_in_corridor], run.patients.arrival, taken)
    assert still_waiting.min() == 5


@pytest.mark.parametrize(("parallel", "combined"), [(True, np.maximum), (False, np.add)])
def test_tests_take_the_longer_of_the_two_side_by_side_and_else_their_sum(parallel, combined):
    always = (1.0,) * d.ACUITIES
    routes = d.Routes(always, always, (0.0,) * d.ACUITIES, 0.0, 0.0)
    run = with_beds(30, exponential(5), days=5, routes=routes, parallel_tests=parallel).run()
    minutes = run.patients.minutes
    assert run.departure - run.seen == pytest.approx(combined(minutes[:, d.LAB], minutes[:, d.IMAGING]))


def test_boarding_takes_the_wards_working_time_and_a_factor_is_on_what_passes():
    never = (0.0,) * d.ACUITIES
    routes = d.Routes(never, never, (1.0,) * d.ACUITIES, 0.0, 0.0)
    afternoons = d.Wards((0.0,) * 12 + (2.0,) * 12, daily_spread=0.0, daily_persistence=0.0)
    replication = with_beds(150, exponential(5), days=5, routes=routes, wards=afternoons)
    run = replication.run()
    halved = replication.run(Scenario("half", boarding_factor=0.5))

    def worked(time):
        return time // d.DAY * d.DAY + 2 * (time % d.DAY - d.DAY / 2).clip(min=0)

    assert (run.departure % d.DAY).min() >= d.DAY / 2
    assert worked(run.departure) - worked(run.seen) == pytest.approx(run.patients.minutes[:, d.ADMISSION])
    assert halved.departure - halved.seen == pytest.approx((run.departure - run.seen) / 2)


def test_reserved_servers_never_take_other_cases():
    run = with_beds(4, exponential(15), physicians=2).run(FAST_TRACK_OPENED)
    is_urgent = run.patients.acuity == 2
    for step, ordinary, reserved in [(d.ROOMING, 4, 3), (d.ASSESSMENT, 2, 1)]:
        started = run.patients.started[:, step]
        assert present_at(started, started, run.departure).max() == ordinary + reserved
        assert present_at(started, started[is_urgent], run.departure[is_urgent]).max() == ordinary


def test_minor_cases_try_the_fast_track_first_until_it_is_closed():
    fast_track = d.FastTrack(beds=20, opening_hour=0, closing_hour=24)
    replication = with_beds(1, exponential(4), days=DAYS, fast_track=fast_track)
    run = replication.run()
    is_urgent = run.patients.acuity == 2
    assert bed_waits(run)[~is_urgent].max() == 0
    assert bed_waits(run)[is_urgent].mean() == pytest.approx(4 * 0.2 / (1 - 0.2), rel=0.05)  # M/M/1, on their own
    assert bed_waits(replication.run(FAST_TRACK_CLOSED)).mean() == pytest.approx(erlang_c_wait(1, 4), rel=0.05)


@pytest.mark.parametrize("first", [True, False])
def test_no_new_patient_is_seen_while_a_reassessment_waits_if_those_go_first(first):
    never = (0.0,) * d.ACUITIES
    routes = d.Routes((1.0,) * d.ACUITIES, never, never, 1.0, 0.0)
    patients = with_beds(60, exponential(15), 4, days=10, routes=routes, reassessments_first=first).run().patients
    waiting = present_at(
        patients.started[:, d.ASSESSMENT], patients.done[:, d.LAB], patients.started[:, d.REASSESSMENT]
    )
    assert (waiting.max() == 0) == first


@pytest.mark.parametrize("stamped", [True, False])
@pytest.mark.parametrize("row_per_visit", [True, False])
def test_the_roster_and_the_scenarios_name_only_what_the_log_has(tmp_path, monkeypatch, row_per_visit, stamped):
    monkeypatch.setattr("generated.truth.STUDY_DAYS", 2)
    monkeypatch.setattr("generated.truth.HOLDOUT_REPLAYS", 2)
    monkeypatch.setattr("generated.truth.HOLDOUT_REPLAY_MONTHS", 0)
    department = slower_physicians(draw_bed_department(0), 0.5)
    track = d.FastTrack(beds=2, opening_hour=9, closing_hour=21)
    department = replace(department, row_per_visit=row_per_visit, rooming_is_stamped=stamped, fast_track=track)
    write_department(department, tmp_path, replications=2)

    log = pd.read_csv(tmp_path / "log.csv.gz")
    names = {*log.columns, *log["disposition"]} if row_per_visit else set(log["activity"])
    roster = pd.read_csv(tmp_path / "roster.csv")
    assert bool(names & {"roomed", "Bed Assigned"}) == stamped
    assert set(pd.concat([roster["activities"], roster["held_until"].dropna()]).str.split("|").explode()) <= names
    for path in (tmp_path / "scenarios").iterdir():
        scenario = tomllib.loads(path.read_text())
        assert {change["activity"] for change in scenario.get("durations", [])} <= names
        assert {change["pool"] for change in scenario.get("capacity", [])} <= set(roster["pool"])


def test_a_rule_for_one_waiting_equals_permanent_servers():
    replication = with_beds(3, exponential(30), physicians=3, days=20, patience=exponential(40))
    ruled = replication.run(Scenario("rule", rule=Rule(d.BEDS, change=2, waiting=1)))
    permanent = replication.run(Scenario("two more", extra_beds=2))
    assert np.array_equal(ruled.departure, permanent.departure)


def test_a_rule_with_no_stay_waits_as_its_birth_and_death_chain_predicts():
    """With ample further beds, the third to wait sends the first into one. Nobody else starts while one is busy."""
    run = with_beds(1, exponential(15), 30, days=300).run(Scenario("rule", rule=Rule(d.BEDS, change=30, waiting=3)))
    states = [(0, 0)] + [(busy, queue) for busy in range(1, 15) for queue in range(3)]
    rates = np.zeros((len(states), len(states)))
    for index, (busy, queue) in enumerate(states[:-1]):
        arrived = (busy + 1, queue) if busy == 0 or queue == 2 else (busy, queue + 1)
        rates[index, states.index(arrived)] = RATE
    for index, (busy, queue) in enumerate(states[1:], 1):
        departed = (1, queue - 1) if busy == 1 and queue else (busy - 1, queue)
        rates[index, states.index(departed)] = busy / 15
    balance = np.vstack([(rates - np.diag(rates.sum(axis=1))).T, np.ones(len(states))])
    shares = np.linalg.lstsq(balance, np.eye(len(balance))[-1])[0]
    assert bed_waits(run).mean() == pytest.approx(shares @ np.array(states)[:, 1] / RATE, rel=0.03)


def test_a_called_physician_works_only_from_the_delay_until_the_stay_is_over_and_the_queue_is_short():
    rule = Rule(d.PHYSICIANS, change=1, waiting=4, delay_minutes=30, stay_minutes=120)
    run = with_beds(100, exponential(11), physicians=1, days=10).run(Scenario("call", rule=rule))
    ready = run.patients.arrival
    started = run.patients.started[:, d.ASSESSMENT]
    changes = np.sort(np.concatenate([ready, started]))
    is_long = waiting_at(run, d.PHYSICIANS, changes) >= rule.waiting
    stays = []
    leaves = 0.0
    while (calls := changes[is_long & (changes > leaves)]).size:
        comes = calls[0] + rule.delay_minutes
        over = comes + rule.stay_minutes
        last = changes.searchsorted(over) - 1
        leaves = max(over, changes[last:][~is_long[last:]][0])
        stays.append((comes, leaves + 1e-9))
    on_duty = 1 + present_at(started, *np.array(stays).T)
    busy = present_at(started, started, run.departure)
    assert run.calls == len(stays) > 10
    assert (busy <= on_duty).all()
    assert busy[started > ready].sum() >= 0.99 * on_duty[started > ready].sum()  # Two can start at once on coming.


def test_a_practitioner_is_asked_first_for_minor_cases_in_their_hours_and_takes_longer():
    practitioner = Practitioner(time_factor=1.3, hours=range(10, 22))
    patients = with_beds(30, exponential(2), days=20).run(Scenario("one", practitioner=practitioner)).patients
    started = patients.started[:, d.ASSESSMENT]
    is_theirs = np.isclose(patients.service[:, d.ASSESSMENT], 1.3 * patients.minutes[:, d.ASSESSMENT])
    is_eligible = (patients.acuity == 4) & np.isin(started // d.HOUR % 24, practitioner.hours)
    busy = present_at(started, started[is_theirs], patients.done[is_theirs, d.ASSESSMENT])
    assert is_eligible[is_theirs].all()
    assert set(busy[is_eligible]) == {1}


def test_physicians_with_no_other_work_who_help_at_triage_are_as_good_as_nurses():
    replication = with_beds(100, exponential(0), physicians=2, days=20)
    replication.work.minutes[:, d.TRIAGE] = np.random.default_rng(0).exponential(20, len(replication.arrivals.time))
    helped = replication.run(Scenario("help", triage_help_factor=1.0))
    three_nurses = replication.run(Scenario("nurses", extra_nurses=2))
    assert helped.patients.wait[:, d.TRIAGE] == pytest.approx(three_nurses.patients.wait[:, d.TRIAGE])


def test_a_physician_triages_faster_but_only_when_no_nurse_is_free_and_no_own_patient_waits():
    replication = with_beds(100, exponential(5), physicians=1, days=20)
    replication.work.minutes[:, d.TRIAGE] = 8.0
    replication.work.minutes[:, d.ROOMING] = 0.7  # so that nobody reaches the physician just as they fall free
    run = replication.run(Scenario("help", triage_help_factor=0.8))
    started = run.patients.started[:, d.TRIAGE]
    is_helped = np.isclose(run.patients.service[:, d.TRIAGE], 6.4)
    assert set(present_at(started[is_helped], started[~is_helped], started[~is_helped] + 8)) == {1}
    assert waiting_at(run, d.PHYSICIANS, started[is_helped]).max() == 0


def test_a_change_from_a_day_on_leaves_all_before_it_as_it_was():
    physicians = d.Pool((3,) * 24, absence_chance=0.3, pace_spread=0.2, break_minutes=30.0)
    replication = with_beds(30, exponential(18), days=10, pools=(d.Pool((1,) * 24), physicians))
    before = replication.run().patients.started[:, d.ASSESSMENT]
    after = replication.run(Scenario("more", extra_physicians=1, days=EVERY_DAY[5:])).patients.started[:, d.ASSESSMENT]
    assert 5 <= after[before != after].min() / d.DAY < 5.5


def test_a_plans_shifts_run_past_midnight_and_cost_their_hours():
    plan = Plan(beds=10, shift_starts=(4, 12, 20, 22))
    assert plan.physicians_by_hour == (2,) * 6 + (1,) * 16 + (2,) * 2
    assert plan.cost_a_week == 7 * (24 * 10 * 20 + 8 * 4 * 150)
