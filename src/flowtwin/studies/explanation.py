"""Why a department is slow: where the minutes go, which pool is the limit, and what each lever would gain."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from flowtwin.display import shown
from flowtwin.logs.kpis import WITHIN_TARGET
from flowtwin.simulation.stay_minutes import BY_CLASS, BY_HOUR, BY_STEP, SHARE, WAITING, WORKING
from flowtwin.simulation.summary import COST
from flowtwin.studies.intervals import Interval, Reach, real_interval
from flowtwin.studies.scenario_result import ScenarioResult
from flowtwin.studies.study import Study
from flowtwin.twin.verdict import verdict

POOL_LEVER, STEP_LEVER, UNLIMITED = "pool:", "step:", "unlimited:"
LEVER_KPIS = ("los_mean", "tpia_mean", WITHIN_TARGET, "left_share", COST)
CHANGE_COLUMNS = ["change", "change_low", "change_high"]
LEAST_LIMIT = 0.01  # of the mean stay. A queue that costs less is no limit, however sure its cost is.
WHOLE_DAY = "all"


class Limit(NamedTuple):
    """The `change` in the mean stay of those who are treated, if nobody had to wait for the `pool`.

    `noise` is the part of its interval that more replications would remove.
    """

    pool: str
    change: Interval
    noise: float


def treated_stay_kpi(hour: int | None) -> str:
    """The mean stay of those who come in an hour of the day, or at any, and do not leave unseen.

    With them in it, a pool that drives patients away would seem to shorten stays.
    """
    return "treated_los_mean" if hour is None else f"treated_los_mean[hour={hour}]"


@dataclass(frozen=True)
class Explanation:
    """The `study` has a scenario for each lever, and one in which each pool is unlimited.

    `stays` is the baseline's mean of `stay_minutes`. `boarders` has, for each pool of beds, the share of its use that
    is boarding. `untried_steps` are too brief, among many, to have been given a lever.
    """

    study: Study
    stays: pd.DataFrame
    boarders: dict[str, float]
    untried_steps: tuple[str, ...] = ()

    @property
    def minutes(self) -> pd.DataFrame:
        """`step`, `waiting` and `working`: the minutes of the mean stay, which add up to it."""
        return self.causes(BY_STEP).rename(columns={"value": "step"})[["step", WAITING, WORKING]]

    @property
    def by_hour(self) -> pd.DataFrame:
        """The mean stay by `hour` of arrival and by what it is spent on, with the pool that is the `limit`, if any."""
        table = self.causes(BY_HOUR).drop(columns="attribute").rename(columns={"value": "hour"}).astype({"hour": int})
        table.insert(1, "limit", [self.limit_at(hour) for hour in table["hour"]])
        return table

    @property
    def by_class(self) -> pd.DataFrame:
        """The same for each `value` of each `attribute`, and for each ending."""
        return self.causes(BY_CLASS)

    def causes(self, view: str) -> pd.DataFrame:
        """`waiting` is the sum of the columns after `working`."""
        own = self.stays[self.stays.index.get_level_values("view") == view].droplevel("view")
        waits = own.drop(columns=[SHARE, WORKING])
        totals = pd.DataFrame({SHARE: own[SHARE], WAITING: waits.sum(axis=1, min_count=1), WORKING: own[WORKING]})
        return pd.concat([totals, waits], axis=1).reset_index()

    @property
    def levers(self) -> pd.DataFrame:
        """`lever`, `kpi` and its `change`, with a 95% interval. Within each KPI the best lever comes first."""
        rows = []
        baseline = self.study.scenarios[0]
        for kpi in filter(baseline.kpis.__contains__, LEVER_KPIS):
            tried = self.named(POOL_LEVER) if kpi == COST else self.ranked_levers
            changes = [(each.scenario.name, kpi, *real_interval(*each.samples(kpi, baseline))) for each in tried]
            known = [row for row in changes if kpi != COST or np.isfinite(row[2])]
            rows += sorted(known, key=lambda row: _worse(-row[2] if kpi == WITHIN_TARGET else row[2]))
        return pd.DataFrame(rows, columns=["lever", "kpi", *CHANGE_COLUMNS])

    @cached_property
    def ranked_levers(self) -> list[ScenarioResult]:
        """By what they take off the mean stay."""
        levers = (*self.named(POOL_LEVER), *self.named(STEP_LEVER))
        return sorted(levers, key=lambda result: _worse(result.profile.kpis["los_mean"]))

    @property
    def limits(self) -> pd.DataFrame:
        """The `change` in the stay of the treated with no queue for each `pool`: in `all` hours, and by `hour`."""
        rows = [
            (WHOLE_DAY if hour is None else hour, each.pool, *each.change)
            for hour in (None, *range(24))
            for each in self.ranked_pools(hour)
        ]
        return pd.DataFrame(rows, columns=["hour", "pool", *CHANGE_COLUMNS])

    def ranked_pools(self, hour: int | None = None) -> list[Limit]:
        """The one whose queue costs most comes first."""
        baseline = self.study.scenarios[0]
        pools = []
        for result in self.named(UNLIMITED):
            samples = result.samples(treated_stay_kpi(hour), baseline)
            pools.append(Limit(result.scenario.capacity[0].pool, real_interval(*samples), Reach.of(*samples).noise))
        return sorted(pools, key=lambda each: _worse(each.change.mean))

    def limiting_pools(self, hour: int | None = None) -> list[Limit]:
        """Those whose queues cost enough to matter, from the dearest down."""
        least = LEAST_LIMIT * self.study.scenarios[0].profile.kpis["los_mean"]
        return [each for each in self.ranked_pools(hour) if -each.change.mean > least]

    def limit_at(self, hour: int | None = None) -> str | None:
        """The pool that most holds up those who come in that hour, or else at any, unless that may be mere noise."""
        first = next(iter(self.limiting_pools(hour)), None)
        return first.pool if first and -first.change.mean > first.noise else None

    def named(self, prefix: str) -> list[ScenarioResult]:
        return [result for result in self.study.scenarios if result.scenario.name.startswith(prefix)]

    def _repr_html_(self) -> str:
        limit = self.limit_at()
        title = f'The limit is "{limit}"' if limit else "No pool is clearly the limit"
        notes = (verdict(self.study.twin.validation).headline, *self.study.scenarios[0].warnings)
        return shown(self.minutes, self.levers.query("kpi == 'los_mean'"), title=title, notes=notes)


def _worse(figure: float) -> float:
    """For sorting, in which no figure comes last."""
    return np.inf if np.isnan(figure) else figure
