"""A repeated flag is either used each time or refused."""

import json

import pandas as pd
import pytest

SHORT = ("--days", 2, "--replications", 2, "--jobs", 1)


def test_each_target_stay_is_reported_as_it_would_be_alone(flowtwin, twin_folder, tmp_path, unillustrated):
    def run(out, *stays):
        done = flowtwin("run", twin_folder, *SHORT, "--out", out, *(f"--target-stay={stay}" for stay in stays))
        return pd.read_csv(tmp_path / out / "results.csv", index_col="kpi")["value"], done.stdout

    both, printed = run("both", 120, 360, 120)
    assert both["within_target_share"] == both["within_target_share[120]"] == run("a", 120)[0]["within_target_share"]
    assert both["within_target_share[360]"] == run("b", 360)[0]["within_target_share"] > both["within_target_share"]
    for text in (printed, (tmp_path / "both" / "report.html").read_text(encoding="utf-8")):
        assert "2 hours" in text
        assert "6 hours" in text
    assert json.loads((tmp_path / "both" / "run.json").read_text())["options"]["target_stay_minutes"] == [120, 360]


def test_a_roster_search_can_aim_at_any_target_stay(flowtwin, twin_folder, unillustrated):
    search = ("staff", twin_folder, "--pool=physicians", "--target-stay=600", "--target-stay=5", *SHORT, "--out=o")
    done = flowtwin(*search, "--target=within_target_share[5]>=90%")
    assert "keeps the share of stays within 5 minutes at 90.0% or more" in " ".join(done.stdout.split())
    assert "Turn the sign around" in flowtwin(*search, "--target=within_target_share[5]<=90%").output
    assert "Write it as 90%" in flowtwin(*search, "--target=within_target_share[5]>=90").output


@pytest.mark.parametrize(
    ("command", "flag"),
    [("staff twin", "--shift"), ("fit log.csv", "--roster"), ("run twin", "--outcomes"), ("outcomes fit x", "--label")],
)
def test_a_flag_of_one_value_is_refused_when_given_two(flowtwin, command, flag):
    done = flowtwin(*command.split(), flag, "a", f"{flag}=b", "--out", "out")
    assert done.exit_code == 2
    assert f'{flag} takes one value, but is given "a" and "b"' in done.output


def test_a_flag_may_be_repeated_with_the_same_value(flowtwin):
    assert "no twin is here" in flowtwin("run", "twin", "--out", "a", "--out", "a").output
