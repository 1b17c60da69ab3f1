"""Who gets a bed although all are taken: classes that never wait, and places in the corridor."""

import numpy as np
import pandas as pd

from flowtwin.arrays import Flags, Floats
from flowtwin.clock import HOUR
from flowtwin.privacy import LEAST_GROUP, OTHER
from flowtwin.selection import Selection
from flowtwin.staffing.pool_steps import JUST_BEFORE, PoolSteps
from flowtwin.state.attributes import Attribute
from flowtwin.state.occupancy import present_at

PROMPT_SHARE = 0.8  # of a class, that have a bed as soon as in quiet times although others wait
MOST_USUAL_SHARE = 0.6  # of everyone, for that to mean anything
STAYING_ON_HOURS = np.arange(13)  # for which patients may keep reserved beds that have closed
USED_SHARE = 0.1  # of the takings that fill all earlier places, that go on to the next. Fewer are late stamps.
LATELY = "1h"  # A place that was in use within this time may just have been cleaned, and need no queue.


def taken_at_once(
    steps: PoolSteps, start: Floats, table: pd.DataFrame, attributes: tuple[Attribute, ...]
) -> tuple[Selection, ...]:
    # Only a queue in their own line shows that no bed of theirs was free: a fast track may be empty while others wait.
    found_queue = np.zeros(len(steps), dtype=bool)
    for line in np.unique(steps.line):
        own = steps.line == line
        found_queue[own] = present_at(steps.ready[own] - JUST_BEFORE, steps.ready[own], start[own]) > 0
    prompt = (start <= steps.ready)[found_queue]
    if len(prompt) < LEAST_GROUP or prompt.mean() > MOST_USUAL_SHARE:
        return ()
    classes = []
    for attribute in attributes:
        codes = attribute.codes(table[attribute.name])[steps.case[found_queue]]
        for code, value in enumerate(attribute.values or ()):
            own = prompt[codes == code]
            if value != OTHER and len(own) >= LEAST_GROUP and own.mean() >= PROMPT_SHARE:
                classes.append(Selection(attribute.name, (value,)))  # type: ignore[arg-type]
    return tuple(classes)


def corridor_of(steps: PoolSteps, start: Floats, given_back: Floats, queueing: Flags) -> tuple[int, ...]:
    """For each place beyond the count, the queue at which those who are `queueing` were put there."""
    *reserved, general = steps.servers.groups
    lately = steps.done[:, None] - HOUR * STAYING_ON_HOURS
    count = general.at(lately[:, :2]).max(axis=1) + sum(group.at(lately).max(axis=1) for group in reserved)
    occupancy = pd.Series(present_at(steps.done, steps.done, given_back), pd.to_datetime(steps.done, unit="m"))
    order = np.argsort(steps.done, kind="stable")
    is_rise = np.empty(len(steps), dtype=bool)
    is_rise[order] = ~(occupancy.iloc[order] <= occupancy.iloc[order].rolling(LATELY, closed="left").max())
    beyond = occupancy.to_numpy() - count
    gave_up = steps.abandoned
    waiting = present_at(start, steps.ready, start) + present_at(start, gave_up.ready, gave_up.left) + 1
    corridor: list[int] = []
    while (used := queueing & (beyond > len(corridor))).sum() >= LEAST_GROUP and (used & is_rise).any():
        opens_at = max(int(np.median(waiting[used & is_rise])), *corridor, 1)
        if used[queueing & (beyond >= len(corridor)) & (waiting >= opens_at)].mean() < USED_SHARE:
            break
        corridor.append(opens_at)
    return tuple(corridor)
