import threading
from contextlib import contextmanager

import pytest

from flowtwin.explore.server import explorer


@pytest.fixture(scope="module", autouse=True)
def short_studies():
    shortened = {
        "studies.design.LEAST_DAYS": 2,
        "studies.design.USUAL_CASES": 0,
        "studies.design.LEAST_WARM_UP_DAYS": 1,
        "studies.stopping.MOST_UNASKED": 8,
        "report.page.svg": lambda draw: ("", ""),
    }
    with pytest.MonkeyPatch.context() as patch:
        for name, value in shortened.items():
            patch.setattr(f"flowtwin.{name}", value)
        yield


@pytest.fixture
def served(row_twin, tmp_path):
    """Starts the explorer, which keeps its scenarios in `kept`, and gives its address."""

    @contextmanager
    def serve():
        with explorer(row_twin.with_costs({"beds": 20, "physicians": 150}), tmp_path / "kept") as server:
            threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
            try:
                yield f"http://{server.host}:{server.port}/"
            finally:
                server.shutdown()

    return serve
