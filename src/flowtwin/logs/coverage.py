"""When arrivals were really being recorded."""

import numpy as np

from flowtwin.arrays import Floats, Ints
from flowtwin.clock import FIRST_MONDAY, HOUR, WEEK, minute_of_week
from flowtwin.logs.eventlog import EventLog

# In a Poisson stream, the chance that any silence of a log is taken for a gap is about exp(-SURPRISE).
SURPRISE = 7.0
MIN_OPEN_MINUTES = 2 * HOUR
NEIGHBOURS = 30  # So many arrivals on each side of a silence show how busy its season is.
OPEN_RATE_SHARE = 0.1  # An hour with less of the mean rate than this is one in which the doors are shut.
TAIL_ARRIVALS = 300  # With more than these, the longest hundredth of the silences is more than the gaps themselves.


def covered(log: EventLog) -> Floats:
    """The stretches of wall-clock minutes, as rows of (from, to), that are the exposure for arrival rates.

    They run from the first to the last arrival of the cases that began, less closed days and gaps in the extract.
    Hours in which nobody ever arrives, such as a clinic's nights, are covered.
    """
    arrivals = np.unique(log.clock.wall(log.arrival[log.cases["began"].to_numpy(bool)]))
    if not len(arrivals):
        return np.empty((0, 2))
    return _stretches(arrivals, gaps_after(arrivals))


def gaps_after(arrivals: Floats) -> Ints:
    """The positions of those arrivals (distinct, sorted, on the wall clock) that a gap follows."""
    gaps = np.empty(0, dtype=np.int64)
    if len(arrivals) < NEIGHBOURS:
        return gaps
    # Gaps dilute the weekly pattern, so it is measured again without those that were found.
    for _ in range(2):
        rate = _weekly_rate(arrivals, _stretches(arrivals, gaps))
        expected = np.diff(_accumulated(rate, arrivals))
        hourly = rate.reshape(-1, HOUR).mean(axis=1).repeat(HOUR)
        is_open = hourly > OPEN_RATE_SHARE * hourly.mean()
        open_minutes = np.diff(_accumulated(is_open, arrivals))
        # For a Poisson stream, `expected` is a standard exponential. Bursts and slow seasons stretch its scale.
        threshold = np.log(len(arrivals)) + SURPRISE
        surprising = expected > _overall_scale(expected) * threshold
        suspects = np.flatnonzero(surprising & (open_minutes >= MIN_OPEN_MINUTES)).tolist()
        confirmed = [i for i in suspects if expected[i] > _local_scale(expected, i) * threshold]
        gaps = np.array(confirmed, dtype=np.int64)
    return gaps


def _stretches(arrivals: Floats, gaps: Ints) -> Floats:
    return np.column_stack([arrivals[[0, *(gaps + 1)]], arrivals[[*gaps, -1]]])


def _weekly_rate(arrivals: Floats, stretches: Floats) -> Floats:
    """Arrivals in each minute of the week. Whole hours would expect arrivals before doors that open at 07:30."""
    weeks = np.zeros(WEEK)
    for first, last in np.floor(stretches).astype(np.int64) - FIRST_MONDAY:
        weeks += (last - np.arange(WEEK)) // WEEK - (first - 1 - np.arange(WEEK)) // WEEK
    return np.bincount(minute_of_week(arrivals), minlength=WEEK) / np.maximum(weeks, 1)


def _accumulated(per_minute: np.ndarray, wall: Floats) -> Floats:
    weeks, minute = np.divmod(wall - FIRST_MONDAY, WEEK)
    total = np.concatenate([[0], np.cumsum(per_minute)])
    return weeks * total[-1] + np.interp(minute, np.arange(WEEK + 1), total)


def _overall_scale(expected: Floats) -> float:
    """How much longer the longest hundredth of the silences is than in a Poisson stream."""
    arrivals = len(expected) + 1
    if arrivals <= TAIL_ARRIVALS:
        return 1.0
    return max(1.0, np.quantile(expected, 0.99, method="lower") / np.log(100))


def _local_scale(expected: Floats, position: int) -> float:
    """How much sparser than usual the arrivals are, on the busier side of a silence, by the longest fifth."""
    before = expected[:position][-NEIGHBOURS:]
    after = expected[position + 1 :][:NEIGHBOURS]
    longest_fifth = [float(np.quantile(side, 0.8)) for side in (before, after) if len(side)]
    return min(longest_fifth) / np.log(5)
