"""Draw a department from its number. The ranges are meant to be those of real departments."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from generated.department import HOUR, PHYSICIANS, Demand, Department, Duration, Hurry, Pool, Routes

SEED = 16
LOG_MONTHS = (1, 2, 3, 6, 12)
MECHANISMS = ("turnaround", "hurry", "sickness", "breaks", "handovers", "batching", "pace", "stay on", "odd service")
MECHANISM_CHANCE = 0.42
OTHER_POOL_CHANCE = 0.5  # that a mechanism of the physicians also shows in another pool
DISCIPLINES = ("strict acuity", "accumulating priority", "first come first served")
ODD_SHAPES = ("wide lognormal", "wide gamma", "bimodal", "heavy tail")
FEWEST_PHYSICIANS = 2
MOST_PHYSICIANS = 7
PLANNED_LOAD = 0.75  # for which the physicians' roster is sized
WAIT_MINUTES = (10, 55)  # the range of the mean wait for a physician, over all their steps

# A typical department, around which the others are drawn.
HOURLY_PROFILE = np.array(
    [25, 20, 17, 15, 14, 15, 19, 28, 42, 56, 64, 66, 63, 61, 59, 58, 58, 59, 60, 58, 53, 47, 40, 32]
)
WEEKDAY_PROFILE = np.array([1.10, 1.03, 1.0, 0.99, 1.0, 0.93, 0.95])
ACUITY_SHARES = np.array([0.015, 0.17, 0.45, 0.30, 0.065])
LAB_CHANCES = np.array([0.95, 0.82, 0.62, 0.22, 0.06])
IMAGING_CHANCES = np.array([0.75, 0.55, 0.42, 0.30, 0.08])
ADMISSION_CHANCES = np.array([0.80, 0.42, 0.18, 0.03, 0.01])


def draw_department(number: int) -> Department:
    """The department, before its physicians' times are scaled to give the wait that it aims at."""
    rng = np.random.default_rng([SEED, number])
    mechanisms = tuple(name for name in MECHANISMS if rng.random() < MECHANISM_CHANCE)
    demand = _demand(rng)
    routes = _routes(rng)
    durations = _durations(rng, "odd service" in mechanisms)
    aimed_wait_minutes = np.exp(rng.uniform(*np.log(WAIT_MINUTES)))
    shift_hours = int(rng.choice([8, 12]))
    first_shift_hour = int(rng.choice([7, 8]))

    arrivals_per_minute = demand.visits_per_day / (24 * HOUR) * np.array(demand.hourly_profile)
    work = _by_block(arrivals_per_minute, first_shift_hour)
    discipline = str(rng.choice(DISCIPLINES, p=[0.4, 0.4, 0.2]))
    pools = [
        _support_pool(rng, work * durations["Triage"].mean_minutes, mechanisms, "first come first served"),
        _physicians(rng, work, mechanisms, discipline),
    ]
    if rng.random() < 0.75:
        scan_minutes = np.dot(demand.acuity_shares, routes.imaging) * durations["Imaging"].mean_minutes
        pools.append(_support_pool(rng, work * scan_minutes, mechanisms, discipline))
    else:
        durations["Imaging"] = unqueued_imaging(rng)

    release_minutes = {}
    if "batching" in mechanisms:
        release_minutes, pools[PHYSICIANS] = _batching(rng, pools[PHYSICIANS], routes)
    patience = draw_patience(rng)
    return Department(
        number=number,
        months=LOG_MONTHS[number % len(LOG_MONTHS)],
        stamp_seconds=int(rng.choice([1, 60])),
        mechanisms=mechanisms,
        aimed_wait_minutes=aimed_wait_minutes,
        demand=demand,
        routes=routes,
        durations=durations,
        release_minutes=release_minutes,
        patience=patience if rng.random() < 0.7 else None,
        pools=tuple(pools),
        shift_hours=shift_hours,
        first_shift_hour=first_shift_hour,
    )


def unqueued_imaging(rng: Generator) -> Duration:
    return Duration(rng.uniform(35, 70), rng.uniform(0.4, 0.6))


def draw_patience(rng: Generator) -> Duration:
    return Duration(rng.uniform(200, 500), rng.uniform(0.6, 0.9), acuity_ratio=rng.uniform(1.1, 1.4))


def mean_one(values: np.ndarray) -> tuple[float, ...]:
    return tuple((values / values.mean()).tolist())


def _demand(rng: Generator) -> Demand:
    hourly = np.roll(HOURLY_PROFILE, rng.integers(-1, 2)) ** rng.uniform(0.7, 1.2)
    evening_tilt = rng.uniform(-0.15, 0.15) * np.cos(2 * np.pi * (np.arange(24) - 20) / 24)
    weekly = WEEKDAY_PROFILE ** rng.uniform(0, 1.5) * rng.lognormal(0, 0.02, 7)
    shares = ACUITY_SHARES * rng.lognormal(0, 0.25, len(ACUITY_SHARES))
    return Demand(
        visits_per_day=rng.uniform(70, 190),
        hourly_profile=mean_one(hourly * (1 + evening_tilt)),
        weekday_profile=mean_one(weekly),
        daily_spread=rng.uniform(0, 0.10),
        daily_persistence=rng.uniform(0.4, 0.85) if rng.random() < 0.4 else 0.0,
        acuity_shares=tuple((shares / shares.sum()).tolist()),
        mean_age=rng.uniform(38, 54),
    )


def _chances_near(rng: Generator, typical: np.ndarray) -> tuple[float, ...]:
    odds = typical / (1 - typical) * rng.lognormal(0, 0.35)
    return tuple((odds / (1 + odds)).tolist())


def _routes(rng: Generator) -> Routes:
    return Routes(
        lab=_chances_near(rng, LAB_CHANCES),
        imaging=_chances_near(rng, IMAGING_CHANCES),
        admission=_chances_near(rng, ADMISSION_CHANCES),
        reassessment=rng.uniform(0.75, 1.0) if rng.random() < 0.8 else 0.0,
        second_round=rng.uniform(0.08, 0.25) if rng.random() < 0.4 else 0.0,
    )


def _service(rng: Generator, mean_minutes: float, odd: bool, acuity_ratio: float = 1.0) -> Duration:
    shape = str(rng.choice(ODD_SHAPES if odd else ("lognormal", "gamma")))
    variation = rng.uniform(0.85, 1.15) if shape.startswith("wide") else rng.uniform(0.35, 0.65)
    return Duration(mean_minutes, variation, shape, acuity_ratio)


def _durations(rng: Generator, odd: bool) -> dict[str, Duration]:
    assessment_minutes = 18.0  # Only a first guess: the physicians' times are scaled later.
    return {
        "Triage": _service(rng, rng.uniform(4, 8), odd and rng.random() < OTHER_POOL_CHANCE),
        "Physician Assessment": _service(rng, assessment_minutes, odd, rng.uniform(1.1, 1.4)),
        "Reassessment": _service(rng, assessment_minutes * rng.uniform(0.35, 0.65), odd, rng.uniform(1.0, 1.2)),
        "Imaging": _service(rng, rng.uniform(12, 25), odd and rng.random() < OTHER_POOL_CHANCE),
        "Lab Result": Duration(rng.uniform(40, 85), rng.uniform(0.3, 0.55)),
        "Discharged": Duration(rng.uniform(8, 30), rng.uniform(0.5, 0.9), acuity_ratio=rng.uniform(1.0, 1.3)),
        "Admitted": Duration(rng.uniform(60, 240), rng.uniform(0.5, 0.9)),
    }


def _by_block(hourly: np.ndarray, first_shift_hour: int) -> np.ndarray:
    """Each hour's mean over its block of four, so that rosters change with the shifts and half-way through them."""
    blocks = np.roll(hourly, -first_shift_hour).reshape(-1, 4)
    return np.roll(blocks.mean(axis=1).repeat(4), first_shift_hour)


def _hurry(rng: Generator) -> Hurry:
    share = rng.uniform(0.08, 0.25)
    shape = str(rng.choice(["total queue", "queue per server", "threshold"]))
    if shape == "threshold":
        return Hurry(share, shape, onset=float(rng.integers(2, 8)))
    span = rng.uniform(5, 15) if shape == "total queue" else rng.uniform(1.5, 4)
    return Hurry(share, shape, span=span)


def _with_habits(rng: Generator, pool: Pool, mechanisms: tuple[str, ...], turnaround_minutes: float) -> Pool:
    habits = {
        "turnaround": {"turnaround_minutes": turnaround_minutes, "turnaround_is_random": rng.random() < 0.5},
        "hurry": {"hurry": _hurry(rng)},
        "sickness": {"absence_chance": rng.uniform(0.05, 0.25)},
        "breaks": {"break_minutes": rng.uniform(20, 45)},
        "handovers": {"handover_minutes": int(rng.choice([10, 15, 20]))},
        "pace": {"pace_spread": rng.uniform(0.05, 0.18)},
        "stay on": {"stays_on": True},
    }
    for name in mechanisms:
        pool = replace(pool, **habits.get(name, {}))
    return pool


def _support_pool(rng: Generator, busy_servers: np.ndarray, mechanisms: tuple[str, ...], discipline: str) -> Pool:
    """Triage or imaging, staffed so that no block of hours is close to saturation."""
    highest_load = rng.uniform(0.55, 0.72)
    servers = np.ceil(busy_servers / highest_load).astype(int)
    shared = tuple(name for name in mechanisms if rng.random() < OTHER_POOL_CHANCE)
    return _with_habits(rng, Pool(tuple(servers.tolist()), discipline), shared, rng.uniform(0.5, 2))


def _physicians(rng: Generator, arrivals: np.ndarray, mechanisms: tuple[str, ...], discipline: str) -> Pool:
    """Their roster is flatter than the arrivals per minute, as real ones are."""
    minutes_per_visit = rng.uniform(24, 36)
    mean_servers = arrivals.mean() * minutes_per_visit / PLANNED_LOAD
    profile = np.array(mean_one(arrivals ** rng.uniform(0.55, 0.95)))
    servers = np.round(mean_servers * profile).clip(FEWEST_PHYSICIANS, MOST_PHYSICIANS).astype(int)
    return _with_habits(rng, Pool(tuple(servers.tolist()), discipline), mechanisms, rng.uniform(1.5, 6))


def _batching(rng: Generator, physicians: Pool, routes: Routes) -> tuple[dict[str, int], Pool]:
    """Lab results come in runs, reassessments are signed off in rounds, or notes are written several at once."""
    kind = rng.choice(["lab", "notes", "sign-off"] if routes.reassessment else ["lab", "notes"])
    if kind == "lab":
        return {"Lab Result": int(rng.choice([20, 30, 60]))}, physicians
    if kind == "sign-off":
        return {"Reassessment": int(rng.choice([10, 15, 20]))}, physicians
    return {}, replace(physicians, note_minutes=rng.uniform(1.5, 4), notes_together=int(rng.integers(3, 7)))
