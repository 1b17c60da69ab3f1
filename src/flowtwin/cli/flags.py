"""The arguments and flags that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

LogFile = Annotated[Path, Argument(metavar="LOG", help="The event log: CSV, Excel, Parquet or XES, gzipped or not.")]
TwinFolder = Annotated[Path, Argument(metavar="TWIN", help="A folder that `flowtwin fit` wrote.")]
ScenarioFiles = Annotated[
    list[Path] | None, Argument(metavar="[SCENARIO]...", help="TOML files, each with one what-if question.")
]
Out = Annotated[Path, Option(metavar="DIR", help="The folder to write to. Your own files in it are left alone.")]
Cases = Annotated[Path | None, Option(metavar="FILE", help="A second table, with a row for each case.")]
RosterFile = Annotated[
    Path | None, Option("--roster", metavar="FILE", help="Who is on duty when: pool, activities, from, servers.")
]
Seed = Annotated[int, Option(metavar="N", help="The same inputs and seed give the same results.")]
Jobs = Annotated[int | None, Option(metavar="N", help="Processes that simulate. By default, up to one for each core.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Simulate on the dask cluster at this address.")]
Days = Annotated[
    int | None, Option(metavar="N", help="Days scored in each replication. By default 28, or more if cases are few.")
]
WarmUp = Annotated[
    int | None,
    Option(metavar="DAYS", help="Days simulated first and not scored. By default 7, or more for long stays."),
]
TargetStay = Annotated[
    list[float] | None,
    Option(metavar="MINUTES", help="The stay that within_target_share counts to. By default 240. Repeatable."),
]
TargetSeen = Annotated[
    list[str] | None,
    Option(metavar="[CASES:]MINUTES", help="The time within which to be seen, as in acuity=2:10. Repeatable."),
]
Boarding = Annotated[
    list[str] | None, Option(metavar="STEP", help="The step that is a wait for a ward. Found unless given.")
]
Costs = Annotated[
    list[str] | None,
    Option("--cost", metavar="POOL=AMOUNT", help="Of one server for an hour, in place of the roster's. Repeatable."),
]
Replications = Annotated[int, Option(metavar="N", help="Runs of each scenario. Four times as many halve the noise.")]


def examples(*commands: str) -> str:
    """The end of a command's help. The backspace tells the formatter not to wrap the lines."""
    return "\b\nExamples:\n" + "\n".join(f"  {command}" for command in commands)
