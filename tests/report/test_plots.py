import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from matplotlib.figure import Figure

from flowtwin import InputError, report
from flowtwin.report.map_layout import _laid_out, bunching, lay_out
from flowtwin.report.routes import END, MOST_ACTIVITIES, START, main_routes, pruning_note

CALLS = {
    "plot_by_class": lambda study, validation: (validation, "acuity"),
    "plot_by_hour": lambda study, validation: (study, "utilisation[physicians]"),
    "plot_distribution": lambda study, validation: (validation, "tpia"),
    "plot_drift": lambda study, validation: (validation,),
    "plot_effects": lambda study, validation: (study,),
    "plot_process_map": lambda study, validation: (validation.observed,),
}


@pytest.mark.parametrize("name", CALLS)
def test_every_plot_draws_on_the_axes_that_it_is_given(name, study, validation):
    ax = Figure().add_subplot()
    assert getattr(report, name)(*CALLS[name](study, validation), ax=ax) is ax
    assert ax.has_data()


def test_effects_are_drawn_at_the_results_intervals(study):
    row = study.results.set_index(["scenario", "kpi"]).loc["extra", "left_share"]
    _, interval, mean, *_ = report.plot_effects(study, "left_share").lines
    assert list(interval.get_xdata()) == pytest.approx([100 * row["change_low"], 100 * row["change_high"]])
    assert list(mean.get_xdata()) == pytest.approx([100 * row["change"]])


def test_stays_of_weeks_are_drawn_in_days(validation):
    usual = validation.observed
    weeks = replace(usual, kpis=usual.kpis | {"los_mean": 30_000}, quantiles={"los": 144 * usual.quantiles["los"]})
    ax = report.plot_distribution({"Observed": weeks})
    assert ax.get_xlabel() == "Length of stay (days)"
    assert ax.lines[0].get_xdata() == pytest.approx(usual.quantiles["los"] / 10)


def test_an_unknown_measure_is_refused_with_the_known_ones(study):
    with pytest.raises(InputError, match='"census"'):
        report.plot_by_hour(study, "queue")


def test_a_tangled_map_is_pruned_without_stranding_an_activity_and_says_so(validation):
    names = tuple(f"step {number}" for number in range(40))
    tangled = replace(validation.observed, activities=names, routes=np.random.default_rng(0).random((41, 41)) ** 8)
    routes = main_routes([tangled])
    sources, targets = ({route[side] for route in routes} for side in (0, 1))
    assert sources - {START} == targets - {END}
    assert f"{MOST_ACTIVITIES} of 40 activities" in pruning_note(tangled, routes)


def test_two_maps_share_their_layout_and_need_no_graphviz_program(validation, monkeypatch):
    monkeypatch.setenv("PATH", "")
    sides = (validation.observed, validation.simulated)
    first, second = (report.plot_process_map(*pair) for pair in (sides, sides[::-1]))
    assert [text.get_position() for text in first.texts] == [text.get_position() for text in second.texts]
    minutes = validation.observed.step_minutes["Triage"]
    assert {f"Triage\n{minutes:.1f} min", "100"} <= {text.get_text() for text in first.texts}


def test_the_minutes_on_a_map_are_those_since_the_stamp_before(validation, department_frame):
    events = department_frame.sort_values(["case_id", "timestamp"], kind="stable")
    minutes = events.groupby("case_id")["timestamp"].diff().dt.total_seconds() / 60
    held_out = events["case_id"].isin(department_frame["case_id"].unique()[-validation.cases :])
    true = minutes[held_out].groupby(events["activity"]).mean()
    assert validation.observed.step_minutes["Imaging"] == pytest.approx(true["Imaging"], rel=0.01)


def test_arrows_keep_apart_where_the_first_layout_would_bunch_them():
    moves = "ab bc cd de ef fg gh dh bd di fi ge ig gj jk dj jh ad gi cl"
    routes = [tuple(move) for move in moves.split()]
    boxes = dict.fromkeys("abcdefghijkl", (80, 40))
    assert bunching(_laid_out(routes, boxes, 0.36, False, True)) > 2 * bunching(lay_out(routes, boxes))


def test_laying_out_a_map_prints_nothing():
    """Graphviz complains of the system's font settings as soon as it has any text to measure."""
    code = "from flowtwin.report.map_layout import lay_out; print(*lay_out([(0, 1)], {0: (9, 9), 1: (9, 9)}).arrows)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("(0, 1)\n", "")
