"""Staff whose work is stamped when it begins. Its length shows only in the waits that it causes."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.special import ndtr

from flowtwin.arrays import Flags, Floats
from flowtwin.engine.queue_rule import Hurry
from flowtwin.engine.shifts import Servers
from flowtwin.engine.visit_replay import LAST_STEP, NO_SERVER, STAFF, Served
from flowtwin.estimation import Parameter
from flowtwin.staffing.contacts import Contacts, share_out
from flowtwin.staffing.parameters import PoolParameters
from flowtwin.staffing.pool_model import PoolFigures, PoolModel, habits_of
from flowtwin.staffing.pool_replay import PoolReplay
from flowtwin.staffing.pool_statistics import (
    DAY_PARTS,
    MOST_EXCESS,
    PACE_TOLERANCE,
    SERVICE_TOLERANCE,
    SOJOURN_TOLERANCE,
    VARIANCE_TOLERANCE,
    Means,
    ServedSteps,
    centred,
    paces,
)
from flowtwin.staffing.pool_steps import JUST_BEFORE
from flowtwin.staffing.pool_visits import Recorded
from flowtwin.staffing.queues import Habits, HiddenWork
from flowtwin.state.occupancy import present_at

FIRST_LOAD = 0.7  # of the rostered time
LOADS = (0.15, 1.15)  # between which the first estimate is sought
HALVINGS = 8
USUAL_VARIATION = 0.55  # of the length of a contact
USUAL_TURNAROUND = 0.25  # of the busy time
USUAL_CONTRAST = 0.4  # Work differs less between classes than the time that follows it does.
FITTING_ROUNDS = 3
QUEUES = (0.01, 0.5, 1.25, 2.5)  # for each server
RECENT_STARTS = (0.3, 0.7)  # for each server, in half a busy time
SHORT_WAITS = (0.15, 0.6)  # busy times
SHARE_TOLERANCE = 0.005


def crowd_met(ready: Floats, done: Floats, starting: Flags, busy_minutes: float, servers: Servers) -> Floats:
    """Those who were waiting or had lately had a stamp, for each server who takes anyone."""
    present = present_at(ready - JUST_BEFORE, np.where(starting, ready, done), done + busy_minutes)
    return present / np.maximum(servers.groups[-1].at(ready), JUST_BEFORE)


class StartModel(PoolModel):
    """`is_start` marks some of its activities. `slopes` give the log of each class's time to its next stamp.

    `busy_minutes` are for each step that is stamped as it starts, and hold any later contact too. Steps that meet no
    more than the `quiet` crowd hardly wait.
    """

    def __init__(self, replay: PoolReplay, is_start: Flags, slopes: Floats, busy_minutes: float, quiet: float) -> None:
        super().__init__(replay)
        self.is_start = is_start
        self.slopes = slopes
        self.quiet = quiet
        self.busy_minutes = busy_minutes
        logged = replay.logged
        self._own = logged.at(replay.own)
        self._starting = (logged.kind == STAFF) & is_start[np.where(logged.kind == STAFF, logged.activity, 0)]
        self._joined = replay.visits.joined[replay.row] & (logged.kind == STAFF)
        planned = replay.visits.planned
        self._row_starts = is_start[np.where(planned.kind == STAFF, planned.activity, 0)]
        self._row_line = self.direct.pool.line[planned.case]
        self._heaviness = np.log(np.maximum(planned.class_mean, 1e-9))

    def free(self) -> dict[str, Parameter]:
        later = ("later_work", "later_priority", "later_minutes") if not self.is_start.all() else ()
        lead = ("lead",) if self._own.minutes[self._starting[self.replay.own]].any() else ()
        free = self._free_of_staff(*later, *lead)
        free["work"] = free["work"]._replace(usual=self._first_work(), step=-0.03, low=-2.5)
        free["contrast"] = Parameter(USUAL_CONTRAST, spread=0.3, step=0.2, low=-0.5, high=1.5)
        free["spread"] = Parameter(1.0, spread=0.35, step=0.3, low=0.2, high=2.5)
        if "turnaround" in free:
            free["turnaround"] = Parameter(USUAL_TURNAROUND, spread=0.15, step=0.15, low=0.0, high=0.7)
        return free

    def habits(self, parameters: PoolParameters) -> Habits:
        return self._contacts(parameters)[0]

    def simulate(self, parameters: PoolParameters) -> Recorded:
        replay = self.replay
        own = replay.own
        habits, contacts = self._contacts(parameters)
        planned = replay.with_own(
            kind=np.where(contacts.served[own], STAFF, NO_SERVER),
            minutes=contacts.minutes[own],
            turnaround=habits.turnaround.draw(replay.turnaround_level) + contacts.overrun[own],
            credit=self.direct.credits(self._own.case, self._own.activity, self._credit(parameters)),
        )
        served = replay.run(planned._replace(delay=contacts.delay), habits, self.cleaning(parameters))
        return replay.recorded(self._as_stamped(served))

    def families(self, steps: ServedSteps) -> Iterator[Means]:
        unit = self.busy_minutes
        starts = self._row_starts[steps.step]
        sojourn = (steps.done - steps.ready) / unit
        yield from steps.levels(sojourn, starts)
        yield from self._bed_families(steps, sojourn * starts)
        line = self._row_line[steps.step]
        lines = len(self.replay.servers.takes)
        if lines > 1:
            yield Means(sojourn, SOJOURN_TOLERANCE, line * DAY_PARTS + steps.day_part, lines * DAY_PARTS, starts)
        yield from (Means(sojourn * each, 0.0, among=starts) for each in steps.heavier)
        yield Means(np.sqrt(sojourn), SOJOURN_TOLERANCE / 2, among=starts)

        crowd = crowd_met(steps.ready, steps.done, starts, unit, self.replay.servers)
        yield Means(sojourn, 0.0, among=starts & (crowd <= self.quiet))

        # How soon the latest starts make the next patient wait shows the length of one contact.
        began = np.sort(steps.done[starts])
        servers = np.maximum(self.replay.servers.total.at(steps.done), 1)
        lately = (np.searchsorted(began, steps.ready) - np.searchsorted(began, steps.ready - unit / 2)) / servers
        company = np.searchsorted(RECENT_STARTS, lately)
        for short in SHORT_WAITS:
            yield Means(np.exp(-sojourn / short), SHARE_TOLERANCE, company, len(RECENT_STARTS) + 1, starts)

        # While there is a queue, as many more start as there are servers in about one busy time. Hurry shortens that.
        everyone = steps.everyone
        waits = self._row_starts[everyone.step]
        entered, left = everyone.ready[waits], np.sort(everyone.left[waits])

        def queue_at(times: Floats) -> Floats:
            return (np.searchsorted(entered, times, "right") - np.searchsorted(left, times, "right")) / servers

        queue = np.searchsorted(QUEUES, queue_at(steps.done))
        place = np.searchsorted(began, steps.done, "right") - 1
        until = began[np.minimum(place + servers, len(began) - 1)]
        turn = ((until - steps.done) / unit).clip(0, MOST_EXCESS)
        yield Means(turn, SERVICE_TOLERANCE, queue, len(QUEUES) + 1, starts)
        busy = starts & (queue > 1)
        excess = centred(turn, np.where(busy, queue, 0))
        yield Means(excess**2, VARIANCE_TOLERANCE / 3, among=busy)
        yield from (Means(excess * pace, PACE_TOLERANCE, among=busy) for pace in paces(excess, steps.hour, busy))
        heaviness = self._heaviness[steps.step]
        yield Means(excess * centred(heaviness, busy * 1), SERVICE_TOLERANCE / 2, among=busy)
        if self.is_start.all():
            return

        # Later contacts take their turns too, and wait in that queue unless they go first.
        ended = np.sort(steps.done[~starts])
        ending = (np.searchsorted(ended, steps.done + unit) - np.searchsorted(ended, steps.done)) / servers
        yield Means(excess * centred(ending, busy * 1), SERVICE_TOLERANCE / 2, among=busy)
        yield Means(sojourn, 0.0, among=~starts)
        yield Means(
            sojourn, SOJOURN_TOLERANCE, np.searchsorted(QUEUES, queue_at(steps.ready)), len(QUEUES) + 1, ~starts
        )

    def figures(self, parameters: PoolParameters, trust: float, rng: np.random.Generator) -> PoolFigures:
        steps = self.direct.steps
        habits, contacts = self._contacts(parameters)
        minutes = self.direct.minutes * self._minutes_factor(parameters)[steps.activity]
        return PoolFigures(
            minutes=minutes,
            wait_mean=max(float((steps.done - steps.ready - minutes)[self.is_start[steps.activity]].mean()), 0.0),
            service_mean=float((contacts.minutes + contacts.overrun)[contacts.served].mean()),
            credit=self._credit(parameters),
            work=self._work(parameters).times(habits.service_factor),
        )

    def mean_sojourn(self, run: Recorded) -> float:
        """Of the steps that start. The others are mostly time that needs nobody."""
        return float((run.left - run.ready + run.bed_wait)[self._row_starts[run.step]].mean())

    def _first_work(self) -> float:
        """At which the simulated waits are as long as the log's."""

        def mean_wait(run: Recorded) -> float:
            return float((run.left - run.ready)[self._row_starts[run.step]].mean())

        observed = mean_wait(self.replay.visits.observed)
        usual = PoolParameters(turnaround=USUAL_TURNAROUND, contrast=USUAL_CONTRAST)
        low, high = np.log(LOADS) - np.log(FIRST_LOAD)
        for _ in range(HALVINGS):
            middle = (low + high) / 2
            too_long = mean_wait(self.simulate(replace(usual, work=middle))) > observed
            low, high = (low, middle) if too_long else (middle, high)
        return float(low + high) / 2

    def _work(self, parameters: PoolParameters) -> HiddenWork:
        """In proportion only."""
        coefficients = parameters.contrast * self.slopes
        coefficients[:, 0] += np.where(self.is_start, 0.0, parameters.later_work)
        return HiddenWork(coefficients, USUAL_VARIATION * parameters.spread)

    def _credit(self, parameters: PoolParameters) -> Floats:
        credit = self.direct.credit.copy()
        credit[~self.is_start, 0] += self.busy_minutes * np.sinh(parameters.later_priority)
        return credit

    def _minutes_factor(self, parameters: PoolParameters) -> Floats:
        return np.where(self.is_start, parameters.lead, np.exp(parameters.later_minutes))

    def _contacts(self, parameters: PoolParameters) -> tuple[Habits, Contacts]:
        """Contacts are as long as makes up their share of the work. Turnaround takes the rest, and is hurried too."""
        replay = self.replay
        own = self._own
        hurry = Hurry(parameters.hurry, parameters.hurry_full_at, put_off=parameters.hurry)
        habits = habits_of(parameters, 1.0, 0.0, hurry)
        relative = np.zeros(len(replay.row))
        level = ndtr(replay.scores(habits))
        relative[replay.own] = self._work(parameters).draw(own.activity, self.direct.features, own.case, level)
        minutes = replay.planned.delay.copy()
        minutes[replay.own] += own.minutes * self._minutes_factor(parameters)[own.activity]
        busy = self._busy(parameters) * self._starting.sum() / self._mean_hurry(hurry)[0]
        given = self.direct.pool.roster.turnaround
        factor = busy / relative.sum()
        for remaining in reversed(range(FITTING_ROUNDS + 1)):
            contacts = share_out(minutes, factor * relative, self._starting, replay.planned.following, self._joined)
            worked = contacts.minutes.sum() + contacts.overrun.sum()
            turnarounds = parameters.turnaround * busy if given is None else given * contacts.served.sum()
            if remaining:
                factor *= np.clip((busy - turnarounds) / max(worked, 1e-9), 0.2, 2.0)
        turnaround = max(busy - worked, 0.0) / contacts.served.sum() if given is None else given
        return habits_of(parameters, factor, turnaround, hurry), contacts

    def _as_stamped(self, served: Served) -> Served:
        """With each of its steps from the stamp before it to its own."""
        replay = self.replay
        step = served.step
        stamp = np.where(self._starting[step] & ~np.isnan(served.start), served.start, served.left)
        stamp_of = np.zeros(len(replay.row))
        stamp_of[step] = stamp
        before = replay.before[step]
        arrival = replay.planned.arrival[np.where(before == LAST_STEP, step, 0)]
        entered = np.where(before == LAST_STEP, arrival, stamp_of[before]) + replay.planned.delay[step]
        ready = np.where(replay.planned.kind[step] == STAFF, np.minimum(entered, stamp), served.ready)
        return served._replace(ready=ready, left=stamp)
