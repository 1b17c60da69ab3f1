"""Who comes to a replication, and which of them are scored."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pandas as pd

from flowtwin.arrays import Floats
from flowtwin.arrivals import ArrivalProcess, Patients
from flowtwin.clock import DAY, HOUR, as_minutes
from flowtwin.rate_variation import RateForecast
from flowtwin.scenarios import Conditions

FIRST_DAY = as_minutes(pd.Timestamp("2001-01-01"))  # a Monday
RUN_OFF = DAY  # of a forecast


@dataclass(frozen=True)
class Period:
    """Wall-clock minutes. Cases that arrive from `scored_from` until `scored_until` are scored.

    They are followed to their end or, with `until_seen`, only until they are seen. Before the moment at which a
    replay `opens`, all goes as the log has it.
    """

    start: float
    scored_from: float
    scored_until: float
    last_arrival: float
    until_seen: bool = False
    opens: float = -np.inf

    @property
    def is_real(self) -> bool:
        """Whether its patients are, so that small groups of them must not be shown."""
        return self.opens > -np.inf


class Demand(Protocol):
    @property
    def period(self) -> Period: ...

    def patients(self, arrivals: ArrivalProcess, conditions: Conditions, seed: tuple[int, ...]) -> Patients: ...


@dataclass(frozen=True)
class Generated:
    """New arrivals. The scored days start on a Monday; more go on coming while the last of them finish."""

    days: int
    warm_up_days: int
    run_off_days: int
    first_day: float = FIRST_DAY

    @property
    def period(self) -> Period:
        until = self.first_day + self.days * DAY
        return Period(self.first_day - self.warm_up_days * DAY, self.first_day, until, until + self.run_off_days * DAY)

    def patients(self, arrivals: ArrivalProcess, conditions: Conditions, seed: tuple[int, ...]) -> Patients:
        days = self.warm_up_days + self.days + self.run_off_days
        return arrivals.draw(self.period.start, days, seed, conditions.arrival_factor, conditions.peak_arrival_factor)


@dataclass(frozen=True)
class Replayed:
    """The arrivals of a log, in order. Those before `scored_from` fill the department."""

    wall: Floats
    attributes: pd.DataFrame
    scored_from: float
    scored_until: float

    @property
    def period(self) -> Period:
        return Period(float(self.wall[0]), self.scored_from, self.scored_until, float(self.wall[-1]))

    def patients(self, arrivals: ArrivalProcess, conditions: Conditions, seed: tuple[int, ...]) -> Patients:
        keys = np.random.default_rng([*seed, 0]).integers(2**62, size=len(self.wall))
        return Patients(self.wall, self.attributes, keys)


@dataclass(frozen=True)
class Upcoming:
    """New arrivals from the moment `now`, as busy as the latest suggest. Those of the next `minutes` are scored."""

    now: float
    minutes: float
    rate_forecast: RateForecast

    @property
    def period(self) -> Period:
        return Period(self.now, self.now, self.now + self.minutes, self.now + self.minutes + RUN_OFF, until_seen=True)

    def patients(self, arrivals: ArrivalProcess, conditions: Conditions, seed: tuple[int, ...]) -> Patients:
        level = self.rate_forecast.draw(np.random.default_rng([*seed, 0]))
        factors = (conditions.arrival_factor, conditions.peak_arrival_factor)
        drawn = arrivals.at_level(self.now // HOUR * HOUR, level, seed, *factors)
        later = drawn.wall > self.now
        return Patients(drawn.wall[later], drawn.attributes[later].reset_index(drop=True), drawn.key[later])
