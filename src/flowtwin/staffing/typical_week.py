"""The usual week behind a roster as it was worked."""

import numpy as np

from flowtwin.arrays import Floats, Ints
from flowtwin.clock import DAY, HOUR, WEEK, minute_of_week
from flowtwin.engine.shifts import Shifts
from flowtwin.staffing.roster import PoolRoster

UNUSUAL_RATIO = 1.5  # A day with this many times more, or fewer, staff hours than its weekday has is a holiday.
LASTING_CHANGE = 0.05
HOURS_TOLERANCE = 0.01


def dated_pool(name: str, activities: tuple[str, ...], dated: Shifts) -> PoolRoster:
    """A pool with its typical week, from the totals that were on duty."""
    first = dated.starts[0]
    last = dated.starts[-1]
    if not lists_shifts(dated.starts):
        # Rows that are weeks apart are standing changes, and the last one stays in force.
        minutes = np.arange(np.floor(last), np.floor(last) + WEEK)
        return PoolRoster(name, activities, whole_servers(usual_staff(dated.at(minutes), minutes[0])), dated)
    until = (last // DAY + 1) * DAY
    # Among shifts, a row that holds for over a week is a hole in the export, and says nothing of the usual staff.
    known = Shifts(dated.starts, np.where(np.diff(dated.starts, append=until) > WEEK, -1, dated.servers))
    week = typical_week(known, last if last - first >= WEEK else until)
    return PoolRoster(name, activities, week, dated, float(until))


def typical_week(worked: Shifts, until: float) -> Ints:
    """The usual staff in each minute of the week. Negative servers mark the times at which they are unknown."""
    minutes = np.arange(np.floor(worked.starts[0]), until)
    staff = worked.at(minutes)
    return whole_servers(usual_staff(_as_lately(np.where(staff < 0, np.nan, staff)), minutes[0]))


def _as_lately(staff: Floats) -> Floats:
    """If the last two weeks or more are all well above, or all well below, the mean, only they count."""
    weeks = staff[len(staff) % WEEK :].reshape(-1, WEEK)
    if len(weeks) < 3 or np.isnan(weeks[-1]).all():
        return staff
    means = _mean_or(weeks.T, np.full(len(weeks), np.nan))
    ratio = means / np.nanmean(means)
    for side in (ratio > 1 + LASTING_CHANGE, ratio < 1 - LASTING_CHANGE):
        if (lasting := int(np.argmin(side[::-1]))) >= 2:
            return np.where(np.arange(len(staff)) >= len(staff) - lasting * WEEK, staff, np.nan)
    return staff


def lists_shifts(starts: Floats) -> bool:
    """Whether the rows of a pool follow it from shift to shift, as opposed to noting a change now and then."""
    return len(starts) > 1 and bool(np.mean(np.diff(starts) > WEEK) < 1 / 3)


def usual_staff(staff: Floats | Ints, start: float) -> Floats:
    """The mean staff in each minute of the week, over ordinary days.

    `staff` has a value per minute from wall-clock minute `start`, NaN where it is unknown. A part of the week that it
    never covers takes the mean of the other days at that time.
    """
    before = int(minute_of_week(np.array([start]))[0])
    padding = (before, -(before + len(staff)) % WEEK)
    days = np.pad(staff.astype(np.float32), padding, constant_values=np.nan).reshape(-1, 7, DAY)
    known = ~np.isnan(days)
    # NaN sorts last. Of two middle values the higher is taken, since holidays close more often than they open.
    median = np.take_along_axis(np.sort(days, axis=0), known.sum(axis=0, keepdims=True) // 2, axis=0)
    worked = np.nansum(days, axis=2)
    expected = np.where(known, median, 0).sum(axis=2)
    ordinary = (worked <= UNUSUAL_RATIO * expected) & (expected <= UNUSUAL_RATIO * worked)
    usual = _mean_or(np.where(ordinary[:, :, None], days, np.nan), median[0])
    return np.where(np.isnan(usual), _mean_or(usual, np.nanmean(usual)), usual).reshape(WEEK)


def whole_servers(usual: Floats) -> Ints:
    """Round a week of staff, keeping its staff hours: near saturation, a few percent of them decide the waits."""
    servers = np.floor(usual + 0.5).astype(np.int64)
    missing = usual.sum() - servers.sum()
    if abs(missing) <= HOURS_TOLERANCE * usual.sum():
        return servers
    step = int(np.sign(missing))
    starts = np.union1d(np.arange(0, WEEK, HOUR), np.flatnonzero(np.diff(usual)) + 1)
    lengths = np.diff(starts, append=WEEK)
    error = step * (usual - servers)[starts]
    # The golden ratio scatters equally deserving hours over the week, where they would all fall on Monday.
    order = np.lexsort((np.arange(len(starts)) * 0.618034 % 1, -error.round(6)))
    # Rounding neither opens nor closes the pool.
    order = order[((error > 0) & (servers[starts] > 0) & (servers[starts] + step > 0))[order]]
    for span in order[np.cumsum(lengths[order]) - lengths[order] / 2 < abs(missing)]:
        servers[starts[span] : starts[span] + lengths[span]] += step
    return servers


def _mean_or(values: Floats, otherwise: Floats | np.floating) -> Floats:
    """The mean over the first axis of the values that are known, or `otherwise` where none is."""
    count = (~np.isnan(values)).sum(axis=0)
    return np.where(count > 0, np.nansum(values, axis=0, dtype=float) / np.maximum(count, 1), otherwise)
