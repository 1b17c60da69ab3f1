"""Calibration's compiled replay, patient by patient against the SimPy engine."""

import numpy as np
import pytest
from by_hand import LEFT, Cycle, completions, poisson, run, servers

from flowtwin.engine.queue_rule import Hurry
from flowtwin.engine.tasks import Need, Task
from flowtwin.engine.visit_replay import LAST_STEP, PlannedSteps, replay_visits

FIRST, AWAY, SECOND = range(3)
CASES = 1500
ON_DUTY = (2, 4, 0, 3)


@pytest.mark.parametrize("hurry", [Hurry(), Hurry(0.3, 1.5, 0.6)], ids=["steady", "hurried"])
def test_the_replay_serves_each_patient_as_the_engine_does(hurry):
    rng = np.random.default_rng(0)
    planned = PlannedSteps(
        arrival=poisson(rng, 0.08, CASES),
        following=np.append(CASES + np.arange(CASES), np.full(CASES, LAST_STEP)),
        away=rng.exponential(40, 2 * CASES),
        credit=rng.choice([0.0, 30.0, 1e7], 2 * CASES),
        minutes=rng.exponential(9, 2 * CASES),
        turnaround=rng.normal(3, 4, 2 * CASES),
        patience=np.append(rng.exponential(150, CASES), np.full(CASES, np.inf)),
    )

    def served(activity, row):
        need = Need(0, planned.turnaround[row], planned.credit[row])
        return Task(activity, planned.minutes[row], (need,), planned.patience[row], LEFT)

    plans = [[served(FIRST, n), Task(AWAY, planned.away[n]), served(SECOND, CASES + n)] for n in range(CASES)]
    engine = completions(run({"staff": [servers(*ON_DUTY, minutes=120)]}, planned.arrival, plans, hurry))
    engine = engine[engine["activity"] != AWAY]
    engine = engine.assign(step=engine["case"] + CASES * (engine["activity"] == SECOND)).sort_values("step")

    replayed = replay_visits(planned, Cycle(ON_DUTY, 120).shifts(0, 2 * planned.arrival[-1]), hurry)
    order = np.argsort(replayed.step)
    assert 50 < np.isnan(replayed.start).sum() < CASES / 2
    np.testing.assert_array_equal(replayed.step[order], engine["step"])
    np.testing.assert_allclose(replayed.start[order], engine["start"])
    np.testing.assert_allclose(replayed.left[order], engine["done"])
