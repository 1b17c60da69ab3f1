"""A twin's error week by week, and whether the department has moved away from it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.stats import t as student

from flowtwin.arrays import Floats

KPIS = ("tpia_mean", "los_mean")
RECENT_WEEKS = 4
TOLERANCE = 0.10
LEAST_RUNS = 5


def chance_reach(runs: int, confidence: float) -> float:
    """How many standard deviations of the runs the observed period, which is one more draw, may lie from their mean."""
    return float(student.ppf((1 + confidence) / 2, runs - 1) * np.sqrt(1 + 1 / runs))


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
    def recent(self) -> dict[str, tuple[float, float]]:
        """For each KPI, its relative error over the latest weeks, and the most that chance would explain."""
        found, runs = {}, len(self.simulated)
        for row, kpi in enumerate(KPIS if runs >= LEAST_RUNS else (), start=1):
            weeks = np.flatnonzero(~np.isnan(self.observed[row] + self.simulated[:, row].sum(axis=0)))[-RECENT_WEEKS:]
            cases = self.observed[0, weeks]
            if observed := cases @ self.observed[row, weeks]:
                ratios = self.simulated[:, row, weeks] @ cases / observed
                chance = chance_reach(runs, 0.99) * ratios.std(ddof=1)
                found[kpi] = float(ratios.mean() - 1), float(chance)
        return found

    @property
    def stale(self) -> dict[str, float]:
        """The KPIs whose recent error is beyond both the tolerance and chance, with that error."""
        return {kpi: error for kpi, (error, chance) in self.recent.items() if abs(error) > max(TOLERANCE, chance)}

    @property
    def verdict(self) -> str:
        if not self.recent:
            return f"Telling drift from chance takes at least {LEAST_RUNS} runs, and cases in the latest weeks."
        if self.stale:
            errors = " and ".join(f"{kpi} by {error:+.0%}" for kpi, error in self.stale.items())
            return f"Fit the twin again on a recent log: over the latest weeks it misses {errors}, beyond chance."
        if (worst := max(abs(error) for error, _ in self.recent.values())) > TOLERANCE:
            return f"Taken together, the latest weeks are {worst:.0%} off, which chance could explain in so few cases."
        return f"No drift: over the latest weeks together, the twin is within {TOLERANCE:.0%} of the log."
