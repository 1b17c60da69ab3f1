"""Which column plays which part."""

from dataclasses import dataclass, replace

import numpy as np

from flowtwin.errors import InputError, listing
from flowtwin.logs.options import LogOptions
from flowtwin.logs.parts import plain_digits, with_clock_times
from flowtwin.logs.tables import InputTable
from flowtwin.logs.times import Times, parse_times
from flowtwin.logs.transitions import find_lifecycle
from flowtwin.logs.usual import usually

# In order of preference. A patient's id is not among them, since it would join the visits of one person.
USUAL_NAMES = {
    "case": (
        *("case:concept:name", "case_id", "case", "case_number", "trace_id", "visit_id", "visit", "visit_number"),
        *("encounter_id", "encounter", "stay_id", "attendance_id", "csn", "pat_enc_csn_id", "encounter_number"),
        *("attendance_number", "episode_id", "visit_no", "encounter_no", "attendance_no", "case_no", "ed_visit_id"),
    ),
    "activity": ("concept:name", "activity", "activity_name", "task", "event", "event_name", "step"),
    "time": (
        *("time:timestamp", "end_time", "end_timestamp", "complete_time", "complete_timestamp", "completion_time"),
        *("timestamp", "event_time", "datetime", "end", "time", "date"),
    ),
    "start": ("start_timestamp", "start_time", "start"),
    "resource": ("org:resource", "resource", "user"),
    "arrival": ("arrival", "arrival_time", "case:arrival"),
    "lifecycle": ("lifecycle:transition", "lifecycle", "transition"),
    "date": ("date", "event_date", "visit_date", "arrival_date", "attendance_date", "service_date", "encounter_date"),
    "ending": (),
}
_MEANING = {"case": "case id", "activity": "activity", "time": "time"}
_PROBED_ROWS = 1000


@dataclass(frozen=True)
class Columns:
    """Names as the file spells them. A file has either `steps`, or `case`, `activity` and `time`."""

    case: str | None = None
    activity: str | None = None
    time: str | None = None
    start: str | None = None
    resource: str | None = None
    arrival: str | None = None
    lifecycle: str | None = None
    date: str | None = None
    ending: str | None = None
    steps: tuple[str, ...] = ()
    since_arrival: tuple[str, ...] = ()

    def by_role(self) -> dict[str, str]:
        named = {role: name for role, name in vars(self).items() if name}
        return {role: name if isinstance(name, str) else ", ".join(name) for role, name in named.items()}


def expected_names(options: LogOptions) -> list[str]:
    """The names by which the header of a log is known."""
    given = [name for role in USUAL_NAMES if (name := getattr(options, role, None))]
    return [*given, *options.steps, *options.attributes, *(name for names in USUAL_NAMES.values() for name in names)]


def find_columns(table: InputTable, options: LogOptions) -> Columns:
    return _visit_columns(table, options) if options.steps else _event_columns(table, options)


def remembered(options: LogOptions, columns: Columns, table: InputTable) -> LogOptions:
    """The options, with each choice among several usual names written down so that a later export repeats it."""
    for role in ("case", "activity", "time"):
        rivals = [name for name in USUAL_NAMES[role] if table.find(name)]
        if len(rivals) > 1 and getattr(options, role) is None:
            options = replace(options, **{role: getattr(columns, role)})
    return options


def _column(table: InputTable, options: LogOptions, role: str) -> str | None:
    name = getattr(options, role, None)
    if name is None:
        return table.find(*USUAL_NAMES[role])
    return table.require(name, f"Give --{role} one of these.") if name else None


def _visit_columns(table: InputTable, options: LogOptions) -> Columns:
    for role in ("activity", "time", "start", "arrival", "lifecycle"):
        if getattr(options, role):
            raise InputError(f"{table.source}: --steps reads one row per visit, so --{role} does not apply. Drop one.")
    steps = tuple(table.require(name, "Give --steps some of these.") for name in options.steps)
    if len(steps) < 2 or len(set(steps)) < len(steps):
        raise InputError(f"{table.source}: --steps needs two or more different time columns, with the arrival first.")
    since_arrival = tuple(table.require(name, "Give --since-arrival some of these.") for name in options.since_arrival)
    if not set(since_arrival) <= set(steps[1:]):
        raise InputError(f"{table.source}: --since-arrival takes only columns of --steps that come after the arrival.")
    if options.resource and not options.seen:
        raise InputError(f"{table.source}: with --steps, --resource says who did the --seen step. Name that too.")
    date = _column(table, options, "date")
    return Columns(
        case=_column(table, options, "case"),
        resource=_column(table, options, "resource") if options.resource else None,
        date=None if date in steps else date,
        ending=_column(table, options, "ending"),
        steps=steps,
        since_arrival=since_arrival,
    )


def _event_columns(table: InputTable, options: LogOptions) -> Columns:
    if options.since_arrival:
        raise InputError(f"{table.source}: --since-arrival is for a row per visit. List its time columns with --steps.")
    found = {role: _column(table, options, role) for role in USUAL_NAMES}
    for role in ("start", "arrival"):
        name = found[role]
        if name and getattr(options, role) is None and not _holds_times(table, name, bool(found["date"])):
            found[role] = None
    if found["start"] and options.time is None and found["time"] in (None, found["date"]):
        found["time"] = found["start"]
    for role in ("start", "date"):
        if found[role] == found["time"]:
            found[role] = None
    missing = [role for role in _MEANING if not found[role]]
    if missing:
        raise InputError(
            f"{table.source}: no column has a usual name for the {' or the '.join(_MEANING[r] for r in missing)}. "
            f"Give {' and '.join(f'--{role}' for role in missing)} one of {listing(table.columns, 40)}. "
            "If the file has one row per visit, list its time columns with --steps."
        )
    for role in ("activity", "time"):
        if found[role] == found["case"]:
            raise InputError(
                f'{table.source}: "{found[role]}" cannot be both --case and --{role}. Name another column.'
            )
    columns = Columns(**found, steps=(), since_arrival=())
    if columns.case and columns.activity and columns.lifecycle is None and options.lifecycle is None:
        used = [*found.values(), *options.attributes]
        return replace(columns, lifecycle=find_lifecycle(table, columns.case, columns.activity, used))
    return columns


def _holds_times(table: InputTable, column: str, dated: bool) -> bool:
    """A column called `arrival` may as well hold `ambulance`."""
    first = replace(table, frame=table.frame[[column]].iloc[:_PROBED_ROWS])
    first = with_clock_times(first, {column: 4 * (plain_digits(first, column) == 4 and dated)}, dated)
    attempts = (parse_times(first, [column], order)[0][0] for order in ("dmy", "mdy"))
    return not all(_mostly_unreadable(times) for times in attempts)


def _mostly_unreadable(times: Times) -> bool:
    unreadable = times.unreadable & np.isnan(times.undated)
    return bool(usually(unreadable.sum(), (~times.blank).sum()))
