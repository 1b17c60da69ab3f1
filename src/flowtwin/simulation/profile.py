"""A log boiled down to the figures that results and reports show. It holds no id or time of any visit."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from flowtwin.arrays import Flags, Floats, Ints
from flowtwin.clock import DAY, HOUR, minute_of_week
from flowtwin.logs.eventlog import EventLog
from flowtwin.logs.kpis import TargetStays, kpis, visits
from flowtwin.privacy import LEAST_GROUP, neighbour_pools, without_extremes
from flowtwin.selection import label
from flowtwin.state.attributes import Attribute
from flowtwin.state.occupancy import mean_present

LEVELS = (np.arange(200) + 0.5) / 200
MOST_CLASSES = 12
MEASURES = ("kpis", "quantiles", "by_hour", "by_class")
BY_CLASS = ("share", "tpia_mean", "los_mean", "left_share")


@dataclass(frozen=True)
class Profile:
    """`quantiles` (at `LEVELS`) are of `tpia` and `los`. `by_hour` has 24 values for each measure.

    `routes[a, b]` is how often a case goes from activity `a` to `b`; the last row is the start, the last column the
    end. `by_class` has a row for each of an attribute's `classes`, perhaps one more for cases without a value,
    and the columns `BY_CLASS`. A further column weighs a class's TPIA: the share of all cases who are
    of it and were seen. `step_minutes` is the mean time of each activity, from the stamp that it follows to its own.
    """

    kpis: dict[str, float]
    quantiles: dict[str, Floats]
    by_hour: dict[str, Floats]
    activities: tuple[str, ...]
    routes: Floats
    classes: dict[str, tuple[str, ...]] = field(default_factory=dict)
    by_class: dict[str, Floats] = field(default_factory=dict)
    step_minutes: dict[str, float] = field(default_factory=dict)

    def blank(self) -> "Profile":
        """The same measures, with no values."""
        empty: dict[str, Any] = {
            part: {name: v * np.nan for name, v in getattr(self, part).items()} for part in MEASURES
        }
        return replace(self, step_minutes={}, **empty)

    def routes_among(self, activities: Sequence[str]) -> Floats:
        """`routes` with the rows and columns of these activities, which must include its own."""
        at = [*map(activities.index, self.activities), len(activities)]
        routes = np.zeros((len(activities) + 1,) * 2)
        routes[np.ix_(at, at)] = self.routes
        return routes


def profile(
    log: EventLog,
    scored: Flags,
    span: tuple[float, float],
    attributes: Sequence[Attribute],
    target_minutes: TargetStays,
    real_arrivals: bool = False,
) -> Profile:
    """Of the `scored` cases. The census is over the `span` of instants, and counts every case.

    With `real_arrivals`, an hour with few cases is pooled with its neighbours, and so are the extreme times.
    """
    own = log.select(scored)
    table = visits(own)
    measures = ("tpia", "los") if log.options.seen else ("los",)
    hour = hour_of_day(own.clock.wall(own.arrival[own.whole]))
    times = {name: table[name].to_numpy(float) for name in measures}
    hourly_mean = pooled_mean_by if real_arrivals else mean_by
    by_hour = {f"{name}_mean": hourly_mean(hour, minutes, 24) for name, minutes in times.items()}
    if real_arrivals:
        times = {name: without_extremes(minutes) for name, minutes in times.items()}
    edges = hourly_edges(*span)
    census = mean_present(edges, log.arrival, log.departure)
    by_hour["census"] = mean_by(hour_of_day(log.clock.wall(edges[:-1])), census, 24)
    shown = [a for a in attributes if a.values and len(a.values) <= MOST_CLASSES]
    return Profile(
        kpis(own, target_minutes) | {"census_mean": float(census.mean())},
        {name: pd.Series(minutes).quantile(LEVELS).to_numpy(float) for name, minutes in times.items()},
        by_hour,
        log.activities,
        _routes(log, scored & log.whole),
        {a.name: tuple(map(label, a.values or ())) for a in shown},
        {a.name: _by_class(a, own.attributes[a.name][own.whole], table) for a in shown},
        _step_minutes(log, scored & log.whole),
    )


def average(profiles: Sequence[Profile]) -> Profile:
    """The mean of the profiles of one model's runs. A figure that a run lacks is left out of its mean."""
    first = profiles[0]
    means = {
        part: {name: _mean([getattr(p, part).get(name, np.nan) for p in profiles]) for name in getattr(first, part)}
        for part in MEASURES
    }
    figures = {name: float(value) for name, value in means["kpis"].items()}
    activities = all_activities(profiles)
    routes = _mean([p.routes_among(activities) for p in profiles])
    minutes = pd.DataFrame([p.step_minutes for p in profiles]).mean().to_dict()
    by_class = means["by_class"]
    return Profile(figures, means["quantiles"], means["by_hour"], activities, routes, first.classes, by_class, minutes)


def all_activities(profiles: Sequence[Profile]) -> tuple[str, ...]:
    """Even runs of one model can differ in theirs, since a rare activity need not happen in each."""
    return tuple(dict.fromkeys(name for p in profiles for name in p.activities))


def hourly_edges(start: float, end: float) -> Floats:
    first = start // HOUR * HOUR
    return np.arange(first, max(end, first + HOUR) + 1e-6, HOUR)


def hour_of_day(wall: Floats) -> Ints:
    return minute_of_week(wall) % DAY // HOUR


def mean_by(group: Ints, values: Floats, groups: int) -> Floats:
    """The mean of the known values in each group, or NaN."""
    known = ~np.isnan(values) & (group >= 0)
    counts = np.bincount(group[known], minlength=groups)
    sums = np.bincount(group[known], values[known], groups)
    return np.divide(sums, counts, out=np.full(groups, np.nan), where=counts > 0)


def pooled_mean_by(group: Ints, values: Floats, groups: int) -> Floats:
    cases = np.bincount(group[~np.isnan(values)], minlength=groups)
    pool = neighbour_pools(cases)
    shown = (cases > 0) & (cases.sum() >= LEAST_GROUP)
    return np.where(shown, mean_by(pool[group], values, groups)[pool], np.nan)


def route_cases(log: EventLog, cases: Flags) -> Ints:
    """How many of these cases take each route, laid out as `Profile.routes`."""
    size = len(log.activities) + 1
    case = np.append(log.case[cases[log.case]], np.flatnonzero(cases))
    taken = np.unique(case * size**2 + _moves(log, cases)) % size**2
    return np.bincount(taken, minlength=size**2).reshape(size, size)


def _mean(values: Sequence[Floats | float]) -> Floats:
    stacked = np.array(values, dtype=float)
    counts = (~np.isnan(stacked)).sum(axis=0)
    return np.where(counts > 0, np.nansum(stacked, axis=0) / np.maximum(counts, 1), np.nan)


def _routes(log: EventLog, cases: Flags) -> Floats:
    size = len(log.activities) + 1
    counts = np.bincount(_moves(log, cases), minlength=size**2)
    return counts.reshape(size, size) / max(cases.sum(), 1)


def _step_minutes(log: EventLog, cases: Flags) -> dict[str, float]:
    """Of the activities that enough of these cases have for none to be picked out."""
    own = cases[log.case]
    size = len(log.activities)
    minutes = mean_by(log.activity[own], (log.done - log.ready)[own], size)
    takers = np.bincount(np.unique((log.case * size + log.activity)[own]) % size, minlength=size)
    return {log.activities[at]: float(minutes[at]) for at in np.flatnonzero(takers >= LEAST_GROUP)}


def _moves(log: EventLog, cases: Flags) -> Ints:
    """The route into each event of these cases, and then that out of each case, as a position in `Profile.routes`."""
    size = len(log.activities) + 1
    onward = (log.previous_activity * size + log.activity)[cases[log.case]]
    last = log.activity[log.bounds[1:] - 1][cases]
    return np.append(onward, last * size + size - 1)


def _by_class(attribute: Attribute, column: pd.Series, table: pd.DataFrame) -> Floats:
    rows = attribute.classes + 1
    codes = attribute.codes(column) % rows
    share = np.bincount(codes, minlength=rows) / max(len(codes), 1)
    means = (mean_by(codes, table[name].to_numpy(float), rows) for name in ("tpia", "los", "left"))
    seen = share * np.nan_to_num(mean_by(codes, table["tpia"].notna().to_numpy(float), rows))
    return np.column_stack([share, *means, seen])
