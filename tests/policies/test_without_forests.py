"""An installation without the `forest` extra."""

import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

import flowtwin
from flowtwin.cli.app import app
from flowtwin.policies import LEARNERS


@pytest.fixture(autouse=True)
def no_scikit_survival(monkeypatch):
    for name in ("sksurv", "sksurv.ensemble", "sksurv.util"):
        monkeypatch.setitem(sys.modules, name, None)


@pytest.mark.parametrize("command", ["fit", "compare"])
def test_asking_for_a_forest_is_refused_before_the_log_is_read(command, tmp_path):
    result = CliRunner().invoke(app, [command, "missing.csv", "--policy", "markov-rsf", "--out", str(tmp_path)])
    assert (result.exit_code, len(result.stderr.splitlines())) == (2, 1)
    assert "`forest` extra" in result.stderr


def test_the_library_refuses_too(department_log):
    with pytest.raises(flowtwin.InputError, match="`forest` extra"):
        flowtwin.fit(department_log, policy="markov-rsf")


def test_a_comparison_goes_on_with_the_others_and_says_so(department_log, monkeypatch):
    monkeypatch.setitem(LEARNERS, "lstm", lambda: flowtwin.LSTM(rounds=1))
    monkeypatch.setattr("flowtwin.studies.comparison.LEARNERS", ["lstm", "markov-rsf"])
    week = department_log.select(department_log.arrival < department_log.arrival[0] + 7 * 1440)
    comparison = flowtwin.compare(week, runs=2, trainings=1, jobs=1)
    assert [entry.name for entry in comparison.entries] == ["lstm"]
    assert comparison.notes[0].startswith("markov-rsf is left out")


def test_a_saved_forest_still_runs():
    twin = flowtwin.Twin.load(Path(__file__).parents[1] / "twin" / "released" / "format-1-markov-rsf")
    assert flowtwin.run(twin, days=1, warm_up_days=0, replications=1, workers=flowtwin.Workers(1)).events
