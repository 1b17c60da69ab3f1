"""What has been learned of one pool."""

from dataclasses import dataclass, replace

from flowtwin.engine.queue_rule import Hurry
from flowtwin.selection import Selection
from flowtwin.staffing.calibration import PoolCalibration
from flowtwin.staffing.check import Contradiction
from flowtwin.staffing.direct_estimate import DirectEstimate
from flowtwin.staffing.queues import Patience, Queue, Turnaround
from flowtwin.staffing.roster import PoolRoster


@dataclass(frozen=True)
class PoolFindings:
    """Minutes are means over the steps served. `agreement` is the share of choices that the discipline explains.

    The service of beds is the time for which one is kept, and their turnaround is the cleaning.
    """

    steps: int
    wait_mean: float
    service_mean: float
    turnaround: float
    hurry: float
    absence: float
    breaks: float
    agreement: float
    starts: str
    contradictions: tuple[Contradiction, ...]


@dataclass(frozen=True)
class RecoveredPool:
    """How a pool works, whoever is on duty. `at_once` and `apart` are those of a `Queue`."""

    direct: DirectEstimate
    calibration: PoolCalibration
    starts: str
    contradictions: tuple[Contradiction, ...] = ()
    at_once: tuple[Selection, ...] = ()
    apart: bool = False

    @property
    def activities(self) -> tuple[str, ...]:
        return self.direct.pool.activities

    @property
    def patience(self) -> tuple[Patience, ...]:
        return tuple(each.stretched(self.calibration.habits.patience_factor) for each in self.direct.patience)

    @property
    def findings(self) -> PoolFindings:
        habits = self.calibration.habits
        return PoolFindings(
            steps=len(self.direct.steps),
            wait_mean=self.calibration.figures.wait_mean,
            service_mean=self.calibration.figures.service_mean,
            turnaround=max(habits.turnaround.minutes, 0.0),
            hurry=habits.hurry.most,
            absence=habits.absence,
            breaks=habits.breaks,
            agreement=self.direct.agreement,
            starts=self.starts,
            contradictions=self.contradictions,
        )

    def queue(self, roster: PoolRoster) -> Queue:
        figures = self.calibration.figures
        queue = Queue(
            roster=roster,
            turnaround=Turnaround(),
            hurry=Hurry(),
            credit=figures.credit,
            tiers=self.direct.tiers,
            usual_wait=figures.wait_mean,
            at_once=self.at_once,
            apart=self.apart,
            corridor=figures.corridor,
            work=figures.work,
        )
        return queue.with_habits(self.calibration.habits)

    def cleaned_as(self, staff: PoolCalibration) -> "RecoveredPool":
        """These beds, with the cleaning and patience that were calibrated with the staff who work at them."""
        habits, *variants = (
            replace(self.calibration.habits, turnaround=cleaning, patience_factor=each.patience_factor)
            for cleaning, each in zip(staff.cleaning, (staff.habits, *staff.variants), strict=True)
        )
        return replace(self, calibration=replace(self.calibration, habits=habits, variants=tuple(variants)))
