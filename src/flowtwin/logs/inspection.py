"""What an analyst should know about a log before a twin is fitted to it."""

import math
import shlex
from dataclasses import asdict, dataclass, fields
from typing import Any

import numpy as np
import pandas as pd

from flowtwin.arrays import Flags, Floats
from flowtwin.clock import DAY, as_times
from flowtwin.errors import listing
from flowtwin.logs.coverage import covered
from flowtwin.logs.eventlog import EventLog
from flowtwin.logs.kpis import kpis, visits
from flowtwin.logs.leaving import unnamed_leaving
from flowtwin.logs.ledger import REPEATED_HEADER
from flowtwin.logs.options import LogOptions
from flowtwin.logs.times import ROUNDING_MINUTES

NOT_BEGUN = "began before the extract or in a gap of it"
NOT_FINISHED = "has no recorded end"
NOT_INTACT = "lost a row, or spans a gap in the extract"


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
        return shlex.join(["flowtwin", "fit", *self.fit_arguments, *more, "--out", "twin"])

    def as_dict(self) -> dict[str, Any]:
        """Plain lists and dicts for JSON. A KPI that has no value is `None`."""
        plain = {field.name: _plain(getattr(self, field.name)) for field in fields(self)}
        return plain | {"fit_command": self.fit_command()}


def inspect_log(log: EventLog) -> Inspection:
    """Describe a log, and how it was read."""
    stretches, reading = covered(log), log.reading
    first, last = _spelled(log.clock.wall(np.array([log.arrival.min(), log.done.max()])))
    ends = log.events["activity"].iloc[log.bounds[1:] - 1][log.whole]
    aside = log.set_aside
    lost = aside["case"][~aside["case"].isin(log.cases["id"]) & (aside["reason"] != REPEATED_HEADER)]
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
        gaps=tuple(zip(_spelled(stretches[:-1, 1]), _spelled(stretches[1:, 0]), strict=True)),
        set_aside=tuple(SetAside(None if pd.isna(row) else int(row), case, why) for row, case, why in aside.to_numpy()),
        cases_set_aside=tuple(case for case in lost.unique() if case),
        partial_cases=_partial_cases(log),
        notes=(*reading.notes, *_doubts(log, ends)),
        fit_arguments=(log.source, *option_arguments(log.options), *_flag("cases", reading.cases_source)),
    )


def option_arguments(options: LogOptions) -> list[str]:
    """The command-line flags that give these options."""
    arguments = []
    for name, value in asdict(options).items():
        if name in ("attributes", "steps"):
            value = ",".join(value) or None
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


def _partial_cases(log: EventLog) -> tuple[SetAside, ...]:
    partial = log.cases[~log.whole]
    flags = {NOT_BEGUN: "began", NOT_FINISHED: "finished", NOT_INTACT: "intact"}
    return tuple(
        SetAside(None, case["id"], "; ".join(reason for reason, flag in flags.items() if not case.get(flag, True)))
        for case in partial.to_dict("records")
    )


def _doubts(log: EventLog, ends: pd.Series) -> list[str]:
    """What the figures rest on that only the analyst can judge."""
    if not log.whole.any():
        return ["No case lies whole in this extract, so there are no KPIs. Export a longer period, or check --end."]
    notes = [*_odd_ends(log, ends), *_long_stays(log), *unnamed_leaving(log)]
    if (share := 1 - log.whole.mean()) > 0.02:
        notes.append(
            f"{share:.1%} of cases are not whole. Long stays are the likeliest to be cut off, so the KPIs run low."
        )
    if overlaps := _overlapping(log).sum():
        notes.append(f"Steps that start before the previous one is done, taken in order of completion: {overlaps:,}.")
    if not (log.clock.wall(log.done) % DAY).any():
        notes.append("Every time is at midnight. If another column has the time of day, name it with --time.")
    if not log.options.seen:
        notes.append("For the time to be seen (TPIA), name the activity of being seen with --seen.")
    return notes


def _overlapping(log: EventLog) -> Flags:
    return log.events["start"].to_numpy(float) < log.ready - ROUNDING_MINUTES


def _odd_ends(log: EventLog, ends: pd.Series) -> list[str]:
    total = _counts(log.events["activity"])
    odd = {name: count for name, count in _counts(ends).items() if count < 0.2 * total[name]}
    if log.options.end or not odd:
        return []
    return [
        f"Cases counted as finished although they stop at {listing(odd, 5)}, which seldom ends a case: "
        f"{sum(odd.values()):,}. If their last steps were not recorded, name the true ends with --end."
    ]


def _long_stays(log: EventLog) -> list[str]:
    stays = visits(log)["los"].sort_values()
    few = math.ceil(len(stays) / 1000)
    if len(stays) < 100 or stays.mean() <= 1.05 * stays.iloc[:-few].mean():
        return []
    return [
        f"Without the longest {few:,} of the stays, mean LOS would be {stays.iloc[:-few].mean():,.1f} minutes. "
        f'The longest is case "{log.cases["id"].iloc[stays.index[-1]]}", at {stays.iloc[-1] / DAY:,.1f} days.'
    ]
