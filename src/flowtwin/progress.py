"""How long work tells its caller where it stands. The library itself prints nothing."""

from typing import Protocol


class Progress(Protocol):
    def __call__(self, task: str, done: float, total: float, note: str = "", /) -> None:
        """Hear that `done` of `total` parts of `task` are finished."""


def silent(task: str, done: float, total: float, note: str = "", /) -> None:
    """Ignore progress."""


def labelled(progress: Progress, label: str) -> Progress:
    """Tell a second run of the same tasks from the first."""

    def report(task: str, done: float, total: float, note: str = "", /) -> None:
        progress(f"{task} ({label})", done, total, note)

    return report
