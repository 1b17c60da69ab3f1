"""Shares replications out among this process, local workers or a cluster. The results are the same on each."""

import gc
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import TypeVar

import joblib
from threadpoolctl import threadpool_limits

from flowtwin.clock import DAY
from flowtwin.collector import collector_paused, spare_the_collector
from flowtwin.errors import InputError
from flowtwin.simulation.cluster import TASKS_PER_THREAD, check_address, connected
from flowtwin.simulation.department_run import UnderWay
from flowtwin.simulation.model import Model
from flowtwin.simulation.replication import Replication
from flowtwin.simulation.simulate import simulate
from flowtwin.simulation.simulated import Simulated

Kept = TypeVar("Kept")
Numbered = list[tuple[int, Replication]]

MOST_LANES = 16
MOST_CASES_AT_ONCE = 200_000
MOST_SCENARIOS_AT_ONCE = 32  # An interruption loses a batch, and its saved logs wait in memory.
CASES_IN_A_BATCH = 100_000  # a few seconds of work
WORTH_A_WORKER = 40_000  # cases: fewer are done before a new process has started


@dataclass(frozen=True)
class Workers:
    """`jobs` local processes (by default, one for each core), or the dask cluster at `scheduler`."""

    jobs: int | None = None
    scheduler: str | None = None

    def __post_init__(self) -> None:
        if self.jobs is not None and self.jobs < 1:
            raise InputError(f"--jobs is {self.jobs}, but it must be 1 or more. Leave it out to use every core.")
        if self.scheduler is not None:
            check_address(self.scheduler)


def execute(
    model: Model,
    replications: Sequence[Replication],
    keep: Callable[[Simulated], Kept],
    workers: Workers,
    under_way: UnderWay | None = None,
) -> Iterator[tuple[int, Kept]]:
    """Yield the position of each replication and what `keep` makes of its result, as they finish.

    `under_way` hears how many replications' worth of work is done beyond those yielded: within a batch too, if it runs
    in this process.
    """
    for finished in _finished_batches(model, replications, keep, workers, under_way) if replications else ():
        if under_way:
            under_way(len(finished))
        yield from finished


@contextmanager
def alongside(task: Callable[[], Kept], workers: Workers) -> Iterator[Callable[[], Kept]]:
    """Begin a task of some seconds on another core, if there is one. Yields the function that waits for its result.

    Its worker is one of those that `execute` uses afterwards. They cannot change in number meanwhile, so within the
    block, simulate in this process.
    """
    jobs = workers.jobs or joblib.cpu_count()
    if jobs == 1:
        yield partial(_on_one_thread, task)
        return
    # A copy, since another thread sends it while this one goes on with the same objects.
    with closing(_pool(2)([joblib.delayed(_on_one_thread)(deepcopy(task))])) as results:
        yield lambda: [*results][0]  # noqa: RUF015 (joblib ends its workers unless it is asked for all.)


def _on_one_thread(task: Callable[[], Kept]) -> Kept:
    """More threads would round differently."""
    with threadpool_limits(1):
        return task()


def _finished_batches(
    model: Model,
    replications: Sequence[Replication],
    keep: Callable[[Simulated], Kept],
    workers: Workers,
    under_way: UnderWay | None,
) -> Iterator[list[tuple[int, Kept]]]:
    period = replications[0].demand.period
    peak = max(replication.conditions.peak_arrival_factor for replication in replications)
    cases = model.arrivals.per_day * (period.scored_until - period.start) / DAY * peak + 1
    numbered = list(enumerate(replications))
    batches = partial(_sharing_plans if model.staffing else _side_by_side, numbered, cases)
    if workers.scheduler:
        with connected(workers.scheduler) as cluster:
            tasks = batches(TASKS_PER_THREAD * cluster.threads())
            yield from cluster.results([partial(_run_batch, model, batch, keep) for batch in tasks])
        return
    worthwhile = max(1, int(cases * len(numbered) // WORTH_A_WORKER))
    jobs = workers.jobs or min(joblib.cpu_count(), worthwhile)
    listener = under_way if jobs == 1 else None
    calls = [joblib.delayed(_run_batch)(model, batch, keep, listener) for batch in batches(jobs)]
    yield from _pool(min(jobs, len(calls)))(calls)


def _pool(jobs: int) -> joblib.Parallel:
    # Arrays are copied and not mapped, since read-only ones would need the kernels compiled a second time.
    return joblib.Parallel(
        jobs, return_as="generator_unordered", batch_size=1, max_nbytes=None, initializer=spare_the_collector
    )


def _side_by_side(numbered: Numbered, cases: float, jobs: int) -> list[Numbered]:
    """As few batches as memory allows, and a multiple of the workers, so that none stands idle at the end."""
    lanes = max(1, min(MOST_LANES, int(MOST_CASES_AT_ONCE // cases)))
    count = min(jobs * math.ceil(len(numbered) / lanes / jobs), len(numbered))
    return [numbered[first::count] for first in range(count)]


def _sharing_plans(numbered: Numbered, cases: float, jobs: int) -> list[Numbered]:
    """The scenarios of one replication stay together, unless they are very many or a worker would stand idle."""
    ordered = sorted(numbered, key=lambda each: each[1].plans_key)
    groups = [list(group) for _, group in groupby(ordered, key=lambda each: each[1].plans_key)]
    scenarios = max(map(len, groups))
    pieces = math.ceil(max(jobs / len(groups), scenarios / MOST_SCENARIOS_AT_ONCE))
    groups = [group[first::pieces] for group in groups for first in range(min(pieces, len(group)))]
    # Short replications go several to a batch, which is worth sending.
    count = min(jobs * math.ceil(cases * len(numbered) / CASES_IN_A_BATCH / jobs), len(groups))
    return [[each for group in groups[first::count] for each in group] for first in range(count)]


def _run_batch(
    model: Model, batch: Numbered, keep: Callable[[Simulated], Kept], under_way: UnderWay | None = None
) -> list[tuple[int, Kept]]:
    kept = []
    with threadpool_limits(1), collector_paused():
        results = simulate(model, [replication for _, replication in batch], under_way)
        for (position, _), result in zip(batch, results, strict=True):
            kept.append((position, keep(result)))
            gc.collect(0)  # A finished SimPy model is a web of cycles. Only what is new is searched for them.
    return kept
