"""Fitting, leaks, scoring and the saved form."""

import json
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from flowtwin import storage
from flowtwin.errors import InputError
from flowtwin.outcomes import OutcomeModel, Settings, Split, score_outcomes
from flowtwin.outcomes.classifier_trainer import Incumbent, train
from flowtwin.outcomes.hyperband import Tuning

SAVED = Path(__file__).parent / "saved"


def followed_by(frame, activity, cases, minutes=300):
    """The frame with one more event in some cases."""
    first = frame[frame["activity"] == "Register"]
    added = first[cases(first)].assign(
        activity=activity, timestamp=lambda f: f["timestamp"] + pd.Timedelta(minutes=minutes)
    )
    return pd.concat([frame, added], ignore_index=True)


def probabilities(model, frame):
    return score_outcomes(model, model.read(frame)).predictions.filter(like="probability").to_numpy()


def test_a_model_learns_the_rule_and_is_judged_beside_both_baselines(clinic_model):
    record = clinic_model.record
    test = record.evaluation.test
    assert (record.training_cases, record.evaluation.validation.cases, test.cases) == (144, 48, 48)
    assert test.accuracy == np.trace(test.confusion) / 48 > 0.75
    assert record.baselines["gradient_boosting"].test.accuracy > 0.75 > record.baselines["majority"].test.accuracy
    assert (record.objective, record.leaks) == ("accuracy", ())


def test_nothing_is_learned_from_the_test_cases(clinic, clinic_log, read, fit):
    split = Split.stratified(clinic_log.cases["label"].cat.codes.to_numpy(), 0.2, 0)
    changed, held = clinic.copy(), clinic["case_id"].isin(clinic_log.cases["id"][split.test])
    changed.loc[held, ["age", "mode", "room", "fate"]] = [5, "bus", "attic", "home"]
    changed.loc[held & (changed["activity"] == "Check Pulse"), "activity"] = "Take Pulse"
    first, second = (fit(read(each, event_attributes=["room"]), "fate", "t", split=split) for each in (clinic, changed))
    assert storage.digest(first.classifier) == storage.digest(second.classifier)
    assert first.record.evaluation.test != second.record.evaluation.test


def test_an_activity_that_states_the_label_is_named_and_cut_with_what_follows(clinic, read, fit):
    leaky = followed_by(clinic, "Give Bed", lambda f: f["fate"] == "admitted")
    leaky = followed_by(leaky, "Serve Meal", lambda f: (f["fate"] == "admitted") & (f["age"] % 2 == 0), 400)
    leaky = followed_by(leaky, "Archive", lambda f: f["age"] > 0, 500)
    model = fit(read(leaky))
    assert '"Give Bed" gives away the outcome "admitted"' in model.record.notes[0]
    assert not {"Give Bed", "Serve Meal"} & set(model.classifier.encoder.words.parts)
    # Only those who go home would be left with an "Archive", so it goes too.
    assert_allclose(probabilities(model, leaky), probabilities(model, clinic), atol=1e-6)
    kept = fit(read(leaky), keep_leaks=True, settings=Settings(epochs=30, networks=1))
    assert kept.record.evaluation.test.accuracy > 0.95 > model.record.evaluation.test.accuracy
    assert "It is kept" in kept.record.warnings[0]


def test_an_activity_that_states_the_label_only_as_the_last_is_found(make_frame, read, fit):
    ends = {"a": [("Cancel", 5), ("Offer", 6), ("Sign", 9)], "b": [("Cancel", 5), ("Offer", 6), ("Cancel", 9)]}
    fates = ["a", "b"] * 40
    model = fit(read(make_frame([[("Open", 0), *ends[fate]] for fate in fates], fate=fates), attributes=()))
    assert model.view.cut_before[0] == "Sign"
    assert set(model.classifier.encoder.words.parts) == {"Open"}
    assert "not clearly better" in model.record.warnings[0]


def test_attributes_that_state_the_label_are_left_out_and_not_needed_later(clinic, read, fit):
    admitted = clinic["fate"] == "admitted"
    leaky = clinic.assign(
        ward=np.where(admitted, np.where(clinic["age"] % 2, "east", "west"), None),
        bill=np.where(admitted, 900, 100) + clinic["age"] + 0.5,
        sent=np.where(clinic["activity"] == "Leave", np.where(admitted, "up", "out"), None),
    )
    model = fit(read(leaky, attributes=("age", "ward", "bill"), event_attributes=["room", "sent"]))
    assert [leak.name for leak in model.record.leaks] == ["ward", "bill", "sent"]
    assert len(probabilities(model, clinic)) == 240


def test_a_label_that_is_an_activity_is_cut_even_if_leaks_are_kept(clinic, read, fit):
    frame = followed_by(clinic, "Come Back", lambda f: f["age"] % 4 == 0)
    model = fit(read(frame, "come back"), "come back", keep_leaks=True)
    assert (model.label.classes, model.view.cut_before, model.record.leaks) == (("no", "yes"), ("Come Back",), ())
    assert model.record.objective == "weighted_f1"
    assert_allclose(probabilities(model, frame), probabilities(model, clinic), atol=1e-6)
    assert score_outcomes(model, model.read(clinic)).metrics is None


def test_a_case_with_no_event_before_the_cut_is_judged_by_its_attributes(clinic, read, fit):
    frame = followed_by(clinic, "Refer", lambda f: f["age"] > 60, -5)
    found = probabilities(fit(read(frame, "Refer"), "Refer", "t"), frame)
    assert_allclose(found.sum(axis=1), 1)


@pytest.mark.parametrize(
    ("fate", "message"),
    [
        (lambda f: "home", 'a single class, "home"'),
        (lambda f: f["fate"].mask(f["case_id"].isin(["c1", "c2"]), "died"), r'too few cases of "died" \(as few as 2\)'),
        (lambda f: f["room"], "differs from that of an earlier step of the same case"),
    ],
)
def test_a_label_that_cannot_be_learned_is_refused(clinic, read, fit, fate, message):
    with pytest.raises(InputError, match=message):
        fit(read(clinic.assign(fate=fate)))


def test_cases_without_a_label_or_an_end_are_counted(clinic, read, fit):
    frame = clinic[(clinic["case_id"] != "c7") | (clinic["activity"] != "Leave")]
    model = fit(read(frame.assign(fate=frame["fate"].mask(frame["case_id"].isin(["c1", "c2"]))), end=("Leave",)))
    assert {"from arrival to end: 1.", "no label: 2."} == {
        ending
        for ending in ("from arrival to end: 1.", "no label: 2.")
        for note in model.record.notes
        if ending in note
    }
    table = score_outcomes(model, model.read(frame)).predictions.set_index("case_id")
    assert (len(table), list(table.index[table["predicted"].isna()]), table["scored"].sum()) == (240, ["c7"], 239)


def test_what_is_first_seen_in_scoring_is_handled_and_counted(clinic, clinic_model):
    frame = followed_by(clinic, "Check Eyes", lambda f: f["case_id"].isin(["c1", "c2", "c3"]), 45).drop(columns="fate")
    frame.loc[frame["case_id"] == "c5", "mode"] = "bus"
    scores = score_outcomes(clinic_model, clinic_model.read(frame))
    assert scores.unseen == {"activity": {"(other)": 3}, "mode": {"(other)": 1}}
    assert (scores.predictions["predicted"].notna().sum(), scores.metrics) == (240, None)


def test_cases_still_running_are_not_scored_although_their_export_cannot_show_it(clinic, clinic_model):
    frame = clinic[clinic["case_id"].isin(["c1", "c2", "c3"])]
    frame = frame[(frame["activity"] != "Leave") | (frame["case_id"] == "c2")]
    assert score_outcomes(clinic_model, clinic_model.read(frame)).predictions["scored"].tolist() == [False, True, False]


def test_a_log_of_another_process_is_refused(clinic, clinic_model):
    with pytest.raises(InputError, match="most events have activities that the model never saw"):
        probabilities(clinic_model, clinic.assign(activity="x" + clinic["activity"]))


def test_only_the_further_networks_learn_from_validation_cases_and_none_from_test_cases(clinic, read, fit, monkeypatch):
    log, learned = read(clinic), []
    split = Split(*(np.arange(240) % 3 == part for part in range(3)))
    monkeypatch.setattr("flowtwin.outcomes.ensemble.train", lambda t, *rest: learned.append(t) or train(t, *rest))
    model = fit(log, settings=Settings(epochs=2, networks=3), split=split)
    alone = fit(log, split=split)
    assert len(model.classifier.members) == 3
    assert [len(task.training_codes) + len(task.validation_codes) for task in learned] == [160, 160]
    assert model.record.evaluation.validation == alone.record.evaluation.validation
    traces = model.view.traces(log)
    networks = replace(model.classifier, timing=None)
    each = [replace(networks, members=(one,)).probabilities(traces) for one in networks.members]
    assert_allclose(networks.probabilities(traces), np.mean(each, axis=0))
    assert not np.allclose(each[1], each[2])


def test_a_saved_model_gives_the_same_probabilities_and_holds_no_case(clinic, clinic_model, tmp_path):
    clinic_model.save(tmp_path)
    assert (probabilities(OutcomeModel.load(tmp_path), clinic) == probabilities(clinic_model, clinic)).all()
    assert '"c17"' not in (tmp_path / "classifier.json").read_text()


def test_weights_that_do_not_suit_the_settings_are_refused(clinic_model, tmp_path):
    replace(clinic_model, classifier=replace(clinic_model.classifier, variant="m-b")).save(tmp_path)
    with pytest.raises(InputError, match="is damaged"):
        OutcomeModel.load(tmp_path)


@pytest.mark.parametrize("name", ["t", "m-b"])
def test_models_saved_in_format_1_still_give_their_probabilities(name):
    """The files are never made again: they stand for the models that users hold."""
    expected = json.loads((SAVED / "probabilities.json").read_text())[name]
    assert_allclose(probabilities(OutcomeModel.load(SAVED / name), SAVED / "log.csv"), expected, atol=1e-5)


def test_a_resumed_search_leaves_the_further_networks_only_the_rest_of_the_minutes(clinic_log, fit, monkeypatch):
    seconds_left = []

    def resumed(task, settings, minutes, seed, checkpoint, progress):
        trained = train(task, replace(settings, epochs=1), seed, lambda epoch, value: True)
        return Tuning(Incumbent(trained, trained.loss), ((trained.value,),), seconds=420)

    def members(task, traces, codes, split, settings, seed, deadline, progress):
        seconds_left.append(deadline - time.monotonic())
        return ()

    monkeypatch.setattr("flowtwin.outcomes.hyperband.search", resumed)
    monkeypatch.setattr("flowtwin.outcomes.classifier_fitting.further_members", members)
    model = fit(clinic_log, minutes=10)
    assert seconds_left == [pytest.approx(180, abs=2)]
    assert model.record.seconds == pytest.approx(420, abs=2)
