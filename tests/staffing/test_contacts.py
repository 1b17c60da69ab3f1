import numpy as np
import pytest

from flowtwin.staffing.contacts import share_out


@pytest.mark.parametrize(
    ("between", "joined", "first", "delay", "second", "overrun"),
    [
        (80, True, 15, 60, 5, 0),
        (18, True, 18, 0, None, 0),
        (4, True, 4, 0, None, 0),
        (80, False, 15, 65, None, 0),
        (4, False, 4, 0, None, 11),
    ],
    ids=["two contacts", "no time for two", "a brief one", "a step of nobody's next", "the staff outlast that"],
)
def test_hidden_work_comes_out_of_the_time_to_the_next_stamp(between, joined, first, delay, second, overrun):
    work = np.array([15.0, 5.0 * joined])
    contacts = share_out(np.array([2.0, between]), work, np.array([True, False]), np.array([1, -1]), work > 0)
    assert contacts.delay.tolist() == [2, delay]
    assert contacts.minutes.tolist() == [first, second or 0]
    assert contacts.overrun.tolist() == [overrun, 0]
    assert contacts.served.tolist() == [True, second is not None]
