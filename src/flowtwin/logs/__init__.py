"""Files to a checked `EventLog` and back, and what the log shows.

The names are imported when they are first used, so that reading a scenario file needs no pandas.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from flowtwin.logs.eventlog import EventLog
    from flowtwin.logs.export import to_frame, write_csv, write_log
    from flowtwin.logs.inspection import Inspection, inspect_log
    from flowtwin.logs.options import LogOptions
    from flowtwin.logs.reader import read_log

__all__ = ["EventLog", "Inspection", "LogOptions", "inspect_log", "read_log", "to_frame", "write_csv", "write_log"]
_MODULES = {
    "EventLog": "eventlog",
    "Inspection": "inspection",
    "LogOptions": "options",
    "inspect_log": "inspection",
    "read_log": "reader",
    "to_frame": "export",
    "write_csv": "export",
    "write_log": "export",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
