"""The board's measures and the money of a study, against slow and obvious sums over its logs."""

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


def test_a_rule_with_no_least_stay_is_paid_for_as_long_as_a_second_server_is_busy():
    model = queue_model(3, OneStep(18), 1)
    result = simulated(model, 7, capacity={"pool": "staff", "change": 1, "when": {"waiting": 3}, "cost": 10})
    kpis = summarise(result, model, Scorecard(on_call=("staff",), is_priced=True)).profile.kpis
    used = result.usage["staff"]
    minutes = result.replication.demand.period.scored_from + np.arange(0, WEEK, 0.5)[:, None]
    second = ((used.granted <= minutes) & (used.ended > minutes)).sum(axis=1) == 2
    assert kpis["called_hours_a_week[staff]"] == pytest.approx(168 * second.mean(), rel=0.02)
    assert kpis["calls_a_week[staff]"] == pytest.approx((np.diff(1 * second) == 1).sum(), abs=2)
    assert kpis["cost_a_week"] == pytest.approx(10 * kpis["called_hours_a_week[staff]"])


def test_a_remedy_for_winter_is_priced_against_that_winter(twin):
    winter = {"arrivals": {"factor": 1.2}}
    scenarios = [
        Scenario("winter", **winter),
        Scenario("remedy", capacity={"pool": "physicians", "change": 1}, **winter),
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
