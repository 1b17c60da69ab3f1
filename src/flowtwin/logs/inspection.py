"""What an analyst should know about a log before a twin is fitted to it."""

import math
from dataclasses import asdict, dataclass, fields
from typing import Any

import numpy as np
import pandas as pd

from flowtwin.arrays import Floats
from flowtwin.clock import DAY, as_times
from flowtwin.errors import listing
from flowtwin.logs.coverage import covered
from flowtwin.logs.doubts import doubts
from flowtwin.logs.eventlog import EventLog
from flowtwin.logs.kpis import kpis
from flowtwin.logs.ledger import REPEATED_HEADER
from flowtwin.logs.options import COMMA_SEPARATED, LogOptions
from flowtwin.shell import command_line

NOT_BEGUN = "has no recorded arrival, or began before the extract or in a gap of it"
NOT_FINISHED = "has no recorded end"
NOT_INTACT = "lost a row or a time, or spans a gap in the extract"


@dataclass(frozen=True)
class SetAside:
    """A row that is not in the log, or (with no `row`) a case."""

    row: int | None
    case: str
    reason: str


@dataclass(frozen=True)
class Inspection:
    """`cases` counts every case of the log, and the KPIs are over its `whole_cases`.

    The others, `partial_cases`, count in the census only. `set_aside` are not in the log at all, and neither are the
    `cases_set_aside`, which lost every row. Times are text, on the local clock.
    """

    source: str
    rows: int
    cases: int
    whole_cases: int
    events: int
    activities: tuple[str, ...]
    activity_events: dict[str, int]
    last_activities: dict[str, int]
    kpis: dict[str, float]
    columns: dict[str, str]
    attributes: dict[str, str]
    candidate_attributes: tuple[str, ...]
    period: tuple[str, str]
    covered_days: float
    gaps: tuple[tuple[str, str], ...]
    set_aside: tuple[SetAside, ...]
    cases_set_aside: tuple[str, ...]
    partial_cases: tuple[SetAside, ...]
    notes: tuple[str, ...]
    fit_arguments: tuple[str, ...]

    def fit_command(self, *more: str) -> str:
        """The command to run next, with further arguments such as a roster."""
        return command_line(["flowtwin", "fit", *self.fit_arguments, *more, "--out", "twin"])

    def as_dict(self) -> dict[str, Any]:
        """Plain lists and dicts for JSON. A KPI that has no value is `None`."""
        plain = {field.name: _plain(getattr(self, field.name)) for field in fields(self)}
        return plain | {"fit_command": self.fit_command()}


def inspect_log(log: EventLog) -> Inspection:
    """Describe a log, and how it was read."""
    stretches = covered(log)
    reading = log.reading
    period = np.array([log.arrival.min(), log.done.max()])
    first, last = _spelled(log.clock.wall(period))
    ends = log.events["activity"].iloc[log.bounds[1:] - 1][log.whole]
    return Inspection(
        source=log.source,
        rows=reading.rows,
        cases=len(log.cases),
        whole_cases=int(log.whole.sum()),
        events=len(log.events),
        activities=log.activities,
        activity_events=_counts(log.events["activity"]),
        last_activities=_counts(ends),
        kpis=kpis(log),
        columns=dict(reading.columns),
        attributes={name: _summary(log.attributes[name]) for name in log.attributes},
        candidate_attributes=reading.candidate_attributes,
        period=(first, last),
        covered_days=float(np.diff(stretches).sum() / DAY),
        gaps=_gaps(stretches),
        set_aside=_rows_set_aside(log),
        cases_set_aside=_cases_set_aside(log),
        partial_cases=_partial_cases(log),
        notes=tuple(map(str, doubts(log))),
        fit_arguments=(log.source, *option_arguments(log.options), *_flag("cases", reading.cases_source)),
    )


def option_arguments(options: LogOptions) -> list[str]:
    """The command-line flags that give these options."""
    arguments = []
    for name, value in asdict(options).items():
        if name in COMMA_SEPARATED:
            value = ",".join(value) or None
        elif name == "parallel" and value is not None:
            value = [",".join(names) for names in value] or ""
        for one in value if isinstance(value, tuple | list) else [value]:
            arguments += _flag(name, one)
    return arguments


def _flag(name: str, value: str | None) -> list[str]:
    return [] if value is None else [f"--{name.replace('_', '-')}", value]


def _plain(value: Any) -> Any:
    if isinstance(value, SetAside):
        return dict(vars(value))
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _spelled(wall: Floats) -> list[str]:
    return list(as_times(wall).strftime("%Y-%m-%d %H:%M:%S"))


def _counts(activities: pd.Series) -> dict[str, int]:
    return {name: int(count) for name, count in activities.value_counts().items() if count}


def _summary(values: pd.Series) -> str:
    if isinstance(values.dtype, pd.CategoricalDtype):
        summary = f"categories {listing(values.value_counts().index, 8)}"
    else:
        summary = f"numbers from {values.min():g} to {values.max():g}"
    return f"{summary}; missing for {values.isna().mean():.1%} of cases" if values.hasnans else summary


def _gaps(stretches: Floats) -> tuple[tuple[str, str], ...]:
    stopped = _spelled(stretches[:-1, 1])
    resumed = _spelled(stretches[1:, 0])
    return tuple(zip(stopped, resumed, strict=True))


def _rows_set_aside(log: EventLog) -> tuple[SetAside, ...]:
    entries = []
    for row, case, reason in log.set_aside.to_numpy():
        number = None if pd.isna(row) else int(row)
        entries.append(SetAside(number, case, reason))
    return tuple(entries)


def _cases_set_aside(log: EventLog) -> tuple[str, ...]:
    aside = log.set_aside
    ids = aside["case"][aside["reason"] != REPEATED_HEADER]
    lost = ids[~ids.isin(log.cases["id"])]
    return tuple(case for case in lost.unique() if case)


def _partial_cases(log: EventLog) -> tuple[SetAside, ...]:
    partial = log.cases[~log.whole].to_dict("records")
    return tuple(SetAside(None, case["id"], _why_partial(case)) for case in partial)


def _why_partial(case: dict[str, Any]) -> str:
    marks = {NOT_BEGUN: "began", NOT_FINISHED: "finished", NOT_INTACT: "intact"}
    return "; ".join(reason for reason, mark in marks.items() if not case.get(mark, True))
