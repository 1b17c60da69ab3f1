from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from textbook import OneStep, queue_model, replicate
from with_beds import DAYS, TRUE

import flowtwin
from flowtwin.demo import visit_rows
from flowtwin.report.explanation_page import write_explanation
from flowtwin.report.explanation_sentences import explanation_lines
from flowtwin.simulation.stay_minutes import _holding_up, stay_minutes

ALONE = flowtwin.Workers(1)
BRIEFLY = {"days": 7, "warm_up_days": 1, "workers": ALONE}


@pytest.fixture(scope="module")
def explanation(row_twin):
    return flowtwin.explain(row_twin, replications=4, costs={"beds": 20}, **BRIEFLY)


def test_two_exponential_servers_split_the_stay_as_erlang_c_predicts():
    tables = [stay_minutes(result, (), ()) for result in replicate(queue_model(6, OneStep(10), 2), 60, 4)]
    step = sum(table.loc["step", "", "Serve"] for table in tables) / len(tables)
    assert step[["waiting[staff]", "working"]].tolist() == pytest.approx([10 / 3, 10], rel=0.06)
    assert step["other_waiting"] == pytest.approx(0, abs=1e-6)


def test_of_steps_side_by_side_only_the_last_holds_the_visit_up():
    steps = {"Arrival": "08:00", "Scan": "08:30", "Lab": "09:00", "Home": "09:10"}
    rows = [(case, step, f"2025-03-0{case} {time}") for case in range(1, 9) for step, time in steps.items()]
    frame = pd.DataFrame(rows, columns=["case_id", "activity", "timestamp"])
    log = flowtwin.read_log(frame, flowtwin.LogOptions(parallel=(("Scan", "Lab"),)))
    events = _holding_up(log)
    assert log.events["activity"][events].tolist() == ["Arrival", "Lab", "Home"] * 8
    assert (log.done - log.ready)[events].sum() == 8 * 70


def test_the_minutes_add_up_to_the_stay_by_step_by_hour_and_by_class(explanation):
    baseline = explanation.study.scenarios[0].profile
    stay = baseline.kpis["los_mean"]
    assert explanation.minutes[["waiting", "working"]].to_numpy().sum() == pytest.approx(stay)
    hours = explanation.by_hour
    assert (hours["waiting"] + hours["working"]).tolist() == pytest.approx(baseline.by_hour["los_mean"])
    classes = explanation.by_class
    weighted = (classes["share"] * (classes["waiting"] + classes["working"])).groupby(classes["attribute"]).sum()
    assert weighted.to_dict() == pytest.approx(
        dict.fromkeys(("acuity", "age", "arrival_mode", "disposition"), stay), 0.02
    )


def test_boarding_and_giving_up_are_waiting_and_beds_are_waited_for_in_rooming(explanation):
    steps = explanation.causes("step").set_index("value")
    assert steps["working"][["Admitted", "LWBS", "seen"]].tolist() == [0, 0, 0]
    assert steps["waiting[beds]"].idxmax() == "roomed"
    everyone = visit_rows(TRUE.simulate(DAYS, 2)).dropna(subset="roomed")
    true = everyone.query("disposition == 'Admitted'")
    in_beds = (everyone["departed"] - everyone["roomed"]).sum() + len(everyone) * pd.Timedelta(
        TRUE.cleaning_minutes, "m"
    )
    assert explanation.boarders["beds"] == pytest.approx((true["departed"] - true["decided"]).sum() / in_beds, abs=0.04)


def test_the_limit_is_the_pool_whose_queue_truly_costs_most(explanation):
    def true_stay(pool):
        events = TRUE.simulate(DAYS, 2, flowtwin.Scenario("enough", capacity={"pool": pool, "change": 20}))
        treated = visit_rows(events).query("disposition != 'LWBS'")
        return (treated["departed"] - treated["arrived"]).mean()

    limit = min(("beds", "physicians"), key=true_stay)
    assert explanation.limit_at() == limit
    assert f'limit is "{limit}"' in explanation_lines(explanation)[0]


def test_a_limit_that_may_be_noise_is_neither_named_nor_denied(explanation):
    baseline, *others = explanation.study.scenarios
    noisy = replace(baseline, kpis=baseline.kpis.add([200, -200] * 2, axis=0))
    unsure = replace(explanation, study=replace(explanation.study, scenarios=(noisy, *others)))
    assert unsure.limit_at() is None
    assert explanation_lines(unsure)[0].startswith(
        f'The runs are too few to name the limit, though "{explanation.limit_at()}"'
    )


def test_full_beds_are_not_blamed_when_physicians_keep_them_full(row_twin, monkeypatch):
    """The wait for a bed is then the longest, and still more beds would not help."""
    monkeypatch.setattr("flowtwin.studies.explaining.MOST_STEP_LEVERS", 0)
    staffing = row_twin.current.staffing
    queues = [
        replace(queue, roster=replace(queue.roster, week=np.full_like(queue.roster.week, 2)))
        if queue.name == "physicians"
        else queue
        for queue in staffing.queues
    ]
    short = replace(row_twin, current=replace(row_twin.current, staffing=replace(staffing, queues=tuple(queues))))
    explanation = flowtwin.explain(short, replications=2, **BRIEFLY)
    waits = explanation.causes("step").filter(like="waiting[").sum()
    assert (waits.idxmax(), explanation.limit_at()) == ("waiting[beds]", "physicians")


def test_a_lever_is_what_run_gives_for_the_same_change(explanation, row_twin):
    bed = flowtwin.Scenario("pool:beds", capacity={"pool": "beds", "change": 1})
    boarding = flowtwin.Scenario("step:Admitted", durations={"activity": "Admitted", "factor": 0.8})
    results = flowtwin.run(row_twin, [bed, boarding], replications=4, **BRIEFLY).results
    both = explanation.levers.merge(results.rename(columns={"scenario": "lever"}), on=["lever", "kpi"])
    assert len(both) == 8
    assert both[["change_x", "change_low_x"]].to_numpy() == pytest.approx(both[["change_y", "change_low_y"]].to_numpy())


def test_the_files_rank_the_levers_and_price_only_what_has_a_cost(explanation, tmp_path):
    write_explanation(explanation, tmp_path)
    levers = pd.read_csv(tmp_path / "levers.csv")
    assert list(levers) == ["lever", "kpi", "change", "change_low", "change_high"]
    assert list(pd.read_csv(tmp_path / "minutes.csv")) == ["step", "waiting", "working"]
    changes = levers.set_index(["kpi", "lever"])["change"]
    assert changes["los_mean"].is_monotonic_increasing
    assert changes["within_target_share"].is_monotonic_decreasing
    assert changes["cost_a_week"].to_dict() == {"pool:beds": 168 * 20}
    assert not {"step:arrived", "step:LWBS"} & set(levers["lever"])
    assert "What each queue adds to a stay" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_with_no_roster_no_limit_is_claimed(unrostered_twin, tmp_path, monkeypatch):
    monkeypatch.setattr("flowtwin.studies.explaining.MOST_STEP_LEVERS", 2)
    explanation = flowtwin.explain(unrostered_twin, days=1, warm_up_days=0, replications=1, workers=ALONE)
    write_explanation(explanation, tmp_path)
    assert "cannot name a limit" in explanation_lines(explanation)[0]
    assert "Triage" in explanation.untried_steps
    stay = explanation.study.scenarios[0].profile.kpis["los_mean"]
    assert explanation.minutes[["waiting", "working"]].to_numpy().sum() == pytest.approx(stay)
