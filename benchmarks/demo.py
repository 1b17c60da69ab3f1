"""Time the demo against that of a release, and the explorer's first estimate in a real browser.

    python benchmarks/demo.py RELEASE/src [--rounds 2]

The two demos take turns, on all cores. Each first runs once with no compiled kernels, as after installing.
"""

import argparse
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

BROWSERS = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
CHANGES = {
    "beds, all hours": "3",
    "Arrivals, all hours": "20",
    "Wait for a ward, all hours": "-50",
    "physicians, all hours": "1",
}


def demo_seconds(source, folder):
    environment = os.environ | {"PYTHONPATH": str(source), "NUMBA_CACHE_DIR": str(folder / "kernels")}
    began = time.perf_counter()
    command = [sys.executable, "-m", "flowtwin", "demo", "--out", folder / "demo"]
    subprocess.run(command, env=environment, check=True, capture_output=True)
    return time.perf_counter() - began


def estimate_seconds(page, change):
    """Until the first estimate, and until the last."""
    began = time.perf_counter()
    change()
    for states in ("refining finished", "finished"):
        page.wait_for_function(f"() => '{states}'.includes(effect.dataset.state)", timeout=300_000)
        yield f"{time.perf_counter() - began:.1f} s"


def time_explorer(twin):
    """Each change comes on top of those before it."""
    command = [sys.executable, "-m", "flowtwin", "explore", twin]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server, sync_playwright() as playwright:
        try:
            address = re.search(r"http://\S+", server.stdout.readline())[0]
            browser = playwright.chromium.launch(executable_path=next(filter(None, map(shutil.which, BROWSERS)), None))
            page = browser.new_page()
            print("Opening the page:", *estimate_seconds(page, lambda: page.goto(address)))
            for label, text in CHANGES.items():
                box = page.get_by_label(label)
                print(f"{label} {text}:", *estimate_seconds(page, lambda box=box, text=text: box.fill(text)))
        finally:
            server.send_signal(signal.SIGTERM)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("against", type=Path)
    parser.add_argument("--rounds", type=int, default=2, help="after the first")
    args = parser.parse_args()
    sources = {"own": Path(__file__).parents[1] / "src", "release": args.against}
    with tempfile.TemporaryDirectory() as work:
        for number in range(args.rounds + 1):
            own, release = (demo_seconds(source.resolve(), Path(work, name)) for name, source in sources.items())
            print(
                f"{'Again' if number else 'First'}: {own:.1f} s against {release:.1f}, or {own / release:.2f}",
                flush=True,
            )
        time_explorer(Path(work, "own", "demo", "twin"))


if __name__ == "__main__":
    main()
