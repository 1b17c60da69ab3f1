"""Runs replications in this process: on plans that are drawn in bulk with a roster, and live without one."""

from collections.abc import Iterator, Sequence
from itertools import count, groupby

from simpy.events import ProcessGenerator

from flowtwin.clock import DAY
from flowtwin.simulation.department_run import DepartmentRun, UnderWay
from flowtwin.simulation.lockstep import run_together
from flowtwin.simulation.model import Model
from flowtwin.simulation.planning import Planner
from flowtwin.simulation.replication import Replication
from flowtwin.simulation.simulated import Simulated, collect


def simulate(
    model: Model, replications: Sequence[Replication], under_way: UnderWay | None = None
) -> Iterator[Simulated]:
    """The result of each replication, which is the same whatever the others are. They share one period.

    Neighbours that share their chance and their variant share their plans.
    """
    if model.staffing:
        return _in_turn(model, replications, under_way)
    return map(collect, run_together(model, replications, under_way))


def _in_turn(model: Model, replications: Sequence[Replication], under_way: UnderWay | None) -> Iterator[Simulated]:
    finished = count()
    for _, group in groupby(replications, key=lambda replication: replication.plans_key):
        scenarios = list(group)
        planner = Planner(scenarios[0].varied(model), scenarios[0], shared=len(scenarios) > 1)
        for replication in scenarios:
            yield collect(_run(planner, replication, next(finished), under_way))


def _run(planner: Planner, replication: Replication, finished: int, under_way: UnderWay | None) -> DepartmentRun:
    patients = replication.patients(planner.model)
    run = DepartmentRun(planner.model, replication, patients, planner.plans(patients))
    if under_way:
        run.env.process(_report(run, finished, under_way))
    step = run.env.step
    while not run.over:
        step()
    return run


def _report(run: DepartmentRun, finished: int, under_way: UnderWay) -> ProcessGenerator:
    while True:
        yield run.env.timeout(DAY)
        under_way(finished + run.progress)
