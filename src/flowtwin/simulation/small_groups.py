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
        kept, pooled, pool_name = _pool(counts, names)
        rows = _pooled_rows(profile.by_class[attribute], kept, pooled)
        seen = _pooled_rows(judge.by_class[attribute], kept, pooled)[:, SEEN] * cases
        rows[seen.round() < LEAST_GROUP, TPIA] = np.nan
        if len(rows):
            shown = [names[at] for at in np.flatnonzero(kept)]
            classes[attribute] = (*shown, pool_name) if pooled.any() else tuple(shown)
            by_class[attribute] = rows
    return replace(profile, classes=classes, by_class=by_class)


def without_rare_routes(profile: Profile, cases: int) -> Profile:
    """Of a profile of so many real cases. An activity goes with the last of its routes."""
    routes = np.where((profile.routes * cases).round() < LEAST_GROUP, 0.0, profile.routes)
    kept = (routes + routes.T).sum(axis=0) > 0
    kept[-1] = True
    activities = tuple(profile.activities[at] for at in np.flatnonzero(kept[:-1]))
    return replace(profile, activities=activities, routes=routes[np.ix_(kept, kept)])


def _pool(counts: Floats, names: tuple[str, ...]) -> tuple[Flags, Flags, str]:
    """Which rows are kept, which are pooled, and the name of the pool. The row of missing values is never kept.

    A pool that is too small takes in the smallest other row, or the totals would give its figures away.
    """
    labels = np.array([*names, OTHER], dtype=object)[: len(counts)]
    named = np.arange(len(counts)) < len(names)
    large = counts >= LEAST_GROUP
    pooled = is_small(counts)
    if pooled.any():
        pooled |= labels == OTHER
    name = OTHER
    if is_small(counts[pooled].sum()):
        host = int(np.where(large, counts, np.inf).argmin())
        pooled[host] = True
        name = f"{labels[host]} and other"
    if counts[pooled].sum() < LEAST_GROUP:
        pooled[:] = False
    return named & large & ~pooled, pooled, name


def _pooled_rows(rows: Floats, kept: Flags, pooled: Flags) -> Floats:
    if not pooled.any():
        return rows[kept]
    own = rows[pooled]
    pool = np.nansum(own, axis=0)
    for column, weighed_by in {TPIA: SEEN, LOS: SHARE, LEFT: SHARE}.items():
        weight = own[:, weighed_by]
        known = ~np.isnan(own[:, column]) & (weight > 0)
        pool[column] = np.average(own[known, column], weights=weight[known]) if known.any() else np.nan
    return np.vstack([rows[kept], pool])
