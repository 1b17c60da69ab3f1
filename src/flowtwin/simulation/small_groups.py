"""A profile as it may be shown: without the classes and routes that too few real cases have."""

from dataclasses import replace

import numpy as np

from flowtwin.arrays import Flags, Floats
from flowtwin.privacy import LEAST_GROUP, OTHER, is_small
from flowtwin.simulation.profile import BY_CLASS, Profile

SHARE, TPIA, LOS, LEFT, SEEN = range(len(BY_CLASS) + 1)


def with_pooled_classes(profile: Profile, judge: Profile, cases: int) -> Profile:
    """Pool the classes that are small among the `cases` real cases whose mix the profile `judge` has."""
    classes = {}
    by_class = {}
    for attribute, names in profile.classes.items():
        counts = np.nan_to_num(judge.by_class[attribute][:, SHARE] * cases).round()
        pooled, name = _pool(counts, cases - counts.sum(), names)
        rows = _pooled_rows(profile.by_class[attribute], pooled, bool(name))
        seen = _seen_share(_pooled_rows(judge.by_class[attribute], pooled, bool(name))) * cases
        rows[seen.round() < LEAST_GROUP, TPIA] = np.nan
        if len(rows):
            classes[attribute] = (*(each for each, gone in zip(names, pooled, strict=True) if not gone), *name)
            by_class[attribute] = rows
    return replace(profile, classes=classes, by_class=by_class)


def without_rare_routes(profile: Profile, cases: int) -> Profile:
    """Of a profile of so many real cases. An activity goes with the last of its routes."""
    routes = np.where((profile.routes * cases).round() < LEAST_GROUP, 0.0, profile.routes)
    kept = routes.any(axis=0) | routes.any(axis=1)
    kept[-1] = True
    activities = tuple(profile.activities[at] for at in np.flatnonzero(kept[:-1]))
    return replace(profile, activities=activities, routes=routes[np.ix_(kept, kept)])


def _pool(counts: Floats, missing: float, names: tuple[str, ...]) -> tuple[Flags, tuple[str, ...]]:
    """Which classes leave the table, and the name of their row if they get one.

    A pool that is too small takes in the smallest other class, or the totals would give its figures away.
    """
    pooled = counts < LEAST_GROUP
    if not counts[pooled].any() or pooled.all():
        return pooled, (OTHER,) if counts[pooled].sum() >= LEAST_GROUP else ()
    if not is_small(counts[pooled].sum()):
        return pooled | np.array([name == OTHER for name in names]), (OTHER,)
    if missing >= LEAST_GROUP:
        return pooled, ()
    host = int(np.where(pooled, np.inf, counts).argmin())
    pooled[host] = True
    return pooled, (OTHER if names[host] == OTHER else f"{names[host]} and other",)


def _pooled_rows(rows: Floats, pooled: Flags, with_pool: bool) -> Floats:
    if not with_pool:
        return rows[~pooled]
    own = rows[pooled]
    pool = np.nansum(own, axis=0)
    for column, weight in ((TPIA, _seen_share(own)), (LOS, own[:, SHARE]), (LEFT, own[:, SHARE])):
        known = ~np.isnan(own[:, column]) & (weight > 0)
        pool[column] = np.average(own[known, column], weights=weight[known]) if known.any() else np.nan
    return np.vstack([rows[~pooled], pool])


def _seen_share(rows: Floats) -> Floats:
    """Some saved profiles lack it. There, all who did not leave are taken to have been seen."""
    return rows[:, SEEN] if rows.shape[1] > SEEN else rows[:, SHARE] * (1 - rows[:, LEFT])
