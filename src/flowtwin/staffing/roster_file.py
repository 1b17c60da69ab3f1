"""Roster files of totals or of shifts, daily, weekly or dated: read into a `Roster`, and written from one."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd

from flowtwin.arrays import Ints
from flowtwin.clock import DAY, DAY_NAMES, WEEK, Clock, minute_of_week
from flowtwin.engine.shifts import Shifts
from flowtwin.errors import InputError, listing
from flowtwin.logs.eventlog import EventLog
from flowtwin.logs.names import folded
from flowtwin.logs.tables import InputTable, frame_table, read_table
from flowtwin.logs.zones import YEAR
from flowtwin.selection import Where
from flowtwin.staffing.roster import PoolRoster, Roster
from flowtwin.staffing.roster_against_log import check_against_log
from flowtwin.staffing.roster_columns import USUAL_HEADINGS
from flowtwin.staffing.roster_costs import costs_by_group
from flowtwin.staffing.roster_frames import week_frame
from flowtwin.staffing.roster_rows import Row, read_rows
from flowtwin.staffing.roster_shifts import listed_days, pool_of_dated_shifts, week_of_shifts
from flowtwin.staffing.typical_week import dated_pool, lists_shifts
from flowtwin.state.attributes import Attribute, learn_attributes
from flowtwin.week import EVERY_DAY, format_days

MOST_ROWS = 500_000
MOST_YEARS = 30
ALIKE_NAMES = 0.8  # of their letters


def read_roster(
    source: str | Path | pd.DataFrame,
    activities: Sequence[str],
    clock: Clock | None = None,
    attributes: pd.DataFrame | Sequence[Attribute] = (),
) -> Roster:
    """Read and check a roster for a log with these activities. A `where` needs the `attributes` of its cases.

    Dated times with an offset from UTC are moved to the log's `clock`, if it has offsets too. Others stay as written.
    """
    return _read(source, activities, clock or Clock(), attributes)[0]


def roster_of(log: EventLog, source: str | Path | pd.DataFrame) -> Roster:
    """Read a roster, and check it against the visits of the log too."""
    roster, places = _read(source, log.activities, log.clock, log.attributes)
    for pool, place in zip(roster.pools, places, strict=True):
        check_against_log(pool, log, place)
    return roster


def _read(
    source: str | Path | pd.DataFrame,
    activities: Sequence[str],
    clock: Clock,
    attributes: pd.DataFrame | Sequence[Attribute],
) -> tuple[Roster, list[str]]:
    """With the place of each pool's first row."""
    is_frame = isinstance(source, pd.DataFrame)
    table = frame_table(source, "the roster") if is_frame else read_table(source, USUAL_HEADINGS)
    if len(table.frame) > MOST_ROWS:
        raise InputError(f"{table.source} has over {MOST_ROWS:,} rows. Keep only those at which the staff change.")
    known = learn_attributes(attributes) if isinstance(attributes, pd.DataFrame) else attributes
    rows, dated = read_rows(table, activities, clock, {each.name: each.values for each in known})
    if dated:
        _check_dates(rows, table)
    by_pool: dict[str, list[Row]] = {}
    for row in rows:
        by_pool.setdefault(folded(row.pool), []).append(row)
    days = listed_days(rows) if dated else None
    pools = tuple(_pool(own, table, days) for own in by_pool.values())
    places = [table.place(own[0].number) for own in by_pool.values()]
    _refuse_misspelled_pools(pools, places)
    return Roster(pools, table.source), places


def _refuse_misspelled_pools(pools: Sequence[PoolRoster], places: list[str]) -> None:
    """A step needs every pool that lists it, so a slip in a name would have it wait for two."""
    for (first, _), (second, place) in combinations(zip(pools, places, strict=True), 2):
        is_alike = SequenceMatcher(None, folded(first.name), folded(second.name)).ratio() >= ALIKE_NAMES
        if is_alike and set(first.activities) & set(second.activities):
            raise InputError(
                f'{place}: the pool "{second.name}" does the same work as "{first.name}", so a step would need one of '
                "each. If they are one pool, spell its name alike. If not, give them names that differ more."
            )


def roster_frame(roster: Roster) -> pd.DataFrame:
    """The (typical) week as the table of a roster file of totals."""
    return week_frame(roster, {}).drop(columns="until")


def _pool(rows: list[Row], table: InputTable, days: range | None) -> PoolRoster:
    """`days` are those that a dated roster lists."""
    name = rows[0].pool
    activities = _activities(rows, table)
    this_pool = f'{table.place(rows[0].number)}: the pool "{name}"'
    if not any(row.servers for row in rows):
        raise InputError(f"{this_pool} is never staffed, so its queue would never move. Give it staff, or remove it.")
    by_where: dict[Where, list[Row]] = {}
    for row in rows:
        by_where.setdefault(row.where, []).append(row)
    costs = costs_by_group(by_where, table, dated=days is not None)
    groups = {
        where: replace(_group(name, activities, own, table, days), where=where, cost=costs[where])
        for where, own in by_where.items()
        if any(row.servers for row in own)
    }
    if () in groups:
        groups = {where: _while_listed(group, groups[()]) for where, group in groups.items()}
    if not any(group.week.any() for group in groups.values()):
        raise InputError(f"{this_pool} is never staffed in a typical week. Check its rows, or remove it.")
    general = groups.pop((), PoolRoster(name, activities, np.zeros(WEEK, dtype=np.int64), cost=costs[()]))
    return replace(general, held_until=_held_until(rows, table), reserved=tuple(groups.values()))


def _group(
    name: str, activities: tuple[str, ...], rows: list[Row], table: InputTable, days: range | None
) -> PoolRoster:
    are_shifts = rows[0].length > 0
    if days is None:
        return PoolRoster(name, activities, week_of_shifts(rows) if are_shifts else _week(rows, table))
    if are_shifts:
        _refuse_long_gap(rows, table)
        return pool_of_dated_shifts(name, activities, rows, days)
    return dated_pool(name, activities, _dated_totals(rows, table))


def _while_listed(group: PoolRoster, general: PoolRoster) -> PoolRoster:
    """Reserved servers whose dates begin a week late, or end a week early, were opened or closed then."""
    if not (group.dated and general.dated):
        return group
    first = general.dated.starts[0]
    if group.dated.starts[0] - first >= WEEK:
        group = replace(group, dated=Shifts(np.append(first, group.dated.starts), np.append(0, group.dated.servers)))
    if group.dated and group.dated_until + WEEK <= general.dated_until < np.inf:
        group = replace(group, week=np.full(WEEK, group.dated.servers[-1]), dated_until=general.dated_until)
    return group


def _activities(rows: list[Row], table: InputTable) -> tuple[str, ...]:
    named = [row for row in rows if row.activities]
    if not named:
        raise InputError(f'{table.place(rows[0].number)}: the pool "{rows[0].pool}" has no activities. Name them.')
    for row in named:
        if set(row.activities) != set(named[0].activities):
            place = table.place(row.number)
            raise InputError(
                f'{place}: the pool "{row.pool}" does {listing(row.activities)}, but in row '
                f"{named[0].number} it does {listing(named[0].activities)}. List them all on each of its rows."
            )
    return named[0].activities


def _held_until(rows: list[Row], table: InputTable) -> tuple[str, ...] | None:
    """As with the activities, one row may say it for all."""
    named = [row for row in rows if row.held_until is not None]
    for row in named:
        if set(row.held_until or ()) != set(named[0].held_until or ()):
            raise InputError(
                f'{table.place(row.number)}: the pool "{row.pool}" has another "held_until" than in row '
                f"{named[0].number}. Give all its rows the same."
            )
    return named[0].held_until if named else None


def _changes(starts: Iterable[tuple[int, Row]], table: InputTable) -> dict[int, Row]:
    changes: dict[int, Row] = {}
    for minute, row in starts:
        other = changes.setdefault(minute, row)
        if other.servers != row.servers:
            raise InputError(
                f'{table.place(row.number)}: the pool "{row.pool}" has {row.servers} servers from the same time at '
                f"which row {other.number} gives it {other.servers}. Keep one row, with the total who are on duty, "
                'or add a column "to" if the rows are shifts.'
            )
    return changes


def _shifts(changes: dict[int, Row]) -> Shifts:
    starts = sorted(changes)
    return Shifts(np.array(starts, dtype=float), np.array([changes[start].servers for start in starts]))


def _week(rows: list[Row], table: InputTable) -> Ints:
    daily = (((day * DAY + row.minute) % WEEK, row) for row in rows if not row.days for day in EVERY_DAY)
    by_day = (((day * DAY + row.minute) % WEEK, row) for row in rows for day in row.days)
    # A row that names its days is an exception to one that does not.
    shifts = _shifts(_changes(daily, table) | _changes(by_day, table))
    # Before Monday's first row the position is -1, which is Sunday's last.
    week = shifts.servers[np.searchsorted(shifts.starts, np.arange(WEEK), side="right") - 1]
    for day in sorted(set(EVERY_DAY) - {day for row in rows for day in row.days or EVERY_DAY}):
        if week[day * DAY : (day + 1) * DAY].any():
            first = rows[0]
            raise InputError(
                f'{table.place(first.number)}: the pool "{first.pool}" has no row for {DAY_NAMES[day]}, so it is '
                f"unclear whether its {week[day * DAY]} servers stay on. Add one, with 0 if the pool is closed."
            )
    return week


def _dated_totals(rows: list[Row], table: InputTable) -> Shifts:
    shifts = _shifts(_changes(((row.minute, row) for row in rows), table))
    if lists_shifts(shifts.starts):
        _refuse_long_gap(rows, table)
    return shifts


def _refuse_long_gap(rows: list[Row], table: InputTable) -> None:
    before, *later = sorted(rows, key=lambda row: row.minute)
    for row in later:
        gap = row.minute - before.minute - before.length
        if gap > YEAR / 2:
            place = table.place(row.number)
            raise InputError(
                f'{place}: the pool "{row.pool}" has no row in the {gap / DAY:,.0f} days since '
                f"row {before.number}. Check the dates of both, or add rows for the shifts between them."
            )
        before = max(before, row, key=lambda row: row.minute + row.length)


def _check_dates(rows: list[Row], table: InputTable) -> None:
    first = min(rows, key=lambda row: row.minute)
    last = max(rows, key=lambda row: row.minute + row.length)
    if last.minute + last.length - first.minute > MOST_YEARS * YEAR:
        raise InputError(f"{table.place(last.number)} is over {MOST_YEARS} years after row {first.number}. Check both.")
    usual_length = np.median([row.length for row in rows])
    for row in rows:
        if usual_length <= DAY and row.length > WEEK:
            raise InputError(
                f"{table.place(row.number)}: the shift lasts {row.length / DAY:,.0f} days, while most last a day or "
                "less. Check its dates, or give each day its own row."
            )
    weekdays = minute_of_week(np.array([row.minute for row in rows], dtype=float)) // DAY
    for row, weekday in zip(rows, weekdays.tolist(), strict=True):
        if row.days and weekday not in row.days:
            raise InputError(
                f"{table.place(row.number)}: the date is a {DAY_NAMES[weekday]}, but the days are "
                f'"{format_days(row.days)}". Correct it, or remove the days: a dated row holds only once.'
            )
