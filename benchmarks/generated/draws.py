"""All the chance of a replication, drawn in bulk before it runs, so that scenarios can share it."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from generated import department as d
from generated.department import Demand, Department, Duration, Pool, Wards

AMBULANCE_CHANCES = np.array([0.85, 0.45, 0.22, 0.07, 0.02])  # by acuity
YEARS_PER_ACUITY = 7
AGE_SPREAD_YEARS = 21
OLDEST_AGE = 99
AGE_EFFECT = 0.004  # on the logarithm of an assessment's time, for each year
LEAST_URGENT_WHO_STAYS = 2  # an acuity

LONG_MODE_CHANCE = 0.25
LONG_MODE_RATIO = 3.5
TAIL_CHANCE = 0.1
TAIL_INDEX = 2.2  # of a Pareto distribution whose variance is barely finite
TAIL_START = 2.0  # times the ordinary service

MOST_SERVERS = 10
BREAK_WINDOW = (0.3, 0.75)  # the part of a shift in which breaks fall due
DRAIN_DAYS = 30  # after the last arrival, for the queue of an overloaded scenario


@dataclass(frozen=True)
class Arrivals:
    """Patients in order of arrival. A scenario keeps those whose `thinning` is below its factor."""

    time: np.ndarray
    acuity: np.ndarray
    age: np.ndarray
    by_ambulance: np.ndarray
    thinning: np.ndarray

    def since(self, time: float) -> "Arrivals":
        return Arrivals(**{name: values[self.time >= time] for name, values in vars(self).items()})


@dataclass(frozen=True)
class Work:
    """What patients need. The tables are (patients, steps), with NaN minutes for a step that is skipped."""

    minutes: np.ndarray
    turnaround: np.ndarray
    patience: np.ndarray


@dataclass(frozen=True)
class Shifts:
    """How each shift goes. The tables are (pools, shifts), and `break_due` is (pools, shifts, servers)."""

    start: np.ndarray
    is_short: np.ndarray
    pace: np.ndarray
    break_due: np.ndarray
    ward_pace: np.ndarray  # by hour, and empty without wards


def _lognormal(rng: Generator, spread: float, size: int) -> np.ndarray:
    """Draws with a mean of one."""
    return np.exp(spread * rng.standard_normal(size) - spread**2 / 2)


def _daily_factors(rng: Generator, source: Demand | Wards, days: int) -> np.ndarray:
    level = rng.standard_normal(days)
    fresh = np.sqrt(1 - source.daily_persistence**2)
    for day in range(1, days):
        level[day] = source.daily_persistence * level[day - 1] + fresh * level[day]
    return np.exp(source.daily_spread * level - source.daily_spread**2 / 2)


def draw_arrivals(rng: Generator, demand: Demand, days: int, density: float = 1.0) -> Arrivals:
    """A Poisson stream at `density` times the department's rate."""
    daily = demand.visits_per_day * np.resize(demand.weekday_profile, days) * _daily_factors(rng, demand, days)
    hourly = np.outer(daily, demand.hourly_profile).ravel() / 24
    hour = np.repeat(np.arange(len(hourly)), rng.poisson(density * hourly))
    count = len(hour)
    acuity = 1 + rng.choice(d.ACUITIES, count, p=demand.acuity_shares)
    age = rng.normal(demand.mean_age + YEARS_PER_ACUITY * (3 - acuity), AGE_SPREAD_YEARS)
    return Arrivals(
        time=np.sort(hour + rng.random(count)) * d.HOUR,
        acuity=acuity,
        age=np.abs(age).clip(max=OLDEST_AGE).astype(int),
        by_ambulance=rng.random(count) < AMBULANCE_CHANCES[acuity - 1],
        thinning=rng.uniform(0, density, count),
    )


def unit_times(rng: Generator, duration: Duration, size: int) -> np.ndarray:
    """Draws of the duration's shape, with a mean of one."""
    if duration.shape.endswith("gamma"):
        return rng.gamma(duration.variation**-2, duration.variation**2, size)
    if duration.shape == "bimodal":
        mode = np.where(rng.random(size) < LONG_MODE_CHANCE, LONG_MODE_RATIO, 1.0)
        mean = 1 + LONG_MODE_CHANCE * (LONG_MODE_RATIO - 1)
        return mode / mean * _lognormal(rng, duration.variation / 2, size)
    ordinary = _lognormal(rng, np.sqrt(np.log1p(duration.variation**2)), size)
    if duration.shape == "heavy tail":
        tail = TAIL_START * (1 + rng.pareto(TAIL_INDEX, size))
        mean = 1 + TAIL_CHANCE * (TAIL_START * TAIL_INDEX / (TAIL_INDEX - 1) - 1)
        return np.where(rng.random(size) < TAIL_CHANCE, tail, ordinary) / mean
    return ordinary


def _minutes(rng: Generator, duration: Duration, acuity: np.ndarray) -> np.ndarray:
    means = duration.mean_minutes * duration.acuity_ratio ** (3.0 - np.arange(d.ACUITIES + 1))
    return means[acuity] * unit_times(rng, duration, len(acuity))


def _steps_taken(rng: Generator, department: Department, acuity: np.ndarray) -> np.ndarray:
    """Flags of shape (steps, patients)."""
    routes = department.routes
    beds = department.beds

    def happens(chance: float | tuple[float, ...]) -> np.ndarray:
        return rng.random(len(acuity)) < np.broadcast_to(chance, d.ACUITIES)[acuity - 1]

    takes = np.ones((len(d.STEPS), len(acuity)), dtype=bool)
    if beds is None or beds.resuscitation:
        takes[d.TRIAGE] = acuity > 1
    takes[d.LAB] = happens(routes.lab)
    takes[d.IMAGING] = happens(routes.imaging)
    is_tested = takes[d.LAB] | takes[d.IMAGING]
    takes[d.REASSESSMENT] = is_tested & happens(routes.reassessment)
    takes[d.SECOND_LAB] = takes[d.REASSESSMENT] & happens(routes.second_round)
    takes[d.SECOND_REASSESSMENT] = takes[d.SECOND_LAB]
    takes[d.ADMISSION] = happens(routes.admission)
    takes[d.DISCHARGE] = ~takes[d.ADMISSION]
    if department.row_per_visit:
        # Tests leave no stamp here, so without a later contact no reader could tell them from boarding.
        takes[d.REASSESSMENT] |= is_tested & takes[d.ADMISSION]
    return takes


def _turnarounds(rng: Generator, pool: Pool, size: int) -> np.ndarray:
    """What keeps a server after a step, notes included."""
    turnaround = pool.turnaround_minutes * (rng.exponential(size=size) if pool.turnaround_is_random else 1.0)
    writes_notes = rng.random(size) < 1 / pool.notes_together
    return turnaround + writes_notes * pool.notes_together * pool.note_minutes


def draw_work(rng: Generator, department: Department, arrivals: Arrivals) -> Work:
    acuity = arrivals.acuity
    takes = _steps_taken(rng, department, acuity)
    minutes = np.full((len(acuity), len(d.STEPS)), np.nan)
    turnaround = np.zeros_like(minutes)
    for step, pool in enumerate(department.step_pools):
        if step == d.ROOMING and department.beds is None:
            continue
        who = np.flatnonzero(takes[step])
        minutes[who, step] = _minutes(rng, department.durations[d.ACTIVITIES[step]], acuity[who])
        if pool != d.NO_POOL:
            turnaround[who, step] = _turnarounds(rng, department.numbered_pools[pool], len(who))
    minutes[:, d.ASSESSMENT] *= np.exp(AGE_EFFECT * (arrivals.age - department.demand.mean_age))
    patience = np.full(len(acuity), np.inf)
    if department.patience:
        may_leave = acuity > LEAST_URGENT_WHO_STAYS
        patience[may_leave] = _minutes(rng, department.patience, acuity[may_leave])
    return Work(minutes, turnaround, patience)


def _ward_pace(rng: Generator, wards: Wards | None, days: int) -> np.ndarray:
    if wards is None:
        return np.empty(0)
    return np.outer(_daily_factors(rng, wards, days), wards.hourly_profile).ravel()


def draw_shifts(rng: Generator, department: Department, days: int) -> Shifts:
    length = department.shift_hours * d.HOUR
    first = department.first_shift_hour * d.HOUR % length - length
    start = np.arange(first, (days + DRAIN_DAYS) * d.DAY, length)
    pools = department.pools
    into_shift = length * rng.uniform(*BREAK_WINDOW, (len(pools), len(start), MOST_SERVERS))
    return Shifts(
        start=start,
        is_short=np.array([rng.random(len(start)) < pool.absence_chance for pool in pools]),
        pace=np.array([_lognormal(rng, pool.pace_spread, len(start)) for pool in pools]),
        break_due=start[:, None] + into_shift,
        ward_pace=_ward_pace(rng, department.wards, days + DRAIN_DAYS),
    )
