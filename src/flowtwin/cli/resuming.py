"""Where a long command keeps its finished work, so that it can go on after an interruption."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

# Each command has its own, so that the success of one does not remove the other's work.
CHECKPOINT = ".flowtwin-checkpoint"
EXPLAIN_CHECKPOINT = ".flowtwin-checkpoint-explain"
SEARCH_CHECKPOINT = ".flowtwin-checkpoint-outcomes"


@contextmanager
def resumable(checkpoint: Path) -> Iterator[Path]:
    """The checkpoint folder stays only if the block fails with finished work in it."""
    try:
        yield checkpoint
        shutil.rmtree(checkpoint, ignore_errors=True)
    except KeyboardInterrupt as interruption:
        if any(checkpoint.glob("*.json")):
            interruption.add_note("The same command goes on from the work that is finished.")
        raise
    finally:
        with suppress(OSError):  # It holds something.
            checkpoint.rmdir()
