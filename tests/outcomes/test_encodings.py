"""Each encoding against an example that is worked out in the test."""

from math import hypot, log

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from flowtwin.errors import InputError
from flowtwin.logs import read_log
from flowtwin.logs.options import LogOptions
from flowtwin.outcomes.encoding import TraceEncoder
from flowtwin.outcomes.hyperparameters import VARIANTS
from flowtwin.outcomes.input_columns import Column
from flowtwin.outcomes.pseudo import TfIdf, balanced_edges, duration_bins
from flowtwin.outcomes.traces import InputSelection
from flowtwin.outcomes.words import Words, read_words

CHECKS = ["Check Insurance History", "Initiate Low Check", "Archive", "O_SENT"]


def encoded(frame, model, options=LogOptions(), event_attributes=()):
    events = read_log(frame, options, event_attributes=event_attributes)
    traces = InputSelection.of(events).traces(events)
    encoder = TraceEncoder.learn(traces, VARIANTS[model], {})
    return traces, encoder, encoder.encode(traces)


def test_a_missing_or_new_category_is_masked_and_only_the_new_one_is_counted():
    column, cells = Column.learn(pd.Series(["walk", "car", None], name="mode")), pd.Series(["Walk", None, "bus", "car"])
    assert column.encode(cells).tolist() == [[0, 1], [0, 0], [0, 0], [1, 0]]
    assert column.unseen(cells).tolist() == [False, False, True, False]


def test_a_missing_quantity_takes_the_training_median_and_a_flag():
    column = Column.learn(pd.Series([0, 10, 10, 50, np.nan]))
    assert column.encode(pd.Series([5, 40, 900, np.nan])).tolist() == [[0, -1, 0], [1, 0.5, 0], [1, 1, 0], [1, -1, 1]]


def test_codes_are_recognised_in_a_log_that_reads_them_as_numbers():
    assert Column.learn(pd.Series(["1", "2", "U"])).codes(pd.Series([2.0, 1.0])).tolist() == [1, 0]


def test_the_verb_is_the_word_that_most_activities_share():
    assert list(Words.learn(CHECKS, {}).parts.values()) == [
        ("check", "insurance", "history"),
        ("check", "initiate", "low"),
        ("archive",),
        ("sent", "o"),
    ]


def test_a_file_overrides_the_rule_and_a_new_activity_keeps_its_known_words(tmp_path):
    (tmp_path / "words.csv").write_text("activity,verb,descriptors\ninitiate low check,Check,low\nO_SENT,send,\n")
    words = Words.learn(CHECKS, read_words(tmp_path / "words.csv"))
    assert words.vocabularies == [["archive", "check", "send"], ["insurance", "low"], ["history"]]
    codes = words.word_codes(["Initiate Low Check", "O_SENT", "Check Insurance Payment"])
    assert codes.tolist() == [[1, 1, -1], [2, -1, -1], [1, 0, -1]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n", "row 1: the header"),
        ("activity,verb,descriptors\nA,,x\n", "row 2: give an activity"),
        ("activity,verb,descriptors\nA,x,\na,y,\n", 'row 3: "a" is listed twice'),
    ],
)
def test_a_bad_file_of_words_is_refused_by_row(tmp_path, text, message):
    (tmp_path / "words.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_words(tmp_path / "words.csv")


def test_tf_idf_gives_each_event_the_row_of_its_label_in_its_own_case():
    # The first case has the term (0, 0) twice and (0, 1) once. The second has (0, 0) and (1, 1).
    case, label, token = np.array([0, 0, 0, 1, 1]), np.array([0, 0, 0, 0, 1]), np.array([0, 0, 1, 0, 1])
    rare = log(3 / 2) + 1
    first, second = hypot(2, rare), hypot(1, rare)
    scores = np.array([[2 / first, rare / first]] * 3 + [[1 / second, 0], [0, rare / second]])
    embedding = TfIdf.learn(case, label, token, 2, (2, 2))
    assert_allclose(embedding.embed(case, label, token), scores / scores.max(axis=0), rtol=1e-6)
    assert not embedding.embed(np.array([0, 0]), np.array([1, -1]), np.array([0, 1])).any()


def test_short_durations_have_their_own_bins_and_long_ones_share_quantiles():
    edges = balanced_edges(np.array([0, 0, 0, 1.2, 10, 20, 30, 40, 50, 60]), cut=5, bins=5)
    assert edges == (0, 2, 10, 30, 50)
    assert duration_bins(np.array([0, 1.5, 29, 29.5, 999]), edges).tolist() == [0, 1, 2, 3, 4]


def test_a_tie_that_unbalances_the_quantiles_moves_the_cut():
    assert balanced_edges(np.array([5] * 12 + [10, 20, 30, 40, 50, 60]), cut=5, bins=4) == (5, 10, 30, 50)


def test_a_tie_among_the_longest_durations_takes_quantiles_away():
    assert balanced_edges(np.array([10, 20, 30, 40] + [60] * 8), cut=5, bins=6) == (10, 60)


def test_only_attributes_that_all_events_have_are_combined(make_frame):
    frame = make_frame([[("Go", 0), ("Go", 5)], [("Go", 0), ("Go", 9)]])
    frame = frame.assign(
        to=["home", "home", "work", "home"], when=["am", "am", "pm", "am"], odd=["x", None, None, None]
    )
    _, encoder, inputs = encoded(frame, "dc", event_attributes=["to", "when", "odd"])
    assert (encoder.universal, encoder.combinations) == (("to", "when"), ((0, 0), (1, 1)))
    assert_allclose(inputs.streams["correlation"], [[1, 0], [1, 0], [0, 1], [0, 1]], atol=1e-6)


def test_simultaneous_events_share_a_timestep_or_a_time_difference_of_zero(make_frame):
    frame = make_frame([[("A", 0), ("B", 7), ("C", 7), ("D", 9)], [("A", 0), ("D", 3)]])
    _, _, inputs = encoded(frame, "m-b")
    assert inputs.slots.tolist() == [[0, -1], [1, 2], [3, -1], [4, -1], [5, -1]]
    assert inputs.bounds.tolist() == [0, 3, 5]
    traces, encoder, inputs = encoded(frame, "f-b")
    assert traces.steps["gap"].tolist() == [0, 7, 0, 2, 0, 3]
    assert ("gap" in [column.name for column in encoder.times], len(inputs.slots)) == (True, 6)


def test_a_moment_with_more_events_than_slots_loses_none(make_frame):
    _, encoder, _ = encoded(make_frame([[("A", 0), ("B", 0), ("C", 5)]] * 2), "m-b")
    crowded, _, _ = encoded(make_frame([[("A", 0), ("B", 0), ("C", 0)]]), "m-b")
    assert encoder.encode(crowded).slots.tolist() == [[0, 1], [2, -1]]


def test_starts_order_the_events_only_if_they_are_named(make_frame):
    frame = make_frame([[("Come", 0), ("Short", 20), ("Long", 30)]])
    frame["start"] = frame["timestamp"] - pd.to_timedelta([0, 5, 25], unit="min")
    columns = ["activity", "elapsed", "duration"]
    named, unnamed = (encoded(frame, "b", LogOptions(start=start))[0].steps[columns] for start in ("start", None))
    assert named.to_numpy().tolist() == [["Come", 0, 0], ["Long", 5, 25], ["Short", 15, 5]]
    assert unnamed.to_numpy().tolist() == [["Come", 0, 0], ["Short", 20, 20], ["Long", 30, 10]]


def test_a_model_of_whole_minutes_drops_the_seconds_of_other_logs(make_frame):
    view = InputSelection.of(read_log(make_frame([[("A", 0), ("B", 2)]])))
    assert view.traces(read_log(make_frame([[("A", 0.2), ("B", 0.9), ("C", 3.1)]]))).steps["gap"].tolist() == [0, 0, 3]


def test_a_quantity_gets_a_step_where_the_outcome_changes_and_nowhere_else():
    score = pd.Series(np.arange(0.0, 1000, 2), name="score")
    plain = Column.learn(score)
    assert set(plain.stepped(score, (score > 301).to_numpy(int)).knots) - set(plain.knots) == {300, 302}
    assert plain.stepped(score, np.random.default_rng(0).integers(2, size=500)) == plain
