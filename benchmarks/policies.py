"""Compare the policies on each department, or run the PF-LSTM paper's ablations on one.

    python benchmarks/policies.py compare FOLDER [--only NAME ...]
    python benchmarks/policies.py ablate FOLDER --only NAME [--cases N]

Both are without a roster, as the paper is, and without the free-running correction of `fit`, which would hide part of
what a policy gets wrong. Each finished training is kept under --out, so a second run resumes.
"""

import argparse
import json
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from departments import KPIS, read_department

from flowtwin import LSTM, PFLSTM
from flowtwin.policies import LEARNERS
from flowtwin.progress import silent
from flowtwin.studies.intervals import crossed_interval, means_along
from flowtwin.studies.trial import HoldoutTest
from flowtwin.twin.learning import assemble

DEFAULT = PFLSTM()
REUSING = ("validator off", "clamped tails")
ABLATIONS = {
    "default": DEFAULT,
    "validator off": replace(DEFAULT, validator_threshold=0),
    "clamped tails": replace(DEFAULT, clamp_tails=True),
    "no particles (lstm)": LSTM(),
    **{f"particles={count}": replace(DEFAULT, particles=count) for count in (1, 5, 10, 30)},
    **{f"mgf_features={count}": replace(DEFAULT, mgf_features=count) for count in (0, 4, 16)},
    **{f"quantiles={count}": replace(DEFAULT, quantiles=count) for count in (10, 50)},
    "48 units, twice the rounds": replace(DEFAULT, hidden=48, rounds=48),
}


def arguments():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("job", choices=["compare", "ablate"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", help="departments")
    parser.add_argument("--cases", type=int, help="use only the first so many")
    parser.add_argument("--trainings", type=int, default=3, help="seeds for each row")
    parser.add_argument("--attributes", default="acuity,age,sex,arrival_mode")
    parser.add_argument("--seen", default="Physician Assessment")
    parser.add_argument("--left", default="Left Without Being Seen")
    parser.add_argument("--out", type=Path, default=Path("results/policies"))
    return parser.parse_args()


def build(trial, name, learner, seed, out):
    """Two of the ablations change only how the default's weights are used."""
    weights = out / f"{'default' if name in REUSING else name}-{seed}.npz"
    if not weights.exists():
        policy = learner.fit(*trial.data.split(), seed, silent, None)
        np.savez(weights, **policy.arrays())
    arrays = dict(np.load(weights))
    if name == "validator off":
        arrays["validator_threshold"] = np.zeros(1)
    return assemble(trial.data, trial.roster, learner.restore(arrays), seed)


def training(trial, name, learner, seed, out):
    path = out / f"{name}-{seed}.json"
    if not path.exists():
        began = time.process_time()
        model = build(trial, name, learner, seed, out)
        entry = trial.entry(name, model, time.process_time() - began)
        found = {measure: values[0].tolist() for measure, values in entry.measures.items()}
        found |= {kpi: entry.validation.runs[kpi].tolist() for kpi in KPIS}
        found |= {"observed": entry.validation.observed.kpis, "fit_s": [entry.fit_seconds]}
        path.write_text(json.dumps(found | {"run_s": [entry.generation_seconds]}))
    return json.loads(path.read_text())


def tables(rows):
    """Signed KPI errors with the spread of the runs, and each measure with the spread of the trainings."""
    observed = next(iter(rows.values()))[0]["observed"]
    rows = {
        name: {key: np.array([each[key] for each in trainings]) for key in trainings[0] if key != "observed"}
        for name, trainings in rows.items()
    }
    first = next(iter(rows.values()))
    errors = {}
    measures = {}
    for name, found in rows.items():
        percent = {kpi: 100 * (found[kpi] / observed[kpi] - 1) for kpi in KPIS}
        errors[name] = {kpi: f"{runs.mean():+.1f} ({runs.std(ddof=1):.1f})" for kpi, runs in percent.items()}
        errors[name] |= {"fit_s": round(found["fit_s"].mean()), "run_s": round(found["run_s"].mean(), 1)}
        measures[name] = {}
        for measure in [key for key in found if key not in (*KPIS, "fit_s", "run_s")]:
            paired = crossed_interval(found[measure] - first[measure])
            by_training = pd.Series(means_along(found[measure], 0))
            clear = "*" if paired.low > 0 or paired.high < 0 else ""
            measures[name][measure] = f"{by_training.mean():.4g}{clear} ({by_training.std():.1g})"
    return "\n".join(pd.DataFrame(table).T.to_string() for table in (errors, measures))


def main():
    args = arguments()
    learners = {name: kind() for name, kind in LEARNERS.items()} if args.job == "compare" else ABLATIONS
    print("* marks a difference from the first row whose paired 95% interval leaves out zero.")
    for folder in (path.parent for path in sorted(args.folder.glob("*/true_answers.csv"))):
        if not args.only or folder.name in args.only:
            log = read_department(folder, args.attributes, args.seen, args.left)
            log = log.select(np.arange(len(log.cases)) < (args.cases or np.inf))
            out = args.out / f"{args.job}-{folder.name}-{len(log.cases)}"
            trial = HoldoutTest.of(log, None, 0.2, 10, 0)
            out.mkdir(parents=True, exist_ok=True)
            seeds = range(args.trainings)
            rows = {name: [training(trial, name, own, seed, out) for seed in seeds] for name, own in learners.items()}
            print(f"\n{folder.name}\n{tables(rows)}", flush=True)


if __name__ == "__main__":
    main()
