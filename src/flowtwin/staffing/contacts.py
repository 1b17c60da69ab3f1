"""Shares out the time between two stamps, where the first marks the start of work whose end is not recorded."""

from typing import NamedTuple

import numpy as np

from flowtwin.arrays import Flags, Floats, Ints
from flowtwin.engine.visit_replay import LAST_STEP


class Contacts(NamedTuple):
    """A step is ready after its `delay`, and lasts `minutes`. Its server is busy for `overrun` minutes more.

    One that only marks the end of the work which the step before it began is not `served` anew.
    """

    delay: Floats
    minutes: Floats
    overrun: Floats
    served: Flags


def share_out(minutes: Floats, work: Floats, is_start: Flags, following: Ints, joined: Flags) -> Contacts:
    """`minutes` run from the stamp before each step to its own, without any wait. `work` is 0 outside the pool.

    The work of a step that `is_start` comes out of the minutes of the one `following`, if any. If that is `joined` to
    it, as the same pool's next step, the work ends by its stamp. Where there is no time for two contacts, it is one.
    """
    begun = np.flatnonzero(is_start & (following != LAST_STEP))
    after = following[begun]
    one_contact = joined[after] & ~is_start[after] & (minutes[after] <= work[begun] + work[after])
    used = np.where(one_contact, minutes[after], np.minimum(work[begun], minutes[after]))
    left = minutes.copy()
    left[after] -= used
    lasts = np.where(is_start, work, np.minimum(work, left))
    delay = np.where(is_start, left, left - lasts)
    lasts[begun] = used
    overrun = np.zeros(len(minutes))
    overrun[begun] = np.where(joined[after], 0.0, work[begun] - used)
    served = work > 0
    served[after[one_contact]] = False
    return Contacts(delay, lasts, overrun, served)
