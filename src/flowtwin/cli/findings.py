"""What `flowtwin inspect` found, for a reader or as JSON."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from flowtwin.cli.terminal import bullets, heading, say, table
from flowtwin.errors import listing
from flowtwin.logs.inspection import Inspection, SetAside
from flowtwin.report.measures import KpiFormats
from flowtwin.report.result_tables import pools_table

if TYPE_CHECKING:
    from flowtwin.staffing.recovery import StaffingStudy
    from flowtwin.staffing.roster import Roster

MOST_LISTED = 100  # for each reason
MOST_ROWS = 40
HINTS = {
    "--seen": "Add --seen ACTIVITY for the step that means being seen, or there is no time to be seen.",
    "--left": "Add --left ACTIVITY if some give up waiting, or the twin overstates what staff do.",
    "--attributes": "Add --attributes for what is known on arrival, or all cases are alike.",
}
HINTS_WITH_STEPS = {
    "--starts": "Add --starts COLUMN for each stamp that marks when work begins, as being seen often does."
}


@dataclass(frozen=True)
class Findings:
    """`study` is of the pools of the `roster`. `proposal` is drafted from the log, and saved as any `proposal_file`."""

    inspection: Inspection
    parallel: tuple[tuple[str, ...], ...]
    roster_file: Path | None
    roster: "Roster | None"
    study: "StaffingStudy | None"
    proposal: pd.DataFrame | None
    proposal_file: Path | None

    @property
    def fit_command(self) -> str:
        roster = self.roster_file or self.proposal_file
        return self.inspection.fit_command(*(("--roster", str(roster)) if roster else ()))

    def as_dict(self) -> dict[str, Any]:
        found = self.inspection.as_dict() | {"parallel": self.parallel, "fit_command": self.fit_command}
        if self.roster and self.study:
            studied = self.study.pools
            figures = {
                pool.name: {"hours_a_week": pool.hours_a_week, "inferred": pool.inferred} | asdict(studied[pool.name])
                for pool in self.roster.pools
            }
            pools = json.dumps(figures, default=lambda number: number.item())
            found["pools"] = json.loads(pools, parse_constant=lambda _: None)  # JSON has no NaN.
        if self.proposal is not None:
            found["proposed_roster"] = self.proposal.to_dict("records")
        return found


def show_findings(findings: Findings) -> None:
    found = findings.inspection
    _show_reading(found)
    _show_figures(found)
    bullets(f"Rows set aside: {len(found.set_aside):,}", _by_reason(found.set_aside))
    if found.cases_set_aside:
        say(
            f"Cases that lost every row ({len(found.cases_set_aside):,}): {listing(found.cases_set_aside, MOST_LISTED)}"
        )
    bullets(f"Cases that count in the census only: {len(found.partial_cases):,}", _by_reason(found.partial_cases))
    bullets("Gaps in the extract", (f"{start} to {end}" for start, end in found.gaps))
    bullets("Steps that run side by side", map(listing, findings.parallel))
    if findings.roster and findings.study:
        _show_pools(findings.study, findings.roster)
    if findings.proposal is not None:
        _show_proposal(findings.proposal, findings.proposal_file)
    bullets("Notes", found.notes)
    heading("Next")
    hints = HINTS | (HINTS_WITH_STEPS if "--steps" in found.fit_arguments else {})
    if lacking := [hint for flag, hint in hints.items() if flag not in found.fit_arguments]:
        say("\n".join(lacking))
    say(findings.fit_command)


def _show_reading(found: Inspection) -> None:
    cases = f"{found.cases:,} cases ({found.whole_cases:,} whole)"
    period = f"From {found.period[0]} to {found.period[1]}"
    say(f"{found.source}: {cases} and {found.events:,} events", "bold")
    say(f"{period}, in {found.rows:,} rows.")
    bullets("Columns used", (f'{role}: "{name}"' for role, name in found.columns.items()))
    bullets("Attributes", (f'"{name}": {summary}' for name, summary in found.attributes.items()))
    if unused := [name for name in found.candidate_attributes if name not in found.attributes]:
        say(f"\nIf they are known on arrival, these could be --attributes: {listing(unused)}.")


def _show_figures(found: Inspection) -> None:
    counts = []
    for name, events in found.activity_events.items():
        endings = found.last_activities.get(name, 0)
        counts.append((name, f"{events:,}", f"{endings:,}"))
    table(("Activity", "Events", "Ends a case"), counts[:MOST_ROWS])
    if len(counts) > MOST_ROWS:
        say(f"and {len(counts) - MOST_ROWS:,} rarer ones, which --json lists.")
    # Without --left, a share of zero would read as a finding.
    known = {kpi: value for kpi, value in found.kpis.items() if kpi != "left_share" or "--left" in found.fit_arguments}
    measures = KpiFormats(found.kpis)
    rows = ((kpi, measures[kpi].title, measures[kpi].value(value)) for kpi, value in known.items())
    table(("KPI", "Over whole cases", "Value"), rows, text_columns=2)


def _by_reason(entries: Sequence[SetAside]) -> Iterator[str]:
    """A line for each reason. The cell that a reason quotes goes with its row."""
    places: dict[str, list[str]] = {}
    for entry in entries:
        reason, quote, cell = entry.reason.partition(' ("')
        place = f'case "{entry.case}"' if entry.row is None else f"row {entry.row}"
        places.setdefault(reason, []).append(place + quote + cell)
    for reason, own in places.items():
        more = f", and {len(own) - MOST_LISTED:,} more, which --json lists" if len(own) > MOST_LISTED else ""
        listed = ", ".join(own[:MOST_LISTED])
        yield f"{reason} ({len(own):,}): {listed}{more}"


def _show_pools(study: "StaffingStudy", roster: "Roster") -> None:
    from flowtwin.staffing.pool_notes import learned_of

    pools = study.pools
    shown = pools_table(pools, roster)
    table(shown.header, shown.rows)
    bullets("Learned from the log", (note for pool in study.recovered.values() for note in learned_of(pool)))
    bullets("The log contradicts the roster", (str(found) for pool in pools.values() for found in pool.contradictions))


def _show_proposal(proposal: pd.DataFrame, file: Path | None) -> None:
    heading("A roster proposed from the log")
    say("Idle staff and empty beds leave no trace in a log, so check it against the real roster.")
    header = list(proposal)
    rows = proposal.head(MOST_ROWS).astype(str).to_numpy().tolist()
    table(header, rows, text_columns=len(header) - 1)
    if len(proposal) > MOST_ROWS:
        say(f"and {len(proposal) - MOST_ROWS:,} more rows.")
    say(f"\nWritten to {file}." if file else "\nTo save it, add --propose-roster roster.csv.")
