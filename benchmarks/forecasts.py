"""Forecast the census from many moments of a log's held-out part, beside three simple baselines.

    python benchmarks/forecasts.py TWIN LOG [--moments 100] [--replications 200]

The forecasts use the model of the first part, and the baselines are fitted to that part too.
"""

import argparse
import time

import numpy as np
import pandas as pd

import flowtwin
from flowtwin.clock import DAY, HOUR, as_times, minute_of_week
from flowtwin.state.occupancy import present_at

AHEAD = (2, 4)


def baselines(log, cut, moments, ahead):
    def census(times):
        return present_at(times, log.arrival, log.departure)

    def hour(times):
        return minute_of_week(log.clock.wall(times)) // HOUR

    past = np.arange(log.arrival[0] + DAY, cut - ahead * HOUR, 10.0)
    usual = np.bincount(hour(past), census(past)) / np.bincount(hour(past))

    def inputs(times):
        return np.column_stack([census(times), usual[hour(times + ahead * HOUR)], np.ones(len(times))])

    weights = np.linalg.lstsq(inputs(past), census(past + ahead * HOUR))[0]
    known = inputs(moments)
    return {"no change": known[:, 0], "hour of the week": known[:, 1], "regression on both": known @ weights}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("twin")
    parser.add_argument("log")
    parser.add_argument("--moments", type=int, default=100)
    parser.add_argument("--replications", type=int, default=200)
    args = parser.parse_args()
    twin = flowtwin.Twin.load(args.twin)
    log = flowtwin.read_log(args.log, twin.options)
    cut = twin.record.held_out_after
    moments = np.linspace(cut + HOUR, log.arrival[-1] - DAY, args.moments).round()
    options = {"hours": max(AHEAD), "replications": args.replications, "workers": flowtwin.Workers(1)}
    began = time.process_time()
    times = as_times(log.clock.wall(moments))
    # Each has its own seed, or the luck of one set of draws would be a bias in all.
    tables = [flowtwin.forecast(twin, log, at=at, seed=seed, **options).table for seed, at in enumerate(times)]
    print(f"{(time.process_time() - began) / len(moments):.1f} processor seconds a forecast")
    rows = {}
    for ahead in AHEAD:
        true = present_at(moments + ahead * HOUR, log.arrival, log.departure)
        found = pd.DataFrame([table.iloc[ahead] for table in tables])
        guesses = {"flowtwin": found["census"].to_numpy(), **baselines(log, cut, moments, ahead)}
        errors = pd.DataFrame({name: np.abs(guess - true) for name, guess in guesses.items()})
        rows[f"{ahead} hours"] = dict(errors.mean()) | {
            "standard error of its lead on the regression": (errors["flowtwin"] - errors["regression on both"]).sem(),
            "in the 80% band": ((found["census_low"] <= true) & (true <= found["census_high"])).mean(),
        }
    print(f"Mean absolute error of the census\n{pd.DataFrame(rows).round(2)}")


if __name__ == "__main__":
    main()
