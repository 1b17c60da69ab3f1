"""A scenario as it is written: changes to arrivals, staff and durations, each within a window of time."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from pydantic import Field, ValidationError, field_validator

from flowtwin.clock import DAY
from flowtwin.errors import InputError, listing
from flowtwin.logs.names import folded
from flowtwin.scenarios.calendar_days import MOST_DATED_DAYS, date_at
from flowtwin.scenarios.changes import TABLES, Arrivals, Capacity, Change, Checked, Durations, Skills, When
from flowtwin.scenarios.window import Span

Table = TypeVar("Table", bound=Change)


class SweepPoint(NamedTuple):
    """Where a scenario lies in the sweep that made it."""

    name: str
    axes: tuple[str, ...]
    values: tuple[float, ...]
    keys: tuple[str, ...]  # which of factor, change, servers and waiting each list stands for


class Scenario(Checked):
    """A named set of changes. Each table may be given as its class or as a dict: `arrivals=[{"factor": 1.2}]`.

    `source` is the file that it came from, if any, for messages.
    """

    name: str = Field(pattern=r"\S")
    description: str = ""
    arrivals: tuple[Arrivals, ...] = ()
    capacity: tuple[Capacity, ...] = ()
    durations: tuple[Durations, ...] = ()
    skills: tuple[Skills, ...] = ()
    source: str = Field(default="", exclude=True, repr=False)
    sweep: SweepPoint | None = Field(default=None, exclude=True, repr=False)

    def __init__(self, name: str, **fields: Any) -> None:
        try:
            super().__init__(**(fields | {"name": name}))
        except ValidationError as error:
            raise InputError(f"{scenario_place(name, fields.get('source'))}: {_explain(error, fields)}") from None
        if (dated := self.dated) and dated.end - dated.start > (MOST_DATED_DAYS + 1) * DAY:
            raise InputError(
                f'{self.place}: its "dates" run from {date_at(dated.start)} to {date_at(dated.end - 1)}. Check the '
                f"years, and keep within {MOST_DATED_DAYS} days."
            )

    @field_validator(*TABLES, mode="before")
    @classmethod
    def _one_table_is_a_list(cls, tables: object) -> object:
        return [tables] if isinstance(tables, Mapping | Change) else tables

    @property
    def place(self) -> str:
        """How a message names this scenario."""
        return scenario_place(self.name, self.source)

    @property
    def tables(self) -> Iterator[tuple[str, Change]]:
        """Of every kind, as `placed` gives them."""
        for kind in TABLES:
            yield from placed(self, kind, getattr(self, kind))

    @property
    def dated(self) -> Span | None:
        """From the first moment of its `dates` to the last."""
        return Span.around(table.window.span for _, table in self.tables if table.dates)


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
    key = ".".join(inside[1:]) if inside[1] == "when" else inside[1]
    if problem["type"] == "missing":
        return f'{table} has no "{key}". Add a line for it.'
    if problem["type"] == "extra_forbidden":
        hint = " The description goes above the first table." if key == "description" else ""
        keys = (When if key.startswith("when.") else TABLES[kind]).model_fields
        return f'{table} has the unknown key "{key}". Its keys are {listing(sorted(keys))}.{hint}'
    hint = " A factor of 1.2 means 20% more." if key == "factor" else ""
    return f"{table} has {key} = {_as_typed(problem['input'])}: {_reason(problem)}{hint}"


def unknown_key(key: str) -> str:
    """What to say of a key that does not belong at the top of a scenario."""
    return f'"{key}" is an unknown key. A scenario has a description, {", ".join(f"[[{kind}]]" for kind in TABLES)}.'


def _reason(problem: Mapping[str, Any]) -> str:
    if problem["type"] == "value_error":
        return str(problem["ctx"]["error"])
    if problem["type"].startswith("int_"):
        return "it must be a whole number."
    return re.sub(r"^Input should", "it must", problem["msg"].split(",")[0]).replace("a valid string", "text") + "."


def _as_typed(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_as_typed, value))}]"
    return f'"{value}"' if isinstance(value, str) else str(value)


BASELINE = Scenario("baseline", description="Nothing changes.")
