"""Score twins against departments whose true answers are known.

    python benchmarks/departments.py FOLDER [--no-roster | --without POOL] [--only NAME ...]

Each subfolder of FOLDER that has a `true_answers.csv` is a department, with `log.csv.gz`, `roster.csv`,
`true_holdout.csv` and `scenarios/*.toml`. `generate.py` writes such a folder. A log with a `disposition` column has a
row per visit, and any other a row per completion.
Twins and replications are kept under --out, so a second run resumes.
"""

import argparse
import json
import resource
import time
from pathlib import Path

import numpy as np
import pandas as pd

import flowtwin

ATTRIBUTES = "acuity,age,sex,arrival_mode"
SEEN = "Physician Assessment"
LEFT = "Left Without Being Seen"
VISIT_STEPS = ("arrived", "triaged", "roomed", "seen", "decided", "departed")
VISIT_ENDING, VISIT_SEEN, VISIT_LEFT = "disposition", "seen", "LWBS"
KPIS = ["tpia_mean", "tpia_p90", "los_mean", "los_p90"]
EFFECT_KPIS = ["tpia_mean", "los_mean"]
MONTH = 365 / 12 * 24 * 60  # minutes
SMALL_CHANGE, CLEAR_CHANGE = 5.0, 2.0  # minutes


def arguments():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", help="departments")
    parser.add_argument("--scenarios", nargs="+", default=["*"], help="patterns of file names")
    less = parser.add_mutually_exclusive_group()
    less.add_argument("--no-roster", action="store_true", help="then capacity scenarios are left out")
    less.add_argument("--without", metavar="POOL", help="leave it out of the roster, and the scenarios that name it")
    parser.add_argument("--policy", default="lstm")
    parser.add_argument("--attributes", default=ATTRIBUTES, help="used where the log has them")
    parser.add_argument("--seen", default=SEEN, help="in a log of completions")
    parser.add_argument("--left", default=LEFT, help="used where a log of completions has it")
    parser.add_argument("--runs", type=int, default=30, help="of validation; with 0, the fit's own is scored")
    parser.add_argument("--days", type=int, default=91)
    parser.add_argument("--replications", type=int, default=16)
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--out", type=Path, default=Path("results/departments"))
    return parser.parse_args()


def read_department(folder, attributes, seen, left):
    path = folder / "log.csv.gz"
    header = pd.read_csv(path, nrows=0).columns
    present = tuple(name for name in attributes.split(",") if name in header)
    if VISIT_ENDING not in header:
        leaving = (left,) if left in flowtwin.read_log(path).activities else ()
        return flowtwin.read_log(path, flowtwin.LogOptions(attributes=present, seen=(seen,), left=leaving))
    endings = set(pd.read_csv(path, usecols=[VISIT_ENDING])[VISIT_ENDING])
    options = flowtwin.LogOptions(
        steps=tuple(step for step in VISIT_STEPS if step in header),
        ending=VISIT_ENDING,
        starts=(VISIT_SEEN,),
        seen=(VISIT_SEEN,),
        left=(VISIT_LEFT,) if VISIT_LEFT in endings else (),
        attributes=present,
    )
    return flowtwin.read_log(path, options)


def given_roster(folder, args):
    if args.no_roster:
        return None
    path = folder / "roster.csv"
    if not args.without:
        return path
    rows = pd.read_csv(path, dtype=str, keep_default_na=False)
    if args.without not in set(rows["pool"]):
        raise SystemExit(f'{path} has no pool "{args.without}". Choose the departments that have it with --only.')
    return rows[rows["pool"] != args.without].reset_index(drop=True)


def can_be_asked(scenario, args):
    """Whether the roster that the twin is given has every pool that the scenario changes."""
    return not any(args.no_roster or change.pool == args.without for change in scenario.capacity)


def fitted_twin(folder, out, args, workers):
    """The twin, and its cost and validation errors, which are measured once."""
    if not (out / "fit.json").exists():
        began = time.process_time()
        log = read_department(folder, args.attributes, args.seen, args.left)
        twin = flowtwin.fit(log, given_roster(folder, args), args.policy, workers=workers)
        cost = {"fit_cpu_minutes": (time.process_time() - began) / 60}
        cost["peak_gb"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        cost["months"] = round((log.arrival[-1] - log.arrival[0]) / MONTH)
        twin.save(out / "twin")
        validation = flowtwin.validate(twin, log, runs=args.runs, workers=workers) if args.runs else twin.validation
        simulated = validation.simulated.kpis
        expected = pd.read_csv(folder / "true_holdout.csv", index_col="kpi")["expected"]
        errors = {kpi: 100 * (simulated[kpi] / expected[kpi] - 1) for kpi in KPIS}
        (out / "fit.json").write_text(json.dumps(cost | errors))
    return flowtwin.Twin.load(out / "twin"), json.loads((out / "fit.json").read_text())


def effects(simulated, truth):
    """Each scenario's simulated change beside the true one, with its error and half-width over the larger of that
    and 5 minutes. It is covered within the interval's reach and twice the truth's standard error, added as squares."""
    table = simulated.merge(truth, on=["scenario", "kpi"], suffixes=("", "_true"))
    table = table[table["kpi"].isin(EFFECT_KPIS) & (table["scenario"] != "baseline")]
    miss = (table["change"] - table["change_true"]).abs()
    scale = table["change_true"].abs().clip(lower=SMALL_CHANGE)
    wrong = (np.sign(table["change"]) != np.sign(table["change_true"])) & (table["change_true"].abs() > CLEAR_CHANGE)
    reach = np.where(
        table["change_true"] > table["change"],
        table["change_high"] - table["change"],
        table["change"] - table["change_low"],
    )
    return table[["scenario", "kpi", "change", "change_true"]].assign(
        error_percent=100 * miss / scale,
        width_percent=100 * (table["change_high"] - table["change_low"]) / 2 / scale,
        covered=miss <= np.hypot(reach, 2 * table["change_se"]),
        wrong_sign=wrong,
    )


def score_department(folder, args):
    lacking = f"-without-{args.without.replace(' ', '-')}" if args.without else "-no-roster" * args.no_roster
    out = args.out / f"{folder.name}-{args.policy}{lacking}"
    workers = flowtwin.Workers(args.jobs)
    twin, figures = fitted_twin(folder, out, args, workers)
    paths = sorted({path for pattern in args.scenarios for path in folder.glob(f"scenarios/{pattern}.toml")})
    scenarios = [s for s in map(flowtwin.read_scenario, paths) if can_be_asked(s, args)]
    if not scenarios:
        return figures
    options = {"days": args.days, "warm_up_days": 0, "replications": args.replications, "workers": workers}
    study = flowtwin.run(twin, scenarios, checkpoint=out / "replications", **options)
    table = effects(study.results, pd.read_csv(folder / "true_answers.csv"))
    table.to_csv(out / "effects.csv", index=False)
    overloaded = ", ".join(result.scenario.name for result in study.scenarios if result.overloaded)
    print(f"{folder.name} (overloaded: {overloaded or 'none'})\n{table.round(1).to_string(index=False)}\n", flush=True)
    return figures | {
        "effect_error": table["error_percent"].mean(),
        "coverage": 100 * table["covered"].mean(),
        "width": table["width_percent"].mean(),
        "wrong_signs": table["wrong_sign"].sum(),
    }


def main():
    args = arguments()
    folders = [path.parent for path in sorted(args.folder.glob("*/true_answers.csv"))]
    scores = {f.name: score_department(f, args) for f in folders if not args.only or f.name in args.only}
    print("Validation errors against `expected` and the effect error, in percent. Peak memory is the process's so far.")
    table = pd.DataFrame(scores).T
    print(table.round(1).to_string())
    if "coverage" in table:
        means = table.groupby("months")[["effect_error", "coverage", "width"]].mean()
        means.loc["all"] = table[means.columns].mean()
        print(f"\nBy the length of the log\n{means.round(1).to_string()}")


if __name__ == "__main__":
    main()
