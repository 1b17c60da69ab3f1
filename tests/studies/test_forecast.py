import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import flowtwin
from flowtwin.clock import HOUR, Clock, as_minutes, as_times
from flowtwin.demo.department import SEEN
from flowtwin.live.nowcast import nowcast
from flowtwin.report import plot_forecast
from flowtwin.report.forecast_page import forecast_changes, write_forecast
from flowtwin.state.occupancy import present_at
from flowtwin.studies.forecasting import Forecast

AT = "2024-01-25 17:20"
QUICK = {"hours": 4, "replications": 16, "workers": flowtwin.Workers(1)}


@pytest.fixture(params=["twin", "unrostered_twin"])
def either(request):
    return request.getfixturevalue(request.param)


def test_deleting_the_log_after_the_moment_does_not_change_the_forecast(either, department_frame):
    whole, cut = (
        flowtwin.forecast(either, frame, at=AT, **QUICK)
        for frame in (department_frame, department_frame.query("timestamp <= @AT"))
    )
    pd.testing.assert_frame_equal(whole.table, cut.table, check_exact=True)
    pd.testing.assert_frame_equal(whole.waits, cut.waits, check_exact=True)
    assert whole.table["time"].tolist() == list(pd.date_range(AT, periods=5, freq="h"))


def test_it_starts_from_the_true_census_and_beats_assuming_no_change(either, department_log):
    log, errors = department_log, []
    for now in np.linspace(either.record.held_out_after + 60, log.arrival[-1] - 300, 8):
        census = flowtwin.forecast(either, log, at=as_times([now])[0], **QUICK).table["census"].to_numpy()
        true = present_at(now + HOUR * np.arange(5), log.arrival, log.departure)
        assert census[0] == pytest.approx(true[0], abs=0.3)
        errors.append([np.abs(census - true).mean(), np.abs(true[0] - true).mean()])
    assert np.less(*np.mean(errors, axis=0))


def test_calling_in_physicians_now_empties_a_crowded_department_sooner(twin, department_log, tmp_path):
    log, later = department_log, department_log.arrival[department_log.arrival > twin.record.held_out_after]
    fullest = later[np.argmax(present_at(later, log.arrival, log.departure))]
    help_comes = flowtwin.Scenario("help", capacity=[{"pool": "physicians", "change": 2}])
    forecast = flowtwin.forecast(twin, log, [help_comes], at=as_times([fullest])[0], **QUICK)
    usual, helped = forecast.census.mean(axis=1)
    assert usual[0] == helped[0]
    assert helped[3] < usual[3] - 3
    change = forecast.changes.iloc[3]
    assert change["change_low"] < change["change"] == pytest.approx(helped[3] - usual[3])
    assert change["change_high"] < 0
    assert "Cuts the mean number present" in next(forecast_changes(forecast))
    ax = Figure().add_subplot()
    assert plot_forecast(forecast, ax=ax).lines[1].get_ydata().tolist() == pytest.approx(helped)
    assert ax.has_data()
    write_forecast(forecast, tmp_path, {})
    assert (
        (tmp_path / "forecast.csv")
        .read_text(encoding="utf-8-sig")
        .startswith("scenario,time,census,census_low,census_high")
    )


@pytest.mark.parametrize("at", ["2023-12-31 12:00", "2024-02-10 12:00", "soon"])
def test_a_time_outside_the_log_is_refused(twin, department_log, at):
    with pytest.raises(flowtwin.InputError, match="--at"):
        flowtwin.forecast(twin, department_log, at=at)


def test_an_attribute_that_is_first_recorded_after_the_moment_is_not_read(twin, department_frame):
    arriving = department_frame["activity"] == "Arrival"
    frame = department_frame.assign(acuity=department_frame["acuity"].mask(arriving))
    at = frame["timestamp"][arriving & (frame["timestamp"] > AT)].min()
    whole, cut = (flowtwin.forecast(twin, each, at=at, **QUICK) for each in (frame, frame[frame["timestamp"] <= at]))
    pd.testing.assert_frame_equal(whole.table, cut.table, check_exact=True)


@pytest.mark.parametrize("hole_days", [0, 10])
def test_an_export_that_stops_hours_before_the_moment_is_refused_and_minutes_before_is_noted(
    twin, department_frame, hole_days
):
    times, at = department_frame["timestamp"], pd.Timestamp(AT)
    frame = department_frame[(times <= at) & ~times.between("2024-01-05", f"2024-01-{5 + hole_days:02}")]
    assert not any("no event" in note for note in flowtwin.forecast(twin, frame, at=at, **QUICK).notes)
    later = flowtwin.forecast(twin, frame, at=at + pd.Timedelta(minutes=40), **QUICK)
    assert any("If the export stops early" in note for note in later.notes)
    for hours in (2.5, 120):
        with pytest.raises(flowtwin.InputError, match="has no event after 2024-01-25 17:"):
            flowtwin.forecast(twin, frame, at=at + pd.Timedelta(hours=hours), **QUICK)


def test_an_export_of_those_still_inside_is_not_taken_for_a_quiet_day(twin, department_frame, department_log):
    now, log = as_minutes(pd.Timestamp(AT)), department_log
    inside = log.cases["id"][log.departure > now]
    frame = department_frame[department_frame["case_id"].isin(inside)]
    overnight = frame[:1].assign(case_id="long", timestamp=pd.Timestamp(AT) - pd.Timedelta(hours=20))
    partial, whole = (flowtwin.read_log(pd.concat([overnight, frame]), twin.options, later_export=True), log)
    assert nowcast(twin.current, partial.until(now), now).complete_since == now
    assert nowcast(twin.current, whole.until(now), now).complete_since < now - 6 * 24 * HOUR


def test_a_scenario_sets_the_total_on_a_day_that_is_staffed_unusually(twin, department_frame):
    days = pd.date_range("2024-01-01", "2024-01-28")
    servers = np.where(days == AT[:10], 1, 3)
    worked = pd.DataFrame(
        {"pool": "physicians", "activities": f"{SEEN}|Reassessment", "from": days, "servers": servers}
    )
    changes = ({"servers": 3}, {"change": 2})
    asked = [flowtwin.Scenario(str(at), capacity=[{"pool": "physicians", **each}]) for at, each in enumerate(changes)]
    usual, total, more = flowtwin.forecast(twin, department_frame, asked, at=AT, roster=worked, **QUICK).census
    assert (total == more).all()
    assert total[:, -1].mean() < usual[:, -1].mean() - 2


def test_one_case_at_a_new_activity_does_not_stop_a_forecast(twin, department_frame):
    today = department_frame[department_frame["timestamp"].between(AT[:10], AT)]
    frame = pd.concat([today, today[-1:].assign(activity="ECG", timestamp=pd.Timestamp(AT))])
    notes = " ".join(flowtwin.forecast(twin, frame, at=AT, **QUICK).notes)
    assert 'does not know: "(other)"' in notes
    assert "ECG" not in notes


@pytest.mark.parametrize("shift", [60.0, -60.0])
def test_a_change_of_the_clocks_just_before_does_not_change_the_time_spent(unrostered_twin, department_log, shift):
    now = as_minutes(pd.Timestamp(AT))
    steady = department_log.until(now)
    changed = replace(steady, clock=Clock((now - 5,), (0.0, shift), aware=True))
    spent = [nowcast(unrostered_twin.current, log, now) for log in (steady, changed)]
    for each in spent:
        assert each.options.spent[:, 0] == pytest.approx(now - each.log.departure[each.cases])


def test_the_sentence_on_a_scenario_adds_up_although_few_are_seen_in_some_hours(twin):
    usual = np.full((40, 2), 50.0)
    changed = usual + np.array([0.0, 500.0])
    changed[4:, 1] = np.nan
    scenarios = (flowtwin.Scenario("usual"), flowtwin.Scenario("closed"))
    forecast = Forecast(twin, 0, None, scenarios, None, np.ones((2, 40, 3)), np.array([usual, changed]), None, ())
    assert re.search(r"by 250 minutes.* to 300 minutes", next(forecast_changes(forecast)))
