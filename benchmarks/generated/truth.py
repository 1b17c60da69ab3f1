"""Measure a department: its KPIs, its pools, and its true answers."""

from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np
import pandas as pd
from numpy.random import Generator

from generated import department as d
from generated.department import Department
from generated.draws import draw_arrivals
from generated.parameters import SEED, draw_department
from generated.replication import Replication, Run
from generated.scenarios import BASELINE, scenarios_for

STUDY_DAYS = 91
HOLDOUT_SHARE = 0.2
HOLDOUT_WARM_UP_DAYS = 7
HOLDOUT_REPLAYS = 48  # at least; a short log is noisier and cheaper, so it gets more
HOLDOUT_REPLAY_MONTHS = 240  # replays times months of log

PILOT_DAYS = 364
LOAD_PASSES = 2  # Hurry, leaving and turnaround keep the load from being proportional to service times.
NUDGE = 1.02
LOWEST_LOAD = 0.62
HIGHEST_LOAD = 0.85
LONGEST_WAIT_MINUTES = 60
HIGHEST_LEFT_SHARE = 0.08


class Stream(IntEnum):
    """Independent sources of chance for each department."""

    PILOT = 1
    LOG = 2
    STUDY = 3
    HOLDOUT = 4
    SURGE = 5
    REPLAY = 6
    PLAN_SEARCH = 7
    PLAN_CHECK = 8
    PLAN_MOVES = 9


@dataclass(frozen=True)
class PoolFigures:
    """Means over a run's steps, in minutes. `load` is service, turnaround, notes and breaks over rostered time.

    A bed's service is the walk to it, but its load counts the whole stay.
    """

    mean_unhurried_service: float
    mean_service: float
    mean_turnaround: float
    mean_wait: float
    load: float


def generator(department: Department, stream: Stream, replication: int = 0) -> Generator:
    return np.random.default_rng([SEED, department.number, stream, replication])


def draw_period(department: Department, stream: Stream, days: int, index: int = 0, density: float = 1.0) -> Replication:
    rng = generator(department, stream, index)
    return Replication.draw(rng, department, draw_arrivals(rng, department.demand, days, density))


def draw_study(department: Department, index: int) -> Replication:
    # Thinning one dense stream lets every scenario share its patients.
    density = max(scenario.arrival_factor for scenario in scenarios_for(department))
    return draw_period(department, Stream.STUDY, STUDY_DAYS, index, density)


def stamped(minutes: np.ndarray, stamp_seconds: int) -> np.ndarray:
    """Whole seconds, as the department's clock writes them."""
    return np.floor(minutes * 60 / stamp_seconds) * stamp_seconds


def kpis(run: Run, first_scored: int = 0, stamp_seconds: int | None = None) -> dict[str, float]:
    scored = run.coming[first_scored:]
    times = [run.patients.arrival, run.seen, run.departure]
    if stamp_seconds:
        times = [stamped(time, stamp_seconds) / 60 for time in times]
    arrival, seen, departure = (time[scored] for time in times)
    tpia = (seen - arrival)[~np.isnan(seen)]
    los = departure - arrival
    return {
        "tpia_mean": tpia.mean(),
        "tpia_p90": np.quantile(tpia, 0.9),
        "los_mean": los.mean(),
        "los_p90": np.quantile(los, 0.9),
        "left_share": np.isnan(seen).mean(),
    }


def pool_figures(department: Department, run: Run, pool: int, days: int) -> PoolFigures:
    patients = run.patients
    served = ~np.isnan(patients.service) & (np.array(department.step_pools) == pool)
    busy_minutes = patients.service[served].sum() + patients.turnaround[served].sum()
    if pool == d.BEDS:
        busy_minutes += np.nansum(run.departure - patients.done[:, d.ROOMING])
    staff = department.numbered_pools[pool]
    reserved = department.fast_track.servers_by_hour(pool) if department.fast_track else ()
    rostered_minutes = sum(staff.servers_by_hour + reserved) * d.HOUR * days
    break_share = staff.break_minutes / (department.shift_hours * d.HOUR)
    return PoolFigures(
        mean_unhurried_service=patients.minutes[served].mean(),
        mean_service=patients.service[served].mean(),
        mean_turnaround=patients.turnaround[served].mean(),
        mean_wait=patients.wait[served].mean(),
        load=busy_minutes / rostered_minutes + break_share,
    )


def slower_physicians(department: Department, factor: float) -> Department:
    durations = dict(department.durations)
    for activity in ("Physician Assessment", "Reassessment"):
        durations[activity] = replace(durations[activity], mean_minutes=factor * durations[activity].mean_minutes)
    return replace(department, durations=durations)


def _pilot(department: Department) -> tuple[PoolFigures, float]:
    """The physicians' figures over a year, and the share who leave."""
    run = draw_period(department, Stream.PILOT, PILOT_DAYS).run()
    return pool_figures(department, run, d.PHYSICIANS, PILOT_DAYS), kpis(run)["left_share"]


def realistic_department(number: int) -> Department:
    """The department, with physicians slowed until patients wait its `aimed_wait_minutes`, or a limit is reached."""
    department = slower_physicians(draw_department(number), 0.5)  # From below, so that no pilot is overloaded.
    for _ in range(LOAD_PASSES):
        physicians, _ = _pilot(department)
        department = slower_physicians(department, LOWEST_LOAD / physicians.load)
    while True:
        slower = slower_physicians(department, NUDGE)
        physicians, left_share = _pilot(slower)
        is_too_busy = physicians.load > HIGHEST_LOAD or physicians.mean_wait > LONGEST_WAIT_MINUTES
        if is_too_busy or left_share > HIGHEST_LEFT_SHARE:
            return department
        department = slower
        if physicians.mean_wait >= department.aimed_wait_minutes:
            return department


def true_answers(department: Department, replications: int) -> pd.DataFrame:
    """Each scenario's KPIs and their changes, over paired runs that start empty on a Monday."""
    scenarios = (BASELINE, *scenarios_for(department))
    results = {scenario.name: [] for scenario in scenarios}
    for index in range(replications):
        replication = draw_study(department, index)
        for scenario in scenarios:
            results[scenario.name].append(kpis(replication.run(scenario)))
    return paired_answers(results)


def paired_answers(results: dict[str, list[dict[str, float]]]) -> pd.DataFrame:
    """Means and changes from the baseline, given each scenario's KPIs in each replication."""
    baseline = pd.DataFrame(results[BASELINE.name])
    tables = {name: _answer(pd.DataFrame(rows), baseline) for name, rows in results.items()}
    return pd.concat(tables, names=["scenario", "kpi"])


def _answer(values: pd.DataFrame, baseline: pd.DataFrame) -> pd.DataFrame:
    change = values - baseline
    columns = {"value": values.mean(), "value_se": values.sem(), "change": change.mean(), "change_se": change.sem()}
    return pd.DataFrame(columns)


def true_holdout(logged: Replication, run: Run) -> pd.DataFrame:
    """The KPIs of the log's last visits, and of the same arrivals with all else drawn again."""
    department = logged.department
    first_held_out = int(len(run.coming) * (1 - HOLDOUT_SHARE))
    held_out = len(run.coming) - first_held_out
    arrivals = logged.arrivals.since(logged.arrivals.time[first_held_out] - HOLDOUT_WARM_UP_DAYS * d.DAY)
    rows = []
    for index in range(max(HOLDOUT_REPLAYS, HOLDOUT_REPLAY_MONTHS // department.months)):
        replay = Replication.draw(generator(department, Stream.HOLDOUT, index), department, arrivals).run()
        rows.append(kpis(replay, len(replay.coming) - held_out, department.stamp_seconds))
    replays = pd.DataFrame(rows)
    observed = pd.Series(kpis(run, first_held_out, department.stamp_seconds))
    table = pd.DataFrame({"observed": observed, "expected": replays.mean(), "sd_between_draws": replays.std()})
    return table.rename_axis("kpi")
