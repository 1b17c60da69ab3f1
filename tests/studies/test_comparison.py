from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from manual import run_examples

import flowtwin
from flowtwin.demo.department import ACTIVITIES
from flowtwin.report.comparison_page import write_comparison
from flowtwin.simulation.profile import profile
from flowtwin.studies.intervals import crossed_interval
from flowtwin.studies.trial import HoldoutTest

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
    return flowtwin.compare(department_log, department_roster, policies, runs=5, trainings=2, jobs=1)


def test_the_first_training_is_scored_as_fit_and_validate_would_score_it(comparison, twin):
    validation = comparison.entries[0].validation
    first, second = validation.runs["los_mean"].reshape(2, 5)
    assert first.tolist() == twin.validation.runs["los_mean"].tolist()
    assert not np.isin(second, first).any()
    assert validation.simulated.kpis["los_mean"] == pytest.approx(validation.runs["los_mean"].mean())


def test_a_policy_that_ignores_history_and_attributes_is_clearly_behind(comparison):
    behind = comparison.measures.query("policy == 'resampling'").set_index("measure")["behind_low"]
    assert behind["routing_log_loss"] > 0.02
    assert comparison.advice[1].startswith("Against resampling, lstm is clearly ahead on routing log loss")
    assert comparison.advice[-1].startswith("With lstm: The twin")


def scaled(entry, name, by_training):
    factor = np.array(by_training)[:, None, None]
    return replace(entry, name=name, measures={key: np.full((3, 5, 10), 20.0) * factor for key in entry.measures})


def test_the_luck_of_training_is_not_read_as_a_ranking(comparison):
    """One training of three is worse on every block of cases, which pairing the blocks alone would call clear."""
    first = comparison.entries[0]
    entries = (scaled(first, "unlucky", [1.06, 0.99, 1]), scaled(first, "lucky", [1, 1, 1]))
    assert replace(comparison, entries=entries).advice[:2] == [
        "No clear winner: lucky ranks first, but it is not clearly better than unlucky.",
        "Against unlucky, no difference is both clear and large enough to matter.",
    ]


def test_a_lead_too_small_to_matter_names_no_winner(comparison):
    first = comparison.entries[0]
    tiny = {key: np.full((3, 5, 10), 0.2) for key in first.measures}
    rival = replace(first, name="rival", measures={key: 1.002 * value for key, value in tiny.items()})
    result = replace(comparison, entries=(replace(first, measures=tiny), rival))
    assert (result.measures.query("policy == 'rival'")["behind_low"] > 0).all()
    assert result.advice[0].startswith("No clear winner")


def long_stays(cases, mean_minutes):
    """An extract that is taken at the last arrival, and holds only the cases that had ended by then."""
    rng = np.random.default_rng(0)
    arrival = pd.Timestamp("2025-01-06") + pd.to_timedelta(20 * np.arange(cases), unit="min")
    frame = pd.DataFrame(
        {"in": arrival, "out": arrival + pd.to_timedelta(rng.gamma(3, mean_minutes / 3, cases), "min")}
    )
    return flowtwin.read_log(frame[frame["out"] <= arrival[-1]], flowtwin.LogOptions(steps=("in", "out")))


def test_losses_are_not_taken_on_just_the_quick_ones_among_late_arrivals():
    log = long_stays(20_000, 8000)
    trial = HoldoutTest.of(log, None, 0.05, 1, 0)
    assert (log.departure - log.arrival)[log.arrival > trial.cut].mean() < 7400
    assert np.nansum(trial.held_out.minutes) / len(trial.held_out.lengths) == pytest.approx(8000, rel=0.06)
    assert trial.notes[0].startswith("Losses leave out the last")


@pytest.mark.parametrize("cause", ["long stays", "renamed"])
def test_where_no_step_can_be_scored_the_losses_are_left_out_with_the_reason(department_frame, cause):
    first = department_frame.groupby("case_id").cumcount() == 0
    late = department_frame["timestamp"] > department_frame["timestamp"][first].quantile(0.801)
    renamed = department_frame.assign(activity=department_frame["activity"].astype(str).mask(first & late, "Booking"))
    log = flowtwin.read_log(renamed) if cause == "renamed" else long_stays(1000, 5000)
    result = flowtwin.compare(log, None, Resampling(), runs=2, trainings=1)
    assert set(result.measures["measure"]) == {"route_distance", "los_distance"}
    assert any(note.startswith("No losses are given") for note in result.notes)
    assert result.advice[-1].startswith("With resampling")


def test_a_pool_may_open_in_the_held_out_part_as_it_may_for_fit(department_frame, department_roster):
    late = department_frame["timestamp"] > department_frame["timestamp"].quantile(0.9)
    frame = department_frame[late | (department_frame["activity"] != "Imaging")]
    trial = HoldoutTest.of(flowtwin.read_log(frame), flowtwin.read_roster(department_roster, ACTIVITIES), 0.2, 1, 0)
    assert len(trial.data.study.pools) == department_roster["pool"].nunique() - 1


@pytest.mark.parametrize("function", [flowtwin.fit, flowtwin.compare])
def test_a_log_that_has_not_been_read_is_refused(function):
    with pytest.raises(flowtwin.InputError, match="read_log"):
        function("visits.csv")


def test_an_erratic_policy_is_not_put_first_for_being_hard_to_tell_from_the_best(comparison):
    factors = {"erratic": [1.25, 2, 3.5], "steady": [1.05] * 3, "good": [1] * 3}
    result = replace(comparison, entries=tuple(scaled(comparison.entries[0], *each) for each in factors.items()))
    assert result.ranking[0].name == "good"
    assert result.measures.query("policy == 'erratic'")["training_spread"].tolist() == pytest.approx(
        [22.91] * 7, abs=0.01
    )


def test_the_luck_of_the_held_out_period_is_in_the_intervals_of_distances():
    """The mean of 120 exponential stays of an hour has a standard error of 5.5 minutes, whatever the runs."""
    rng, errors = np.random.default_rng(0), []
    for _ in range(6):
        arrival = pd.Timestamp("2025-01-06") + pd.to_timedelta(30 * np.arange(600), unit="min")
        frame = pd.DataFrame({"in": arrival, "out": arrival + pd.to_timedelta(rng.exponential(60, 600), unit="min")})
        log = flowtwin.read_log(frame, flowtwin.LogOptions(steps=("in", "out")))
        trial = HoldoutTest.of(log, None, 0.2, 1, 0)
        observed = profile(log, log.arrival > trial.cut, (trial.cut, log.arrival[-1]), (), 240)
        far = replace(observed, quantiles={"los": np.full(200, 1000.0)})
        by_block = trial.distances_by_block(observed, far)["los_distance"]
        assert by_block.mean() == pytest.approx(1000 - observed.kpis["los_mean"], abs=3)
        errors.append(by_block.std(ddof=1) / 10**0.5)
    assert np.mean(errors) == pytest.approx(60 / 120**0.5, rel=0.25)


@pytest.mark.parametrize(("part", "factor"), [("routes", 2), ("quantiles", -1), ("quantiles", np.nan)])
def test_a_policy_whose_numbers_are_no_distributions_is_not_scored(department_log, part, factor):
    class Faulty(Resampling):
        def fit(self, *given):
            arrays = super().fit(*given).arrays()
            return Resampling(**arrays | {part: factor * arrays[part]})

    with pytest.raises(flowtwin.SimulationError, match=f"mine failed .* `{part}` must be"):
        flowtwin.compare(department_log, None, {"mine": Faulty()}, runs=1, trainings=1)


@pytest.mark.parametrize(("by_row", "by_column"), [(1, 0), (0, 1), (0.5, 1), (0, 0)])
def test_the_crossed_interval_covers_the_truth_19_times_in_20(by_row, by_column):
    rng = np.random.default_rng(0)
    tables = by_row * rng.normal(size=(400, 3, 1)) + by_column * rng.normal(size=(400, 1, 10))
    _, low, high = np.array([crossed_interval(table + 0.3 * rng.normal(size=(3, 10))) for table in tables]).T
    assert ((low < 0) & (high > 0)).mean() > 0.93
    assert np.median(high - low) < 2.4 * np.hypot(4.3 * np.hypot(by_row, 0.1) / 3**0.5, 2.26 * by_column / 10**0.5)


def test_a_policy_that_fails_in_one_training_is_named_and_the_others_are_scored(department_log):
    log = department_log.select(department_log.cases.index < 500)
    result = flowtwin.compare(log, None, [Lucky(), Resampling()], runs=2, trainings=2, jobs=1)
    assert set(result.table["policy"]) == {"resampling"}
    assert result.advice[0] == "lucky failed in 1 of 2 trainings. Training diverged."
    with pytest.raises(flowtwin.SimulationError, match="No policy could be scored: lucky failed"):
        flowtwin.compare(log, None, [Lucky()], runs=1, trainings=1, seed=1)


def test_two_processes_give_the_results_of_one(department_log, monkeypatch):
    monkeypatch.setattr("flowtwin.twin.free_run.MOST_RUNS", 8)  # as it is in the other processes
    monkeypatch.setattr("flowtwin.twin.stabilising.CORRECTIONS", 4)
    log = department_log.select(department_log.cases.index < 500)
    one, two = (
        flowtwin.compare(log, None, [flowtwin.MarkovForest(trees=3)], runs=2, trainings=2, jobs=jobs) for jobs in (1, 2)
    )
    assert any("learned from only" in note for note in one.notes)
    assert not any("not learned from" in note for note in one.notes), "held-out cases are no loss"
    assert (one.measures["training_spread"] > 0).any()
    pd.testing.assert_frame_equal(one.measures, two.measures, check_exact=True)


def test_the_files_have_the_fixed_columns(comparison, tmp_path):
    write_comparison(comparison, tmp_path)
    header = (tmp_path / "comparison.csv").read_text(encoding="utf-8-sig").splitlines()[0]
    assert header == "policy,kpi,observed,simulated,ape,fit_seconds,generation_seconds"
    assert "Steadier measures" in (tmp_path / "report.html").read_text(encoding="utf-8")
