"""What calibration asks of a pool's model. There is one for each way in which a log shows a pool's work."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from flowtwin.arrays import Floats
from flowtwin.engine.queue_rule import Hurry, hurried
from flowtwin.estimation import Parameter
from flowtwin.staffing.parameters import DECLARED, PoolParameters
from flowtwin.staffing.pool_replay import PoolReplay
from flowtwin.staffing.pool_statistics import SOJOURN_TOLERANCE, Means, ServedSteps
from flowtwin.staffing.pool_visits import Recorded
from flowtwin.staffing.queues import Habits, HiddenWork, Turnaround

LOST_OF_BREAK = 0.7  # about so much of a break is left once the step under way is finished
PRESSURE_LEVELS = (np.arange(40) + 0.5) / 40
CLEANING_UNIT = 10.0  # minutes
UNHURRIED = Hurry()


class PoolFigures(NamedTuple):
    """`minutes` are what a policy is to learn of each step. The means are over the steps that took a server.

    `credit`, `work` and `corridor` are those of a `Queue`.
    """

    minutes: Floats
    wait_mean: float
    service_mean: float
    credit: Floats
    work: HiddenWork | None = None
    corridor: tuple[int, ...] = ()


class PoolModel(ABC):
    """Simulates one pool under any parameters. `busy_minutes` is a first estimate of what a step takes of a server."""

    busy_minutes: float

    def __init__(self, replay: PoolReplay) -> None:
        self.replay = replay
        self.direct = direct = replay.direct
        steps = direct.steps
        recent = steps.ready >= replay.visits.arrival[0]
        self.recent = recent & steps.trusted if (recent & steps.trusted).any() else recent
        self._queues = np.quantile(steps.queue_at(direct.start)[self.recent], PRESSURE_LEVELS)
        on_duty = steps.shifts.at(direct.start[self.recent])
        self._share_of_one = float(np.mean((on_duty > 1) / np.maximum(on_duty, 1)))

    @abstractmethod
    def free(self) -> dict[str, Parameter]:
        """The parameters to calibrate."""

    @abstractmethod
    def habits(self, parameters: PoolParameters) -> Habits: ...

    @abstractmethod
    def simulate(self, parameters: PoolParameters) -> Recorded: ...

    @abstractmethod
    def families(self, steps: ServedSteps) -> Iterator[Means]:
        """The statistics that its parameters move."""

    @abstractmethod
    def figures(self, parameters: PoolParameters, trust: float, rng: np.random.Generator) -> PoolFigures:
        """`trust` is how far the simulation fits the log, from 0 to 1."""

    def mean_sojourn(self, run: Recorded) -> float:
        """Errors of the fit matter as far as they move this."""
        return float(np.mean(run.left - run.ready + run.bed_wait))

    def cleaning(self, parameters: PoolParameters) -> Turnaround | None:
        """That of the beds which its patients are in."""
        if not self.direct.beds:
            return None
        usual = self.direct.beds.turnaround
        if not self.direct.unstamped_beds:
            return usual
        return Turnaround(max(usual.minutes + CLEANING_UNIT * parameters.cleaning, 0.0), parameters.cleaning_variation)

    def _free_of_staff(self, *names: str) -> dict[str, Parameter]:
        """Those of all staff and these, without any that is given or can change nothing in this pool."""
        direct = self.direct
        free = {name: about["parameter"] for name, about in DECLARED.items() if about["of_staff"] or name in names}
        if direct.pool.roster.turnaround is not None:
            del free["turnaround"]
            free.pop("put_off", None)
        if not np.isnan(self.replay.visits.observed.start).any():
            del free["patience"]
        if direct.steps.servers.groups[-1].servers.max() < 2:
            del free["absence"]
        if (beds := direct.unstamped_beds) and beds.pool.roster.turnaround is None:
            free["cleaning"] = DECLARED["cleaning"]["parameter"]._replace(low=-beds.turnaround.minutes / CLEANING_UNIT)
            free["cleaning_variation"] = DECLARED["cleaning_variation"]["parameter"]
        return free

    def _busy(self, parameters: PoolParameters) -> float:
        """The minutes of a step while its server is at work."""
        at_work = (1 - parameters.absence * self._share_of_one) * (1 - LOST_OF_BREAK * parameters.breaks)
        return float(self.busy_minutes * np.exp(parameters.work) * at_work)

    def _mean_hurry(self, hurry: Hurry) -> Floats:
        """The mean factors on service and on turnaround, in the log's queues."""
        return np.asarray(np.mean([hurried(hurry, queue) for queue in self._queues], axis=0))

    def _bed_families(self, steps: ServedSteps, sojourn: Floats) -> Iterator[Means]:
        """With too short a cleaning, the rest of a wait for a bed seems to be spent waiting for the staff."""
        if self.direct.unstamped_beds:
            bed_wait = steps.everyone.bed_wait[steps.served] / self.busy_minutes
            yield Means(bed_wait, 0.0)
            yield Means((sojourn + bed_wait) * steps.blocked, 0.0)
            yield Means(sojourn, SOJOURN_TOLERANCE / 2, bed_wait > 0, 2)


def habits_of(parameters: PoolParameters, service_factor: float, turnaround: float, hurry: Hurry = UNHURRIED) -> Habits:
    return Habits(
        service_factor=float(service_factor),
        turnaround=Turnaround(float(turnaround), parameters.turnaround_variation),
        hurry=hurry,
        absence=parameters.absence,
        breaks=parameters.breaks,
        pace_share=parameters.pace_share,
        pace_hours=float(np.exp(parameters.pace_log_hours)),
        patience_factor=float(np.exp(parameters.patience)),
    )
