"""`flowtwin inspect`."""

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from flowtwin.cli.flags import LogFile, RosterFile, examples
from flowtwin.cli.log_flags import LogFlags, with_log_flags
from flowtwin.cli.meter import shown_progress
from flowtwin.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from flowtwin.logs import EventLog
    from flowtwin.staffing.recovery import StaffingStudy
    from flowtwin.staffing.roster import Roster

EXAMPLES = examples(
    "flowtwin inspect visits.csv",
    "flowtwin inspect visits.csv --seen Assessment --roster roster.csv --json",
    "flowtwin inspect visits.csv --resource clinician --propose-roster roster.csv",
)


@with_log_flags
def inspect(
    log: LogFile,
    flags: LogFlags,
    roster: RosterFile = None,
    propose_roster: Annotated[
        Path | None, Option(metavar="FILE", help="Write a roster that is drafted from the log to this new CSV file.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print everything as JSON.")] = False,
) -> None:
    """Show how a log is read. Start here.

    Shows the columns used, the KPIs, what was set aside and why, and the `fit` command to run next. With a
    --roster, it adds each pool's hours a week, waits and service times, and where the log contradicts the roster.
    """
    from flowtwin.cli.findings import Findings, show_findings
    from flowtwin.logs import inspect_log, write_csv
    from flowtwin.logs.parallel import as_found, with_parallel_steps

    if propose_roster:
        _check_new(propose_roster)
    with shown_progress() as progress:
        events = flags.read(log, progress)
        staff = _roster(events, roster) if roster else None
        paired = as_found(with_parallel_steps(events))
        study = _study(paired, staff) if staff else None
        proposal = _proposal(paired, asked=bool(propose_roster)) if propose_roster or not roster else None
    if propose_roster and proposal is not None:
        write_csv(proposal, propose_roster)
    if study and staff:
        staff = study.completed(staff)
    parallel = paired.options.parallel or ()
    findings = Findings(inspect_log(events), parallel, roster, staff, study, proposal, propose_roster)
    if as_json:
        print(json.dumps(findings.as_dict(), indent=1, allow_nan=False))
    else:
        show_findings(findings)


def _check_new(file: Path) -> None:
    if os.path.lexists(file):
        raise InputError(f"{file} exists, and --propose-roster never overwrites a file. Give a new name.")
    if not file.parent.is_dir():
        raise InputError(f"{file} cannot be written, as there is no folder {file.parent}. Give another place.")


def _roster(log: "EventLog", file: Path) -> "Roster":
    from flowtwin.staffing.roster_file import roster_of

    return roster_of(log, file)


def _study(log: "EventLog", roster: "Roster") -> "StaffingStudy":
    from flowtwin.staffing.recovery import study_staffing

    return study_staffing(log, roster)


def _proposal(log: "EventLog", asked: bool) -> "pd.DataFrame | None":
    """A log that gives no roster is an error only to someone who asked for one."""
    from flowtwin.staffing.proposal import propose_roster

    try:
        return propose_roster(log)
    except InputError:
        if asked:
            raise
        return None
