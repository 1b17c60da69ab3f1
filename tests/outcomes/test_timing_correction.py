import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from flowtwin.outcomes.timing_correction import TimingCorrection
from flowtwin.outcomes.traces import Traces


def visits(wait):
    steps = pd.DataFrame({"case": range(len(wait)), "activity": "Seen", "elapsed": wait})
    return Traces(steps, pd.DataFrame(index=steps.index), pd.DataFrame(index=steps.index))


def chances(wait, slope):
    returns = expit(-2 + slope * (np.sqrt(wait) - 6))
    return np.column_stack([1 - returns, returns])


@pytest.mark.parametrize("learned_slope", [0.1, 0.3])
def test_shares_move_with_a_wait_as_they_truly_do_whatever_the_networks_made_of_it(learned_slope):
    rng = np.random.default_rng(0)
    wait = rng.gamma(2, 20, 20_000)
    codes = (rng.random(len(wait)) < chances(wait, 0.3)[:, 1]).astype(int)
    timing = TimingCorrection.learn(visits(wait), chances(wait, learned_slope), codes)
    waits = (wait, 0.6 * wait)
    found = [timing.applied(visits(each), chances(each, learned_slope))[:, 1].mean() for each in waits]
    true = [chances(each, 0.3)[:, 1].mean() for each in waits]
    assert np.diff(found) == pytest.approx(np.diff(true), rel=0.12)


def test_a_time_that_never_varied_in_the_log_changes_little():
    wait = np.full(1000, 7.0)
    timing = TimingCorrection.learn(visits(wait), chances(wait, 0), (np.arange(1000) % 5 == 0).astype(int))
    assert timing.applied(visits(wait - 2), chances(wait, 0))[:, 1].mean() == pytest.approx(0.2, abs=0.02)
