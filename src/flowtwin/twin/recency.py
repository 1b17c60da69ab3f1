"""Departments change. Where recent weeks predict the next one better than all weeks do, learning leans on them."""

from dataclasses import dataclass

import numpy as np

from flowtwin.arrays import Floats
from flowtwin.clock import WEEK

HALF_LIVES_WEEKS = (16.0, 8.0, 4.0, 2.0)  # longest first, since the first that is nearly as good as the best is taken
LEAST_WEEKS = 8  # Fewer give too few forecasts to compare.
LEAST_EVIDENCE = 6.0  # twice the log of the likelihood ratio; a steady department passes it in under 1 log of 100
LEAST_CASES = 400  # that the weights must add up to


@dataclass(frozen=True)
class Recency:
    """A case counts half for every `half_life_weeks` that it arrived before `latest`. None counts all alike."""

    latest: float
    half_life_weeks: float | None

    def __call__(self, wall: Floats) -> Floats:
        return 0.5 ** (np.maximum(self.latest - wall, 0) / WEEK / (self.half_life_weeks or np.inf))

    @classmethod
    def learn(cls, wall: Floats, totals: Floats, amounts: Floats, cases: int) -> "Recency":
        """Choose by how well each week's `totals` per `amounts` is forecast from the weeks before it alone.

        `totals` may have several columns, on like scales, whose errors add up.
        """
        latest = float(wall.max())
        age = ((latest - wall) // WEEK).astype(int)
        total = np.column_stack([np.bincount(age, column)[::-1] for column in np.atleast_2d(totals.T)])
        amount = np.bincount(age, amounts)[::-1]
        weeks = np.count_nonzero(amount)
        cases_a_week = cases / len(amount)
        allowed = [half for half in HALF_LIVES_WEEKS if cases_a_week * half / np.log(2) >= LEAST_CASES]
        steady = _forecast_error(total, amount, np.inf)
        if weeks < LEAST_WEEKS or not allowed or steady < 1e-12:
            return cls(latest, None)
        errors = np.array([_forecast_error(total, amount, half) for half in allowed])
        evidence = weeks * np.log(steady / errors)
        if evidence.max() < LEAST_EVIDENCE:
            return cls(latest, None)
        nearly_best = evidence >= evidence.max() - 1
        return cls(latest, allowed[int(np.argmax(nearly_best))])


def _forecast_error(total: Floats, amount: Floats, half_life: float) -> float:
    kept = 0.5 ** (1 / half_life)
    past_total = 0.0
    past_amount = 0.0
    error = 0.0
    for week in range(len(total)):
        if week >= 2 and amount[week] and past_amount:
            miss = total[week] / amount[week] - past_total / past_amount
            error += amount[week] * (miss**2).sum()
        past_total = kept * past_total + total[week]
        past_amount = kept * past_amount + amount[week]
    return error
