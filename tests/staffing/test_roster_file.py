from datetime import time

import numpy as np
import pandas as pd
import pytest

from flowtwin.clock import DAY, HOUR, WEEK, Clock, as_minutes
from flowtwin.errors import InputError
from flowtwin.staffing.roster import PoolRoster, Roster
from flowtwin.staffing.roster_file import read_roster, roster_frame

ACTIVITIES = ("Triage", "Assessment", "Review", "Röntgen", "A|B")
HEADER = "pool,activities,from,servers\n"
WEEKLY = "pool,activities,days,from,servers\n"
MONDAY = pd.Timestamp("2025-03-03")


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8", **options):
        (tmp_path / "roster.csv").write_bytes(text.encode(encoding))
        return read_roster(tmp_path / "roster.csv", ACTIVITIES, **options)

    return read


def hours(pool):
    return pool.week[::HOUR].reshape(7, 24)


def worked(staff_by_hour):
    """The pool of a dated roster with a row for every hour from a Monday."""
    staff = np.ravel(staff_by_hour)
    times = pd.date_range(MONDAY, periods=len(staff), freq="h")
    frame = pd.DataFrame({"pool": "a", "activities": "Triage", "from": times, "servers": staff})
    return read_roster(frame, ACTIVITIES).pools[0]


def test_the_last_row_of_a_day_holds_until_the_first_of_the_next(read):
    (pool,) = read(HEADER + "doctors,Assessment|Review,20:00,2\nDoctors, review | ASSESSMENT,08:00,4").pools
    assert (pool.name, pool.activities) == ("doctors", ("Assessment", "Review"))
    assert (hours(pool) == [2] * 8 + [4] * 12 + [2] * 4).all()


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Rota\r\n\r\n Pool ;Activities;FROM;Servers;Note\r\nx;Röntgen;6:00;2,0;early\r\nx;;6 PM;1;\r\n", "cp1252"),
        ("pool\tactivities\tfrom\tservers\nx\tröntgen\t06:00:00\t2\nx\tRöntgen\t1800\t1E+00\n", "utf-16"),
        (HEADER + "x,Röntgen,0.25,2\nx,Röntgen,0.75,1\n", "utf-8-sig"),
        (HEADER + "x,Röntgen,1899-12-30 06:00:00,2\nx,Röntgen,1899-12-30 18:00:00,1\n", "utf-8"),
    ],
)
def test_a_roster_reads_the_same_however_a_spreadsheet_saved_it(read, text, encoding):
    (pool,) = read(text, encoding).pools
    assert (pool.activities, pool.dated) == (("Röntgen",), None)
    assert (hours(pool) == [1] * 6 + [2] * 12 + [1] * 6).all()


def test_workbooks_and_frames_may_hold_times_as_times(tmp_path):
    frame = pd.DataFrame({"pool": "x", "activities": "A|B|Triage", "from": [time(0), time(8)], "servers": [1.0, 2.0]})
    frame.to_excel(tmp_path / "roster.xlsx", index=False)
    for source in (frame, tmp_path / "roster.xlsx", frame.assign(**{"from": pd.to_timedelta([0, 8], unit="h")})):
        (pool,) = read_roster(source, ACTIVITIES).pools
        assert pool.activities == ("A|B", "Triage")
        assert (hours(pool) == [1] * 8 + [2] * 16).all()


def test_a_friday_night_runs_into_saturday_and_a_sunday_night_into_monday(read):
    rows = 'x,Triage,mon-fri,08:00,4\nx,Triage,mon-fri,20:00,2\nx,Triage,"Sat,Sun",10:00,1'
    week = hours(read(WEEKLY + rows).pools[0])
    assert (week[5, 9], week[5, 10], week[0, 7], week[0, 8], week[1, 7]) == (2, 1, 1, 4, 2)


def test_a_row_with_days_is_an_exception_to_one_without(read):
    week = hours(read(WEEKLY + "x,Triage,Sun,08:00,1\nx,Triage,,08:00,3\nx,Triage,,20:00,0").pools[0])
    assert week[:, 12].tolist() == [3, 3, 3, 3, 3, 3, 1]


def test_a_pool_that_closes_on_friday_stays_closed_over_the_weekend(read):
    week = hours(read(WEEKLY + "x,Triage,Mon-Fri,08:00,3\nx,Triage,Mon-Fri,24:00,0").pools[0])
    assert week.sum(axis=1).tolist() == [48] * 5 + [0, 0]


def test_any_week_is_written_so_that_it_reads_back():
    chance = np.random.default_rng(0)
    patterns = np.repeat(chance.integers(0, 4, (3, 32)), 45, axis=1)
    daily = PoolRoster("x", ("Triage", "Review"), np.tile(patterns[0], 7))
    weekly = PoolRoster("y", ("Röntgen",), patterns[[0, 1, 0, 0, 2, 1, 0]].ravel())
    assert "days" not in roster_frame(Roster((daily,)))
    back = read_roster(roster_frame(Roster((daily, weekly))), ACTIVITIES)
    for pool, original in zip(back.pools, (daily, weekly), strict=True):
        assert (pool.name, pool.activities) == (original.name, original.activities)
        assert (pool.week == original.week).all()


def test_a_dated_roster_is_followed_as_worked_and_then_by_its_typical_week():
    staff = np.tile([1] * 8 + [3] * 16, (35, 1))
    staff[9], staff[17] = 0, 8
    pool, start = worked(staff), as_minutes(MONDAY)
    assert (hours(pool) == staff[0]).all()
    noons = start + DAY * np.array([-1, 9, 17, 37]) + 12 * HOUR
    assert pool.shifts(noons[0], noons[-1]).at(noons).tolist() == [3, 0, 8, 3]
    assert pool.dated_until == start + 35 * DAY


def test_the_typical_week_keeps_staff_hours_that_rounding_would_lose():
    staff = np.repeat([[2], [2], [3], [2], [3]], 7 * 24, axis=1)
    typical = worked(staff).week
    assert typical.mean() == pytest.approx(2.4, rel=0.01)
    assert typical.reshape(7, DAY).mean(axis=1) == pytest.approx([2.4] * 7, abs=0.1)


def test_one_sick_day_leaves_no_hole_in_the_typical_week():
    staff = np.full((70, 24), 3)
    staff[11, 8:16] = 2
    assert (worked(staff).week == 3).all()


def test_a_roster_of_a_few_days_stands_in_for_the_others():
    day = [0] * 8 + [2] * 16
    assert (hours(worked([day] * 3)) == day).all()


def test_a_standing_change_stays_in_force(read):
    (pool,) = read(HEADER + "x,Triage,2025-01-01,3\nx,Triage,14 March 2025 08:00,4").pools
    later = as_minutes(MONDAY) + 20 * WEEK
    assert pool.shifts(later, later + DAY).servers.tolist() == [4]


def test_dated_times_in_utc_move_to_the_clock_of_the_log(read):
    text = HEADER + "x,Triage,2025-03-03T06:00:00Z,3\nx,Triage,2025-03-03T18:00:00Z,1"
    (pool,) = read(text, clock=Clock(offsets=(120.0,), aware=True)).pools
    assert (pool.dated.starts - as_minutes(MONDAY)).tolist() == [8 * HOUR, 20 * HOUR]


@pytest.mark.parametrize(
    ("text", "says"),
    [
        (HEADER + "x,Triage,08:00,1\ny,Xray,08:00,1", 'row 3: the activity "Xray" is not in the log'),
        (HEADER + "x,Triage,08:00,1\nx,Triage|Review,09:00,1", "row 3: .* but in row 2"),
        (HEADER + "x,Triage,08:00,1\nx,Triage,8am,2", "row 3: .* row 2 gives it 1"),
        (HEADER + "x,Triage,00:00,1\nx,Triage,24:00,2", "row 3: .* row 2 gives it 1"),
        (HEADER + "x,Triage,08:00,1\ny,Review,08:00,0", 'row 3: the pool "y" is never staffed'),
        (HEADER + "x,Triage,08:00,-1", "row 2: servers is -1"),
        (HEADER + "x,Triage,08:00,1.5", "row 2: .* whole number"),
        (HEADER + "x,Triage,08:00,1.000", "row 2: .* whole number"),
        (HEADER + "x,Triage,08:00,", "row 2: .* whole number"),
        (HEADER + "x,Triage,08:00,1000000", "row 2: .* 10,000"),
        (HEADER + "x,Triage,25:00,1", "row 2: .* not a time"),
        (HEADER + ",Triage,08:00,1", 'row 2: "pool" is blank'),
        (HEADER + "x,,08:00,1", "row 2: .* no activities"),
        (HEADER + "x,Triage,2025-03-03 08:00,1\nx,Triage,20:00,2", "row 3: .* not a date"),
        (HEADER + "x,Triage,03/04/2025 08:00,1", "row 2: .* day first or month first"),
        (HEADER + "x,Triage,2025-03-03 08:00,1\nx,Triage,2205-03-03 20:00,2", "row 3 is over 30 years"),
        (HEADER + "".join(f"x,Triage,{2025 + n // 9}-03-1{n} 08:00,1\n" for n in range(10)), "row 11: .* since row 10"),
        (WEEKLY + "x,Triage,Mon-Fri,08:00,2", "row 2: .* no row for Saturday"),
        (WEEKLY + "x,Triage,Mon-Fri,08:00,2\nx,Triage,Fri-Sun,08:00,1", "row 3: .* row 2 gives it 2"),
        (WEEKLY + "x,Triage,Tue,2025-03-03 08:00,2", "row 2: the date is a Monday"),
        (WEEKLY.replace("days", "when") + "x,Triage,Mon-Fri,08:00,2", 'Name it "days"'),
        ("pool,activities,from\nx,Triage,08:00", 'no column "servers"'),
        (HEADER, "no rows"),
    ],
)
def test_a_mistake_is_refused_with_the_file_and_the_row(read, text, says):
    with pytest.raises(InputError, match=rf"roster\.csv.*{says}"):
        read(text)
