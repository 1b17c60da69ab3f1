"""The commands that the manual and the help show."""

import re
import shlex
from functools import cache
from pathlib import Path

import pandas as pd
import pytest
from manual import ROOT
from typer.main import get_command
from typer.testing import CliRunner

from flowtwin import LSTM, Twin, read_roster
from flowtwin.cli.app import app
from flowtwin.demo import write_inputs
from flowtwin.scenarios import read_scenarios
from flowtwin.storage import digest

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    found = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)
    return [text for kind, text in found if kind == language]


def commands(page):
    """Without the synopses, which have brackets or names in capitals."""
    lines = "".join(blocks(page, "")).splitlines()
    typed = [line for line in lines if line.startswith("flowtwin ") and not re.search(r"\[|\b(TWIN|LOG)\b", line)]
    return [shlex.split(line, comments=True)[1:] for line in typed]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_and_scenario_of_a_page_is_valid(page, tmp_path):
    assert "\\\n" not in "".join(blocks(page, "")), "PowerShell does not join such lines."
    for arguments in commands(page):
        command = get_command(app)
        while hasattr(command, "commands"):
            command = command.commands[arguments.pop(0)]
        command.make_context("flowtwin", arguments)
    for text in blocks(page, "toml"):
        (tmp_path / "example.toml").write_text(text, encoding="utf-8")
        assert read_scenarios(tmp_path / "example.toml")


@pytest.fixture(scope="module")
def followed(tmp_path_factory):
    """Runs the commands of a page, briefly, in one folder for all pages. Returns what each printed, by its --out."""
    folder = tmp_path_factory.mktemp("manual")
    shortened = {
        "cli.fit.chosen_learner": lambda *_: LSTM(rounds=3),
        "report.page.svg": lambda draw: ("", ""),
        "studies.design.LEAST_DAYS": 2,
        "studies.design.USUAL_CASES": 0,
        "studies.design.LEAST_WARM_UP_DAYS": 1,
        "estimation.ROUNDS": 1,
        "staffing.calibration.REPEATS": (2, 2),
        "studies.explaining.MOST_STEP_LEVERS": 1,
        "studies.design.RECOVERY_WEEKS": 1,
        "studies.design.VARIANTS": 2,
        "studies.assurance.VARIANTS": 2,
        "studies.roster_proposal.SEARCH_REPLICATIONS": 1,
        "studies.confirming.MOST_CONFIRMATIONS": 1,
        "studies.roster_search.POLISH_ROUNDS": 0,
        "studies.shift_patterns.WORTH_A_MOVE": 1,
    }

    @cache
    def follow(page, replications):
        shown = {}
        for name, *rest in commands(ROOT / "docs" / page):
            if name not in ("demo", "explore"):
                briefly = ["--replications", replications] if name in ("explain", "run", "staff", "forecast") else []
                result = CliRunner().invoke(app, [name, *rest, *briefly], catch_exceptions=False)
                assert result.exit_code == 0, result.stderr
                shown[rest[-1] if "--out" in rest else name] = " ".join(result.stdout.split())
        return shown

    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        for name, value in shortened.items():
            patch.setattr(f"flowtwin.{name}", value)
        write_inputs("demo", days=28)
        Path("late.toml").write_text(blocks(ROOT / "docs" / "tutorial.md", "toml")[0], encoding="utf-8")
        for text in blocks(ROOT / "docs" / "questions.md", "toml"):
            Path(text.split()[1]).write_text(text, encoding="utf-8")
        yield follow


def results(out, column="change"):
    return pd.read_csv(f"{out}/results.csv", index_col=["scenario", "kpi"])[column]


def test_the_tutorial_leads_from_a_log_to_each_report(followed):
    assert list(followed("tutorial.md", "4")) == ["inspect", "twin", "why", "results", "proposal", "forecast"]
    assert results("results")["late", "tpia_mean"] < 0
    assert all(Path(folder, "report.html").exists() for folder in ("why", "results", "proposal", "forecast"))


@pytest.fixture
def answers(followed):
    followed("tutorial.md", "4")
    return followed("questions.md", "2")


def test_the_board_gets_its_measures_by_ending_and_by_class(answers):
    board = results("board", "value")["baseline"]
    assert board["within_12_hours_share[ending=Admitted]"] < board["within_12_hours_share[ending=Discharged]"]
    assert board["boarding_hours_a_day[ending=Admitted]"] == pytest.approx(board["boarding_hours_a_day"])
    assert 0 < board["full_hours_a_day[beds]"] < 24
    targets = results("targets", "value")["baseline"]
    assert targets["seen_in_time_share[acuity=2]"] < targets["seen_in_time_share[acuity=4]"]
    assert targets["wait_mean[beds][arrival_mode=ambulance]"] <= targets["wait_mean[beds][arrival_mode=walk-in]"]
    assert "Times by arrival_mode" in answers["targets"]


def test_remedies_rules_and_skills_are_priced(answers):
    assert results("remedies")["extra_beds", "cost_a_week"] == 3 * 168 * 20
    rules = results("rules")
    assert rules["call_in", "cost_a_week"] == pytest.approx(220 * rules["call_in", "called_hours_a_week[physicians]"])
    fired = [rules[f"corridor[waiting for beds={queue}]", "called_hours_a_week[beds]"] for queue in (3, 9)]
    assert fired[0] > fired[1]
    skills = results("skills")
    assert skills["practitioner", "cost_a_week"] == pytest.approx(7 * 12 * 75)
    assert skills["practitioner", "utilisation[physicians]"] < 0 > skills["triage_help", "wait_mean[triage nurses]"]
    assert "Assumption: nurse practitioners take 1.3 times as long" in answers["skills"]


def test_dates_change_nothing_before_them_and_show_on_their_days(answers):
    days = (
        pd.read_csv("january/by_day.csv").query("kpi == 'los_mean'").pivot(index="date", columns="scenario")["change"]
    )
    assert not days[:"2027-01-09"].any(axis=None)
    assert days["strike"].idxmax() == "2027-01-13"
    assert days["closed_ward"]["2027-01-15":"2027-01-18"].min() > 0
    assert "surge: For those who come on 2027-01-11 to 2027-01-24" in answers["january"]


def test_a_past_monday_is_replayed_and_plans_are_rosters(answers):
    assert results("monday")["extra_physician", "tpia_mean"] < 0
    assert "from Monday 2024-01-15 00:00 until Tuesday 2024-01-16 00:00" in answers["monday"]
    for plan in ("winter_plan", "weekly_plan"):
        activities = Twin.load("twin").current.activities
        shifts, totals = (read_roster(f"{plan}/{name}.csv", activities).pools for name in ("shifts", "roster"))
        assert [digest(pool) for pool in shifts] == [digest(pool) for pool in totals]
        assert "The chance that the real department would meet that is" in answers[plan]
    assert pd.read_csv("winter_plan/shifts.csv").query("pool == 'beds'")["until"].tolist() == ["24:00"]
    assert "days" in pd.read_csv("weekly_plan/shifts.csv")
