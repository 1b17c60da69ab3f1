"""Score the levers and the limit that `explain` finds, against generated departments.

    python benchmarks/levers.py FOLDER [--only NAME ...]

FOLDER is from `generate.py`. Twins are shared with `departments.py` under --out, and each department's answers are
kept there too, so a second run resumes.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from departments import ATTRIBUTES, CLEAR_CHANGE, LEFT, SEEN, effects, read_department
from generated import department as d
from generated import truth
from generated.beds import realistic_bed_department
from generated.scenarios import BASELINE, Scenario

import flowtwin

EXTRA = {d.NURSES: "extra_nurses", d.PHYSICIANS: "extra_physicians", d.SCANNERS: "extra_scanners", d.BEDS: "extra_beds"}
ENOUGH = {d.NURSES: 4, d.PHYSICIANS: 10, d.SCANNERS: 4, d.BEDS: 30}  # added servers, after which next to nobody waits
TRUE_REPLICATIONS = 24
CLOSE = 20  # percent


def arguments():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", help="departments")
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--out", type=Path, default=Path("results/departments"))
    return parser.parse_args()


def true_changes(name, pools):
    kind, number = name.split("_")
    department = (realistic_bed_department if kind == "bed" else truth.realistic_department)(int(number))
    scenarios = [BASELINE]
    for pool in map(d.POOL_NAMES.index, pools):
        scenarios.append(Scenario(f"pool:{d.POOL_NAMES[pool]}", **{EXTRA[pool]: 1}))
        scenarios.append(Scenario(f"unlimited:{d.POOL_NAMES[pool]}", **{EXTRA[pool]: ENOUGH[pool]}))
    results = {scenario.name: [] for scenario in scenarios}
    for index in range(TRUE_REPLICATIONS):
        replication = truth.draw_study(department, index)
        for scenario in scenarios:
            run = replication.run(scenario)
            treated = run.coming[~np.isnan(run.seen[run.coming])]
            stay = (run.departure - run.patients.arrival)[treated].mean()
            results[scenario.name].append(truth.kpis(run) | {"treated_los_mean": stay})
    return truth.paired_answers(results).reset_index()


def scored(folder, args):
    out = args.out / f"{folder.name}-lstm"
    workers = flowtwin.Workers(args.jobs)
    if not (out / "twin").exists():
        log = read_department(folder, ATTRIBUTES, SEEN, LEFT)
        flowtwin.fit(log, folder / "roster.csv", workers=workers).save(out / "twin")
    if not (path := out / "levers.csv").exists():
        explanation = flowtwin.explain(flowtwin.Twin.load(out / "twin"), workers=workers)
        true = true_changes(folder.name, pd.read_csv(folder / "roster.csv")["pool"].unique())
        unlimited = true[true["scenario"].str.startswith("unlimited:") & (true["kpi"] == "treated_los_mean")]
        limit = unlimited.loc[unlimited["change"].idxmin(), "scenario"].removeprefix("unlimited:")
        table = effects(explanation.levers.rename(columns={"lever": "scenario"}), true)
        table.assign(limit=explanation.limit_at(), true_limit=limit).to_csv(path, index=False)
    return pd.read_csv(path).assign(department=folder.name)


def main():
    args = arguments()
    folders = [path.parent for path in sorted(args.folder.glob("*/department.json"))]
    table = pd.concat(scored(folder, args) for folder in folders if not args.only or folder.name in args.only)
    limits = table.groupby("department")[["limit", "true_limit"]].first()
    print(f"{limits.to_string()}\nThe true limit is named in {(limits['limit'] == limits['true_limit']).sum()}.\n")
    table["minutes_off"] = (table["change"] - table["change_true"]).abs()
    table["percent_off"] = 100 * table["minutes_off"] / table["change_true"].abs()
    table["close"] = table["percent_off"] <= CLOSE
    table["size"] = np.where(table["change_true"].abs() > CLEAR_CHANGE, f"over {CLEAR_CHANGE:g} minutes", "smaller")
    scores = {
        "effects": ("close", "size"),
        "close": ("close", "sum"),
        "median_percent_off": ("percent_off", "median"),
        "mean_minutes_off": ("minutes_off", "mean"),
        "covered": ("covered", "sum"),
    }
    for keys in (["size", "scenario"], ["size"]):
        print(table.groupby(keys).agg(**scores).round(2).to_string(), end="\n\n")


if __name__ == "__main__":
    main()
