"""Who comes to the invented department, and every draw of chance that their visit will need."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from flowtwin.arrays import Floats
from flowtwin.clock import DAY, FIRST_MONDAY, HOUR
from flowtwin.scenarios import Conditions

VISITS_A_DAY = 110
BY_HOUR = np.ravel(
    [
        [30, 24, 20, 17, 16, 16, 19, 27],  # from 00:00
        [42, 58, 68, 71, 69, 66, 64, 63],  # from 08:00
        [63, 64, 65, 63, 58, 52, 45, 37],  # from 16:00
    ]
)
BY_WEEKDAY = np.array([1.10, 1.03, 1.00, 0.98, 1.00, 0.93, 0.96])

# These are by acuity, from 1 (most urgent) to 5.
ACUITY_BY_DAY = np.array([0.02, 0.16, 0.40, 0.31, 0.11])
ACUITY_BY_NIGHT = np.array([0.03, 0.22, 0.44, 0.24, 0.07])
MEAN_AGE = np.array([64, 59, 50, 39, 34])
AMBULANCE_CHANCE = np.array([0.90, 0.50, 0.22, 0.06, 0.02])
BLOOD_CHANCE = np.array([0.95, 0.80, 0.55, 0.18, 0.04])
IMAGING_CHANCE = np.array([0.70, 0.50, 0.36, 0.26, 0.08])
ADMISSION_CHANCE = np.array([0.80, 0.42, 0.18, 0.04, 0.01])

# How much each activity's time varies: its standard deviation over its mean.
SPREAD = {
    "Triage": 0.4,
    "Physician Assessment": 0.5,
    "Blood Draw": 0.5,
    "Lab Result": 0.4,
    "Imaging": 0.4,
    "Reassessment": 0.5,
    "Discharged": 0.7,
    "Admitted": 0.7,
}
ROOMED = "Bed Assigned"  # Only a department with beds has this activity.
ROOMING_SPREAD = 0.5


class Patient(NamedTuple):
    """`length` (by activity) and `patience` have a mean of 1, and multiply the department's mean times."""

    arrival: float
    acuity: int
    age: float
    arrival_mode: str
    needs_blood: bool
    needs_imaging: bool
    needs_ward: bool
    patience: float
    return_draw: float
    length: dict[str, float]
    turnaround: dict[str, float]


def draw_patients(
    days: int, seed: int, replay: int, conditions: Conditions, load: float, day_to_day_spread: float
) -> list[Patient]:
    """The patients in order of arrival. With the same seed, more demand only adds to those of less."""
    busyness = lognormal(np.random.default_rng([seed, 0]), day_to_day_spread, days)
    daily_factor = busyness * np.resize(BY_WEEKDAY, days)
    usual_day = VISITS_A_DAY * BY_HOUR / BY_HOUR.sum()
    hourly = np.outer(daily_factor, usual_day).ravel()
    patients: list[Patient] = []
    # Each layer is one more whole stream of usual demand, of which a scenario takes as much as it needs.
    for layer in range(int(np.ceil(load * conditions.peak_arrival_factor))):
        chance = np.random.default_rng([seed, 1, layer])
        people = _people(chance, hourly)
        demand = load * conditions.arrival_factor(FIRST_MONDAY + people["arrival"].to_numpy(), people)
        comes = layer + chance.random(len(people)) < demand
        needs = _with_needs(np.random.default_rng([seed, 2, layer, replay]), people)
        patients += (patient for patient, came in zip(needs, comes, strict=True) if came)
    return sorted(patients, key=lambda patient: patient.arrival)


def lognormal(chance: np.random.Generator, spread: float, size: int) -> Floats:
    """Draws with a mean of 1 and this standard deviation."""
    variance = np.log1p(spread**2)
    return np.exp(np.sqrt(variance) * chance.standard_normal(size) - variance / 2)


def _people(chance: np.random.Generator, hourly: Floats) -> pd.DataFrame:
    hours = np.repeat(np.arange(len(hourly)), chance.poisson(hourly))
    arrival = (hours + chance.random(len(hours))) * HOUR
    at_night = arrival % DAY < 7 * HOUR
    mix = np.where(at_night[:, None], ACUITY_BY_NIGHT, ACUITY_BY_DAY)
    thresholds = mix.cumsum(axis=1)[:, :-1]
    level = (chance.random((len(hours), 1)) > thresholds).sum(axis=1)
    share_of_century = MEAN_AGE[level] / 100
    return pd.DataFrame(
        {
            "arrival": arrival,
            "acuity": level + 1,
            "age": np.floor(100 * chance.beta(5 * share_of_century, 5 * (1 - share_of_century))),
            "arrival_mode": np.where(chance.random(len(hours)) < AMBULANCE_CHANCE[level], "ambulance", "walk-in"),
        }
    )


def _with_needs(chance: np.random.Generator, people: pd.DataFrame) -> Iterator[Patient]:
    count = len(people)
    level = people["acuity"].to_numpy() - 1
    frailty = np.where(people["age"] >= 70, 1.2, 0.95)
    # The order of these draws fixes the patients of a seed.
    drawn = people.assign(
        needs_blood=chance.random(count) < frailty * BLOOD_CHANCE[level],
        needs_imaging=chance.random(count) < frailty * IMAGING_CHANCE[level],
        needs_ward=chance.random(count) < frailty * ADMISSION_CHANCE[level],
        patience=chance.gamma(3, 1 / 3, count),
        return_draw=chance.random(count),
    )
    length = pd.DataFrame({activity: lognormal(chance, spread, count) for activity, spread in SPREAD.items()})
    turnaround = pd.DataFrame({activity: chance.exponential(size=count) for activity in SPREAD})
    length[ROOMED] = lognormal(chance, ROOMING_SPREAD, count)
    turnaround[ROOMED] = chance.exponential(size=count)
    drawn = drawn.assign(length=length.to_dict("records"), turnaround=turnaround.to_dict("records"))
    return (Patient(**fields) for fields in drawn.to_dict("records"))
