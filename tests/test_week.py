import numpy as np
import pytest

from flowtwin.clock import DAY, HOUR
from flowtwin.errors import InputError
from flowtwin.week import format_days, format_moment, parse_days, parse_hours, parse_time, window

TIMES = {
    480: ["8:00", "08:00", "08:00:00", " 8 AM ", "8a.m.", "0800", "800", "8h", "8.00", "8"],
    1230: ["20:30", "8:30pm", "8:30:00 PM", "20h30", "2030"],
    0: ["00:00", "12am", "midnight"],
    720: ["12pm", "12:00", "Noon"],
    1440: ["24:00"],
}
DAYS = {
    (0, 1, 2, 3, 4): ["mon-fri", "Monday to Friday", "MON \u2013 FRI", "weekdays", "Mo-Fr"],
    (0, 4, 5, 6): ["Fri-Mon", ["Mon", "Fri-Sun"]],
    (5, 6): ["Sat,Sun", "Sat & Sun", "Saturdays and Sundays", "sat sun", "weekend"],
    (1, 2, 3): ["Tues/Weds/Thurs."],
}


@pytest.mark.parametrize(("text", "minute"), [(text, minute) for minute, texts in TIMES.items() for text in texts])
def test_times_read_as_people_mean_them(text, minute):
    assert parse_time(text) == minute


@pytest.mark.parametrize("text", ["", "25:00", "24:01", "8:60", "13pm", "8.5", "-8:00", "08:00:30", "morning"])
def test_what_is_no_time_is_refused(text):
    with pytest.raises(InputError, match="not a time of day"):
        parse_time(text)


@pytest.mark.parametrize(("typed", "days"), [(typed, days) for days, spellings in DAYS.items() for typed in spellings])
def test_days_read_as_people_mean_them(typed, days):
    assert parse_days(typed) == days


@pytest.mark.parametrize("typed", ["", [], "T", "1-5", "Mon-", "Mon-Wed-Fri", "Month"])
def test_what_is_no_day_is_refused(typed):
    with pytest.raises(InputError, match="Mon-Fri"):
        parse_days(typed)


def test_every_set_of_days_reads_back_as_it_was_written():
    for bits in range(1, 128):
        days = tuple(day for day in range(7) if bits >> day & 1)
        assert parse_days(format_days(days)) == days


@pytest.mark.parametrize(
    ("hours", "spans"),
    [
        ("8:00\u201416:00", [(8, 16)]),
        ("9am to 5pm", [(9, 17)]),
        ("22:00-6:00", [(22, 30)]),
        ("09:00-05:00", [(9, 29)]),
        ("10:00-02:00", [(10, 26)]),
        ("9am-5am", [(9, 29)]),
        ("8:00-0:00", [(8, 24)]),
        ("10:00-midnight", [(10, 24)]),
        ("22-6", [(22, 30)]),
        ("16:00-24:00", [(16, 24)]),
        ("00:00-24:00", [(0, 24)]),
        ("08:00-08:00", [(8, 32)]),
        ("6-9, 17:00-21:00", [(6, 9), (17, 21)]),
    ],
)
def test_spans_end_after_they_start(hours, spans):
    assert parse_hours(hours) == tuple((start * HOUR, end * HOUR) for start, end in spans)


@pytest.mark.parametrize(
    "hours",
    [
        *("9-5", "8:30-5", "2-6pm", "9am-5", "9:00-5:00", "9.00 to 5.30", "9-5:30", "10:00-6:00", "09:00-5:00"),
        *("9:00-05:00", "900-500", "9:00:00-5:00:00", "8:00-8:00", "11:00-11:00", "noon-8", "6-midnight", "12:00-1:00"),
    ],
)
def test_a_span_that_may_mean_the_afternoon_is_not_guessed(hours):
    with pytest.raises(InputError, match="24-hour clock"):
        parse_hours(hours)


def test_a_night_belongs_to_the_day_on_which_it_starts():
    minutes = np.flatnonzero(window("22:00-02:00", "Sun"))
    assert minutes.tolist() == [*range(2 * HOUR), *range(6 * DAY + 22 * HOUR, 7 * DAY)]
    assert format_moment(minutes[-1]) == "Sunday at 23:59"


def test_a_window_with_no_limits_is_the_whole_week():
    assert window().all()
    assert window(days="Sat").sum() == DAY
