from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from manual import run_examples

import flowtwin
from flowtwin.report.comparison_page import verdicts, write_comparison
from flowtwin.studies.intervals import crossed_interval

Resampling = run_examples("policies.md", upto=1)["Resampling"]


class Lucky(Resampling):
    name = "lucky"

    def fit(self, training, validation, seed, progress, start):
        if seed == 1:
            raise flowtwin.SimulationError("Training diverged.")
        return super().fit(training, validation, seed, progress, start)


@pytest.fixture(scope="module")
def comparison(department_log, department_roster):
    policies = [flowtwin.LSTM(rounds=4), Resampling()]
    return flowtwin.compare(department_log, department_roster, policies, runs=5, jobs=1)


def test_the_first_training_is_scored_as_fit_and_validate_would_score_it(comparison, twin):
    validation = comparison.entries[0].validation
    first, second, _ = validation.runs["los_mean"].reshape(3, 5)
    assert first.tolist() == twin.validation.runs["los_mean"].tolist()
    assert not np.isin(second, first).any()
    assert validation.simulated.kpis["los_mean"] == pytest.approx(validation.runs["los_mean"].mean())


def test_a_policy_that_ignores_history_and_attributes_is_clearly_behind(comparison):
    behind = comparison.measures.query("policy == 'resampling'").set_index("measure")["behind_low"]
    assert behind["routing_log_loss"] > 0.02
    assert "Routing log loss: lstm is best." in list(verdicts(comparison))


def test_the_noise_of_cases_and_runs_is_not_read_as_a_ranking(comparison):
    first = comparison.entries[0]
    shuffled = replace(
        first, name="again", measures={name: values[:, ::-1] * 1.001 for name, values in first.measures.items()}
    )
    advice, *lines = verdicts(replace(comparison, entries=(first, shuffled)))
    assert advice.startswith("Choose lstm or again")
    assert all("cannot be told apart" in line for line in lines)


def test_the_luck_of_training_is_not_read_as_a_ranking(comparison):
    """One training of three is worse on every block of cases, which pairing the blocks alone would call clear."""
    first, luck = comparison.entries[0], np.array([[1.06], [0.99], [1.0]])
    unlucky = replace(first, name="again", measures={name: values * luck for name, values in first.measures.items()})
    assert next(verdicts(replace(comparison, entries=(first, unlucky)))).startswith("Choose lstm or again")


@pytest.mark.parametrize(("by_row", "by_column"), [(1, 0), (0, 1), (0.5, 1), (0, 0)])
def test_the_crossed_interval_covers_the_truth_19_times_in_20(by_row, by_column):
    rng = np.random.default_rng(0)
    tables = by_row * rng.normal(size=(400, 3, 1)) + by_column * rng.normal(size=(400, 1, 10))
    _, low, high = np.array([crossed_interval(table + 0.3 * rng.normal(size=(3, 10))) for table in tables]).T
    assert ((low < 0) & (high > 0)).mean() > 0.93
    assert np.median(high - low) < 2.4 * np.hypot(4.3 * np.hypot(by_row, 0.1) / 3**0.5, 2.26 * by_column / 10**0.5)


def test_a_policy_that_fails_in_one_training_is_named_and_the_others_are_scored(department_log):
    result = flowtwin.compare(department_log, None, [Lucky(), Resampling()], runs=2, trainings=2, jobs=1)
    assert set(result.table["policy"]) == {"resampling"}
    assert next(verdicts(result)) == "lucky failed in 1 of 2 trainings. Training diverged."
    with pytest.raises(flowtwin.SimulationError, match="No policy could be scored: lucky failed"):
        flowtwin.compare(department_log, None, [Lucky()], runs=1, trainings=1, seed=1)


def test_two_processes_give_the_results_of_one(department_log, monkeypatch):
    monkeypatch.setattr("flowtwin.twin.free_run.MOST_RUNS", 8)  # as it is in the other processes
    log = department_log.select(department_log.cases.index < 500)
    one, two = (flowtwin.compare(log, None, ["markov-rsf"], runs=2, trainings=2, jobs=jobs) for jobs in (1, 2))
    assert (one.measures["training_spread"] > 0).any()
    pd.testing.assert_frame_equal(one.measures, two.measures, check_exact=True)


def test_the_files_have_the_fixed_columns(comparison, tmp_path):
    write_comparison(comparison, tmp_path)
    header = (tmp_path / "comparison.csv").read_text(encoding="utf-8-sig").splitlines()[0]
    assert header == "policy,kpi,observed,simulated,ape,fit_seconds,generation_seconds"
    assert "Steadier measures" in (tmp_path / "report.html").read_text(encoding="utf-8")
