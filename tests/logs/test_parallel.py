"""Steps that run side by side."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import flowtwin
from flowtwin.logs.parallel import with_parallel_steps
from flowtwin.simulation.ordering import awaited

VISITS = 1500


def log_of(rows, **options):
    frame = pd.DataFrame(rows, columns=["case_id", "activity", "minutes"])
    frame["timestamp"] = pd.Timestamp("2025-01-06") + pd.to_timedelta(frame.pop("minutes"), unit="min")
    return flowtwin.read_log(frame, flowtwin.LogOptions(**options))


def with_tests(manner, **options):
    rng = np.random.default_rng(0)
    rows = []
    for case in range(VISITS):
        lab, scan = rng.gamma(5, [11, 8])
        if manner == "in either order":
            lab, scan = (lab, lab + scan) if rng.random() < 0.5 else (lab + scan, scan)
        elif manner == "charted together":
            lab = scan
        times = {"Arrival": 0, "Seen": 10, "Lab": 10 + lab, "Scan": 10 + scan, "Home": 20 + max(lab, scan)}
        rows += [(case, name, 30 * case + times[name]) for name in rng.permutation(list(times))]
    return log_of(rows, **options)


@pytest.mark.parametrize(
    ("manner", "found"), [("side by side", (("Lab", "Scan"),)), ("in either order", None), ("charted together", None)]
)
def test_only_steps_that_overlap_are_found_to(manner, found):
    assert with_parallel_steps(with_tests(manner)).options.parallel == found


def test_steps_that_take_turns_do_not_run_side_by_side_however_quick_the_repeats():
    rng = np.random.default_rng(1)
    rows = []
    for case in range(VISITS):
        first, second = rng.permutation(["Check", "Call"])
        names = ["Arrival", first, "Wait", second, first, second, "Home"]
        times = 30 * case + np.cumsum(rng.gamma(2, [1, 30, 30, 30, 3, 3, 30]))
        rows += [(case, name, time) for name, time in zip(names, times, strict=True)]
    assert with_parallel_steps(log_of(rows)).options.parallel is None


def test_what_is_named_is_not_searched_for():
    assert with_parallel_steps(with_tests("side by side", parallel=())).options.parallel == ()
    assert with_tests("in either order", parallel=("scan", "LAB")).options.parallel == (("Scan", "Lab"),)
    with pytest.raises(flowtwin.InputError, match='no activity "CT"'):
        with_tests("side by side", parallel=("Lab", "CT"))


@pytest.mark.parametrize("seed", range(3))
def test_a_plan_in_the_planned_order_waits_for_what_the_log_waited_for(seed):
    rng = np.random.default_rng(seed)
    rows = [(case, rng.choice(list("ABCDE")), 100 * case + step) for case in range(80) for step in range(8)]
    log = log_of(rows)
    log = replace(log, options=replace(log.options, parallel=(("A", "B", "C"), ("C", "D"))))
    beside = log.options.beside(log.activities)
    for case, events in enumerate(np.split(log.planned_order, log.bounds[1:-1])):
        activities = log.activity[events].tolist()
        for position, event in enumerate(events):
            earlier = [
                row for row in range(log.bounds[case], event) if not beside[log.activity[row], log.activity[event]]
            ]
            assert log.ready[event] == max(log.done[earlier], default=log.arrival[case])
            after = awaited(activities[:position], activities[position], beside)
            positions = range(position)[-1:] if after is None else after
            assert log.ready[event] == max(log.done[events[list(positions)]], default=log.arrival[case])
