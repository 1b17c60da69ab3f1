"""The commands that the manual and the help show."""

import re
import shlex
from pathlib import Path

import pandas as pd
import pytest
from manual import ROOT
from typer.main import get_command

from flowtwin import LSTM
from flowtwin.cli.app import app
from flowtwin.demo import write_inputs
from flowtwin.scenarios import read_scenarios

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    found = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)
    return [text for kind, text in found if kind == language]


def commands(page):
    """Without the synopses, which have brackets or names in capitals."""
    lines = "".join(blocks(page, "")).replace("\\\n", " ").splitlines()
    typed = [line for line in lines if line.startswith("flowtwin ") and not re.search(r"\[|\b(TWIN|LOG)\b", line)]
    return [shlex.split(line, comments=True)[1:] for line in typed]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_and_scenario_of_a_page_is_valid(page, tmp_path):
    for arguments in commands(page):
        command = get_command(app)
        while hasattr(command, "commands"):
            command = command.commands[arguments.pop(0)]
        command.make_context("flowtwin", arguments)
    for text in blocks(page, "toml"):
        (tmp_path / "example.toml").write_text(text, encoding="utf-8")
        assert read_scenarios(tmp_path / "example.toml")


def test_the_tutorial_leads_from_a_log_to_each_report(flowtwin, monkeypatch, unillustrated):
    monkeypatch.setattr("flowtwin.cli.fit.chosen_learner", lambda *_: LSTM(rounds=3))
    shortened = {
        "design.LEAST_DAYS": 2,
        "design.USUAL_CASES": 0,
        "roster_proposal.CASES_PER_ROUND": 0,
        "roster_proposal.SEARCH_REPLICATIONS": 1,
        "roster_search.POLISH_ROUNDS": 0,
        "shift_patterns.ANNEALING_STEPS": 200,
    }
    for name, value in shortened.items():
        monkeypatch.setattr(f"flowtwin.studies.{name}", value)
    page = ROOT / "docs" / "tutorial.md"
    write_inputs("demo", days=28)
    Path("late.toml").write_text(blocks(page, "toml")[0], encoding="utf-8")
    shown = {}
    for name, *rest in commands(page):
        if name != "demo":
            result = flowtwin(name, *rest, *(["--replications", "4"] if name in ("run", "staff", "forecast") else []))
            assert result.exit_code == 0, result.stderr
            shown[name] = result.stdout
    assert list(shown) == ["inspect", "fit", "run", "staff", "forecast"]
    assert pd.read_csv("results/results.csv").query("kpi == 'tpia_mean'")["change"].iloc[1] < 0
    assert all(Path(folder, "report.html").exists() for folder in ("results", "proposal", "forecast"))
