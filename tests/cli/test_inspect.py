import json
import shlex
from pathlib import Path

import pytest

from flowtwin.demo.department import ACTIVITIES, SEEN, Department
from flowtwin.staffing.roster_file import read_roster


@pytest.fixture(scope="module")
def staffed_log(tmp_path_factory):
    path = tmp_path_factory.mktemp("staffed") / "log.csv"
    Department().simulate(7, seed=1).to_csv(path, index=False)
    return path


def test_json_has_the_counts_kpis_and_pools(flowtwin, inputs, department_frame):
    result = flowtwin("inspect", inputs / "log.csv", "--seen", SEEN, "--roster", inputs / "roster.csv", "--json")
    found = json.loads(result.stdout)
    assert (found["cases"], found["events"]) == (department_frame["case_id"].nunique(), len(department_frame))
    assert found["kpis"]["tpia_mean"] < found["kpis"]["los_mean"]
    assert found["pools"]["triage nurses"]["service_mean"] == pytest.approx(Department().triage_minutes, rel=0.15)
    assert {"wait_mean", "turnaround", "contradictions"} <= set(found["pools"]["physicians"])
    assert "--roster" in found["fit_command"]


def test_each_pool_shows_the_hours_that_its_shifts_add_up_to(flowtwin, inputs):
    Path("rota.csv").write_text(f"pool,activities,shift,servers\nx,{SEEN},00:00-24:00,3\nx,,09:00-16:30,")
    command = ("inspect", inputs / "log.csv", "--roster", "rota.csv")
    assert json.loads(flowtwin(*command, "--json").stdout)["pools"]["x"]["hours_a_week"] == 556.5
    assert "556.5" in flowtwin(*command).stdout


def test_a_broken_row_is_listed_with_its_cell_and_the_next_command_is_last(flowtwin, department_frame):
    broken = department_frame.astype({"timestamp": str})
    broken.iloc[500, broken.columns.get_loc("timestamp")] = "soon"
    broken.to_csv("my log.csv", index=False)
    shown = flowtwin("inspect", "my log.csv", "--seen", SEEN).stdout
    assert 'row 502 ("soon")' in shown
    assert "left_share" not in shown
    assert shlex.split(shown.splitlines()[-1]) == ["flowtwin", "fit", "my log.csv", "--seen", SEEN, "--out", "twin"]


def test_a_proposed_roster_can_be_read_and_is_never_overwritten(flowtwin, staffed_log):
    assert "--propose-roster" in flowtwin("inspect", staffed_log).stdout
    assert not Path("roster.csv").exists()
    assert "--roster roster.csv" in flowtwin("inspect", staffed_log, "--propose-roster", "roster.csv").stdout
    assert len(read_roster("roster.csv", ACTIVITIES).pools) == 3
    Path("roster.csv").write_text("mine")
    assert flowtwin("inspect", staffed_log, "--propose-roster", "roster.csv").exit_code == 2
    assert Path("roster.csv").read_text() == "mine"


def test_a_log_without_staff_has_a_roster_drafted_from_its_queues(flowtwin, department_frame):
    department_frame.to_csv("visits.csv", index=False)
    result = flowtwin("inspect", "visits.csv", "--propose-roster", "draft.csv")
    assert "--roster draft.csv" in result.stdout
    assert "Physician Assessment staff,Physician Assessment" in Path("draft.csv").read_text()
