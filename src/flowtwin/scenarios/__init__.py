"""What-if questions: as they are written, and as the conditions under which a twin is simulated."""

from flowtwin.scenarios.changes import Arrivals, Capacity, Durations, Range, Skills, When
from flowtwin.scenarios.conditions import Conditions, resolve
from flowtwin.scenarios.outline import Outline
from flowtwin.scenarios.scenario import BASELINE, Scenario, check_names
from flowtwin.scenarios.scenario_file import read_scenario, read_scenarios, write_scenario
from flowtwin.scenarios.sweep import sweep

__all__ = [
    "BASELINE",
    "Arrivals",
    "Capacity",
    "Conditions",
    "Durations",
    "Outline",
    "Range",
    "Scenario",
    "Skills",
    "When",
    "check_names",
    "read_scenario",
    "read_scenarios",
    "resolve",
    "sweep",
    "write_scenario",
]
