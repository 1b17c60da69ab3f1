"""Cases small enough to work out by hand, in which the order of events decides."""

import numpy as np
import pytest
from by_hand import LEFT, completions, run, servers

from flowtwin.engine.tasks import END_OF_VISIT, Need, Plan, Task

BED = Need(0, until=END_OF_VISIT)


def starts(resources, arrivals, plans):
    return completions(run(resources, arrivals, plans))["start"].tolist()


def test_those_present_at_the_start_keep_their_servers_and_the_rest_queue_by_rank():
    plans = [[Task(0, 10, (need,))] for need in (Need(0), Need(0, credit=5), Need(0, at_once=True))]
    assert starts({"staff": [servers(1)]}, [0, 0, 0], plans) == [20, 10, 0]


def test_nobody_starts_a_task_in_the_minute_that_their_shift_ends():
    assert starts({"staff": [servers(1, 0)]}, [480], [[Task(0, 10, (Need(0),))]]) == [960]


def test_a_later_need_for_the_same_bed_says_how_long_it_is_kept():
    first = [Task(0, 10, (Need(0, until=frozenset({2})),)), Task(1, 10, (BED,)), Task(2, 10), Task(3, 100)]
    assert starts({"beds": [servers(1)]}, [1, 2], [first, [Task(0, 1, (BED,))]])[-1] == 131


@pytest.mark.parametrize(
    "tasks",
    [
        [Task(0, 10, (BED,)), Task(1, 10, (BED,), after=())],
        [Task(0, 1, (Need(0, until=frozenset({2})),)), Task(1, 100, (Need(0),)), Task(2, 10, after=(0,))],
    ],
)
def test_branches_may_not_race_for_a_bed(tasks):
    with pytest.raises(ValueError, match="side by side"):
        Plan.of(tasks)


def test_a_patient_who_will_give_up_in_one_branch_is_not_stuck_in_another():
    tasks = [Task(0, 1, (Need(0),)), Task(1, 1, (Need(1, patience=2000),), LEFT, after=())]
    flow = run({"x": [servers(0)], "y": [servers(0)]}, [1], [tasks])
    np.testing.assert_array_equal(flow.departure_times(1), [2001])
