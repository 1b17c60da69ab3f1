"""Where the log records when being seen starts, the twin's time to be seen ends there too."""

import numpy as np
import pytest
from conftest import OPTIONS

import flowtwin
from flowtwin.demo.department import Department

ALONE = flowtwin.Workers(1)


@pytest.fixture(scope="module")
def log_with_starts():
    return flowtwin.read_log(Department().simulate(28, seed=3), OPTIONS)


@pytest.mark.parametrize("rostered", [True, False])
def test_the_twins_tpia_leaves_out_the_consultation_as_the_logs_does(
    log_with_starts, department_roster, rostered, tmp_path
):
    def consultation(log):
        """By acuity, how much sooner TPIA ends than it would at the completion."""
        completions = flowtwin.visits(flowtwin.read_log(flowtwin.to_frame(log).drop(columns="start"), OPTIONS))
        return (completions["tpia"] - flowtwin.visits(log)["tpia"]).groupby(log.attributes["acuity"]).mean()

    roster = department_roster if rostered else None
    flowtwin.fit(log_with_starts, roster, flowtwin.LSTM(rounds=4), holdout=0, workers=ALONE).save(tmp_path)
    logs = []
    flowtwin.run(
        flowtwin.Twin.load(tmp_path), days=42, replications=1, workers=ALONE, scorer=lambda log: logs.append(log) or {}
    )
    np.testing.assert_allclose(consultation(logs[0])[[2, 3, 4]], consultation(log_with_starts)[[2, 3, 4]], rtol=0.15)


def test_a_twin_of_completions_is_validated_on_completions(twin, log_with_starts):
    validation = flowtwin.validate(twin, log_with_starts, runs=1, workers=ALONE)
    assert validation.observed.kpis["tpia_mean"] == pytest.approx(twin.validation.observed.kpis["tpia_mean"])
    assert any("when being seen starts" in note for note in validation.notes)


def test_fit_says_what_inspect_doubts_without_pointing_at_a_row(department_frame):
    frame = department_frame[:3000].astype({"age": str})
    frame.loc[frame["case_id"] == "V000007", "age"] = "old"
    log = flowtwin.read_log(frame, OPTIONS)
    (doubt,) = (note for note in flowtwin.inspect_log(log).notes if '"age"' in note)
    notes = flowtwin.fit(log, None, flowtwin.LSTM(rounds=1), holdout=0, workers=ALONE).record.notes
    (said,) = (note for note in notes if note.startswith(doubt.partition(":")[0]))
    assert "row" in doubt
    assert "row" not in said


@pytest.mark.parametrize("holdout", [0, 0.2])
def test_a_log_whose_times_are_all_equal_is_refused(department_frame, holdout):
    log = flowtwin.read_log(department_frame[:3000].assign(timestamp="2025-03-14 08:00"))
    with pytest.raises(flowtwin.InputError, match="at one moment"):
        flowtwin.fit(log, holdout=holdout)
