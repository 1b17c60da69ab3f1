"""The usual week behind a roster as it was worked."""

import numpy as np

from flowtwin.arrays import Floats, Ints
from flowtwin.clock import DAY, HOUR, WEEK, minute_of_week
from flowtwin.engine.shifts import Shifts
from flowtwin.staffing.roster import PoolRoster

UNUSUAL_RATIO = 1.5  # A day with this many times more, or fewer, staff hours than its weekday has is a holiday.
LASTING_CHANGE = 0.05  # of a week's staff hours. Less comes and goes with illness and leave.
HOURS_TOLERANCE = 0.01  # of the week's staff hours, that rounding may lose or gain
MOST_LONG_GAPS = 1 / 3  # of the gaps between rows. A list of shifts has few that last over a week.
GOLDEN_RATIO = 0.618034
UNKNOWN_SERVERS = -1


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
    is_hole = np.diff(dated.starts, append=until) > WEEK
    known = Shifts(dated.starts, np.where(is_hole, UNKNOWN_SERVERS, dated.servers))
    week = typical_week(known, last if last - first >= WEEK else until)
    return PoolRoster(name, activities, week, dated, float(until))


def typical_week(worked: Shifts, until: float) -> Ints:
    """The usual staff in each minute of the week. Negative servers mark the times at which they are unknown."""
    minutes = np.arange(np.floor(worked.starts[0]), until)
    staff = worked.at(minutes)
    lately = _as_lately(np.where(staff < 0, np.nan, staff))
    return whole_servers(usual_staff(lately, minutes[0]))


def _as_lately(staff: Floats) -> Floats:
    """If the last two weeks or more are all well above, or all well below, the mean, only they count."""
    weeks = staff[len(staff) % WEEK :].reshape(-1, WEEK)
    if len(weeks) < 3 or np.isnan(weeks[-1]).all():
        return staff
    means = _mean_or(weeks.T, np.full(len(weeks), np.nan))
    ratio = means / np.nanmean(means)
    for side in (ratio > 1 + LASTING_CHANGE, ratio < 1 - LASTING_CHANGE):
        if (lasting := int(np.argmin(side[::-1]))) >= 2:
            changed = np.arange(len(staff)) >= len(staff) - lasting * WEEK
            return np.where(changed, staff, np.nan)
    return staff


def lists_shifts(starts: Floats) -> bool:
    """Whether the rows of a pool follow it from shift to shift, as opposed to noting a change now and then."""
    long_gaps = np.diff(starts) > WEEK
    return len(long_gaps) > 0 and bool(long_gaps.mean() < MOST_LONG_GAPS)


def usual_staff(staff: Floats | Ints, start: float) -> Floats:
    """The mean staff in each minute of the week, over ordinary days.

    `staff` has a value per minute from wall-clock minute `start`, NaN where it is unknown. A part of the week that it
    never covers takes the mean of the other days at that time.
    """
    before = int(minute_of_week(np.array([start]))[0])
    padding = (before, -(before + len(staff)) % WEEK)
    whole_weeks = np.pad(staff.astype(np.float32), padding, constant_values=np.nan)
    days = whole_weeks.reshape(-1, 7, DAY)
    known = ~np.isnan(days)
    # NaN sorts last. Of two middle values the higher is taken, since holidays close more often than they open.
    median = np.take_along_axis(np.sort(days, axis=0), known.sum(axis=0, keepdims=True) // 2, axis=0)
    worked = np.nansum(days, axis=2)
    expected = np.where(known, median, 0).sum(axis=2)
    ordinary = (worked <= UNUSUAL_RATIO * expected) & (expected <= UNUSUAL_RATIO * worked)
    ordinary_days = np.where(ordinary[:, :, None], days, np.nan)
    usual = _mean_or(ordinary_days, median[0])
    other_days = _mean_or(usual, np.nanmean(usual))
    return np.where(np.isnan(usual), other_days, usual).reshape(WEEK)


def whole_servers(usual: Floats) -> Ints:
    """Round a week of staff, keeping its staff hours: near saturation, a few percent of them decide the waits."""
    servers = np.floor(usual + 0.5).astype(np.int64)
    missing = usual.sum() - servers.sum()
    if abs(missing) <= HOURS_TOLERANCE * usual.sum():
        return servers
    step = int(np.sign(missing))
    changes = np.flatnonzero(np.diff(usual)) + 1
    starts = np.union1d(np.arange(0, WEEK, HOUR), changes)
    lengths = np.diff(starts, append=WEEK)
    error = step * (usual - servers)[starts]
    # The golden ratio scatters equally deserving hours over the week, where they would all fall on Monday.
    scatter = np.arange(len(starts)) * GOLDEN_RATIO % 1
    order = np.lexsort((scatter, -error.round(6)))
    # Rounding neither opens nor closes the pool.
    rounded = servers[starts]
    may_change = (error > 0) & (rounded > 0) & (rounded + step > 0)
    order = order[may_change[order]]
    halfway = np.cumsum(lengths[order]) - lengths[order] / 2
    for span in order[halfway < abs(missing)]:
        servers[starts[span] : starts[span] + lengths[span]] += step
    return servers


def _mean_or(values: Floats, otherwise: Floats | np.floating) -> Floats:
    """The mean over the first axis of the values that are known, or `otherwise` where none is."""
    count = (~np.isnan(values)).sum(axis=0)
    total = np.nansum(values, axis=0, dtype=float)
    return np.where(count > 0, total / np.maximum(count, 1), otherwise)
