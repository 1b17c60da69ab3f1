"""The pages and files of a roster search and of a forecast."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from flowtwin.logs import write_csv
from flowtwin.output import REPORT
from flowtwin.report import sections, study_sections
from flowtwin.report.answers import Estimates, change_sentence
from flowtwin.report.decision_plots import plot_cover, plot_forecast, plot_trade_off
from flowtwin.report.measures import KpiFormats, number
from flowtwin.report.page import Banner, Block, Bullets, Grid, Page, Section, drawn
from flowtwin.report.result_tables import Table
from flowtwin.studies.forecasting import Forecast
from flowtwin.studies.intervals import interval_of_columns
from flowtwin.studies.roster_proposal import Proposal
from flowtwin.studies.study import Study
from flowtwin.studies.targets import Target

PROPOSAL_FILES = ("roster.csv", "shifts.csv", "trade_off.csv", "results.csv", "uncertainty.csv", REPORT)
FORECAST_FILES = ("forecast.csv", "waits.csv", "changes.csv", "uncertainty.csv", REPORT)


def write_proposal(proposal: Proposal, folder: Path) -> None:
    if (roster := proposal.roster) is not None:
        write_csv(roster, folder / "roster.csv")
        write_csv(proposal.shifts, folder / "shifts.csv")
    write_csv(proposal.trade_off, folder / "trade_off.csv")
    write_csv(proposal.study.results, folder / "results.csv")
    write_csv(proposal.study.uncertainty, folder / "uncertainty.csv")
    proposal_page(proposal).write(folder / REPORT)


def proposal_headline(proposal: Proposal) -> str:
    targets = " and ".join(_spoken(each, proposal.study) for each in proposal.targets)
    pool = f'"{proposal.pool}"'
    if not proposal.starts:
        return f"No roster for {pool} keeps {targets}: even unlimited staff fall short, so the delay lies elsewhere."
    hours = f"{proposal.hours} staff hours a day against {proposal.today_hours:.4g} today"
    size = f"{len(proposal.starts)} shifts of {pool}, {hours},"
    means = proposal.study.scenarios[1].profile.kpis
    failing = any(not target.miss(np.array(means[target.kpi])) <= 0 for target in proposal.targets)
    spare = (proposal.budget_hours or proposal.hours) - proposal.hours
    unused = f" The other {spare:g} hours of the budget make no whole shift." if spare else ""
    verb = "may not keep"
    if proposal.met:
        verb = "keep"
    elif failing:
        verb = "do not keep"
    return f"{size} {verb} {targets}.{unused}"


def _spoken(target: Target, study: Study) -> str:
    shown = Estimates(study).measures[target.kpi]
    return f"the {shown.label} at {shown.spoken(target.limit)} or {'less' if target.at_most else 'more'}"


def targets_table(proposal: Proposal) -> Table:
    study = proposal.study
    rows = []
    estimates = Estimates(proposal.study)
    for target in proposal.targets:
        shown = estimates.measures[target.kpi]
        values = [estimates.value_cell(result, target.kpi) for result in study.scenarios]
        bound = "at most" if target.at_most else "at least"
        rows.append((shown.title, f"{bound} {shown.value(target.limit)}", *values))
    return Table(
        ("Measure", "Target", "Today", study.scenarios[1].scenario.name.capitalize()),
        rows,
        "With 95% intervals, on seeds that the search never saw.",
    )


def shifts_table(proposal: Proposal) -> Table:
    return Table(("From", "Until", "Staff"), proposal.shifts.astype(str).to_numpy().tolist(), text_columns=2)


def proposal_page(proposal: Proposal) -> Page:
    study = proposal.study
    twin = proposal.study.twin
    answer: list[Block] = [
        Banner(proposal_headline(proposal), not proposal.met, leading=True),
        targets_table(proposal),
        sections.trust_banner(twin.validation),
    ]
    kpis = dict.fromkeys(target.kpi for target in proposal.targets)
    plots = [drawn(plot_trade_off, proposal, kpi) for kpi in kpis]
    search = "The search simulates promising placings with the same patients. It need not find the very best one."
    roster: list[Block] = [Grid([drawn(plot_cover, proposal), shifts_table(proposal)])] if proposal.starts else []
    design = study.design
    own = {"Confirmed with": f"{design.replications} replications of {design.days} days, seed {design.seed}"}
    return Page(
        f"A roster for {proposal.pool}",
        f"One daily pattern of {proposal.shift_hours}-hour shifts, found with a digital twin of {twin.record.source}.",
        (
            Section("The answer", [*answer, Bullets([*study.scenarios[1].warnings, *study.notes])]),
            Section("The roster", roster),
            Section("What the hours buy", [search, Grid(plots)] if proposal.starts else []),
            study_sections.effects_section(study),
            study_sections.hours_section(study),
            sections.trust_section(twin.validation),
            sections.inputs_section(twin, own),
        ),
    )


def write_forecast(forecast: Forecast, folder: Path, inputs: Mapping[str, str]) -> None:
    write_csv(forecast.table, folder / "forecast.csv")
    if forecast.twin.options.seen:
        write_csv(forecast.waits, folder / "waits.csv")
    if forecast.scenarios[1:]:
        write_csv(forecast.changes, folder / "changes.csv")
        write_csv(forecast.uncertainty, folder / "uncertainty.csv")
    forecast_page(forecast, inputs).write(folder / REPORT)


def forecast_page(forecast: Forecast, inputs: Mapping[str, str]) -> Page:
    twin = forecast.twin
    simulated = f"{forecast.census.shape[1]:,} replications, seed {forecast.seed}"
    measures = ("census", "tpia_mean") if twin.options.seen else ("census",)
    bands = (
        "Four in five outcomes fall in a band if the twin is right, and fewer where days differ in ways that it has "
        "not learned. The test below is of replayed arrivals, and not of forecasts."
    )
    return Page(
        f"The next {len(forecast.times) - 1} hours",
        f"From {forecast.at:%A %Y-%m-%d %H:%M}, by a digital twin of {twin.record.source}.",
        (
            Section(
                "The answer",
                [
                    Banner(forecast_headline(forecast), leading=True),
                    Bullets([*forecast_changes(forecast), bands, *forecast.notes]),
                ],
            ),
            Section(
                "Hour by hour", [Grid([drawn(plot_forecast, forecast, m) for m in measures]), forecast_table(forecast)]
            ),
            sections.trust_section(twin.validation),
            sections.inputs_section(twin, {**inputs, "Simulated": simulated}),
        ),
    )


def forecast_headline(forecast: Forecast) -> str:
    baseline = forecast.table[: len(forecast.times)]
    coming = baseline.iloc[1:]
    peak = coming.iloc[np.argmax(coming["census"])]
    return (
        f"About {baseline['census'].iloc[0]:.0f} are present. If nothing changes, the fullest of the coming hours is "
        f"{peak['time']:%H:%M}, with {peak['census']:.0f} "
        f"(80% band {peak['census_low']:.0f} to {peak['census_high']:.0f})."
    )


def forecast_changes(forecast: Forecast) -> Iterator[str]:
    """What each scenario does over the hours of the forecast, each of which counts alike."""
    census = KpiFormats({})["census"]
    tpia = KpiFormats({})["tpia_mean"]
    for at, scenario in enumerate(forecast.scenarios[1:], start=1):
        sentences = []
        for measure, values in ((census, forecast.census[..., 1:]), (tpia, forecast.tpia)):
            paired = values[at] - values[0]
            compared = ~np.isnan(paired).all(axis=0)
            if compared.any():
                change = interval_of_columns(paired)
                usual = interval_of_columns(values[0][:, compared]).mean
                sentences.append(change_sentence(measure, change, usual + change.mean))
        yield f"{scenario.description or scenario.name}, over these hours: {' '.join(sentences)}"


def forecast_table(forecast: Forecast) -> Table:
    table = forecast.table
    cells = []
    for row in table.itertuples():
        band = f"{row.census_low:.0f} to {row.census_high:.0f}"
        cells.append(f"{number(row.census)} ({band})")
    columns = np.reshape(cells, (len(forecast.scenarios), -1)).tolist()
    rows = list(zip(forecast.times.strftime("%a %H:%M"), *columns, strict=True))
    names = [scenario.name for scenario in forecast.scenarios]
    return Table(("Time", *names), rows, "The number present, with its 80% band.")
