"""A twin that matches whole visits can still have the wrong bottleneck, and must say so."""

from dataclasses import replace

import numpy as np
import pytest
from conftest import OPTIONS

import flowtwin
from flowtwin.demo.department import SEEN, TRUTH_COLUMNS, Department
from flowtwin.twin.free_run import run_free
from flowtwin.twin.mismatches import CROWD, ROSTER, pool_mismatches, step_mismatches
from flowtwin.twin.training_data import prepare
from flowtwin.twin.verdict import verdict

ALONE = flowtwin.Workers(1)
MORE = flowtwin.Scenario("more", arrivals=[{"factor": 1.1}])


def test_a_twin_with_the_true_roster_names_no_step(twin):
    assert not twin.validation.mismatches


def test_a_bottleneck_that_is_neither_rostered_nor_found_is_named_and_its_interval_holds_it(tmp_path, monkeypatch):
    monkeypatch.setattr("flowtwin.staffing.recovery.inferred_pools", lambda *_: ())
    department = Department(patience_minutes=(np.inf,) * 5)
    options = replace(OPTIONS, left=())
    usual, busier = (
        flowtwin.read_log(department.simulate(56, 4, scenario).drop(columns=TRUTH_COLUMNS), options)
        for scenario in (None, MORE)
    )
    roster = department.roster().query("pool != 'physicians'")
    flowtwin.fit(usual, roster, flowtwin.LSTM(rounds=3), workers=ALONE).save(tmp_path)
    twin = flowtwin.Twin.load(tmp_path)
    assert (SEEN, CROWD) in [(each.step, each.aspect) for each in twin.validation.mismatches]
    assert verdict(twin.validation).level == "poor"
    assert "what busy spells do" in verdict(twin.validation).headline

    true = flowtwin.kpis(busier)["tpia_mean"] - flowtwin.kpis(usual)["tpia_mean"]
    results = flowtwin.run(twin, [MORE], days=14, replications=4, workers=ALONE).results
    change = results.query("scenario == 'more' and kpi == 'tpia_mean'").iloc[0]
    assert change["change"] < true / 4 < true < change["change_high"]


def test_a_contradicted_roster_lowers_the_verdict_and_widens_the_pools_error(twin, department_log, department_roster):
    too_many = department_roster.copy()
    too_many.loc[len(too_many)] = ["physicians", f"{SEEN}|Reassessment", "18:00", 8]
    wrong = flowtwin.fit(department_log, too_many, flowtwin.LSTM(rounds=1), workers=ALONE)
    assert ("physicians", ROSTER) in [(each.step, each.aspect) for each in wrong.validation.mismatches]
    assert verdict(wrong.validation).level != "close"
    seen = twin.current.activities.index(SEEN)
    assert twin.current.variants[0].minutes[seen] < 1.03 < 1.05 < wrong.current.variants[0].minutes[seen]


def test_a_pool_whose_wait_is_twice_the_recovered_one_is_named(twin, department_log):
    data = prepare(department_log, department_log.whole, None, twin.current.encoder)
    habits = twin.current.variants[0].pools["physicians"]
    slower = twin.current.with_habits({"physicians": replace(habits, service_factor=1.25)})
    sums = run_free(slower, data, 0, ALONE).steps
    (found,) = pool_mismatches(slower, sums, twin.record.pools)
    assert (found.step, found.observed) == ("physicians", pytest.approx(twin.record.pools["physicians"].wait_mean))
    assert found.simulated > 2 * found.observed
    assert SEEN in [each.step for each in step_mismatches(slower, sums)]
