"""One command at a time in an output folder, and one message when the folder cannot be written to."""

import errno
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from flowtwin.errors import InputError

LOCK = ".flowtwin.lock"
STAGING_PREFIX = ".flowtwin-"
STAGING_PATTERN = STAGING_PREFIX + "[a-z0-9_]" * 8  # as `tempfile` names it
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other processes and threads from writing to a folder, and clear away what a killed one left in it.

    The holder may lock it again. The folder is made if need be, and is removed again if nothing is put into it.
    """
    check_writable(folder)
    with ExitStack() as cleanup:
        for created in reversed([place for place in (folder, *folder.parents) if not os.path.lexists(place)]):
            cleanup.callback(remove_if_empty, created)
        with explained(folder):
            folder.mkdir(parents=True, exist_ok=True)
            cleanup.enter_context(_held(folder))
        try:
            yield
        except (OSError, InputError) as error:
            # A writer's own message would name the staging folder, which means nothing to the user.
            cause = error if isinstance(error, OSError) else error.__context__
            if isinstance(cause, OSError) and cause.errno in NO_ROOM:
                raise _unwritable(folder, cause) from error
            raise


@contextmanager
def staging_folder(folder: Path) -> Iterator[Path]:
    """Inside the locked folder, so that publishing is renaming within one file system."""
    with explained(folder):
        staging = tempfile.TemporaryDirectory(prefix=STAGING_PREFIX, dir=folder, ignore_cleanup_errors=True)
    with staging as path:
        yield Path(path)


def check_writable(folder: Path) -> None:
    """Refuse a folder that cannot be made or written to, and leave no trace."""
    with explained(folder):
        nearest = next(place for place in (folder, *folder.absolute().parents) if os.path.lexists(place))
        if not nearest.is_dir():
            raise InputError(f"{nearest} is a file, but the output needs a folder there. Give another --out.")
        tempfile.TemporaryFile(dir=nearest).close()


@contextmanager
def explained(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise _unwritable(folder, error) from error


def remove_if_empty(folder: Path) -> None:
    with suppress(OSError):  # It holds something, which is reason enough to keep it.
        folder.rmdir()


def _unwritable(folder: Path, error: OSError) -> InputError:
    remedy = "Close any of its files that are open in another program"
    if error.errno in NO_ROOM:
        remedy = "Free some space on its disk"
    return InputError(f"{folder} cannot be written to ({error.strerror}). {remedy}, or give another --out.")


@contextmanager
def _held(folder: Path) -> Iterator[None]:
    """The system frees the lock of a process that dies, so no lock is ever stale."""
    lock = FileLock(folder.resolve() / LOCK, is_singleton=True)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(
            f"{folder} is being written to by another flowtwin command. Wait for it to end, or give another --out."
        ) from None
    outermost = lock.lock_counter == 1
    try:
        if outermost:
            _remove_abandoned(folder)
        yield
    finally:
        if outermost:
            # Before the release, or the next holder would lose its file. Windows refuses, and there filelock does it.
            with suppress(OSError):
                (folder / LOCK).unlink()
        lock.release()


def _remove_abandoned(folder: Path) -> None:
    for staging in folder.glob(STAGING_PATTERN):
        if (staging / "new").is_dir():
            shutil.rmtree(staging, ignore_errors=True)
        else:
            remove_if_empty(staging)
