"""The compiled simulation of patients and pools.

A step's end is known when it starts, and so is the moment at which the patient reaches the next pool. The patient
joins that pool's list at once, to count from that moment. So the only events are arrivals and starts of work.

A pool's list is served by one or more teams: its ordinary servers, those reserved for minor cases, and the corridor.
A bed is busy without end until its patient's departure is known. A team may therefore wake and find nothing to do.

A rule changes the count of a team. It looks at the queue whenever that may have changed, and before any start.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from generated.department import ACUITIES, HOUR, IMAGING, LAB, NO_POOL, ROOMING

TICK_MINUTES = 5  # Rosters, absences and handovers change on multiples of this.
LOOK_AHEAD_MINUTES = 30  # A full team looks again after this long. It decides speed, and no result.
NO_TEAM = -1
INSTANT_MINUTES = 1e-6  # Patients can still be served at the moment they give up, and are gone this much later.

STEP = np.dtype(
    [
        ("pool", "i8"),
        ("factor", "f8"),
        ("release_minutes", "f8"),
        ("head_start", "f8"),  # in priority, over the pool's other steps
        ("may_give_up", "?"),
        ("in_background", "?"),  # The next step does not wait for it.
        ("follows_wards", "?"),
    ],
    align=True,
)
TEAM = np.dtype(
    [
        ("pool", "i8"),
        ("takes", "u1", ACUITIES + 1),  # flags; numba cannot nest booleans in a record
        ("least_waiting", "i8"),  # It starts work only while so many have waited `after_minutes`.
        ("after_minutes", "f8"),
        ("head_start", "f8", ACUITIES + 1),  # Priority is this, plus `accrual` for each minute waited.
        ("accrual", "f8", ACUITIES + 1),
        ("hurry_share", "f8"),
        ("hurry_onset", "f8"),
        ("hurry_span", "f8"),
        ("hurry_per_server", "?"),
        ("stays_on", "?"),
        ("break_minutes", "f8"),
        ("time_factor", "f8"),  # on service and turnaround
        ("helps", "i8"),  # the team whose patients it takes while none of its own waits, or NO_TEAM
        ("help_factor", "f8"),  # on the service and turnaround that the helped team would need
        ("working", "i8"),  # This field and those below change during a run.
        ("called_in", "i8"),
        ("breaks_taken", "i8"),
        ("next_start", "f8"),
    ],
    align=True,
)
RULE = np.dtype(
    [
        ("team", "i8"),
        ("change", "i8"),
        ("waiting", "i8"),
        ("delay_minutes", "f8"),
        ("stay_minutes", "f8"),
        ("calls", "i8"),  # This field and those below change during a run.
        ("is_called", "?"),  # from the call until the servers leave
        ("comes", "f8"),
        ("next_look", "f8"),
    ],
    align=True,
)
REQUEST = np.dtype([("patient", "i8"), ("step", "i8"), ("acuity", "i8"), ("ready", "f8"), ("gives_up", "f8")])
BED = np.dtype([("team", "i8"), ("server", "i8")])

# The kernel allocates nothing, and counting references to its arrays would take most of its time.
compiled = njit(cache=True, _nrt=False)


class OverloadError(ValueError):
    """The department cannot clear its queues."""


class Patients(NamedTuple):
    """The tables are (patients, steps). A run fills in those from `wait` on, which come as NaN or `NO_TEAM`."""

    arrival: np.ndarray
    acuity: np.ndarray
    patience: np.ndarray
    minutes: np.ndarray
    turnaround: np.ndarray
    wait: np.ndarray
    started: np.ndarray
    service: np.ndarray
    done: np.ndarray
    left: np.ndarray
    bed: np.ndarray  # of BED


class Staff(NamedTuple):
    """The first five arrays have a row for each team, and the next two for each pool."""

    teams: np.ndarray  # of TEAM; of two that could start at once, the earlier does
    on_duty: np.ndarray  # by tick
    pace: np.ndarray  # by shift
    break_due: np.ndarray  # in order, and ending with infinity
    busy_until: np.ndarray  # the first `working` count
    requests: np.ndarray  # of REQUEST; the first `listed` count
    listed: np.ndarray
    ward_pace: np.ndarray  # by hour
    rules: np.ndarray  # of RULE; one at most
    resuscitation_team: int  # whose beds acuity 1 takes without waiting
    first_shift: float
    shift_minutes: float


@compiled
def simulate(patients, coming, steps, staff):
    """Take the patients numbered in `coming` through the department, until all have gone."""
    arrived = 0
    while True:
        team = 0
        for other in range(1, len(staff.teams)):
            if staff.teams[other].next_start < staff.teams[team].next_start:
                team = other
        now = staff.teams[team].next_start
        next_look = staff.rules[0].next_look if len(staff.rules) else np.inf
        if arrived < len(coming) and patients.arrival[coming[arrived]] <= min(now, next_look):
            _arrive(patients, steps, staff, coming[arrived])
            arrived += 1
        elif arrived == len(coming) and _nobody_is_listed(staff):
            return
        elif next_look <= now:
            _apply_rule(staff, staff.rules[0], next_look)
        else:
            if _first_free(staff, team, now) == now:
                _start_work(patients, steps, staff, team, now)
                _look_again(staff, staff.teams[team].pool, now)
            staff.teams[team].next_start = _first_free(staff, team, _first_call(staff, team, now))


@compiled
def _nobody_is_listed(staff):
    listed = 0
    for pool in range(len(staff.listed)):
        listed += staff.listed[pool]
    return listed == 0


@compiled
def _look_again(staff, pool, time):
    """Tell the pool's rule, if any, that its queue changes at `time`."""
    if len(staff.rules) and staff.teams[staff.rules[0].team].pool == pool:
        staff.rules[0].next_look = min(staff.rules[0].next_look, time)


@compiled
def _queue(staff, pool, now):
    """How many wait for the pool, and when one next joins them or gives up."""
    waiting = 0
    change = np.inf
    for place in range(staff.listed[pool]):
        request = staff.requests[pool, place]
        if request.ready > now:
            change = min(change, request.ready)
        elif request.gives_up >= now:
            waiting += 1
            change = min(change, request.gives_up + INSTANT_MINUTES)
    return waiting, change


@compiled
def _apply_rule(staff, rule, now):
    """Call the servers, put them on duty, or send them home."""
    state = staff.teams[rule.team]
    waiting, change = _queue(staff, state.pool, now)
    is_long = waiting >= rule.waiting
    if is_long and not rule.is_called:
        rule.is_called = True
        rule.calls += 1
        rule.comes = now + rule.delay_minutes
    may_leave = rule.comes + rule.stay_minutes
    if now >= may_leave and not is_long:
        rule.is_called = False
    called_in = rule.change if rule.is_called and now >= rule.comes else 0
    if called_in > state.called_in:
        state.next_start = now
    state.called_in = called_in
    due = rule.comes if now < rule.comes else may_leave
    rule.next_look = min(change, due) if now < due else change


@compiled
def _arrive(patients, steps, staff, patient):
    now = patients.arrival[patient]
    if patients.acuity[patient] == 1 and staff.resuscitation_team != NO_TEAM:
        patients.wait[patient, ROOMING] = 0.0
        _serve(patients, steps, staff, staff.resuscitation_team, patient, np.int64(ROOMING), now, 1.0, 1.0)
    else:
        _move_on(patients, steps, staff, patient, np.int64(0), now)


@compiled
def _released(step, time):
    if step.release_minutes == 0:
        return time
    return np.ceil(time / step.release_minutes) * step.release_minutes


@compiled
def _taken_by_ward(ward_pace, time, ward_minutes):
    """When the wards' clock has run for `ward_minutes` since `time`."""
    for hour in range(int(time / HOUR), len(ward_pace)):
        end = (hour + 1.0) * HOUR
        worked = (end - time) * ward_pace[hour]
        if ward_minutes < worked:
            return time + ward_minutes / ward_pace[hour]
        ward_minutes -= worked
        time = end
    raise OverloadError("Patients are still boarding after the last shift.")


@compiled
def _end_of_delay(staff, step, time, minutes):
    if step.follows_wards:
        return time + step.factor * (_taken_by_ward(staff.ward_pace, time, minutes) - time)
    # As in a scenario file, a factor applies to the whole step, the wait for its release included.
    return time + step.factor * (_released(step, time + minutes) - time)


@compiled
def _move_on(patients, steps, staff, patient, first_step, time):
    """Pass through the pure delays, and join the list of the next pool or leave."""
    for step in range(first_step, len(steps)):
        if step == IMAGING + 1 and patients.done[patient, LAB] > time:
            time = patients.done[patient, LAB]
        minutes = patients.minutes[patient, step]
        if np.isnan(minutes):
            continue
        if steps[step].pool != NO_POOL:
            _join(patients, steps, staff, patient, step, time)
            return
        patients.done[patient, step] = _end_of_delay(staff, steps[step], time, minutes)
        if not steps[step].in_background:
            time = patients.done[patient, step]
    _keep_bed(patients, staff, patient, time)


@compiled
def _join(patients, steps, staff, patient, step, time):
    pool = steps[step].pool
    request = staff.requests[pool, staff.listed[pool]]
    request.patient = patient
    request.step = step
    request.acuity = patients.acuity[patient]
    request.ready = time
    request.gives_up = np.inf
    if steps[step].may_give_up:
        request.gives_up = max(time, patients.arrival[patient] + patients.patience[patient])
    staff.listed[pool] += 1
    _keep_bed(patients, staff, patient, request.gives_up)
    _look_again(staff, pool, time)
    for team in range(len(staff.teams)):
        state = staff.teams[team]
        call = time + state.after_minutes
        serves = state.pool == pool or (state.helps != NO_TEAM and staff.teams[state.helps].pool == pool)
        if serves and state.takes[request.acuity] and call < state.next_start:
            state.next_start = min(state.next_start, _first_free(staff, team, call))


@compiled
def _keep_bed(patients, staff, patient, departure):
    """Free the patient's bed, if any, once it is cleaned. Being served before giving up puts that off again."""
    bed = patients.bed[patient]
    if bed.team == NO_TEAM:
        return
    cleaned = departure + patients.turnaround[patient, ROOMING]
    staff.busy_until[bed.team, bed.server] = cleaned
    state = staff.teams[bed.team]
    state.next_start = min(state.next_start, cleaned)


@compiled
def _first_call(staff, team, now):
    """When, from `now`, enough patients may be ready, or a break falls due."""
    state = staff.teams[team]
    first = min(staff.break_due[team, state.breaks_taken], _first_ready(staff, team, state.pool, now))
    if state.helps != NO_TEAM:
        first = min(first, _first_ready(staff, team, staff.teams[state.helps].pool, now))
    return max(now, first)


@compiled
def _first_ready(staff, team, pool, now):
    state = staff.teams[team]
    first = np.inf
    waiting = 0
    for place in range(staff.listed[pool]):
        request = staff.requests[pool, place]
        if not state.takes[request.acuity]:
            continue
        call = request.ready + state.after_minutes
        if call > now:
            first = min(first, call)
            continue
        waiting += 1
        if waiting == state.least_waiting:
            return now
    return first


@compiled
def _on_duty(staff, team, time):
    tick = int(time / TICK_MINUTES)
    if tick >= staff.on_duty.shape[1]:
        raise OverloadError("Patients are still present after the last shift.")
    rostered = staff.on_duty[team, tick]
    return rostered + staff.teams[team].called_in if rostered else 0  # A handover stops those called in too.


@compiled
def _first_free(staff, team, time):
    """The first moment from `time` at which fewer servers are busy than are on duty, or at which to look again."""
    horizon = time + LOOK_AHEAD_MINUTES
    while time < horizon:
        busy = 0
        change = (int(time / TICK_MINUTES) + 1.0) * TICK_MINUTES
        for server in range(staff.teams[team].working):
            until = staff.busy_until[team, server]
            if until > time:
                busy += 1
                change = min(change, until)
        if busy < _on_duty(staff, team, time):
            break
        time = change
    return time


@compiled
def _shift(staff, time):
    return int((time - staff.first_shift) / staff.shift_minutes)


@compiled
def _occupy(staff, team, now, minutes):
    """Make a server busy, and return its number."""
    state = staff.teams[team]
    until = now + minutes
    if state.stays_on:
        until = min(until, staff.first_shift + (_shift(staff, now) + 1) * staff.shift_minutes)
    server = 0
    while server < state.working and staff.busy_until[team, server] > now:
        server += 1
    if server == staff.busy_until.shape[1]:
        raise OverloadError("More servers are busy than a team can have.")
    staff.busy_until[team, server] = until
    state.working = max(state.working, server + 1)
    return server


@compiled
def _unlist(staff, pool, place):
    staff.listed[pool] -= 1
    staff.requests[pool, place] = staff.requests[pool, staff.listed[pool]]


@compiled
def _choose(patients, steps, staff, team, owner, now):
    """Strike off those who have given up. Of those the team may take, return the most urgent's place, and how many.

    The list and its order are those of `owner`, which is the team itself or the one that it helps.
    """
    state = staff.teams[owner]
    chosen = -1
    highest = -np.inf
    waiting = 0
    place = 0
    while place < staff.listed[state.pool]:
        request = staff.requests[state.pool, place]
        if request.gives_up < now:
            patients.left[request.patient] = request.gives_up
            _unlist(staff, state.pool, place)
            continue
        if staff.teams[team].takes[request.acuity] and request.ready + state.after_minutes <= now:
            waiting += 1
            head_start = steps[request.step].head_start + state.head_start[request.acuity]
            priority = head_start + state.accrual[request.acuity] * (now - request.ready)
            if priority > highest:
                chosen = place
                highest = priority
        place += 1
    return chosen, waiting


@compiled
def _hurry_factor(staff, team, now, still_waiting):
    state = staff.teams[team]
    queue = still_waiting / (max(_on_duty(staff, team, now), 1) if state.hurry_per_server else 1)
    pressure = (queue - state.hurry_onset) / state.hurry_span
    return 1 - state.hurry_share * min(max(pressure, 0.0), 1.0)


@compiled
def _start_work(patients, steps, staff, team, now):
    """A free server takes a break that is due, or else the most urgent patient, or else one of the team it helps."""
    state = staff.teams[team]
    if staff.break_due[team, state.breaks_taken] <= now:
        state.breaks_taken += 1
        _occupy(staff, team, now, state.break_minutes)
        return
    owner = team
    factor = state.time_factor
    place, waiting = _choose(patients, steps, staff, team, owner, now)
    if waiting == 0 and state.helps != NO_TEAM:
        owner = state.helps
        factor = state.help_factor
        place, waiting = _choose(patients, steps, staff, team, owner, now)
    if waiting < state.least_waiting:
        return
    pool = staff.teams[owner].pool
    request = staff.requests[pool, place]
    patient = request.patient
    step = request.step
    patients.wait[patient, step] = now - request.ready
    _unlist(staff, pool, place)
    pace = staff.pace[owner, _shift(staff, now)] * _hurry_factor(staff, owner, now, waiting - 1)
    _serve(patients, steps, staff, team, patient, step, now, pace, factor)


@compiled
def _serve(patients, steps, staff, team, patient, step, now, pace, factor):
    """`pace` is on the service, and `factor` on the turnaround too."""
    service = patients.minutes[patient, step] * pace * factor
    server = _occupy(staff, team, now, service + patients.turnaround[patient, step] * factor)
    if step == ROOMING:
        patients.bed[patient].team = team
        patients.bed[patient].server = server
    patients.started[patient, step] = now
    patients.service[patient, step] = service
    patients.done[patient, step] = _released(steps[step], now + service)
    _move_on(patients, steps, staff, patient, step + 1, patients.done[patient, step])
