import importlib.metadata
import socket
import threading
from contextlib import closing
from functools import partial

import pytest
from distributed import LocalCluster

from flowtwin.errors import InputError
from flowtwin.simulation import cluster
from flowtwin.simulation.execution import Workers

TASKS = [partial(abs, -number) for number in range(5)]


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(cluster, "WORKER_SECONDS", 0.2)
    monkeypatch.setattr(cluster, "POLL_SECONDS", 0.02)


@pytest.fixture
def local():
    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None}
    with LocalCluster(n_workers=1, threads_per_worker=1, processes=False, **options) as started:
        yield started


@pytest.mark.parametrize("address", ["", " ", "tcp://", "127.0.0.1", "tcp://127.0.0.1:port", "127.0.0.1:99999", "[::1"])
def test_a_malformed_address_is_refused_at_once(address):
    with pytest.raises(InputError, match="host and port"):
        Workers(scheduler=address)


@pytest.mark.parametrize("scheme", ["tcp", "tls", "pigeon"])
def test_a_cluster_that_cannot_be_reached_gets_one_message(scheme, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.2)
    with closing(socket.create_server(("127.0.0.1", 0))) as server:
        address = f"{scheme}://127.0.0.1:{server.getsockname()[1]}"
    with pytest.raises(InputError, match="no dask scheduler answers"), cluster.connected(address):
        pass


def test_every_task_is_done_once(local):
    with cluster.connected(local.scheduler_address) as connection:
        assert sorted(connection.results(TASKS)) == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("done_before", [0, 1])
def test_a_cluster_whose_workers_are_gone_does_not_hang(local, done_before):
    with cluster.connected(local.scheduler_address) as connection:
        results = connection.results(TASKS)
        for _ in range(done_before):
            next(results)
        local.sync(local.workers[0].close)
        with pytest.raises(InputError, match="no workers"):
            list(results)


def missing():
    raise importlib.metadata.PackageNotFoundError


@pytest.mark.parametrize(("theirs", "named"), [(lambda: "0.0.1", "with flowtwin 0.0.1"), (missing, "with no flowtwin")])
def test_a_worker_with_another_flowtwin_or_none_is_noticed(local, monkeypatch, theirs, named):
    real = importlib.metadata.version
    asker = threading.current_thread()

    def version(package):
        return theirs() if package == "flowtwin" and threading.current_thread() is not asker else real(package)

    monkeypatch.setattr(importlib.metadata, "version", version)
    with cluster.connected(local.scheduler_address) as connection, pytest.raises(InputError, match=named):
        list(connection.results(TASKS))
