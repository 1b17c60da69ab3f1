"""What if: each scenario beside the baseline, with the same patients and the same draws."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from flowtwin.errors import InputError, listing
from flowtwin.logs.kpis import TARGET_STAY_MINUTES, TargetStays
from flowtwin.progress import Progress, labelled, silent
from flowtwin.scenarios import BASELINE, Scenario, check_names, read_scenarios
from flowtwin.simulation.execution import Workers
from flowtwin.simulation.model import Model
from flowtwin.simulation.summary import Summary
from flowtwin.studies.checkpoint import Checkpoint
from flowtwin.studies.design import Run, StudyDesign, design_study
from flowtwin.studies.replicating import Outputs, Scorer, simulate_all
from flowtwin.studies.scenario_result import scenario_results
from flowtwin.studies.scorecards import Names, SeenTargets, scorecard_for
from flowtwin.studies.stopping import AT_A_TIME, FIRST_REPLICATIONS, enough_replications
from flowtwin.studies.study import Study
from flowtwin.twin.twin import Twin

if TYPE_CHECKING:
    from flowtwin.outcomes import OutcomeModel
    from flowtwin.outcomes.shares import OutcomeShares

ScenarioSource = Scenario | str | Path
LOG_FORMATS = ("csv", "csv.gz", "parquet", "xes", "xes.gz")


def run(
    twin: Twin,
    scenarios: Iterable[ScenarioSource] = (),
    *,
    days: int | None = None,
    warm_up_days: int | None = None,
    replications: int | None = None,
    seed: int = 0,
    target_stay_minutes: TargetStays = TARGET_STAY_MINUTES,
    target_seen_minutes: SeenTargets = None,
    boarding: Names = (),
    by: Names = (),
    costs: Mapping[str, float] | None = None,
    outcomes: "OutcomeModel | str | Path | None" = None,
    scorer: Scorer | None = None,
    save_logs: str | Path | None = None,
    log_format: str = "csv.gz",
    checkpoint: str | Path | None = None,
    preview: Callable[[Study], None] | None = None,
    workers: Workers = Workers(),
    progress: Progress = silent,
) -> Study:
    """Simulate the baseline and each scenario (objects or TOML files).

    Unless `replications` are given, there are as many as make the noise the smaller part of the main intervals.
    `target_stay_minutes` is one stay or several, each with its share of cases among the KPIs.
    `target_seen_minutes` is one time to be seen, or one for each class of case, as in `{"acuity=2": 10}`. `boarding`
    names the steps that count as such. `by` are attributes, or "ending", to split the KPIs by. `costs` has that of an
    hour of one server, for some pools.
    `outcomes` is an outcome model or its folder, whose expected shares become KPIs. `scorer` adds KPIs of its own
    from each simulated log. `save_logs` is a folder that gets each log as it finishes. `checkpoint` is a folder from
    which the same study resumes if it was interrupted. `preview` is given the study so far, every few replications.
    """
    twin = twin.with_costs(costs)
    compared = (BASELINE, *as_scenarios(scenarios))
    conditions = [twin.conditions(scenario) for scenario in compared]
    model = twin.current
    peak = max(each.peak_arrival_factor for each in conditions)
    design = design_study(
        model, days, warm_up_days, FIRST_REPLICATIONS if replications is None else replications, seed, peak, compared
    )
    by_day = any(scenario.dated for scenario in compared)
    scorecard = scorecard_for(model, conditions, target_stay_minutes, target_seen_minutes, boarding, by, by_day)
    if log_format not in LOG_FORMATS:
        raise InputError(f'--log-format is "{log_format}". Choose from {listing(LOG_FORMATS)}.')
    shares = _shares(outcomes, model) if outcomes else None
    scorers: tuple[Scorer, ...] = tuple(each for each in (shares, scorer) if each)
    outputs = Outputs(
        scorecard=scorecard,
        scorers=scorers,
        logs_folder=Path(save_logs) if save_logs else None,
        log_format=log_format,
    )
    saved = Checkpoint.open(Path(checkpoint), model, (repr(scorecard), repr(scorers))) if checkpoint else None
    summaries: list[dict[Run, Summary]] = [{} for _ in compared]

    def study_of(stage: StudyDesign, heard: Progress) -> Study:
        due = [each for each in (*stage.fitted_runs, *stage.variant_runs) if each not in summaries[0]]
        simulated = simulate_all(model, conditions, stage.demand, seed, due, outputs, workers, heard, saved)
        for own, more in zip(summaries, simulated, strict=True):
            own.update(zip(due, more, strict=True))
        results = scenario_results(twin, compared, conditions, summaries)
        return Study(twin, stage, scorecard, tuple(results), further_notes=shares.notes if shares else ())

    previewed = AT_A_TIME
    heard = progress
    while True:
        while preview and previewed < design.replications:
            preview(study_of(replace(design, replications=previewed), heard))
            previewed += AT_A_TIME
        study = study_of(design, heard)
        needed = replications or enough_replications(study.scenarios)
        if needed <= design.replications:
            return study
        design = replace(design, replications=needed)
        heard = labelled(progress, f"up to {needed} replications")


def as_scenarios(sources: Iterable[ScenarioSource]) -> list[Scenario]:
    if isinstance(sources, Scenario | str | Path):
        sources = [sources]
    scenarios: list[Scenario] = []
    for source in sources:
        scenarios += [source] if isinstance(source, Scenario) else read_scenarios(source)
    check_names(scenarios)
    return scenarios


def _shares(outcomes: "OutcomeModel | str | Path", model: Model) -> "OutcomeShares":
    """Imported here, because torch is slow to load and nothing else in a study needs it."""
    from flowtwin.outcomes import OutcomeModel
    from flowtwin.outcomes.shares import OutcomeShares

    return OutcomeShares.checked(outcomes if isinstance(outcomes, OutcomeModel) else OutcomeModel.load(outcomes), model)
