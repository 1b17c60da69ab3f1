"""A small emergency department whose rules are known, so that a twin's answers can be checked against the truth."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
import simpy
from simpy.events import ProcessGenerator

from flowtwin.clock import HOUR, WEEK, as_minutes, as_times
from flowtwin.demo.patients import SPREAD, Patient, draw_patients, lognormal
from flowtwin.demo.team import SHIFT, Team
from flowtwin.scenarios import BASELINE, Conditions, Scenario, resolve
from flowtwin.selection import meets
from flowtwin.staffing.roster import PoolRoster
from flowtwin.staffing.roster_file import read_roster

FIRST_DAY = pd.Timestamp("2024-01-01")  # A Monday.
SEEN = "Physician Assessment"
LEFT = "Left Without Being Seen"
ACTIVITIES = ("Arrival", *SPREAD, LEFT)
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

    triage_minutes: float = 7.0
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
    random_turnaround: bool = False  # Exponential, as opposed to fixed.
    hurry: float = 0.0  # The share of service time saved when `LONG_QUEUE` or more wait, and in proportion below.
    illness_chance: float = 0.0  # That a pool is one short for a shift of eight hours. Its last person always comes.
    break_minutes: float = 0.0  # Taken once for every eight staff hours.
    pace_spread: float = 0.0  # The standard deviation of a factor on a pool's service times in each shift.
    overtime: bool = False  # See `Team`.
    whole_minutes: bool = False  # Recorded times drop their seconds.

    def roster(self) -> pd.DataFrame:
        """The planned roster, which knows nothing of illness or breaks."""
        rotas = zip(POOLS.items(), (self.triage_nurses, self.physicians, self.imaging), strict=True)
        rows = [(*pool, *shift) for pool, rota in rotas for shift in rota]
        return pd.DataFrame(rows, columns=["pool", "activities", "from", "servers"])

    def simulate(self, days: int, seed: int, scenario: Scenario | None = None, replay: int = 0) -> pd.DataFrame:
        """The event log of `days` of arrivals, from an empty department on a Monday, with every visit run to its end.

        Scenarios with the same seed share their patients and all their draws. Another `replay` keeps who arrives and
        when, and draws everything else again.
        """
        roster = read_roster(self.roster(), ACTIVITIES)
        conditions = resolve(scenario or BASELINE, ACTIVITIES, ATTRIBUTES, roster)
        patients = draw_patients(days, seed, replay, conditions, self.load, self.day_to_day_spread)
        run = _DepartmentSimulation(self, conditions, days, np.random.default_rng([seed, 3, replay]))
        run.env.run(run.env.process(run.admit(patients)))
        return _as_log(run.events, patients, "min" if self.whole_minutes else "s")

    def mean_minutes(self, activity: str, acuity: int) -> float:
        """The true mean time of an activity, without its wait."""
        return {
            "Triage": self.triage_minutes,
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

    def __init__(self, department: Department, conditions: Conditions, days: int, chance: np.random.Generator) -> None:
        assert conditions.roster is not None
        self.department = department
        self.rules = conditions.duration_rules
        self.env = simpy.Environment()
        self.events: list[_Event] = []
        self.teams: dict[str, Team] = {}
        for pool in conditions.roster.pools:
            self.teams |= dict.fromkeys(pool.activities, self._team(pool, days // 7 + 2, chance))

    def admit(self, patients: list[Patient]) -> ProcessGenerator:
        visits = []
        for case, patient in enumerate(patients):
            yield self.env.timeout(max(patient.arrival - self.env.now, 0))
            visits.append(self.env.process(self.visit(case, patient)))
        yield self.env.all_of(visits)

    def visit(self, case: int, patient: Patient) -> ProcessGenerator:
        self._record(case, "Arrival", self.env.now)
        yield from self.served(case, patient, "Triage")
        patience = patient.patience * self.department.patience_minutes[patient.acuity - 1]
        if not (yield from self.served(case, patient, SEEN, patience)):
            self._record(case, LEFT, self.env.now)
            return
        if patient.needs_blood:
            yield from self.delayed(case, patient, "Blood Draw")
            yield from self.delayed(case, patient, "Lab Result")
        if patient.needs_imaging:
            yield from self.served(case, patient, "Imaging")
        if patient.needs_blood or patient.needs_imaging:
            yield from self.served(case, patient, "Reassessment")
        yield from self.delayed(case, patient, "Admitted" if patient.needs_bed else "Discharged")

    def delayed(self, case: int, patient: Patient, activity: str) -> ProcessGenerator:
        start = self.env.now
        yield self.env.timeout(self._minutes(patient, activity))
        self._record(case, activity, start)

    def served(self, case: int, patient: Patient, activity: str, patience: float = np.inf) -> ProcessGenerator:
        """Wait for someone and be served. Returns False if patience runs out first."""
        team = self.teams[activity]
        minutes = self._minutes(patient, activity)
        request = team.request(self._rank(patient, activity))
        if request.triggered or patience == np.inf:
            yield request
        else:
            yield request | self.env.timeout(patience)
        if not request.triggered:
            team.cancel(request)
            return False
        start = self.env.now
        saved = self.department.hurry * min(len(team.queue) / LONG_QUEUE, 1)
        yield self.env.timeout(minutes * team.pace * (1 - saved))
        self._record(case, activity, start, f"{team.name} {request.value}")
        team.release(request, self._turnaround(patient, activity))
        return True

    def _minutes(self, patient: Patient, activity: str) -> float:
        minutes = patient.length[activity] * self.department.mean_minutes(activity, patient.acuity)
        for rule in self.rules.get(activity, ()):
            if rule.window[int(self.env.now) % WEEK] and meets(rule.where, pd.DataFrame([patient])).all():
                minutes *= rule.factor
        return minutes

    def _rank(self, patient: Patient, activity: str) -> float:
        per_level = {"acuity": STRICT_MINUTES, "accumulating": self.department.minutes_per_level, "fcfs": 0.0}
        if activity == "Triage":
            return self.env.now
        return self.env.now + patient.acuity * per_level[self.department.discipline]

    def _turnaround(self, patient: Patient, activity: str) -> float:
        habits = self.department
        by_physician = self.teams[activity] is self.teams[SEEN]
        mean = habits.turnaround_minutes if by_physician else habits.other_turnaround_minutes
        return mean * patient.turnaround[activity] if habits.random_turnaround else mean

    def _record(self, case: int, activity: str, start: float, resource: str | None = None) -> None:
        self.events.append(_Event(case, activity, start, self.env.now, resource))

    def _team(self, pool: PoolRoster, weeks: int, chance: np.random.Generator) -> Team:
        habits = self.department
        shifts = weeks * WEEK // SHIFT
        planned = np.tile(pool.week, weeks)
        someone_ill = np.repeat(chance.random(shifts) < habits.illness_chance, SHIFT)
        on_duty = planned - (someone_ill & (planned > 1))
        pace = lognormal(chance, habits.pace_spread, shifts)
        team = Team(self.env, pool.name, on_duty, pace, habits.overtime)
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
