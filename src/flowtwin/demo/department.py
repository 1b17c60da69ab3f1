"""A small emergency department whose rules are known, so that a twin's answers can be checked against the truth."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
import simpy
from simpy.events import ProcessGenerator

from flowtwin.arrays import Flags
from flowtwin.clock import FIRST_MONDAY, HOUR, WEEK, as_minutes, as_times
from flowtwin.demo.patients import ROOMED, SPREAD, Patient, draw_patients, lognormal
from flowtwin.demo.team import SHIFT, Call, Team
from flowtwin.demo.wards import Wards
from flowtwin.errors import InputError
from flowtwin.scenarios import BASELINE, Conditions, Scenario, resolve
from flowtwin.selection import meets
from flowtwin.staffing.roster import PoolRoster
from flowtwin.staffing.roster_file import read_roster

FIRST_DAY = pd.Timestamp("2024-01-01")  # A Monday.
SEEN = "Physician Assessment"
LEFT = "Left Without Being Seen"
ACTIVITIES = ("Arrival", *SPREAD, LEFT)  # A department with beds also has `ROOMED`.
ATTRIBUTES: dict[str, Any] = {
    "acuity": (1.0, 2.0, 3.0, 4.0, 5.0),
    "age": None,
    "arrival_mode": ("ambulance", "walk-in"),
}
TRUTH_COLUMNS = ["start", "resource"]  # What most real exports lack.
POOLS = {"triage nurses": "Triage", "physicians": f"{SEEN}|Reassessment", "imaging": "Imaging"}
LONG_QUEUE = 8
STRICT_MINUTES = 1e7  # No wait makes up for a level of acuity that is worth so much.
MOST_ON_DUTY = 32  # Break times are drawn for so many, so that adding staff moves no draw.

Rota = tuple[tuple[str, int], ...]


@dataclass(frozen=True)
class Department:
    """The parameters. Times are means, and tuples of five go by acuity. Every habit is off unless it is set."""

    triage_nurses: Rota = (("00:00", 1), ("09:00", 2), ("21:00", 1))
    physicians: Rota = (("00:00", 2), ("09:00", 3), ("23:00", 2))
    imaging: Rota = (("00:00", 1), ("11:00", 2), ("20:00", 1))
    beds: Rota = ()  # One is taken after triage, kept until departure, and then cleaned.

    triage_minutes: float = 7.0
    rooming_minutes: float = 2.0
    assessment_minutes: tuple[float, ...] = (40.0, 30.0, 23.0, 16.0, 12.0)
    blood_draw_minutes: float = 12.0
    lab_minutes: float = 55.0
    imaging_minutes: float = 20.0
    reassessment_minutes: float = 9.0
    discharge_minutes: float = 15.0
    admission_minutes: float = 95.0
    patience_minutes: tuple[float, ...] = (np.inf, np.inf, 360.0, 260.0, 220.0)

    load: float = 1.0  # A factor on all arrivals.
    day_to_day_spread: float = 0.0  # The standard deviation of a factor on each day's arrivals.
    discipline: Literal["acuity", "accumulating", "fcfs"] = "acuity"  # Triage is always first come, first served.
    minutes_per_level: float = 45.0  # Under "accumulating", the wait that is worth one level of acuity.
    turnaround_minutes: float = 0.0  # How long a physician stays busy after each completion.
    other_turnaround_minutes: float = 0.0  # The same for triage and imaging.
    cleaning_minutes: float = 0.0  # The same for a bed, after each departure.
    random_turnaround: bool = False  # Exponential, as opposed to fixed.
    hurry: float = 0.0  # The share of service time saved when `LONG_QUEUE` or more wait, and in proportion below.
    illness_chance: float = 0.0  # That a pool is one short for a shift of eight hours. Its last person always comes.
    break_minutes: float = 0.0  # Taken once for every eight staff hours.
    pace_spread: float = 0.0  # The standard deviation of a factor on a pool's service times in each shift.
    overtime: bool = False  # See `Team`.
    ward_swing: float = 0.0  # How much faster wards take patients in the afternoon. See `Wards`.
    ward_day_spread: float = 0.0  # How much their good and bad days differ.
    parallel_tests: bool = False  # After any blood draw, the lab and imaging run side by side.
    whole_minutes: bool = False  # Recorded times drop their seconds.

    def roster(self) -> pd.DataFrame:
        """The planned roster, which knows nothing of illness or breaks."""
        rotas = zip(POOLS.items(), (self.triage_nurses, self.physicians, self.imaging), strict=True)
        rows = [(*pool, *shift) for pool, rota in rotas for shift in rota]
        rows += [("beds", ROOMED, *shift) for shift in self.beds]
        roster = pd.DataFrame(rows, columns=["pool", "activities", "from", "servers"])
        if self.beds:
            roster.insert(2, "held_until", np.where(roster["pool"] == "beds", "Admitted|Discharged", ""))
        return roster

    def simulate(self, days: int, seed: int, scenario: Scenario | None = None, replay: int = 0) -> pd.DataFrame:
        """The event log of `days` of arrivals, from an empty department on a Monday, with every visit run to its end.

        Scenarios with the same seed share their patients and all their draws. Another `replay` keeps who arrives and
        when, and draws everything else again.
        """
        activities = (*ACTIVITIES, ROOMED) if self.beds else ACTIVITIES
        roster = read_roster(self.roster(), activities)
        conditions = resolve(scenario or BASELINE, activities, ATTRIBUTES, roster)
        if scenario and (scenario.dated or conditions.rules or conditions.skills):
            raise InputError(
                f"{scenario.place}: the invented department knows no dates, rules or skills. Ask its twin."
            )
        patients = draw_patients(days, seed, replay, conditions, self.load, self.day_to_day_spread)
        run = _DepartmentSimulation(self, conditions, patients, days, seed, replay)
        run.env.run(run.env.process(run.admit()))
        return _as_log(run.events, patients, "min" if self.whole_minutes else "s")

    def mean_minutes(self, activity: str, acuity: int) -> float:
        """The true mean time of an activity, without its wait. That of "Admitted" is at a ward pace of 1."""
        return {
            "Triage": self.triage_minutes,
            ROOMED: self.rooming_minutes,
            SEEN: self.assessment_minutes[acuity - 1],
            "Blood Draw": self.blood_draw_minutes,
            "Lab Result": self.lab_minutes,
            "Imaging": self.imaging_minutes,
            "Reassessment": self.reassessment_minutes,
            "Discharged": self.discharge_minutes,
            "Admitted": self.admission_minutes,
        }[activity]


class _Event(NamedTuple):
    case: int
    activity: str
    start: float
    timestamp: float
    resource: str | None


class _DepartmentSimulation:
    """One run of a department. Times are minutes from the first Monday at 00:00."""

    def __init__(
        self, department: Department, conditions: Conditions, patients: list[Patient], days: int, seed: int, replay: int
    ) -> None:
        assert conditions.roster is not None
        self.department = department
        self.patients = patients
        self.env = simpy.Environment()
        self.events: list[_Event] = []
        weeks = days // 7 + 2
        ward_chance = np.random.default_rng([seed, 4, replay])
        self.wards = Wards(department.ward_swing, department.ward_day_spread, 7 * weeks, ward_chance)
        people = pd.DataFrame(patients, columns=list(Patient._fields))
        self.rules = {
            activity: [(rule, meets(rule.where, people)) for rule in rules]
            for activity, rules in conditions.duration_rules.items()
        }
        self.teams: dict[str, Team] = {}
        self.reserved_for: dict[str, list[Flags]] = {}  # by pool: the cases that each reserved group takes
        staff_chance = np.random.default_rng([seed, 3, replay])
        for pool in conditions.roster.pools:
            team = self._beds(pool) if pool.is_held else self._team(pool, weeks, staff_chance)
            self.teams |= dict.fromkeys(pool.activities, team)
            self.reserved_for[pool.name] = [meets(group.where, people) for group in pool.reserved]

    def admit(self) -> ProcessGenerator:
        visits = []
        for case, patient in enumerate(self.patients):
            yield self.env.timeout(max(patient.arrival - self.env.now, 0))
            visits.append(self.env.process(self.visit(case)))
        yield self.env.all_of(visits)

    def visit(self, case: int) -> ProcessGenerator:
        patient = self.patients[case]
        self._record(case, "Arrival", self.env.now)
        yield from self.served(case, "Triage")
        # Patients give up in the waiting room, and never from a bed.
        first = ROOMED if self.department.beds else SEEN
        patience = patient.patience * self.department.patience_minutes[patient.acuity - 1]
        request = yield from self.wait(case, first, patience)
        if request is None:
            self._record(case, LEFT, self.env.now)
            return
        yield from self.work(case, first, request)
        if first == SEEN:
            self._release(case, SEEN, request)
        else:
            yield from self.served(case, SEEN)
        if patient.needs_blood or patient.needs_imaging:
            yield from self.tested(case)
            yield from self.served(case, "Reassessment")
        yield from self.delayed(case, "Admitted" if patient.needs_ward else "Discharged")
        if first == ROOMED:
            self._release(case, ROOMED, request)

    def tested(self, case: int) -> ProcessGenerator:
        patient = self.patients[case]
        tests = []
        if patient.needs_blood:
            yield from self.delayed(case, "Blood Draw")
            tests.append(self.delayed(case, "Lab Result"))
        if patient.needs_imaging:
            tests.append(self.served(case, "Imaging"))
        if self.department.parallel_tests:
            yield self.env.all_of([self.env.process(test) for test in tests])
        else:
            for test in tests:
                yield from test

    def delayed(self, case: int, activity: str) -> ProcessGenerator:
        start = self.env.now
        yield self.env.timeout(self._minutes(case, activity, start))
        self._record(case, activity, start)

    def served(self, case: int, activity: str) -> ProcessGenerator:
        request = yield from self.wait(case, activity)
        yield from self.work(case, activity, request)
        self._release(case, activity, request)

    def wait(self, case: int, activity: str, patience: float = np.inf) -> ProcessGenerator:
        """Returns the request once it is granted, or None if patience runs out first."""
        team = self.teams[activity]
        reserved = [group for group, takes in enumerate(self.reserved_for[team.name], start=1) if takes[case]]
        request = team.request(self._rank(case, activity), reserved)
        if request.triggered or patience == np.inf:
            yield request
        else:
            yield request | self.env.timeout(patience)
        if not request.triggered:
            team.cancel(request)
            return None
        return request

    def work(self, case: int, activity: str, request: Call) -> ProcessGenerator:
        team = self.teams[activity]
        start = self.env.now
        minutes = self._minutes(case, activity, request.asked)
        hurry = 0.0 if activity == ROOMED else self.department.hurry
        saved = hurry * min(len(team.queue) / LONG_QUEUE, 1)
        yield self.env.timeout(minutes * team.pace * (1 - saved))
        self._record(case, activity, start, team.name_of(request.member))

    def _release(self, case: int, activity: str, request: Call) -> None:
        self.teams[activity].release(request, self._turnaround(case, activity))

    def _minutes(self, case: int, activity: str, ready: float) -> float:
        patient = self.patients[case]
        minutes = patient.length[activity] * self.department.mean_minutes(activity, patient.acuity)
        if activity == "Admitted":
            minutes = self.wards.boarding_minutes(ready, minutes)
        for rule, applies in self.rules.get(activity, ()):
            if rule.window.holds_at(FIRST_MONDAY + ready) and applies[case]:
                minutes *= rule.factor
        return minutes

    def _rank(self, case: int, activity: str) -> float:
        per_level = {"acuity": STRICT_MINUTES, "accumulating": self.department.minutes_per_level, "fcfs": 0.0}
        if activity == "Triage":
            return self.env.now
        return self.env.now + self.patients[case].acuity * per_level[self.department.discipline]

    def _turnaround(self, case: int, activity: str) -> float:
        habits = self.department
        if activity == ROOMED:
            mean = habits.cleaning_minutes
        elif self.teams[activity] is self.teams[SEEN]:
            mean = habits.turnaround_minutes
        else:
            mean = habits.other_turnaround_minutes
        return mean * self.patients[case].turnaround[activity] if habits.random_turnaround else mean

    def _record(self, case: int, activity: str, start: float, resource: str | None = None) -> None:
        self.events.append(_Event(case, activity, start, self.env.now, resource))

    def _beds(self, pool: PoolRoster) -> Team:
        weeks = np.array([group.week for group in (pool, *pool.reserved)])
        return Team(self.env, pool.name, weeks, pace=np.ones(1), overtime=False)

    def _team(self, pool: PoolRoster, weeks: int, chance: np.random.Generator) -> Team:
        """Reserved staff are never ill, and take no breaks."""
        habits = self.department
        shifts = weeks * WEEK // SHIFT
        planned = np.tile(pool.week, weeks)
        someone_ill = np.repeat(chance.random(shifts) < habits.illness_chance, SHIFT)
        on_duty = planned - (someone_ill & (planned > 1))
        pace = lognormal(chance, habits.pace_spread, shifts)
        reserved = [np.tile(group.week, weeks) for group in pool.reserved]
        team = Team(self.env, pool.name, np.array([on_duty, *reserved]), pace, habits.overtime)
        # Each person on duty halfway through a shift asks for a break near then, at times that no scenario moves.
        share_of_shift = chance.uniform(0.25, 0.75, (shifts, MOST_ON_DUTY))
        times = (np.arange(shifts)[:, None] + share_of_shift) * SHIFT
        if habits.break_minutes:
            taken = on_duty[times.astype(np.int64)] > np.arange(times.shape[1])
            self.env.process(team.take_breaks(np.sort(times[taken]), habits.break_minutes))
        return team


def return_chance(wait_minutes: pd.Series) -> pd.Series:
    """3%, and 8 points more for each hour from arrival until a physician comes, up to 35%. Never seen (NaN): 40%."""
    return (0.03 + 0.08 * wait_minutes / HOUR).clip(upper=0.35).fillna(0.40)


def _as_log(rows: list[_Event], patients: list[Patient], unit: str) -> pd.DataFrame:
    events = pd.DataFrame(rows, columns=list(_Event._fields))
    cases = pd.DataFrame(patients, columns=list(Patient._fields)).astype({"age": int})
    assessed = events[events["activity"] == SEEN].set_index("case")
    waited = assessed["start"].reindex(cases.index) - cases["arrival"]
    cases["returned_72h"] = (cases["return_draw"] < return_chance(waited)).astype(int)
    cases["case_id"] = [f"V{case + 1:06}" for case in cases.index]
    for column in ("start", "timestamp"):
        events[column] = as_times(as_minutes(FIRST_DAY) + events[column].to_numpy(float)).floor(unit)
    columns = ["case_id", "activity", "timestamp", *ATTRIBUTES, *TRUTH_COLUMNS, "returned_72h"]
    return events.join(cases, on="case")[columns]
