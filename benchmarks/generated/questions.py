"""Rules, skill mixes and a dated surge: their scenario files and their true answers."""

from dataclasses import dataclass
from datetime import date, timedelta
from itertools import groupby

import numpy as np
import pandas as pd

from generated import department as d
from generated import truth
from generated.department import Department
from generated.folder import logged_activities
from generated.replication import Run
from generated.scenarios import BASELINE, Practitioner, Rule, Scenario

THRESHOLD_QUANTILE = 0.8  # of today's queue over time, so that a rule is neither always on nor always off
LOWEST_THRESHOLD = 2
QUEUE_SAMPLE_MINUTES = 7  # It divides no hour, so the samples do not keep step with handovers.
CALLS = "calls_a_week[physicians]"

SURGE_START = date(2026, 12, 28)  # the Monday on which the warm-up begins
SURGE_SCORED_DAYS = range(7, 42)
DATED_SURGE = Scenario("surge", arrival_factor=1.2, days=range(14, 28))
DAILY_KPIS = ("tpia_mean", "los_mean")


@dataclass(frozen=True)
class Question:
    scenario: Scenario
    toml: str


def waiting_at(run: Run, pool: int, moments: np.ndarray) -> np.ndarray:
    """How many wait for a bed, or for a physician, in a department with beds."""
    patients = run.patients
    steps = [step for step, (_, owner) in enumerate(d.STEPS) if owner == pool]
    started = patients.started[:, steps].ravel()
    ready = started - patients.wait[:, steps].ravel()
    reached = patients.done[:, steps[0] - 1]
    gave_up = np.isfinite(reached) & np.isnan(patients.started[:, steps[0]])
    joined = np.sort(np.concatenate([ready, reached[gave_up]]))
    gone = np.sort(np.concatenate([started, patients.left[gave_up]]))
    return joined.searchsorted(moments, "right") - gone.searchsorted(moments, "right")


def _threshold(pilot: Run, pool: int) -> int:
    moments = np.arange(0, truth.PILOT_DAYS * d.DAY, QUEUE_SAMPLE_MINUTES)
    return max(LOWEST_THRESHOLD, round(np.quantile(waiting_at(pilot, pool, moments), THRESHOLD_QUANTILE)))


def _table(name: str, *lines: str) -> str:
    return "\n".join([f"[[{name}]]", *lines]) + "\n"


def _pool(pool: int) -> str:
    return f'pool = "{d.POOL_NAMES[pool]}"'


def _hours(first: int, last: int) -> str:
    return f'hours = "{first:02}:00-{last + 1:02}:00"'


def _rule(name: str, rule: Rule) -> Question:
    when = f"waiting = {rule.waiting}"
    if rule.delay_minutes or rule.stay_minutes:
        when += f", delay_minutes = {rule.delay_minutes}, stay_minutes = {rule.stay_minutes}"
    toml = _table("capacity", _pool(rule.pool), f"change = {rule.change}", f"when = {{ {when} }}")
    return Question(Scenario(name, rule=rule), toml)


def _practitioner(practitioner: Practitioner) -> Question:
    pool = 'pool = "nurse practitioners"'
    where = f"where = {{ acuity = {list(d.MINOR_ACUITIES)} }}"
    skills = _table("skills", pool, 'instead_of = "physicians"', where, f"factor = {practitioner.time_factor}")
    capacity = _table("capacity", pool, "servers = 1", _hours(practitioner.hours[0], practitioner.hours[-1]))
    return Question(Scenario("practitioner", practitioner=practitioner), f"{skills}\n{capacity}")


def _triage_help(department: Department, factor: float) -> Question:
    nurses = department.pools[d.NURSES].servers_by_hour
    spans = [list(hours) for has_spare, hours in groupby(range(24), lambda hour: nurses[hour] > 1) if has_spare]
    tables = [_table("capacity", _pool(d.NURSES), "change = -1", _hours(span[0], span[-1])) for span in spans]
    activities = f'activities = "{logged_activities(department, d.NURSES)}"'
    tables.append(_table("skills", _pool(d.PHYSICIANS), activities, f"factor = {factor}"))
    return Question(Scenario("triage_help", extra_nurses=-1, triage_help_factor=factor), "\n".join(tables))


def rules_and_skills(department: Department) -> list[Question]:
    pilot = truth.draw_period(department, truth.Stream.PILOT, truth.PILOT_DAYS).run()
    call_in = Rule(d.PHYSICIANS, 1, _threshold(pilot, d.PHYSICIANS), delay_minutes=30, stay_minutes=240)
    return [
        _rule("rule_beds", Rule(d.BEDS, 4, _threshold(pilot, d.BEDS))),
        _rule("rule_call_in", call_in),
        _practitioner(Practitioner(time_factor=1.3, hours=range(10, 22))),
        _triage_help(department, factor=0.8),
    ]


def true_answers(department: Department, scenarios: list[Scenario], replications: int) -> pd.DataFrame:
    """On the replications of `truth.true_answers`, so that the baseline is the same."""
    scenarios = [BASELINE, *scenarios]
    results = {scenario.name: [] for scenario in scenarios}
    for index in range(replications):
        replication = truth.draw_study(department, index)
        for scenario in scenarios:
            run = replication.run(scenario)
            results[scenario.name].append(truth.kpis(run) | {CALLS: run.calls * 7 / truth.STUDY_DAYS})
    calls_nobody = [scenario for scenario in scenarios if not scenario.rule or scenario.rule.pool != d.PHYSICIANS]
    return truth.paired_answers(results).drop([(scenario.name, CALLS) for scenario in calls_nobody])


def _date(day: int) -> str:
    return str(SURGE_START + timedelta(day))


def surge() -> Question:
    dates = f'dates = "{_date(DATED_SURGE.days[0])} to {_date(DATED_SURGE.days[-1])}"'
    return Question(DATED_SURGE, _table("arrivals", f"factor = {DATED_SURGE.arrival_factor}", dates))


def _daily_kpis(run: Run) -> dict[tuple[str, str], float]:
    arrival = run.patients.arrival[run.coming]
    day = (arrival // d.DAY).astype(int)
    kpis = {}
    for kpi, end in zip(DAILY_KPIS, (run.seen, run.departure), strict=True):
        minutes = end[run.coming] - arrival
        counts = np.isfinite(minutes)
        totals = np.bincount(day[counts], minutes[counts])
        visits = np.bincount(day[counts])
        kpis |= {(_date(scored), kpi): totals[scored] / visits[scored] for scored in SURGE_SCORED_DAYS}
    return kpis


def true_surge(department: Department, replications: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The answers for the whole run, and the surge's by day of arrival."""
    scenarios = (BASELINE, DATED_SURGE)
    whole = {scenario.name: [] for scenario in scenarios}
    daily = {scenario.name: [] for scenario in scenarios}
    days = SURGE_SCORED_DAYS.stop
    for index in range(replications):
        replication = truth.draw_period(department, truth.Stream.SURGE, days, index, DATED_SURGE.arrival_factor)
        for scenario in scenarios:
            run = replication.run(scenario).arriving_in(SURGE_SCORED_DAYS)
            whole[scenario.name].append(truth.kpis(run))
            daily[scenario.name].append(_daily_kpis(run))
    by_day = truth.paired_answers(daily).loc[DATED_SURGE.name, ["value", "change", "change_se"]]
    by_day.index = pd.MultiIndex.from_tuples(by_day.index, names=["date", "kpi"])
    return truth.paired_answers(whole), by_day.sort_index()
