"""Small logs whose outcomes follow known rules."""

import numpy as np
import pandas as pd
import pytest

from flowtwin.logs import LogOptions
from flowtwin.outcomes import Settings, fit_outcomes, read_labelled

QUICK = Settings(epochs=2, networks=1)


def frame_of(cases, **columns):
    """Each case is a list of (activity, minute). Cases arrive a day apart, and a column has a value per case."""
    rows = [
        {
            "case_id": f"c{case}",
            "activity": name,
            "timestamp": pd.Timestamp(2024, 1, 1) + pd.Timedelta(days=case, minutes=at),
        }
        | {column: values[case] for column, values in columns.items()}
        for case, events in enumerate(cases)
        for name, at in events
    ]
    return pd.DataFrame(rows)


@pytest.fixture(scope="session")
def make_frame():
    return frame_of


@pytest.fixture(scope="session")
def clinic():
    """Old patients are mostly admitted. Some have two tests in the same minute, and some come back."""
    chance = np.random.default_rng(0)
    age = chance.integers(20, 90, 240)
    cases = [
        [("Register", 0), ("Check Pulse", int(chance.integers(1, 30)))]
        + [("Check Blood", 40), ("Check Urine", 40)] * int(chance.integers(2))
        + [("Leave", int(chance.integers(50, 200)))]
        for _ in age
    ]
    fate = np.where((age > 60) ^ (chance.random(len(age)) < 0.1), "admitted", "home")
    frame = frame_of(cases, age=age, mode=chance.choice(["walk", "car"], len(age)), fate=fate)
    return frame.assign(room=chance.choice(["north", "south"], len(frame)))


@pytest.fixture(scope="session")
def read():
    def reading(frame, label="fate", attributes=("age", "mode"), event_attributes=(), **options):
        return read_labelled(frame, label, LogOptions(attributes=attributes, **options), None, event_attributes)

    return reading


@pytest.fixture(scope="session")
def clinic_log(clinic, read):
    return read(clinic, event_attributes=["room"])


@pytest.fixture(scope="session")
def fit():
    return lambda log, label="fate", *model, **options: fit_outcomes(
        log, label, *model, **{"settings": QUICK} | options
    )


@pytest.fixture(scope="session")
def clinic_model(clinic_log):
    return fit_outcomes(clinic_log, "fate", settings=Settings(networks=2))
