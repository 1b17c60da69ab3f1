"""What if: each scenario beside the baseline, with the same patients and the same draws."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from flowtwin.errors import InputError, listing
from flowtwin.logs.kpis import TARGET_STAY_MINUTES, TargetStays
from flowtwin.progress import Progress, labelled, silent
from flowtwin.scenarios import BASELINE, Scenario, check_names, read_scenarios
from flowtwin.simulation.execution import Workers
from flowtwin.simulation.model import Model
from flowtwin.simulation.profile import average
from flowtwin.simulation.summary import Summary
from flowtwin.studies.checkpoint import Checkpoint
from flowtwin.studies.design import Run, StudyDesign, design_study
from flowtwin.studies.replicating import Outputs, Scorer, simulate_all
from flowtwin.studies.stopping import FIRST_REPLICATIONS, enough_replications
from flowtwin.studies.study import ScenarioResult, Study
from flowtwin.studies.targets import checked_stays
from flowtwin.studies.warnings import BLIND_TO_ARRIVALS, MAY_EXPLODE, crowding, leaving, overload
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
    outcomes: "OutcomeModel | str | Path | None" = None,
    scorer: Scorer | None = None,
    save_logs: str | Path | None = None,
    log_format: str = "csv.gz",
    checkpoint: str | Path | None = None,
    workers: Workers = Workers(),
    progress: Progress = silent,
) -> Study:
    """Simulate the baseline and each scenario (objects or TOML files).

    Unless `replications` are given, there are as many as make the noise the smaller part of the main intervals.
    `target_stay_minutes` is one stay or several, each with its share of cases among the KPIs.
    `outcomes` is an outcome model or its folder, whose expected shares become KPIs. `scorer` adds KPIs of its own
    from each simulated log. `save_logs` is a folder that gets each log as it finishes. `checkpoint` is a folder from
    which the same study resumes if it was interrupted.
    """
    compared = (BASELINE, *as_scenarios(scenarios))
    conditions = [twin.conditions(scenario) for scenario in compared]
    model = twin.current
    peak = max(each.peak_arrival_factor for each in conditions)
    design = design_study(
        model, days, warm_up_days, FIRST_REPLICATIONS if replications is None else replications, seed, peak
    )
    target_stay_minutes = checked_stays(target_stay_minutes)
    if log_format not in LOG_FORMATS:
        raise InputError(f'--log-format is "{log_format}". Choose from {listing(LOG_FORMATS)}.')
    shares = _shares(outcomes, model) if outcomes else None
    scorers: tuple[Scorer, ...] = tuple(each for each in (shares, scorer) if each)
    outputs = Outputs(
        target_stay_minutes=target_stay_minutes,
        scorers=scorers,
        logs_folder=Path(save_logs) if save_logs else None,
        log_format=log_format,
    )
    saved = Checkpoint.open(Path(checkpoint), model, (target_stay_minutes, repr(scorers))) if checkpoint else None
    summaries: list[dict[Run, Summary]] = [{} for _ in compared]
    stage = progress
    while True:
        due = [each for each in (*design.fitted_runs, *design.variant_runs) if each not in summaries[0]]
        simulated = simulate_all(model, conditions, design, outputs, workers, stage, saved, due)
        for own, more in zip(summaries, simulated, strict=True):
            own.update(zip(due, more, strict=True))
        results = [_result(scenario, own, design, twin) for scenario, own in zip(compared, summaries, strict=True)]
        needed = replications or enough_replications(results)
        if needed <= design.replications:
            break
        design = replace(design, replications=needed)
        stage = labelled(progress, f"up to {needed} replications")
    events = sum(summary.events for own in summaries for summary in own.values())
    return Study(
        twin=twin,
        design=design,
        target_stay_minutes=target_stay_minutes,
        scenarios=tuple(results),
        events=events,
        outcome_notes=shares.notes if shares else (),
    )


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


def _result(scenario: Scenario, by_run: dict[Run, Summary], design: StudyDesign, twin: Twin) -> ScenarioResult:
    model = twin.current
    summaries = [by_run[each] for each in design.fitted_runs]
    overloads = overload(summaries)
    kpis = pd.DataFrame([summary.profile.kpis for summary in summaries])
    profile = average([summary.profile for summary in summaries])
    if any(summary.exploded for summary in summaries):
        kpis = kpis * np.nan
        profile = profile.blank()
    varied = pd.DataFrame([by_run[each].profile.kpis for each in design.variant_runs], columns=kpis.columns)
    fit_errors = varied - kpis.iloc[[each.number for each in design.variant_runs]].to_numpy()
    crowded = crowding(summaries, model.observed.census_high, model.staffing is not None)
    blind = scenario.arrivals and not (model.staffing or model.encoder.sees_crowd)
    left = leaving(profile.kpis["left_share"], twin.record.whole_log_kpis["left_share"])
    warnings = (*overloads.values(), *([BLIND_TO_ARRIVALS] if blind else crowded), *left)
    if not overloads and any(by_run[each].exploded for each in design.variant_runs):
        warnings += (MAY_EXPLODE,)
    return ScenarioResult(scenario, kpis, profile, tuple(overloads), warnings, fit_errors)
