"""One set of draws, run under any scenario."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from generated import department as d
from generated import queues
from generated.department import Department, Pool
from generated.draws import MOST_SERVERS, Arrivals, Shifts, Work, draw_shifts, draw_work
from generated.queues import TICK_MINUTES
from generated.scenarios import BASELINE, Scenario

ACCRUAL_BY_ACUITY = (0, 50, 4, 2, 1.3, 1)  # priority for each minute waited; there is no acuity 0
STRICT_HEAD_START_MINUTES = 1e6  # for each level of acuity: longer than any wait
TICKS_PER_HOUR = d.HOUR // TICK_MINUTES


@dataclass(frozen=True)
class Run:
    """What happened to the patients numbered in `coming`."""

    patients: queues.Patients
    coming: np.ndarray


@dataclass(frozen=True)
class Replication:
    department: Department
    arrivals: Arrivals
    work: Work
    shifts: Shifts

    @classmethod
    def draw(cls, rng: Generator, department: Department, arrivals: Arrivals) -> "Replication":
        days = int(arrivals.time[-1] // d.DAY) + 1
        return cls(department, arrivals, draw_work(rng, department, arrivals), draw_shifts(rng, department, days))

    def run(self, scenario: Scenario = BASELINE) -> Run:
        patients = queues.Patients(
            arrival=self.arrivals.time,
            acuity=self.arrivals.acuity,
            patience=self.work.patience,
            minutes=self.work.minutes,
            turnaround=self.work.turnaround,
            wait=np.full_like(self.work.minutes, np.nan),
            service=np.full_like(self.work.minutes, np.nan),
            done=np.full_like(self.work.minutes, np.nan),
            left=np.full_like(self.arrivals.time, np.nan),
        )
        coming = self._coming(scenario)
        queues.simulate(patients, coming, self._steps(scenario), self._staff(scenario))
        return Run(patients, coming)

    def _coming(self, scenario: Scenario) -> np.ndarray:
        factors = np.ones((24, d.ACUITIES + 1))
        factors[np.ix_(scenario.hours, scenario.acuities)] = scenario.arrival_factor
        hour = self.arrivals.time.astype(int) // d.HOUR % 24
        return np.flatnonzero(self.arrivals.thinning < factors[hour, self.arrivals.acuity])

    def _steps(self, scenario: Scenario) -> np.ndarray:
        steps = np.zeros(len(d.STEPS), queues.STEP)
        steps["pool"] = self.department.step_pools
        steps["factor"] = [scenario.lab_factor if name == "Lab Result" else 1.0 for name in d.ACTIVITIES]
        steps["release_minutes"] = [self.department.release_minutes.get(name, 0) for name in d.ACTIVITIES]
        return steps

    def _staff(self, scenario: Scenario) -> queues.Staff:
        pools = self.department.pools
        present = self._present_by_hour(scenario)
        return queues.Staff(
            pools=np.concatenate([_pool_record(pool) for pool in pools]),
            on_duty=self._on_duty(present),
            pace=self.shifts.pace,
            break_due=self._breaks(present),
            requests=np.empty((len(pools), len(self.arrivals.time)), queues.REQUEST),
            busy_until=np.zeros((len(pools), MOST_SERVERS)),
            first_shift=float(self.shifts.start[0]),
            shift_minutes=float(self.department.shift_hours * d.HOUR),
        )

    def _present_by_hour(self, scenario: Scenario) -> np.ndarray:
        """The roster less the absent, up to the start of the last shift."""
        roster = np.array([pool.servers_by_hour for pool in self.department.pools])
        roster[d.PHYSICIANS, scenario.hours] += scenario.extra_physicians
        hour = np.arange(self.shifts.start[-1] // d.HOUR)
        shift = (hour - self.shifts.start[0] // d.HOUR) // self.department.shift_hours
        present = roster[:, hour % 24] - self.shifts.is_short[:, shift]
        return present.clip(min=1).astype(np.int8)

    def _on_duty(self, present: np.ndarray) -> np.ndarray:
        """Those who may start work in each tick: nobody during a handover."""
        on_duty = present.repeat(TICKS_PER_HOUR, axis=1)
        changes = self.shifts.start[1:-1] // TICK_MINUTES
        for row, pool in zip(on_duty, self.department.pools, strict=True):
            row[changes[:, None] + np.arange(pool.handover_minutes // TICK_MINUTES)] = 0
        return on_duty

    def _breaks(self, present: np.ndarray) -> np.ndarray:
        """Each server who is present when their break falls due takes it."""
        due = self.shifts.break_due[:, 1:-1]
        breaks = np.full((len(due), due[0].size + 1), np.inf)
        for index, pool in enumerate(self.department.pools):
            if pool.break_minutes:
                is_present = np.arange(MOST_SERVERS) < present[index, due[index].astype(int) // d.HOUR]
                breaks[index, : is_present.sum()] = np.sort(due[index][is_present])
        return breaks


def _pool_record(pool: Pool) -> np.ndarray:
    record = np.zeros(1, queues.POOL)
    record["accrual"] = ACCRUAL_BY_ACUITY if pool.discipline == "accumulating priority" else 1.0
    if pool.discipline == "strict acuity":
        record["head_start"] = -STRICT_HEAD_START_MINUTES * np.arange(d.ACUITIES + 1)
    record["hurry_share"] = pool.hurry.share
    record["hurry_onset"] = pool.hurry.onset
    record["hurry_span"] = pool.hurry.span
    record["hurry_per_server"] = pool.hurry.shape == "queue per server"
    record["stays_on"] = pool.stays_on
    record["break_minutes"] = pool.break_minutes
    return record
