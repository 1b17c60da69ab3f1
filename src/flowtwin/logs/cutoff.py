"""Which cases an edge of the extract, or a gap in it, has cut short.

A case that stops just before an edge has either ended or is still running. The cases far from the edge tell how
often its last activity ends a case, and how long the next step takes otherwise. With time reversed, the same
question is whether a case that shows up just after an edge began there.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import xlogy

from flowtwin.arrays import Flags, Floats, Ints
from flowtwin.logs.coverage import gaps_after
from flowtwin.logs.eventlog import EventLog

LIKELY = 0.5  # A case is cut off if that is the likelier reading.
# Where nothing else suggests a cut, as when arrivals stop and the last cases run out, more is needed.
NEARLY_CERTAIN = 0.95
DRAINED_ARRIVALS = 10  # mean gaps between arrivals, from the last arrival to the last event
MIN_CONTINUATIONS = 3  # An activity that fewer cases go on from is an end.
CUT_AT_A_GAP = 3  # cases that a gap must cut off to count as a hole, and not as a closure
SELDOM = 0.05  # the share of an activity's events that end a case, away from the edge
PILE_UP_RATIO = 10  # that share near the edge, over that away from it
PILE_UP_EVIDENCE = 8.0  # a log likelihood ratio
SPANNING_PER_CUT = 4  # A hole cuts off at least one case for so many that span it.
NEAR_GAP_QUANTILE = 0.9  # A case is near a gap if it lies within this quantile of the stays.
LONG_STAY_QUANTILE = 0.95  # Pauses beyond the longest one seen die out over at least this quantile of the stays.
FITTING_ROUNDS = 50  # Of expectation-maximisation, for the one share that it fits.


@dataclass(frozen=True)
class _Sequences:
    """Events by case and time, and the times at which recording stopped: at each gap, and at the end."""

    activity: Ints
    time: Floats
    bounds: Ints
    edges: Floats

    def reversed(self, edges: Floats) -> "_Sequences":
        activity = self.activity[::-1]
        time = -self.time[::-1]
        bounds = self.bounds[-1] - self.bounds[::-1]
        return _Sequences(activity, time, bounds, -edges[::-1])


def mark_cut_off(log: EventLog, arrival_given: Flags) -> EventLog:
    """The log with `began`, `finished` and `intact` withdrawn from the cases that it does not hold whole."""
    silences = _silences(log)
    stopped = np.append(silences[:, 0], log.done.max())
    forward = _Sequences(log.activity, log.done, log.bounds, stopped)
    resumed = np.insert(silences[:, 1], 0, log.done.min())
    if log.options.end or log.options.steps:
        running = ~log.cases["finished"].to_numpy()
    else:
        running = _running(forward) & ~_has(log, log.options.left)
    first = log.done[log.bounds[:-1]]
    period = np.searchsorted(resumed, first, side="right") - 1
    # A recorded arrival from after the edge proves that nothing is missing.
    arrived_inside = arrival_given & (log.arrival >= resumed[period])
    late = _running(forward.reversed(resumed))[::-1] & ~arrived_inside
    began = log.cases["began"] & ~late
    finished = log.cases["finished"] & ~running
    intact = log.cases["intact"] & ~_across_holes(log, silences, running, late)
    return replace(log, cases=log.cases.assign(began=began, finished=finished, intact=intact))


def _across_holes(log: EventLog, silences: Floats, running: Flags, late: Flags) -> Flags:
    """While a service is closed its cases wait. Where a gap cuts off others, those that span it have lost steps."""
    first = log.done[log.bounds[:-1]]
    damaged = np.zeros(len(running), dtype=bool)
    long_stay = np.quantile(log.departure - log.arrival, NEAR_GAP_QUANTILE)
    for stop, resume in silences:
        across = (first <= stop) & (log.departure >= resume)
        cut = running & (log.departure <= stop) & (log.departure >= stop - long_stay)
        cut |= late & (first >= resume) & (first <= resume + long_stay)
        if cut.sum() >= max(CUT_AT_A_GAP, across.sum() / SPANNING_PER_CUT):
            damaged |= across
    return damaged


def _has(log: EventLog, activities: tuple[str, ...]) -> Flags:
    return np.logical_or.reduceat(log.is_any(activities), log.bounds[:-1])


def _silences(log: EventLog) -> Floats:
    """In each gap of the arrivals, the longest stretch with no event at all, as rows of (from, to)."""
    wall, position = np.unique(log.clock.wall(log.arrival), return_index=True)
    gaps = gaps_after(wall)
    times = np.sort(log.done) if len(gaps) else log.done
    found = []
    for before, after in zip(log.arrival[position[gaps]], log.arrival[position[gaps + 1]], strict=True):
        inside = times[np.searchsorted(times, before) : np.searchsorted(times, after) + 1]
        if len(inside) > 1:
            longest = np.argmax(np.diff(inside))
            found.append(inside[longest : longest + 2])
    return np.array(found).reshape(-1, 2)


def _running(traces: _Sequences) -> Flags:
    """Which cases probably went on beyond the next edge."""
    last = traces.bounds[1:] - 1
    edge = np.searchsorted(traces.edges, traces.time)
    room = traces.edges[edge] - traces.time
    continues = np.ones(len(traces.time), dtype=bool)
    continues[last] = False
    pause = np.diff(traces.time, append=np.nan)
    stays = traces.time[last] - traces.time[traces.bounds[:-1]]
    long_stay = float(np.quantile(stays, LONG_STAY_QUANTILE))
    chance = np.zeros(len(last))
    for activity in np.unique(traces.activity[last]):
        stopped = traces.activity[last] == activity
        went_on = (traces.activity == activity) & continues
        if went_on.sum() >= MIN_CONTINUATIONS:
            silence = room[last[stopped]]
            likely = _chance_of_running(silence, np.sort(pause[went_on]), long_stay)
            chance[stopped] = np.maximum(likely, silence <= _pile_up(silence, room[went_on]))
    abrupt = (edge[last] == len(traces.edges) - 1) & ~_drained(traces)
    return chance > np.where(abrupt, LIKELY, NEARLY_CERTAIN)


def _chance_of_running(silence: Floats, pauses: Floats, long_stay: float) -> Floats:
    """For cases that stop at one activity, given the sorted pauses that followed it in other cases.

    The share of cases that end at the activity is fitted by expectation-maximisation, as in a cure model.
    """
    longer = len(pauses) - np.searchsorted(pauses, silence)
    # Long pauses are the likeliest to be cut off themselves, so their tail goes on beyond the longest one seen.
    beyond_longest = np.maximum(silence - pauses[-1], 0)
    tail = np.exp(-beyond_longest / max(pauses[-1], long_stay, 1e-9))
    survival = (longer + tail) / (len(pauses) + 1)
    chance = np.zeros(len(silence))
    for _ in range(FITTING_ROUNDS):
        ending = max((1 - chance).sum() / (len(silence) + len(pauses)), 1e-12)
        chance = (1 - ending) * survival / ((1 - ending) * survival + ending)
    return chance


def _pile_up(silence: Floats, room: Floats, needed: float = PILE_UP_EVIDENCE) -> float:
    """How far from the edge cases stop at an activity much more often than elsewhere. -1 if they do not.

    This finds a queue that waits longer than any before it. `room` is the distance to the edge of the activity's
    other events. The distance is the one with the best binomial likelihood ratio.
    """
    reach = np.sort(silence)
    near = np.searchsorted(reach, reach, side="right")
    near_events = near + np.searchsorted(np.sort(room), reach, side="right")
    stops = len(reach)
    events = len(reach) + len(room)
    apart = _log_likelihood(near, near_events) + _log_likelihood(stops - near, events - near_events)
    evidence = apart - _log_likelihood(stops, events)
    elsewhere = (stops - near + 1) / np.maximum(events - near_events, 1)
    excess = (near > PILE_UP_RATIO * elsewhere * near_events) & (elsewhere < SELDOM) & (near_events < events / 2)
    best = np.argmax(np.where(excess, evidence, 0))
    if not excess[best] or evidence[best] < needed:
        return -1.0
    # A dense pile hides a thinner one behind it, such as the low priorities of the same queue.
    found = float(reach[best])
    if found == reach[-1]:
        return found
    return max(found, _pile_up(silence[silence > found], room[room > found], PILE_UP_EVIDENCE / 2))


def _log_likelihood(stops: Ints | int, events: Ints | int) -> Floats:
    """The log-likelihood of so many stops among so many events, at the share that suits them best."""
    share = stops / np.maximum(events, 1)
    return xlogy(stops, share) + xlogy(events - stops, 1 - share)


def _drained(traces: _Sequences) -> bool:
    """Whether arrivals stop well before the events do, as in an extract of whole cases."""
    first = traces.time[traces.bounds[:-1]]
    quiet_minutes = traces.edges[-1] - first.max()
    return bool(quiet_minutes * len(first) > DRAINED_ARRIVALS * np.ptp(first))
