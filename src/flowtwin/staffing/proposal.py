"""A first roster, read from a log, for an analyst to correct."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components

from flowtwin.arrays import Flags, Floats, Ints
from flowtwin.clock import HOUR, WEEK_HOURS, minute_of_week
from flowtwin.errors import InputError
from flowtwin.logs.eventlog import EventLog
from flowtwin.logs.parallel import with_parallel_steps
from flowtwin.staffing.inference import inferred_pools
from flowtwin.staffing.roster import PoolRoster, Roster
from flowtwin.staffing.roster_file import roster_frame
from flowtwin.staffing.typical_week import usual_staff

SHARED_WORK = 0.3  # Lower would join two pools because one now and then helps the other out.
LONGEST_IDLE_MINUTES = 3 * HOUR
STRAY_WORK = 0.1  # An hour of the week with less than this share of a working hour's steps may stay unstaffed.
LEAST_NAMED_SHARE = 0.5  # of an activity's steps, for it to be work that staff do
LEAST_LASTING_SHARE = 0.05  # of an activity's steps, for it to be more than a marker


def propose_roster(log: EventLog) -> pd.DataFrame:
    """A weekly roster on whole hours, in the format of a roster file.

    It has the staff that the log names, and the beds and other staff that its queues imply.
    """
    named = tuple(_named_staff(log)) if "resource" in log.events else ()
    if pools := (*named, *inferred_pools(with_parallel_steps(log), named)):
        return roster_frame(Roster(pools, log.source))
    if "resource" in log.events:
        raise InputError(
            f"{log.source} has no activity that takes time and mostly names its staff, so no roster can be proposed. "
            "Check --resource, or write the roster by hand."
        )
    raise InputError(
        f"{log.source} names no staff, and no step of it clearly has a queue, so no roster can be proposed. "
        "Give the column of the staff as --resource, or write the roster by hand."
    )


def _named_staff(log: EventLog) -> Iterator[PoolRoster]:
    """Activities that are done by the same people form a pool. Its servers are the people who are usually at work."""
    person = log.events["resource"].cat.codes.to_numpy(np.int64)
    staffed = _staffed_steps(log, person >= 0)
    if not staffed.any():
        return
    for members in _sharing_staff(log.activity[staffed], person[staffed]):
        names = tuple(log.activities[member] for member in members)
        steps = staffed & np.isin(log.activity, members)
        week = _usual_week(log, steps, person[steps])
        yield PoolRoster(f"{names[0]} staff", names, week)


def _staffed_steps(log: EventLog, named: Flags) -> Flags:
    """The named steps of activities that a queue can form for: not markers such as the arrival, nor leaving."""
    lasts = (log.done > log.ready) | (log.done > log.events["start"].to_numpy(float))
    shares = pd.DataFrame({"named": named, "lasts": lasts}).groupby(log.activity).transform("mean")
    mostly_named = shares["named"].to_numpy() >= LEAST_NAMED_SHARE
    takes_time = shares["lasts"].to_numpy() > LEAST_LASTING_SHARE
    return named & mostly_named & takes_time & ~log.is_any(log.options.left)


def _sharing_staff(activity: Ints, person: Ints) -> list[Ints]:
    """Groups of activities whose work is spread over the same people, each with its most frequent one first."""
    counts = pd.DataFrame({"activity": activity, "person": person}).value_counts().unstack(fill_value=0)
    counts = counts.loc[counts.sum(axis=1).sort_values(ascending=False, kind="stable").index]
    shares = counts.div(counts.sum(axis=1), axis=0).to_numpy()
    overlap = np.array([np.minimum(row, shares).sum(axis=1) for row in shares])
    groups, group = connected_components(overlap >= SHARED_WORK, directed=False)
    return [counts.index.to_numpy()[group == each] for each in range(groups)]


def _usual_week(log: EventLog, steps: Flags, person: Ints) -> Ints:
    done = log.clock.wall(log.done[steps])
    start = done - (log.done - log.events["start"].to_numpy(float))[steps]
    begins, ends = _spells(person, start, done)
    first = np.floor(begins.min())
    changes = np.zeros(int(ends.max() - first) + 2)
    np.add.at(changes, (begins - first).astype(np.int64), 1)
    np.add.at(changes, (ends - first).astype(np.int64) + 1, -1)
    at_work = usual_staff(np.cumsum(changes), first).reshape(-1, HOUR).mean(axis=1)
    # Someone who waits for work leaves no trace, so quiet hours would otherwise look closed.
    completions = np.bincount(minute_of_week(done) // HOUR, minlength=WEEK_HOURS)
    is_open = completions >= STRAY_WORK * completions[completions > 0].mean()
    servers = np.maximum(np.floor(at_work + 0.5), is_open)
    return np.repeat(servers.astype(np.int64), HOUR)


def _spells(person: Ints, start: Floats, done: Floats) -> tuple[Floats, Floats]:
    """The beginnings and ends of the stretches in which one person is never long without a step."""
    steps = pd.DataFrame({"person": person, "start": start, "done": done}).sort_values(["person", "done"])
    between = steps.groupby("person")["done"].diff()
    usual_gap = np.nan_to_num(between.where(between <= LONGEST_IDLE_MINUTES).median())
    # A step that stays open overnight, or over a weekend, is not worked on all that time.
    earliest = steps["done"] - 4 * LONGEST_IDLE_MINUTES
    begins = steps["start"].fillna(steps["done"] - usual_gap).clip(lower=earliest)
    steps = steps.assign(start=begins).sort_values(["person", "start"])
    busy_until = steps.groupby("person")["done"].cummax()
    idle = steps["start"] - busy_until.groupby(steps["person"]).shift()
    spells = steps.groupby((~(idle <= LONGEST_IDLE_MINUTES)).cumsum())
    return spells["start"].min().to_numpy(), spells["done"].max().to_numpy()
