"""One small department, and twins of it, shared by all tests."""

import pickle
import shutil

import pytest
from filelock import FileLock
from with_beds import DAYS, TRUE

import flowtwin
from flowtwin.collector import spare_the_collector
from flowtwin.demo import VISIT_OPTIONS, visit_roster, visit_rows
from flowtwin.demo.department import LEFT, SEEN, TRUTH_COLUMNS, Department

OPTIONS = flowtwin.LogOptions(attributes=("acuity", "age", "arrival_mode"), seen=(SEEN,), left=(LEFT,))
TURNS = {"logs": 1, "staffing": 1, "engine": 3, "scenarios": 3}
BROWSERS = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")

spare_the_collector()


def pytest_collection_modifyitems(items):
    """One worker fits the shared twins while the other has tests that need none, and quick files fill the end."""

    def turn(item):
        folder = item.path.parent.name
        return 0 if item.path.name == "test_by_hand.py" else TURNS.get(folder, 2)

    items.sort(key=turn)


@pytest.fixture(scope="session", autouse=True)
def short_checks():
    """Small twins need no long checks."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LOKY_MAX_CPU_COUNT", "1")  # Other processes would not have these settings.
        patch.setattr("flowtwin.twin.free_run.MOST_RUNS", 1)
        patch.setattr("flowtwin.staffing.calibration.SIMULATED_STEPS", 8000)
        patch.setattr("flowtwin.twin.fitting.VALIDATION_RUNS", 5)
        patch.setattr("flowtwin.twin.stabilising.CORRECTIONS", 3)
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
def fitted_once(tmp_path_factory, request):
    """Workers share a twin, and the kernels that were compiled for it."""
    own = tmp_path_factory.getbasetemp()
    folder = own.parent if hasattr(request.config, "workerinput") else own

    def fit(name, *arguments, **options):
        path = folder / f"{name}.pickle"
        with FileLock(folder / f"{name}.lock"):
            if not path.exists():
                path.write_bytes(pickle.dumps(flowtwin.fit(*arguments, **options, workers=flowtwin.Workers(1))))
        return pickle.loads(path.read_bytes())

    return fit


@pytest.fixture(scope="session")
def twin(fitted_once, department_log, department_roster):
    return fitted_once("twin", department_log, department_roster, flowtwin.LSTM(rounds=4))


@pytest.fixture(scope="session")
def unrostered_twin(fitted_once, department_log):
    return fitted_once("unrostered", department_log, None, flowtwin.PFLSTM(rounds=4, particles=4, hidden=16))


@pytest.fixture(scope="session")
def row_twin(fitted_once):
    """With beds, from a row per visit, and with a fast track that takes next to nobody."""
    roster = visit_roster(TRUE.roster())
    roster.loc[len(roster)] = {"pool": "physicians", "activities": "", "from": "04:00", "servers": 1}
    roster.loc[len(roster)] = {"pool": "physicians", "activities": "", "from": "04:01", "servers": 0}
    roster["where"] = [*[""] * (len(roster) - 2), "age<5", "age<5"]
    log = flowtwin.read_log(visit_rows(TRUE.simulate(DAYS, 2)), VISIT_OPTIONS)
    return fitted_once("rows", log, roster, flowtwin.LSTM(rounds=4), holdout=0)


@pytest.fixture(scope="module")
def browser():
    """One that is installed, or else Playwright's own. `make test` sees to it that there is one."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=next(filter(None, map(shutil.which, BROWSERS)), None))
