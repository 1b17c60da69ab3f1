"""Keeps Python's search for cycles from costing seconds. With torch and numba loaded, each full one is slow."""

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager

NEW_OBJECTS = 200_000  # between two searches


def spare_the_collector() -> None:
    """For flowtwin's own processes, which need not take their libraries apart as they end."""
    gc.set_threshold(NEW_OBJECTS)
    atexit.register(gc.freeze)


@contextmanager
def collector_paused() -> Iterator[None]:
    """A running model frees all that it drops, and searching its plans for cycles would double the time."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        gc.collect(1)
        if enabled:
            gc.enable()
