"""An invented emergency department and the questions to ask of it: the demo, and ground truth for tests."""

from flowtwin.demo.department import Department
from flowtwin.demo.inputs import scenario_files, write_inputs
from flowtwin.demo.visit_export import VISIT_OPTIONS, visit_roster, visit_rows

__all__ = ["VISIT_OPTIONS", "Department", "scenario_files", "visit_roster", "visit_rows", "write_inputs"]
