"""Pictures and pages. Every plot takes an optional matplotlib `ax`, and returns the axes that it drew on.

The names are imported when they are first used, so that the tables which the terminal shares need no matplotlib.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from flowtwin.report.decision_plots import plot_by_day, plot_cover, plot_forecast, plot_sweep, plot_trade_off
    from flowtwin.report.descriptions import described
    from flowtwin.report.explanation_plots import plot_limits, plot_minutes
    from flowtwin.report.first_page import headline
    from flowtwin.report.plots import plot_by_class, plot_by_hour, plot_distribution, plot_drift, plot_effects
    from flowtwin.report.process_map import plot_process_map
    from flowtwin.report.reports import write_report

__all__ = [
    "described",
    "headline",
    "plot_by_class",
    "plot_by_day",
    "plot_by_hour",
    "plot_cover",
    "plot_distribution",
    "plot_drift",
    "plot_effects",
    "plot_forecast",
    "plot_limits",
    "plot_minutes",
    "plot_process_map",
    "plot_sweep",
    "plot_trade_off",
    "write_report",
]
_NAMES = {
    "decision_plots": ("plot_by_day", "plot_cover", "plot_forecast", "plot_sweep", "plot_trade_off"),
    "descriptions": ("described",),
    "explanation_plots": ("plot_limits", "plot_minutes"),
    "first_page": ("headline",),
    "plots": ("plot_by_class", "plot_by_hour", "plot_distribution", "plot_drift", "plot_effects"),
    "process_map": ("plot_process_map",),
    "reports": ("write_report",),
}
_MODULES = {name: module for module, names in _NAMES.items() for name in names}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
