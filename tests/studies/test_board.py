"""The board's measures and the money of a study, against slow and obvious sums over its logs."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from textbook import OneStep, queue_model

import flowtwin
from flowtwin.clock import DAY, WEEK
from flowtwin.scenarios import Scenario, resolve
from flowtwin.selection import Selection
from flowtwin.simulation.demand import Generated
from flowtwin.simulation.replication import Replication
from flowtwin.simulation.scorecard import Breakdown, Scorecard, SeenTarget
from flowtwin.simulation.simulate import simulate
from flowtwin.simulation.summary import kpi_names, summarise
from flowtwin.simulation.variants import TwinVariant
from flowtwin.studies.boarding import boarding_steps
from flowtwin.studies.design import design_study

ALONE = flowtwin.Workers(1)


def simulated(model, days, **tables):
    conditions = resolve(Scenario("s", **tables), model.activities, {}, model.staffing.roster)
    return next(simulate(model, [Replication(conditions, Generated(days, 1, 3), 0, 0)]))


def test_each_measure_of_a_class_is_what_a_table_of_its_visits_gives():
    model = queue_model(2, OneStep(25), 1, credit=30.0, patience=200)
    result = simulated(model, 29)
    target = SeenTarget((Selection("class", ("high",)),), 20)
    scorecard = Scorecard(
        60,
        (target, SeenTarget((), 90)),
        ("Serve",),
        (Breakdown("class", model.encoder.attributes[0]), Breakdown("ending")),
    )
    kpis = summarise(result, model, scorecard).profile.kpis
    assert [name for name in kpis if "=" not in name] == kpi_names(model, scorecard, 29)

    everyone = result.everyone
    visits = flowtwin.visits(result.log).assign(kind=result.log.attributes["class"], day=result.log.arrival // DAY)
    high = visits[visits["kind"] == "high"]
    daily = high.groupby("day")["los"].mean()
    peaks = pd.Series([((everyone.arrival <= at) & (everyone.departure > at)).sum() for at in result.log.arrival])
    expected = {
        "case_share[class=high]": len(high) / len(visits),
        "tpia_p90[class=high]": high["tpia"].quantile(0.9),
        "within_target_share[class=high]": (high["los"] <= 60).mean(),
        "seen_in_time_share": (visits["tpia"] <= np.where(visits["kind"] == "high", 20, 90)).mean(),
        "los_mean_worst_day[class=high]": (daily[:-1].max() + daily[1:].max()) / 2,
        "los_mean[ending=Leave]": visits.loc[visits["left"], "los"].mean(),
        "boarding_hours_a_day": visits.loc[~visits["left"], "los"].sum() / 60 / 29,
        "census_mean": kpis["census_mean[class=high]"] + kpis["census_mean[class=low]"],
    }
    assert {name: kpis[name] for name in expected} == pytest.approx(expected)
    assert kpis["census_peak"] == pytest.approx(peaks.groupby(visits["day"].to_numpy()).max().mean(), abs=0.2)
    assert kpis["wait_mean[staff][class=high]"] < kpis["wait_mean[staff]"] < kpis["wait_mean[staff][class=low]"]


def test_a_rule_with_no_least_stay_is_paid_until_the_work_that_it_began_is_done():
    model = queue_model(3, OneStep(18), 1)
    result = simulated(model, 7, capacity={"pool": "staff", "change": 1, "when": {"waiting": 3}, "cost": 10})
    kpis = summarise(result, model, Scorecard(on_call=("staff",), is_priced=True)).profile.kpis
    used = result.usage["staff"]
    minutes = result.replication.demand.period.scored_from + np.arange(0, WEEK, 0.5)[:, None]
    began_second = ((used.granted[:, None] > used.granted) & (used.granted[:, None] < used.ended)).any(axis=1)
    second = ((used.granted <= minutes) & (used.ended > minutes) & began_second).any(axis=1)
    assert kpis["called_hours_a_week[staff]"] == pytest.approx(168 * second.mean(), rel=0.02)
    assert kpis["calls_a_week[staff]"] == pytest.approx((np.diff(1 * second) == 1).sum(), abs=4)
    assert kpis["cost_a_week"] == pytest.approx(10 * kpis["called_hours_a_week[staff]"])


def test_every_call_out_counts_although_the_queue_has_gone():
    model = queue_model(3, OneStep(18), 1)
    result = simulated(model, 7, capacity={"pool": "staff", "change": 1, "when": {"waiting": 2, "delay_minutes": 45}})
    came = np.array(result.calls["staff"][0].moments[::2]) - result.replication.demand.period.scored_from
    kpis = summarise(result, model, Scorecard(on_call=("staff",))).profile.kpis
    assert kpis["calls_a_week[staff]"] == ((came >= 0) & (came < WEEK)).sum() > 20


def test_a_rule_fires_the_minute_that_its_hours_begin():
    model = queue_model(0.5, OneStep(1), np.where(np.arange(WEEK) % DAY < 60, 1, 0))
    rule = {"pool": "staff", "change": 1, "when": {"waiting": 1}, "hours": "20:00-21:00"}
    granted = simulated(model, 7, capacity=rule).usage["staff"].granted
    assert (granted % DAY == 20 * 60).sum() >= 7


def test_beds_that_a_rule_keeps_open_are_as_seldom_full_as_rostered_ones():
    model = queue_model(3, OneStep(30), 1)
    (queue,) = model.queues
    beds = replace(queue, roster=replace(queue.roster, held_until=()))
    model = replace(model, staffing=replace(model.staffing, queues=(beds,)))
    opened, rostered = (
        summarise(simulated(model, 3, capacity={"pool": "staff", "change": 2, "when": when}), model, Scorecard())
        for when in ({"waiting": 1, "stay_minutes": WEEK}, None)
    )
    assert (
        0
        < opened.profile.kpis["full_hours_a_day[staff]"]
        == pytest.approx(rostered.profile.kpis["full_hours_a_day[staff]"])
    )


def test_a_dated_surge_reaches_a_variants_answer_to_load():
    model = queue_model(2, OneStep(10), 1)
    model = replace(model, variants=(TwinVariant(1.0, np.ones(2), np.ones(2), {}),))
    surge = Scenario("s", arrivals={"factor": 2, "dates": "2027-01-11 to 2027-01-17"})
    demand = design_study(model, 28, 0, 2, 0, scenarios=[surge]).demand
    conditions = resolve(surge, model.activities, {}, model.staffing.roster)
    assert Replication(conditions, demand, 0, 0, variant=0).minutes_factors(model) == pytest.approx(1.25, abs=0.02)


def test_boarding_is_the_ending_that_takes_far_longer_than_another(twin):
    assert boarding_steps(twin.current) == ("Admitted",)
    assert boarding_steps(queue_model(2, OneStep(100), 9)) == ()


def test_a_remedy_for_winter_is_priced_against_that_winter(twin):
    winter = {"arrivals": {"factor": 1.2}}
    sick = {"pool": "physicians", "change": -1, "hours": "12:00-14:00"}
    scenarios = [
        Scenario("winter", capacity=sick, **winter),
        Scenario("remedy", capacity=[sick, {"pool": "physicians", "change": 1}], **winter),
        Scenario("nurse", capacity={"pool": "triage nurses", "change": 1}),
    ]
    study = flowtwin.run(
        twin, scenarios, days=7, warm_up_days=1, replications=1, costs={"Physicians": 100}, workers=ALONE
    )
    costs = study.costs.set_index("scenario")
    stays = study.results.query("kpi == 'los_mean'").set_index("scenario")["value"]
    saved = (stays["winter"] - stays["remedy"]) / 60 * study.scenarios[2].cases_a_week
    assert costs["against"].tolist() == ["baseline", "winter", "baseline"]
    assert costs.loc["remedy", "cost_per_patient_hour_saved"] == pytest.approx(16_800 / saved)
    assert np.isnan(costs.loc["nurse", "extra_cost_a_week"])
    assert any(note.startswith('There is no cost for "nurse"') for note in study.notes)


def test_sending_minor_cases_elsewhere_saves_their_hours_whatever_the_mean_stay_does(twin):
    fewer = Scenario("fewer", arrivals={"factor": 0.2, "where": {"acuity": [4, 5]}})
    study = flowtwin.run(twin, fewer, days=7, warm_up_days=1, replications=1, costs={"physicians": 1}, workers=ALONE)
    before, after = (each.cases_a_week * each.kpis["los_mean"].mean() / 60 for each in study.scenarios)
    assert study.costs["patient_hours_saved_a_week"].item() == pytest.approx(before - after, rel=0.1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"days": 9}, r's\.toml: \[\[arrivals\]\] has dates = "2027-01-11 to 2027-01-13", which go outside the run'),
        ({"by": "colour"}, '"ending"'),
        ({"boarding": "Ward"}, "--boarding"),
        ({"target_seen_minutes": {"acuity=9": 5}}, "--target-seen"),
        ({"costs": {"physicians": -1}}, "--cost"),
    ],
)
def test_bad_options_are_refused_before_any_simulation(twin, options, message):
    surge = Scenario("s", source="s.toml", arrivals={"factor": 2, "dates": "2027-01-11 to 2027-01-13"})
    with pytest.raises(flowtwin.InputError, match=message):
        flowtwin.run(twin, surge, progress=lambda *_: pytest.fail("work began"), **options)
