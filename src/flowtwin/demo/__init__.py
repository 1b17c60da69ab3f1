"""An invented emergency department and the questions to ask of it: the demo, and ground truth for tests."""

from flowtwin.demo.department import Department
from flowtwin.demo.questions import scenario_files

__all__ = ["Department", "scenario_files"]
