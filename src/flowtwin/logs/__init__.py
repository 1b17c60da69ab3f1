"""Files to a checked `EventLog`, and its KPIs."""

from flowtwin.logs.eventlog import EventLog
from flowtwin.logs.options import LogOptions
from flowtwin.logs.reader import read_log

__all__ = ["EventLog", "LogOptions", "read_log"]
