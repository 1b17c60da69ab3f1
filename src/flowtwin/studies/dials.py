"""The changes that can be made by hand, and the scenario that a setting of them stands for."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Literal

import numpy as np

from flowtwin.clock import HOUR
from flowtwin.errors import InputError
from flowtwin.logs.names import folded
from flowtwin.scenarios import Arrivals, Capacity, Durations, Scenario
from flowtwin.scenarios.changes import Change
from flowtwin.staffing.roster import PoolRoster
from flowtwin.studies.boarding import boarding_steps
from flowtwin.twin.twin import Twin
from flowtwin.week import format_hours, format_time

HOURS = range(24)
MOST_PERCENT = 200
LEAST_PERCENT = {"arrivals": -90, "boarding": -100}
MOST_ADDED = 100  # servers, unless the pool already has more


class FieldErrors(InputError):
    """`messages` has one for each field that cannot be used."""

    def __init__(self, messages: Mapping[str, str]) -> None:
        super().__init__(" ".join(messages.values()))
        self.messages = dict(messages)


@dataclass(frozen=True)
class Dial:
    """Its `key` is the field of a change at all hours, and `KEY@18` that of one added to it from 18:00 to 19:00.

    Arrivals and boarding change by a percentage, and a pool by a number of servers. `subjects` are the pool, or the
    steps of boarding. A pool has the `fewest` and the `most` who take any case in each hour of the day, over a week.
    """

    key: str
    kind: Literal["arrivals", "boarding", "beds", "staff"]
    subjects: tuple[str, ...] = ()
    fewest: tuple[int, ...] = ()
    most: tuple[int, ...] = ()
    has_reserved: bool = False

    @classmethod
    def of_pool(cls, pool: PoolRoster) -> "Dial":
        by_hour = pool.week.reshape(7, len(HOURS), HOUR)
        fewest, most = (tuple(extreme(by_hour, axis=(0, 2)).tolist()) for extreme in (np.min, np.max))
        kind: Literal["beds", "staff"] = "beds" if pool.is_held else "staff"
        return cls(f"pool:{pool.name}:", kind, (pool.name,), fewest, most, bool(pool.reserved))

    @property
    def is_pool(self) -> bool:
        return self.kind in ("beds", "staff")

    def field(self, hour: int | None = None) -> str:
        return self.key if hour is None else f"{self.key}@{hour}"

    def tables(self, typed: Mapping[str, str]) -> list[Change]:
        """Neighbouring hours with the same change share one."""
        always, *hourly = self._checked(typed)
        if not self.is_pool:  # Tables multiply, so percentages are added here.
            totals = [always + own for own in hourly]
            always, hourly = (totals[0], [0] * len(HOURS)) if len(set(totals)) == 1 else (0, totals)
        tables = list(self._tables(always, None))
        for change, run in groupby(HOURS, key=hourly.__getitem__):
            tables += self._tables(change, format_hours(list(run)))
        return tables

    def setting(self, scenario: Scenario) -> dict[str, str]:
        """The fields for those of the scenario's tables that are this dial's."""
        typed: dict[str, str] = {}
        for table, change in self._changes(scenario):
            hours = np.flatnonzero(table.window.inside[: len(HOURS) * HOUR : HOUR]).tolist() if table.hours else [None]
            typed |= {self.field(hour): f"{change:+g}" for hour in hours}
        return typed

    def _changes(self, scenario: Scenario) -> Iterator[tuple[Change, float]]:
        for _, table in scenario.tables:
            match table:
                case Arrivals() if self.kind == "arrivals":
                    yield table, 100 * (table.factor - 1)
                case Durations() if self.kind == "boarding" and table.activity in self.subjects:
                    yield table, 100 * (table.factor - 1)
                case Capacity() if self.is_pool and folded(table.pool) == folded(self.subjects[0]):
                    yield table, table.change or 0

    def _tables(self, change: int, hours: str | None) -> Sequence[Change]:
        factor = (100 + change) / 100
        if not change:
            return []
        if self.is_pool:
            return [Capacity(pool=self.subjects[0], change=change, hours=hours)]
        if self.kind == "arrivals":
            return [Arrivals(factor=factor, hours=hours)]
        return [Durations(activity=step, factor=factor, hours=hours) for step in self.subjects]

    def _checked(self, typed: Mapping[str, str]) -> list[int]:
        """The change at all hours, and then that of each."""
        numbers = {hour: _whole_number(typed.get(self.field(hour), "")) for hour in (None, *HOURS)}
        unread = [self.field(hour) for hour, number in numbers.items() if number is None]
        if unread:
            raise FieldErrors(dict.fromkeys(unread, "Type a whole number, such as 2 or -1."))
        always, *hourly = (number or 0 for number in numbers.values())
        faults = {self.field(hour): self._out_of_range(always + own) for hour, own in enumerate(hourly) if own}
        faults[self.key] = self._out_of_range(always)
        if self.is_pool and not any(faults.values()):
            faults = self._too_few(always, hourly)
        if any(faults.values()):
            raise FieldErrors({field: fault for field, fault in faults.items() if fault})
        return [always, *hourly]

    def _out_of_range(self, change: int) -> str:
        if self.is_pool:
            limit = max(MOST_ADDED, *self.most)
            return f"Add no more than {limit} in all." if change > limit else ""
        least = LEAST_PERCENT[self.kind]
        return "" if least <= change <= MOST_PERCENT else f"Keep this from {least} to +{MOST_PERCENT} percent in all."

    def _too_few(self, always: int, hourly: Sequence[int]) -> dict[str, str]:
        faults: dict[str, str] = {}
        for hour, (fewest, own) in enumerate(zip(self.fewest, hourly, strict=True)):
            if fewest + always + own < 0:
                field = self.field(hour if own < 0 else None)
                faults.setdefault(field, f"At {format_time(hour * HOUR)} there are only {fewest} to take away.")
        if not faults and max(np.add(self.most, hourly)) + always < 1 <= max(self.most):
            faults[self.key] = "That leaves none at any hour. Keep at least one."
        return faults


@dataclass(frozen=True)
class Dials:
    """Those of one twin: its arrivals, its `boarding` steps if it has any, and each pool, with beds first."""

    twin: Twin
    boarding: tuple[str, ...]
    every: tuple[Dial, ...]

    @classmethod
    def of(cls, twin: Twin) -> "Dials":
        boarding = boarding_steps(twin.current)
        pools = sorted(map(Dial.of_pool, twin.roster.pools if twin.roster else ()), key=lambda dial: dial.kind)
        of_boarding = [Dial("boarding", "boarding", boarding)] if boarding else []
        return cls(twin, boarding, (Dial("arrivals", "arrivals"), *of_boarding, *pools))

    def scenario(self, name: str, typed: Mapping[str, str]) -> Scenario:
        """For what is `typed` in the fields, of which a blank one is no change. Raises `FieldErrors`."""
        tables: list[Change] = []
        messages: dict[str, str] = {}
        for dial in self.every:
            try:
                own = dial.tables(typed)
                if own:
                    self.twin.conditions(_scenario("this", own))
                tables += own
            except FieldErrors as errors:
                messages |= errors.messages
            except InputError as error:
                messages[dial.key] = str(error)
        if messages:
            raise FieldErrors(messages)
        return _scenario(name, tables)

    def setting(self, scenario: Scenario) -> dict[str, str] | None:
        """The fields that give this very scenario, or None if it holds more than the dials can say."""
        typed = {field: text for dial in self.every for field, text in dial.setting(scenario).items()}
        try:
            return typed if self.scenario(scenario.name, typed).model_dump() == scenario.model_dump() else None
        except InputError:
            return None


def _scenario(name: str, tables: Sequence[Change]) -> Scenario:
    kinds = {"arrivals": Arrivals, "capacity": Capacity, "durations": Durations}
    return Scenario(name, **{key: [each for each in tables if isinstance(each, kind)] for key, kind in kinds.items()})


def _whole_number(text: str) -> int | None:
    try:
        number = float(text.strip().replace("\u2212", "-").removesuffix("%") or 0)
    except ValueError:
        return None
    return int(number) if math.isfinite(number) and number.is_integer() else None
