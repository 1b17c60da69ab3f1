import numpy as np
import pandas as pd
import pytest

from flowtwin.clock import Clock, as_minutes, as_times
from flowtwin.errors import InputError
from flowtwin.logs.kpis import kpis, visits
from flowtwin.logs.tables import frame_table
from flowtwin.logs.times import parse_instant, parse_times


def parsed(*cells, order=None):
    (times,), _ = parse_times(frame_table(pd.DataFrame({"row": "x", "time": cells}), "log"), ["time"], order)
    return times


@pytest.mark.parametrize(
    "text",
    [
        *("2025-03-14T20:05:00", "2025/3/14 20:05", "14/03/2025 20:05", "3/14/25 8:05 PM", "14.03.2025, 20.05"),
        *("14 Mar 2025 20:05", "Friday, March 14, 2025 at 8:05 p.m.", "14MAR2025:20:05:00", "14/03/2025 2005"),
        *("14-MAR-25 08.05.00.000000 PM", "20250314200500", "45730.836806", "1741982700", "2025-03-14  20:05:00,000"),
    ],
)
def test_spellings_of_one_time_agree(text):
    assert parse_instant(text, "--at", Clock()) == as_minutes(pd.Timestamp("2025-03-14 20:05"))


def test_a_dotted_date_is_not_taken_for_a_time_of_day():
    assert as_times(parsed("14.03.2025").wall)[0] == pd.Timestamp("2025-03-14")


@pytest.mark.parametrize("text", ["2025-02-30 08:00", "2025-03-14 25:00", "March 2025", "08:00", "soon", "17"])
def test_what_is_no_time_is_not_guessed(text):
    assert parsed(text).unreadable.all()


@pytest.mark.parametrize("text", ["", "NULL", r"\N", "NA", "0000-00-00 00:00:00", "1900-01-01", "9999-12-31 23:59:59"])
def test_a_databases_empty_markers_are_blank(text):
    assert parsed("2025-03-14 08:00", text).blank.tolist() == [False, True]


def test_one_late_day_settles_the_order_for_the_whole_column():
    assert as_times(parsed("03/04/2025", "13/04/2025").wall).month.tolist() == [4, 4]
    assert as_times(parsed("03/04/2025", "03/13/2025").wall).month.tolist() == [3, 3]


def test_an_open_order_is_asked_for_and_the_answer_is_followed():
    with pytest.raises(InputError, match=r'row 2: "03/04/2025" could be day first or month first.*--date-order'):
        parsed("04/04/2025", "03/04/2025")
    assert as_times(parsed("03/04/2025", order="mdy").wall).month.tolist() == [3]


def test_two_digit_years_that_may_come_first_are_asked_about():
    with pytest.raises(InputError, match="year first"):
        parsed("25-03-14", "25-03-15")


def test_dates_that_a_spreadsheet_half_converted_are_refused():
    with pytest.raises(InputError, match="swapped"):
        parsed("2025-11-03 08:00", "2025-12-03 08:00", "13/03/2025 08:00")


def test_a_time_of_day_with_no_date_is_kept_as_minutes_since_midnight():
    times = parsed("8:00", "8:00 PM", "12:30 am", "8h15", "08:00:30", "24:00", "8:75")
    np.testing.assert_array_equal(times.undated, [480, 1200, 30, 495, 480.5, 1440, np.nan])


def test_offsets_give_true_durations_and_keep_the_local_clock(read):
    log = read("a,In,2025-03-30T01:30:00+01:00\na,Out,2025-03-30T03:30:00+02:00")
    assert kpis(log)["los_mean"] == 60
    assert as_times(log.clock.wall(log.done)).hour.tolist() == [1, 3]


def test_a_zone_turns_utc_into_the_local_clock(read):
    log = read("a,In,2025-01-10T13:00Z\na,Out,2025-07-10T13:00Z", timezone="america/toronto")
    assert as_times(log.clock.wall(log.done)).hour.tolist() == [8, 9]


def test_a_stay_over_the_change_to_summer_time_is_an_hour_shorter_than_it_reads(read):
    log = read("a,In,2025-03-09 01:30\na,Out,2025-03-09 03:30", timezone="America/Toronto")
    assert kpis(log)["los_mean"] == 60


@pytest.mark.parametrize("direction", [1, -1])
def test_the_order_of_rows_tells_the_two_passes_of_a_repeated_hour_apart(read, direction):
    rows = ["a,In,2025-11-02 00:50", "a,Triage,2025-11-02 01:40", "a,Seen,2025-11-02 01:10", "a,Out,2025-11-02 02:20"]
    log = read("\n".join(rows[::direction]), timezone="America/Toronto")
    assert (log.done - log.arrival[0]).tolist() == [0, 50, 80, 150]


def test_the_order_of_steps_places_a_visit_in_the_repeated_hour(read):
    log = read("in,out\n2025-11-02 01:50,2025-11-02 01:05", steps=("in", "out"), timezone="America/Toronto")
    assert kpis(log)["los_mean"] == 15


@pytest.mark.parametrize(
    "rows",
    [
        "a,In,2025-03-14 08:00+01:00\na,Out,2025-03-14 09:00",
        "a,In,2025-03-14 08:00+01:00\na,Seen,2025-03-14 07:30Z\na,Out,2025-03-14 09:00+01:00",
    ],
)
def test_times_that_show_no_one_clock_need_a_zone(read, rows):
    with pytest.raises(InputError, match="--timezone"):
        read(rows)
    assert kpis(read(rows, timezone="Europe/Paris"))["los_mean"] == 60


def test_an_unknown_zone_is_refused(read):
    with pytest.raises(InputError, match='"Toronto time" is not known'):
        read("a,In,2025-03-14 08:00", timezone="Toronto time")


def test_a_column_of_dates_completes_times_of_day_past_midnight(read):
    log = read("date,in,out\n2025-03-14,23:30,0:15\n2025-03-15,8:00,9:00", steps=("in", "out"))
    np.testing.assert_allclose(visits(log)["los"], [45, 60])
    with pytest.raises(InputError, match="--date"):
        read("in,out\n23:30,0:15", steps=("in", "out"))
