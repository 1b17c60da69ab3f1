"""No command costs the user other output, or a model that has been trained."""

import errno
import re
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from flowtwin.locking import locked
from flowtwin.outcomes import OutcomeModel
from flowtwin.output import output_folder
from flowtwin.twin.twin import Twin

TESTS = Path(__file__).parents[1]
TWIN = TESTS / "twin" / "released" / "format-1-lstm"
OUTCOME_MODEL = TESTS / "outcomes" / "saved" / "m-b"
# Their inputs do not exist, so a refusal that tells of the folder came before any work.
WITH_A_REPORT = [
    "demo",
    "forecast twin log.csv --at 12:00",
    "validate twin log.csv",
    "compare log.csv",
    "run twin",
    "staff twin --pool a --target b",
    "outcomes fit log.csv --label a",
    "outcomes score model log.csv",
]


@pytest.mark.parametrize("command", WITH_A_REPORT)
def test_another_commands_report_is_kept(flowtwin, command):
    with output_folder("out", "validation" if command == "run twin" else "run") as staging:
        (staging / "report.html").write_text("theirs")
    result = flowtwin(*command.split(), "--out", "out")
    assert result.exit_code == 2
    assert "report.html would be overwritten" in result.stderr
    assert Path("out/report.html").read_text() == "theirs"


@pytest.mark.parametrize("command", [*WITH_A_REPORT, "fit log.csv"])
def test_a_folder_in_use_is_refused(flowtwin, command):
    with locked(Path("out")), ThreadPoolExecutor(1) as other:
        result = other.submit(flowtwin, *command.split(), "--out", "out").result()
    assert result.exit_code == 2
    assert "another flowtwin command" in result.stderr
    assert list(Path().iterdir()) == []


@pytest.fixture
def full_after_training(tmp_path, monkeypatch):
    """`out` takes no more files, and the folder for temporary files is on another disk."""
    write = Path.write_bytes

    def limited(path, data):
        if path.absolute().is_relative_to(tmp_path / "out"):
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(path, data)

    monkeypatch.setattr(Path, "write_bytes", limited)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))


def rescued(result):
    assert result.exit_code == 2
    assert "out cannot be written to (No space left on device)" in result.stderr
    assert not Path("out").exists()
    return re.search(r"it is saved in (.*)\. Move", result.stderr)[1]


@pytest.mark.usefixtures("full_after_training")
def test_a_full_disk_does_not_lose_a_twin(flowtwin, inputs, monkeypatch):
    trained = Twin.load(TWIN)
    monkeypatch.setattr("flowtwin.twin.fitting.fit", lambda *given, **named: trained)
    result = flowtwin("fit", inputs / "log.csv", "--out", "out")
    assert Twin.load(rescued(result)).record.cases == trained.record.cases


@pytest.mark.usefixtures("full_after_training")
def test_a_full_disk_does_not_lose_an_outcome_model(flowtwin, inputs, monkeypatch):
    trained = OutcomeModel.load(OUTCOME_MODEL)
    monkeypatch.setattr("flowtwin.outcomes.fit_outcomes", lambda *given, **named: trained)
    result = flowtwin("outcomes", "fit", inputs / "log.csv", "--label", "returned_72h", "--out", "out")
    assert OutcomeModel.load(rescued(result)).name == trained.name


def test_a_disk_without_room_is_refused_before_training(flowtwin):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    flowtwin("fit", "missing.csv", "--out", "out")  # Imports may write files too.
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
    try:
        result = flowtwin("fit", "missing.csv", "--out", "out")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "Free some space" in result.stderr


TERMINATED = """
import signal
from flowtwin.cli import app
from flowtwin.output import output_folder

def command(**arguments):
    with output_folder("out", "run"):
        signal.raise_signal(signal.SIGTERM)

app.app = command
app.main()
"""


def test_a_terminated_command_leaves_nothing(tmp_path):
    done = subprocess.run([sys.executable, "-c", TERMINATED], cwd=tmp_path, capture_output=True)
    assert (done.returncode, done.stderr) == (128 + signal.SIGTERM, b"")
    assert list(tmp_path.iterdir()) == []
