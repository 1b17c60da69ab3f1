"""Checks a roster against the log: steps that cannot have been served under it, and waits that it cannot explain."""

from dataclasses import dataclass

import numpy as np

from flowtwin.arrays import Flags, Floats, Ints
from flowtwin.clock import DAY, DAY_NAMES, HOUR, minute_of_week
from flowtwin.errors import InputError
from flowtwin.staffing.work import QUIET, Work
from flowtwin.state.occupancy import present_at

LEAST_STEPS = 5
IMPOSSIBLE_SHARE = 0.03
TOO_FAST, TOO_SLOW = 0.72, 1.18  # the time that steps kept a server, over that of like steps in a quiet pool
THROUGHOUT = 0.7
TOO_FEW, TOO_MANY = "more was done than the rostered staff can have done", "cases waited while rostered staff were free"


@dataclass(frozen=True)
class Contradiction:
    pool: str
    when: str
    problem: str
    steps: int

    def __str__(self) -> str:
        return f'"{self.pool}", {self.when}: {self.problem} ({self.steps:,} steps in that time)'


def impossible(work: Work, turnaround: float) -> Flags:
    """The steps that no rostered server was free for, with the turnaround or without it."""
    if work.has_starts:
        start = work.with_recorded(work.swept(0.0))
        being_served = present_at(start, start, work.done)
        return being_served > np.maximum(work.shifts.at(start), work.shifts.at(start - 1))
    # A step that is recorded in the very minute of another may have been quick, and not impossible.
    return (
        (np.minimum(work.swept(0.0), work.swept(turnaround)) >= work.done)
        & (work.done > work.ready)
        & (~work.ties | (work.shifts.at(work.done) == 0))
    )


def check_pool(
    name: str, work: Work, start: Floats, turnaround: float, wall: Floats, source: str
) -> tuple[list[Contradiction], Flags]:
    """The contradictions by hour of the day or by weekday, and the steps that fall in them.

    A roster that is wrong at nearly all hours and days is refused.
    """
    service = work.done - (work.swept(turnaround) if work.has_starts else start)
    reference = work.done - start if work.has_starts else service
    usual = work.class_means(reference, None if work.has_starts else np.where(_quiet(work), 1.0, 1e-3))
    busy, usual, minute = service + turnaround, np.maximum(usual, 0) + turnaround, minute_of_week(wall)
    hour, day, unserved = minute % DAY // HOUR, minute // DAY, impossible(work, turnaround)
    by_hour, by_day = (_problems(key, unserved, busy, usual) for key in (hour, day))
    hours = [Contradiction(name, f"{first:02}:00-{last + 1:02}:00", why, n) for first, last, why, n in _runs(by_hour)]
    days = [Contradiction(name, _days(first, last), why, n) for first, last, why, n in _runs(by_day)]
    shares = [sum(found.steps for found in group) / len(work) for group in (hours, days)]
    if min(shares) >= THROUGHOUT:
        raise InputError(
            f"{source}: the log contradicts this roster throughout. {'; '.join(map(str, hours[:4]))}. "
            "Correct the number of servers, or take the pool out of the roster."
        )
    # A problem of one day shows in every hour, and one of a few hours on every day: name the narrower.
    found, key, problems = (
        (days, day, by_day) if days and (shares[1] < shares[0] or not hours) else (hours, hour, by_hour)
    )
    return found, np.array([problem is not None for problem, _ in problems])[key]


def _quiet(work: Work) -> Flags:
    """By the roster, unless that makes nearly every moment quiet, as it does when it lists too many staff."""
    return work.crowd <= min(QUIET, float(np.quantile(work.crowd, 0.25)))


def _problems(key: Ints, unserved: Flags, busy: Floats, usual: Floats) -> list[tuple[str | None, int]]:
    problems: list[tuple[str | None, int]] = []
    for rows in (key == value for value in range(key.max() + 1)):
        count, problem = int(rows.sum()), None
        noise = 3 * np.sqrt(count) * (busy - usual).std()
        if unserved[rows].sum() >= max(LEAST_STEPS, IMPOSSIBLE_SHARE * count):
            problem = TOO_FEW
        elif count >= LEAST_STEPS and abs((busy - usual)[rows].sum()) > noise:
            ratio = busy[rows].sum() / max(usual[rows].sum(), 1e-9)
            problem = TOO_FEW if ratio < TOO_FAST else TOO_MANY if ratio > TOO_SLOW else None
        problems.append((problem, count))
    return problems


def _runs(problems: list[tuple[str | None, int]]) -> list[tuple[int, int, str, int]]:
    runs: list[tuple[int, int, str, int]] = []
    for at, (problem, count) in enumerate(problems):
        if problem and runs and runs[-1][1:3] == (at - 1, problem):
            runs[-1] = (runs[-1][0], at, problem, runs[-1][3] + count)
        elif problem:
            runs.append((at, at, problem, count))
    return runs


def _days(first: int, last: int) -> str:
    return DAY_NAMES[first] if first == last else f"{DAY_NAMES[first]} to {DAY_NAMES[last]}"
