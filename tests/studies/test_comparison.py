from dataclasses import replace

import pandas as pd
import pytest
from manual import run_examples

import flowtwin
from flowtwin.report.comparison_page import verdicts, write_comparison


@pytest.fixture(scope="module")
def comparison(department_log, department_roster):
    policies = [flowtwin.LSTM(rounds=4), run_examples("policies.md", upto=1)["Resampling"]()]
    return flowtwin.compare(department_log, department_roster, policies, runs=5)


def test_a_policy_is_scored_as_fit_and_validate_would_score_it(comparison, twin):
    pd.testing.assert_frame_equal(comparison.entries[0].validation.table, twin.validation.table)


def test_a_policy_that_ignores_history_and_attributes_is_clearly_behind(comparison):
    behind = comparison.measures.query("policy == 'resampling'").set_index("measure")["behind_low"]
    assert behind["routing_log_loss"] > 0.02
    assert "Routing log loss: lstm is best." in list(verdicts(comparison))


def test_noise_is_not_read_as_a_ranking(comparison):
    first = comparison.entries[0]
    shuffled = replace(
        first, name="again", measures={name: values[::-1] * 1.001 for name, values in first.measures.items()}
    )
    advice, *lines = verdicts(replace(comparison, entries=(first, shuffled)))
    assert advice.startswith("Choose lstm or again")
    assert all("cannot be told apart" in line for line in lines)


def test_the_files_have_the_fixed_columns(comparison, tmp_path):
    write_comparison(comparison, tmp_path)
    header = (tmp_path / "comparison.csv").read_text(encoding="utf-8-sig").splitlines()[0]
    assert header == "policy,kpi,observed,simulated,ape,fit_seconds,generation_seconds"
    assert "Steadier measures" in (tmp_path / "report.html").read_text(encoding="utf-8")
