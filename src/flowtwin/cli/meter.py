"""Shows the progress of long work on standard error: a bar on a terminal, and occasional lines elsewhere."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from flowtwin.cli.terminal import console, tell
from flowtwin.progress import Progress

SECONDS_BETWEEN_LINES = 15.0


class Meter:
    """Follows one task at a time. `line` gets the lines that stay, and `bar`, if there is one, what lies between."""

    def __init__(
        self,
        line: Callable[[str], None],
        bar: Callable[[str, float, str], None] | None = None,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.line = line
        self.bar = bar
        self.clock = clock
        self.task = ""
        self.finished = False
        self.began = self.last_line = clock()
        self.done_at_first = 0.0

    def __call__(self, task: str, done: float, total: float, note: str = "", /) -> None:
        now = self.clock()
        share = min(done / total, 1.0) if total else 1.0
        if task != self.task or (self.finished and share < 1):
            self._begin(task, done, note, now)
        if share >= 1 and not self.finished:
            self.finished = True
            self.line(_joined(f"{task}: done in {_duration(now - self.began)}", note))
        status = _joined(self._time_left(done, total, now), note)
        if self.bar:
            self.bar(task, share, status)
        elif not self.finished and now - self.last_line >= SECONDS_BETWEEN_LINES:
            self.last_line = now
            self.line(_joined(f"{task}: {share:.0%}", status))

    def _begin(self, task: str, done: float, note: str, now: float) -> None:
        self.task = task
        self.finished = False
        self.done_at_first = done
        self.began = self.last_line = now
        if not self.bar:
            self.line(_joined(task, note) + "...")

    def _time_left(self, done: float, total: float, now: float) -> str:
        """At the pace since the task was first heard of, which leaves out the parts that it resumed after."""
        if not self.done_at_first < done < total:
            return ""
        return f"about {_duration((now - self.began) * (total - done) / (done - self.done_at_first))} left"


@contextmanager
def shown_progress() -> Iterator[Progress]:
    """The `progress` to pass to the library. Print results only after the block."""
    if not sys.stderr.isatty():
        yield Meter(tell)
        return
    from rich import progress as bars

    screen = console(stderr=True)
    columns = (
        bars.SpinnerColumn("line"),
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(bar_width=20),
        bars.TextColumn("{task.fields[status]}", markup=False),
    )
    with bars.Progress(*columns, console=screen, transient=True, redirect_stdout=False, refresh_per_second=4) as live:
        only = live.add_task("Starting", total=1, status="")

        def draw(task: str, share: float, status: str) -> None:
            # Short of the end, since a finished bar stops its spinner for good.
            shown = min(share, 0.999)
            live.update(only, description=task, completed=shown, status=status)

        yield Meter(screen.print, draw)


def _duration(seconds: float) -> str:
    if seconds < 100:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


def _joined(*parts: str) -> str:
    return ", ".join(part for part in parts if part)
