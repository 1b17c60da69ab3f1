"""The page and the files of a search of shifts and beds."""

import json
import math
from pathlib import Path

from flowtwin.errors import listing
from flowtwin.logs import write_csv
from flowtwin.output import REPORT
from flowtwin.report import sections, study_sections
from flowtwin.report.answers import Estimates
from flowtwin.report.board_tables import costs_table
from flowtwin.report.decision_plots import plot_cover, plot_trade_off
from flowtwin.report.descriptions import described
from flowtwin.report.first_page import changes_table
from flowtwin.report.measures import capitalised, number
from flowtwin.report.page import Banner, Block, Bullets, Grid, Page, Section, drawn
from flowtwin.report.result_tables import Table
from flowtwin.scenarios import Scenario, write_scenario
from flowtwin.simulation.summary import COST
from flowtwin.studies.proposed_plan import Proposal
from flowtwin.studies.targets import Target
from flowtwin.week import format_days, format_end, format_time

PROPOSAL_FILES = (
    "roster.csv",
    "shifts.csv",
    "trade_off.csv",
    "results.csv",
    "uncertainty.csv",
    "plan.json",
    "plan.toml",
    REPORT,
)
SUREST = 0.95  # No model of a department is good for more.


def write_proposal(proposal: Proposal, folder: Path) -> None:
    if (roster := proposal.roster) is not None:
        write_csv(roster, folder / "roster.csv")
        write_csv(proposal.shifts, folder / "shifts.csv")
        write_scenario(Scenario("plan", capacity=proposal.capacity), folder / "plan.toml")
    write_csv(proposal.trade_off, folder / "trade_off.csv")
    write_csv(proposal.study.results, folder / "results.csv")
    write_csv(proposal.study.uncertainty, folder / "uncertainty.csv")
    (folder / "plan.json").write_text(json.dumps(_record(proposal), indent=1, allow_nan=False), encoding="utf-8")
    proposal_page(proposal).write(folder / REPORT)


def _record(proposal: Proposal) -> dict[str, object]:
    cost = proposal.result.profile.kpis.get(COST, math.nan)
    return {
        "targets": list(map(str, proposal.targets)),
        "met": proposal.met,
        "chance": proposal.chance,
        "confidence": proposal.confidence,
        "hours_a_day": {pool: proposal.hours_of(pool) for pool in proposal.planned},
        COST: cost if proposal.planned and math.isfinite(cost) else None,
    }


def proposal_headline(proposal: Proposal) -> str:
    targets = " and ".join(_spoken(each, proposal) for each in proposal.targets)
    means = proposal.result.profile.kpis
    failing = any(not target.miss(means[target.kpi]) <= 0 for target in proposal.targets)
    sure = f"over {SUREST:.0%}" if proposal.chance > SUREST else f"{math.floor(100 * proposal.chance)}%"
    if not proposal.planned:
        pools = listing(proposal.pools)
        if failing:
            return f"No roster for {pools} keeps {targets}: even unlimited servers fall short. The delay is elsewhere."
        return f"No roster for {pools} is sure to keep {targets}: even with unlimited servers, the chance is {sure}."
    sizes = " and ".join(_size(proposal, pool) for pool in proposal.pools)
    verb = "keep" if proposal.met else "do not keep" if failing else "may not keep"
    sentences = [f"{sizes} {verb} {targets}.", f"The chance that the real department would meet that is {sure}."]
    if planned_for := "; ".join(described(proposal.study.scenarios[-2].scenario)):
        sentences.insert(1, f"That is under the scenario, which the files of the plan leave out: {planned_for}.")
    today, planned = (result.profile.kpis.get(COST, math.nan) for result in proposal.study.scenarios[-2:])
    if math.isfinite(planned - today):
        both = ", each with the scenario" * bool(planned_for)
        sentences.append(f"The whole roster costs {number(planned)} a week, against {number(today)} for today's{both}.")
    if (spare := (proposal.budget_hours or proposal.hours) - proposal.hours) > 0:
        sentences.append(f"The other {spare:.3g} hours of the budget make no whole shift.")
    return " ".join(sentences)


def _size(proposal: Proposal, pool: str) -> str:
    hours = proposal.hours_of(pool)
    today = proposal.today_hours_of(pool)
    if _is_held(proposal, pool):
        return f'{hours / 24:g} "{pool}" ({today / 24:.3g} today)'
    shifts = round(hours * (7 if proposal.weekly else 1) / proposal.shift_hours)
    each = "a week" if proposal.weekly else "a day"
    return f'{shifts} shifts {each} of "{pool}" ({hours:.4g} hours a day, {today:.4g} today)'


def _is_held(proposal: Proposal, pool: str) -> bool:
    return any(each.name == pool and each.is_held for each in proposal.whole.pools)


def _spoken(target: Target, proposal: Proposal) -> str:
    shown = Estimates(proposal.study).measures[target.kpi]
    return f"the {shown.label} at {shown.spoken(target.limit)} or {'less' if target.at_most else 'more'}"


def proposal_notes(proposal: Proposal) -> list[str]:
    reserved = [pool.name for pool in proposal.whole.pools if pool.name in proposal.planned and pool.reserved]
    kept = [f"The reserved servers of {listing(reserved)} stay as they are, beside these."] * bool(reserved)
    return [*proposal.result.warnings, *kept, *proposal.study.notes]


def targets_table(proposal: Proposal) -> Table:
    study = proposal.study
    rows = []
    estimates = Estimates(study)
    for target in proposal.targets:
        shown = estimates.measures[target.kpi]
        values = [estimates.value_cell(result, target.kpi) for result in study.scenarios]
        bound = "at most" if target.at_most else "at least"
        rows.append((shown.title, f"{bound} {shown.value(target.limit)}", *values))
    names = (capitalised(result.scenario.name) for result in study.scenarios[1:])
    return Table(("Measure", "Target", "Today", *names), rows, "With 95% intervals, on other seeds than the search's.")


def shifts_table(proposal: Proposal) -> Table:
    """Of the servers that were planned."""
    rows = [
        (
            pool,
            format_days(shift.days),
            format_time(shift.start),
            format_end(shift.start + shift.minutes),
            str(shift.servers),
        )
        for pool, shifts in proposal.planned.items()
        for shift in shifts
    ]
    return Table(("Pool", "Days", "From", "Until", "Servers"), rows, text_columns=4)


def proposal_page(proposal: Proposal) -> Page:
    study = proposal.study
    twin = study.twin
    answer: list[Block] = [
        Banner(proposal_headline(proposal), not proposal.met, leading=True),
        targets_table(proposal),
        *filter(None, [costs_table(study)]),
        sections.trust_banner(twin.validation),
        *(Banner(warning, warning=True) for warning in proposal.result.warnings),
    ]
    plots = [drawn(plot_trade_off, proposal, kpi) for kpi in dict.fromkeys(target.kpi for target in proposal.targets)]
    search = "The search simulates promising placings with the same patients. It need not find the very best one."
    covers = [drawn(plot_cover, proposal, pool=pool) for pool in proposal.planned if not _is_held(proposal, pool)]
    design = study.design
    own = {"Confirmed with": f"{design.replications} replications of {design.days} days, seed {design.seed}"}
    if pressure := "; ".join(described(study.scenarios[-2].scenario)):
        own["Planned for"] = pressure
    return Page(
        f"A plan for {' and '.join(proposal.pools)}",
        f"Found with a digital twin of {twin.record.source}{pressure and f', for {pressure}'}.",
        answer + [Grid([*covers, shifts_table(proposal)])] * bool(proposal.planned),
        (
            Section("Notes", [Bullets(proposal_notes(proposal))]),
            Section("Against today's roster", [changes_table(study)]),
            Section("What the hours buy", [search, Grid(plots)] if proposal.planned else []),
            study_sections.effects_section(study),
            study_sections.hours_section(study),
            sections.trust_section(twin.validation),
            sections.inputs_section(twin, own),
        ),
    )
