"""Files to a checked `EventLog` and back, and what the log shows."""

from flowtwin.logs.eventlog import EventLog
from flowtwin.logs.export import to_frame, write_csv, write_log
from flowtwin.logs.inspection import Inspection, inspect_log
from flowtwin.logs.options import LogOptions
from flowtwin.logs.reader import read_log

__all__ = ["EventLog", "Inspection", "LogOptions", "inspect_log", "read_log", "to_frame", "write_csv", "write_log"]
