"""A log as a policy learns from it: each step's features on entry, its minutes, and the activity that came next."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from flowtwin.arrays import Flags, Floats, Ints
from flowtwin.logs.eventlog import EventLog
from flowtwin.state import features as column
from flowtwin.state.attributes import attribute_features, learn_attributes
from flowtwin.state.census import NOWHERE, Workload
from flowtwin.state.features import Encoder, Entry, Observer

UNKNOWN = -1


@dataclass(frozen=True)
class Steps:
    """The steps of some cases, one case after another, each beginning with its virtual start step.

    Number `len(activities)` is the start step in `activity`, and the end of the case in `following`. Where there is
    nothing to learn, `minutes` is NaN or `following` is -1. The last `static` features are the case's attributes.
    """

    activities: tuple[str, ...]
    feature_names: tuple[str, ...]
    static: int
    case: Ints
    activity: Ints
    features: Floats
    minutes: Floats
    following: Ints
    wall: Floats  # when the step was entered
    weight: Floats

    @cached_property
    def bounds(self) -> Ints:
        """The steps of the `i`th case are rows `bounds[i]` to `bounds[i + 1]`."""
        return np.append(np.flatnonzero(np.diff(self.case, prepend=-1)), len(self.case))

    @cached_property
    def lengths(self) -> Ints:
        return np.diff(self.bounds)

    @cached_property
    def minutes_before(self) -> Floats:
        """Of each step's earlier ones in its case."""
        minutes = pd.Series(np.nan_to_num(self.minutes))
        return (minutes.groupby(self.case).cumsum() - minutes).clip(lower=0).to_numpy()

    def __len__(self) -> int:
        return len(self.case)

    def select(self, keep: Flags) -> "Steps":
        """The steps that are marked. Keep whole cases, or their beginnings."""
        names = ("case", "activity", "features", "minutes", "following", "wall", "weight")
        return replace(self, **{name: getattr(self, name)[keep] for name in names})

    def by_position(self, cases: Ints) -> list[Ints]:
        """The rows of the first steps of these cases, longest case first, then of their second steps, and so on."""
        cases = cases[np.argsort(-self.lengths[cases], kind="stable")]
        first = self.bounds[cases]
        lengths = self.lengths[cases]
        alive = np.searchsorted(-lengths, -np.arange(lengths[0]), side="left")
        return [first[:count] + position for position, count in enumerate(alive)]


def activity_numbers(log: EventLog, activities: tuple[str, ...]) -> Ints:
    """The position of each event's activity among `activities`, or `UNKNOWN`."""
    return pd.Index(activities).get_indexer(log.activities)[log.activity]


def learn_encoder(log: EventLog, learned: Flags, minutes: Floats, crowd: bool) -> Encoder:
    """Learn the vocabulary and scales from the marked cases. The others count in the census only."""
    own = log.select(learned)
    attributes = learn_attributes(own.attributes)
    workload = None
    if crowd:
        workload = Workload.learn(own.previous_activity, own.done - own.ready, len(own.activities) + 1)
    encoder = Encoder.unscaled(own.activities, attributes, workload)
    steps = encode(log, encoder, minutes)
    return encoder.scaled_to(steps.features[learned[steps.case]])


def encode(log: EventLog, encoder: Encoder, minutes: Floats, planned: Ints | None = None) -> Steps:
    """The steps of every case, given the minutes of each event as the policy is to know them.

    They are in the log's planned order, unless another is given.
    """
    planned = log.planned_order if planned is None else planned
    start = len(encoder.activities)
    first = log.bounds[:-1]
    case = np.insert(log.case, first, np.arange(len(first)))
    activity = np.insert(activity_numbers(log, encoder.activities)[planned], first, start)
    minutes = np.insert(minutes[planned], first, 0.0)
    entries = _entries(log, planned, case, np.where(activity == UNKNOWN, start, activity), minutes, start)
    last = np.flatnonzero(np.diff(case, append=-1))
    exits = _exits(log, entries[last], encoder.workload)
    table = np.vstack([entries, exits])
    order = np.argsort(table[:, column.NOW], kind="stable")
    static = attribute_features(encoder.attributes, log.attributes)
    in_time_order = Observer(encoder, static).observe(table[order])
    features = in_time_order[np.argsort(order)[: len(entries)]]
    following = np.roll(activity, -1)
    following[last] = np.where(log.cases["finished"], start, UNKNOWN)
    return Steps(
        activities=encoder.activities,
        feature_names=encoder.names,
        static=static.shape[1],
        case=case,
        activity=activity,
        features=features,
        minutes=minutes,
        following=following,
        wall=entries[:, column.WALL].copy(),
        weight=np.ones(len(case)),
    )


def _entries(log: EventLog, planned: Ints, case: Ints, activity: Ints, minutes: Floats, start: int) -> Floats:
    first = log.bounds[:-1] + np.arange(len(log.cases))
    step = np.arange(len(case)) - first[case]
    # A step is decided once all that were planned before it are done.
    latest_done = np.insert(log.done[np.maximum.accumulate(planned)], log.bounds[:-1], log.arrival)
    now = np.where(step > 0, np.roll(latest_done, 1), latest_done)
    previous = np.where(step > 0, np.roll(np.nan_to_num(minutes), 1), 0.0)
    target = np.where(step > 0, np.roll(activity, 1), start)
    entries = np.zeros((len(case), len(Entry._fields)))
    entries[:, column.CASE] = case
    entries[:, column.STEP] = step
    entries[:, column.ACTIVITY] = activity
    entries[:, column.NOW] = now
    entries[:, column.WALL] = log.clock.wall(now)
    entries[:, column.PREVIOUS] = previous
    entries[:, column.ELAPSED] = pd.Series(previous).groupby(case).cumsum()
    entries[:, column.SOURCE] = np.where(step > 0, np.roll(target, 1), NOWHERE)
    entries[:, column.SINCE] = np.where(step > 0, np.roll(now, 1), now)
    entries[:, column.TARGET] = target
    return entries


def _exits(log: EventLog, last_entries: Floats, workload: Workload | None) -> Floats:
    """The census moves of each case's last event. An unfinished case stays, unless its record was plainly dropped."""
    if workload is None:
        return np.empty((0, len(Entry._fields)))
    silent_minutes = log.done.max() - log.departure
    stays = ~log.cases["finished"].to_numpy(bool) & (silent_minutes <= workload.longest_gap)
    exits = last_entries.copy()
    exits[:, column.SOURCE] = last_entries[:, column.TARGET]
    exits[:, column.SINCE] = last_entries[:, column.NOW]
    exits[:, column.NOW] = log.departure
    exits[:, column.TARGET] = np.where(stays, last_entries[:, column.ACTIVITY], NOWHERE)
    return exits
