import shlex
from types import SimpleNamespace

import pytest

from flowtwin.shell import command_line

IN_BOTH_SHELLS = {
    "demo/twin": "demo/twin",
    "my log.csv": "'my log.csv'",
    "acuity,age": "'acuity,age'",
    "@home": "'@home'",
    "tpia_p90<=55": "'tpia_p90<=55'",
    r"C:\Data\log.csv": r"'C:\Data\log.csv'",
    "Didn't wait": '"Didn\'t wait"',
    "Didn\u2019t wait": '"Didn\u2019t wait"',
    "$5": "'$5'",
}


@pytest.mark.parametrize(("argument", "quoted"), IN_BOTH_SHELLS.items())
def test_an_argument_is_quoted_as_powershell_and_a_posix_shell_both_read_it(argument, quoted):
    assert command_line(["flowtwin", argument]) == f"flowtwin {quoted}"
    assert shlex.split(quoted) == [argument]


def test_an_empty_value_joins_its_flag():
    assert command_line(["flowtwin", "--start", "", "--out", "twin"]) == "flowtwin --start= --out twin"


@pytest.mark.parametrize(("system", "quoted"), [("nt", "'it''s $5'"), ("posix", "'it'\"'\"'s $5'")])
def test_what_no_spelling_suits_is_spelled_for_this_system(system, quoted, monkeypatch):
    monkeypatch.setattr("flowtwin.shell.os", SimpleNamespace(name=system))
    assert command_line(["it's $5"]) == quoted
