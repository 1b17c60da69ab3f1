import shutil

import nbformat
from manual import ROOT
from nbclient import NotebookClient

BRIEFLY = """
from flowtwin.studies import staff
from flowtwin.twin import free_run

staff.CASES_PER_ROUND, staff.SEARCH_REPLICATIONS, free_run.MOST_RUNS = 0, 2, 1
"""


def test_the_notebooks_run_in_order_and_show_their_plots_without_warnings(tmp_path, monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    paths = sorted(
        shutil.copytree(ROOT / "notebooks", tmp_path / "notebooks", ignore=lambda *_: ["work"]).glob("*.ipynb")
    )
    assert len(paths) == 4
    for path in paths:
        notebook = nbformat.read(path, as_version=4)
        assert not any(cell.get("outputs") for cell in notebook.cells), "Stored outputs go stale."
        notebook.cells.insert(0, nbformat.v4.new_code_cell(BRIEFLY))
        NotebookClient(notebook, timeout=400, resources={"metadata": {"path": path.parent}}).execute()
        for cell in (cell for cell in notebook.cells if cell.cell_type == "code"):
            assert [output.text for output in cell.outputs if output.output_type == "stream"] == []
            assert ("report.plot_" in cell.source) == any("image/png" in output.data for output in cell.outputs)
