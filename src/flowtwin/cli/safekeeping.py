"""Keeps a full disk from costing the user a model that has been trained."""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from flowtwin.errors import InputError
from flowtwin.locking import explained, remove_if_empty

MEBIBYTE = 2**20
RESERVED_MEBIBYTES = 32  # A neural twin takes under one, and a forest under one for each activity.


@contextmanager
def room_reserved(out: Path) -> Iterator[None]:
    """Hold space on the disk of a locked folder until the block ends. Refuse a disk without one mebibyte free."""
    filling = os.urandom(MEBIBYTE)  # A file system that compresses would keep no room for zeros.
    with explained(out):
        reserve = tempfile.TemporaryFile(dir=out, buffering=0)  # noqa: SIM115
    with reserve:
        with explained(out):
            try:
                while reserve.tell() < RESERVED_MEBIBYTES * MEBIBYTE:
                    reserve.write(filling)
            except OSError:
                if reserve.tell() < MEBIBYTE:
                    raise
                reserve.truncate(reserve.tell() // 2)  # The rest is for checkpoints and for other programs.
        yield


@contextmanager
def rescuing(save: Callable[[Path], None], what: str, out: Path) -> Iterator[None]:
    """If the block fails to write a model to `out`, save it in the first other place that takes it, and say where."""
    try:
        with explained(out):
            yield
    except InputError as error:
        folder = _saved_elsewhere(save)
        if folder is None:
            raise InputError(f"{error} No other place could take the {what} either.") from error
        raise InputError(f"{error} The {what} is not lost: it is saved in {folder}. Move it from there.") from error


def _saved_elsewhere(save: Callable[[Path], None]) -> Path | None:
    """The folder is private to the user, since the place may be shared."""
    for place in (tempfile.gettempdir, Path.home, Path.cwd):
        with suppress(OSError, RuntimeError, InputError):
            folder = Path(tempfile.mkdtemp(prefix="flowtwin-rescued-", dir=place()))
            try:
                save(folder)
                return folder
            finally:
                remove_if_empty(folder)
    return None
