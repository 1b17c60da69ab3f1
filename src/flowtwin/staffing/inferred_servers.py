"""How many servers a pool that no roster lists has in each hour of the day."""

import numpy as np
import pandas as pd
from scipy.special import xlogy

from flowtwin.arrays import Floats, Ints
from flowtwin.clock import DAY, HOUR, WEEK, minute_of_week
from flowtwin.logs.eventlog import EventLog
from flowtwin.staffing.patience import PATIENT
from flowtwin.staffing.pool_steps import JUST_BEFORE, LEAST_CLASS_MEAN, QUIET_SHARE, PoolSteps, StaffedPool
from flowtwin.staffing.roster import PoolRoster
from flowtwin.state.attributes import attribute_features, learn_attributes
from flowtwin.state.occupancy import present_at

HOURS = DAY // HOUR
CEILING = 0.99  # the quantile of the occupancy, since a few are taken beyond the count
PASSED_SHARE = 0.03  # three times as often as in the log
TIMES_CHANCE = 3
TRADES = 8
LEAST_BEDS = 3
BED_HOURS = 2  # that are judged together
LEAST_TAKINGS = 50  # in those hours, for them to show a ceiling
LEAST_BLOCKS = 3  # of such hours
SERVICE_SHARES = np.linspace(1.26, 0.64, 32)  # of the time that a step takes up a server. None is half of another.
PEAK_SERVERS = np.geomspace(1, 12, 60)  # that are tried where the length of the work is hidden
CHANGE_COST = 12.0  # of the staff from one hour to the next, in deviance
SERVER_COST = 0.5  # for each hour, so that one which is never full has no more than it shows
READINGS = 400_000  # of the crowd, evenly over the log
MOST_CROWD = 200


def beds_by_hour(log: EventLog, taken: Floats, given_back: Floats) -> Ints | None:
    """The ceiling of those between these two moments, or None. Hours that show none keep the one before.

    Where there is one, it would often be passed if patients of the same hours traded the lengths of their stays.
    """
    block = _hour(log, taken) // BED_HOURS
    rng = np.random.default_rng(0)
    stays = pd.Series(given_back - taken).groupby(block)
    traded = [present_at(taken, taken, taken + stays.transform(rng.permutation).to_numpy()) for _ in range(TRADES)]

    def by_block(values: Floats | Ints) -> "pd.core.groupby.SeriesGroupBy":
        return pd.Series(values).groupby(pd.Categorical(block, range(HOURS // BED_HOURS)), observed=False)

    def ceiling_and_passes(occupancy: Ints, others: list[Ints]) -> tuple[pd.Series, pd.Series]:
        ceiling = by_block(occupancy * 1.0).quantile(CEILING, "higher")
        return ceiling, by_block(np.mean(others > ceiling.to_numpy()[block], axis=0)).mean()

    ceiling, passed = ceiling_and_passes(present_at(taken, taken, given_back), traded)
    # A short log has few busy spells, and may pass any level in one trade and not in another.
    by_chance = max(ceiling_and_passes(traded[at], traded[:at] + traded[at + 1 :])[1].mean() for at in range(TRADES))
    is_reached = passed > max(PASSED_SHARE, TIMES_CHANCE * by_chance)
    is_reached &= (by_block(taken).size() >= LEAST_TAKINGS) & (ceiling >= LEAST_BEDS)
    if is_reached.sum() < LEAST_BLOCKS:
        return None
    most = ceiling[is_reached].max()
    # One bed fewer than the most is as likely one that was being cleaned.
    reached = ceiling.mask(ceiling >= most - 1, ceiling[is_reached & (ceiling >= most - 1)].median()).where(is_reached)
    carried = pd.concat([reached, reached]).ffill().iloc[len(reached) :]
    return np.repeat(np.fmax(carried, np.minimum(ceiling, most - 1)).round().to_numpy(np.int64), BED_HOURS)


def staff_by_hour(log: EventLog, activities: tuple[str, ...], ready: Floats) -> Ints:
    """Steps end at a rate that rises with the cases in them until all the staff are busy, and then levels off."""
    nobody = StaffedPool.during(log, PoolRoster("", activities, np.ones(WEEK, dtype=np.int64)))
    features = attribute_features(learn_attributes(log.attributes), log.attributes)
    steps = PoolSteps.of(log, nobody, features, np.full(len(log.done), PATIENT), ready)
    sojourn = steps.done - steps.ready
    quiet = steps.crowd <= np.quantile(steps.crowd, QUIET_SHARE)
    service = max(float(sojourn[quiet].mean()), JUST_BEFORE)
    is_hidden = bool(set(activities) & set(log.options.starts))
    work = (
        np.ones(len(steps)) if is_hidden else np.maximum(steps.class_means(sojourn, quiet) / service, LEAST_CLASS_MEAN)
    )

    def by_hour_and_crowd(times: Floats, weight: Floats) -> Floats:
        crowd = present_at(times - JUST_BEFORE, steps.ready, steps.done).clip(max=MOST_CROWD)
        table = np.bincount(_hour(log, times) * (MOST_CROWD + 1) + crowd, weight, HOURS * (MOST_CROWD + 1))
        return table.reshape(HOURS, -1)[:, 1:]

    readings, apart = np.linspace(steps.ready[0], steps.done.max(), READINGS, retstep=True)
    minutes = by_hour_and_crowd(readings, np.full(READINGS, apart))
    ended = by_hour_and_crowd(steps.done, work)
    peak_rate = (ended.sum(axis=1) / np.maximum(minutes.sum(axis=1), 1)).max()
    busy_minutes = PEAK_SERVERS / peak_rate if is_hidden else service / SERVICE_SHARES
    most = int(np.ceil(2 * peak_rate * busy_minutes.max())) + 2
    servers = np.arange(1, min(most, MOST_CROWD) + 1)

    def fitted(busy: float) -> tuple[float, Ints]:
        rate = np.minimum(np.arange(1, MOST_CROWD + 1) / service, servers[:, None] / busy)
        expected = np.maximum(minutes[:, None] * rate, JUST_BEFORE)
        deviance = 2 * (expected - xlogy(ended[:, None], expected)).sum(axis=2)
        return _steadiest(deviance + SERVER_COST * servers)

    return servers[min(map(fitted, busy_minutes), key=lambda each: each[0])[1]]


def _steadiest(costs: Floats) -> tuple[float, Ints]:
    """The choice for each hour that costs least in all, with its changes. Viterbi, for the middle day of three."""
    change = CHANGE_COST * (1 - np.eye(costs.shape[1]))
    so_far = np.zeros(costs.shape[1])
    came_from = []
    for cost in np.tile(costs, (3, 1)):
        came_from.append((so_far + change).argmin(axis=1))
        so_far = (so_far + change).min(axis=1) + cost
    path = [int(so_far.argmin())]
    for choices in reversed(came_from[1:]):
        path.append(choices[path[-1]])
    return float(so_far.min()), np.array(path[::-1][HOURS : 2 * HOURS])


def _hour(log: EventLog, instants: Floats) -> Ints:
    return minute_of_week(log.clock.wall(instants)) % DAY // HOUR
