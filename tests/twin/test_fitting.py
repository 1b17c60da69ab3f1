from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
from conftest import OPTIONS

import flowtwin
from flowtwin import storage
from flowtwin.clock import DAY
from flowtwin.demo.department import TRUTH_COLUMNS, Department
from flowtwin.policies import Prediction
from flowtwin.progress import silent
from flowtwin.twin.drift import Drift
from flowtwin.twin.free_run import run_free
from flowtwin.twin.holdout import split
from flowtwin.twin.learning import assemble
from flowtwin.twin.stabilising import stabilised
from flowtwin.twin.training_data import prepare
from flowtwin.twin.validation import held_out_demand

ALONE = flowtwin.Workers(1)
QUICK = flowtwin.LSTM(rounds=4)


def read(frame, left=OPTIONS.left):
    return flowtwin.read_log(frame.drop(columns=TRUTH_COLUMNS), replace(OPTIONS, left=left))


def test_the_split_is_by_arrival_with_whole_cases(department_log):
    cut, part = split(department_log, 0.2)
    assert part.mean() == pytest.approx(0.8, abs=1e-3)
    assert department_log.arrival[part].max() < cut < department_log.arrival[~part].min()


def test_nothing_of_the_held_out_cases_reaches_the_model_that_scores_them(twin, department_log, department_roster):
    log, held = department_log, department_log.arrival > twin.record.held_out_after
    late = held[log.case]
    activity = log.events["activity"].cat.add_categories("Unheard of")
    activity = activity.mask(late & (activity == "Lab Result"), "Unheard of")
    stretched = np.where(late & (log.done < log.done.max() - DAY), 2 * log.done - log.arrival[log.case], log.done)
    stretched = pd.Series(stretched).groupby(log.case).cummax()
    attributes = log.attributes.assign(age=log.attributes["age"] + 500 * held)
    other = replace(log, events=log.events.assign(activity=activity, done=stretched), attributes=attributes)
    changed = flowtwin.fit(other, department_roster, QUICK, workers=ALONE)
    assert storage.digest(replace(changed.earlier, policy=None)) == storage.digest(replace(twin.earlier, policy=None))
    np.testing.assert_equal(dict(changed.earlier.policy.arrays()), dict(twin.earlier.policy.arrays()))
    assert "Unheard of" in changed.current.activities
    assert '"Unheard of"' in changed.validation.notes[0]


def test_validation_scores_the_held_out_cases_in_a_department_that_is_already_busy(twin, department_log):
    validation = flowtwin.validate(twin, department_log, runs=5, workers=ALONE)
    held = department_log.select(department_log.arrival > twin.record.held_out_after)
    table = validation.table.set_index("kpi")
    assert table["observed"]["los_p90"] == np.quantile(held.departure - held.arrival, 0.9)
    assert table["ape"]["los_mean"] == pytest.approx(
        100 * abs(validation.runs["los_mean"].mean() / table["observed"]["los_mean"] - 1)
    )
    assert (validation.cases, len(validation.runs["los_mean"])) == (len(held.cases), 5)
    assert (
        held_out_demand(twin.earlier, department_log, twin.record.held_out_after)[0].wall[0] < held.arrival[0] - 6 * DAY
    )
    pd.testing.assert_frame_equal(validation.table, twin.validation.table)


def test_a_log_with_no_later_case_is_refused(twin, department_log):
    with pytest.raises(flowtwin.InputError, match="nothing to validate on"):
        flowtwin.validate(twin, department_log.select(np.arange(len(department_log.cases)) < 500))


@pytest.mark.parametrize(("department", "stale"), [(Department(), False), (Department(lab_minutes=130), True)])
def test_a_newer_log_shows_whether_the_twin_should_be_fitted_again(twin, department, stale):
    frame = department.simulate(28, seed=8)
    newer = read(frame.assign(timestamp=frame["timestamp"] + pd.Timedelta(weeks=10)))
    drift = flowtwin.validate(twin, newer, runs=6, workers=ALONE).drift
    assert drift.verdict.startswith("Fit the twin again") is stale
    assert list(drift.stale) == ["los_mean"] * stale
    assert len(drift.table.query("kpi == 'los_mean'")) == 4


def test_drift_in_the_last_week_is_not_lost_among_those_before_it():
    observed = np.array([[1000] * 4, [40, 40, 40, 55], [200] * 4], dtype=float)
    runs = np.array([[1000] * 4, [40] * 4, [200] * 4]) * np.linspace(0.99, 1.01, 5)[:, None, None]
    assert "tpia_mean by -16% over the latest 2 weeks" in Drift(("",) * 4, observed, runs).verdict


class Panicking:
    """Makes every step far longer once the census is above its usual level."""

    def __init__(self, policy, column):
        self.policy, self.column, self.levels, self.memory_size = policy, column, policy.levels, policy.memory_size

    def predict(self, observation, memory):
        routes, quantiles = self.policy.predict(observation, memory)
        return Prediction(
            routes, quantiles * np.where(observation.features[:, [self.column]] > 1.0, 5, 1).astype(np.float32)
        )


def test_a_twin_that_runs_away_is_bounded_until_it_is_stable(unrostered_twin, department_log):
    data = prepare(department_log, department_log.whole, None, unrostered_twin.current.encoder)
    column = data.encoder.names.index("census")
    sound = assemble(data, None, unrostered_twin.current.policy, 0)
    panicking = replace(sound, policy=Panicking(sound.policy, column))
    free = partial(run_free, data=data, seed=0, workers=ALONE)
    model, run = stabilised(panicking, free(panicking), data.steps.features, free, silent)
    assert model.encoder.bound[column] < data.encoder.bound[column]
    assert run.stay_ratio == pytest.approx(1, abs=0.06)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"holdout": 0.9}, "--holdout"), ({"policy": "gru"}, '"pf-lstm"'), ({"seed": -1}, "--seed")],
)
def test_bad_options_are_refused_before_any_work(department_log, options, message):
    with pytest.raises(flowtwin.InputError, match=message):
        flowtwin.fit(department_log, progress=lambda *_: pytest.fail("work began"), **options)


def test_a_handful_of_cases_is_refused(department_log):
    with pytest.raises(flowtwin.InputError, match="at least 30"):
        flowtwin.fit(department_log.select(np.arange(len(department_log.cases)) < 25))
