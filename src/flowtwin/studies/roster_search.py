"""Searches the placings of shifts by simulation. Every candidate sees the same patients, so noise mostly cancels."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

import numpy as np
import pandas as pd

from flowtwin.arrays import Ints
from flowtwin.clock import HOUR
from flowtwin.progress import Progress
from flowtwin.scenarios import Conditions
from flowtwin.simulation.execution import Workers
from flowtwin.simulation.model import Model
from flowtwin.simulation.summary import Summary
from flowtwin.studies.design import StudyDesign
from flowtwin.studies.replicating import Outputs, simulate_all
from flowtwin.studies.shift_patterns import Cover, ShiftPatterns
from flowtwin.studies.targets import Target
from flowtwin.studies.warnings import EVERYWHERE, overload

OVERLOADED_MISS = 1000.0
POLISH_ROUNDS = 3


@dataclass(frozen=True)
class Candidate:
    """`miss` is its worst miss of a target, as a share of that target: zero or less meets them all."""

    starts: Ints
    kpis: pd.DataFrame
    miss: float


@dataclass
class Search:
    """`cap` limits the share who leave. It counts only when it is broken, so that it never decides among the rest."""

    model: Model
    today: Conditions
    pool: str
    shifts: ShiftPatterns
    targets: Sequence[Target]
    cap: Target
    plan: StudyDesign
    breadth: int
    outputs: Outputs
    workers: Workers
    progress: Progress
    tried: dict[Cover, Candidate] = field(default_factory=dict)
    _promising: dict[int, dict[Cover, Ints]] = field(default_factory=dict)

    def conditions(self, cover: Cover, name: str = "candidate") -> Conditions:
        assert self.today.roster
        week = np.tile(np.repeat(cover, HOUR), 7)
        pools = tuple(replace(pool, week=week) if pool.name == self.pool else pool for pool in self.today.roster.pools)
        return replace(self.today, name=name, roster=replace(self.today.roster, pools=pools))

    def judge(self, starts: Ints, summaries: Sequence[Summary]) -> Candidate:
        kpis = pd.DataFrame([summary.profile.kpis for summary in summaries])
        misses = [target.miss(kpis[target.kpi].mean()) for target in self.targets]
        leaving = self.cap.miss(kpis[self.cap.kpi].mean())
        miss = np.max([*misses, leaving] if leaving > 0 else misses)
        # Another pool's overload is no fault of this one's roster, and is reported with the result.
        failed = np.isnan(miss) or {self.pool, EVERYWHERE} & set(overload(summaries))
        return Candidate(starts, kpis, OVERLOADED_MISS if failed else float(miss))

    def try_out(self, placings: dict[Cover, Ints], most: int) -> None:
        """Simulate those of the first few that are new."""
        new = [cover for cover in islice(placings, most) if cover not in self.tried]
        conditions = [self.conditions(cover) for cover in new]
        results = simulate_all(self.model, conditions, self.plan, self.outputs, self.workers, self._report)
        self.tried |= {cover: self.judge(placings[cover], own) for cover, own in zip(new, results, strict=True)}

    def best(self, count: int) -> Candidate:
        """The best placing of so many shifts that has been tried; at first, the most promising one."""
        if not any(len(candidate.starts) == count for candidate in self.tried.values()):
            self.try_out(self._placings(count), 1)
        return min((c for c in self.tried.values() if len(c.starts) == count), key=lambda candidate: candidate.miss)

    def polished(self, count: int) -> Candidate:
        """Try the promising placings, then move one shift at a time for as long as that helps."""
        self.try_out(self._placings(count), self.breadth)
        for _ in range(POLISH_ROUNDS):
            before = self.best(count)
            self.try_out(self.shifts.neighbours(before.starts), self.breadth)
            if self.best(count) is before:
                break
        return self.best(count)

    def fewest(self, most: int) -> int | None:
        """The fewest shifts that meet the targets, going up or down from what the offered load suggests."""
        low, high = self.shifts.fewest - 1, most + 1  # `low` is too few, and `high` is enough
        count = int(np.clip(round(self.shifts.load.sum() / 0.8 / self.shifts.length), low + 1, most))
        stride = 1
        while high - low > 1:
            low, high = (low, count) if self.best(count).miss <= 0 else (count, high)
            step = stride if high > most else -stride if low < self.shifts.fewest else (high + low) // 2 - count
            count = int(np.clip(count + step, low + 1, high - 1))
            stride = 2 * stride
        while self.shifts.fewest < high <= most and self.polished(high - 1).miss <= 0:
            high -= 1
        return high if high <= most else None

    def _placings(self, count: int) -> dict[Cover, Ints]:
        if count not in self._promising:
            self._promising[count] = self.shifts.placings(count)
        return self._promising[count]

    def _report(self, task: str, done: float, total: float, note: str = "", /) -> None:
        if total:
            self.progress(f"Trying more rosters, after {len(self.tried)}", done, total + 1e-9)
