"""Replays the log's own visits at one pool, several times over and with fixed draws."""

from dataclasses import replace

import numpy as np

from flowtwin.arrays import Flags, Floats, Ints
from flowtwin.autoregression import standard_path
from flowtwin.clock import DAY, HOUR, WEEK
from flowtwin.engine.queue_replay import recover_starts
from flowtwin.engine.shifts import Servers, Shifts
from flowtwin.engine.visit_replay import BED, LAST_STEP, STAFF, PlannedSteps, Served, replay_visits
from flowtwin.staffing.direct_estimate import DirectEstimate
from flowtwin.staffing.pool_visits import PoolVisits, Recorded
from flowtwin.staffing.queues import Habits, Turnaround
from flowtwin.staffing.time_off import SHIFT_MINUTES, TimeOffDraws, with_time_off


class PoolReplay:
    """The log is repeated end to end, `span` minutes apart, so that one run makes all the repeats.

    `planned` has the steps of all repeats, as the log shows them, and `row` the row of the `visits` that each repeats.
    Those at the positions `own` are the pool's. The others take and give back the beds that its patients are in.
    """

    def __init__(self, direct: DirectEstimate, visits: PoolVisits, repeats: int, rng: np.random.Generator) -> None:
        self.direct = direct
        self.visits = visits
        self.repeats = repeats
        since = visits.arrival[0]
        self.origin = since - (since + direct.utc_offset) % DAY  # a local midnight
        self.span = ((visits.last_moment - self.origin) // WEEK + 2) * WEEK
        self.servers = self._repeated(direct.steps.servers)
        self._beds = self._repeated(direct.beds.steps.servers) if direct.beds else self.servers
        self._whole_minutes = bool((visits.observed.left % 1 == 0).all())

        # The first steps of all repeats come first.
        repeat, row = np.divmod(np.arange(repeats * len(visits)), len(visits))
        order = np.argsort(row >= len(visits.arrival), kind="stable")
        position = np.argsort(order)
        repeat = repeat[order]
        self.row = row = row[order]
        self.logged = logged = visits.planned.at(row)
        self.own = np.flatnonzero(logged.kind == visits.own_kind)
        following = visits.following[row]
        following = np.where(following == LAST_STEP, LAST_STEP, position[repeat * len(visits) + following])
        self.before = np.full(len(row), LAST_STEP)
        self.before[following[following != LAST_STEP]] = np.flatnonzero(following != LAST_STEP)
        self.planned = PlannedSteps(
            arrival=(visits.arrival + self.span * np.arange(repeats)[:, None]).ravel(),
            following=following,
            delay=visits.delay[row],
            kind=logged.kind,
            line=np.zeros(len(row), dtype=np.int64),
            at_once=np.zeros(len(row), dtype=bool),
            credit=np.zeros(len(row)),
            minutes=logged.minutes,
            turnaround=np.zeros(len(row)),
            patience=np.full(len(row), np.inf),
        )
        self._fill_in(direct, self.own, rng)

        self._hour = ((_usual_ready(visits)[row] - self.origin + repeat * self.span) // HOUR).astype(int)[self.own]
        self._own_score = rng.standard_normal(len(self.own))
        self.turnaround_level = rng.random(len(self.own))
        self._pace_shocks = rng.standard_normal(self._hour.max() + 1)
        self._time_off = TimeOffDraws.around(rng.random(int(repeats * self.span // SHIFT_MINUTES)), rng)
        self._bed_steps = np.flatnonzero(logged.kind == BED)
        if direct.beds:
            self._fill_in(direct.beds, self._bed_steps, rng)
            self._cleaning_level = rng.random(len(self._bed_steps))

    def scores(self, habits: Habits) -> Floats:
        """A normal score for the length of each of the pool's steps, which those of one shift partly share."""
        pace = standard_path(self._pace_shocks, np.exp(-1 / habits.pace_hours))
        return np.sqrt(habits.pace_share) * pace[self._hour] + np.sqrt(1 - habits.pace_share) * self._own_score

    def with_own(self, **columns: Floats | Ints) -> PlannedSteps:
        """The plans, with these values for the pool's steps."""
        changed = {name: getattr(self.planned, name).copy() for name in columns}
        for name, values in columns.items():
            changed[name][self.own] = values
        return self.planned._replace(**changed)

    def run(
        self, planned: PlannedSteps, habits: Habits, cleaning: Turnaround | None, corridor: tuple[int, ...] = ()
    ) -> Served:
        """`cleaning` is that of the beds which the pool's patients are in. A `corridor` replaces that of the beds."""
        patience = planned.patience.copy()
        patience[slice(None) if self.direct.unstamped_beds else self.own] *= habits.patience_factor
        turnaround = planned.turnaround.copy()
        if cleaning:
            turnaround[self._bed_steps] = cleaning.draw(self._cleaning_level)
        *reserved, general = self.servers.groups
        end = self.origin + self.repeats * self.span
        present = with_time_off(general, end, habits.absence, habits.breaks, self._time_off, self.origin)
        present = Shifts(np.append(present.starts, end), np.append(present.servers, general.servers[-1]))
        staff = replace(self.servers, groups=(*reserved, present))
        beds = replace(self._beds, corridor=corridor) if corridor else self._beds
        return replay_visits(planned._replace(patience=patience, turnaround=turnaround), staff, habits.hurry, beds)

    def recorded(self, served: Served) -> Recorded:
        """The pool's steps, as the log would record them."""
        step, *times = served
        ready, start, left, given_back = map(np.rint, times) if self._whole_minutes else times
        bed_wait = np.zeros(len(step))
        if self.direct.unstamped_beds:
            ready, bed_wait = self._as_swept(Served(step, ready, start, left, given_back))
        every = Recorded(self.row[step], ready, start, left, bed_wait)
        return every.of_pool(self.planned.kind[step], self.direct)

    def _as_swept(self, served: Served) -> tuple[Floats, Floats]:
        """When steps were ready and had waited for a bed, going by the sweep that the log itself went through."""
        beds = self.direct.beds
        assert beds
        step = served.step
        row_of = np.full(len(self.row) + 1, LAST_STEP)
        row_of[step] = np.arange(len(step))
        taking = np.flatnonzero((self.planned.kind[step] == BED) & ~np.isnan(served.given_back))
        taking = taking[self.planned.following[step[taking]] != LAST_STEP]
        first = row_of[self.planned.following[step[taking]]]
        at_pool: Flags = self.planned.kind[step[first]] == STAFF
        done = served.left[np.where(at_pool, first, taking)]
        busy_after = np.maximum(served.given_back[taking] - done, 0) + beds.turnaround.minutes
        swept = recover_starts(served.ready[taking], done, busy_after, self._beds, self.planned.line[step[taking]])
        ready = served.ready.copy()
        ready[first[at_pool]] = swept.start[at_pool]
        bed_wait = np.zeros(len(step))
        bed_wait[first] = swept.start - served.ready[taking]
        return ready, bed_wait

    def _fill_in(self, direct: DirectEstimate, rows: Ints, rng: np.random.Generator) -> None:
        case = self.logged.case[rows]
        activity = self.logged.activity[rows]
        self.planned.line[rows] = direct.pool.line[case]
        self.planned.credit[rows] = direct.credits(case, activity)
        self.planned.patience[rows] = direct.draw_patience(case, activity, rng)
        if direct.holds:
            self.planned.at_once[rows] = direct.holds.at_once[case]

    def _repeated(self, servers: Servers) -> Servers:
        return replace(servers, groups=tuple(map(self._repeated_shifts, servers.groups)))

    def _repeated_shifts(self, shifts: Shifts) -> Shifts:
        """Between two repeats the pool is fully staffed, so that every step is served."""
        end = self.visits.last_moment
        starts = np.append(self.origin, shifts.starts[(shifts.starts > self.origin) & (shifts.starts <= end)])
        servers = shifts.at(starts)
        starts = np.append(starts, end + 1)
        servers = np.append(servers, max(servers.max(), 1))
        repeated = starts + self.span * np.arange(self.repeats)[:, None]
        return Shifts(repeated.ravel(), np.tile(servers, self.repeats))


def _usual_ready(visits: PoolVisits) -> Floats:
    """When each step would be ready after the mean sojourns. As in a twin's plans, that hour sets its pace."""
    steps = visits.planned
    sojourn = np.bincount(steps.kind, steps.left - steps.ready) / np.maximum(np.bincount(steps.kind), 1)
    ready = np.empty(len(visits))
    ready[: len(visits.arrival)] = visits.arrival
    rows = np.arange(len(visits.arrival))
    while len(rows := rows[visits.following[rows] != LAST_STEP]):
        following = visits.following[rows]
        ready[following] = ready[rows] + sojourn[steps.kind[rows]] + visits.delay[following]
        rows = following
    return ready
