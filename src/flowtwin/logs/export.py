"""Logs and tables as files that other tools read."""

import gzip
import io
import os
from datetime import timedelta, timezone
from pathlib import Path

import numpy as np
import pandas as pd

from flowtwin.arrays import Floats
from flowtwin.clock import Clock, as_times
from flowtwin.errors import InputError, listing
from flowtwin.logs.eventlog import EventLog
from flowtwin.logs.times import ROUNDING_MINUTES
from flowtwin.logs.values import FORMULA_START
from flowtwin.logs.xes import CASE_KEY, xes_bytes

SUFFIXES = (".csv", ".csv.gz", ".parquet", ".xes", ".xes.gz")
_TIMES = ("timestamp", "start", "arrival")
_XES_KEYS = {
    "case_id": CASE_KEY,
    "activity": "concept:name",
    "timestamp": "time:timestamp",
    "start": "start_timestamp",
    "resource": "org:resource",
}
# XML has no way to write these. A control character becomes its picture (␇), so that names stay apart.
_NOT_IN_XML = {code: 0x2400 + code for code in range(0x20) if chr(code) not in "\t\n\r"}
_NOT_IN_XML |= dict.fromkeys((*range(0xD800, 0xE000), 0xFFFE, 0xFFFF), 0xFFFD)


def to_frame(log: EventLog) -> pd.DataFrame:
    """A row per event: `case_id`, `activity`, `timestamp`, and whatever else the log holds.

    That is `start` if any is known, `arrival` if the first event does not give it, `resource`, and the attributes.
    Times are on the local clock, with no offset if the log had none. A log whose offset changes has Python
    datetimes, since a pandas column holds only one fixed offset.
    """
    events = log.events
    start = log.events["start"].to_numpy(float)
    columns = {
        "case_id": log.cases["id"].array.take(log.case),
        "activity": events["activity"].astype(str),
        "timestamp": _local_times(log.done, log.clock),
    }
    if not np.isnan(start).all():
        columns["start"] = _local_times(start, log.clock)
    earliest = np.minimum.reduceat(np.fmin(start, log.done), log.bounds[:-1])
    if (earliest - log.arrival > ROUNDING_MINUTES).any():
        columns["arrival"] = _local_times(log.arrival[log.case], log.clock)
    columns |= {name: events[name] for name in events if name not in ("case", "activity", "start", "done")}
    described = {name: log.attributes[name] for name in log.attributes}
    if "label" in log.cases:
        described.setdefault("label", log.cases["label"])
    for name, values in described.items():
        heading = f"case:{name}" if name in (*columns, *_TIMES) else name
        columns[heading] = values.array.take(log.case)
    return pd.DataFrame({name: pd.Series(values).reset_index(drop=True) for name, values in columns.items()})


def write_log(log: EventLog, path: str | os.PathLike[str]) -> None:
    """Write a log in the format of the path's suffix, one of `SUFFIXES`."""
    name = Path(path).name.lower()
    if not name.endswith(SUFFIXES):
        raise InputError(f"{path}: a log cannot be written under this suffix. Use one of {listing(SUFFIXES)}.")
    frame = to_frame(log)
    if name.endswith(".parquet"):
        # A Parquet column has one zone, so times whose offset changes are kept as text.
        _write((_times_as_text(frame) if frame["timestamp"].dtype == object else frame).to_parquet(), Path(path))
    elif name.endswith((".xes", ".xes.gz")):
        of_case = [name for name in frame if name not in (*_XES_KEYS, *log.events)]
        frame = frame.rename(columns=_XES_KEYS | {name: f"case:{name.removeprefix('case:')}" for name in of_case})
        _write(xes_bytes(_fit_for_xml(frame)), Path(path))
    else:
        write_csv(_times_as_text(frame) if log.clock.aware else frame, path)


def write_csv(frame: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    """Write a table without its index, so that a spreadsheet shows its text and does not run it.

    Text that begins like a formula gets an apostrophe before it, which flowtwin removes on reading a log.
    """
    columns = [_guarded(column) for _, column in frame.items()]
    safe = pd.DataFrame(dict(enumerate(columns)))
    header = _guarded(pd.Series([str(name) for name in frame.columns], dtype=object)).tolist()
    text = io.BytesIO()
    safe.to_csv(text, index=False, header=header, lineterminator="\n", encoding="utf-8", errors="replace")
    data = text.getvalue()
    # Without a byte-order mark, Excel reads accents as Windows-1252.
    _write(data if data.isascii() else b"\xef\xbb\xbf" + data, Path(path))


def _times_as_text(frame: pd.DataFrame) -> pd.DataFrame:
    """Left to pandas, times with offsets lose the decimals of whole seconds, and then no one format reads them."""
    spelled = {
        name: [None if pd.isna(time) else time.isoformat(" ", "milliseconds") for time in frame[name]]
        for name in _TIMES
        if name in frame
    }
    return frame.assign(**spelled)


def _fit_for_xml(frame: pd.DataFrame) -> pd.DataFrame:
    def legal(value: object) -> object:
        return value.translate(_NOT_IN_XML) if isinstance(value, str) else value

    texts = {
        name: pd.Series(map(legal, column), frame.index, dtype=object)
        for name, column in frame.items()
        if column.dtype.kind == "O"
    }
    return frame.assign(**texts).rename(columns=legal)


def _guarded(column: pd.Series) -> pd.Series:
    if column.dtype.kind != "O":
        return column
    texts = pd.Series([value for value in column.dropna().unique() if isinstance(value, str)], dtype=object)
    risky = texts[texts.str.match(f"'*\\s*{FORMULA_START}").astype(bool)]
    if risky.empty:
        return column
    guard = {text: f"'{text}" for text in risky}
    return pd.Series([guard.get(value, value) for value in column], column.index, dtype=object)


def _local_times(instants: Floats, clock: Clock) -> pd.Series:
    wall = clock.wall(instants)
    times = pd.Series(as_times(wall))
    if not clock.aware:
        return times
    offsets = np.round(wall - instants)
    parts = [
        times[offsets == offset].dt.tz_localize(timezone(timedelta(minutes=offset)))
        for offset in np.unique(offsets[~np.isnan(offsets)])
    ]
    return pd.concat(parts).reindex(times.index) if parts else times


def _write(data: bytes, path: Path) -> None:
    """A failed write leaves an earlier file of that name whole."""
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        partial.write_bytes(gzip.compress(data, compresslevel=6, mtime=0) if path.suffix.lower() == ".gz" else data)
        partial.replace(path)
    except OSError as error:
        raise InputError(f"{path} cannot be written ({error.strerror}). Choose another folder, or close it.") from None
    finally:
        if partial.exists():
            partial.unlink()
