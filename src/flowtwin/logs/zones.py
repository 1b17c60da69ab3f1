"""From readings of a wall clock to instants, across changes of the clock."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd

from flowtwin.arrays import Flags, Floats, Ints
from flowtwin.clock import DAY, HOUR, Clock, as_times
from flowtwin.errors import InputError
from flowtwin.logs.ledger import Ledger, Note
from flowtwin.logs.times import ROUNDING_MINUTES, Times

YEAR = 365 * DAY
_ZONE_STEP = 30  # Every zone changes its clock on a half hour of UTC.
_DISORDER_RATIO = 0.001  # Rows against the run of a sorted file, for each that follows it.
_TELLING_ROWS = 100  # With no more than these, a whole file may be in order of time by chance.
_NAME_THE_ZONE = "Name the department's zone, such as --timezone America/Toronto."


@dataclass(frozen=True)
class Instants:
    """The instants that readings may stand for. The two differ only in the hour that repeats as clocks go back."""

    early: Floats
    late: Floats

    @property
    def repeated(self) -> Flags:
        return self.late > self.early

    def not_before(self, previous: Floats) -> Floats:
        """The earliest choice that does not precede `previous`."""
        return np.where(self.early < previous, self.late, self.early)

    def not_after(self, following: Floats) -> Floats:
        """The latest choice that does not pass `following`."""
        return np.where(self.late <= following, self.late, self.early)

    def in_file_order(self, case: Ints) -> Floats:
        """A reading that is listed after a later one is from the second pass, if the file is in order of time."""
        if not self.repeated.any():
            return self.early
        plain = ~self.repeated & ~np.isnan(self.early)
        for group in (np.zeros_like(case), case):
            gaps = pd.Series(self.early[plain]).groupby(group[plain]).diff()
            forward = (gaps > 0).sum()
            backward = (gaps < 0).sum()
            in_order = min(forward, backward) <= _DISORDER_RATIO * max(forward, backward)
            if in_order and (group is case or plain.sum() > _TELLING_ROWS):
                rows = np.flatnonzero(self.repeated)[:: 1 if forward >= backward else -1]
                early = self.early[rows]
                latest = np.full(len(case), np.nan)
                latest[rows] = pd.Series(early).groupby([group[rows], _night(early)]).cummax()
                return self.not_before(latest)
        return self.early


def local_clock(columns: Sequence[Times], timezone: str | None, ledger: Ledger) -> Clock:
    """The clock of the named zone, or else the one that the offsets in the file trace out."""
    known = [ledger.kept & ~np.isnan(times.wall) for times in columns]
    wall = np.concatenate([times.wall[rows] for times, rows in zip(columns, known, strict=True)])
    offset = np.concatenate([times.offset[rows] for times, rows in zip(columns, known, strict=True)])
    aware = ~np.isnan(offset)
    if timezone:
        zone = _zone(timezone, ledger.table.source)
        clock = zone_clock(zone, wall.min() - YEAR, wall.max() + 2 * YEAR)
        return replace(clock, aware=bool(aware.any()))
    if not aware.any():
        return Clock()
    if not aware.all():
        raise InputError(f"{ledger.table.source}: some times have an offset from UTC and some none. {_NAME_THE_ZONE}")
    if not offset.any():
        ledger.notes.append(Note("All times are in UTC. If the local clock differs, hours and shifts need --timezone"))
    return _traced_clock(wall - offset, offset, ledger.table.source)


def zone_clock(zone: ZoneInfo, first: float, last: float) -> Clock:
    """The clock of a zone between two instants."""
    grid = np.arange(first // DAY * DAY, last + DAY, _ZONE_STEP)
    utc = as_times(grid)
    offsets = ((utc.tz_localize("UTC").tz_convert(zone).tz_localize(None) - utc) / pd.Timedelta(minutes=1)).to_numpy()
    changed = np.flatnonzero(np.diff(offsets)) + 1
    return Clock(tuple(grid[changed].tolist()), tuple(offsets[[0, *changed]].tolist()))


def to_instants(times: Times, clock: Clock, ledger: Ledger, column: str) -> Instants:
    given = ~np.isnan(times.offset)
    early = np.where(given, times.wall - times.offset, clock.instant(times.wall))
    if not clock.changes or given.all():
        return Instants(early, early)
    offsets = np.asarray(clock.offsets)
    late = times.wall - offsets[np.searchsorted(clock.changes + offsets[1:], times.wall, side="right")]
    skipped = ~given & (np.abs(clock.wall(early) - times.wall) > ROUNDING_MINUTES)
    instants = Instants(early, np.where(given | skipped, early, late))
    ledger.note(skipped, f'Times in "{column}" that the clock skipped, taken as the moment when it went forward')
    ledger.note(instants.repeated, f'Times in "{column}" from an hour that repeats, placed by the order of their steps')
    return instants


def _night(instants: Floats) -> Ints:
    """Which change of the clock each instant lies near."""
    ordered = np.sort(instants)
    return np.searchsorted(ordered[1:][np.diff(ordered) > DAY], instants, side="right")


def _zone(name: str, source: str) -> ZoneInfo:
    zones = {zone.casefold(): zone for zone in available_timezones()}
    key = name.strip().replace(" ", "_").casefold()
    if key not in zones:
        raise InputError(f'{source}: --timezone "{name}" is not known. {_NAME_THE_ZONE}')
    return ZoneInfo(zones[key])


def _traced_clock(instants: Floats, offsets: Floats, source: str) -> Clock:
    order = np.argsort(instants, kind="stable")
    instants = instants[order]
    offsets = offsets[order]
    changed = np.flatnonzero(np.diff(offsets)) + 1
    # A clock changes on the hour. Rounding also keeps the time of a visit out of a twin.
    hour = instants[changed] // HOUR * HOUR
    changes = np.where(hour > instants[changed - 1], hour, instants[changed])
    if (np.diff(changes) < DAY).any():
        raise InputError(f"{source}: its times switch between offsets, so they show no one clock. {_NAME_THE_ZONE}")
    return Clock(tuple(changes.tolist()), tuple(offsets[[0, *changed]].tolist()), aware=True)
