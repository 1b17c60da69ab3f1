"""Searches the placings of shifts by simulation. Every candidate sees the same patients, so noise mostly cancels."""

from collections.abc import Iterable, Sequence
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
FIRST_UTILISATION = 0.8  # The search for the fewest shifts starts from the staff that would be so busy.


@dataclass(frozen=True)
class Candidate:
    """`miss` is its worst miss of a target, as a share of that target: zero or less meets them all."""

    starts: Ints
    kpis: pd.DataFrame
    miss: float


@dataclass
class RosterSearch:
    """`cap` limits the share who leave. It counts only when it is broken, so that it never decides among the rest."""

    model: Model
    today: Conditions
    pool: str
    shifts: ShiftPatterns
    targets: Sequence[Target]
    cap: Target
    design: StudyDesign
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
        results = simulate_all(self.model, conditions, self.design, self.outputs, self.workers, self._report)
        self.tried |= {cover: self.judge(placings[cover], own) for cover, own in zip(new, results, strict=True)}

    def sample(self, counts: Iterable[int]) -> None:
        """Try the most promising placing of each number of shifts that is new. Tried together, they share plans."""
        known = {len(candidate.starts) for candidate in self.tried.values()}
        firsts = dict(next(iter(self._placings(count).items())) for count in counts if count not in known)
        if firsts:
            self.try_out(firsts, len(firsts))

    def best(self, count: int) -> Candidate:
        """The best placing of so many shifts that has been tried; at first, the most promising one."""
        self.sample([count])
        candidates = [candidate for candidate in self.tried.values() if len(candidate.starts) == count]
        return min(candidates, key=lambda candidate: candidate.miss)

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
        too_few = self.shifts.fewest - 1
        enough = most + 1
        suggested = round(self.shifts.load.sum() / FIRST_UTILISATION / self.shifts.length)
        count = int(np.clip(suggested, too_few + 1, most))
        stride = 1
        while enough - too_few > 1:
            if self.best(count).miss <= 0:
                enough = count
            else:
                too_few = count
            if enough > most:
                count += stride
            elif too_few < self.shifts.fewest:
                count -= stride
            else:
                count = (enough + too_few) // 2
            count = int(np.clip(count, too_few + 1, enough - 1))
            stride *= 2
        while self.shifts.fewest < enough <= most and self.polished(enough - 1).miss <= 0:
            enough -= 1
        return enough if enough <= most else None

    def _placings(self, count: int) -> dict[Cover, Ints]:
        if count not in self._promising:
            self._promising[count] = self.shifts.placings(count)
        return self._promising[count]

    def _report(self, task: str, done: float, total: float, note: str = "", /) -> None:
        if total:
            self.progress(f"Trying more rosters, after {len(self.tried)}", done, total + 1e-9)
