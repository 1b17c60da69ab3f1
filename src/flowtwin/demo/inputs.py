"""What an analyst would bring from the invented department: a log, a roster and some questions."""

import shutil
from pathlib import Path

from flowtwin.demo.department import ATTRIBUTES, LEFT, SEEN, TRUTH_COLUMNS, Department
from flowtwin.logs import LogOptions, write_csv
from flowtwin.output import output_folder

DEPARTMENT = Department(turnaround_minutes=2.0, other_turnaround_minutes=1.0)
OPTIONS = LogOptions(attributes=tuple(ATTRIBUTES), seen=(SEEN,), left=(LEFT,))
LABEL = "returned_72h"
SEED = 1
DAYS = 56


def write_inputs(folder: str | Path, days: int = DAYS) -> Path:
    """Put `log.csv`, `roster.csv` and `scenarios/` into a folder, and return it."""
    # A kind of its own, so that these never replace the twin and the report of a whole demo.
    with output_folder(folder, "demo inputs") as staging:
        fill_with_inputs(staging, days)
    return Path(folder)


def fill_with_inputs(empty_folder: Path, days: int) -> None:
    # Like most real exports, it records completions only.
    write_csv(DEPARTMENT.simulate(days, SEED).drop(columns=TRUTH_COLUMNS), empty_folder / "log.csv")
    write_csv(DEPARTMENT.roster(), empty_folder / "roster.csv")
    (empty_folder / "scenarios").mkdir()
    for file in scenario_files():
        shutil.copyfile(file, empty_folder / "scenarios" / file.name)


def scenario_files() -> list[Path]:
    """The questions that the demo asks of its department, in order of name."""
    here = Path(__file__).resolve().parent
    # A wheel carries them beside this module. A checkout keeps them at its top, where people look for examples.
    for folder in (here / "scenarios", here.parents[2] / "scenarios"):
        if files := sorted(folder.glob("*.toml")):
            return files
    raise FileNotFoundError(f"The demo's scenario files are missing from {here}. Install flowtwin again.")
