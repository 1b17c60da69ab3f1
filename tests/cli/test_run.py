import json
from pathlib import Path

import pandas as pd
import pytest

from flowtwin.cli.resuming import CHECKPOINT
from flowtwin.logs import read_log
from flowtwin.studies.checkpoint import Checkpoint
from flowtwin.studies.study import RESULT_COLUMNS

SHORT = ("--days", 2, "--warm-up", 1, "--replications", 2, "--jobs", 1)
pytestmark = pytest.mark.usefixtures("unillustrated")


def test_run_writes_its_files_beside_the_users_own(flowtwin, inputs, twin_folder):
    Path("out").mkdir()
    Path("out/mine.txt").write_text("mine")
    flags = ("--seed", 5, "--target-stay", 120, "--save-logs", "--log-format", "csv")
    result = flowtwin("run", twin_folder, inputs / "extra.toml", *SHORT, *flags, "--out", "out")
    written = {file.name for file in Path("out").iterdir()}
    tables = {"results.csv", "uncertainty.csv", "by_hour.csv"}
    assert written == {".flowtwin.json", "mine.txt", *tables, "run.json", "report.html", "logs"}
    results, record = pd.read_csv("out/results.csv"), json.loads(Path("out/run.json").read_text())
    assert list(results) == RESULT_COLUMNS
    assert results.set_index(["scenario", "kpi"]).loc[("extra", "tpia_mean"), "change"] < 0
    assert (record["seed"], record["options"]["target_stay_minutes"], record["options"]["days"]) == (5, 120, 2)
    assert record["events"] > 4 * len(read_log("out/logs/extra-002.csv").events)
    assert isinstance(record["scenarios"]["extra"]["warnings"], list)
    assert "extra" in result.stdout
    assert "Simulating" in result.stderr
    assert "Simulating" not in result.stdout


def test_an_interrupted_run_keeps_earlier_output_and_resumes_to_the_same_results(flowtwin, twin_folder, monkeypatch):
    flowtwin("run", twin_folder, *SHORT, "--out", "whole")
    flowtwin("run", twin_folder, *SHORT, "--seed", 1, "--out", "out")
    earlier, put = Path("out/results.csv").read_bytes(), Checkpoint.put

    def interrupt(*arguments):
        put(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Checkpoint, "put", interrupt)
        assert flowtwin("run", twin_folder, *SHORT, "--out", "out").exit_code == 130
    assert Path("out/results.csv").read_bytes() == earlier
    assert "resumed after 1" in flowtwin("run", twin_folder, *SHORT, "--out", "out").stderr
    assert Path("out/results.csv").read_bytes() == Path("whole/results.csv").read_bytes() != earlier
    assert not Path("out", CHECKPOINT).exists()


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["{inputs}/doctors.toml"], '"[red]doctors[/]"'),
        (["missing.toml"], "missing.toml"),
        (["--days", "0"], "--days"),
        (["--log-format", "pdf"], "--log-format"),
    ],
)
def test_a_refused_run_says_one_thing_and_leaves_nothing(flowtwin, inputs, twin_folder, arguments, named):
    result = flowtwin("run", twin_folder, *(each.format(inputs=inputs) for each in arguments), "--out", "a/b")
    assert (result.exit_code, len(result.stderr.splitlines())) == (2, 1)
    assert named in result.stderr
    assert list(Path().iterdir()) == []


@pytest.mark.parametrize("name", ["results.csv", "logs/baseline-001.csv.gz"])
def test_a_file_in_the_way_is_refused_before_any_simulation(flowtwin, twin_folder, name):
    Path("out/logs").mkdir(parents=True)
    Path("out", name).write_text("mine")
    result = flowtwin("run", twin_folder, "--save-logs", "--out", "out")
    assert result.exit_code == 2
    assert "Simulating" not in result.stderr
    assert Path("out", name).read_text() == "mine"


def test_scenarios_of_any_name_each_get_a_log_of_their_own(flowtwin, twin_folder):
    names = ["a?b", "A:b", "bell\a and\nline", "分" * 83 + "1", "分" * 83 + "2"]
    files = [Path(f"{name}.toml") for name in names]
    for file in files:
        file.write_text("[[arrivals]]\nfactor = 1.1\n")
    brief = ("--days", 1, "--warm-up", 0, "--replications", 1, "--jobs", 1)
    result = flowtwin("run", twin_folder, *files, *brief, "--save-logs", "--out", "out")
    assert result.exit_code == 0, result.stderr
    assert len({file.name.casefold() for file in Path("out/logs").iterdir()}) == 1 + len(names)
