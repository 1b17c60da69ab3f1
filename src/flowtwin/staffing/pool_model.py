"""Simulates one pool under any parameters, on the log's own visits and with fixed draws."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from flowtwin.arrays import Floats, Ints
from flowtwin.autoregression import standard_path
from flowtwin.clock import DAY, HOUR, WEEK
from flowtwin.engine.queue_rule import Hurry, hurried
from flowtwin.engine.shifts import Shifts
from flowtwin.engine.visit_replay import LAST_STEP, PlannedSteps, Served, replay_visits
from flowtwin.staffing.parameters import PoolParameters
from flowtwin.staffing.pool_steps import PoolSteps
from flowtwin.staffing.pool_visits import PoolVisits
from flowtwin.staffing.queues import Habits, Turnaround
from flowtwin.staffing.service_times import ServiceTimes
from flowtwin.staffing.time_off import SHIFT_MINUTES, TimeOffDraws, with_time_off

LEAST_SERVICE_SHARE = 0.05  # of the busy time, whatever turnaround is given
LOST_OF_BREAK = 0.7  # about so much of a break is left once the step under way is finished
PRESSURE_LEVELS = (np.arange(40) + 0.5) / 40

# From the case and the activity of each step, to something of it.
ByStep = Callable[[Ints, Ints], Floats]


@dataclass(frozen=True)
class DirectEstimate:
    """What completions show of a pool without any simulation, which is where calibration starts."""

    steps: PoolSteps
    start: Floats
    turnaround: float
    given_turnaround: float | None
    utc_offset: float
    credit: ByStep
    draw_patience: ByStep


class PoolModel:
    """The log is repeated end to end, `span` minutes apart, so that one run makes all the repeats."""

    def __init__(
        self,
        direct: DirectEstimate,
        service_times: ServiceTimes,
        visits: PoolVisits,
        repeats: int,
        rng: np.random.Generator,
    ) -> None:
        steps = direct.steps
        service = steps.done - direct.start
        self.service_times = service_times
        self.visits = visits
        self.repeats = repeats
        since = visits.arrival[0]
        self.origin = since - (since + direct.utc_offset) % DAY  # a local midnight
        self.span = ((visits.observed.left.max() - self.origin) // WEEK + 2) * WEEK
        self.shifts = self._repeated_shifts(steps.shifts)
        self.whole_minutes = bool((steps.done % 1 == 0).all())

        recent = (steps.ready >= since) & steps.trusted
        recent = recent if recent.any() else steps.ready >= since
        self.service_minutes = max(float(service[recent].mean()), 1e-9)
        self.busy_minutes = self.service_minutes + direct.turnaround
        self._given_turnaround = direct.given_turnaround
        self._queues = np.quantile(steps.queue_at(direct.start)[recent], PRESSURE_LEVELS)
        on_duty = steps.shifts.at(direct.start[recent])
        self._share_of_one = float(np.mean((on_duty > 1) / np.maximum(on_duty, 1)))

        # The first steps of all repeats come first.
        firsts = len(visits.arrival)
        repeat, row = np.divmod(np.arange(self.repeats * len(visits)), len(visits))
        order = np.argsort(row >= firsts, kind="stable")
        position = np.argsort(order)
        repeat = repeat[order]
        self.row = row = row[order]
        following = visits.following[row]
        self._arrival = (visits.arrival + self.span * np.arange(self.repeats)[:, None]).ravel()
        self._following = np.where(following == LAST_STEP, LAST_STEP, position[repeat * len(visits) + following])
        self._away = visits.away[row]
        self._activity = visits.activity[row]
        self._class_mean = visits.class_mean[row]
        self._credit = direct.credit(visits.case[row], self._activity)
        self._patience = direct.draw_patience(visits.case[row], self._activity)
        self._hour = ((_usual_ready(visits)[row] - self.origin + repeat * self.span) // HOUR).astype(int)
        self._own_score = rng.standard_normal(len(row))
        self._turnaround_level = rng.random(len(row))
        self._pace_shocks = rng.standard_normal(self._hour.max() + 1)
        self._time_off = TimeOffDraws.around(rng.random(int(self.repeats * self.span // SHIFT_MINUTES)), rng)

    def habits(self, parameters: PoolParameters) -> Habits:
        """Service takes what is left of the work, so more hurry means longer unhurried steps."""
        at_work = (1 - parameters.absence * self._share_of_one) * (1 - LOST_OF_BREAK * parameters.breaks)
        busy = self.busy_minutes * np.exp(parameters.work) * at_work
        hurry = Hurry(parameters.hurry, parameters.hurry_full_at, parameters.put_off)
        on_service, on_turnaround = np.mean([hurried(hurry, queue) for queue in self._queues], axis=0)
        turnaround = self._given_turnaround
        if turnaround is None:
            turnaround = parameters.turnaround * busy / on_turnaround
        service = max(busy - turnaround * on_turnaround, LEAST_SERVICE_SHARE * busy)
        return Habits(
            service_factor=float(service / on_service / self.service_minutes),
            turnaround=Turnaround(float(turnaround), parameters.turnaround_variation),
            hurry=hurry,
            absence=parameters.absence,
            breaks=parameters.breaks,
            pace_share=parameters.pace_share,
            pace_hours=float(np.exp(parameters.pace_log_hours)),
            patience_factor=float(np.exp(parameters.patience)),
        )

    def simulate(self, parameters: PoolParameters) -> Served:
        """As the log would record it."""
        habits = self.habits(parameters)
        pace = standard_path(self._pace_shocks, np.exp(-1 / habits.pace_hours))
        score = np.sqrt(habits.pace_share) * pace[self._hour] + np.sqrt(1 - habits.pace_share) * self._own_score
        relative = self.service_times.relative(
            self._activity, self._class_mean, score, parameters.contrast, parameters.spread
        )
        turnaround = habits.turnaround.draw(self._turnaround_level)
        planned = PlannedSteps(
            arrival=self._arrival,
            following=self._following,
            away=self._away,
            credit=self._credit,
            minutes=relative * (habits.service_factor * self.service_minutes / relative.mean()),
            turnaround=turnaround,
            patience=self._patience * habits.patience_factor,
        )
        end = self.origin + self.repeats * self.span
        shifts = with_time_off(self.shifts, end, habits.absence, habits.breaks, self._time_off, self.origin)
        shifts = Shifts(np.append(shifts.starts, end), np.append(shifts.servers, self.shifts.servers[-1]))
        step, *times = replay_visits(planned, shifts, habits.hurry)
        if self.whole_minutes:
            times = [np.rint(each) for each in times]
        return Served(self.row[step], *times)

    def _repeated_shifts(self, shifts: Shifts) -> Shifts:
        """Between two repeats the pool is fully staffed, so that every step is served."""
        end = self.visits.observed.left.max()
        starts = np.append(self.origin, shifts.starts[(shifts.starts > self.origin) & (shifts.starts <= end)])
        servers = shifts.at(starts)
        starts = np.append(starts, end + 1)
        servers = np.append(servers, max(servers.max(), 1))
        repeated = starts + self.span * np.arange(self.repeats)[:, None]
        return Shifts(repeated.ravel(), np.tile(servers, self.repeats))


def _usual_ready(visits: PoolVisits) -> Floats:
    """When each step would be ready after the mean sojourns. As in a twin's plans, that hour sets its pace."""
    sojourn = float((visits.observed.left - visits.observed.ready).mean())
    ready = np.empty(len(visits))
    ready[: len(visits.arrival)] = visits.arrival
    rows = np.arange(len(visits.arrival))
    while len(rows := rows[visits.following[rows] != LAST_STEP]):
        ready[visits.following[rows]] = ready[rows] + sojourn + visits.away[rows]
        rows = visits.following[rows]
    return ready
