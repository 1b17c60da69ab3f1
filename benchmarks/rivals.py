"""ProSiT and the field's distance measures. Run it with the Python of the environment of `rivals-requirements.txt`.

    python benchmarks/rivals.py prosit FOLDER --runs N     learns from FOLDER/train.csv, and writes prosit-*.csv
    python benchmarks/rivals.py score FOLDER               scores each simulated log against FOLDER/test.csv
    python benchmarks/rivals.py speed LOG                  ProSiT's events a second on a log of completions

`public_logs.py` makes the folders, and calls the first two.
"""

import argparse
import json
import time
import warnings
from datetime import timedelta
from pathlib import Path

import pandas as pd

MOST_CASES = 7000  # With the 23,411 of BPIC 2017, ProSiT needs more than 23 GB.
COLUMNS = {
    "case": "case:concept:name",
    "activity": "concept:name",
    "resource": "org:resource",
    "start": "start:timestamp",
    "end": "time:timestamp",
}


def read(path):
    frame = pd.read_csv(path, dtype=str, keep_default_na=False)
    return frame.assign(**{name: pd.to_datetime(frame[name], format="ISO8601", utc=True) for name in ("start", "end")})


def discover(frame):
    """As in ProSiT's quick start, but on a net without noise: aligning a log with the full net can take hours."""
    import pm4py
    from prosit import SimulatorEngine, SimulatorParameters
    from prosit.discovery import cf_discovery

    # It fails on a choice so rare that every one of its features is pruned.
    prune = cf_discovery.prune_low_signal_columns
    cf_discovery.prune_low_signal_columns = lambda table: kept if (kept := prune(table)).shape[1] else table
    frame = frame.assign(resource="by " + frame["resource"])  # It fails on a resource with an activity's name.
    log = pm4py.convert_to_event_log(frame.sort_values(["start", "end"])[list(COLUMNS)].rename(columns=COLUMNS))
    parameters = SimulatorParameters(*pm4py.discover_petri_net_inductive(log, noise_threshold=0.2))
    parameters.discover_from_eventlog(log, max_depth_tree=3, verbose=False)
    return SimulatorEngine(parameters)


def prosit(folder, runs):
    test = read(folder / "test.csv")
    train = read(folder / "train.csv")
    latest = train.groupby("case")["start"].min().nlargest(MOST_CASES).index
    engine = discover(train[train["case"].isin(latest)])
    for run in range(runs):
        simulated = engine.apply(test["case"].nunique(), test["start"].min().to_pydatetime())
        simulated = simulated.rename(columns={long: short for short, long in COLUMNS.items()})
        simulated[list(COLUMNS)].to_csv(folder / f"prosit-{run}.csv", index=False)


def score(folder):
    from log_distance_measures.config import EventLogIDs
    from log_distance_measures.cycle_time_distribution import cycle_time_distribution_distance
    from log_distance_measures.n_gram_distribution import n_gram_distribution_distance

    ids = EventLogIDs("case", "activity", "start", "end", "resource")
    test = read(folder / "test.csv")
    window = test["end"].max() - test["start"].min()
    for path in folder.glob("*-*.csv"):
        if not path.with_suffix(".json").exists():
            simulated = read(path)
            # The split keeps only the test cases that end within its window. This does the same to the simulated ones.
            ended = simulated.groupby("case")["end"].transform("max") <= simulated["start"].min() + window
            found = {"n_gram": n_gram_distribution_distance(test, ids, simulated, ids, n=3)}
            for name, log in (("cycle_time", simulated), ("cycle_time_cut_alike", simulated[ended])):
                found[name] = cycle_time_distribution_distance(test, ids, log, ids, timedelta(hours=1))
            path.with_suffix(".json").write_text(json.dumps(found))


def speed(path, cases=3000):
    """Each step starts at the previous completion, and is done by a resource that is named after it."""
    frame = pd.read_csv(path, dtype=str).rename(columns={"case_id": "case"})
    frame = frame[frame["case"].isin(frame["case"].unique()[:cases])]
    frame = frame.assign(end=pd.to_datetime(frame["timestamp"], utc=True), resource=frame["activity"])
    engine = discover(frame.assign(start=frame.groupby("case")["end"].shift().fillna(frame["end"])))
    began = time.process_time()
    events = len(engine.apply(cases, frame["end"].min().to_pydatetime()))
    print(events / (time.process_time() - began))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("job", choices=["prosit", "score", "speed"])
    parser.add_argument("path", type=Path)
    parser.add_argument("--runs", type=int, default=10)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    if args.job == "prosit":
        prosit(args.path, args.runs)
    else:
        {"score": score, "speed": speed}[args.job](args.path)


if __name__ == "__main__":
    main()
