"""Learns who is taken first, from who was started ahead of whom.

A step's score is the time that it has waited plus a credit for its activity and attributes. No credit is first come,
first served; a huge one is strict priority; between them, priority grows with waiting.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from flowtwin.arrays import Floats, Ints
from flowtwin.compiled import compiled
from flowtwin.staffing.pool_steps import PoolSteps

LAPSE = 0.02  # The share of choices that follow no rule, so that a few wrongly recovered ones cannot bend it.
PAIRS_A_START = 2  # More pairs from one choice add little, since they share the step that was taken.
MOST_PAIRS = 30_000  # bounds the time of a fit
LEAST_PAIRS = 30  # Fewer choices cannot tell a rule from chance.
PENALTY = 0.003  # on the squared log odds of a credit
CLEAR_LOG_ODDS = 3.0  # A smaller gap between two credits cannot be a tier.
STRICT_LOG_ODDS = 100.0  # as good as certain
LEAST_AGEING_GAIN = 0.005  # log likelihood for each choice across a gap
LEAST_SHARPNESS = 0.05  # log odds for each mean wait
MOST_ITERATIONS = 150  # of one fit, which the next round of refinement continues


@dataclass(frozen=True)
class Discipline:
    """Of two waiting steps, the log odds that one goes first are `sharpness` times its lead in minutes."""

    credit: Floats
    sharpness: float = 0.0
    agreement: float = np.nan  # the share of observed choices that the score gets right

    @classmethod
    def first_come_first_served(cls, activities: int, features: int) -> "Discipline":
        return cls(np.zeros((activities, features)))

    def credits(self, activity: Ints, features: Floats) -> Floats:
        return np.einsum("sf,sf->s", self.credit[activity], features)

    def log_odds(self, steps: PoolSteps) -> Floats:
        credit = self.credits(steps.activity, steps.features)
        later_by = steps.ready - steps.ready[0]
        return self.sharpness * (credit - later_by)


def learn_discipline(
    steps: PoolSteps, start: Floats, rng: np.random.Generator, earlier: Discipline | None = None
) -> Discipline:
    """Pairwise logistic regression, on a step that was started and one that was left waiting."""
    in_turn = Discipline.first_come_first_served(steps.activity_count, steps.features.shape[1])
    earlier = earlier or in_turn
    taken, passed = _choices(steps, start, rng)
    if len(taken) < LEAST_PAIRS:
        return in_turn
    chosen = rng.permutation(len(taken))[:MOST_PAIRS]
    taken = taken[chosen]
    passed = passed[chosen]
    lead = steps.ready[passed] - steps.ready[taken]
    unit = max(float(np.abs(lead).mean()), 1e-9)
    design = np.column_stack([lead / unit, _classes(steps, taken) - _classes(steps, passed)])
    guess = np.append(unit, earlier.credit) * earlier.sharpness
    limits = [(LEAST_SHARPNESS, None)] + [(None, None)] * earlier.credit.size
    options = {"maxiter": MOST_ITERATIONS}
    fit = minimize(_loss, guess, (design,), "L-BFGS-B", jac=True, bounds=limits, options=options).x
    sharpness = float(fit[0] / unit)
    credit = fit[1:].reshape(earlier.credit.shape) / sharpness
    agreement = float((design @ fit > 0).mean())
    return Discipline(credit, sharpness, agreement)


def strict_tiers(
    steps: PoolSteps, start: Floats, discipline: Discipline, rng: np.random.Generator
) -> tuple[float, ...]:
    """The gaps between credits that waiting was never seen to bridge.

    A fitted credit is only as large as the log's longest waits require. Without tiers, strict priority would turn
    into priority that grows with waiting in just those scenarios whose waits are longer.
    """
    taken, passed = _choices(steps, start, rng)
    credit = discipline.credits(steps.activity, steps.features)
    odds = discipline.log_odds(steps)
    tiers = []
    levels = np.unique(credit)
    for gap in np.flatnonzero(discipline.sharpness * np.diff(levels) > CLEAR_LOG_ODDS):
        between = float(levels[gap : gap + 2].mean())
        upward = (credit[taken] > between).astype(int) - (credit[passed] > between)
        as_fitted = (odds[taken] - odds[passed])[upward != 0]
        strict = STRICT_LOG_ODDS * upward[upward != 0]
        gain = _log_likelihood(as_fitted) - _log_likelihood(strict)
        if len(strict) >= LEAST_PAIRS and gain < LEAST_AGEING_GAIN * len(strict):
            tiers.append(between)
    return tuple(tiers)


def _choices(steps: PoolSteps, start: Floats, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """Pairs of a step that was taken and one that was passed over for it, by a server who could take either."""
    order = np.argsort(start, kind="stable")
    uniform = rng.random((len(steps), PAIRS_A_START))
    taken, passed = _pairs(steps.ready, start, order, uniform)
    servers = steps.servers
    on_duty = np.column_stack([group.at(start[taken]) > 0 for group in servers.groups])
    is_choice = ~(on_duty & servers.takes[steps.line[taken]] & ~servers.takes[steps.line[passed]]).any(axis=1)
    return taken[is_choice], passed[is_choice]


def _log_likelihood(log_odds: Floats) -> float:
    chance = LAPSE / 2 + (1 - LAPSE) * expit(log_odds)
    return np.log(chance).sum()


def _classes(steps: PoolSteps, rows: Ints) -> Floats:
    classes = np.zeros((len(rows), steps.activity_count, steps.features.shape[1]))
    classes[np.arange(len(rows)), steps.activity[rows]] = steps.features[rows]
    return classes.reshape(len(rows), -1)


def _loss(weights: Floats, design: Floats) -> tuple[float, Floats]:
    sure = expit(design @ weights)
    chance = LAPSE / 2 + (1 - LAPSE) * sure
    slope = (1 - LAPSE) * sure * (1 - sure) / chance
    gradient = PENALTY * weights - slope @ design
    penalty = PENALTY / 2 * weights @ weights
    return float(penalty - np.log(chance).sum()), gradient


@compiled
def _pairs(ready: Floats, start: Floats, order: Ints, uniform: Floats) -> tuple[Ints, Ints]:
    """For each start, a few of the steps that were waiting then."""
    taken = np.empty(uniform.size, np.int64)
    passed = np.empty(uniform.size, np.int64)
    waiting = np.empty(len(ready), np.int64)
    place = np.full(len(ready), -1)
    count = 0
    size = 0
    entered = 0
    for step in order:
        while entered < len(ready) and ready[entered] < start[step]:
            if start[entered] > ready[entered]:
                waiting[size] = entered
                place[entered] = size
                size = size + 1
            entered += 1
        if place[step] < 0:
            continue
        size -= 1
        last = waiting[size]
        waiting[place[step]] = last
        place[last] = place[step]
        for draw in uniform[step, :size]:
            other = waiting[int(draw * size)]
            if start[other] > start[step]:
                taken[count] = step
                passed[count] = other
                count = count + 1
    return taken[:count], passed[:count]
