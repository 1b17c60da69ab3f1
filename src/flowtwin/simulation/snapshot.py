"""Who is where at one moment. A forecast starts from a snapshot, and a study from an empty department."""

import math
from dataclasses import dataclass, field

import pandas as pd

from flowtwin.arrays import Flags, Floats, Ints


@dataclass(frozen=True)
class Snapshot:
    """The arrays have a row for each patient who is present at `now`. Times are on the wall clock.

    Each is in a task of some `activity`, which has `minutes_left` of work. In a pool they are either `in_service`, or
    have `waited` so long. `entries` are the `Entry` of the task after it, and `memory` is the policy's by then.

    `turnarounds` are the minutes for which servers of each pool are still busy after an earlier task. `pace` is where
    each group's shared pace stands. `in_bed` marks, for each pool of beds, the patients who have one.
    """

    now: float
    arrival: Floats
    attributes: pd.DataFrame
    activity: Ints
    minutes_left: Floats
    in_service: Flags
    waited: Floats
    entries: Floats
    memory: Floats
    turnarounds: dict[str, tuple[float, ...]]
    recent_arrivals: Floats
    pace: Floats
    in_bed: dict[str, Flags] = field(default_factory=dict)
    complete_since: float = math.inf  # From then on, `recent_arrivals` has everyone.

    def __len__(self) -> int:
        return len(self.arrival)

    def __bool__(self) -> bool:
        """An empty department has a pace, and servers who are still busy."""
        return True
