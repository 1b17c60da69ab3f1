"""One small department, and twins of it, shared by all tests."""

import gc

import pytest

import flowtwin
from flowtwin.demo.department import LEFT, SEEN, TRUTH_COLUMNS, Department

OPTIONS = flowtwin.LogOptions(attributes=("acuity", "age", "arrival_mode"), seen=(SEEN,), left=(LEFT,))

gc.set_threshold(200_000)  # With torch loaded, each full search for cycles takes a good part of a second.


@pytest.fixture(scope="session", autouse=True)
def short_checks():
    """Small twins need no long checks."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("flowtwin.twin.free_run.MOST_RUNS", 1)
        patch.setattr("flowtwin.staffing.calibration.SIMULATED_STEPS", 8000)
        patch.setattr("flowtwin.twin.fitting.VALIDATION_RUNS", 5)
        yield


@pytest.fixture(scope="session")
def department_frame():
    return Department().simulate(28, seed=3).drop(columns=TRUTH_COLUMNS)


@pytest.fixture(scope="session")
def department_roster():
    return Department().roster()


@pytest.fixture(scope="session")
def department_log(department_frame):
    return flowtwin.read_log(department_frame, OPTIONS)


@pytest.fixture(scope="session")
def twin(department_log, department_roster):
    return flowtwin.fit(department_log, department_roster, flowtwin.LSTM(rounds=4), workers=flowtwin.Workers(1))


@pytest.fixture(scope="session")
def unrostered_twin(department_log):
    learner = flowtwin.PFLSTM(rounds=4, particles=4, hidden=16)
    return flowtwin.fit(department_log, None, learner, workers=flowtwin.Workers(1))
