"""The rule of times: which day a time of day lies on.

A time takes its day from its own cell, or else from its own column of dates, or else from its visit. The date of a
visit is that of its arrival, and each other time of day is the first such time after the arrival.
"""

import numpy as np
import pandas as pd

from flowtwin.arrays import Flags, Floats, Ints
from flowtwin.clock import DAY, HOUR
from flowtwin.logs.usual import usually

EARLY_MINUTES = HOUR  # So long before the arrival, a time is a step ahead of registration, and not 23 hours later.
LATE_MINUTES = 2 * HOUR  # So long after the departure, a time is no more than a step that was charted late.
CLEAR_MINUTES = 8 * HOUR  # A visit that fits in so long would last twice that, read the other way round the clock.
NEARLY_A_DAY = 18 * HOUR
TELLING_VISITS = 50  # So many show how long the stays of a file can be.


def next_at(time_of_day: Floats, earliest: Floats) -> Floats:
    """The first reading of the wall clock, from `earliest` on, that shows this time of day."""
    wall = earliest // DAY * DAY + time_of_day % DAY
    return wall + DAY * (wall < earliest)


def date_visit_rows(wall: Floats, time_of_day: Floats, day: Floats) -> Floats:
    """The times of (visits, steps), with each `time_of_day` put in where `wall` lacks it."""
    undated = ~np.isnan(time_of_day)
    first = np.argmax(undated | ~np.isnan(wall), axis=1)
    on_the_day = np.where(undated, day[:, None] + time_of_day, wall)
    arrival = on_the_day[np.arange(len(wall)), first]
    dated = wall.copy()
    under_way = np.zeros(len(wall), dtype=bool)
    for step in range(wall.shape[1]):
        earliest = np.where(under_way, arrival, arrival - EARLY_MINUTES + 1)
        from_clock = next_at(time_of_day[:, step], earliest)
        dated[:, step] = np.where(undated[:, step], from_clock, wall[:, step])
        under_way |= dated[:, step] >= arrival + EARLY_MINUTES
    dated[:, -1] += DAY * (undated[:, -1] & _passes_a_day(dated, arrival))
    # A step outside its visit lies on the nearer side of it.
    after_departure = dated - dated[:, -1:]
    before_arrival = arrival[:, None] - (dated - DAY)
    return dated - DAY * (undated & (before_arrival > 0) & (before_arrival < after_departure))


def _passes_a_day(dated: Floats, arrival: Floats) -> Flags:
    """Which visits left a day later than they seem to, going by the steps that would follow their departure.

    Such steps may as well have been charted late. They count where the file has as many stays of nearly a day, or
    else where there are two of them and the file does not speak against it.
    """
    beyond = dated[:, :-1] - dated[:, -1:]
    doubtful = (beyond > LATE_MINUTES).sum(axis=1) > 0
    long_stays = dated[:, -1] - arrival > NEARLY_A_DAY
    if long_stays.sum() >= doubtful.sum():
        return doubtful
    two_steps = doubtful & ((beyond > 0).sum(axis=1) > 1)
    return two_steps & (len(dated) < TELLING_VISITS or 2 * long_stays.sum() >= two_steps.sum())


def date_event_rows(
    case: Ints, activity: Ints, has_arrival: bool, wall: Floats, time_of_day: Floats, day: Floats
) -> Floats:
    """The same for (events, columns): the arrival if there is one, the start if there is one, and the completion."""
    lead = int(has_arrival)
    first_time = time_of_day[:, lead]
    first_time = np.where(np.isnan(first_time), time_of_day[:, -1], first_time)
    rows = np.flatnonzero(~np.isnan(day + first_time) & (activity >= 0))
    events = pd.DataFrame({"case": case, "day": day, "time": first_time, "activity": activity}).iloc[rows]
    events = _round_the_clock(events)
    began = day + first_time
    if _has_own_dates(events):
        began = _nearest_its_case(began, time_of_day[:, -1] < first_time, case)
    elif has_arrival:
        arrival = wall[:, 0]
        arrival = np.where(np.isnan(arrival), day + time_of_day[:, 0], arrival)
        began = next_at(first_time, arrival - EARLY_MINUTES + 1)
    else:
        usually_ends = usually(_usual_share(events, "closes"))
        early = np.where(usually_ends, 0, EARLY_MINUTES - 1)
        earliest = events["day"] + _opening_times(events) - early
        began[events.index] = next_at(events["time"].to_numpy(), earliest.to_numpy())
    began = np.where(np.isnan(wall[:, lead]), began, wall[:, lead])
    dated = next_at(time_of_day, began[:, None] - EARLY_MINUTES + 1)
    if has_arrival:
        dated[:, 0] = next_at(time_of_day[:, 0], began - DAY + EARLY_MINUTES)
    return np.where(np.isnan(wall), dated, wall)


def _nearest_its_case(began: Floats, passes_midnight: Flags, case: Ints) -> Floats:
    """A step that passes midnight may have the date of its start or that of its end."""
    middle = pd.Series(np.where(passes_midnight, np.nan, began)).groupby(case).transform("median").to_numpy()
    return began - DAY * (passes_midnight & (began - middle > DAY / 2))


def _round_the_clock(events: pd.DataFrame) -> pd.DataFrame:
    """The events by `visit` (a case and a date). Each visit `opens` and `closes` where that makes it shortest."""
    events = events.sort_values(["case", "day", "time"], kind="stable")
    events["visit"] = events.groupby(["case", "day"]).ngroup()
    times = events.groupby("visit")["time"]
    overnight = times.transform("min") + DAY - times.transform("max")
    silences = {"opens": times.diff().fillna(overnight), "closes": (-times.diff(-1)).fillna(overnight)}
    for edge, silence in silences.items():
        events[edge] = events.index.isin(silence.groupby(events["visit"]).idxmax())
    longest_silence = silences["opens"].groupby(events["visit"]).transform("max")
    events["clear"] = DAY - longest_silence < CLEAR_MINUTES
    events["wraps"] = events["clear"] & (overnight < longest_silence)
    return events


def _has_own_dates(events: pd.DataFrame) -> bool:
    """Whether more cases pass midnight with a change of date than without one."""
    next_day = events["case"].diff().eq(0) & events["day"].diff().gt(0)
    crossings = next_day & (events["day"] + events["time"]).diff().lt(CLEAR_MINUTES)
    wraps = events["wraps"] & events["opens"]
    return bool(next_day.any() and crossings.sum() >= wraps.sum())


def _usual_share(events: pd.DataFrame, edge: str) -> pd.Series:
    """How often each event's activity is at that edge of the visits whose order is clear."""
    clear = events[events["clear"]]
    return events["activity"].map(clear.groupby("activity")[edge].mean()).fillna(0.0)


def _opening_times(events: pd.DataFrame) -> pd.Series:
    """For each event, the time of its visit's likeliest first activity. With nothing to go by, the first listed."""
    ranks = events.assign(share=_usual_share(events, "opens"), row=events.index)
    ranks["tie"] = np.where(ranks["share"] > 0, ranks["time"], ranks["row"])
    first = ranks.sort_values(["share", "tie"], ascending=[False, True]).groupby("visit")["time"].first()
    return events["visit"].map(first)
