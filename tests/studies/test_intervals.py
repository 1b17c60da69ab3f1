"""Intervals for the real department: the noise of the replications, and the error of the fit."""

from dataclasses import replace

import numpy as np
import pytest

import flowtwin
from flowtwin.simulation.variants import TwinVariant
from flowtwin.studies.intervals import FIT_REACH, errors_by_turns, real_interval
from flowtwin.variation import ARRIVAL_SIGNS, MINUTES_SIGNS, VARIANTS

ALONE = flowtwin.Workers(1)
MORE = flowtwin.Scenario("more", arrivals=[{"factor": 1.1}])


def unsure_of(twin, arrivals=0.0, lab=0.0):
    """With these standard errors, and no others."""
    activities = np.array(twin.current.activities)
    signs = zip(ARRIVAL_SIGNS, MINUTES_SIGNS, strict=True)
    of_lab = lab * (activities == "Lab Result")
    variants = tuple(TwinVariant(1 + one * arrivals, 1 + other * of_lab, of_lab * 0, {}) for one, other in signs)
    return replace(twin, current=replace(twin.current, variants=variants))


def test_the_error_of_the_fit_is_what_littles_law_gives_for_it(twin):
    halved = flowtwin.Scenario("halved", durations=[{"activity": "Lab Result", "factor": 0.5}])
    study = flowtwin.run(unsure_of(twin, lab=0.3), [halved], days=14, replications=4, workers=ALONE)
    baseline, scenario = study.scenarios
    in_lab = -2 * scenario.samples("los_mean", baseline)[0].mean()
    assert baseline.reach("los_mean").fit == pytest.approx(FIT_REACH * 0.3 * in_lab, rel=0.25)
    assert scenario.reach("los_mean", baseline).fit == pytest.approx(FIT_REACH * 0.15 * in_lab, rel=0.25)


def test_a_variant_that_changes_nothing_repeats_its_replication(twin):
    study = flowtwin.run(unsure_of(twin), [MORE], days=3, replications=2, workers=ALONE)
    assert not study.uncertainty[["value_fit", "change_fit"]].to_numpy().any()


def test_an_interval_is_made_of_its_two_parts(twin):
    study = flowtwin.run(twin, [MORE], days=7, replications=3, workers=ALONE)
    both = study.results.merge(study.uncertainty).query("scenario == 'more' and kpi == 'los_mean'").iloc[0]
    assert min(both["change_noise"], both["change_fit"]) > 0
    assert both["change_high"] - both["change"] == pytest.approx(np.hypot(both["change_noise"], both["change_fit"]))


def test_replications_go_on_until_noise_is_the_smaller_part(twin):
    loose, tight = (flowtwin.run(unsure_of(twin, error), days=7, workers=ALONE) for error in (0.1, 0.016))
    assert loose.design.replications == 8 < tight.design.replications
    noise, fit = tight.scenarios[0].reach("tpia_mean")
    assert noise <= fit
    asked = flowtwin.run(tight.twin, days=7, replications=tight.design.replications, workers=ALONE)
    assert asked.results.equals(tight.results)


@pytest.mark.parametrize("error", [0.0, 2.0])
def test_replications_that_take_variants_in_turn_keep_their_error_however_many_there_are(error):
    values = np.random.default_rng(0).normal(10, 3, 8000) + error * np.resize(ARRIVAL_SIGNS, 8000)
    mean, _, high = real_interval(values, errors_by_turns(values, VARIANTS))
    assert high - mean == pytest.approx(FIT_REACH * error, rel=0.1, abs=0.25)
