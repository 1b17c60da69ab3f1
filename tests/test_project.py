"""The manual's examples run, its links lead somewhere, and imports go one way."""

import ast
import re
import shutil
from collections import Counter
from graphlib import TopologicalSorter

import pytest
from manual import ROOT, run_examples

import flowtwin
from flowtwin.demo import Department
from flowtwin.outcomes import Settings

LAYERS = [
    *("errors", "arrays", "compiled", "autoregression", "privacy", "clock", "week", "progress", "display", "storage"),
    *("locking", "output", "shell", "collector", "estimation", "variation", "engine", "logs", "selection", "state"),
    *("rate_variation", "casemix", "arrivals", "staffing", "scenarios", "policies", "simulation", "outcomes", "live"),
    *("twin", "studies", "report", "demo", "api", "explore", "cli", "__init__", "__main__"),
]
SOURCE = ROOT / "src" / "flowtwin"


def test_each_package_imports_only_from_those_before_it():
    for path in SOURCE.rglob("*.py"):
        own = path.relative_to(SOURCE).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.split(".")[0] == "flowtwin":
                for other in node.module.split(".")[1:2] or [name.name for name in node.names]:
                    assert LAYERS.index(other) <= LAYERS.index(own), f"{path} imports {other}"


def modules():
    """The syntax tree of each, by its full name."""
    paths = (path for path in SOURCE.rglob("*.py") if not path.stem.startswith("__"))
    return {
        ".".join(path.relative_to(SOURCE.parent).with_suffix("").parts): ast.parse(path.read_text(encoding="utf-8"))
        for path in paths
    }


def test_no_modules_import_each_other_even_inside_a_function():
    imports = TopologicalSorter()
    for module, tree in modules().items():
        for node in ast.walk(tree):
            if isinstance(node, ast.ImportFrom):
                imports.add(module, node.module, *(f"{node.module}.{name.name}" for name in node.names))
    assert "flowtwin.twin.fitting" in list(imports.static_order())


def test_the_explorer_calls_only_the_public_api():
    for name, tree in modules().items():
        imports = (node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom))
        used = {node.module for node in imports if node.module.startswith("flowtwin.")}
        if name.startswith("flowtwin.explore."):
            assert {module for module in used if not module.startswith("flowtwin.explore.")} <= {"flowtwin.api"}


def test_no_module_or_class_shares_its_name():
    trees = modules()
    classes = [node.name.lstrip("_") for tree in trees.values() for node in tree.body if isinstance(node, ast.ClassDef)]
    counts = Counter([*classes, *(module.rpartition(".")[2] for module in trees)])
    assert [name for name, count in counts.items() if count > 1] == []


def test_the_api_example_finds_that_an_extra_physician_helps(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("flowtwin.report.page.svg", lambda draw: ("", ""))
    monkeypatch.setattr("flowtwin.estimation.ROUNDS", 1)
    names = run_examples("api.md")
    assert names["effect"]["change_high"].item() < 0
    assert (tmp_path / "report.html").exists()


def test_the_outcomes_example_adds_a_share_to_a_study(twin, department_frame, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("flowtwin.outcomes.classifier_fitting.Settings", lambda: Settings(epochs=1, networks=1))
    for name, value in {"LEAST_DAYS": 1, "USUAL_CASES": 0, "LEAST_WARM_UP_DAYS": 1}.items():
        monkeypatch.setattr(f"flowtwin.studies.design.{name}", value)
    for name in ("visits.csv", "newer_visits.csv"):
        department_frame.to_csv(name, index=False)
    shutil.copy(ROOT / "scenarios" / "extra_physician.toml", tmp_path)
    names = run_examples("outcomes.md", twin=twin)
    assert len(names["predictions"]) == department_frame["case_id"].nunique()
    assert "outcome_share[returned_72h = 1]" in names["study"].scenarios[1].kpis


def test_the_examples_of_logs_and_rosters_write_what_they_read(department_roster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Department().simulate(14, seed=0).to_csv("events.csv", index=False)
    department_roster.to_csv("worked.csv", index=False)
    log = run_examples("logs.md")["log"]
    assert len(flowtwin.read_log("clean.xes.gz").events) == len(log.events)
    assert run_examples("rosters.md", log=log)["typical_week"]["servers"].sum() == department_roster["servers"].sum()


def test_the_engine_example_gives_the_times_that_one_works_out_by_hand():
    # The first bed is left at 1 + 20 + 60 + 5, and is clean 15 minutes later.
    assert run_examples("architecture.md")["flow"].departures == {0: 86, 1: 106, 2: 186, 3: 14}


def test_the_scenarios_example_reads_a_packaged_file(monkeypatch):
    monkeypatch.chdir(ROOT)
    assert run_examples("scenarios.md")["winter"].arrivals[0].factor > 1


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))], ids=lambda page: page.name
)
def test_links_lead_to_a_file_and_a_heading(page):
    for target, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if heading:
            titles = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles], heading
