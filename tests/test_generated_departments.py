"""The true simulation behind `benchmarks/generate.py`, against queueing formulas."""

import sys
from dataclasses import replace
from math import factorial
from pathlib import Path

import numpy as np
import pytest

sys.path.append(str(Path(__file__).parents[1] / "benchmarks"))

from generated import department as d
from generated.draws import AGE_EFFECT, draw_arrivals, unit_times
from generated.parameters import ODD_SHAPES, draw_department
from generated.replication import Replication
from generated.scenarios import Scenario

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
