import errno
import hashlib
import json
import subprocess
import sys
from itertools import count
from pathlib import Path
from subprocess import PIPE

import pytest

from flowtwin.errors import InputError
from flowtwin.output import MANIFEST, check_output, output_folder


def publish(out, kind, files, then=lambda: None):
    with output_folder(out, kind) as staging:
        for name, text in files.items():
            (staging / name).parent.mkdir(parents=True, exist_ok=True)
            (staging / name).write_text(text)
        then()


def content(out):
    files = (file for file in out.rglob("*") if file.is_file() and file.name != MANIFEST)
    return {file.relative_to(out).as_posix(): file.read_text() for file in files}


def interrupt():
    raise KeyboardInterrupt


def test_a_second_run_replaces_all_of_the_first(tmp_path):
    publish(tmp_path, "run", {"results.csv": "1", "logs/a/0.csv": "1"})
    publish(tmp_path, "run", {"results.csv": "2"})
    assert content(tmp_path) == {"results.csv": "2"}
    assert sorted(path.name for path in tmp_path.iterdir()) == [MANIFEST, "results.csv"]


def test_a_failed_first_run_leaves_no_folder(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        publish(tmp_path / "a" / "b", "run", {"results.csv": "1"}, interrupt)
    assert not list(tmp_path.iterdir())


def test_an_interrupt_at_any_step_of_publishing_leaves_the_earlier_output(tmp_path, monkeypatch):
    earlier, later = {"a.csv": "1", "b.csv": "1", "logs/0.csv": "1"}, {"a.csv": "2", "b.csv": "2", "c.csv": "2"}
    publish(tmp_path, "run", earlier)
    rename, manifest = Path.replace, (tmp_path / MANIFEST).read_text()
    for fatal in range(8):
        calls = count()

        def interrupted(source, target, calls=calls, fatal=fatal):
            rename(source, target)
            if next(calls) == fatal:
                interrupt()

        monkeypatch.setattr(Path, "replace", interrupted)
        with pytest.raises(KeyboardInterrupt):
            publish(tmp_path, "run", later)
        assert content(tmp_path) == earlier
        assert (tmp_path / MANIFEST).read_text() == manifest


def test_a_users_files_outlive_the_output_around_them(tmp_path):
    publish(tmp_path, "run", {"logs/0.csv": "1", "logs/1.csv": "1"})
    (tmp_path / "logs/notes.txt").write_text("mine")
    (tmp_path / "logs/1.csv").write_text("edited")
    publish(tmp_path, "run", {"results.csv": "2"})
    assert content(tmp_path) == {"results.csv": "2", "logs/notes.txt": "mine", "logs/1.csv": "edited"}


@pytest.mark.parametrize(
    ("mine", "says"), [("b.csv", "did not write"), ("a.csv", "has been changed"), ("logs", "in the way")]
)
def test_a_users_file_in_the_way_stops_everything(tmp_path, mine, says):
    publish(tmp_path, "run", {"a.csv": "1"})
    (tmp_path / mine).write_text("mine")
    before, files = content(tmp_path), {"a.csv": "2", "b.csv": "2", "logs/0.csv": "2"}
    with pytest.raises(InputError, match=says):
        check_output(tmp_path, files)
    with pytest.raises(InputError, match=says):
        publish(tmp_path, "run", files)
    assert content(tmp_path) == before


def test_no_kind_of_output_replaces_a_file_of_another(tmp_path):
    publish(tmp_path, "twin", {"twin.json": "twin"})
    publish(tmp_path, "run", {"results.csv": "1", "report.html": "1"})
    with pytest.raises(InputError, match='other output \\("twin"\\)'):
        publish(tmp_path, "outcomes", {"twin.json": "other"})
    with pytest.raises(InputError, match='other output \\("run"\\)'):
        publish(tmp_path, "forecast", {"forecast.csv": "2", "report.html": "2"})
    assert content(tmp_path) == {"twin.json": "twin", "results.csv": "1", "report.html": "1"}


HOLDER = """
import sys
from flowtwin.output import output_folder

with output_folder(sys.argv[1], "run") as staging:
    (staging / "results.csv").write_text("half")
    print(flush=True)
    sys.stdin.read()
"""


def test_a_second_writer_is_refused_and_a_killed_one_is_cleared_away(tmp_path):
    with subprocess.Popen([sys.executable, "-c", HOLDER, tmp_path], stdin=PIPE, stdout=PIPE) as first:
        first.stdout.readline()
        with pytest.raises(InputError, match="another flowtwin command"):
            publish(tmp_path, "run", {"results.csv": "2"})
        assert "half" in content(tmp_path).values()
        first.kill()
    publish(tmp_path, "twin", {"twin.json": "3"})
    assert sorted(path.name for path in tmp_path.iterdir()) == [MANIFEST, "twin.json"]


def test_a_full_disk_names_the_folder_and_leaves_the_earlier_output(tmp_path):
    def full():
        raise OSError(errno.ENOSPC, "No space left on device")

    publish(tmp_path, "run", {"results.csv": "1"})
    with pytest.raises(InputError, match="Free some space"):
        publish(tmp_path, "run", {"results.csv": "2"}, full)
    assert content(tmp_path) == {"results.csv": "1"}


@pytest.mark.parametrize("inner", [".", "twin"])
def test_output_may_be_published_within_other_output_again_and_again(tmp_path, inner):
    for text in "12":
        with output_folder(tmp_path, "demo") as staging:
            publish(staging / inner, "twin", {"twin.json": text})
    assert (tmp_path / inner / "twin.json").read_text() == "2"
    publish(tmp_path / inner, "twin", {"twin.json": "3"})
    assert list(content(tmp_path).values()) == ["3"]


def test_a_manifest_has_no_say_outside_its_folder(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "mine.txt").write_text("mine")
    entry = {"kind": "run", "sha256": [hashlib.sha256(b"mine").hexdigest()]}
    (tmp_path / "out" / MANIFEST).write_text(
        json.dumps({"files": {"../mine.txt": entry, f"{tmp_path}/mine.txt": entry}})
    )
    publish(tmp_path / "out", "run", {"a.csv": "1"})
    assert content(tmp_path) == {"mine.txt": "mine", "out/a.csv": "1"}


@pytest.mark.parametrize("out", ["file.txt", "file.txt/results"])
def test_a_file_is_no_place_for_output(tmp_path, out):
    (tmp_path / "file.txt").write_text("mine")
    with pytest.raises(InputError, match="is a file"):
        check_output(tmp_path / out)


def test_checking_leaves_no_trace(tmp_path):
    check_output(tmp_path / "a" / "b", ["results.csv", "logs"])
    assert not list(tmp_path.iterdir())
