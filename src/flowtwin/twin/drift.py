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
    def stale(self) -> dict[str, float]:
        """The KPIs whose error over the latest weeks is beyond both the tolerance and chance, with that error."""
        found, runs = {}, len(self.simulated)
        for row, kpi in enumerate(KPIS if runs >= LEAST_RUNS else (), start=1):
            usable = np.flatnonzero(~np.isnan(self.observed[row] + self.simulated[:, row].sum(axis=0)))[-RECENT_WEEKS:]
            if (
                len(usable)
                and (weight := self.observed[0, usable] / self.observed[0, usable].sum()) @ self.observed[row, usable]
            ):
                observed, simulated = weight @ self.observed[row, usable], self.simulated[:, row, usable] @ weight
                chance = student.ppf(0.995, runs - 1) * simulated.std(ddof=1) * np.sqrt(1 + 1 / runs)
                if abs(simulated.mean() - observed) > max(TOLERANCE * observed, chance):
                    found[kpi] = float(simulated.mean() / observed - 1)
        return found

    @property
    def verdict(self) -> str:
        if len(self.simulated) < LEAST_RUNS:
            return f"Telling drift from chance takes at least {LEAST_RUNS} runs."
        if not self.stale:
            return f"No drift: in the latest weeks the twin is within {TOLERANCE:.0%} of the log, or within chance."
        errors = " and ".join(f"{kpi} by {error:+.0%}" for kpi, error in self.stale.items())
        return f"Fit the twin again on a recent log: in the latest weeks it misses {errors}, which is more than chance."
