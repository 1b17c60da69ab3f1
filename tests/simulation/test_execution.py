import gc
import os
import time
from functools import partial

import pytest

import flowtwin
from flowtwin.simulation.execution import Workers, alongside


@pytest.mark.parametrize("frozen", [False, True])
def test_a_run_leaves_the_garbage_collector_as_it_found_it(twin, frozen):
    if frozen:
        gc.freeze()
    try:
        flowtwin.run(twin, days=1, warm_up_days=0, replications=1, workers=flowtwin.Workers(1))
        assert bool(gc.get_freeze_count()) == frozen
    finally:
        gc.unfreeze()


def test_a_task_alongside_runs_in_another_process_on_what_it_was_given():
    given = [1]
    with alongside(partial(sum, given), Workers(2)) as total, alongside(os.getpid, Workers(2)) as process:
        given.append(1)
        assert (total(), process() == os.getpid()) == (1, False)


@pytest.mark.filterwarnings("ignore:1 tasks which were still being processed")
def test_a_failure_does_not_wait_for_the_task_alongside(tmp_path):
    begun = tmp_path / "begun"

    def fail_once_it_has_begun():
        with alongside(lambda: (begun.touch(), time.sleep(600)), Workers(2)):
            while not begun.exists():
                time.sleep(0.01)
            raise KeyError

    with pytest.raises(KeyError):
        fail_once_it_has_begun()
