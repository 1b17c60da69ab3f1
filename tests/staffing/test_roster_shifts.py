from datetime import time

import numpy as np
import pandas as pd
import pytest

from flowtwin.clock import DAY, HOUR, Clock, as_minutes
from flowtwin.errors import InputError
from flowtwin.staffing.roster_file import read_roster
from flowtwin.storage import digest

MONDAY = pd.Timestamp("2025-03-03")
SHIFTS = [(7, 15), (7, 15), (9, 16), (15, 23), (16, 24), (23, 32)]
ABSENCES = ("Cancelled", "sick", "Annual leave", "UNFILLED")
TOTALS = [1] * 7 + [3, 2] + [3] * 6 + [2] * 9


@pytest.fixture
def read(tmp_path):
    def read(header, *rows, **options):
        lines = [f"pool,activities,{header}", *(row if row[:2] == "y," else f"x,Triage,{row}" for row in rows)]
        (tmp_path / "rota.csv").write_text("\n".join(lines), encoding="utf-8")
        return read_roster(tmp_path / "rota.csv", ("Triage", "Review"), **options).pools[-1]

    return read


def hours(pool):
    return pool.week[::HOUR].reshape(7, 24)


def rows(pattern, days=1):
    """`SHIFTS` on each day from a Monday, with the start as field 0 and the end as field 1."""
    return [
        pattern.format(*(MONDAY + pd.Timedelta(days=day, hours=hour) for hour in shift))
        for day in range(days)
        for shift in SHIFTS
    ]


@pytest.mark.parametrize("start", ["from", "Start", "shift_start", "StartTime", "time in", "begins"])
@pytest.mark.parametrize("end", ["to", "shift_end", "Finish", "stop", "end", "until", "End Time", "off duty"])
def test_shifts_add_up_to_exactly_the_roster_of_their_totals(read, start, end):
    totals = read("from,servers", *(f"{hour}:00,{servers}" for hour, servers in enumerate(TOTALS)))
    assert digest(read(f"{start},{end}", *rows("{:%H:%M},{:%H:%M}"))) == digest(totals)


@pytest.mark.parametrize(
    ("header", "pattern"),
    [
        *((heading, "{:%H:%M}-{:%H:%M}") for heading in ("from", "shift", "hours", "Shift Times", "time")),
        ("shift", "{:%H.%M} \u2013 {:%H.%M}"),
        ("shift", "Early 1 ({:%H:%M}-{:%H:%M})"),
        ("shift", "Early {:%H:%M}-{:%H:%M}"),
        ("Start (24h),End (hh:mm)", "{:%H:%M},{:%H:%M}"),
        ("shift", "{:%H%M}-{:%H%M}"),
        ("shift", "{:%I%p} to {:%I%p}"),
        ("from,shift", "{0:%H:%M},{0:%H:%M}-{1:%H:%M}"),
        ("shift,hours", "early,{:%H:%M}-{:%H:%M}"),
        ("from,to,hours,staff_id,cost,reports to,updated", "{:%H:%M},{:%H:%M},8,12,1200,Kim,2025-01-01 10:00"),
        ("from,to,servers", "{:%H:%M},{:%H:%M},"),
    ],
)
def test_daily_shifts_read_alike_in_every_layout(read, header, pattern):
    assert (hours(read(header, *rows(pattern))) == TOTALS).all()


@pytest.mark.parametrize("days", [1, 7, 17])
@pytest.mark.parametrize(
    ("header", "pattern"),
    [
        ("from,to", "{},{}"),
        ("start_date,end_date", "{},{}"),
        ("start,end", "{},{:%H:%M}"),
        ("date,from,to", "{0:%Y-%m-%d},{0:%H:%M},{1:%H:%M}"),
        ("day,shift", "{0:%d %b %Y},{0:%H:%M}-{1:%H:%M}"),
        ("shift_date,day,hours", "{0:%Y-%m-%d},{0:%a},{0:%H:%M}-{1:%H:%M}"),
        ("start_date,start_time,end_date,end_time", "{0:%Y-%m-%d},{0:%H:%M},{1:%Y-%m-%d},{1:%H:%M}"),
        ("from", "{:%Y-%m-%d %H:%M}-{:%H:%M}"),
        ("shift", "{} to {}"),
    ],
)
def test_dated_shifts_give_the_same_staff_before_within_and_after_their_dates(read, header, pattern, days):
    pool = read(header, *rows(pattern, days))
    times = as_minutes(MONDAY) + HOUR * np.arange(-24, 24 * (days + 2))
    assert (hours(pool) == TOTALS).all()
    assert pool.shifts(times[0], times[-1]).at(times).tolist() == TOTALS * (days + 3)


def test_an_extra_dated_shift_counts_on_its_day_only(read):
    pool = read("from,to", *rows("{},{}", 35), "2025-03-12 10:00,2025-03-12 14:00")
    noons = as_minutes(MONDAY) + DAY * np.array([8, 9, 16]) + 12 * HOUR
    assert pool.shifts(noons[0], noons[-1]).at(noons).tolist() == [3, 4, 3]


def test_a_pool_with_no_shift_at_the_weekend_of_a_dated_roster_is_closed_then(read):
    weekdays = [f"y,Review,2025-03-0{day} 08:00,2025-03-0{day} 16:00" for day in range(3, 8)]
    assert hours(read("from,to", *rows("{},{}", 7), *weekdays)).sum(axis=1).tolist() == [8] * 5 + [0, 0]


def test_weeks_that_an_export_lacks_do_not_thin_the_typical_week(read):
    listed = rows("{},{}", 70)
    assert (hours(read("from,to", *listed[: 14 * len(SHIFTS)], *listed[56 * len(SHIFTS) :])) == TOTALS).all()


def test_weekly_shifts_add_to_daily_ones_and_a_sunday_night_runs_into_monday(read):
    week = hours(read("days,from,to,headcount", ",08:00,20:00,1", "Mon-Fri,10:00,14:00,2", "Sun,22:00,6:00,4"))
    assert week[:, 12].tolist() == [3, 3, 3, 3, 3, 1, 1]
    assert week[:, 5].tolist() == [4, 0, 0, 0, 0, 0, 0]


@pytest.mark.parametrize(
    ("header", "listed", "hours_a_week"),
    [
        ("from,to", ["08:00,08:00"], 168),
        ("from,to", ["00:00,24:00"], 168),
        ("from,to", ["00:00,23:59"], 168),
        ("from,to", ["07:00,14:59", "15:00,23:29", "23:30,06:59"], 168),
        ("from,to", ["07:59,15:59"], 56),
        ("from,to", ["8:00,8:00", "19:00,7:00"], 252),
        ("from,to", ["09:00,05:00"], 140),
        ("from,to", ["0.375,0.125"], 126),
        ("from,to", ["700,1500"], 56),
        ("hours", ['"08:00-12:00, 14:00-18:00"'], 56),
        ("date,from,to", [f"2025-03-{day},08:00,08:00" for day in range(10, 31)], 168),
        ("from,to,servers", ["2025-01-01 00:00,2025-07-01 00:00,2"], 336),
        ("date,from,servers", ["2025-03-03,00:00,1", "2025-03-03,12:00,3"], 336),
        ("from,servers", ["2025-03-03T00:00-05:00,1", "2025-03-03T12:00-05:00,3"], 336),
    ],
)
def test_hours_a_week(read, header, listed, hours_a_week):
    assert read(header, *listed).hours_a_week == hours_a_week


def test_a_workbook_may_hold_the_times_of_shifts_as_times(tmp_path):
    frame = pd.DataFrame({"pool": "x", "activities": "Triage", "from": [time(7), time(19)], "to": [time(19), time(0)]})
    frame.assign(date=MONDAY).to_excel(tmp_path / "rota.xlsx", index=False)
    for source in (frame, tmp_path / "rota.xlsx"):
        assert read_roster(source, ["Triage"]).pools[0].hours_a_week == 7 * 17


def test_shifts_in_utc_move_to_the_clock_of_the_log(read):
    pool = read("from,to", "2025-03-03T06:00:00Z,2025-03-03T18:00:00Z", clock=Clock(offsets=(120.0,), aware=True))
    assert (pool.dated.starts - as_minutes(MONDAY)).tolist() == [8 * HOUR, 20 * HOUR]


@pytest.mark.parametrize(
    ("header", "listed", "says"),
    [
        ("from,to", ["22:00,6:00", "9:00,5:00"], "row 3: .* morning or afternoon"),
        ("shift", ["9-5"], "row 2: .* morning or afternoon"),
        ("from,to", ["7:00,7:00"], "row 2: .* morning or afternoon"),
        ("from,to", ["2025-03-03 9:00,5:00"], "row 2: .* morning or afternoon"),
        ("from,to", ["07:00,15:00", "15:00,"], "row 3: the end is blank"),
        ("from,servers", ["07:00-15:00,1", "15:00,2"], "row 3: .* not a span"),
        ("from,shift", ["08:00,07:00-15:00"], 'row 2: "from" is "08:00"'),
        ("from,to", ["2025-03-03 22:00,2025-03-03 06:00"], "row 2: .* not after its start"),
        ("from,to", ["2025-03-03,2025-03-09"], "no time of day"),
        ("from,to", [*rows("{},{}"), "2025-03-03 07:00,2025-04-03 15:00"], "row 8: the shift lasts 31 days"),
        ("from,to", [*rows("{},{}"), "2026-03-03 07:00,15:00"], "row 8: .* since row 7"),
        ("date,from,to", ["2025-03-03,07:00,15:00", ",15:00,23:00"], "row 3: .* not a date"),
        ("date,end date,from,to", ["2025-03-03,2025-03-09,07:00,15:00"], "row 2: .* does not end on"),
        ("from", ["2025-03-03 22:00-06:00"], "row 2: .* offset from UTC"),
        ("date,from,to", ["2025-03-09,2025-03-03 07:00,15:00"], "row 2: .* not on the date"),
        ("from,end,finish", ["07:00,15:00,16:00"], "could be the end"),
        ("from,to,to", ["07:00,15:00,16:00"], "two different columns"),
        *((f"from,servers,{name}", ["07:00,1,15:00"], "when staff work") for name in ("bis", "relieved", "home time")),
        *((f"from,servers,{name}", ["07:00,1,8"], "when staff work") for name in ("hours", "duration", "actual_end")),
        ("from,servers,Ende", ["7,1,15"], "when staff work"),
        ("from,servers,leaves", ["07:00,1,0.625"], "when staff work"),
        ("from,servers,post", ["07:00,1,Early (07:00-15:00)"], "when staff work"),
        ("from,servers", ["2025-03-14 0700-1500,1"], "row 2: .* end of a shift"),
        ("from,to,week", ["07:00,15:00,A", "07:00,15:00,B"], "take turns"),
        ("from,servers,leaves", ["0700,1,1500"], "when staff work"),
        ("from,servers,cover", ["07:00,1,7am-3pm"], "when staff work"),
        ("from,to,break", ["07:00,15:00,12:00-12:30"], "when staff work"),
        ("from,to,datum", ["07:00,15:00,14.03.2025"], "when staff work"),
        *(("from,to,status", ["07:00,15:00,ok", f"07:00,15:00,{word}"], "not worked") for word in ABSENCES),
        ("from,to,Sat", ["07:00,15:00,x"], "certain days"),
        ("from,to,nurses", ["07:00,15:00,3"], 'Name it "servers"'),
    ],
)
def test_what_could_be_misread_is_refused(read, header, listed, says):
    with pytest.raises(InputError, match=rf"rota\.csv.*{says}"):
        read(header, *listed)
