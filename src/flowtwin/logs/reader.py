"""From a file, a DataFrame or a pm4py log to a checked `EventLog`."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from flowtwin.errors import InputError, listing
from flowtwin.logs.activity_names import activity_names, with_known_activities
from flowtwin.logs.assembly import Assembly, assemble, check_not_empty
from flowtwin.logs.attribute_columns import Records, candidate_attributes, read_attribute, read_label
from flowtwin.logs.casetable import join_cases
from flowtwin.logs.columns import Columns, expected_names, find_columns, remembered
from flowtwin.logs.cutoff import mark_cut_off
from flowtwin.logs.departures import check_departures
from flowtwin.logs.draft import Draft
from flowtwin.logs.endings import endings_by_row
from flowtwin.logs.event_rows import read_event_rows
from flowtwin.logs.eventlog import EventLog
from flowtwin.logs.files import read_bytes
from flowtwin.logs.ledger import Ledger, Reading, entries, open_ledger
from flowtwin.logs.midnights import without_unknown_times
from flowtwin.logs.names import EMPTY_TEXT
from flowtwin.logs.options import LogOptions
from flowtwin.logs.tables import FileOrFrame, InputTable, frame_table, parse_table
from flowtwin.logs.times import parse_instant
from flowtwin.logs.timing import Timing
from flowtwin.logs.values import categories, whole_numbers_plain
from flowtwin.logs.visit_rows import read_visit_rows
from flowtwin.logs.visits import as_visits
from flowtwin.logs.xes import is_xes, read_xes, trace_table


class MissingColumn(InputError):
    """No table has the column `name`."""

    name = ""


def read_log(
    source: FileOrFrame | Any,
    options: LogOptions = LogOptions(),
    cases: FileOrFrame | None = None,
    *,
    label: str | None = None,
    event_attributes: Sequence[str] = (),
    later_export: bool = False,
    known_at: str | None = None,
    outcome_activity: str = "",
) -> EventLog:
    """Read and check a log: a path (CSV, Excel, Parquet or XES), a DataFrame or a pm4py log.

    `cases` is a second table with a row per case, in which attributes and the label are looked for first. `label`
    names a column with one value per case, which becomes `log.cases["label"]`. `event_attributes` become columns of
    `log.events`. Raises `InputError` for anything that cannot be read without a guess.

    A `later_export` is read with an earlier one's options, and may lack some of the activities that they name. With
    the time `known_at`, attributes are taken only from the steps that were completed by then, and it may lack
    them all. An `outcome_activity`, such as a return, is kept even where it follows the end of its visit.
    """
    table, empty_traces = _load(source, options)
    columns = find_columns(table, options)
    ledger = open_ledger(table, columns)

    draft, timing = _read_steps(ledger, columns, options)
    columns = replace(columns, date=", ".join(timing.dated_by))
    endings = endings_by_row(table, columns.ending, draft)
    options = replace(remembered(options, columns, table), date_order=timing.date_order)
    activities = activity_names(draft, endings)
    options = with_known_activities(options, activities, table.source, later_export, live=bool(known_at))

    draft = without_unknown_times(draft, timing.clock, options, ledger)
    draft = as_visits(draft, endings, options, ledger, keep=outcome_activity)
    assembly = assemble(draft, ledger)
    del draft  # A long log needs the memory.
    if not (later_export or known_at):
        check_departures(assembly.cases, options, table.source)

    now = parse_instant(known_at, "--at", timing.clock, options.date_order) if known_at else np.inf
    records = [_known_steps(table, assembly, now)]
    used = [*columns.by_role().values(), *columns.steps, *timing.dated_by]
    if cases is not None:
        wanted = [*options.attributes, label or ""]
        joined, key = join_cases(cases, columns.case, _ids_in_file(assembly, ledger), wanted, ledger.notes)
        records.insert(0, joined)
        used.append(key)
    attributes = _case_attributes(records, options.attributes, columns, ledger, later_export)
    if label is not None:
        assembly.cases["label"] = read_label(*_locate(label, records, "--label"))
    _describe_events(assembly, columns, options.seen, event_attributes, ledger)

    reading = _account(ledger, columns, records, used, empty_traces)
    log = EventLog(assembly.events, assembly.cases, attributes, options, timing.clock, table.source, reading)
    return mark_cut_off(log, assembly.arrival_given)


def _load(source: FileOrFrame | Any, options: LogOptions) -> tuple[InputTable, list[str]]:
    """The source as a table, and the cases that it names without any event."""
    if isinstance(source, pd.DataFrame):
        return frame_table(source, "the DataFrame"), []
    if isinstance(source, str | os.PathLike):
        name = os.fspath(source)
        content = [read_bytes(Path(source))]
        if is_xes(content[0]):
            return read_xes(content.pop(), name)
        # Handing over the only reference lets a long file's bytes be freed once they are decoded.
        return parse_table(content.pop(), name, expected_names(options), options.sheet), []
    if any(kind.__module__.startswith("pm4py.") and kind.__name__ == "EventLog" for kind in type(source).__mro__):
        return trace_table(source, "the pm4py log")
    raise InputError(f"A log is a path, a pandas DataFrame or a pm4py EventLog, not a {type(source).__name__}.")


def _read_steps(ledger: Ledger, columns: Columns, options: LogOptions) -> tuple[Draft, Timing]:
    read_rows = read_visit_rows if options.steps else read_event_rows
    draft, timing = read_rows(ledger, columns, options)
    check_not_empty(draft, ledger)
    return draft, timing


def _known_steps(table: InputTable, assembly: Assembly, now: float) -> Records:
    done = assembly.events["done"].to_numpy()
    case = assembly.events["case"].to_numpy()
    known = done <= now if done.min() <= now < done.max() else slice(None)
    return Records(table, assembly.positions[known], case[known], len(assembly.cases))


def _ids_in_file(assembly: Assembly, ledger: Ledger) -> pd.Series:
    """The id of each case as the file has it, with no number for a later visit."""
    first_events = ~assembly.events["case"].duplicated()
    return ledger.ids.iloc[assembly.positions[first_events]]


def _locate(name: str, records: list[Records], flag: str) -> tuple[Records, str]:
    for rows in records:
        if column := rows.find(name):
            return rows, column
    files = " and ".join(rows.table.source for rows in records)
    names = listing(dict.fromkeys(column for rows in records for column in rows.table.columns), 40)
    error = MissingColumn(f'{files}: there is no column "{name}". Give {flag} some of {names}, or add it with --cases.')
    error.name = name
    raise error


def _case_attributes(
    records: list[Records], names: tuple[str, ...], columns: Columns, ledger: Ledger, later_export: bool
) -> pd.DataFrame:
    table = pd.DataFrame(index=pd.RangeIndex(records[0].count))
    for name in names:
        rows, column = _locate(name, records, "--attributes")
        if column in (columns.case, columns.activity, columns.time, columns.start, columns.arrival, *columns.steps):
            raise InputError(
                f'{rows.table.source}: "{column}" is the identifier, activity or time of a step, so it cannot be '
                "an attribute. Leave it out of --attributes."
            )
        if column == columns.ending:
            raise InputError(f'{rows.table.source}: "{column}" is not known on arrival. Leave it out of --attributes.')
        table[name] = read_attribute(rows, column, ledger.notes)
        if table[name].isna().all():
            remedy = "Export it with them, or fit again without it" if later_export else "Leave it out of --attributes"
            raise InputError(f'{rows.table.source}: "{column}" has no values. {remedy}.')
    return table


def _describe_events(
    assembly: Assembly, columns: Columns, seen: tuple[str, ...], names: Sequence[str], ledger: Ledger
) -> None:
    table = ledger.table
    events = assembly.events
    if columns.resource:
        text = whole_numbers_plain(table.text(columns.resource).iloc[assembly.positions])
        if columns.steps:
            text = text.where(events["activity"].isin(seen).to_numpy(), "")
        events["resource"] = categories(text, EMPTY_TEXT)[0]
    rows = Records(table, assembly.positions, np.arange(len(events)), len(events))
    for name in dict.fromkeys(names):
        _, column = _locate(name, [rows], "--event-attributes")
        if name not in events and column == columns.resource:
            events[name] = events["resource"]  # Staff numbers are names, and no quantity.
        elif name not in events:
            events[name] = read_attribute(rows, column, ledger.notes)
        elif column != getattr(columns, name, None) or name not in ("activity", "resource"):
            raise InputError(f'{table.source}: the name "{name}" is taken in a log\'s events. Rename that column.')


def _account(
    ledger: Ledger, columns: Columns, records: list[Records], used: list[str], empty_traces: list[str]
) -> Reading:
    """`records` are those of the log itself, after those of the table of cases if there is one."""
    candidates = [name for rows in records for name in candidate_attributes(rows, used)]
    return Reading(
        rows=len(ledger.table.frame),
        columns=columns.by_role(),
        set_aside=_set_aside(ledger, empty_traces),
        notes=tuple(ledger.notes),
        candidate_attributes=tuple(dict.fromkeys(candidates)),
        cases_source=records[0].table.source if len(records) > 1 else None,
    )


def _set_aside(ledger: Ledger, empty_traces: list[str]) -> pd.DataFrame:
    traces = entries([None] * len(empty_traces), empty_traces, ["has no events"] * len(empty_traces))
    return pd.concat([ledger.set_aside(), traces], ignore_index=True)
