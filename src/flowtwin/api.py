"""The names that `import flowtwin` offers. `docs/api.md` describes them."""

from flowtwin.errors import InputError, SimulationError
from flowtwin.logs import EventLog, LogOptions, inspect_log, read_log, to_frame, write_log
from flowtwin.logs.kpis import kpis, visits
from flowtwin.policies import LSTM, PFLSTM, MarkovForest
from flowtwin.scenarios import Scenario, check_names, read_scenario, read_scenarios, sweep, write_scenario
from flowtwin.simulation.execution import Workers
from flowtwin.staffing.proposal import propose_roster
from flowtwin.staffing.recovery import study_staffing
from flowtwin.staffing.roster_file import read_roster
from flowtwin.studies.comparison import Comparison, compare
from flowtwin.studies.dials import Dials, FieldErrors
from flowtwin.studies.explaining import explain
from flowtwin.studies.explanation import Explanation
from flowtwin.studies.forecasting import Forecast, forecast
from flowtwin.studies.proposed_plan import Proposal
from flowtwin.studies.replaying import replay
from flowtwin.studies.roster_proposal import staff
from flowtwin.studies.simulated_day import SimulatedDay, simulate_day
from flowtwin.studies.study import Study
from flowtwin.studies.whatif import run
from flowtwin.twin.fitting import fit, validate
from flowtwin.twin.twin import Twin
from flowtwin.twin.validation import Validation

__all__ = [
    "LSTM",
    "PFLSTM",
    "Comparison",
    "Dials",
    "EventLog",
    "Explanation",
    "FieldErrors",
    "Forecast",
    "InputError",
    "LogOptions",
    "MarkovForest",
    "Proposal",
    "Scenario",
    "SimulatedDay",
    "SimulationError",
    "Study",
    "Twin",
    "Validation",
    "Workers",
    "check_names",
    "compare",
    "explain",
    "fit",
    "forecast",
    "inspect_log",
    "kpis",
    "propose_roster",
    "read_log",
    "read_roster",
    "read_scenario",
    "read_scenarios",
    "replay",
    "run",
    "simulate_day",
    "staff",
    "study_staffing",
    "sweep",
    "to_frame",
    "validate",
    "visits",
    "write_log",
    "write_scenario",
]
