"""One small study and one validation, which tests alter and never simulate again."""

import pytest

import flowtwin


@pytest.fixture(scope="session")
def study(twin):
    scenarios = [
        flowtwin.Scenario("extra", description="Two more physicians", capacity=[{"pool": "physicians", "change": 2}]),
        flowtwin.Scenario("same"),
    ]
    return flowtwin.run(twin, scenarios, days=5, warm_up_days=1, replications=5, workers=flowtwin.Workers(1))


@pytest.fixture(scope="session")
def validation(twin, department_log):
    return flowtwin.validate(twin, department_log, runs=2, workers=flowtwin.Workers(1))
