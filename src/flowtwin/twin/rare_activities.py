"""Pools the activities that too few cases have, so that a twin neither names them nor loses their work."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from flowtwin.arrays import Flags, Ints
from flowtwin.logs import EventLog
from flowtwin.privacy import OTHER
from flowtwin.staffing.roster import Roster


class _Role(NamedTuple):
    """What an activity means to the KPIs and the queues."""

    seen: bool = False
    left: bool = False
    pool: str | None = None


def pool_by_activity(roster: Roster | None) -> dict[str, str]:
    """The name of the pool that serves each pooled activity."""
    pools = roster.pools if roster else ()
    return {activity: pool.name for pool in pools for activity in pool.activities}


def cases_by_activity(log: EventLog, among: Flags | None = None) -> Ints:
    """How many cases have each activity."""
    size = len(log.activities)
    pairs = log.case * size + log.activity
    return np.bincount(np.unique(pairs if among is None else pairs[among[log.case]]) % size, minlength=size)


def pool_activities(
    log: EventLog, rare: Collection[str], kept: Collection[str], pool_of: Mapping[str, str]
) -> EventLog:
    """Each `rare` activity becomes `OTHER`, unless it has a role. Then it joins the commonest `kept` one of that role.

    One that has none to join stays as it is. So the KPIs and the work of each pool are the same as before. The old
    names stay among the log's `activities`, without events, since a roster may name them.
    """
    if not rare:
        return log
    cases = dict(zip(log.activities, cases_by_activity(log), strict=True))
    hosts = {_role(name, log, pool_of): name for name in sorted(kept, key=lambda name: cases.get(name, 0))}
    hosts[_Role()] = OTHER
    names = [hosts.get(_role(name, log, pool_of), name) if name in rare else name for name in log.activities]
    categories = list(dict.fromkeys([*log.activities, *names]))
    codes = pd.Index(categories).get_indexer(names)[log.activity]
    return replace(log, events=log.events.assign(activity=pd.Categorical.from_codes(codes, categories)))


def _role(activity: str, log: EventLog, pool_of: Mapping[str, str]) -> _Role:
    return _Role(seen=activity in log.options.seen, left=activity in log.options.left, pool=pool_of.get(activity))
