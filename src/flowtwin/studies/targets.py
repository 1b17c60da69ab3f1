"""Targets as people write them: `tpia_p90<=60`, `within_target_share>=90%`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from flowtwin.errors import InputError, within
from flowtwin.logs.kpis import TARGET_STAY_MINUTES, TargetStays
from flowtwin.logs.names import find_name

FORM = re.compile(r"\s*(.+?)\s*([<>\u2264\u2265])=?\s*(\d+\.?\d*|\.\d+)\s*(%?)\s*")
BETTER_HIGH = ("within_", "seen_in_time")
MOST_STAY_MINUTES = 10**9


def checked_stays(target_stay_minutes: TargetStays) -> TargetStays:
    """One number, or a tuple of several different ones. An empty list means the usual target."""
    stays = tuple(dict.fromkeys(np.atleast_1d(target_stay_minutes).tolist())) or (TARGET_STAY_MINUTES,)
    for stay in stays:
        within("--target-stay", stay, 0, MOST_STAY_MINUTES)
    return stays if len(stays) > 1 else stays[0]


@dataclass(frozen=True)
class Target:
    kpi: str
    limit: float
    at_most: bool = True

    @classmethod
    def parse(cls, text: str, kpis: Sequence[str]) -> "Target":
        if not (match := FORM.fullmatch(text)):
            raise InputError(f"--target is \"{text}\". Write a KPI and its limit, in quotes, like 'tpia_p90<=60'.")
        kpi = find_name(match[1], kpis, "KPI", "--target")
        limit = float(match[3]) / (100 if match[4] else 1)
        if "_share" in kpi.partition("[")[0] and limit > 1:
            raise InputError(f'--target is "{text}", but a share lies between 0 and 1. Write it as {limit:g}%.')
        if (at_most := match[2] in "<\u2264") == kpi.startswith(BETTER_HIGH):
            raise InputError(f'--target is "{text}", which more staff would take further away. Turn the sign around.')
        return cls(kpi, limit, at_most)

    @property
    def allowed(self) -> float:
        """The most shortfall that meets it."""
        return self.shortfall(self.limit)

    def shortfall(self, value: float) -> float:
        """From the best that there could be. Only shares have a lower limit."""
        return value if self.at_most else 1 - value

    def miss(self, value: float, factor: float = 1.0) -> float:
        """By what share of that which is allowed so many times its shortfall misses it. Zero or less meets it."""
        return (factor * self.shortfall(value) - self.allowed) / (self.allowed or 1.0)

    def __str__(self) -> str:
        return f"{self.kpi}{'<=' if self.at_most else '>='}{self.limit:g}"
