"""The tables of a scenario as they are written, each checked on its own."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

import numpy as np
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from flowtwin import week
from flowtwin.clock import WEEK
from flowtwin.scenarios.calendar_days import format_dates, parse_dates
from flowtwin.scenarios.window import Window
from flowtwin.selection import Bounds, KnownValues, Value, Where, select, together
from flowtwin.staffing.costs import MOST_COST, read_cost
from flowtwin.staffing.roster import MOST_SERVERS

LARGEST_FACTOR = 10


def _not_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("it must be a number, not true or false.")
    return value


Number = Annotated[float, Field(allow_inf_nan=False), BeforeValidator(_not_boolean)]
Factor = Annotated[Number, Field(ge=0, le=LARGEST_FACTOR)]
Staff = Annotated[int, Field(ge=-MOST_SERVERS, le=MOST_SERVERS), BeforeValidator(_not_boolean)]


class Checked(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Range(Checked):
    """Numbers from `min` to `max`, both included. Either may be left out."""

    min: Number | None = None
    max: Number | None = None

    @model_validator(mode="after")
    def _holds_numbers(self) -> Self:
        if self.min is None and self.max is None:
            raise ValueError("a range needs a min, a max or both.")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("the range's min is above its max. Swap them.")
        return self

    @property
    def bounds(self) -> Bounds:
        return Bounds(-np.inf if self.min is None else self.min, np.inf if self.max is None else self.max)


class Change(Checked):
    """It holds in the `hours` of the `days` and `dates`, for the cases whose attributes meet all of `where`."""

    hours: str | tuple[str, ...] | None = None
    days: str | tuple[str, ...] | None = None
    dates: str | None = None
    where: dict[str, tuple[Value, ...] | Range] = {}

    @field_validator("hours", "days", mode="before")
    @classmethod
    def _is_readable(cls, typed: Any, info: ValidationInfo) -> Any:
        texts = typed if isinstance(typed, list | tuple) else [typed]
        if typed is not None and not all(isinstance(text, str) for text in texts):
            example = "12:00-20:00" if info.field_name == "hours" else "Mon-Fri"
            raise ValueError(f'it must be text in quotes, like "{example}".')
        week.window(**{str(info.field_name): typed})
        return typed

    @field_validator("dates", mode="before")
    @classmethod
    def _in_one_spelling(cls, typed: object) -> str | None:
        return None if typed is None else format_dates(parse_dates(typed))

    @field_validator("where", mode="before")
    @classmethod
    def _names_values(cls, where: object) -> object:
        if not isinstance(where, Mapping):
            raise ValueError("it must name attributes and their values, like where = { acuity = [4, 5] }.")
        return {name: _wanted(name, wanted) for name, wanted in where.items()}

    @model_validator(mode="after")
    def _holds_at_some_time(self) -> Self:
        if self.dates:
            Window.of(self.hours, self.days, self.dates)
        return self

    @property
    def window(self) -> Window:
        return Window.of(self.hours, self.days, self.dates)


class Arrivals(Change):
    """Multiply the arrival rate."""

    factor: Factor


def _wanted(name: str, wanted: object) -> tuple[Value, ...] | Range:
    if isinstance(wanted, Mapping | Range):
        try:
            return Range.model_validate(wanted)
        except ValidationError:
            raise ValueError(
                f'the range for "{name}" takes a min, a max no lower than it, or both, like {{ min = 18, max = 64 }}.'
            ) from None
    values = tuple(wanted) if isinstance(wanted, list | tuple) else (wanted,)
    if not values or not all(isinstance(value, Value | np.number) for value in values):
        raise ValueError(f'"{name}" needs a value, a list of values such as [4, 5], or a range such as {{ min = 65 }}.')
    return tuple(value.item() if isinstance(value, np.number) else value for value in values)


class When(Checked):
    """While so many are `waiting`. Servers come `delay_minutes` after the call, for at least `stay_minutes`."""

    waiting: Annotated[Staff, Field(ge=1)]
    delay_minutes: Annotated[Number, Field(ge=0, le=WEEK)] = 0
    stay_minutes: Annotated[Number, Field(ge=0, le=WEEK)] = 0


class Capacity(Change):
    """Add `change` servers to a pool (or remove them), or set its `servers` outright.

    With `where` they are the servers that are reserved for those cases, and otherwise those that take anyone.
    `cost` is of an hour of each that is added or removed, where that is not the roster's.
    """

    pool: str
    change: Staff | None = None
    servers: Annotated[Staff, Field(ge=0)] | None = None
    when: When | None = None
    cost: Annotated[Number, Field(ge=0, le=MOST_COST)] | None = None

    @field_validator("cost", mode="before")
    @classmethod
    def _may_have_a_currency(cls, cost: object) -> object:
        return read_cost(cost.strip()) if isinstance(cost, str) else cost

    @field_validator("when", mode="before")
    @classmethod
    def _names_a_queue(cls, when: object) -> object:
        if not isinstance(when, Mapping | When | None):
            raise ValueError('it must say how many wait, like when = { waiting = 12 }. Times go in "hours".')
        return when

    @model_validator(mode="after")
    def _says_one_thing(self) -> Self:
        if (self.change is None) == (self.servers is None):
            raise ValueError('give either "change" (staff added or removed) or "servers" (the new number), not both.')
        if self.when and (self.change or 0) < 1:
            raise ValueError('"when" adds servers while a queue is long, so give it a "change" of 1 or more.')
        return self


class Durations(Change):
    """Multiply the time that an activity takes."""

    activity: str
    factor: Factor


class Skills(Change):
    """Let a pool, which may be a new one, do `activities` `instead_of` another, in `factor` times its time.

    With neither, the pool's reserved servers take these further cases.
    """

    pool: str = Field(pattern=r"\S")
    activities: tuple[str, ...] = ()
    instead_of: str | None = None
    factor: Annotated[Factor, Field(gt=0)] | None = None

    @field_validator("activities", mode="before")
    @classmethod
    def _one_is_a_list(cls, activities: object) -> object:
        return [activities] if isinstance(activities, str) else activities

    @property
    def work(self) -> str:
        """In words."""
        return " and ".join(self.activities) or f"the work of {self.instead_of or f'the other {self.pool}'}"


TABLES: dict[str, type[Change]] = {"arrivals": Arrivals, "capacity": Capacity, "durations": Durations, "skills": Skills}


def where_of(table: Change, attributes: Mapping[str, KnownValues], place: str) -> Where:
    """In a twin's own terms."""
    wanted = {name: each.bounds if isinstance(each, Range) else each for name, each in table.where.items()}
    return together(select(name, values, attributes, place) for name, values in wanted.items())
