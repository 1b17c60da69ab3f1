"""Where a long command keeps its finished work, so that it can go on after an interruption."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

CHECKPOINT = ".flowtwin-checkpoint"


@contextmanager
def resumable(out: Path) -> Iterator[Path]:
    """A checkpoint folder in `out`. It stays only if the block fails with finished work in it."""
    checkpoint = out / CHECKPOINT
    created = [checkpoint, *(folder for folder in (out, *out.parents) if not folder.exists())]
    try:
        yield checkpoint
        shutil.rmtree(checkpoint, ignore_errors=True)
    except KeyboardInterrupt as interruption:
        if any(checkpoint.glob("*.json")):
            interruption.add_note("The same command goes on from the work that is finished.")
        raise
    finally:
        for folder in created:
            with suppress(OSError):  # It holds something.
                folder.rmdir()
