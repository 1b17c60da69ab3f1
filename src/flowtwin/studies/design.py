"""How long and how often to simulate: the defaults that a twin's own scale suggests, and the limits."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from flowtwin.clock import DAY
from flowtwin.errors import InputError, check_seed, within
from flowtwin.simulation.demand import Generated
from flowtwin.simulation.model import Model
from flowtwin.variation import VARIANTS

LEAST_DAYS = 28
USUAL_CASES = 2000
MOST_DAYS = 3660
MOST_REPLICATIONS = 10_000
MIRRORED_FROM = 32  # replications, from which the second half of the variants is worth its runs
MOST_CASES = 3_000_000  # in one replication


class Run(NamedTuple):
    """The `number` of a replication, and the `variant` of the twin that it is run with, if any."""

    number: int
    variant: int | None = None


@dataclass(frozen=True)
class StudyDesign:
    days: int
    warm_up_days: int
    run_off_days: int
    replications: int
    seed: int

    @property
    def demand(self) -> Generated:
        return Generated(self.days, self.warm_up_days, self.run_off_days)

    @property
    def fitted_runs(self) -> list[Run]:
        return [Run(number) for number in range(self.replications)]

    @property
    def variant_runs(self) -> list[Run]:
        """Each repeats a replication, draw for draw, so that it differs from that by its variant alone."""
        variants = VARIANTS if self.replications >= MIRRORED_FROM else VARIANTS // 2
        return [Run(variant % self.replications, variant) for variant in range(variants) if self.replications > 1]


def design_study(
    model: Model, days: int | None, warm_up_days: int | None, replications: int, seed: int, peak_factor: float = 1
) -> StudyDesign:
    """Unless they are given: whole weeks that hold enough cases, after a warm-up that outlasts 99% of stays."""
    per_day = model.arrivals.per_day
    long_stay = math.ceil(model.observed.long_stay_minutes / DAY)
    if days is None:
        weeks = math.ceil(USUAL_CASES / per_day / 7)
        days = max(LEAST_DAYS, 7 * min(weeks, 52))
    if warm_up_days is None:
        warm_up_days = min(max(7, long_stay), MOST_DAYS)
    within("--days", days, 1, MOST_DAYS)
    within("--warm-up", warm_up_days, 0, MOST_DAYS)
    within("--replications", replications, 1, MOST_REPLICATIONS)
    check_seed(seed)
    run_off = min(max(14, 2 * long_stay), MOST_DAYS)
    cases = per_day * max(peak_factor, 1) * (days + warm_up_days + run_off)
    if cases > MOST_CASES:
        raise InputError(
            f"One replication would hold about {cases:,.0f} cases, and the limit is {MOST_CASES:,}. "
            "Lower --days, and raise --replications instead."
        )
    return StudyDesign(days, warm_up_days, run_off, replications, seed)
