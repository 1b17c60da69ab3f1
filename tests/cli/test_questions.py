"""Bad scenarios are refused before the slow libraries load, and good ones never are."""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from flowtwin import InputError, Twin, read_scenario
from flowtwin.cli.questions import real_period_questions, study_questions
from flowtwin.engine.shifts import Shifts

FORMAT_1 = Path(__file__).parents[1] / "twin" / "released" / "format-1-pf-lstm-roster"
SLOW = {"pandas", "scipy", "numba", "matplotlib", "pyarrow", "torch", "simpy", "joblib"}
FEWER = 'capacity = [{ pool = "physicians", change = -50 }]'
BAD = {
    "[[arrivals": "not valid TOML",
    "arrivals = [{ factr = 2 }]": 'unknown key "factr"',
    "arrivals = [{ factor = -1 }]": "factor = -1",
    'arrivals = [{ factor = 2, hours = "9-5" }]': "morning or afternoon",
    'capacity = [{ pool = "doctors", change = 1 }]': 'the pool "doctors"',
    'durations = [{ activity = "Tea", factor = 2 }]': 'the activity "Tea"',
    'durations = [{ activity = "Left Without Being Seen", factor = 2 }]': "giving up a wait",
    "arrivals = [{ factor = 2, where = { height = 1 } }]": 'the attribute "height"',
    "arrivals = [{ factor = 2, where = { acuity = 9 } }]": 'the value "9"',
    "arrivals = [{ factor = 2, where = { age = { min = 200 } } }]": "no case of this twin",
    FEWER: "below zero",
}
COMMANDS = """
import json, sys
from typer.testing import CliRunner
from flowtwin.cli.app import app
results = [CliRunner().invoke(app, arguments) for arguments in json.load(sys.stdin)]
print(json.dumps({"endings": [(each.exit_code, each.stderr) for each in results], "modules": list(sys.modules)}))
"""


@pytest.fixture(scope="module")
def old_twin():
    return Twin.load(FORMAT_1)


def written(folder, text, name="question"):
    path = folder / f"{name}.toml"
    path.write_text(text)
    return path


def test_a_bad_scenario_is_refused_in_the_twins_own_words_before_anything_slow_is_loaded(old_twin, tmp_path):
    old_twin.save(tmp_path / "format-2")
    commands = []
    endings = []
    for number, (text, fault) in enumerate(BAD.items()):
        file = written(tmp_path, text, f"bad{number}")
        with pytest.raises(InputError, match=fault) as refusal:
            old_twin.conditions(read_scenario(file))
        for twin in (str(FORMAT_1), "format-2"):
            commands.append(["run", twin, str(file), "--out", "out"])
            commands.append(["forecast", twin, "log.csv", str(file), "--at", "2024-01-09 12:00", "--out", "out"])
            endings += 2 * [[2, f"Error: {refusal.value}\n"]]
    done = subprocess.run(
        [sys.executable, "-c", COMMANDS], input=json.dumps(commands), capture_output=True, text=True, cwd=tmp_path
    )
    found = json.loads(done.stdout)
    assert found["endings"] == endings
    assert not SLOW.intersection(found["modules"])


def test_a_forecast_leaves_staff_numbers_open_until_it_knows_the_roster(old_twin, tmp_path):
    staffing = old_twin.current.staffing
    dated = Shifts(np.array([0.0]), np.array([60]))
    queues = tuple(replace(queue, roster=replace(queue.roster, dated=dated)) for queue in staffing.queues)
    model = replace(old_twin.current, staffing=replace(staffing, queues=queues))
    replace(old_twin, current=model).save(tmp_path / "dated")
    files = [written(tmp_path, FEWER)]
    for twin, other_roster in ((FORMAT_1, True), (tmp_path / "dated", False)):
        assert real_period_questions(twin, files, other_roster)[0].capacity[0].change == -50
    with pytest.raises(InputError, match='the pool "doctors"'):
        real_period_questions(FORMAT_1, [written(tmp_path, FEWER.replace("physicians", "doctors"))], other_roster=True)


@pytest.mark.parametrize("ages", ["min = 30, max = 31", "min = 40, max = 40", "max = 2", "min = 95"])
def test_a_range_within_one_bin_or_at_an_edge_has_cases(tmp_path, ages):
    file = written(tmp_path, f"[[arrivals]]\nfactor = 2\nwhere = {{ age = {{ {ages} }} }}")
    assert study_questions(FORMAT_1, [file])


def test_a_range_between_two_whole_numbers_has_no_case(tmp_path):
    file = written(tmp_path, "[[arrivals]]\nfactor = 2\nwhere = { age = { min = 30.2, max = 30.8 } }")
    with pytest.raises(InputError, match="no case of this twin"):
        study_questions(FORMAT_1, [file])
