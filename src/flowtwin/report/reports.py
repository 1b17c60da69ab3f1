"""The reports, each a list of sections."""

from collections.abc import Mapping
from pathlib import Path

from flowtwin.report import sections, study_sections
from flowtwin.report.answers import titled
from flowtwin.report.board_tables import board_tables
from flowtwin.report.comparison_page import comparison_page
from flowtwin.report.forecast_page import forecast_page
from flowtwin.report.page import Page, Section
from flowtwin.report.plots import profiles_of
from flowtwin.report.proposal_page import proposal_page
from flowtwin.report.sweep_section import sweeps_section
from flowtwin.studies.comparison import Comparison
from flowtwin.studies.forecasting import Forecast
from flowtwin.studies.proposed_plan import Proposal
from flowtwin.studies.study import Study
from flowtwin.twin.twin import Twin
from flowtwin.twin.validation import Validation


def write_report(
    result: Study | Validation | Comparison | Proposal | Forecast,
    path: str | Path,
    twin: Twin | None = None,
    inputs: Mapping[str, str] | None = None,
) -> None:
    """Write a result as one offline HTML file.

    Give a validation its `twin`, to add what was learned and from what. `inputs` are further lines for the list of
    inputs of a study, a validation or a forecast.
    """
    match result:
        case Study():
            page = study_page(result, inputs or {})
        case Validation():
            page = validation_page(result, twin, inputs or {})
        case Forecast():
            page = forecast_page(result, inputs or {})
        case Proposal():
            page = proposal_page(result)
        case Comparison():
            page = comparison_page(result)
    page.write(path)


def study_page(study: Study, inputs: Mapping[str, str]) -> Page:
    twin = study.twin
    validation = study.twin.validation
    design = study.design
    scenarios = study.scenarios[1:]
    subject = f"{len(scenarios)} scenarios"
    if len(scenarios) < 2:
        subject = titled(scenarios[0]) if scenarios else "nothing changes"
    simulated = f"{_counted(design.replications, 'replication')} of {_counted(design.days, 'day')}"
    begun = f"after a warm-up of {_counted(design.warm_up_days, 'day')}"
    if happened := study.happened:
        simulated = (
            f"{_counted(design.replications, 'replay')} of the visits in {happened.source} that began {happened}"
        )
        begun = "from the state of that moment"
    own = {
        "Simulated": f"{simulated}, {begun}: {study.events:,} events",
        "Seed of the simulation": str(design.seed),
    }
    return Page(
        f"{'What would have happened' if study.happened else 'What if'}: {subject}",
        f"A digital twin fitted to {twin.record.cases:,} cases of {twin.record.source}, run for {simulated}.",
        (
            study_sections.answer_section(study),
            sweeps_section(study),
            sections.trust_section(validation),
            sections.notes_section(twin.record.notes),
            study_sections.days_section(study),
            study_sections.effects_section(study),
            Section("The board's measures", list(board_tables(study))),
            study_sections.hours_section(study),
            study_sections.scenario_classes_section(study),
            sections.match_section(validation),
            sections.maps_section(profiles_of(validation or {"Twin": study.scenarios[0].profile})),
            sections.pools_section(twin),
            sections.inputs_section(twin, own | dict(inputs)),
            study_sections.all_figures_section(study),
        ),
    )


def validation_page(validation: Validation, twin: Twin | None, inputs: Mapping[str, str]) -> Page:
    replayed = f"{_counted(validation.cases, 'case')}, replayed in {_counted(len(validation.runs['los_mean']), 'run')}"
    return Page(
        "How well the twin matches the log",
        f"A digital twin{f' of {twin.record.source}' if twin else ''}, scored on {replayed}.",
        (
            sections.trust_section(validation),
            sections.notes_section(twin.record.notes if twin else ()),
            sections.match_section(validation),
            sections.drift_section(validation),
            sections.classes_section(validation),
            sections.maps_section(profiles_of(validation)),
            sections.pools_section(twin),
            sections.inputs_section(twin, {**inputs, "Scored": replayed}),
        ),
    )


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
