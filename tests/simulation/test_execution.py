import gc

import pytest

import flowtwin


@pytest.mark.parametrize("frozen", [False, True])
def test_a_run_leaves_the_garbage_collector_as_it_found_it(twin, frozen):
    if frozen:
        gc.freeze()
    try:
        flowtwin.run(twin, days=1, warm_up_days=0, replications=1, workers=flowtwin.Workers(1))
        assert bool(gc.get_freeze_count()) == frozen
    finally:
        gc.unfreeze()
