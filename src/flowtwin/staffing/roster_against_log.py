"""Whether a roster's beds and reserved servers can be those of a log."""

import numpy as np

from flowtwin.arrays import Floats
from flowtwin.errors import InputError, listing
from flowtwin.logs.eventlog import EventLog
from flowtwin.privacy import LEAST_GROUP
from flowtwin.selection import meets, spelled
from flowtwin.staffing.roster import PoolRoster


def check_against_log(pool: PoolRoster, log: EventLog, place: str) -> None:
    """`place` is that of the pool's first row."""
    for name in pool.held_until or ():
        _check_comes_later(pool, name, log, place)
    if not pool.week.any():
        _check_all_are_taken(pool, log, place)


def _check_comes_later(pool: PoolRoster, name: str, log: EventLog, place: str) -> None:
    taken = _rows_by_case(log, pool.activities, np.fmin)
    given_back = _rows_by_case(log, (name,), np.fmax)
    if (given_back < taken).sum() > (given_back >= taken).sum():
        raise InputError(
            f'{place}: the pool "{pool.name}" is held until "{name}", which comes before {listing(pool.activities)} '
            'in most visits. Give "held_until" the later steps at which a patient gives it back, or "end".'
        )


def _rows_by_case(log: EventLog, activities: tuple[str, ...], pick: np.ufunc) -> Floats:
    rows = np.where(log.is_any(activities), np.arange(len(log.done)), np.nan)
    return np.asarray(pick.reduceat(rows, log.bounds[:-1]))


def _check_all_are_taken(pool: PoolRoster, log: EventLog, place: str) -> None:
    """Those with a missing value go to any server, and so do a few strays."""
    names = list({selection.attribute for group in pool.reserved for selection in group.where})
    cases = log.attributes.iloc[np.unique(log.case[log.is_any(pool.activities)])].dropna(subset=names)
    untaken = ~np.any([meets(group.where, cases) for group in pool.reserved], axis=0)
    if untaken.sum() >= LEAST_GROUP:
        reserved = listing(spelled(group.where) for group in pool.reserved)
        raise InputError(
            f'{place}: every server of "{pool.name}" is reserved, for {reserved}, but {untaken.sum():,} other cases '
            'need them too, and no server may take those. Add rows with a blank "where".'
        )
