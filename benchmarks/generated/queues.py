"""The compiled simulation of patients and pools.

A step's end is known when it starts, and so is the moment at which the patient reaches the next pool. The patient
joins that pool's list at once, to count from that moment. So the only events are arrivals and starts of work.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from generated.department import ACUITIES, ASSESSMENT, NO_POOL

TICK_MINUTES = 5  # Rosters, absences and handovers change on multiples of this.

STEP = np.dtype([("pool", "i8"), ("factor", "f8"), ("release_minutes", "f8")], align=True)
POOL = np.dtype(
    [
        ("head_start", "f8", ACUITIES + 1),  # Priority is this, plus `accrual` for each minute waited.
        ("accrual", "f8", ACUITIES + 1),
        ("hurry_share", "f8"),
        ("hurry_onset", "f8"),
        ("hurry_span", "f8"),
        ("hurry_per_server", "?"),
        ("stays_on", "?"),
        ("break_minutes", "f8"),
        ("listed", "i8"),  # This field and those below change during a run.
        ("working", "i8"),
        ("breaks_taken", "i8"),
        ("next_start", "f8"),
    ],
    align=True,
)
REQUEST = np.dtype([("patient", "i8"), ("step", "i8"), ("acuity", "i8"), ("ready", "f8"), ("gives_up", "f8")])

# The kernel allocates nothing, and counting references to its arrays would take most of its time.
compiled = njit(cache=True, _nrt=False)


class Patients(NamedTuple):
    """The tables are (patients, steps). A run fills in the last four, which come as NaN."""

    arrival: np.ndarray
    acuity: np.ndarray
    patience: np.ndarray
    minutes: np.ndarray
    turnaround: np.ndarray
    wait: np.ndarray
    service: np.ndarray
    done: np.ndarray
    left: np.ndarray


class Staff(NamedTuple):
    """Each array has a row for each pool."""

    pools: np.ndarray  # of POOL
    on_duty: np.ndarray  # by tick
    pace: np.ndarray  # by shift
    break_due: np.ndarray  # in order, and ending with infinity
    requests: np.ndarray  # of REQUEST; the first `listed` count
    busy_until: np.ndarray  # the first `working` count
    first_shift: float
    shift_minutes: float


@compiled
def simulate(patients, coming, steps, staff):
    """Take the patients numbered in `coming` through the department, until all have gone."""
    arrived = 0
    while True:
        pool = 0
        for other in range(1, len(staff.pools)):
            if staff.pools[other].next_start < staff.pools[pool].next_start:
                pool = other
        now = staff.pools[pool].next_start
        if arrived < len(coming) and patients.arrival[coming[arrived]] <= now:
            patient = coming[arrived]
            _move_on(patients, steps, staff, patient, np.int64(0), patients.arrival[patient])
            arrived += 1
        elif arrived == len(coming) and _nobody_is_listed(staff):
            return
        else:
            _start_work(patients, steps, staff, pool, now)
            staff.pools[pool].next_start = _first_free(staff, pool, max(now, _first_call(staff, pool)))


@compiled
def _nobody_is_listed(staff):
    listed = 0
    for pool in range(len(staff.pools)):
        listed += staff.pools[pool].listed
    return listed == 0


@compiled
def _released(step, time):
    if step.release_minutes == 0:
        return time
    return np.ceil(time / step.release_minutes) * step.release_minutes


@compiled
def _move_on(patients, steps, staff, patient, first_step, time):
    """Pass through the pure delays, and join the list of the next pool."""
    for step in range(first_step, len(steps)):
        minutes = patients.minutes[patient, step]
        if np.isnan(minutes):
            continue
        pool = steps[step].pool
        if pool == NO_POOL:
            # As in a scenario file, a factor applies to the whole step, the wait for its release included.
            time += steps[step].factor * (_released(steps[step], time + minutes) - time)
            patients.done[patient, step] = time
            continue
        state = staff.pools[pool]
        request = staff.requests[pool, state.listed]
        request.patient = patient
        request.step = step
        request.acuity = patients.acuity[patient]
        request.ready = time
        request.gives_up = np.inf
        if step <= ASSESSMENT:
            request.gives_up = max(time, patients.arrival[patient] + patients.patience[patient])
        state.listed += 1
        if time < state.next_start:
            state.next_start = min(state.next_start, _first_free(staff, pool, time))
        return


@compiled
def _first_call(staff, pool):
    """When a patient is first ready, or a break falls due."""
    state = staff.pools[pool]
    first = staff.break_due[pool, state.breaks_taken]
    for place in range(state.listed):
        first = min(first, staff.requests[pool, place].ready)
    return first


@compiled
def _on_duty(staff, pool, time):
    tick = int(time / TICK_MINUTES)
    if tick >= staff.on_duty.shape[1]:
        raise ValueError("Patients are still present after the last shift.")
    return staff.on_duty[pool, tick]


@compiled
def _first_free(staff, pool, time):
    """The first moment from `time` at which fewer servers are busy than are on duty."""
    while time < np.inf:
        busy = 0
        change = (int(time / TICK_MINUTES) + 1.0) * TICK_MINUTES
        for server in range(staff.pools[pool].working):
            until = staff.busy_until[pool, server]
            if until > time:
                busy += 1
                change = min(change, until)
        if busy < _on_duty(staff, pool, time):
            break
        time = change
    return time


@compiled
def _shift(staff, time):
    return int((time - staff.first_shift) / staff.shift_minutes)


@compiled
def _occupy(staff, pool, now, minutes):
    state = staff.pools[pool]
    until = now + minutes
    if state.stays_on:
        until = min(until, staff.first_shift + (_shift(staff, now) + 1) * staff.shift_minutes)
    server = 0
    while server < state.working and staff.busy_until[pool, server] > now:
        server += 1
    staff.busy_until[pool, server] = until
    state.working = max(state.working, server + 1)


@compiled
def _unlist(staff, pool, place):
    state = staff.pools[pool]
    state.listed -= 1
    staff.requests[pool, place] = staff.requests[pool, state.listed]


@compiled
def _choose(patients, staff, pool, now):
    """Strike off those who have given up. Return the place of the most urgent, and how many are waiting."""
    state = staff.pools[pool]
    chosen = -1
    highest = -np.inf
    waiting = 0
    place = 0
    while place < state.listed:
        request = staff.requests[pool, place]
        if request.gives_up < now:
            patients.left[request.patient] = request.gives_up
            _unlist(staff, pool, place)
            continue
        if request.ready <= now:
            waiting += 1
            priority = state.head_start[request.acuity] + state.accrual[request.acuity] * (now - request.ready)
            if priority > highest:
                chosen = place
                highest = priority
        place += 1
    return chosen, waiting


@compiled
def _hurry_factor(staff, pool, now, still_waiting):
    state = staff.pools[pool]
    queue = still_waiting / (_on_duty(staff, pool, now) if state.hurry_per_server else 1)
    pressure = (queue - state.hurry_onset) / state.hurry_span
    return 1 - state.hurry_share * min(max(pressure, 0.0), 1.0)


@compiled
def _start_work(patients, steps, staff, pool, now):
    """A free server takes a break that is due, or else the most urgent patient."""
    state = staff.pools[pool]
    if staff.break_due[pool, state.breaks_taken] <= now:
        state.breaks_taken += 1
        _occupy(staff, pool, now, state.break_minutes)
        return
    place, waiting = _choose(patients, staff, pool, now)
    if waiting == 0:
        return
    request = staff.requests[pool, place]
    patient = request.patient
    step = request.step
    patients.wait[patient, step] = now - request.ready
    _unlist(staff, pool, place)

    pace = staff.pace[pool, _shift(staff, now)] * _hurry_factor(staff, pool, now, waiting - 1)
    service = patients.minutes[patient, step] * pace
    _occupy(staff, pool, now, service + patients.turnaround[patient, step])
    patients.service[patient, step] = service
    patients.done[patient, step] = _released(steps[step], now + service)
    _move_on(patients, steps, staff, patient, step + 1, patients.done[patient, step])
