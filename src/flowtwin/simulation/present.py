"""The cases that are already in the department when a replication starts."""

from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from flowtwin.arrays import Floats


class Place(NamedTuple):
    """Where a case stands as it enters a step. The census fields are those of `Entry`."""

    step: int
    activity: int
    group: int
    source: int
    since: float
    minutes: float
    elapsed: float


class Ongoing(NamedTuple):
    """A step that was entered at `ready` and is not over. It takes `minutes` in all, and has had `spent` of them."""

    place: Place
    ready: float
    minutes: float
    spent: float
    queueing: bool
    following: int
    memory: Floats


@dataclass(frozen=True)
class Present:
    """`turnarounds` are the minutes for which servers of each pool are still busy after an earlier step.

    `pace` is where each group's shared pace stands.
    """

    arrival: Floats
    attributes: pd.DataFrame
    ongoing: tuple[Ongoing, ...]
    turnarounds: dict[str, tuple[float, ...]]
    recent_arrivals: Floats
    pace: Floats
