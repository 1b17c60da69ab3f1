"""The measures that a hospital's board asks for: of all cases, of each class, and of each day."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from flowtwin.arrays import Flags, Floats, Ints
from flowtwin.clock import DAY, HOUR
from flowtwin.logs.eventlog import EventLog
from flowtwin.logs.kpis import WITHIN_TARGET, WORST_DAY, is_within, left_unseen, mean_of, time_kpis, times_to_be_seen
from flowtwin.privacy import LEAST_GROUP, is_small
from flowtwin.selection import meets
from flowtwin.simulation.demand import Period
from flowtwin.simulation.profile import mean_by
from flowtwin.simulation.scorecard import Scorecard
from flowtwin.state.occupancy import mean_present, present_at

MONTH_DAYS = 28
OF_WORST_DAY = {"tpia_mean": 1, "los_mean": 1, WITHIN_TARGET: -1, "census_peak": 1}  # with the sign of what is worse
LONG_STAY_MINUTES = 12 * HOUR
WITHIN_12_HOURS = "within_12_hours_share"


@dataclass(frozen=True)
class Board:
    """The arrays have an entry for each case of the `log`. Those that are not `scored` count only in the census.

    `in_time` is 1 or 0 for a case with a target for being seen, and `boarding` is in minutes.
    """

    log: EventLog
    scored: Flags
    period: Period
    scorecard: Scorecard
    tpia: Floats
    left: Flags
    in_time: Floats
    boarding: Floats

    @classmethod
    def of(cls, log: EventLog, scored: Flags, period: Period, scorecard: Scorecard) -> "Board":
        tpia = times_to_be_seen(log)
        in_time = np.full(len(tpia), np.nan)
        for target in reversed(scorecard.seen_targets):
            own = meets(target.where, log.attributes)
            in_time[own] = is_within(tpia[own], target.minutes)
        boards = log.is_any(scorecard.boarding)
        boarding = np.bincount(log.case[boards], (log.done - log.previous_done)[boards], len(tpia))
        return cls(log, scored & log.whole, period, scorecard, tpia, left_unseen(log), in_time, boarding)

    @property
    def everyone(self) -> Flags:
        return np.ones(len(self.scored), dtype=bool)

    def kpis(self, cases: Flags) -> dict[str, float]:
        own = cases & self.scored
        log = self.log
        span = np.array([self.period.scored_from, self.period.scored_until])
        stay = (log.departure - log.arrival)[own]
        figures = time_kpis(
            self.tpia[own] if log.options.seen else None,
            stay,
            mean_of(self.left[own]),
            self.scorecard.target_stay_minutes,
        )
        figures[WITHIN_12_HOURS] = mean_of(is_within(stay, LONG_STAY_MINUTES))
        if self.scorecard.seen_targets:
            figures["seen_in_time_share"] = mean_of(self.in_time[own])
        # The few real boarders of a class, or of a short period, could be picked out by their hours.
        may_show = not self.period.is_real or (cases.all() and not is_small((self.boarding[own] > 0).sum()))
        if self.scorecard.boarding and may_show:
            figures["boarding_hours_a_day"] = float(self.boarding[own].sum() / HOUR * DAY / np.ptp(span))
        figures["census_mean"] = float(mean_present(span, log.arrival[cases], log.departure[cases])[0])
        by_day = self.by_day(cases)
        figures["census_peak"] = mean_of(by_day["census_peak"])
        for name, worse in OF_WORST_DAY.items():
            if name in by_day and np.ptp(span) >= MONTH_DAYS * DAY:
                months = sliding_window_view(worse * by_day[name], MONTH_DAYS)
                figures[name + WORST_DAY] = worse * mean_of(np.fmax.reduce(months, axis=1))
        return figures

    def by_day(self, cases: Flags) -> dict[str, Floats]:
        """A case counts on the day of its arrival."""
        log = self.log
        edges = day_edges(self.period.scored_from, self.period.scored_until)
        days = len(edges) - 1
        day = np.where(cases & self.scored, np.searchsorted(edges, log.arrival, side="right") - 1, -1)
        arrivals = np.bincount(day[day >= 0], minlength=days)
        stay = log.departure - log.arrival
        target = np.atleast_1d(self.scorecard.target_stay_minutes)[0]
        of_cases = {"tpia_mean": self.tpia} if log.options.seen else {}
        of_cases |= {"los_mean": stay, WITHIN_TARGET: 1.0 * is_within(stay, target), "left_share": 1.0 * self.left}
        figures = {"arrivals": 1.0 * arrivals} | {name: mean_by(day, each, days) for name, each in of_cases.items()}
        for values in figures.values():
            values[list(self.scorecard.hidden_days)] = np.nan
        present = (log.arrival[cases], log.departure[cases])
        return figures | {"census_mean": mean_present(edges, *present), "census_peak": 1.0 * _peaks(edges, *present)}

    def classes(self) -> Iterator[tuple[str, Flags]]:
        """Of every split, those that have cases and may be shown."""
        shown = self.scorecard.shown_classes
        for split in self.scorecard.splits:
            for name, cases in split.classes(self.log).items():
                size = (cases & self.scored).sum()
                if size and (shown is None or (name in shown and size >= LEAST_GROUP)):
                    yield name, cases


def day_edges(start: float, end: float) -> Floats:
    """The midnights between two moments, and those two."""
    return np.concatenate([[start], np.arange((start // DAY + 1) * DAY, end, DAY), [end]])


def _peaks(edges: Floats, arrival: Floats, departure: Floats) -> Ints:
    """The most who are present at once between each two edges."""
    moments = np.union1d(edges[:-1], arrival[(arrival > edges[0]) & (arrival < edges[-1])])
    return np.maximum.reduceat(present_at(moments, arrival, departure), np.searchsorted(moments, edges[:-1]))
