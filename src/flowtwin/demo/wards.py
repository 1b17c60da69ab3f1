"""The wards of the invented hospital, for which admitted patients wait."""

import numpy as np

from flowtwin.clock import HOUR

FASTEST_HOUR = 15.5  # Wards free their beds after the morning's round.
PERSISTENCE = 0.6  # The correlation between one day's pace and the next's.


class Wards:
    """A pace for each hour, with a mean of 1, at which boarders use up their minutes. It repeats after `days`.

    On the scale of its logarithm, the pace moves by `swing` either way within a day, and has the standard deviation
    `day_spread` between days.
    """

    def __init__(self, swing: float, day_spread: float, days: int, chance: np.random.Generator) -> None:
        hours = np.arange(24) + 0.5
        by_hour = np.exp(swing * np.cos(2 * np.pi * (hours - FASTEST_HOUR) / 24))
        luck = chance.standard_normal(days)
        for day in range(1, days):
            luck[day] = PERSISTENCE * luck[day - 1] + np.sqrt(1 - PERSISTENCE**2) * luck[day]
        by_day = np.exp(day_spread * luck - day_spread**2 / 2)
        self.paces: list[float] = np.outer(by_day, by_hour / by_hour.mean()).ravel().tolist()
        self.steady = not (swing or day_spread)

    def boarding_minutes(self, since: float, minutes: float) -> float:
        """The time that passes for a patient who would board for `minutes` at a pace of 1."""
        if self.steady:
            return minutes
        now = since
        while True:
            hour = int(now // HOUR)
            pace = self.paces[hour % len(self.paces)]
            next_hour = (hour + 1) * HOUR
            if minutes <= pace * (next_hour - now):
                return now + minutes / pace - since
            minutes -= pace * (next_hour - now)
            now = next_hour
