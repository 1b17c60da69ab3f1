"""Runs studies in the background, so that a page can show each as far as it has come."""

import threading
import traceback
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from flowtwin.api import Dials, InputError, Scenario, SimulationError, Study, Workers, run

MOST_ASKERS = 32


@dataclass(eq=False)
class Refinement:
    """The `study` of some scenarios so far. Once it is `finished`, it is that of `flowtwin run`, or has a `fault`."""

    scenarios: tuple[Scenario, ...]
    study: Study | None = None
    fault: str = ""
    finished: threading.Event = field(default_factory=threading.Event)


class _Overtaken(Exception):
    """A newer question comes first."""


class Estimator:
    """One thread works on the newest question. Finished replications are kept in the `cache`, for all to share."""

    def __init__(self, dials: Dials, cache: Path) -> None:
        self._dials = dials
        self._cache = cache
        self._asked: dict[str, Refinement] = {}  # the latest of each asker, from the oldest to the newest
        self._changed = threading.Condition()
        self._is_closed = False
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    def ask(self, asker: str, scenarios: Sequence[Scenario]) -> Refinement:
        """This takes the place of the asker's last question, unless it is the same."""
        with self._changed:
            last = self._asked.get(asker)
            if last and last.scenarios == tuple(scenarios):
                return self._asked.pop(asker) if last.fault else last  # Its cause may pass, as a full disk does.
            sound = (each for each in self._asked.values() if not each.fault)
            same = next((each for each in sound if each.scenarios == tuple(scenarios)), None)
            self._asked.pop(asker, None)
            estimate = self._asked[asker] = same or Refinement(tuple(scenarios))
            answered = [name for name, each in self._asked.items() if each.finished.is_set()]
            for name in answered[:-MOST_ASKERS]:
                del self._asked[name]
            self._changed.notify()
            return estimate

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify()
        self._thread.join()

    def _next(self) -> Refinement | None:
        """One with nothing to show yet goes before one that is only being refined."""
        with self._changed:
            due = [each for each in reversed(self._asked.values()) if not each.finished.is_set()]
            return None if self._is_closed else min(due, key=lambda each: each.study is not None, default=None)

    def _work(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._is_closed or self._next())
                estimate = self._next()
            if estimate is None:
                return
            try:
                estimate.study = self._refined(estimate)
            except _Overtaken:
                continue
            except (InputError, SimulationError) as error:
                estimate.fault = str(error)
            except Exception as error:  # The page must not wait for ever, and other questions may still be answered.
                traceback.print_exception(error)
                estimate.fault = f"flowtwin has a fault: {error!r}"
            estimate.finished.set()

    def _refined(self, estimate: Refinement) -> Study:
        def give_way(task: str, done: float, total: float, note: str = "") -> None:
            if self._next() is not estimate:
                raise _Overtaken

        def show(study: Study) -> None:
            """A study that was overtaken goes through its first stages again."""
            if not estimate.study or study.design.replications > estimate.study.design.replications:
                estimate.study = study

        return run(
            self._dials.twin,
            estimate.scenarios,
            boarding=self._dials.boarding,
            checkpoint=self._cache,
            preview=show,
            workers=Workers(1),  # Other processes would take longer to start than a first estimate may.
            progress=give_way,
        )
