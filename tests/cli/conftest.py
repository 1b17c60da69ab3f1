"""The shared department as files, and the command line run in this process."""

import pytest
from typer.testing import CliRunner

from flowtwin.cli.app import app


@pytest.fixture
def flowtwin(tmp_path, monkeypatch):
    """Runs a command in an empty folder."""
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: CliRunner().invoke(app, [str(each) for each in arguments], catch_exceptions=False)


@pytest.fixture(scope="session")
def inputs(tmp_path_factory, department_frame, department_roster):
    folder = tmp_path_factory.mktemp("inputs")
    department_frame.to_csv(folder / "log.csv", index=False)
    department_roster.to_csv(folder / "roster.csv", index=False)
    (folder / "extra.toml").write_text('[[capacity]]\npool = "physicians"\nchange = 1\n')
    (folder / "doctors.toml").write_text('[[capacity]]\npool = "[red]doctors[/]"\nchange = 1\n')
    return folder


@pytest.fixture(scope="session")
def twin_folder(tmp_path_factory, twin):
    folder = tmp_path_factory.mktemp("twin")
    twin.save(folder)
    return folder


@pytest.fixture
def unillustrated(monkeypatch):
    """Drawing takes seconds, and has its own tests."""
    monkeypatch.setattr("flowtwin.report.page.svg", lambda draw: ("", ""))
