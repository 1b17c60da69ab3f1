"""Checks a roster against the log: steps that cannot have been served under it, and waits that it cannot explain."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np

from flowtwin.arrays import Flags, Floats, Ints
from flowtwin.clock import DAY, DAY_NAMES, HOUR, minute_of_week
from flowtwin.engine.shifts import Shifts
from flowtwin.errors import InputError
from flowtwin.staffing.pool_steps import QUIET, PoolSteps, StaffedPool
from flowtwin.state.occupancy import present_at

LEAST_EVIDENCE = 5  # steps in an hour of the day, or on a weekday
STANDARD_ERRORS = 4  # Every hour and weekday of every pool is tested, and times are skewed.
IMPOSSIBLE_SHARE = 0.03  # of a period's steps. A few can follow a break, or be stamped late.
# The time that steps kept a server, over that of like steps in a quiet pool:
TOO_FAST = 0.72
TOO_SLOW = 1.18
WITH_ABSENCE = 1.08  # as it commonly is at the busy hours of a true roster
STAYING_ON_MINUTES = 30
BUSY_WEIGHT = 1e-3  # of a step that met a crowd, which then only decides the classes that no quiet step has
MOST_QUIET_SHARE = 0.25  # of the steps
THROUGHOUT = 0.7  # the share of steps at contradicted times from which a roster is refused
MOST_CLEANING_SHARE = 0.25  # of the time for which a bed is kept
USUAL_CLEANING_MINUTES = 35
TOO_MANY_BEDS = (
    "cases waited while more of the rostered beds were empty than cleaning explains, or patients keep "
    'them for longer than "held_until" says'
)
NO_SERVER = 'cases were taken whom no server on duty may take, going by the hours and any "where"'
TOO_FEW = "more was done than the rostered staff can have done"
TOO_MANY = "cases waited while rostered staff were free"


@dataclass(frozen=True)
class Contradiction:
    pool: str
    when: str
    problem: str
    steps: int

    def __str__(self) -> str:
        return f'"{self.pool}", {self.when}: {self.problem} ({self.steps:,} steps in that time)'


def _impossible(steps: PoolSteps, turnaround: float) -> Flags:
    """The steps that no rostered server was free for, with the turnaround or without it."""
    if steps.has_starts:
        start = steps.starts(0.0)
        being_served = present_at(start, start, steps.done)
        return being_served > np.maximum(steps.shifts.at(start), steps.shifts.at(start - 1))
    lenient = replace(steps, servers=replace(steps.servers, groups=tuple(map(_staying_on, steps.servers.groups))))
    earliest = np.minimum.reduce([steps.swept(turnaround), lenient.swept(0.0), lenient.swept(turnaround)])
    nobody_on_duty = steps.shifts.at(steps.done) == 0
    # A step that is recorded in the very minute of another may have been quick, and not impossible.
    return (earliest >= steps.done) & (steps.done > steps.ready) & (~steps.ties | nobody_on_duty)


def _staying_on(shifts: Shifts) -> Shifts:
    """Staff who finish a step after their shift need not hold up those who relieve them."""
    starts = np.union1d(shifts.starts, shifts.starts + STAYING_ON_MINUTES)
    return Shifts(starts, np.maximum(shifts.at(starts), shifts.at(starts - STAYING_ON_MINUTES)))


def check_pool(
    name: str, steps: PoolSteps, turnaround: float, to_wall: Callable[[Floats], Floats], source: str
) -> tuple[list[Contradiction], Flags]:
    """The contradictions by hour of the day or by weekday, and the steps that fall in them.

    A roster that is wrong at nearly all hours and days is refused.
    """
    start = steps.starts(turnaround)
    service = steps.done - (steps.swept(turnaround) if steps.has_starts else start)
    reference = steps.done - start if steps.has_starts else service
    weight = None if steps.has_starts else np.where(_quiet(steps.crowd), 1.0, BUSY_WEIGHT)
    usual = steps.class_means(reference, weight)
    busy = service + turnaround
    usual = np.maximum(usual, 0) + turnaround
    unserved = _impossible(steps, turnaround)

    wall = to_wall(start)
    day = np.unique(wall // DAY, return_inverse=True)[1]

    def judge(rows: Flags) -> str | None:
        return _problem(rows, unserved, busy, usual, day)

    minute = minute_of_week(wall)
    hours, in_hours = _contradictions(name, minute % DAY // HOUR, judge, _hours)
    days, on_days = _contradictions(name, minute // DAY, judge, _days)
    if min(in_hours.mean(), on_days.mean()) >= THROUGHOUT:
        raise InputError(
            f"{source}: the log contradicts this roster throughout. {'; '.join(map(str, hours[:4]))}. "
            "Correct the number of servers, or take the pool out of the roster. The cause may also be a log whose "
            "times for these activities are starts: name those with --starts."
        )
    # A problem of one day shows in every hour, and one of a few hours on every day: name the narrower.
    if days and (on_days.mean() < in_hours.mean() or not hours):
        return days, on_days
    return hours, in_hours


def unstaffed_starts(
    name: str, steps: PoolSteps, starting: Flags, to_wall: Callable[[Floats], Floats]
) -> list[Contradiction]:
    """Where only starts are stamped, a roster is contradicted by cases that no server on duty may take."""
    start = steps.done[starting]
    on_duty = np.column_stack([_staying_on(group).at(start) > 0 for group in steps.servers.groups])
    nobody = (on_duty & steps.servers.takes[steps.line[starting]]).sum(axis=1) == 0

    def judge(rows: Flags) -> str | None:
        return NO_SERVER if _too_often(nobody[rows]) else None

    return _contradictions(name, minute_of_week(to_wall(start)) % DAY // HOUR, judge, _hours)[0]


def idle_beds(pool: StaffedPool, cleaning: float, kept_minutes: float, steps: int) -> list[Contradiction]:
    """Beds that are rostered and never used seem to be cleaned all that time."""
    is_given = pool.roster.turnaround is not None or pool.roster.inferred
    too_long = cleaning > max(MOST_CLEANING_SHARE * kept_minutes, USUAL_CLEANING_MINUTES) and not is_given
    return [Contradiction(pool.name, "when it is full", TOO_MANY_BEDS, steps)] if too_long else []


def _too_often(unserved: Flags) -> bool:
    by_chance = IMPOSSIBLE_SHARE * len(unserved)
    return bool(unserved.sum() >= max(LEAST_EVIDENCE, by_chance + STANDARD_ERRORS * np.sqrt(by_chance)))


def _quiet(crowd: Floats) -> Flags:
    """By the roster, unless that makes nearly every moment quiet, as it does when it lists too many staff."""
    return crowd <= min(QUIET, float(np.quantile(crowd, MOST_QUIET_SHARE)))


def _problem(rows: Flags, unserved: Flags, busy: Floats, usual: Floats, day: Ints) -> str | None:
    """What is wrong with the roster at the times of these steps, if anything."""
    count = int(rows.sum())
    excess = busy - usual
    if _too_often(unserved[rows]):
        return TOO_FEW
    if count < LEAST_EVIDENCE:
        return None
    # A wrong roster is wrong day after day. An absence slows all the steps of a few days.
    by_day = np.bincount(day[rows], excess[rows] - excess[rows].mean())
    noise = max(np.sqrt(count) * excess.std(), np.linalg.norm(by_day))
    expected = max(usual[rows].sum(), 1e-9)
    ratio = busy[rows].sum() / expected
    chance = STANDARD_ERRORS * noise / expected
    if ratio < min(TOO_FAST, 1 - chance):
        return TOO_FEW
    return TOO_MANY if ratio > max(TOO_SLOW, WITH_ABSENCE + chance) else None


def _contradictions(
    pool: str, period: Ints, judge: Callable[[Flags], str | None], spell: Callable[[int, int], str]
) -> tuple[list[Contradiction], Flags]:
    """One for each run of periods (hours or weekdays) with the same problem, and the steps that fall in any."""
    found = []
    doubted = np.zeros(len(period), dtype=bool)
    problems = [judge(period == each) for each in range(period.max() + 1)]
    for problem, run in groupby(range(len(problems)), key=problems.__getitem__):
        if problem:
            periods = list(run)
            rows = np.isin(period, periods)
            when = spell(periods[0], periods[-1])
            found.append(Contradiction(pool, when, problem, int(rows.sum())))
            doubted |= rows
    return found, doubted


def _hours(first: int, last: int) -> str:
    return f"{first:02}:00-{last + 1:02}:00"


def _days(first: int, last: int) -> str:
    return DAY_NAMES[first] if first == last else f"{DAY_NAMES[first]} to {DAY_NAMES[last]}"
