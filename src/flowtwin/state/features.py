"""The features of a case as it enters a step. Logs and simulations both reach them through `Observer.observe`."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from flowtwin.arrays import Floats, Ints
from flowtwin.clock import DAY, DAY_NAMES, FIRST_MONDAY
from flowtwin.compiled import compiled
from flowtwin.state import census
from flowtwin.state.attributes import Attribute
from flowtwin.state.census import Workload

BOUND_QUANTILE = 0.99  # Beyond it, training has too few steps to say what a crowd does.
LEAST_SPREAD = 0.1  # in logs, so that a measure that hardly varies is not blown up
WAVES = ("sin", "cos")
HARMONICS = 3  # of the day: enough for a change within about four hours
HOUR_NAMES = tuple(f"hour {wave} {k}" for k in range(1, HARMONICS + 1) for wave in WAVES)
CLOCK_NAMES = (*HOUR_NAMES, *DAY_NAMES)
OWN_NAMES = ("previous minutes", "step")


class Entry(NamedTuple):
    """A case enters a step. A table of entries is an array of floats with these columns."""

    lane: int  # which of the departments that are simulated together
    case: int  # a row of the observer's attribute features
    slot: int  # a row of the policy's memory
    step: int  # 0 for the virtual start step
    activity: int
    now: float
    wall: float
    previous: float  # the minutes of the step just completed, as the policy knows them
    elapsed: float  # the sum of those minutes
    source: int  # the census group that it was in,
    since: float  # from this instant
    target: int  # and the one that it is in now


LANE, CASE, SLOT, STEP, ACTIVITY, NOW, WALL, PREVIOUS, ELAPSED, SOURCE, SINCE, TARGET = range(len(Entry._fields))
CENTRE, SPREAD, BOUND = range(3)  # the rows of an observer's scaling


@dataclass(frozen=True)
class Encoder:
    """Turns entries into features: the measures (logged, bounded and standardised), the clock, then the attributes.

    Activity number `len(activities)` is the virtual start step. Without a `workload`, the only measures are the
    case's own: nothing of the crowd, and no elapsed time.
    """

    activities: tuple[str, ...]
    attributes: tuple[Attribute, ...]
    workload: Workload | None
    centre: Floats
    spread: Floats
    bound: Floats

    @classmethod
    def unscaled(
        cls, activities: tuple[str, ...], attributes: tuple[Attribute, ...], workload: Workload | None
    ) -> "Encoder":
        count = len(_measure_names(activities, workload))
        return cls(
            activities=activities,
            attributes=attributes,
            workload=workload,
            centre=np.zeros(count),
            spread=np.ones(count),
            bound=np.full(count, np.inf),
        )

    @property
    def names(self) -> tuple[str, ...]:
        static = (name for attribute in self.attributes for name in attribute.feature_names)
        return *_measure_names(self.activities, self.workload), *CLOCK_NAMES, *static

    def covers(self, activities: tuple[str, ...], attributes: tuple[Attribute, ...]) -> bool:
        """Whether these have no activity or value that is new to it."""
        return activities == self.activities and [a.values for a in attributes] == [a.values for a in self.attributes]

    def scaled_to(self, unscaled_features: Floats) -> "Encoder":
        """Standardise the measures, and hold them within what training has seen, or crowding could feed on itself."""
        measures = unscaled_features[:, : len(self.centre)]
        spread = np.maximum(measures.std(axis=0, dtype=float), LEAST_SPREAD)
        bound = np.quantile(measures, BOUND_QUANTILE, axis=0).astype(float)
        bound[: len(OWN_NAMES)] = measures[:, : len(OWN_NAMES)].max(axis=0)
        return replace(self, centre=measures.mean(axis=0, dtype=float), spread=spread, bound=bound)

    @property
    def crowd(self) -> range:
        """The columns that tell of other cases: first the totals, then those by activity."""
        return range(len(OWN_NAMES) + 1, len(self.centre))

    @property
    def sees_crowd(self) -> bool:
        return bool(np.isfinite(self.spread[self.crowd]).any())

    def blind_to(self, columns: range) -> "Encoder":
        """The same features, but these measures are always zero."""
        spread = self.spread.copy()
        spread[columns] = np.inf
        return replace(self, spread=spread)

    def bounded_at(self, quantile: float, features: Floats) -> "Encoder":
        """The same features, with the crowd held within a lower quantile of those given."""
        spread = np.nan_to_num(self.spread, posinf=0.0)
        measures = features[:, : len(self.centre)]
        bound = np.quantile(measures, quantile, axis=0) * spread + self.centre
        bound[: len(OWN_NAMES)] = self.bound[: len(OWN_NAMES)]
        return replace(self, bound=bound)


def _measure_names(activities: tuple[str, ...], workload: Workload | None) -> tuple[str, ...]:
    if workload is None:
        return OWN_NAMES
    return *OWN_NAMES, "elapsed minutes", *census.reading_names((*activities, "arrival"))


class Observer:
    """Keeps the census of several departments, and gives the features of each entry. Entries come in time order."""

    def __init__(self, encoder: Encoder, attribute_features: Floats, lanes: int = 1) -> None:
        workload = encoder.workload or Workload(np.zeros(0), np.zeros((0, 0)), 0.0)
        self._census = (*census.empty_census(lanes, len(workload.weights)), workload.rates)
        scaling = np.array([encoder.centre, encoder.spread, encoder.bound])
        self._constants = (workload.weights, scaling, attribute_features)
        self.counts_crowd = encoder.workload is not None

    def observe(self, entries: Floats) -> Floats:
        return _observe(entries, *self._census, *self._constants)

    def fill(self, lane: int, now: float, groups: Ints, since: Floats, recent_arrivals: Floats) -> None:
        """Fill a lane with cases that were there before `now`."""
        if self.counts_crowd:
            sums, times, rates = self._census
            visible = sums[lane, census.VISIBLE]
            np.add.at(visible, groups, np.exp(-np.outer(now - since, rates)))
            visible[-1] = np.exp(-np.outer(now - recent_arrivals, rates)).sum(axis=0)
            times[lane] = now

    def depart(self, lane: int, now: float, source: int, since: float) -> None:
        if self.counts_crowd:
            _move(*self._census, lane, now, source, since, census.NOWHERE)


@compiled
def _move(
    sums: Floats, times: Floats, rates: Floats, lane: int, now: float, source: int, since: float, target: int
) -> None:
    if now > times[lane]:
        census.advance(sums[lane], rates, now - times[lane])
        times[lane] = now
    census.move(sums[lane], rates, source, now - since, target)


@compiled
def _observe(
    entries: Floats, sums: Floats, times: Floats, rates: Floats, weights: Floats, scaling: Floats, static: Floats
) -> Floats:
    count = scaling.shape[1]
    first_static = count + 2 * HARMONICS + 7
    features = np.zeros((len(entries), first_static + static.shape[1]), dtype=np.float32)
    measures = np.empty(count)
    for row in range(len(entries)):
        entry = entries[row]
        out = features[row]
        measures[0] = entry[PREVIOUS]
        measures[1] = entry[STEP]
        if len(rates):
            lane = int(entry[LANE])
            source = int(entry[SOURCE])
            target = int(entry[TARGET])
            _move(sums, times, rates, lane, entry[NOW], source, entry[SINCE], target)
            measures[2] = entry[ELAPSED]
            census.read(sums[lane], weights, measures[3:])
        for i in range(count):
            bounded = min(np.log(1.0 + measures[i]), scaling[BOUND, i])
            out[i] = (bounded - scaling[CENTRE, i]) / scaling[SPREAD, i]
        _clock(entry[WALL], out[count:])
        for i in range(static.shape[1]):
            out[first_static + i] = static[int(entry[CASE]), i]
    return features


@compiled
def _clock(wall: float, out: Floats) -> None:
    days = (wall - FIRST_MONDAY) / DAY
    angle = 2 * np.pi * (days - np.floor(days))
    for k in range(HARMONICS):
        out[2 * k] = np.sin((k + 1) * angle)
        out[2 * k + 1] = np.cos((k + 1) * angle)
    out[2 * HARMONICS + int(np.floor(days)) % 7] = 1.0
