"""A scenario as it is written: changes to arrivals, staff and durations, each within a window of the week."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Annotated, Any, NamedTuple, Self, TypeVar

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
from flowtwin.arrays import Flags
from flowtwin.errors import InputError, listing
from flowtwin.logs.names import folded
from flowtwin.selection import Bounds, KnownValues, Value, Where, select, together
from flowtwin.staffing.roster import MOST_SERVERS

LARGEST_FACTOR = 10


def _not_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("it must be a number, not true or false.")
    return value


Number = Annotated[float, Field(allow_inf_nan=False), BeforeValidator(_not_boolean)]
Factor = Annotated[Number, Field(ge=0, le=LARGEST_FACTOR)]
Staff = Annotated[int, Field(ge=-MOST_SERVERS, le=MOST_SERVERS), BeforeValidator(_not_boolean)]


class _Checked(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Range(_Checked):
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


class _Change(_Checked):
    """It holds in the `hours` of the `days`, for the cases whose attributes meet all of `where`."""

    hours: str | tuple[str, ...] | None = None
    days: str | tuple[str, ...] | None = None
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

    @field_validator("where", mode="before")
    @classmethod
    def _names_values(cls, where: object) -> object:
        if not isinstance(where, Mapping):
            raise ValueError("it must name attributes and their values, like where = { acuity = [4, 5] }.")
        return {name: _wanted(name, wanted) for name, wanted in where.items()}

    def window(self) -> Flags:
        """The minutes of the week in which the change holds."""
        return week.window(self.hours, self.days)


class Arrivals(_Change):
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


class Capacity(_Change):
    """Add `change` servers to a pool (or remove them), or set its `servers` outright.

    With `where` they are the servers that are reserved for those cases, and otherwise those that take anyone.
    """

    pool: str
    change: Staff | None = None
    servers: Annotated[Staff, Field(ge=0)] | None = None

    @model_validator(mode="after")
    def _says_one_thing(self) -> Self:
        if (self.change is None) == (self.servers is None):
            raise ValueError('give either "change" (staff added or removed) or "servers" (the new number), not both.')
        return self


class Durations(_Change):
    """Multiply the time that an activity takes."""

    activity: str
    factor: Factor


Table = TypeVar("Table", bound=_Change)
TABLES: dict[str, type[_Change]] = {"arrivals": Arrivals, "capacity": Capacity, "durations": Durations}


class SweepPoint(NamedTuple):
    """Where a scenario lies in the sweep that made it."""

    name: str
    axes: tuple[str, ...]
    values: tuple[float, ...]
    keys: tuple[str, ...]  # which of factor, change and servers each list stands for


class Scenario(_Checked):
    """A named set of changes. Each table may be given as its class or as a dict: `arrivals=[{"factor": 1.2}]`.

    `source` is the file that it came from, if any, for messages.
    """

    name: str = Field(pattern=r"\S")
    description: str = ""
    arrivals: tuple[Arrivals, ...] = ()
    capacity: tuple[Capacity, ...] = ()
    durations: tuple[Durations, ...] = ()
    source: str = Field(default="", exclude=True, repr=False)
    sweep: SweepPoint | None = Field(default=None, exclude=True, repr=False)

    def __init__(self, name: str, **fields: Any) -> None:
        try:
            super().__init__(**(fields | {"name": name}))
        except ValidationError as error:
            raise InputError(f"{scenario_place(name, fields.get('source'))}: {_explain(error, fields)}") from None

    @field_validator(*TABLES, mode="before")
    @classmethod
    def _one_table_is_a_list(cls, tables: object) -> object:
        return [tables] if isinstance(tables, Mapping | _Change) else tables

    @property
    def place(self) -> str:
        """How a message names this scenario."""
        return scenario_place(self.name, self.source)


BASELINE = Scenario("baseline", description="Nothing changes.")


def check_names(scenarios: Iterable[Scenario]) -> None:
    """Refuse scenarios that results could not tell from each other, or from the baseline that is always run."""
    named: dict[str, Scenario] = {}
    for scenario in scenarios:
        key = folded(scenario.name)
        if key == BASELINE.name:
            raise InputError(f'{scenario.place}: "baseline" names the unchanged run, which is always made. Rename it.')
        if key in named:
            raise InputError(
                f'{named[key].place} and {scenario.place} would both be "{scenario.name}" in the results. '
                "Rename one, or give it only once."
            )
        named[key] = scenario


def placed(scenario: Scenario, kind: str, tables: Sequence[Table]) -> Iterator[tuple[str, Table]]:
    """Each table, after the name that a message gives it."""
    for position, table in enumerate(tables):
        yield f"{scenario.place}: {table_label(kind, position, len(tables))}", table


def where_of(table: _Change, attributes: Mapping[str, KnownValues], place: str) -> Where:
    """In a twin's own terms."""
    wanted = {name: each.bounds if isinstance(each, Range) else each for name, each in table.where.items()}
    return together(select(name, values, attributes, place) for name, values in wanted.items())


def table_label(kind: str, position: int, count: int) -> str:
    """How a message names one of `count` tables of a kind."""
    return f"[[{kind}]]" if count == 1 else f"[[{kind}]] number {position + 1}"


def scenario_place(name: object, source: str | None) -> str:
    """How a message names a scenario: by its file, if it has one."""
    return source or f'The scenario "{name}"'


def _explain(error: ValidationError, fields: Mapping[str, Any]) -> str:
    """One problem in the file's own terms. A mistyped key comes first, since it also causes a missing one."""
    problem = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
    location = [str(part) for part in problem["loc"]]
    kind = location[0]
    inside = location[1:]
    if kind not in TABLES:
        return f'"{kind}" cannot be used: {_reason(problem)}' if kind in Scenario.model_fields else unknown_key(kind)
    if not inside or problem["type"] == "model_type":
        return f'"{kind}" must be a table. Write [[{kind}]] on a line of its own, with its keys below it.'
    given = fields[kind]
    table = table_label(kind, int(inside[0]), len(given) if isinstance(given, list | tuple) else 1)
    if len(inside) == 1:
        return f"{table}: {_reason(problem)}"
    key = inside[1]
    if problem["type"] == "missing":
        return f'{table} has no "{key}". Add a line for it.'
    if problem["type"] == "extra_forbidden":
        hint = " The description goes above the first table." if key == "description" else ""
        return f'{table} has the unknown key "{key}". Its keys are {listing(sorted(TABLES[kind].model_fields))}.{hint}'
    hint = " A factor of 1.2 means 20% more." if key == "factor" else ""
    return f"{table} has {key} = {_as_typed(problem['input'])}: {_reason(problem)}{hint}"


def unknown_key(key: str) -> str:
    """What to say of a key that does not belong at the top of a scenario."""
    return f'"{key}" is an unknown key. A scenario has a description, [[arrivals]], [[capacity]] and [[durations]].'


def _reason(problem: Mapping[str, Any]) -> str:
    if problem["type"] == "value_error":
        return str(problem["ctx"]["error"])
    if problem["type"].startswith("int_"):
        return "it must be a whole number."
    return re.sub(r"^Input should", "it must", problem["msg"].split(",")[0]).replace("a valid string", "text") + "."


def _as_typed(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return f'"{value}"' if isinstance(value, str) else str(value)
