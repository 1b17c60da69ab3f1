"""Beds, forks and fast tracks against queueing formulas, and against cases that can be worked out on paper."""

from math import factorial

import numpy as np
import pytest
from by_hand import LEFT, completions, poisson, run, servers, usage

from flowtwin.engine.tasks import END_OF_VISIT, Need, Task
from flowtwin.errors import SimulationError

ROOMED, SEEN, LAB, IMAGING, DECIDED, DEPARTED = range(6)
BEDS, STAFF = 0, 1


def erlang_c(count, load):
    tail = load**count / factorial(count) * count / (count - load)
    return tail / (sum(load**k / factorial(k) for k in range(count)) + tail)


def test_beds_that_are_held_through_several_tasks_and_cleaned_wait_as_erlang_c_predicts():
    rng = np.random.default_rng(0)
    count = 60_000
    # An exponential time in all, split at random among three tasks and the cleaning.
    parts = rng.exponential(100, (count, 1)) * rng.dirichlet(np.ones(4), count)
    plans = [
        [
            Task(ROOMED, first, (Need(BEDS, cleaning, until=frozenset({DECIDED})),)),
            Task(SEEN, second, (Need(STAFF),)),
            Task(DECIDED, third),
            Task(DEPARTED, 30.0),
        ]
        for first, second, third, cleaning in parts.tolist()
    ]
    beds = usage(run({"beds": [servers(5)], "staff": [servers(5)]}, poisson(rng, 0.03, count), plans), BEDS)
    wait = beds["granted"] - beds["requested"]
    assert (wait > 0).mean() == pytest.approx(erlang_c(5, 3.0), rel=0.05)
    assert wait.mean() == pytest.approx(erlang_c(5, 3.0) * 100 / (5 - 3), rel=0.08)


def test_a_fork_and_join_of_two_queues_takes_as_long_as_flatto_and_hahn_found():
    rng = np.random.default_rng(0)
    count = 60_000
    arrivals = poisson(rng, 0.05, count)
    plans = [
        [Task(LAB, lab, (Need(0),)), Task(IMAGING, scan, (Need(1),), after=()), Task(DECIDED, 0.0, after=(0, 1))]
        for lab, scan in rng.exponential(10, (count, 2)).tolist()
    ]
    stays = run({"lab": [servers(1)], "imaging": [servers(1)]}, arrivals, plans).departure_times(count) - arrivals
    assert stays.mean() == pytest.approx((12 - 0.5) / 8 * 10 / (1 - 0.5), rel=0.025)


def test_a_task_waits_for_all_its_needs_and_keeps_those_that_it_has():
    plans = [[Task(SEEN, 30.0, (Need(1),))], [Task(SEEN, 10.0, (Need(0), Need(1)))], [Task(SEEN, 5.0, (Need(0),))]]
    flow = run({"physicians": [servers(1)], "nurses": [servers(1)]}, [0, 1, 2], plans)
    assert completions(flow)[["start", "done"]].to_numpy().tolist() == [[0, 30], [30, 40], [40, 45]]


def test_a_fast_track_takes_only_its_cases_and_they_may_use_the_other_servers_too():
    minor = np.array([False, False, True, True, True])
    staff = {"physicians": [servers(1), servers(1, takes=minor)]}
    plans = [[Task(SEEN, minutes, (Need(0),))] for minutes in (10.0, 10.0, 50.0, 10.0, 10.0)]
    served = usage(run(staff, [0, 1, 2, 3, 100], plans), 0)
    assert served[["group", "granted"]].to_numpy().tolist() == [[0, 0], [0, 10], [1, 2], [0, 20], [1, 100]]


def test_someone_who_gives_up_in_one_branch_leaves_the_others_and_their_bed():
    busy = [Task(LAB, 100.0, (Need(1), Need(2)))]
    impatient = [
        Task(ROOMED, 0.0, (Need(BEDS, 5.0, until=END_OF_VISIT),)),
        Task(LAB, 10.0, (Need(1, patience=20.0),), leaving=LEFT),
        Task(IMAGING, 10.0, (Need(2),), after=(0,)),
        Task(DECIDED, 50.0, after=(0,)),
    ]
    behind = [Task(ROOMED, 0.0, (Need(BEDS),))]
    flow = run({name: [servers(1)] for name in ("beds", "lab", "imaging")}, [0, 1, 2], [busy, impatient, behind])
    assert completions(flow)[["activity", "done"]].to_numpy().tolist() == [
        [LAB, 100],
        [ROOMED, 1],
        [LEFT, 21],
        [ROOMED, 26],
    ]
    assert usage(flow, 2)["granted"].isna().tolist() == [False, True]


def test_a_patient_in_a_bed_needs_no_second_one():
    roomed = Task(ROOMED, 10.0, (Need(BEDS, until=END_OF_VISIT),))
    assert len(usage(run({"beds": [servers(1)]}, [0], [[roomed, roomed]]), BEDS)) == 1


def crossing(patience=np.inf):
    """Each takes one resource and keeps it while asking for the other."""
    return [
        [
            Task(ROOMED, 10.0, (Need(own, until=END_OF_VISIT),)),
            Task(SEEN, 10.0, (Need(1 - own, patience=patience),), LEFT),
        ]
        for own in (0, 1)
    ]


def test_a_deadlock_is_reported_by_the_names_of_its_resources():
    with pytest.raises(
        SimulationError, match=r'Deadlock: .*keep "beds" wait for "scanner"; .*"scanner" wait for "beds"'
    ):
        run({"beds": [servers(1)], "scanner": [servers(1)]}, [0, 0], crossing())


@pytest.mark.parametrize(("beds", "patience"), [(servers(1, 2, minutes=5000), np.inf), (servers(1), 5000.0)])
def test_a_standstill_that_a_later_shift_or_giving_up_ends_is_no_deadlock(beds, patience):
    flow = run({"beds": [beds], "scanner": [servers(1)]}, [0, 0], crossing(patience))
    assert (flow.departure_times(2) > 5000).all()


def test_a_case_that_no_server_may_take_is_reported():
    with pytest.raises(SimulationError, match='"fast track", but no server may ever take them'):
        run({"fast track": [servers(1, takes=np.array([False]))]}, [0], [[Task(SEEN, 1.0, (Need(0),))]])
