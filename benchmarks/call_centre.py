"""Recover the waits of real calls from their completions alone, and compare them with what the centre recorded.

    python benchmarks/call_centre.py FOLDER

FOLDER holds the monthly files (`*.txt.gz`) of the "Anonymous Bank" data by Ilan Guedj and Avishai Mandelbaum.
"""

import argparse
from pathlib import Path

import pandas as pd

from flowtwin.logs import LogOptions, read_log
from flowtwin.staffing.roster_file import read_roster

OPTIONS = LogOptions(attributes=("priority", "type"), seen=("Agent",), left=("Hang Up",))


def read_calls(path):
    """Calls that reached the queue on a full working day, with their true wait."""
    raw = pd.read_csv(path, sep=r"\s+", on_bad_lines="warn", dtype={"date": str})
    day = pd.to_datetime(raw["date"], format="%y%m%d")
    raw["joined"] = day + pd.to_timedelta(raw["vru_exit"], errors="coerce")
    raw["served"] = (raw["outcome"] == "AGENT") & (raw["ser_time"] > 0) & (raw["server"] != "NO_SERVER")
    raw["done"] = raw["joined"] + pd.to_timedelta(raw["q_time"] + raw["ser_time"] * raw["served"], unit="s")
    hung_up = (raw["outcome"] == "HANG") & (raw["q_time"] > 0)
    return raw[(raw["served"] | hung_up) & ~day.dt.day_of_week.isin([4, 5]) & (raw["joined"].dt.hour >= 7)]


def completions(calls):
    """The log without starts or names, and a roster of the agents who finished a call in each hour."""
    cases = calls[["type"]].assign(case_id=calls.index, priority=calls["priority"].eq(2).map(str))
    ending = calls["served"].map({True: "Agent", False: "Hang Up"})
    rows = [
        cases.assign(activity="Queue", timestamp=calls["joined"]),
        cases.assign(activity=ending, timestamp=calls["done"]),
    ]
    log = read_log(pd.concat(rows, ignore_index=True), OPTIONS)
    agents = calls[calls["served"]].resample("h", on="done")["server"].nunique()
    roster = pd.DataFrame({"pool": "agents", "activities": "Agent", "from": agents.index, "servers": agents.to_numpy()})
    return log, read_roster(roster, log.activities)


def main():
    from flowtwin.staffing.recovery import study_staffing

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    rows = []
    for path in sorted(parser.parse_args().folder.glob("*.txt.gz")):
        calls = read_calls(path)
        pool = study_staffing(*completions(calls)).pools["agents"]
        true = calls.loc[calls["served"], "q_time"].mean() / 60
        rows.append((path.name.split(".")[0], true, pool.wait_mean, 100 * (pool.wait_mean / true - 1), pool.turnaround))
    table = pd.DataFrame(rows, columns=["month", "true_wait", "recovered_wait", "error_percent", "turnaround"])
    print(table.round(2).to_string(index=False))


if __name__ == "__main__":
    main()
