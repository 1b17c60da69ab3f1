"""The plan that a search of shifts and beds proposes."""

from dataclasses import dataclass

import pandas as pd

from flowtwin.clock import HOUR
from flowtwin.display import shown
from flowtwin.scenarios import Capacity
from flowtwin.staffing.roster import Roster
from flowtwin.staffing.roster_file import roster_frame
from flowtwin.staffing.roster_frames import Shift, week_frame
from flowtwin.studies.scenario_result import ScenarioResult
from flowtwin.studies.study import Study
from flowtwin.studies.targets import Target


@dataclass(frozen=True)
class Proposal:
    """`study` has today's roster, then that under any scenario, and last the plan under it.

    `chance` is how sure it is that the real department would meet the targets with the plan. They are `met` if that is
    at least the `confidence` asked for. `planned` has the shifts of each of the `pools`, `capacity` the same as tables
    of a scenario, and `whole` the roster with them. If no plan will do, there are no shifts, and the study shows what
    unlimited servers do.
    `trade_off` has the best placing that was tried for each size, on the search's own seeds.
    """

    pools: tuple[str, ...]
    targets: tuple[Target, ...]
    met: bool
    chance: float
    confidence: float
    shift_hours: int
    weekly: bool
    planned: dict[str, tuple[Shift, ...]]
    capacity: tuple[Capacity, ...]
    whole: Roster
    study: Study
    trade_off: pd.DataFrame
    budget_hours: float | None = None

    @property
    def result(self) -> ScenarioResult:
        return self.study.scenarios[-1]

    @property
    def hours(self) -> float:
        """Of all the planned servers together, in a mean day."""
        return sum(map(self.hours_of, self.planned))

    def hours_of(self, pool: str) -> float:
        return sum(len(shift.days) * shift.minutes * shift.servers for shift in self.planned[pool]) / 7 / HOUR

    def today_hours_of(self, pool: str) -> float:
        assert self.study.twin.roster
        return next(float(each.week.sum()) for each in self.study.twin.roster.pools if each.name == pool) / 7 / HOUR

    @property
    def roster(self) -> pd.DataFrame | None:
        """The whole roster, as a file of totals."""
        return roster_frame(self.whole) if self.planned else None

    @property
    def shifts(self) -> pd.DataFrame:
        """The same, as a file of shifts. Servers that were not planned have a row for each steady stretch."""
        frame = week_frame(self.whole, self.planned)
        return frame[(frame["servers"] > 0) & bool(self.planned)].reset_index(drop=True)

    def _repr_html_(self) -> str:
        results = self.study.results
        targets = " and ".join(map(str, self.targets))
        sizes = (
            f"{pool} {self.hours_of(pool):.4g} hours a day, against {self.today_hours_of(pool):.4g}"
            for pool in self.planned
        )
        title = f"{'; '.join(sizes) or 'Unlimited servers'}: {self.chance:.0%} sure to meet {targets}"
        judged = results[results["kpi"].isin([target.kpi for target in self.targets])]
        return shown(self.shifts, judged, title=title, notes=self.result.warnings)
