"""Searches the numbers of shifts and beds by simulation. All candidates see the same patients, so noise cancels."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import permutations

import numpy as np
import pandas as pd

from flowtwin.simulation.summary import Summary
from flowtwin.studies.shift_patterns import Patterns, Placing
from flowtwin.studies.targets import Target
from flowtwin.studies.warnings import EVERYWHERE, overload

OVERLOADED_MISS = 1000.0
NEAR_MISS = 0.08  # of a target. A shift in a better place may make up for so much.
POLISH_ROUNDS = 2
FIRST_STRIDE = 1 / 16  # of a pool's shifts or beds
EXCHANGES = (-1, 1, -2, 2)  # of the pool with the dearer steps
AMPLE = 3  # times the highest load

Sizes = tuple[int, ...]  # the shifts or beds of each pool
Placings = tuple[Placing, ...]


@dataclass(frozen=True)
class Candidate:
    """`kpis` are means. One that `is_overloaded` in a pool that is being planned never wins."""

    placings: Placings
    kpis: "pd.Series[float]"
    is_overloaded: bool

    @classmethod
    def of(cls, placings: Placings, summaries: Sequence[Summary], pools: Sequence[str]) -> "Candidate":
        """Another pool's overload is no fault of the plan, and is reported with the result."""
        kpis = pd.DataFrame([summary.profile.kpis for summary in summaries]).mean()
        return cls(placings, kpis, bool({*pools, EVERYWHERE} & set(overload(summaries))))

    @property
    def sizes(self) -> Sizes:
        return tuple(placing.count for placing in self.placings)

    @property
    def cost(self) -> float:
        return sum(placing.cost for placing in self.placings)


@dataclass
class RosterSearch:
    """A `breadth` of other placings is tried at a time.

    `cap` limits the share who leave. It counts only when it is broken, so that it never decides among the rest.
    `corrections` are factors on each target's shortfall: from the search's own mean to what one can be sure of.
    That depends on which pool is tight, so a candidate takes those of the nearest sizes.
    """

    patterns: Mapping[str, Patterns]
    simulate: Callable[[Placings], Sequence[Summary]]
    targets: Sequence[Target]
    cap: Target
    breadth: int
    corrections: dict[Sizes, dict[Target, float]] = field(default_factory=dict)
    tried: dict[Placings, Candidate] = field(default_factory=dict)
    _ruled_out: set[Placings] = field(default_factory=set)

    @property
    def ample(self) -> Sizes:
        return tuple(max(each.count_for(AMPLE * each.load.max() + 4), each.fewest) for each in self.patterns.values())

    def miss(self, candidate: Candidate) -> float:
        """Its worst miss of a target, as a share of that target. Zero or less meets them all."""
        if candidate.is_overloaded:
            return OVERLOADED_MISS
        nearest = min(self.corrections, key=lambda sizes: _distance(sizes, candidate.sizes), default=())
        corrections = self.corrections.get(nearest, {})
        *misses, leaving = (
            each.miss(candidate.kpis[each.kpi], corrections.get(each, 1.0)) for each in (*self.targets, self.cap)
        )
        miss = float(np.nan_to_num(np.max([*misses, leaving] if leaving > 0 else misses), nan=OVERLOADED_MISS))
        return max(miss, NEAR_MISS) if candidate.placings in self._ruled_out else miss

    def rule_out(self, candidate: Candidate) -> None:
        """For one that has failed on other seeds, whatever it did on these."""
        self._ruled_out.add(candidate.placings)

    def best(self, sizes: Sizes) -> Candidate:
        """The best placings of these sizes that have been tried; at first, the most promising."""
        self._try(self._placings(sizes))
        return min((each for each in self.tried.values() if each.sizes == sizes), key=self.miss)

    def polished(self, sizes: Sizes, until_met: bool = True) -> Candidate:
        """Move one shift at a time, for as long as that helps."""
        for _ in range(POLISH_ROUNDS):
            before = self.best(sizes)
            for placings in self._neighbours(before.placings):
                if until_met and not 0 < self.miss(self.best(sizes)) < NEAR_MISS:
                    break
                self._try(placings)
            if self.best(sizes) is before:
                break
        return self.best(sizes)

    def cheapest(self, first: Sizes) -> Candidate:
        """That meets the targets, as `ample` sizes must. From the `first`, pools grow, shrink, and trade steps."""
        best = self._enough(first)
        while True:
            before = best
            for pool in np.argsort(self._step_costs(best))[::-1].tolist():
                best = self._fewest(best, pool)
            best = next(self._exchanges(best), best)
            if best is before:
                return best

    def _enough(self, sizes: Sizes) -> Candidate:
        """The cheapest that is known to meet the targets, once all pools have grown together until one does."""
        growth = FIRST_STRIDE
        while self.miss(self.best(sizes)) > 0 and sizes != self.ample:
            sizes = tuple(
                min(size + math.ceil(growth * size), most) for size, most in zip(sizes, self.ample, strict=True)
            )
            growth *= 2
        met = (each for each in self.tried.values() if self.miss(each) <= 0)
        return min(met, key=lambda each: each.cost, default=self.best(sizes))

    def _fewest(self, best: Candidate, pool: int) -> Candidate:
        """In longer strides while the targets are met, and then in shorter ones."""
        too_few = list(self.patterns.values())[pool].fewest - 1
        stride = max(round(FIRST_STRIDE * best.sizes[pool]), 1)
        while (enough := best.sizes[pool]) - too_few > 1:
            count = max(enough - stride, (enough + too_few) // 2)
            sizes = _with(best.sizes, pool, count)
            fewer = self.polished(sizes) if count == enough - 1 else self.best(sizes)
            if self.miss(fewer) <= 0 and fewer.cost <= best.cost:
                best = fewer
                stride *= 1 + (self.miss(fewer) < -NEAR_MISS)
            else:
                too_few = count
        return best

    def _exchanges(self, best: Candidate) -> Iterator[Candidate]:
        """Cheaper ones that meet the targets, with steps of one pool traded for as many of another as then pay."""
        patterns = list(self.patterns.values())
        steps = self._step_costs(best)
        for dear, cheap in permutations(range(len(patterns)), 2):
            for change in EXCHANGES if (steps[dear], dear) > (steps[cheap], cheap) else ():
                affordable = math.ceil(-change * steps[dear] / max(steps[cheap], 1e-9) - 1e-9) - 1
                sizes = _with(best.sizes, cheap, min(best.sizes[cheap] + affordable, self.ample[cheap]))
                sizes = _with(sizes, dear, sizes[dear] + change)
                if all(size >= each.fewest for size, each in zip(sizes, patterns, strict=True)):
                    traded = self.polished(sizes)
                    if self.miss(traded) <= 0 and traded.cost < best.cost:
                        yield traded

    def _step_costs(self, candidate: Candidate) -> list[float]:
        return [placing.cost / placing.count for placing in candidate.placings]

    def _placings(self, sizes: Sizes) -> Placings:
        return tuple(each.placing(size) for each, size in zip(self.patterns.values(), sizes, strict=True))

    def _neighbours(self, placings: Placings) -> Iterator[Placings]:
        for pool, (patterns, placing) in enumerate(zip(self.patterns.values(), placings, strict=True)):
            for other in patterns.neighbours(placing)[: self.breadth]:
                yield (*placings[:pool], other, *placings[pool + 1 :])

    def _try(self, placings: Placings) -> None:
        if placings not in self.tried:
            self.tried[placings] = Candidate.of(placings, self.simulate(placings), list(self.patterns))


def _distance(one: Sizes, other: Sizes) -> float:
    """Today's roster has no sizes, and is further than any plan."""
    return math.dist(np.log(one), np.log(other)) if one and other else math.inf


def _with(sizes: Sizes, pool: int, size: int) -> Sizes:
    return (*sizes[:pool], size, *sizes[pool + 1 :])
