import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from conftest import OPTIONS
from distributed import Client, LocalCluster
from matplotlib.figure import Figure

import flowtwin
from flowtwin.demo.department import Department
from flowtwin.report import plot_sweep, write_report
from flowtwin.studies.intervals import interval, value_interval

ALONE = flowtwin.Workers(1)
SHORT = {"days": 7, "warm_up_days": 1, "replications": 4}
EXTRA = flowtwin.Scenario("extra", capacity=[{"pool": "physicians", "change": 1, "hours": "12:00-20:00"}])
FLU = flowtwin.Scenario("flu", arrivals=[{"factor": 1.2}])


@pytest.fixture(scope="module")
def study(twin):
    return flowtwin.run(twin, [EXTRA, FLU], workers=ALONE, **SHORT)


def assert_same(one, other):
    pd.testing.assert_frame_equal(one.results, other.results, check_exact=True)
    assert one.events == other.events


def test_effects_come_close_to_those_in_the_true_department(twin):
    results = flowtwin.run(twin, [EXTRA, FLU], replications=6, workers=ALONE).results.set_index(["scenario", "kpi"])
    true = [flowtwin.kpis(flowtwin.read_log(Department().simulate(140, 5, s), OPTIONS)) for s in (None, EXTRA, FLU)]
    for scenario, figures in zip(("extra", "flu"), true[1:], strict=True):
        for kpi in ("tpia_mean", "los_mean"):
            assert results["change"][scenario, kpi] == pytest.approx(figures[kpi] - true[0][kpi], rel=0.3)


def test_pairing_makes_a_change_far_surer_than_the_values_that_it_comes_from(twin):
    lab = flowtwin.Scenario("lab", durations=[{"activity": "Discharged", "factor": 0.5}])
    row = (
        flowtwin.run(twin, [lab], workers=ALONE, **SHORT)
        .results.query("scenario == 'lab' and kpi == 'los_mean'")
        .iloc[0]
    )
    assert row["change_high"] - row["change_low"] < (row["value_high"] - row["value_low"]) / 5


def test_intervals_cover_the_true_mean_19_times_in_20():
    found = [interval(values) for values in np.random.default_rng(0).normal(3, 2, (2000, 4))]
    assert np.mean([each.low < 3 < each.high for each in found]) == pytest.approx(0.95, abs=0.015)


def test_two_workers_give_exactly_the_results_of_one(twin, study):
    assert_same(study, flowtwin.run(twin, [EXTRA, FLU], workers=flowtwin.Workers(2), **SHORT))


def test_a_cluster_gives_the_same_results_although_a_worker_is_killed_midway(twin, study):
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster,
        Client(cluster, set_as_default=False) as client,
        ThreadPoolExecutor(1) as background,
    ):
        workers = flowtwin.Workers(scheduler=cluster.scheduler_address)
        running = background.submit(flowtwin.run, twin, [EXTRA, FLU], workers=workers, **SHORT)
        while not (busy := [address for address, tasks in client.processing().items() if tasks]):
            assert not running.done(), running.result()
            time.sleep(0.02)
        next(
            nanny for nanny in cluster.workers.values() if nanny.worker_address == busy[0]
        ).process.process._process.kill()
        assert not running.done()
        assert_same(study, running.result())


def test_an_interrupted_study_resumes_from_its_finished_replications(twin, study, tmp_path):
    def interrupt(task, done, total, note=""):
        if len(list(tmp_path.glob("*.json"))) == 5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        flowtwin.run(twin, [EXTRA, FLU], checkpoint=tmp_path, workers=ALONE, progress=interrupt, **SHORT)
    heard = []
    resumed = flowtwin.run(
        twin, [EXTRA, FLU], checkpoint=tmp_path, workers=ALONE, progress=lambda *a: heard.append(a[1]), **SHORT
    )
    assert heard[0] == 5
    assert_same(study, resumed)


def test_an_interrupted_study_resumes_with_the_logs_that_it_had_saved(twin, tmp_path):
    def interrupt(task, done, total, note=""):
        if len(list(tmp_path.glob("*.json"))) == 2:
            raise KeyboardInterrupt

    options, heard = {"days": 2, "replications": 3, "log_format": "csv", "workers": ALONE}, []
    with pytest.raises(KeyboardInterrupt):
        flowtwin.run(twin, checkpoint=tmp_path, save_logs=tmp_path / "lost", progress=interrupt, **options)
    flowtwin.run(twin, checkpoint=tmp_path, save_logs=tmp_path / "a", progress=lambda *a: heard.append(a[1]), **options)
    flowtwin.run(twin, save_logs=tmp_path / "b", **options)
    resumed, whole = ({file.name: file.read_bytes() for file in (tmp_path / name).iterdir()} for name in "ab")
    assert (heard[0], len(resumed)) == (2, 3)
    assert resumed == whole


def test_progress_moves_while_one_batch_runs(twin):
    heard = []
    flowtwin.run(twin, days=14, replications=2, workers=ALONE, progress=lambda *said: heard.append(said[1]))
    assert heard == sorted(heard)
    assert any(0 < done < 1 for done in heard)


def test_the_interval_of_a_small_share_stops_at_zero():
    assert value_interval("left_share", np.array([0, 0, 0, 0.02]), np.zeros(4)) == pytest.approx(
        (0.005, 0, 0.0209), abs=1e-4
    )
    assert value_interval("within_target_share", np.array([1, 1, 0.9]), np.zeros(4)).high == 1


def test_a_checkpoint_is_not_taken_for_a_scenario_that_has_changed(twin, tmp_path):
    options = {"days": 2, "warm_up_days": 0, "replications": 1, "workers": ALONE}
    flowtwin.run(twin, [FLU], checkpoint=tmp_path, **options)
    worse = flowtwin.Scenario("flu", arrivals=[{"factor": 1.5}])
    assert_same(flowtwin.run(twin, [worse], checkpoint=tmp_path, **options), flowtwin.run(twin, [worse], **options))


def test_saved_logs_read_back_to_the_reported_kpis(twin, tmp_path):
    study = flowtwin.run(twin, days=3, replications=2, save_logs=tmp_path, workers=ALONE)
    read_back = flowtwin.kpis(flowtwin.read_log(tmp_path / "baseline-002.csv.gz", OPTIONS))
    assert read_back["los_mean"] == pytest.approx(study.scenarios[0].kpis["los_mean"][1], rel=1e-4)


def test_staffing_without_a_roster_is_refused_with_the_way_to_give_one(unrostered_twin):
    with pytest.raises(flowtwin.InputError, match="--roster"):
        flowtwin.run(unrostered_twin, [EXTRA])


def test_a_duration_factor_on_giving_up_is_refused(twin):
    with pytest.raises(flowtwin.InputError, match="no duration of its own"):
        flowtwin.run(twin, [flowtwin.Scenario("s", durations=[{"activity": OPTIONS.left[0], "factor": 2}])])


@pytest.mark.parametrize("options", [{"days": 0}, {"days": 10**6}, {"replications": 0}, {"warm_up_days": -1}])
def test_a_study_beyond_the_limits_is_refused(twin, options):
    with pytest.raises(flowtwin.InputError, match="must be from"):
        flowtwin.run(twin, **options)


def test_a_sweep_runs_every_combination_and_marks_where_it_tips_into_overload(twin, tmp_path):
    path = tmp_path / "grid.toml"
    path.write_text('[[arrivals]]\nfactor = [1.0, 2.5]\n[[capacity]]\npool = "physicians"\nchange = [0, 1]\n')
    study = flowtwin.run(twin, [path], days=4, warm_up_days=0, replications=2, workers=ALONE)
    names = [f"grid[arrivals={factor} physicians={change}]" for factor in (1, 2.5) for change in (0, 1)]
    assert [(result.scenario.name, result.overloaded) for result in study.scenarios[1:]] == list(
        zip(names, [False, False, True, True], strict=True)
    )
    assert any("Far outside" in warning for warning in study.scenarios[-1].warnings)
    leaving = ["Far more leave" in " ".join(result.warnings) for result in study.scenarios[1:]]
    assert leaving == [False, False, True, True]
    ax = Figure().add_subplot()
    assert sum("loaded" in text.get_text() for text in plot_sweep(study, "grid", ax=ax).texts) == 2
    assert ax.has_data()
    write_report(study, tmp_path / "report.html")
    assert "Response to each sweep" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("factors", "message"),
    [(list(np.linspace(1, 2, 201)), "201 combinations"), ([], "List some"), ([1, "many"], "many")],
)
def test_a_bad_sweep_is_refused(factors, message):
    with pytest.raises(flowtwin.InputError, match=message):
        flowtwin.sweep("s", arrivals=[{"factor": factors}])
