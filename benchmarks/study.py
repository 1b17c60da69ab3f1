"""What a whole study costs, beside bare SimPy and beside another version of flowtwin.

    python benchmarks/study.py TWIN [SCENARIO ...] [--against SRC]

SRC is the `src` folder of another checkout, which must be able to open TWIN. This version and bare SimPy are timed
before and after it, since a shared machine changes speed. Times are processor time, with one worker.
"""

import argparse
import os
import subprocess
import sys
import time

import numpy as np
import simpy

import flowtwin
from flowtwin.scenarios import BASELINE
from flowtwin.simulation.demand import Generated
from flowtwin.simulation.replication import Replication
from flowtwin.simulation.simulate import simulate

# It uses only the public names, so that any version can run it.
TIMED_STUDY = """
import sys, time, flowtwin
folder, days, replications, *scenarios = sys.argv[1:]
twin = flowtwin.Twin.load(folder)
alone = flowtwin.Workers(1)
flowtwin.run(twin, scenarios[:1], days=1, warm_up_days=0, replications=2, workers=alone)  # The compiled code loads.
began = time.process_time()
study = flowtwin.run(twin, scenarios, days=int(days), replications=int(replications), workers=alone)
print(time.process_time() - began, study.events)
"""


def timed_study(args, source=None):
    """The seconds and the events."""
    command = [sys.executable, "-c", TIMED_STUDY, args.twin, str(args.days), str(args.replications), *args.scenarios]
    environment = os.environ | ({"PYTHONPATH": source} if source else {})
    printed = subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE, text=True).stdout
    return np.array(printed.split(), dtype=float)


def bare_simpy(twin):
    """The twin's own simulated steps, replayed through plain SimPy resources with no policy, features or KPIs."""
    (result,) = simulate(twin.current, [Replication(twin.conditions(BASELINE), Generated(364, 0, 0), 0, 0)])
    log = result.log
    env = simpy.Environment(result.log.arrival[0])
    pools = {}
    for pool in twin.roster.pools:
        pools |= dict.fromkeys(pool.activities, simpy.Resource(env, int(pool.week.max())))
    start = log.events["start"].to_numpy()
    steps = list(
        zip(log.events["activity"], (log.done - np.where(np.isnan(start), log.ready, start)).tolist(), strict=True)
    )

    def visit(own):
        for activity, minutes in own:
            if activity in pools:
                with pools[activity].request() as request:
                    yield request
                    yield env.timeout(minutes)
            else:
                yield env.timeout(minutes)

    def admit():
        for arrival, first, last in zip(
            log.arrival.tolist(), log.bounds.tolist(), log.bounds[1:].tolist(), strict=False
        ):
            yield env.timeout(max(arrival - env.now, 0))
            env.process(visit(steps[first:last]))

    env.process(admit())
    began = time.process_time()
    env.run()
    return time.process_time() - began, len(steps)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("twin")
    parser.add_argument("scenarios", nargs="*")
    parser.add_argument("--against")
    parser.add_argument("--days", type=int, default=91)
    parser.add_argument("--replications", type=int, default=16)
    args = parser.parse_args()
    twin = flowtwin.Twin.load(args.twin)
    timings = {"this version": [], "bare SimPy": [], "the other": []}
    for is_first in (True, False):
        timings["this version"].append(timed_study(args))
        if twin.roster:
            timings["bare SimPy"].append(bare_simpy(twin))
        if args.against and is_first:
            timings["the other"].append(timed_study(args, args.against))
    costs = {name: [1e6 * seconds / events for seconds, events in runs] for name, runs in timings.items() if runs}
    for name, each in costs.items():
        seconds, events = np.mean(timings[name], axis=0)
        ratio = np.mean(costs["this version"]) / np.mean(each)
        shown = " and ".join(f"{cost:.1f}" for cost in each)
        print(f"{name:14}{seconds:7.1f} s {events:12,.0f} events {shown:>14} us each; this version: {ratio:.2f} x")


if __name__ == "__main__":
    main()
