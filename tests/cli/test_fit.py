import json
from pathlib import Path

import pandas as pd
import pytest

from flowtwin.demo import scenario_files, write_inputs
from flowtwin.errors import InputError
from flowtwin.twin.twin import Twin


def test_fit_hands_every_flag_to_the_library_and_saves_its_twin(flowtwin, inputs, twin, monkeypatch):
    calls = []
    monkeypatch.setattr("flowtwin.twin.fitting.fit", lambda *given, **named: calls.append((given, named)) or twin)
    flags = ["--policy", "lstm", "--holdout", 0.3, "--seed", 7, "--tune", 2, "--jobs", 1, "--attributes", "acuity,age"]
    staff = ["--roster", inputs / "roster.csv", "--turnaround", "Triage Nurses = 1.5"]
    result = flowtwin("fit", inputs / "log.csv", *flags, *staff, "--out", "twin")
    [((log, roster, learner), named)] = calls
    assert (log.options.attributes, learner.name) == (("acuity", "age"), "lstm")
    assert [pool.turnaround for pool in roster.pools] == [1.5, None, None]
    assert (named["holdout"], named["seed"], named["tune_minutes"], named["workers"].jobs) == (0.3, 7, 2, 1)
    assert Twin.load("twin").record.cases == twin.record.cases
    assert "physicians" in result.stdout


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        (["--policy", "oracle"], '"oracle"'),
        (["--policy", "markov-rsf", "--device", "cuda"], "--device"),
        (["--turnaround", "doctors=3"], '"doctors"'),
        (["--turnaround", "physicians"], "physicians=4"),
        (["--turnaround", "physicians=nan"], "must be from 0"),
        (["--seen", "Nothing"], '"Nothing"'),
        (["--holdout", "20"], "--holdout"),
        (["--jobs", "0"], "--jobs"),
    ],
)
def test_a_refused_fit_says_one_thing_and_leaves_nothing(flowtwin, inputs, flags, named):
    result = flowtwin("fit", inputs / "log.csv", "--roster", inputs / "roster.csv", *flags, "--out", "twin")
    assert (result.exit_code, result.stdout, len(result.stderr.splitlines())) == (2, "", 1)
    assert named in result.stderr
    assert list(Path().iterdir()) == []


@pytest.mark.usefixtures("unillustrated")
def test_validate_writes_its_tables_and_prints_the_drift_verdict(flowtwin, inputs, twin_folder, twin):
    result = flowtwin("validate", twin_folder, inputs / "log.csv", "--runs", 2, "--jobs", 1, "--out", "checked")
    table = pd.read_csv("checked/validation.csv").set_index("kpi")
    assert list(table) == ["observed", "simulated", "ape", "chance"]
    assert table.loc["los_mean", "observed"] == pytest.approx(twin.validation.observed.kpis["los_mean"])
    assert set(pd.read_csv("checked/drift.csv")["kpi"]) == {"tpia_mean", "los_mean"}
    assert "Telling drift from chance" in result.stdout
    assert "Week by week" in Path("checked/report.html").read_text(encoding="utf-8")


@pytest.mark.usefixtures("unillustrated")
def test_compare_scores_the_policies_that_are_named_and_writes_its_files(flowtwin, inputs, unillustrated):
    flags = ["--policy", "markov-rsf", "--holdout", 0.5, "--runs", 2, "--trainings", 1, "--seed", 7, "--jobs", 1]
    result = flowtwin("compare", inputs / "log.csv", *flags, "--out", "comparison")
    assert result.exit_code == 0, result.stderr
    assert set(pd.read_csv("comparison/comparison.csv")["policy"]) == {"markov-rsf"}
    assert pd.read_csv("comparison/measures.csv")["training_spread"].isna().all()
    refused = flowtwin("compare", inputs / "log.csv", "--trainings", 0, "--out", "other")
    assert (refused.exit_code, "--trainings is 0" in refused.stderr) == (2, True)


def test_the_demo_leaves_a_report_and_all_that_is_needed_to_go_on(flowtwin, unillustrated, monkeypatch):
    monkeypatch.setattr("flowtwin.estimation.ROUNDS", 1)
    assert flowtwin("demo", "--tiny", "--jobs", 1).stdout.endswith("\nflowtwin explore demo/twin\n")
    names = [file.stem for file in scenario_files()]
    assert list(json.loads(Path("demo/run.json").read_text())["scenarios"]) == ["baseline", *names]
    assert pd.read_csv("demo/log.csv")["visit_id"].is_unique
    assert set(Twin.load("demo/twin").record.pools) == set(pd.read_csv("demo/roster.csv")["pool"])
    assert all(name in Path("demo/report.html").read_text(encoding="utf-8") for name in names)
    assert sorted(file.stem for file in Path("demo/scenarios").iterdir()) == names
    with pytest.raises(InputError, match="part of other output"):
        write_inputs("demo", days=1)
    assert Path("demo/report.html").exists()
