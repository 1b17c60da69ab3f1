"""Runs tasks on a dask cluster, and stops with a message if the cluster cannot run them, or would run other code."""

import hashlib
import importlib.metadata
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, wait
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

from flowtwin.errors import InputError

Result = TypeVar("Result")

CONNECT_SECONDS = 10
WORKER_SECONDS = 15  # without any worker: long enough for a nanny to restart one
POLL_SECONDS = 0.25
TASKS_PER_THREAD = 2  # one at work, and one on its way


def _source_digest() -> str:
    """Whatever the line endings. Two builds between releases have one version, and may differ in their results."""
    files = Path(__file__).parents[1].rglob("*.py")
    sources = sorted(file.read_bytes().replace(b"\r\n", b"\n") for file in files)
    return hashlib.sha256(b"".join(sources)).hexdigest()[:8]


# Taken at import, so that a worker that was not restarted after an upgrade still tells of its old code.
SOURCE_DIGEST = _source_digest()


def edition() -> str:
    return f"flowtwin {importlib.metadata.version('flowtwin')} (build {SOURCE_DIGEST})"


class Cluster:
    """A connection to the scheduler at `address`."""

    def __init__(self, address: str, client: Any) -> None:
        self.address = address
        self.client = client

    def threads(self) -> int:
        """How many tasks it can run at once. If it has no workers, they are given a while to come."""
        deadline = time.monotonic() + WORKER_SECONDS
        while not (threads := self._threads_now()):
            if time.monotonic() > deadline:
                raise self._fault(f"has had no workers for {WORKER_SECONDS:g} s. Start some with `dask worker`.")
            time.sleep(POLL_SECONDS)
        return threads

    def results(self, tasks: Sequence[Callable[[], Result]]) -> Iterator[Result]:
        """As they finish. Each task carries all that it needs: data scattered to a worker would be lost with it."""
        import cloudpickle

        executor = self.client.get_executor(pure=False)
        due = list(reversed(tasks))
        running: set[Future[Any]] = set()
        while due or running:
            most = TASKS_PER_THREAD * self.threads()
            while due and len(running) < most:
                running.add(executor.submit(_checked_task(edition(), cloudpickle.dumps(due.pop()))))
            finished, running = wait(running, POLL_SECONDS, FIRST_COMPLETED)
            yield from map(self._result, finished)

    def _threads_now(self) -> int:
        if self.client.status != "running":
            raise self._lost()
        try:
            return sum(self.client.sync(self.client.nthreads, callback_timeout=3 * CONNECT_SECONDS).values())
        except (OSError, RuntimeError, AttributeError, CancelledError) as error:
            raise self._lost() from error

    def _result(self, task: Future[Any]) -> Any:
        from distributed import KilledWorker

        try:
            theirs, result = task.result()
        except KilledWorker as error:
            cause = "loses every worker that takes this work. Give them more memory, and this machine's Python."
            raise self._fault(cause) from error
        except (CancelledError, ConnectionError) as error:
            raise self._lost() from error
        if theirs != edition():
            raise self._fault(
                f"has a worker with {theirs}, but this is {edition()}. Install the same on every worker, and "
                "restart them."
            )
        return result

    def _lost(self) -> InputError:
        return self._fault("has stopped answering. Start it again.")

    def _fault(self, cause: str) -> InputError:
        return InputError(f'--scheduler: the cluster at "{self.address}" {cause}')


@contextmanager
def connected(address: str) -> Iterator[Cluster]:
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError("--scheduler needs dask.distributed. Install flowtwin with its `cluster` extra.") from error
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except Exception as error:  # Dask raises errors of many kinds, by the protocol and by what answers.
        cause = " ".join(str(error).split())[:200] or type(error).__name__
        raise InputError(
            f'--scheduler: no dask scheduler answers at "{address}" ({cause}). Check the address, and that it runs.'
        ) from error
    try:
        yield Cluster(address, client)
    finally:
        with suppress(OSError):  # A scheduler that is gone cannot say goodbye.
            client.close()


def check_address(address: str) -> None:
    with suppress(ValueError):
        parts = urlsplit(address if "://" in address else f"tcp://{address}")
        if parts.scheme == "inproc" or (parts.hostname and parts.port):
            return
    raise InputError(f'--scheduler is "{address}". Write the address with its host and port, like "tcp://HOST:8786".')


def _checked_task(ours: str, pickled_task: bytes) -> Callable[[], tuple[str, Any]]:
    """A task that runs only on our edition, whenever its worker joined. It returns the worker's, and the result.

    It travels by value and uses no name of this module, so a scheduler or worker without flowtwin can unpack it.
    """

    def simulate():  # type: ignore[no-untyped-def]
        import pickle
        from importlib import import_module, metadata

        try:
            version = metadata.version("flowtwin")
        except metadata.PackageNotFoundError:
            return "no flowtwin", None
        try:
            theirs = import_module("flowtwin.simulation.cluster").edition()
        except ImportError as error:
            return f"another or an incomplete flowtwin {version} ({error})", None
        return theirs, pickle.loads(pickled_task)() if theirs == ours else None

    return simulate
