"""Shares replications out among this process, local workers or a cluster. The results are the same on each."""

import gc
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import joblib
from threadpoolctl import threadpool_limits

from flowtwin.clock import DAY
from flowtwin.errors import InputError
from flowtwin.simulation.cluster import TASKS_PER_THREAD, check_address, connected
from flowtwin.simulation.demand import Replication
from flowtwin.simulation.lockstep import UnderWay, simulate
from flowtwin.simulation.model import Model
from flowtwin.simulation.simulated import Simulated

Kept = TypeVar("Kept")

MOST_LANES = 16
MOST_CASES_AT_ONCE = 200_000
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


def _finished_batches(
    model: Model,
    replications: Sequence[Replication],
    keep: Callable[[Simulated], Kept],
    workers: Workers,
    under_way: UnderWay | None,
) -> Iterator[list[tuple[int, Kept]]]:
    period = replications[0].demand.period
    peak = max(replication.conditions.peak_arrival_factor for replication in replications)
    cases = model.workings.arrivals.per_day * (period.scored_until - period.start) / DAY * peak + 1
    numbered = list(enumerate(replications))
    if workers.scheduler:
        with connected(workers.scheduler) as cluster:
            batches = _batches(numbered, cases, TASKS_PER_THREAD * cluster.threads())
            yield from cluster.results([partial(_run_batch, model, batch, keep) for batch in batches])
        return
    jobs = workers.jobs or max(1, min(joblib.cpu_count(), int(cases * len(numbered) // WORTH_A_WORKER)))
    listener = under_way if jobs == 1 else None
    tasks = [joblib.delayed(_run_batch)(model, batch, keep, listener) for batch in _batches(numbered, cases, jobs)]
    # Arrays are copied and not mapped, since read-only ones would need the kernels compiled a second time.
    pool = joblib.Parallel(min(jobs, len(tasks)), return_as="generator_unordered", batch_size=1, max_nbytes=None)
    yield from pool(tasks)


def _batches(numbered: list[tuple[int, Replication]], cases: float, jobs: int) -> list[list[tuple[int, Replication]]]:
    """As few as memory allows, and a multiple of the workers, so that none stands idle at the end."""
    lanes = max(1, min(MOST_LANES, int(MOST_CASES_AT_ONCE // cases)))
    count = min(jobs * math.ceil(len(numbered) / lanes / jobs), len(numbered))
    return [numbered[first::count] for first in range(count)]


def _run_batch(
    model: Model,
    batch: list[tuple[int, Replication]],
    keep: Callable[[Simulated], Kept],
    under_way: UnderWay | None = None,
) -> list[tuple[int, Kept]]:
    with threadpool_limits(1), _cycles_freed():
        # No name holds the results, so that they are garbage by the end of the block.
        kept = list(map(keep, simulate(model, [replication for _, replication in batch], under_way)))
    return [(position, each) for (position, _), each in zip(batch, kept, strict=True)]


@contextmanager
def _cycles_freed() -> Iterator[None]:
    """A finished SimPy model is a web of cycles, which would pile up. Only the objects made here are searched."""
    with ExitStack() as after:
        if not gc.get_freeze_count():  # Unfreezing would also undo a freeze of the caller's own.
            gc.freeze()
            after.callback(gc.unfreeze)
        yield
        gc.collect()
