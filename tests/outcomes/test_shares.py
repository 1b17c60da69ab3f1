"""Expected shares in scenarios, and the commands."""

import json
import pickle
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

from flowtwin.cli.app import app
from flowtwin.demo.department import SEEN, TRUTH_COLUMNS, Department, return_chance
from flowtwin.errors import InputError
from flowtwin.outcomes import Settings, fit_outcomes
from flowtwin.outcomes.shares import OutcomeShares
from flowtwin.scenarios import Scenario

RETURNS = "outcome_share[returned_72h = 1]"
ATTRIBUTES = ("acuity", "age", "arrival_mode")


@pytest.fixture(scope="module")
def returns(read):
    frame = Department().simulate(56, seed=3).drop(columns=TRUTH_COLUMNS)
    return fit_outcomes(read(frame, "returned_72h", ATTRIBUTES), "returned_72h", settings=Settings(networks=1))


@pytest.fixture
def command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("flowtwin.report.page.svg", lambda draw: ("", ""))
    return lambda line: CliRunner().invoke(app, line.split(), catch_exceptions=False)


def test_scenarios_move_the_expected_share_as_the_rule_says(returns):
    def shares(**changes):
        events = Department().simulate(21, 9, Scenario(name="changed", **changes) if changes else None)
        came, seen = (events[events["activity"] == name].set_index("case_id")["start"] for name in ("Arrival", SEEN))
        ruled = return_chance((seen.reindex(came.index) - came).dt.total_seconds() / 60).mean()
        return ruled, OutcomeShares(returns)(returns.read(events))[RETURNS]

    ruled, expected = shares()
    assert expected == pytest.approx(ruled, abs=0.015)
    for changes in ({"arrivals": [{"factor": 1.25}]}, {"capacity": [{"pool": "physicians", "change": 1}]}):
        ruled_after, expected_after = shares(**changes)
        assert abs(ruled_after - ruled) > 0.02
        assert expected_after - expected == pytest.approx(ruled_after - ruled, rel=0.3)


def test_the_scorer_is_known_by_its_model(returns, clinic_model):
    scorer = OutcomeShares(returns)
    assert repr(pickle.loads(pickle.dumps(scorer))) == repr(scorer) != repr(OutcomeShares(clinic_model))


def test_inputs_that_the_twin_does_not_simulate_are_refused_by_name(returns, clinic_model, twin):
    with pytest.raises(InputError, match=r'attributes "mode" .* event attributes "room" .* activities "Check Blood"'):
        OutcomeShares.checked(clinic_model, twin.current)
    started = replace(returns, view=replace(returns.view, started=("Lab Result", "Triage")))
    with pytest.raises(InputError, match=r'start times of "Lab Result" \(--start\)'):
        OutcomeShares.checked(started, twin.current)


def test_a_model_of_leaving_unseen_is_refused_since_the_twin_simulates_that(returns, twin):
    leaving = replace(returns, label=replace(returns.label, name=twin.options.left[0], is_activity=True))
    with pytest.raises(InputError, match="Read left_share"):
        OutcomeShares.checked(leaving, twin.current)


def test_run_adds_paired_shares_and_calls_them_associations(returns, twin, command, monkeypatch):
    monkeypatch.setattr("flowtwin.report.page.svg", lambda draw: ("", ""))
    twin.save("twin")
    returns.save("returns")
    Path("more.toml").write_text('[[capacity]]\npool = "physicians"\nchange = 1\n')
    result = command("run twin more.toml --outcomes returns --days 5 --warm-up 1 --replications 3 --jobs 2 --out out")
    results = pd.read_csv("out/results.csv").set_index(["scenario", "kpi"])
    assert results.loc[("more", RETURNS), "change"] < -0.01
    assert results.loc["more"].filter(like="outcome_share", axis=0)["value"].sum() == pytest.approx(1)
    for text in (result.stdout, Path("out/report.html").read_text(encoding="utf-8")):
        assert all(part in text for part in ("are associations", "Expected share with returned_72h = 1", "log loss"))


def test_fit_and_score_write_their_files_and_keep_text_as_text(clinic, command):
    clinic.replace({"admitted": "=<b>[red]in"}).to_csv("log.csv", index=False)
    fitted = command("outcomes fit log.csv --label fate --attributes age --model f-d --minutes 0.02 --out model")
    metrics = json.loads(Path("model/metrics.json").read_text())
    assert all({"accuracy", "weighted_f1", "macro_f1"} <= set(metrics[split]) for split in ("validation", "test"))
    assert metrics["seconds"] < 5
    assert all(part in fitted.stdout for part in ("=<b>[red]in", "gradient boosting", "majority"))
    assert not Path("model/.flowtwin-checkpoint").exists()
    assert command("outcomes score model log.csv --out scores").exit_code == 0
    assert set(pd.read_csv("scores/predictions.csv")["observed"]) == {"'=<b>[red]in", "home"}
    assert json.loads(Path("scores/scores.json").read_text())["metrics"]["cases"] == 240
    assert all("=&lt;b&gt;" in Path(each, "report.html").read_text(encoding="utf-8") for each in ("model", "scores"))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--label luck", 'no column or activity "luck"'),
        ("--label Register", "a single class"),
        ("--label fate --model x", '--model is "x"'),
        ("--label fate --minutes nan", "--minutes is nan"),
        ("--label fate --words none.csv", "none.csv cannot be read"),
        ("--label fate --event-attributes luck", 'no column "luck"'),
    ],
)
def test_bad_input_gets_one_message_and_leaves_nothing(clinic, command, flags, message):
    clinic.to_csv("log.csv", index=False)
    result = command(f"outcomes fit log.csv {flags} --out model")
    assert (result.exit_code, result.stderr.count("\n"), Path("model").exists()) == (2, 1, False)
    assert message in result.stderr
