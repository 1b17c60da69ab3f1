import os
import subprocess
import sys
import zipfile

from hatchling.builders.wheel import WheelBuilder
from manual import ROOT


def test_the_wheel_holds_all_that_the_demo_needs_outside_a_checkout(tmp_path):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "site")
        names = set(archive.namelist())
    assert {"flowtwin/py.typed", "flowtwin/report/templates/page.html", "flowtwin/report/templates/page.css"} <= names
    page = (ROOT / "src").glob("flowtwin/explore/[st]*/*.*")
    assert {file.relative_to(ROOT / "src").as_posix() for file in page} <= names
    code = "from flowtwin.demo import scenario_files; print(*scenario_files(), sep='\\n')"
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    found = subprocess.run([sys.executable, "-c", code], env=environment, cwd=tmp_path, capture_output=True, text=True)
    packaged = tmp_path / "site" / "flowtwin" / "demo" / "scenarios"
    assert found.stdout.splitlines() == [str(packaged / file.name) for file in sorted(ROOT.glob("scenarios/*.toml"))]
