"""Simulate public business logs with flowtwin and with ProSiT, on AgentSimulator's split, and score both.

    python -m venv .rivals && .rivals/bin/pip install -r benchmarks/rivals-requirements.txt
    python benchmarks/public_logs.py FOLDER --rivals .rivals/bin/python

What is finished is kept under --out, so a second run resumes.
"""

import argparse
import json
import math
import subprocess
from pathlib import Path

import pandas as pd

import flowtwin

NAMES = ("case", "activity", "resource", "start", "end")
BPIC = ("case_id", "activity", "resource", "start_time", "end_time")
LOGS = {
    "Production": ("caseid", "task", "user", "start_timestamp", "end_timestamp"),
    "ConsultaDataMining": ("case:concept:name", "concept:name", "org:resource", "start_timestamp", "time:timestamp"),
    "BPIC_2012_W": BPIC,
    "BPIC_2017_W": BPIC,
}
OPTIONS = flowtwin.LogOptions(case="case", activity="activity", start="start", time="end")
RIVALS = Path(__file__).with_name("rivals.py")


def split(path, columns, out):
    """The first 80% of rows by end time are for training. A case with rows on both sides is in neither."""
    rows = pd.read_csv(path, dtype=str, usecols=columns).rename(columns=dict(zip(columns, NAMES, strict=True)))
    rows = rows.assign(
        **{name: pd.to_datetime(rows[name], format="mixed", utc=True).dt.tz_localize(None) for name in NAMES[3:]}
    )
    rows = rows.fillna({"resource": "unknown"}).sort_values("end", kind="stable")
    train = rows[: round(0.8 * len(rows))]
    test = rows[round(0.8 * len(rows)) :]
    train[~train["case"].isin(test["case"])].to_csv(out / "train.csv", index=False)
    test[~test["case"].isin(train["case"])].to_csv(out / "test.csv", index=False)


def simulate(out, runs, workers):
    """As many cases as the test part has, which is all that either simulator is told of it."""
    cases = pd.read_csv(out / "test.csv")["case"].nunique()
    twin = flowtwin.fit(flowtwin.read_log(out / "train.csv", OPTIONS), holdout=0, workers=workers)
    days = math.ceil(1.5 * cases / twin.current.arrivals.per_day) + 7
    flowtwin.run(twin, days=days, replications=runs, save_logs=out / "logs", log_format="parquet", workers=workers)
    for run, path in enumerate(sorted((out / "logs").iterdir())):
        log = flowtwin.read_log(path)
        log = log.select(log.cases.index < cases)
        times = {
            name: pd.to_datetime(minutes, unit="m").round("ms")
            for name, minutes in (("start", log.ready), ("end", log.done))
        }
        frame = pd.DataFrame({"case": log.case, "activity": log.events["activity"], "resource": "twin", **times})
        frame.to_csv(out / f"flowtwin-{run}.csv", index=False)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rivals", required=True, help="the Python that has rivals-requirements.txt")
    parser.add_argument("--only", nargs="+", default=list(LOGS), choices=list(LOGS))
    parser.add_argument("--runs", type=int, default=10)
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--out", type=Path, default=Path("results/public_logs"))
    args = parser.parse_args()
    for name in args.only:
        (out := args.out / name).mkdir(parents=True, exist_ok=True)
        split(args.folder / f"{name}.csv.gz", LOGS[name], out)
        if not (out / f"flowtwin-{args.runs - 1}.csv").exists():
            simulate(out, args.runs, flowtwin.Workers(args.jobs))
        if not (out / f"prosit-{args.runs - 1}.csv").exists():
            subprocess.run([args.rivals, RIVALS, "prosit", out, "--runs", str(args.runs)], check=True)
        subprocess.run([args.rivals, RIVALS, "score", out], check=True)
        scores = pd.DataFrame(
            {"log": path.stem.split("-")[0], **json.loads(path.read_text())} for path in out.glob("*.json")
        )
        print(f"\n{name}\n{scores.groupby('log').agg(['mean', 'std']).round(3)}", flush=True)


if __name__ == "__main__":
    main()
