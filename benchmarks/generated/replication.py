"""One set of draws, run under any scenario."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from generated import department as d
from generated import queues
from generated.department import Corridor, Department, Pool
from generated.draws import MOST_SERVERS, Arrivals, Shifts, Work, draw_shifts, draw_work
from generated.queues import NO_TEAM, TICK_MINUTES
from generated.scenarios import BASELINE, EVERY_ACUITY, Scenario

ACCRUAL_BY_ACUITY = (0, 50, 4, 2, 1.3, 1)  # priority for each minute waited; there is no acuity 0
STRICT_HEAD_START_MINUTES = 1e6  # for each level of acuity: longer than any wait
REASSESSMENT_HEAD_START = 10 * STRICT_HEAD_START_MINUTES  # more than any new patient's priority
LARGEST_TEAM = 160
TICKS_PER_HOUR = d.HOUR // TICK_MINUTES


@dataclass(frozen=True)
class Run:
    """What happened to the patients numbered in `coming`."""

    patients: queues.Patients
    coming: np.ndarray
    seen: np.ndarray  # when the first consultation ends, or starts where the export shows that
    calls: int = 0  # by the scenario's rule

    def arriving_in(self, days: range) -> "Run":
        day = self.patients.arrival[self.coming] // d.DAY
        return replace(self, coming=self.coming[(days.start <= day) & (day < days.stop)])

    @property
    def departure(self) -> np.ndarray:
        ending = np.fmax(self.patients.done[:, d.DISCHARGE], self.patients.done[:, d.ADMISSION])
        return np.fmax(ending, self.patients.left)


@dataclass(frozen=True)
class Team:
    """Servers of one pool who take the same patients."""

    pool: int
    habits: Pool
    present: np.ndarray  # by hour, up to the start of the last shift
    acuities: tuple[int, ...] = EVERY_ACUITY
    corridor: Corridor | None = None
    time_factor: float = 1.0
    first_break: int = 0  # which of a shift's draws its first server takes

    @property
    def is_ordinary(self) -> bool:
        return self.acuities == EVERY_ACUITY and self.corridor is None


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
            started=np.full_like(self.work.minutes, np.nan),
            service=np.full_like(self.work.minutes, np.nan),
            done=np.full_like(self.work.minutes, np.nan),
            left=np.full_like(self.arrivals.time, np.nan),
            bed=np.full(len(self.arrivals.time), NO_TEAM, queues.BED),
        )
        coming = self._coming(scenario)
        staff = self._staff(scenario)
        queues.simulate(patients, coming, self._steps(scenario), staff)
        seen = patients.started if self.department.row_per_visit else patients.done
        return Run(patients, coming, seen[:, d.ASSESSMENT], int(staff.rules["calls"].sum()))

    def _coming(self, scenario: Scenario) -> np.ndarray:
        factors = np.ones((24, d.ACUITIES + 1))
        factors[np.ix_(scenario.hours, scenario.acuities)] = scenario.arrival_factor
        hour = self.arrivals.time.astype(int) // d.HOUR % 24
        factor = np.where(scenario.covers(self.arrivals.time / d.DAY), factors[hour, self.arrivals.acuity], 1.0)
        return np.flatnonzero(self.arrivals.thinning < factor)

    def _steps(self, scenario: Scenario) -> np.ndarray:
        department = self.department
        steps = np.zeros(len(d.STEPS), queues.STEP)
        steps["pool"] = department.step_pools
        factors = {"Lab Result": scenario.lab_factor, "Admitted": scenario.boarding_factor}
        steps["factor"] = [factors.get(name, 1.0) for name in d.ACTIVITIES]
        steps["release_minutes"] = [department.release_minutes.get(name, 0) for name in d.ACTIVITIES]
        if department.reassessments_first:
            steps["head_start"][[d.REASSESSMENT, d.SECOND_REASSESSMENT]] = REASSESSMENT_HEAD_START
        steps["may_give_up"][[d.TRIAGE, d.ROOMING]] = True
        steps["may_give_up"][d.ASSESSMENT] = department.beds is None or department.beds.leave_from_bed
        steps["in_background"][d.LAB] = department.parallel_tests
        steps["follows_wards"][d.ADMISSION] = department.wards is not None
        return steps

    def _staff(self, scenario: Scenario) -> queues.Staff:
        teams = [
            *self._practitioner_teams(scenario),
            *self._reserved_teams(scenario),
            *self._ordinary_teams(scenario),
            *self._corridor_teams(),
        ]
        if scenario.triage_help_factor:
            teams.sort(key=lambda team: team.pool != d.NURSES)  # A free nurse goes before a free physician.
        pools = len(d.POOL_NAMES)
        return queues.Staff(
            teams=_team_records(teams, scenario),
            on_duty=np.array([self._on_duty(team) for team in teams]),
            pace=np.array([self._pace(team) for team in teams]),
            break_due=_ending_with_infinity([self._breaks(team) for team in teams]),
            busy_until=np.zeros((len(teams), LARGEST_TEAM)),
            requests=np.empty((pools, len(self.arrivals.time)), queues.REQUEST),
            listed=np.zeros(pools, np.int64),
            ward_pace=self.shifts.ward_pace,
            rules=_rule_records(teams, scenario),
            resuscitation_team=self._resuscitation_team(teams),
            first_shift=float(self.shifts.start[0]),
            shift_minutes=float(self.department.shift_hours * d.HOUR),
        )

    @property
    def _hours(self) -> np.ndarray:
        """Up to the start of the last shift."""
        return np.arange(self.shifts.start[-1] // d.HOUR)

    def _ordinary_teams(self, scenario: Scenario) -> Iterator[Team]:
        """The roster less the absent."""
        hour = self._hours
        shift = (hour - self.shifts.start[0] // d.HOUR) // self.department.shift_hours
        extra = {
            d.NURSES: scenario.extra_nurses,
            d.PHYSICIANS: scenario.extra_physicians,
            d.SCANNERS: scenario.extra_scanners,
            d.BEDS: scenario.extra_beds,
        }
        for index, pool in self.department.numbered_pools.items():
            change = np.zeros(24, int)
            change[scenario.hours] = extra[index]
            roster = np.array(pool.servers_by_hour)[hour % 24] + change[hour % 24] * scenario.covers(hour // 24)
            absent = 0 if index == d.BEDS else self.shifts.is_short[index, shift]
            yield Team(index, pool, (roster - absent).clip(min=1))

    def _practitioner_teams(self, scenario: Scenario) -> Iterator[Team]:
        if practitioner := scenario.practitioner:
            present = np.isin(self._hours % 24, practitioner.hours).astype(int)
            team = Team(d.PHYSICIANS, self.department.pools[d.PHYSICIANS], present, d.MINOR_ACUITIES)
            yield replace(team, time_factor=practitioner.time_factor, first_break=1)  # A fast track has the first.

    def _reserved_teams(self, scenario: Scenario) -> Iterator[Team]:
        fast_track = scenario.new_fast_track or self.department.fast_track
        if fast_track is None or scenario.closes_fast_track:
            return
        for index in fast_track.servers:
            present = np.resize(fast_track.servers_by_hour(index), len(self._hours))
            yield Team(index, self.department.numbered_pools[index], present, d.MINOR_ACUITIES)

    def _corridor_teams(self) -> Iterator[Team]:
        beds = self.department.beds
        if beds and beds.corridor:
            yield Team(d.BEDS, beds.pool, np.full(len(self._hours), beds.corridor.places), corridor=beds.corridor)

    def _resuscitation_team(self, teams: list[Team]) -> int:
        beds = self.department.beds
        if beds is None or not beds.resuscitation:
            return NO_TEAM
        return _ordinary_team(teams, d.BEDS)

    def _on_duty(self, team: Team) -> np.ndarray:
        """Those who may start work in each tick: nobody during a handover."""
        on_duty = team.present.astype(np.int16).repeat(TICKS_PER_HOUR)
        changes = self.shifts.start[1:-1] // TICK_MINUTES
        on_duty[changes[:, None] + np.arange(team.habits.handover_minutes // TICK_MINUTES)] = 0
        return on_duty

    def _pace(self, team: Team) -> np.ndarray:
        return np.ones(len(self.shifts.start)) if team.pool == d.BEDS else self.shifts.pace[team.pool]

    def _breaks(self, team: Team) -> np.ndarray:
        """Each server who is present when their break falls due takes it. A large team uses the draws again."""
        if not team.habits.break_minutes:
            return np.empty(0)
        due = self.shifts.break_due[team.pool, 1:-1]
        if not team.is_ordinary:
            due = due[:, ::-1]  # The last draws, which the ordinary servers do not reach.
        servers = np.arange(team.present.max())
        due = due[:, (team.first_break + servers) % MOST_SERVERS]
        return np.sort(due[servers < team.present[due.astype(int) // d.HOUR]])


def _ending_with_infinity(rows: list[np.ndarray]) -> np.ndarray:
    table = np.full((len(rows), max(map(len, rows)) + 1), np.inf)
    for index, row in enumerate(rows):
        table[index, : len(row)] = row
    return table


def _ordinary_team(teams: list[Team], pool: int) -> int:
    return next(number for number, team in enumerate(teams) if team.pool == pool and team.is_ordinary)


def _rule_records(teams: list[Team], scenario: Scenario) -> np.ndarray:
    rule = scenario.rule
    if rule is None:
        return np.zeros(0, queues.RULE)
    record = np.zeros(1, queues.RULE)
    record["team"] = _ordinary_team(teams, rule.pool)
    record["change"] = rule.change
    record["waiting"] = rule.waiting
    record["delay_minutes"] = rule.delay_minutes
    record["stay_minutes"] = rule.stay_minutes
    return record


def _team_records(teams: list[Team], scenario: Scenario) -> np.ndarray:
    records = np.concatenate([_team_record(team) for team in teams])
    if scenario.triage_help_factor:
        records["helps"][records["pool"] == d.PHYSICIANS] = _ordinary_team(teams, d.NURSES)
        records["help_factor"] = scenario.triage_help_factor
    return records


def _team_record(team: Team) -> np.ndarray:
    pool = team.habits
    record = np.zeros(1, queues.TEAM)
    record["pool"] = team.pool
    record["takes"][0, team.acuities] = True
    record["least_waiting"] = team.corridor.least_waiting if team.corridor else 1
    record["after_minutes"] = team.corridor.after_minutes if team.corridor else 0.0
    record["accrual"] = ACCRUAL_BY_ACUITY if pool.discipline == "accumulating priority" else 1.0
    if pool.discipline == "strict acuity":
        record["head_start"] = -STRICT_HEAD_START_MINUTES * np.arange(d.ACUITIES + 1)
    record["hurry_share"] = pool.hurry.share
    record["hurry_onset"] = pool.hurry.onset
    record["hurry_span"] = pool.hurry.span
    record["hurry_per_server"] = pool.hurry.shape == "queue per server"
    record["stays_on"] = pool.stays_on
    record["break_minutes"] = pool.break_minutes
    record["time_factor"] = team.time_factor
    record["helps"] = NO_TEAM
    return record
