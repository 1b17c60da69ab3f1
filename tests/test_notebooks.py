import nbformat
from manual import ROOT
from nbclient import NotebookClient

BRIEFLY = """
from flowtwin import estimation
from flowtwin.collector import spare_the_collector
from flowtwin.policies.neural import trainer
from flowtwin.staffing import calibration
from flowtwin.studies import assurance, comparison, confirming, design, explaining, roster_proposal, roster_search
from flowtwin.studies import shift_patterns
from flowtwin.twin import fitting, free_run

def shorten(module, **settings):
    for name, value in settings.items():
        assert hasattr(module, name), f"{module.__name__} has no {name}"
        setattr(module, name, value)

spare_the_collector()
shorten(roster_proposal, SEARCH_REPLICATIONS=1)
shorten(roster_search, POLISH_ROUNDS=0)
shorten(confirming, MOST_CONFIRMATIONS=1)
shorten(design, VARIANTS=2, LEAST_WARM_UP_DAYS=1)
shorten(explaining, MOST_STEP_LEVERS=1)
shorten(assurance, VARIANTS=2)
shorten(calibration, REPEATS=(2, 2), MORE_PRECISE=1)
shorten(estimation, ROUNDS=1)
shorten(shift_patterns, WORTH_A_MOVE=1)
shorten(free_run, MOST_RUNS=1)
shorten(fitting, VALIDATION_RUNS=2)
shorten(trainer, UPDATES_PER_ROUND=(12, 12))
comparison.compare.__kwdefaults__["trainings"] = 1
"""


def test_the_notebooks_run_in_order_and_show_their_plots_without_warnings(tmp_path, monkeypatch):
    """In one kernel, which saves loading the libraries four times. Ruff checks that each has its own imports."""
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    notebooks = [nbformat.read(path, as_version=4) for path in sorted(ROOT.glob("notebooks/*.ipynb"))]
    assert len(notebooks) == 4
    cells = [nbformat.v4.new_code_cell(c.source) for each in notebooks for c in each.cells if c.cell_type == "code"]
    assert not any(cell.get("outputs") for each in notebooks for cell in each.cells), "Stored outputs go stale."
    together = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(BRIEFLY), *cells])
    NotebookClient(together, timeout=400, resources={"metadata": {"path": tmp_path}}).execute()
    for cell in together.cells:
        assert [output.text for output in cell.outputs if output.output_type == "stream"] == []
        assert ("report.plot_" in cell.source) == any("image/png" in output.data for output in cell.outputs)
