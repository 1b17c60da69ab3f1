import shutil

import nbformat
from manual import ROOT
from nbclient import NotebookClient


def test_the_notebooks_run_in_order_and_show_their_plots_without_warnings(tmp_path):
    paths = sorted(
        shutil.copytree(ROOT / "notebooks", tmp_path / "notebooks", ignore=lambda *_: ["work"]).glob("*.ipynb")
    )
    assert len(paths) == 4
    for path in paths:
        notebook = nbformat.read(path, as_version=4)
        assert not any(cell.get("outputs") for cell in notebook.cells), "Stored outputs go stale."
        NotebookClient(notebook, timeout=400, resources={"metadata": {"path": path.parent}}).execute()
        for cell in (cell for cell in notebook.cells if cell.cell_type == "code"):
            assert [output.text for output in cell.outputs if output.output_type == "stream"] == []
            assert ("report.plot_" in cell.source) == any("image/png" in output.data for output in cell.outputs)
