"""Test twins of public logs on what they have not seen: the last fifth, the busiest days, and rolling periods.

    python benchmarks/real_logs.py FOLDER [--only NAME ...] [--ask held_out busy_days rolling] [--develop]

FOLDER holds the public logs. With --develop, the last fifth of each is dropped first, so that it decides nothing.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import flowtwin
from flowtwin.clock import DAY
from flowtwin.scenarios import Conditions
from flowtwin.simulation.demand import Replayed
from flowtwin.simulation.replication import Replication
from flowtwin.simulation.simulate import simulate
from flowtwin.twin.held_out_figures import BUSY_MINUS_QUIET, busy_and_quiet_days, chance_variation
from flowtwin.twin.verdict import judged, verdict

LOGS = {
    "generic_ed": (
        "generic_ed/visits.csv.gz",
        flowtwin.LogOptions(
            steps=("arrived", "seen", "departed"),
            ending="departure_status",
            starts=("seen",),
            seen=("seen",),
            left=("DID NOT WAIT",),
            attributes=("triage", "age"),
        ),
    ),
    "rambam": ("rambam_ed/wz2017_dataset_1.csv.gz", flowtwin.LogOptions(steps=("entry_date", "hospitalization_date"))),
    "sepsis": ("sepsis/sepsis.csv.gz", flowtwin.LogOptions(seen=("IV Antibiotics",), attributes=("Age",))),
    "bpic2012w": ("bps_benchmarks/BPIC_2012_W.csv.gz", flowtwin.LogOptions()),
}
DEPARTMENTS = ("generic_ed", "rambam")
ORIGINS = (0.5, 0.6, 0.7, 0.8, 0.9)  # shares of the cases. Each next tenth is held out.
RUNS = 10


def first(log, share):
    return log.select(np.arange(len(log.cases)) < share * len(log.cases))


def held_out(name, log, fit):
    twin = fit(log)
    print(verdict(twin.validation).headline)
    print(twin.validation.detailed_table.round(2).to_string(index=False))
    if name in DEPARTMENTS:
        more = flowtwin.Scenario("20% more", arrivals={"factor": 1.2})
        results = flowtwin.run(twin, more, days=91, replications=16, workers=flowtwin.Workers(1)).results
        print(
            results.query("scenario != 'baseline' and kpi in ['tpia_mean', 'los_mean']").round(1).to_string(index=False)
        )


def busy_days(name, log, fit):
    """Their cases count in the census, and in nothing that the policy or its corrections learn."""
    wall = np.maximum.accumulate(log.clock.wall(log.arrival))
    days = busy_and_quiet_days(wall)
    busy = np.isin(wall // DAY, days[0])
    twin = fit(replace(log, cases=log.cases.assign(intact=log.cases["intact"] & ~busy)), holdout=0)
    demand = Replayed(wall, log.attributes, wall[0], wall[-1] + 1)
    runs = simulate(twin.current, [Replication(Conditions("all"), demand, 0, number) for number in range(RUNS)])
    simulated = np.mean([run.departure - run.arrival for run in runs], axis=0)
    stays = pd.DataFrame({"observed": log.departure - log.arrival, "twin": simulated})[log.whole]
    print(stays.groupby(np.where(busy, "busiest days", "other days")[log.whole]).mean().round(1))
    print(f"Chance in the busiest days' mean stay: {chance_variation(log.select(busy), days)['los_mean']:.1f}")


def rolling(name, log, fit):
    errors = {}
    for origin in ORIGINS:
        validation = fit(first(log, origin + 0.1), holdout=0.1 / (origin + 0.1)).validation
        errors[origin] = judged(validation)[["ape", "repeated_ape"]].mean()
        busy = validation.table.set_index("kpi").loc[BUSY_MINUS_QUIET]
        errors[origin] = pd.concat([errors[origin], busy[["observed", "chance", "simulated"]].add_prefix("busy ")])
    table = pd.DataFrame(errors).T
    print(pd.concat([table, table.mean().to_frame("mean").T]).round(1).to_string())


QUESTIONS = {question.__name__: question for question in (held_out, busy_days, rolling)}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", default=list(LOGS), choices=list(LOGS))
    parser.add_argument("--ask", nargs="+", default=list(QUESTIONS), choices=list(QUESTIONS))
    parser.add_argument("--develop", action="store_true")
    parser.add_argument("--policy", default="lstm")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    def fit(log, **options):
        return flowtwin.fit(log, None, args.policy, seed=args.seed, workers=flowtwin.Workers(1), **options)

    for name in args.only:
        path, options = LOGS[name]
        log = flowtwin.read_log(args.folder / path, options)
        for question in args.ask if name in DEPARTMENTS else {"held_out"} & set(args.ask):
            print(f"\n{name}: {question}", flush=True)
            QUESTIONS[question](name, first(log, 0.8) if args.develop else log, fit)


if __name__ == "__main__":
    main()
