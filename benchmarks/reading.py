"""Time and memory of reading and inspecting a large CSV log.

python benchmarks/reading.py [--events 10000000] [--day-first]
"""

import argparse
import multiprocessing
import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from flowtwin.logs import LogOptions, inspect_log, read_log

ROUTE = np.array(["Arrival", "Triage", "Assessment", "Lab Order", "Lab Result", "Imaging", "Reassessment", "Discharge"])
YEARS = 5


def write_export(path: Path, events: int, day_first: bool) -> None:
    """Visits that all take one route, listed by time as a live system lists them."""
    rng = np.random.default_rng(0)
    visits = events // len(ROUTE)
    pauses = rng.exponential(1800, (visits, len(ROUTE)))
    pauses[:, 0] = np.sort(rng.uniform(0, YEARS * 365 * 86_400, visits))
    seconds = pauses.cumsum(axis=1).ravel().astype(np.int64)
    order = np.argsort(seconds, kind="stable")
    visit, step = np.divmod(order, len(ROUTE))
    times = pa.array(np.datetime64("2020-01-06T00:00:00") + seconds[order])
    columns = {
        "case_id": pa.array([f"V{number:08}" for number in range(visits)]).take(visit),
        "activity": pa.array(ROUTE).take(step),
        "timestamp": pc.strftime(times, "%d/%m/%Y %H:%M:%S") if day_first else times,
        "acuity": rng.integers(1, 6, visits)[visit],
        "age": rng.integers(0, 100, visits)[visit],
        "arrival_mode": pa.array(["walk-in", "ambulance"]).take(rng.integers(0, 2, visits)[visit]),
    }
    csv.write_csv(pa.table(columns), path, csv.WriteOptions(quoting_style="none"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=10_000_000)
    parser.add_argument("--day-first", action="store_true", help="spell dates as 14/03/2025, the slower way")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "log.csv"
        # Another process writes the file, so that the peak memory of this one is that of reading.
        with multiprocessing.Pool(1) as pool:
            pool.apply(write_export, (path, arguments.events, arguments.day_first))
        began = time.perf_counter()
        report = inspect_log(read_log(path, LogOptions(attributes=("acuity", "age", "arrival_mode"))))
        seconds = time.perf_counter() - began
        megabytes = path.stat().st_size / 1e6
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(
        f"{report.events:,} events, {report.cases:,} cases, {megabytes:,.0f} MB: {seconds:.0f} s, {peak / 1e9:.1f} GB"
    )


if __name__ == "__main__":
    main()
