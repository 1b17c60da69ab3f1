"""Who has a bed at a log's last moment, and which beds are still being cleaned."""

from dataclasses import dataclass

import numpy as np

from flowtwin.arrays import Flags, Floats
from flowtwin.logs.eventlog import EventLog
from flowtwin.staffing.holds import takings
from flowtwin.staffing.queues import Queue


@dataclass(frozen=True)
class LiveBeds:
    """Each case that is `keeping` a bed has it unless its visit is over. Others were `given_back` before."""

    queue: Queue
    keeping: Flags
    given_back: Floats

    @classmethod
    def of(cls, queue: Queue, log: EventLog) -> "LiveBeds":
        taking, last_row = takings(log, queue.roster)
        ends = last_row[taking]
        is_over = log.is_any(queue.roster.held_until or ())[ends]
        return cls(queue, np.isin(np.arange(len(log.cases)), log.case[ends[~is_over]]), log.done[ends[is_over]])

    def clean_at(self, log: EventLog, present: Flags) -> Floats:
        return np.append(self.given_back, log.departure[self.keeping & ~present]) + self.queue.turnaround.minutes
