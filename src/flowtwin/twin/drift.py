"""A twin's error week by week, and whether the department has moved away from it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import bdtr, stdtrit

from flowtwin.arrays import Floats

KPIS = ("tpia_mean", "los_mean")
RECENT_WEEKS = (1, 2, 4)
TOLERANCE = 0.10
LEAST_RUNS = 5
LEAST_CHANGES = 3
MEDIAN_CHANGE = 0.954  # between two normal draws, in standard deviations
WEEKLY_REACH = 3.0  # of those
LEAST_BIAS = 0.05
ONE_SIDED_CHANCE = 0.035  # Six weeks of six pass it, and nine of ten.


def chance_reach(runs: int, confidence: float) -> float:
    """How many standard deviations of the runs the observed period, which is one more draw, may lie from their mean."""
    student_quantile = stdtrit(runs - 1, (1 + confidence) / 2)
    return float(student_quantile * np.sqrt(1 + 1 / runs))


def _weekly_spread(simulated: Floats, observed: Floats) -> float:
    """Of the relative error. Real departments have runs of slow days that a twin lacks.

    It comes from the usual change between neighbouring weeks, which a lasting change does not move.
    """
    changes = np.abs(np.diff(simulated / observed.clip(1e-9)))
    return float(np.median(changes)) / MEDIAN_CHANGE if len(changes) >= LEAST_CHANGES else 0.0


@dataclass(frozen=True)
class Miss:
    """A KPI's relative `error` over the latest `weeks`, and the most that `chance` would explain."""

    kpi: str
    weeks: int
    error: float
    chance: float

    def __str__(self) -> str:
        span = f"{self.weeks} weeks" if self.weeks > 1 else "week"
        return f"{self.kpi} by {self.error:+.0%} over the latest {span}"


@dataclass(frozen=True)
class Drift:
    """`observed` has three rows, of cases and of the two `KPIS`, and a column for each week. `simulated` is by run."""

    mondays: tuple[str, ...]
    observed: Floats
    simulated: Floats

    @property
    def table(self) -> pd.DataFrame:
        """`week`, `kpi`, `cases`, `observed`, `simulated` with the range of the runs, and the signed error."""
        parts = []
        for row, kpi in enumerate(KPIS, start=1):
            runs = pd.DataFrame(self.simulated[:, row])
            figures = {"simulated": runs.mean(), "simulated_low": runs.min(), "simulated_high": runs.max()}
            known = {
                "week": self.mondays,
                "kpi": kpi,
                "cases": self.observed[0].astype(int),
                "observed": self.observed[row],
            }
            parts.append(pd.DataFrame(known | figures).dropna(subset="observed"))
        table = pd.concat(parts, ignore_index=True)
        return table.assign(error_percent=100 * (table["simulated"] / table["observed"] - 1))

    @property
    def misses(self) -> list[Miss]:
        """Of each KPI over each of the latest spans. A change in the last week would vanish in a mean over four."""
        found = []
        runs = len(self.simulated)
        for row, kpi in enumerate(KPIS if runs >= LEAST_RUNS else (), start=1):
            all_runs = self.simulated[:, row].sum(axis=0)
            known = np.flatnonzero(~np.isnan(self.observed[row] + all_runs))
            weekly = _weekly_spread(self.simulated[:, row, known].mean(axis=0), self.observed[row, known])
            for weeks in (known[-span:] for span in RECENT_WEEKS):
                cases = self.observed[0, weeks]
                if observed := cases @ self.observed[row, weeks]:
                    ratios = self.simulated[:, row, weeks] @ cases / observed
                    chance = max(
                        chance_reach(runs, 0.99) * ratios.std(ddof=1), WEEKLY_REACH * weekly / len(weeks) ** 0.5
                    )
                    found.append(Miss(kpi, len(weeks), float(ratios.mean() - 1), float(chance)))
        return found

    @property
    def stale(self) -> dict[str, Miss]:
        """The KPIs that miss by more than both the tolerance and chance, each with its longest such span."""
        return {miss.kpi: miss for miss in self.misses if abs(miss.error) > max(TOLERANCE, miss.chance)}

    @property
    def one_sided(self) -> dict[str, str]:
        """The KPIs that are too high or too low in so many weeks that it is no chance, each with that in words."""
        found = {}
        for kpi, weekly in self.table.dropna(subset="simulated").groupby("kpi"):
            error = weekly["cases"] @ weekly["simulated"] / max(weekly["cases"] @ weekly["observed"], 1e-9) - 1
            alike = int((np.sign(weekly["error_percent"]) == np.sign(error)).sum())
            if abs(error) > LEAST_BIAS and 2 * bdtr(len(weekly) - alike, len(weekly), 0.5) < ONE_SIDED_CHANCE:
                side = "high" if error > 0 else "low"
                found[str(kpi)] = f"{kpi} is too {side} in {alike} of {len(weekly)} weeks, by {abs(error):.0%} in all"
        return found

    @property
    def verdict(self) -> str:
        if self.one_sided and not self.stale:
            return (
                f"Fit the twin again on a recent log: its {' and '.join(self.one_sided.values())}. That is no chance."
            )
        if not self.misses:
            return f"Telling drift from chance takes at least {LEAST_RUNS} runs, and cases in the latest weeks."
        if self.stale:
            errors = " and ".join(map(str, self.stale.values()))
            return f"Fit the twin again on a recent log: it misses {errors}, beyond chance."
        if abs((worst := max(self.misses, key=lambda miss: abs(miss.error))).error) > TOLERANCE:
            return f"No clear drift. The twin misses {worst}, but chance could explain that in so short a time."
        return (
            f"No drift: the twin's mean times are within {TOLERANCE:.0%} of the latest week's, and of the latest few."
        )
