from textwrap import dedent

import numpy as np
import pandas as pd
import pytest

from flowtwin.logs import LogOptions, read_log


@pytest.fixture
def write(tmp_path):
    def write(content, name="log.csv"):
        path = tmp_path / name
        path.write_bytes(dedent(content).lstrip("\n").encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def read(write):
    """Read text as a log. Rows that begin with `a,` get the usual header."""

    def read(content, **options):
        content = dedent(content).lstrip("\n")
        header = "case_id,activity,timestamp\n" if content.startswith("a,") else ""
        return read_log(write(header + content), LogOptions(**options))

    return read


@pytest.fixture
def department():
    """Whole visits at about ten an hour from a Monday, listed by time. One in a hundred ends in a rare way."""

    def department(days=14, per_hour=10, seed=0, is_open=lambda times: np.ones(len(times), dtype=bool)):
        rng = np.random.default_rng(seed)
        seconds = np.sort(rng.uniform(0, days * 86_400, round(days * 24 * per_hour))).round()
        arrivals = pd.Timestamp("2025-01-06") + pd.to_timedelta(seconds, unit="s")
        rows = []
        for number, time in enumerate(arrivals[is_open(arrivals)]):
            end = rng.choice(["Discharged", "Admitted", "Transferred"], p=[0.75, 0.24, 0.01])
            acuity = int(rng.integers(1, 6))
            for activity in ["Arrival", "Triage", "Seen", *["Lab", "Seen"] * rng.integers(0, 3), end]:
                rows.append((f"V{number}", activity, time, acuity))
                time += pd.Timedelta(seconds=1 + round(rng.exponential(2400)))
        frame = pd.DataFrame(rows, columns=["case_id", "activity", "timestamp", "acuity"])
        return frame.sort_values("timestamp", kind="stable", ignore_index=True)

    return department
