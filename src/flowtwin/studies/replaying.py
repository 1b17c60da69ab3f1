"""What would have happened: the real patients of a past period, under each scenario.

The log hides some of what made that period, such as the length of work that is only stamped as it starts. So the
baseline is simulated many times, and the scenarios are run on the draws that came closest to what happened.
"""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import PurePath

import numpy as np
import pandas as pd

from flowtwin.arrays import Flags, Floats
from flowtwin.clock import DAY, HOUR
from flowtwin.errors import InputError, check_seed, within
from flowtwin.live.checks import spelled_instant, unknown_activities
from flowtwin.live.kept_visits import past_period
from flowtwin.logs import EventLog
from flowtwin.logs.kpis import TARGET_STAY_MINUTES, TargetStays, kpis
from flowtwin.logs.times import parse_instant
from flowtwin.progress import Progress, silent
from flowtwin.scenarios import BASELINE
from flowtwin.scenarios.window import Span
from flowtwin.simulation.execution import Workers
from flowtwin.simulation.model import Model
from flowtwin.simulation.summary import COST
from flowtwin.studies.design import Run, StudyDesign
from flowtwin.studies.matching import BaselineDraws, without_what_is_kept
from flowtwin.studies.real_groups import LEAST_SCORED, refuse_singling_out, without_small_groups
from flowtwin.studies.replicating import Outputs, simulate_all
from flowtwin.studies.scenario_result import ScenarioResult, scenario_results
from flowtwin.studies.scorecards import Names, SeenTargets, scorecard_for
from flowtwin.studies.study import ObservedPeriod, Study
from flowtwin.studies.warnings import EVERYWHERE
from flowtwin.studies.whatif import ScenarioSource, as_scenarios
from flowtwin.twin.conforming import conform, measured_alike, restaffed
from flowtwin.twin.fitting import LogSource, RosterSource, as_log, later_roster
from flowtwin.twin.twin import Twin

MOST_DAYS = 92
REPLICATIONS = 24
MOST_REPLICATIONS = 1000
# Of a change. Whose fault each wait was is recovered only roughly, as generated departments show.
RECOVERY_ERROR = 0.15
MATCH = 0.15  # of a mean in the log, or else so many minutes
MATCH_MINUTES = 5


def replay(
    twin: Twin,
    log: LogSource,
    scenarios: Iterable[ScenarioSource] = (),
    *,
    start: str | pd.Timestamp,
    end: str | pd.Timestamp,
    roster: RosterSource | None = None,
    replications: int | None = None,
    seed: int = 0,
    target_stay_minutes: TargetStays = TARGET_STAY_MINUTES,
    target_seen_minutes: SeenTargets = None,
    boarding: Names = (),
    by: Names = (),
    costs: Mapping[str, float] | None = None,
    workers: Workers = Workers(),
    progress: Progress = silent,
) -> Study:
    """Score those who arrived from `start` until `end`. Each scenario begins at `start`, from the state of that moment.

    `roster` replaces the twin's own, to say who was really on duty. The other options are those of `run`.
    """
    replications = REPLICATIONS if replications is None else replications
    within("--replications", replications, 2, MOST_REPLICATIONS)
    check_seed(seed)
    if twin.roster is None:
        raise InputError(
            "--replay takes the waits out of the log's times, and only a roster tells them from the work. Fit the "
            "twin with --roster FILE."
        )
    compared = (BASELINE, *as_scenarios(scenarios))
    log, notes = conform(as_log(log, twin), twin)
    instants = _checked_period(log, start, end)
    model, log, unlike = measured_alike(restaffed(twin.current, later_roster(roster, log, twin)), log)
    scored = (log.arrival >= instants.start) & (log.arrival < instants.end)
    real = log.select(scored & log.whole)
    notes += (*unlike, *unknown_activities(model, log), *_export_notes(model, log, scored, instants))
    twin = replace(twin, current=model).with_costs(costs)
    period = Span(*log.clock.wall(np.array(instants)).tolist())
    conditions = [twin.conditions(scenario, period) for scenario in compared]
    for scenario, own in zip(compared, conditions, strict=True):
        refuse_singling_out(real, scenario, own)
    by_day = period.end - period.start > DAY
    scorecard = scorecard_for(model, conditions, target_stay_minutes, target_seen_minutes, boarding, by, by_day)

    scorecard = without_small_groups(scorecard, real, period)

    model = without_what_is_kept(model)
    draws = BaselineDraws(model, conditions[0], seed, workers)
    demand = draws.without_later_waits(past_period(model, log, *instants), real)
    runs = draws.closest(demand, real, replications, progress)
    summaries = simulate_all(model, conditions, demand, seed, runs, Outputs(scorecard), workers, progress)
    by_run = [{Run(number): summary for number, summary in enumerate(own)} for own in summaries]
    results = scenario_results(twin, compared, conditions, by_run)
    observed = kpis(real, scorecard.target_stay_minutes)
    return Study(
        twin=twin,
        design=StudyDesign(math.ceil((period.end - period.start) / DAY), 0, 0, replications, seed, period.start),
        scorecard=scorecard,
        scenarios=tuple(_for_one_past(result, results[0], _mismatches(results[0], observed)) for result in results),
        further_notes=tuple(notes),
        happened=ObservedPeriod(PurePath(log.source).name, period, len(real.cases), observed),
    )


def _checked_period(log: EventLog, start: str | pd.Timestamp, end: str | pd.Timestamp) -> Span:
    first = parse_instant(str(start), "--from", log.clock, log.options.date_order)
    last = parse_instant(str(end), "--to", log.clock, log.options.date_order)
    if last <= first:
        raise InputError(f'--to is "{end}", which is not after --from. One whole day ends at the next day\'s 00:00.')
    arrivals = log.arrival[log.cases["began"].to_numpy(bool)][[0, -1]]
    midnights = log.clock.instant((log.clock.wall(arrivals) // DAY + [0, 1]) * DAY)
    for flag, typed, instant in (("--from", start, first), ("--to", end, last)):
        if not midnights[0] <= instant <= midnights[1]:
            has = " to ".join(spelled_instant(log, each) for each in midnights)
            raise InputError(f'{flag} is "{typed}", which is outside {log.source}. That has the arrivals from {has}.')
    if last - first > MOST_DAYS * DAY + HOUR:
        raise InputError(f"--from and --to are over {MOST_DAYS} days apart, which is the limit. Replay it in parts.")
    if (log.whole & (log.arrival >= first) & (log.arrival < last)).sum() < LEAST_SCORED:
        raise InputError(
            f"{log.source} has fewer than {LEAST_SCORED} whole visits from --from until --to. Replay a longer period, "
            "so that nobody can be picked out."
        )
    return Span(first, last)


def _export_notes(model: Model, log: EventLog, scored: Flags, instants: Span) -> Iterator[str]:
    if instants.start - log.arrival[0] < (stay := model.observed.long_stay_minutes):
        yield f"The log begins less than {stay / HOUR:.0f} hours before --from, so it may lack cases that were present."
    if not log.whole[scored].all():
        yield "Some of these visits are not whole in the log. The twin finishes them, and the log's figures lack them."


def _mismatches(baseline: ScenarioResult, observed: Mapping[str, float]) -> list[str]:
    return [
        f"The replay does not match what happened: its mean {what} is {baseline.profile.kpis[kpi]:,.0f} minutes, "
        f"against {observed[kpi]:,.0f} in the log. Changes are likely to be off too. The roster must be the one that "
        "was worked then, and any other belongs in a scenario."
        for kpi, what in (("tpia_mean", "time to be seen"), ("los_mean", "stay"))
        if kpi in observed
        and abs(baseline.profile.kpis[kpi] - observed[kpi]) > max(MATCH * observed[kpi], MATCH_MINUTES)
    ]


def _for_one_past(result: ScenarioResult, baseline: ScenarioResult, mismatches: list[str]) -> ScenarioResult:
    """That period happened once. What the draws differ by is what the log leaves open, and no average removes it.

    A queue that grew in it says nothing of the long run, so only a stopped run counts as overloaded.
    """
    stopped = EVERYWHERE in result.overloaded_pools
    day_errors = {name: _errors(values, baseline.by_day[name]) for name, values in result.by_day.items()}
    errors = pd.DataFrame(_errors(result.kpis.to_numpy(), baseline.kpis.to_numpy()), columns=result.kpis.columns)
    if COST in errors:
        errors[COST] = result.kpis[COST] - result.kpis[COST].mean()
    return replace(
        result,
        overloaded_pools=(EVERYWHERE,) * stopped,
        warnings=(*result.warnings[: int(stopped)], *mismatches),
        fit_errors=errors,
        day_errors=day_errors,
    )


def _errors(values: Floats, baseline: Floats) -> Floats:
    """Of each draw, which is a row."""
    mean, usual = (pd.DataFrame(each).mean().to_numpy() for each in (values, baseline))
    signs = np.resize([1, -1], (len(values), 1))
    return values - mean + signs * RECOVERY_ERROR * np.nan_to_num(mean - usual)
