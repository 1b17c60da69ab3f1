"""Plans for beds and physicians: what they cost, and how they do in the true department.

A plan replaces the rosters of the ordinary beds and physicians. A fast track and a corridor stay, and cost nothing.
The habits keep the department's own clock of shifts: each physician on duty when a break falls due takes one, a
handover stops all, and an absence leaves the pool one short, though never without a physician.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import pandas as pd

from generated import department as d
from generated import truth
from generated.beds import realistic_bed_department
from generated.department import Department
from generated.replication import Replication

PHYSICIAN_HOUR_COST = 150
BED_HOUR_COST = 20
SHIFT_HOURS = 8
SCORED_DAYS = range(7, 35)


@dataclass(frozen=True)
class Plan:
    beds: int
    shift_starts: tuple[int, ...]  # hours, in order

    @property
    def physicians_by_hour(self) -> tuple[int, ...]:
        return tuple(sum((hour - start) % 24 < SHIFT_HOURS for start in self.shift_starts) for hour in range(24))

    @property
    def cost_a_week(self) -> int:
        return cost_a_week(24 * self.beds, SHIFT_HOURS * len(self.shift_starts))

    def staffing(self, department: Department) -> Department:
        return staffed(department, self.beds, self.physicians_by_hour)


def cost_a_week(bed_hours_a_day: int, physician_hours_a_day: int) -> int:
    return 7 * (BED_HOUR_COST * bed_hours_a_day + PHYSICIAN_HOUR_COST * physician_hours_a_day)


def todays_cost(department: Department) -> int:
    pools = department.numbered_pools
    return cost_a_week(sum(pools[d.BEDS].servers_by_hour), sum(pools[d.PHYSICIANS].servers_by_hour))


def staffed(department: Department, beds: int, physicians_by_hour: Sequence[int]) -> Department:
    if beds < 1 or len(physicians_by_hour) != 24 or min(physicians_by_hour) < 1:
        raise ValueError("A plan needs a bed, and at least one physician in each of 24 hours.")
    pools = list(department.pools)
    pools[d.PHYSICIANS] = replace(pools[d.PHYSICIANS], servers_by_hour=tuple(map(int, physicians_by_hour)))
    bed_pool = replace(department.beds.pool, servers_by_hour=(int(beds),) * 24)
    return replace(department, pools=tuple(pools), beds=replace(department.beds, pool=bed_pool))


def draw_weeks(department: Department, stream: truth.Stream, index: int) -> Replication:
    """No draw depends on a roster, so all plans share their patients, absences and paces."""
    return truth.draw_period(department, stream, SCORED_DAYS.stop, index)


def scored_kpis(replication: Replication) -> dict[str, float]:
    return truth.kpis(replication.run().arriving_in(SCORED_DAYS))


def checked_kpis(department: Department, replications: int) -> dict[str, float]:
    """Means and standard errors, over replications that the search for placings never sees."""
    draws = (draw_weeks(department, truth.Stream.PLAN_CHECK, index) for index in range(replications))
    table = pd.DataFrame(map(scored_kpis, draws))
    return table.mean().to_dict() | table.sem().add_suffix("_se").to_dict()


@cache
def bed_department(number_or_folder: int | str | Path) -> Department:
    """The department of that number, or of a folder named `bed_NNN`."""
    return realistic_bed_department(int(Path(str(number_or_folder)).name.removeprefix("bed_")))


def true_kpis(
    number_or_folder: int | str | Path, beds: int, physicians_by_hour: Sequence[int], replications: int = 200
) -> dict[str, float]:
    """How a generated department does with so many ordinary beds, and ordinary physicians in each hour from midnight.

    The keys are `tpia_mean`, `tpia_p90`, `los_mean`, `los_p90` and `left_share`, each a mean over replications of 28
    days after 7 of warm-up, and the same with `_se` for their standard errors. A plan whose queues are not cleared a
    month after the last arrival raises `OverloadError`.
    """
    return checked_kpis(staffed(bed_department(number_or_folder), beds, physicians_by_hour), replications)
