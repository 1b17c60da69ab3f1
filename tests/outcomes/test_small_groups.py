"""An outcome model and its files name nothing that fewer than five cases have."""

import numpy as np
import pytest

from flowtwin.outcomes import score_outcomes
from flowtwin.outcomes.metrics import measure
from flowtwin.report.outcome_files import write_model, write_scores
from flowtwin.report.outcome_tables import classes_table, confusion_table


@pytest.mark.parametrize("variant", ["dc", "t"])
def test_rare_activities_values_and_extremes_stay_out_of_every_file(clinic, read, fit, tmp_path, variant):
    frame = clinic.copy()
    few = frame["case_id"].isin(["c1", "c2", "c3", "c4"])
    frame.loc[few, ["mode", "room", "age"]] = ["helicopter", "morgue", 117]
    frame.loc[few & (frame["activity"] == "Check Pulse"), "activity"] = "Check Snakebite"
    model = fit(read(frame, event_attributes=["room"]), "fate", variant)
    write_model(model, tmp_path)
    write_scores(score_outcomes(model, model.read(frame)), model, "log.csv", tmp_path)
    text = " ".join(file.read_text("latin-1") for file in tmp_path.iterdir() if file.is_file()).lower()
    assert [word for word in ("helicopter", "morgue", "snakebite") if word in text] == []
    assert max(model.classifier.encoder.case_columns[0].knots) < 117
    assert any("fewer than 5 training cases" in note for note in model.record.notes)


def test_a_class_cell_or_band_of_a_few_cases_has_no_figure():
    codes = np.array([0] * 12 + [1] * 2)
    chance = np.linspace(0.1, 0.6, len(codes))
    metrics = measure(np.column_stack([1 - chance, chance]), codes, ("home", "died"))
    assert classes_table(metrics, "cases").rows[1][:6] == ("died", "<5", "n/a", "n/a", "n/a", "n/a")
    assert confusion_table(metrics, "cases").rows == [("home", "11", "<5"), ("died", "0", "<5")]
    assert [band.cases for each in metrics.classes.values() for band in each.calibration] == [7, 7]
