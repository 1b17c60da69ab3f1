"""What an event costs, and how that scales. Every figure is from this one run; read the ratios.

    python benchmarks/speed.py TWIN [--others TWIN ...] [--log LOG [--rivals PYTHON] [--fit]]

TWIN has a roster and the policy `pf-lstm`. Times are processor time, except where workers are compared.
"""

import argparse
import subprocess
import time
import tracemalloc
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

import flowtwin
from flowtwin.policies.neural.network import Noise
from flowtwin.policies.neural.weights import build_network, load, part
from flowtwin.scenarios import BASELINE
from flowtwin.simulation.demand import Generated
from flowtwin.simulation.replication import Replication
from flowtwin.simulation.simulate import simulate

ALONE = flowtwin.Workers(1)


def run_seconds(twin, scenarios=(), clock=time.process_time, **options):
    """The seconds and the events of a whole `run`."""
    began = clock()
    study = flowtwin.run(
        twin, scenarios, **{"days": 14, "warm_up_days": 0, "replications": 16, "workers": ALONE} | options
    )
    return clock() - began, study.events


def per_event(twin, **options):
    seconds, events = run_seconds(twin, **options)
    return 1e6 * seconds / events


@torch.no_grad()
def eager_step(settings, twin, weights=None, steps=2000):
    """One case, one event at a time, through the torch model alone."""
    encoder = twin.current.encoder
    network = build_network(settings, len(encoder.activities), len(encoder.names))
    if weights:
        load(network, weights)
    core = network.core
    activity = torch.zeros(1, dtype=torch.long)
    features = torch.zeros(1, len(encoder.names))
    belief = core.prior(1)
    began = time.process_time()
    for _ in range(steps):
        noise = Noise(torch.randn(1, core.particles, core.hidden), torch.rand(1, 1))
        belief = core.step(belief, network.embedding(activity, features), noise)
        network.heads(core.summary(belief))
    return 1e6 * (time.process_time() - began) / steps


def ten_times_the_crowd(twin):
    staff = [{"pool": p.name, "change": 9 * int(p.week.max())} for p in twin.roster.pools]
    crowded = twin.conditions(flowtwin.Scenario("crowded", arrivals=[{"factor": 10}], capacity=staff))
    costs = []
    for conditions, days in ((twin.conditions(BASELINE), 20), (crowded, 2)):
        began = time.process_time()
        results = simulate(twin.current, [Replication(conditions, Generated(days, 0, 1), 0, n) for n in range(8)])
        costs.append(sum(len(result.everyone.events) for result in results) / (time.process_time() - began))
    return costs[0] / costs[1]


def peak_bytes(twin, replications):
    tracemalloc.start()
    run_seconds(twin, days=1, replications=replications)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def two_workers(twin):
    run_seconds(twin, days=1, workers=flowtwin.Workers(2))  # The workers start, and load the compiled code.
    seconds = [
        [run_seconds(twin, clock=time.perf_counter, replications=32, workers=flowtwin.Workers(n))[0] for n in (1, 2)]
        for _ in range(3)
    ]
    return np.divide(*np.min(seconds, axis=0))  # The best of three, since a shared machine only ever slows one down.


def ten_times_the_visits(twin, path):
    log = flowtwin.read_log(path, twin.options)
    seconds = []
    for cases in (len(log.cases) // 10, len(log.cases)):
        began = time.process_time()
        flowtwin.fit(log.select(log.cases.index < cases), twin.roster, twin.learner, holdout=0, workers=ALONE)
        seconds.append(time.process_time() - began)
    return seconds[1] / seconds[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("twin")
    parser.add_argument("--others", nargs="*", default=[], help="twins of the same log with other policies")
    parser.add_argument("--log", help="the twin's log")
    parser.add_argument("--fit", action="store_true", help="also time fitting on a tenth of that log and on all")
    parser.add_argument("--rivals", help="the Python that has rivals-requirements.txt, to time ProSiT on that log")
    args = parser.parse_args()
    torch.set_num_threads(1)
    twin = flowtwin.Twin.load(args.twin)
    others = [flowtwin.Twin.load(folder) for folder in args.others]
    for each in (twin, *others):
        run_seconds(each, days=1, replications=1)  # The compiled code loads.
    costs = {f"a whole run, {each.learner.name}": per_event(each) for each in (twin, *others)}
    costs["a lone eager step, 64 units"] = eager_step(replace(twin.learner, hidden=64), twin)
    costs["this twin's eager step"] = eager_step(twin.learner, twin, part(twin.current.policy.arrays(), "network"))
    if args.rivals:
        command = [args.rivals, Path(__file__).with_name("rivals.py"), "speed", args.log]
        costs["ProSiT"] = 1e6 / float(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.split()[-1])
    for name, cost in costs.items():
        print(
            f"{name:32}{cost:8.1f} us an event {1e6 / cost:9,.0f} a second {cost / next(iter(costs.values())):7.2f} x"
        )
    short, long = (run_seconds(twin, days=days, replications=8)[0] for days in (7, 70))
    print(f"ten times the days: {long / short:.1f} x the time")
    print(f"ten times the crowd: {ten_times_the_crowd(twin):.2f} x the cost of an event")
    print(f"four times the replications: {peak_bytes(twin, 64) / peak_bytes(twin, 16):.2f} x the peak memory")
    print(f"two workers: {two_workers(twin):.2f} x the throughput", flush=True)
    if args.fit:
        print(f"ten times the visits: {ten_times_the_visits(twin, args.log):.1f} x the time to fit")


if __name__ == "__main__":
    main()
