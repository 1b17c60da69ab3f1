import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import flowtwin
from flowtwin.clock import HOUR, as_times
from flowtwin.report import plot_forecast
from flowtwin.report.decision_pages import forecast_changes, write_forecast
from flowtwin.state.occupancy import present_at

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
