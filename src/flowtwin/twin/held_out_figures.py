"""What tests a twin beside the usual KPIs: busy days, the chance in each figure, and the forecast to beat."""

import numpy as np
from scipy.special import stdtrit

from flowtwin.arrays import Flags, Floats, Ints
from flowtwin.clock import DAY, WEEK
from flowtwin.logs.eventlog import EventLog
from flowtwin.logs.kpis import TARGET_STAY_MINUTES, kpis, left_unseen, mean_of, time_kpis, times_to_be_seen
from flowtwin.privacy import LEAST_GROUP

BUSY_MINUS_QUIET = "los_busy_minus_quiet"
LATEST_WEEKS = 8
LEAST_LATEST_CASES = 200
LEAST_DAYS = 10  # so that each fifth has two
RESAMPLES = 200


def busy_and_quiet_days(wall: Floats) -> tuple[Ints, Ints]:
    """The fifth of days with most of these arrivals, and that with fewest. The first and last may be cut short."""
    days, arrivals = np.unique((wall // DAY).astype(int), return_counts=True)
    in_order = days[1:-1][np.argsort(arrivals[1:-1], kind="stable")]
    fifth = round(len(in_order) / 5) if len(in_order) >= LEAST_DAYS else 0
    return in_order[len(in_order) - fifth :], in_order[:fifth]


def busy_minus_quiet(log: EventLog, days: tuple[Ints, Ints]) -> float:
    """In the mean stay of those who arrive on them. Busy days are a natural experiment with more arrivals."""
    day = log.clock.wall(log.arrival) // DAY
    busy, quiet = ((log.departure - log.arrival)[log.whole & np.isin(day, each)] for each in days)
    return mean_of(busy) - mean_of(quiet) if min(len(busy), len(quiet)) >= LEAST_GROUP else np.nan


def latest_kpis(log: EventLog, cases: Flags) -> dict[str, float]:
    """Of the last weeks of these cases, or of as many more as hold enough. A twin must beat repeating them."""
    arrival = log.arrival[cases]
    if len(arrival) < LEAST_GROUP:
        return {}
    latest = log.select(
        cases & (log.arrival >= min(arrival[-1] - LATEST_WEEKS * WEEK, arrival[-LEAST_LATEST_CASES:][0]))
    )
    return kpis(latest) | {
        BUSY_MINUS_QUIET: busy_minus_quiet(latest, busy_and_quiet_days(latest.clock.wall(latest.arrival)))
    }


def chance_variation(log: EventLog, days: tuple[Ints, Ints]) -> dict[str, float]:
    """How far each figure of a log might as well have come out, 19 times in 20, by drawing its days again."""
    rng = np.random.default_rng(0)
    whole = np.flatnonzero(log.whole)
    day = log.clock.wall(log.arrival[whole]) // DAY
    cases_of = {each: whole[day == each] for each in np.unique(day).tolist()}
    stay = log.departure - log.arrival
    tpia = times_to_be_seen(log)
    left = left_unseen(log)

    def drawn(among: list[float]) -> Ints:
        among = [each for each in among if each in cases_of]
        return np.concatenate([whole[:0], *(cases_of[each] for each in rng.choice(among, len(among)))])

    freedom = len(cases_of) - 1
    if freedom < 1:
        return {}
    figures = []
    for _ in range(RESAMPLES):
        cases = drawn(list(cases_of))
        own = time_kpis(
            tpia[cases] if log.options.seen else None, stay[cases], mean_of(left[cases]), TARGET_STAY_MINUTES
        )
        busy, quiet = (mean_of(stay[drawn(each.tolist())]) for each in days)
        figures.append(own | {BUSY_MINUS_QUIET: busy - quiet})
    reach = stdtrit(freedom, 0.975) * np.sqrt(1 + 1 / freedom)
    return {name: float(reach * np.std([each[name] for each in figures])) for name in figures[0]}
