"""XES through pm4py, which is slow to import and talkative, so it is loaded only when needed."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import replace
from datetime import datetime
from typing import Any

import pandas as pd

from flowtwin.errors import InputError
from flowtwin.logs.limits import check_rows
from flowtwin.logs.names import EMPTY_ID
from flowtwin.logs.tables import InputTable, frame_table

CASE_KEY = "case:concept:name"
_TRUE = ("true", "1")  # as XML Schema spells it
_QUIET = {"show_progress_bar": False}


def is_xes(data: bytes) -> bool:
    return re.match(rb"[\s\xef\xbb\xbf\xfe\xff]*<(\?xml|!--|log\b)", data[:1000].replace(b"\0", b"")) is not None


def read_xes(data: bytes, source: str) -> tuple[InputTable, list[str]]:
    """The events of an XES document, and the names of its traces that have none."""
    with _quiet():
        from pm4py.objects.log.importer.xes.variants import iterparse

        try:
            traces = iterparse.import_from_string(_for_pm4py(data, source), _QUIET)
        except (SyntaxError, AttributeError, KeyError, TypeError) as error:
            raise InputError(f"{source} cannot be read as XES ({error}). Export it again, or as CSV.") from None
    return trace_table(traces, source)


def _for_pm4py(data: bytes, source: str) -> bytes:
    """The traces of a document, in the forms that pm4py reads right. It takes any encoding for UTF-8."""
    from lxml import etree

    document = io.BytesIO()
    document.write(b"<log>")
    events = 0
    parser = etree.iterparse(io.BytesIO(data), tag="{*}trace")
    for _, trace in parser:
        events += len(trace.findall("{*}event"))
        check_rows(events, source)
        # pm4py turns dates into UTC and drops their offsets. As strings they keep the local clock.
        for date in list(trace.iter("{*}date")):
            date.tag = "string"
        for boolean in trace.iter("{*}boolean"):
            boolean.set("value", str(boolean.get("value", "").strip().lower() in _TRUE))
        document.write(etree.tostring(trace, encoding="utf-8"))
        trace.clear()
    if (stray := parser.root.find("{*}event")) is not None:
        raise InputError(
            f"{source}, line {stray.sourceline}: an event is in no trace. Export it with traces, or as CSV."
        )
    document.write(b"</log>")
    return document.getvalue()


def trace_table(traces: Any, source: str) -> tuple[InputTable, list[str]]:
    """A pm4py log as a row per event, and the names of the traces that have none. Every trace is its own case."""
    rows: list[dict[str, object]] = []
    empty = []
    names = set()
    for number, trace in enumerate(traces, 1):
        shared = {f"case:{key}": value for key, value in _plain(trace.attributes).items()}
        name = str(shared.get(CASE_KEY, "")).strip()
        distinctive = name not in EMPTY_ID and name not in names
        shared[CASE_KEY] = name if distinctive else f"{name} (trace {number})".strip()
        names.add(name)
        rows.extend(_plain(event) | shared for event in trace)
        if not len(trace):
            empty.append(str(shared[CASE_KEY]))
    if not rows:
        raise InputError(f"{source} holds no events. Export it again, with its traces.")
    return replace(frame_table(pd.DataFrame(rows), source), row_word="event"), empty


def xes_bytes(frame: pd.DataFrame) -> bytes:
    """An XES document of events that are grouped by case. Columns that begin with `case:` go on the trace."""
    with _quiet():
        from pm4py.objects.log.exporter.xes.variants import etree_xes_exp
        from pm4py.objects.log.obj import Event, EventLog, Trace, XESExtension

        log = EventLog()
        prefixes = {name.removeprefix("case:").rpartition(":")[0] for name in frame}
        for extension in XESExtension:
            if extension.prefix in prefixes:
                log.extensions[extension.name] = {"prefix": extension.prefix, "uri": extension.uri}
        case_columns = [name for name in frame if name.startswith("case:")]
        for row in frame.to_dict("records"):
            values = {key: value for key, value in row.items() if not pd.isna(value)}
            shared = {key.removeprefix("case:"): values.pop(key) for key in case_columns if key in values}
            if not log or log[-1].attributes["concept:name"] != shared["concept:name"]:
                log.append(Trace(attributes=shared))
            log[-1].append(Event(values))
        return bytes(etree_xes_exp.export_log_as_string(log, _QUIET))


def _plain(attributes: Any) -> dict[str, object]:
    """Attributes without those nested in them. A column holds one zone, so times with offsets become text."""
    values = {key: value.get("value") if isinstance(value, dict) else value for key, value in attributes.items()}
    return {key: value.isoformat() if isinstance(value, datetime) else value for key, value in values.items()}


@contextmanager
def _quiet() -> Iterator[None]:
    with warnings.catch_warnings(action="ignore"), redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        yield
