"""The reports, each an answer and its appendix."""

from collections.abc import Mapping
from pathlib import Path

from flowtwin.report import sections, study_sections
from flowtwin.report.board_tables import asked_tables, board_tables
from flowtwin.report.comparison_page import comparison_page
from flowtwin.report.explanation_page import explanation_page
from flowtwin.report.first_page import question
from flowtwin.report.forecast_page import forecast_page
from flowtwin.report.measures import counted
from flowtwin.report.outcome_shares import outcomes_table
from flowtwin.report.page import Page, Section
from flowtwin.report.plots import profiles_of
from flowtwin.report.proposal_page import proposal_page
from flowtwin.report.result_tables import error_table
from flowtwin.report.sweep_section import sweeps_section
from flowtwin.studies.comparison import Comparison
from flowtwin.studies.explanation import Explanation
from flowtwin.studies.forecasting import Forecast
from flowtwin.studies.proposed_plan import Proposal
from flowtwin.studies.study import Study
from flowtwin.twin.twin import Twin
from flowtwin.twin.validation import Validation


def write_report(
    result: Study | Explanation | Validation | Comparison | Proposal | Forecast,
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
        case Explanation():
            page = explanation_page(result)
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
    return Page(
        question(study),
        sections.origin(study),
        study_sections.answer_blocks(study),
        (
            study_sections.scenarios_section(study),
            study_sections.study_notes_section(study),
            sweeps_section(study),
            study_sections.days_section(study),
            study_sections.effects_section(study),
            Section("The board's measures", [*asked_tables(study), *board_tables(study)]),
            Section("Expected outcomes", list(filter(None, [outcomes_table(study)]))),
            study_sections.hours_section(study),
            study_sections.scenario_classes_section(study),
            sections.trust_section(validation),
            sections.match_section(validation),
            sections.maps_section(profiles_of(validation or {"Twin": study.scenarios[0].profile})),
            sections.pools_section(twin),
            sections.inputs_section(twin, sections.study_facts(study) | dict(inputs)),
            study_sections.all_figures_section(study),
        ),
    )


def validation_page(validation: Validation, twin: Twin | None, inputs: Mapping[str, str]) -> Page:
    replayed = f"{counted(validation.cases, 'case')}, replayed in {counted(len(validation.runs['los_mean']), 'run')}"
    return Page(
        "How well the twin matches the log",
        f"A digital twin{f' of {twin.record.source}' if twin else ''}, scored on {replayed}.",
        [*sections.trust_section(validation).blocks, error_table(validation)],
        (
            sections.notes_section(twin.record.notes if twin else ()),
            Section("Distributions, and around the clock", sections.match_plots(validation)),
            sections.drift_section(validation),
            sections.classes_section(validation),
            sections.maps_section(profiles_of(validation)),
            sections.pools_section(twin),
            sections.inputs_section(twin, {**inputs, "Scored": replayed}),
        ),
    )
