"""What an analyst would bring from the invented department: a log, a roster and some questions."""

import shutil
from pathlib import Path

from flowtwin.demo.department import ATTRIBUTES, LEFT, SEEN, Department
from flowtwin.demo.visit_export import visit_roster, visit_rows
from flowtwin.logs import LogOptions, write_csv
from flowtwin.output import output_folder

# A fifth of its patients wait over ten minutes for a bed, and boarders fill two in five of the beds in use.
DEPARTMENT = Department(
    physicians=(("00:00", 2), ("09:00", 4), ("23:00", 2)),
    imaging=(("00:00", 2),),
    beds=(("00:00", 15),),
    admission_minutes=270.0,
    turnaround_minutes=2.0,
    other_turnaround_minutes=1.0,
    cleaning_minutes=12.0,
    ward_swing=0.8,
    ward_day_spread=0.2,
    parallel_tests=True,
    whole_minutes=True,
)
# For the events that a department simulates. The demo's `log.csv` has a row per visit, and needs `VISIT_OPTIONS`.
OPTIONS = LogOptions(attributes=tuple(ATTRIBUTES), seen=(SEEN,), left=(LEFT,))
LABEL = "returned_72h"
SEED = 6  # The first whose last fifth, which validation holds out, has waits and stays near those of the long run.
DAYS = 56
COSTS = {"triage nurses": 50, "physicians": 150, "beds": 20}  # of an hour, and as invented as the rest


def write_inputs(folder: str | Path, days: int = DAYS) -> Path:
    """Put `log.csv` (a row per visit), `roster.csv` and `scenarios/` into a folder, and return it."""
    # A kind of its own, so that these never replace the twin and the report of a whole demo.
    with output_folder(folder, "demo inputs") as staging:
        fill_with_inputs(staging, days)
    return Path(folder)


def fill_with_inputs(empty_folder: Path, days: int) -> None:
    write_csv(visit_rows(DEPARTMENT.simulate(days, SEED)), empty_folder / "log.csv")
    roster = visit_roster(DEPARTMENT.roster())
    write_csv(roster.assign(cost=roster["pool"].map(COSTS)), empty_folder / "roster.csv")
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
