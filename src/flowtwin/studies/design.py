"""How long and how often to simulate: the defaults that a twin's own scale suggests, and the limits."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from flowtwin.clock import DAY, FIRST_MONDAY, WEEK
from flowtwin.errors import InputError, check_seed, within
from flowtwin.scenarios import Scenario
from flowtwin.scenarios.calendar_days import date_at, midnight_of, parse_dates
from flowtwin.scenarios.window import Span
from flowtwin.simulation.demand import FIRST_DAY, Generated
from flowtwin.simulation.model import Model
from flowtwin.variation import VARIANTS

LEAST_DAYS = 28
LEAST_WARM_UP_DAYS = 7
USUAL_CASES = 2000
MOST_DAYS = 3660
RECOVERY_WEEKS = 2
MOST_DATED_WEEKS = 56  # unless more days are asked for, so that a slip in a year is refused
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
    first_day: float = FIRST_DAY

    @property
    def demand(self) -> Generated:
        return Generated(self.days, self.warm_up_days, self.run_off_days, self.first_day)

    @property
    def fitted_runs(self) -> list[Run]:
        return [Run(number) for number in range(self.replications)]

    @property
    def variant_runs(self) -> list[Run]:
        """Each repeats a replication, draw for draw, so that it differs from that by its variant alone."""
        variants = VARIANTS if self.replications >= MIRRORED_FROM else VARIANTS // 2
        return [Run(variant % self.replications, variant) for variant in range(variants) if self.replications > 1]


def design_study(
    model: Model,
    days: int | None,
    warm_up_days: int | None,
    replications: int,
    seed: int,
    peak_factor: float = 1,
    scenarios: Sequence[Scenario] = (),
) -> StudyDesign:
    """Unless they are given: whole weeks that hold enough cases, after a warm-up that outlasts 99% of stays.

    A run for scenarios with dates begins on the Monday before the first, and goes on for two weeks after the last.
    """
    dated = Span.around(scenario.dated for scenario in scenarios)
    first_day = FIRST_MONDAY + (dated.start - DAY - FIRST_MONDAY) // WEEK * WEEK if dated else FIRST_DAY
    per_day = model.arrivals.per_day
    long_stay = math.ceil(model.observed.long_stay_minutes / DAY)
    if days is None:
        weeks = math.ceil(USUAL_CASES / per_day / 7)
        days = max(LEAST_DAYS, 7 * min(weeks, 52))
        if dated:
            days = max(days, 7 * min(math.ceil((dated.end - first_day) / WEEK) + RECOVERY_WEEKS, MOST_DATED_WEEKS))
    if warm_up_days is None:
        warm_up_days = min(max(LEAST_WARM_UP_DAYS, long_stay), MOST_DAYS)
    within("--days", days, 1, MOST_DAYS)
    within("--warm-up", warm_up_days, 0, MOST_DAYS)
    within("--replications", replications, 1, MOST_REPLICATIONS)
    check_seed(seed)
    _check_dates(scenarios, Span(first_day, first_day + days * DAY))
    run_off = min(max(14, 2 * long_stay), MOST_DAYS)
    cases = per_day * max(peak_factor, 1) * (days + warm_up_days + run_off)
    if cases > MOST_CASES:
        raise InputError(
            f"One replication would hold about {cases:,.0f} cases, and the limit is {MOST_CASES:,}. "
            "Lower --days, and raise --replications instead."
        )
    return StudyDesign(days, warm_up_days, run_off, replications, seed, first_day)


def _check_dates(scenarios: Sequence[Scenario], run: Span) -> None:
    for place, table in (each for scenario in scenarios for each in scenario.tables):
        if table.dates and midnight_of(parse_dates(table.dates)[-1]) >= run.end:
            raise InputError(
                f'{place} has dates = "{table.dates}", which go outside the run. That is from {date_at(run.start)}, '
                f"the Monday before the first date of any scenario, to {date_at(run.end - 1)}. Check the dates, or "
                "raise --days."
            )
