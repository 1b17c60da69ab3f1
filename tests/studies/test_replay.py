"""Replays of a queue whose every service time is known."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from textbook import OneStep, queue_model

import flowtwin
from flowtwin.clock import DAY, as_times
from flowtwin.report import write_report
from flowtwin.simulation.variants import TwinVariant

START, END = 3 * DAY + 600, 5 * DAY
PERIOD = {"start": as_times([START])[0], "end": as_times([END])[0], "replications": 2, "workers": flowtwin.Workers(1)}
RNG = np.random.default_rng(0)
# A rush just before the period leaves a queue at its start.
ARRIVALS = np.sort([*RNG.uniform(0, 7 * DAY, 500), *RNG.uniform(START - 30, START, 12)]).round(2)
SERVICE = RNG.exponential(15, len(ARRIVALS)).round(2) + 0.01
SCORED = (ARRIVALS >= START) & (ARRIVALS < END)


def completions(free_at, factor=1.0):
    """First come, first served, by servers who are first free at these times."""
    done = []
    for arrival, minutes in zip(ARRIVALS, SERVICE, strict=True):
        server = np.argmin(np.maximum(free_at, arrival))
        free_at[server] = max(free_at[server], arrival) + minutes * (factor if arrival >= START else 1)
        done.append(free_at[server])
    return np.array(done)


@pytest.fixture(scope="module")
def desk(twin):
    model = replace(queue_model(3, OneStep(15), 1), variants=(TwinVariant(1.1, np.full(2, 1.1), np.zeros(2), {}),))
    return replace(twin, current=model, earlier=None, validation=None, record=replace(twin.record, pools={}))


@pytest.fixture(scope="module")
def log(desk):
    kind = np.where(np.arange(len(ARRIVALS)) % 50, "low", "high")
    rows = {
        "case": range(len(kind)),
        "arrived": as_times(ARRIVALS),
        "Serve": as_times(completions([0.0])),
        "class": kind,
    }
    options = flowtwin.LogOptions(steps=("arrived", "Serve"), seen=("Serve",), attributes=("class",))
    read = flowtwin.read_log(pd.DataFrame(rows), options)
    served = read.events[read.events["activity"] == "Serve"].reset_index(drop=True)
    return replace(read, events=served).select(np.ones(len(read.cases), dtype=bool))


def test_a_replay_gives_the_past_again_and_what_each_change_would_have_made_of_it(desk, log, tmp_path, monkeypatch):
    scenarios = [
        flowtwin.Scenario("second", capacity={"pool": "staff", "change": 1}),
        flowtwin.Scenario("quicker", durations={"activity": "Serve", "factor": 0.5}),
        flowtwin.Scenario("more", arrivals={"factor": 1.5}),
    ]
    study = flowtwin.replay(desk, log, scenarios, **PERIOD)
    stays = [result.profile.kpis["los_mean"] for result in study.scenarios]
    true = [
        (done - ARRIVALS)[SCORED].mean()
        for done in (completions([0.0]), completions([0.0, START]), completions([0.0], 0.5))
    ]
    assert stays[:3] == pytest.approx(true)
    assert study.happened.kpis["los_mean"] == pytest.approx(true[0])
    assert study.scenarios[3].cases_a_week / study.scenarios[0].cases_a_week == pytest.approx(1.5, abs=0.1)
    assert study.by_day.query("scenario == 'baseline' and kpi == 'arrivals'")["value"].sum() == SCORED.sum()
    monkeypatch.setattr("flowtwin.report.page.svg", lambda draw: ("", ""))
    write_report(study, tmp_path / "report.html")
    assert "The replay beside the log" in (tmp_path / "report.html").read_text()


def test_a_replay_shows_no_class_from_which_a_few_real_patients_could_be_worked_out(desk, log):
    assert 0 < (log.attributes["class"][SCORED] == "high").sum() < 5
    more = flowtwin.Scenario(
        "more",
        arrivals={
            "factor": 5,
        },
    )
    assert not flowtwin.replay(desk, log, more, by="class", **PERIOD).results["kpi"].str.contains("class=").any()


@pytest.mark.parametrize(
    "asked",
    [
        {"scenarios": flowtwin.Scenario("s", durations={"activity": "Serve", "factor": 0, "where": {"class": "high"}})},
        {"scenarios": flowtwin.Scenario("s", arrivals={"factor": 0, "where": {"class": "low"}})},
        {"target_seen_minutes": {"class=high": 10}},
    ],
)
def test_a_question_about_a_few_real_patients_is_refused(desk, log, asked):
    with pytest.raises(flowtwin.InputError, match="singles out"):
        flowtwin.replay(desk, log, **asked, **PERIOD)


def test_a_day_with_a_few_real_patients_is_hidden_with_another(desk, log):
    last_two = ARRIVALS[ARRIVALS < 2 * DAY][-2]
    study = flowtwin.replay(desk, log, **(PERIOD | {"start": as_times([last_two])[0].floor("min")}))
    assert study.by_day.query("kpi == 'los_mean'")["value"].isna().sum() == 2


@pytest.mark.parametrize(
    ("period", "message"),
    [
        ({"start": "1969-12-30"}, "--from .* outside"),
        ({"end": "1970-01-09"}, "--to .* outside"),
        ({"end": PERIOD["start"]}, "not after"),
        ({"end": "1970-01-04 11:00"}, "picked out"),
    ],
)
def test_a_period_that_the_log_cannot_show_is_refused(desk, log, period, message):
    with pytest.raises(flowtwin.InputError, match=message):
        flowtwin.replay(desk, log, **(PERIOD | period))


def test_a_twin_without_a_roster_cannot_replay(unrostered_twin, department_log):
    with pytest.raises(flowtwin.InputError, match="--roster"):
        flowtwin.replay(unrostered_twin, department_log, **PERIOD)
