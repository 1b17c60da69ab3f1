"""An invented emergency department and the questions to ask of it: the demo, and ground truth for tests."""

from flowtwin.demo.department import Department
from flowtwin.demo.inputs import scenario_files, write_inputs

__all__ = ["Department", "scenario_files", "write_inputs"]
