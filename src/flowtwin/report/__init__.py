"""Pictures and pages. Every plot takes an optional matplotlib `ax`, and returns the axes that it drew on.

The names are imported when they are first used, so that the tables which the terminal shares need no matplotlib.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from flowtwin.report.decision_plots import plot_by_day, plot_cover, plot_forecast, plot_sweep, plot_trade_off
    from flowtwin.report.plots import plot_by_class, plot_by_hour, plot_distribution, plot_drift, plot_effects
    from flowtwin.report.process_map import plot_process_map
    from flowtwin.report.reports import write_report

__all__ = [
    "plot_by_class",
    "plot_by_day",
    "plot_by_hour",
    "plot_cover",
    "plot_distribution",
    "plot_drift",
    "plot_effects",
    "plot_forecast",
    "plot_process_map",
    "plot_sweep",
    "plot_trade_off",
    "write_report",
]
_MODULES = dict.fromkeys(__all__, "plots") | {"plot_process_map": "process_map", "write_report": "reports"}
_MODULES |= dict.fromkeys(
    ("plot_by_day", "plot_cover", "plot_forecast", "plot_sweep", "plot_trade_off"), "decision_plots"
)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
