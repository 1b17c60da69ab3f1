"""Calibration's compiled replay, patient by patient against the SimPy engine."""

import numpy as np
import pytest
from by_hand import LEFT, Cycle, completions, poisson, run, servers

from flowtwin.engine.queue_rule import Hurry
from flowtwin.engine.shifts import Servers
from flowtwin.engine.tasks import Need, Task
from flowtwin.engine.visit_replay import BED, GIVES_BACK, LAST_STEP, STAFF, PlannedSteps, replay_visits

ROOMED, FIRST, SECOND, GONE = STEPS = range(4)
CASES = 1500
ON_DUTY = {STAFF: ((0, 1, 1, 0), (2, 4, 0, 3)), BED: ((2, 0, 0, 1), (9, 7, 9, 10))}


@pytest.mark.parametrize("corridor", [(), (2, 5)], ids=["closed", "corridor"])
@pytest.mark.parametrize("hurry", [Hurry(), Hurry(0.3, 1.5, 0.6)], ids=["steady", "hurried"])
def test_the_replay_serves_each_patient_as_the_engine_does(hurry, corridor):
    rng = np.random.default_rng(0)
    step = np.repeat(STEPS, CASES)
    minor = rng.random(CASES) < 0.4
    planned = PlannedSteps(
        arrival=poisson(rng, 0.07, CASES),
        following=np.where(step == GONE, LAST_STEP, CASES + np.arange(len(step))),
        delay=rng.exponential(20, len(step)),
        kind=np.array([BED, STAFF, STAFF, GIVES_BACK])[step],
        line=np.tile(minor, len(STEPS)).astype(int),
        at_once=(step == ROOMED) & (rng.random(len(step)) < 0.03),
        credit=rng.choice([0.0, 30.0, 1e7], len(step)),
        minutes=rng.exponential(9, len(step)) * (step != GONE),
        turnaround=np.where(step == ROOMED, rng.exponential(15, len(step)), rng.normal(3, 4, len(step))),
        patience=np.where(step <= FIRST, rng.exponential(250, len(step)), np.inf),
    )

    def task(row):
        until = frozenset({GONE}) if step[row] == ROOMED else None
        about = (planned.turnaround[row], planned.credit[row], until, planned.at_once[row], planned.patience[row])
        needs = () if step[row] == GONE else (Need(planned.kind[row], *about),)
        return Task(step[row], planned.minutes[row], needs, LEFT, delay=planned.delay[row])

    def set_habits(resources):
        resources[STAFF].hurry = hurry
        resources[BED].corridor = corridor

    def replayed_servers(kind, corridor=()):
        groups = tuple(Cycle(each, 120).shifts(0, 2 * planned.arrival[-1]) for each in ON_DUTY[kind])
        return Servers(groups, np.array([[False, True], [True, True]]), corridor)

    plans = [[task(row) for row in range(case, len(step), CASES)] for case in range(CASES)]
    groups = {
        name: [servers(*ON_DUTY[kind][0], takes=minor, minutes=120), servers(*ON_DUTY[kind][1], minutes=120)]
        for name, kind in (("staff", STAFF), ("beds", BED))
    }
    engine = completions(run(groups, planned.arrival, plans, prepare=set_habits))

    replayed = replay_visits(planned, replayed_servers(STAFF), hurry, replayed_servers(BED, corridor))
    order = np.lexsort((step[replayed.step], replayed.step % CASES))
    gave_up = np.isnan(replayed.start[order])
    assert all(20 < (gave_up & (step[replayed.step[order]] == each)).sum() < CASES / 2 for each in (ROOMED, FIRST))
    np.testing.assert_array_equal(np.where(gave_up, LEFT, step[replayed.step[order]]), engine["activity"])
    np.testing.assert_allclose(replayed.left[order], engine["done"])
