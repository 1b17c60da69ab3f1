"""Give a department beds and wards, drawn from its number, and size it so that the chosen limit causes its waits."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from generated import department as d
from generated import truth
from generated.department import Beds, Corridor, Department, Duration, FastTrack, Pool, Wards
from generated.draws import draw_arrivals
from generated.parameters import DISCIPLINES, draw_department, draw_patience, mean_one, unqueued_imaging
from generated.queues import OverloadError
from generated.replication import Replication, Run
from generated.scenarios import Scenario, scenarios_for

BED_SEED = 17
LIMIT_CHANCES = {"beds": 0.5, "physicians": 0.25, "both": 0.25}
# Where beds are short and nobody gives up, three beds fewer leave a queue that grows without end.
LEAVING_CHANCES = {"beds": 1.0, "physicians": 0.6, "both": 0.85}
WAIT_MINUTES = (20, 55)  # the range of the mean wait that the limit causes before a patient is seen

# The shares of that wait at which sizing aims. Those of "both" pass one, as fewer beds shorten the physicians' queue.
PHYSICIAN_SHARES = {"beds": 0.0, "physicians": 1.0, "both": 0.65}
BED_SHARES = {"beds": 1.0, "physicians": 0.08, "both": 0.6}

AMPLE_BEDS = 120  # by day, before sizing: nobody waits for one
RELAXED_LOAD = 0.57  # of physicians who are not the limit
RELAXED_BED_LOAD = 0.45
PHYSICIAN_NUDGE = 1.03
BED_NUDGE = 0.97
LONGEST_TPIA_MINUTES = 85  # in the pilot, whose luck must not take the true mean far past 90
STABLE_TPIA_MINUTES = 180  # under any scenario; a queue that grows for a year gives far more
STABLE_LEFT_SHARE = 0.2


def draw_bed_department(number: int) -> Department:
    """The department of that number with ample beds, before it is sized."""
    department = draw_department(number)
    rng = np.random.default_rng([BED_SEED, number])
    durations = department.durations | {
        "Bed Assigned": Duration(rng.uniform(1, 4), rng.uniform(0.4, 0.8)),
        "Admitted": Duration(rng.uniform(100, 300), rng.uniform(0.5, 0.9)),
    }
    limit = str(rng.choice(list(LIMIT_CHANCES), p=list(LIMIT_CHANCES.values())))
    department = replace(
        department,
        durations=durations,
        limited_by=limit,
        aimed_wait_minutes=np.exp(rng.uniform(*np.log(WAIT_MINUTES))),
        patience=draw_patience(rng) if rng.random() < LEAVING_CHANCES[limit] else None,
        beds=_beds(rng),
        wards=_wards(rng),
        fast_track=_fast_track(rng) if rng.random() < 1 / 3 else None,
        parallel_tests=rng.random() < 2 / 3,
        reassessments_first=rng.random() < 0.5,
        row_per_visit=rng.random() < 0.5,
        rooming_is_stamped=rng.random() < 0.75,
    )
    if not department.row_per_visit:
        return department
    return replace(
        department, pools=department.pools[: d.SCANNERS], durations=durations | {"Imaging": unqueued_imaging(rng)}
    )


def _beds(rng: Generator) -> Beds:
    counts = np.full(24, AMPLE_BEDS)
    if rng.random() < 0.4:
        counts[rng.integers(0, 4) : rng.integers(7, 11)] = AMPLE_BEDS * rng.uniform(0.75, 0.9)
    pool = Pool(
        servers_by_hour=tuple(counts.tolist()),
        discipline=str(rng.choice(DISCIPLINES, p=[0.45, 0.4, 0.15])),
        turnaround_minutes=rng.uniform(5, 30),
        turnaround_is_random=rng.random() < 0.5,
    )
    return Beds(
        pool=pool,
        resuscitation=rng.random() < 0.5,
        corridor=_corridor(rng) if rng.random() < 0.25 else None,
        leave_from_bed=rng.random() < 0.35,
    )


def _corridor(rng: Generator) -> Corridor:
    places = int(rng.integers(2, 5))
    if rng.random() < 0.5:
        return Corridor(places, least_waiting=int(rng.integers(5, 13)))
    return Corridor(places, after_minutes=rng.uniform(45, 120))


def _wards(rng: Generator) -> Wards:
    fastest_hour = rng.uniform(14, 17)
    swing = rng.uniform(0.5, 1.2)  # of the logarithm of the pace, either way
    hourly = np.exp(swing * np.cos(2 * np.pi * (np.arange(24) + 0.5 - fastest_hour) / 24))
    return Wards(mean_one(hourly), daily_spread=rng.uniform(0.15, 0.35), daily_persistence=rng.uniform(0.5, 0.85))


def _fast_track(rng: Generator) -> FastTrack:
    return FastTrack(
        beds=int(rng.integers(2, 6)),
        opening_hour=int(rng.integers(8, 12)),
        closing_hour=int(rng.integers(19, 24)),
    )


def realistic_bed_department(number: int) -> Department:
    """Slow the physicians, and then take beds away, until each causes its share of the wait or a limit is reached."""
    department = truth.slower_physicians(draw_bed_department(number), 0.5)  # So that no pilot is overloaded.
    for _ in range(truth.LOAD_PASSES):
        load = _load(department, _pilot(department), d.PHYSICIANS)
        department = truth.slower_physicians(department, RELAXED_LOAD / load)
    limit = department.limited_by
    wait_minutes = department.aimed_wait_minutes
    department = _tightest(_ever_slower(department), d.ASSESSMENT, PHYSICIAN_SHARES[limit] * wait_minutes)
    return _tightest(_ever_fewer_beds(department), d.ROOMING, BED_SHARES[limit] * wait_minutes)


def _pilot(department: Department) -> Run:
    return truth.draw_period(department, truth.Stream.PILOT, truth.PILOT_DAYS).run()


def _load(department: Department, pilot: Run, pool: int) -> float:
    return truth.pool_figures(department, pilot, pool, truth.PILOT_DAYS).load


def _ever_slower(department: Department) -> Iterator[Department]:
    while True:
        yield department
        department = truth.slower_physicians(department, PHYSICIAN_NUDGE)


def _ever_fewer_beds(department: Department) -> Iterator[Department]:
    """The count by night keeps its ratio to that by day."""
    yield department
    beds = department.beds
    profile = np.array(beds.pool.servers_by_hour) / AMPLE_BEDS
    count = int(AMPLE_BEDS * _load(department, _pilot(department), d.BEDS) / RELAXED_BED_LOAD)
    while count > 1:
        counts = np.round(count * profile).astype(int)
        pool = replace(beds.pool, servers_by_hour=tuple(counts.tolist()))
        yield replace(department, beds=replace(beds, pool=pool))
        count = min(count - 1, round(count * BED_NUDGE))


def _tightest(candidates: Iterator[Department], step: int, aimed_minutes: float) -> Department:
    """The first candidate whose wait for the step reaches the aim, or the last that is realistic and stable."""
    loosest = next(candidates)
    if aimed_minutes == 0:
        return loosest
    realistic = []
    for candidate in candidates:
        pilot = _pilot(candidate)
        if not _is_realistic(candidate, pilot):
            break
        realistic.append(candidate)
        if np.nanmean(pilot.patients.wait[:, step]) >= aimed_minutes:
            break
    return next(filter(_is_stable, reversed(realistic)), loosest)


def _is_realistic(department: Department, pilot: Run) -> bool:
    kpis = truth.kpis(pilot)
    is_too_slow = kpis["tpia_mean"] > LONGEST_TPIA_MINUTES or kpis["left_share"] > truth.HIGHEST_LEFT_SHARE
    return not is_too_slow and _load(department, pilot, d.PHYSICIANS) <= truth.HIGHEST_LOAD


def _is_stable(department: Department) -> bool:
    scenarios = [scenario for scenario in scenarios_for(department) if scenario.adds_load]
    density = max(scenario.arrival_factor for scenario in scenarios)
    rng = truth.generator(department, truth.Stream.PILOT)
    year = Replication.draw(rng, department, draw_arrivals(rng, department.demand, truth.PILOT_DAYS, density))
    return all(_copes(year, scenario) for scenario in scenarios)


def _copes(year: Replication, scenario: Scenario) -> bool:
    try:
        kpis = truth.kpis(year.run(scenario))
    except OverloadError:
        return False
    return kpis["tpia_mean"] <= STABLE_TPIA_MINUTES and kpis["left_share"] <= STABLE_LEFT_SHARE
