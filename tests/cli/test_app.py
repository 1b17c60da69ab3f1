import os
import subprocess
import sys
from dataclasses import fields
from importlib.metadata import version
from pathlib import Path

import pytest
import typer.main

from flowtwin.cli.app import app
from flowtwin.cli.log_flags import LogFlags
from flowtwin.cli.meter import SECONDS_BETWEEN_LINES, Meter
from flowtwin.errors import SimulationError
from flowtwin.logs import LogOptions

COMMANDS = typer.main.get_command(app).commands


def test_help_imports_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "flowtwin", "--help"], capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "Examples:" in done.stdout
    assert "typer" in imported
    assert not imported & {"numpy", "pandas", "torch", "matplotlib", "pydantic"}


def test_version_is_the_installed_one(flowtwin):
    assert flowtwin("--version").stdout == f"flowtwin {version('flowtwin')}\n"


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_examples_and_its_flags_are_in_the_reference(flowtwin, name):
    assert f"flowtwin {name}" in flowtwin(name, "--help").stdout.partition("Examples:")[2]
    reference = (Path(__file__).parents[2] / "docs" / "commands.md").read_text(encoding="utf-8")
    flags = [p.opts[0] for p in COMMANDS[name].params if p.opts[0].startswith("--") and not p.hidden]
    assert [flag for flag in flags if f"`{flag}" not in reference] == []


def test_every_log_option_has_a_flag():
    assert {field.name for field in fields(LogFlags)} == {field.name for field in fields(LogOptions)} | {"cases"}


def test_lists_split_at_commas_but_activities_do_not():
    options = LogFlags(attributes=["acuity, age", "mode"], seen=["Seen, at last"]).options()
    assert (options.attributes, options.seen) == (("acuity", "age", "mode"), ("Seen, at last",))


def test_a_stopped_simulation_exits_with_1_and_one_message(flowtwin, twin_folder, monkeypatch):
    def stopped(*arguments, **options):
        raise SimulationError("A case never ends.")

    monkeypatch.setattr("flowtwin.studies.whatif.simulate_all", stopped)
    result = flowtwin("run", twin_folder, "--out", "results")
    assert (result.exit_code, result.stderr, result.stdout) == (1, "Error: A case never ends.\n", "")
    assert not Path("results").exists()


def test_an_ascii_terminal_shows_any_text_without_markup(tmp_path):
    names = ["[/bold]", "分诊:smile:"]
    rows = [f"{case},{name},2024-01-01 0{case}:{10 + step}" for case in range(4) for step, name in enumerate(names)]
    (tmp_path / "log.csv").write_text("\n".join(["case_id,activity,timestamp", *rows]), encoding="utf-8")
    command = [sys.executable, "-m", "flowtwin", "inspect", str(tmp_path / "log.csv")]
    done = subprocess.run(command, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert (done.returncode, done.stderr) == (0, b"")
    assert b"[/bold]" in done.stdout
    assert rb"\u5206\u8bca:smile:" in done.stdout


def test_plain_progress_is_occasional_and_its_time_left_ignores_resumed_work():
    lines, now = [], [0.0]
    meter = Meter(lines.append, clock=lambda: now[0])
    for done in range(60, 101):
        meter("Simulating", done, 100)
        now[0] += 1
    assert lines[:2] == ["Simulating...", f"Simulating: 75%, about {40 - SECONDS_BETWEEN_LINES:.0f} s left"]
    assert lines[3:] == ["Simulating: done in 40 s"]
