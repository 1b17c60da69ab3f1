"""`held_until` and `where` in a roster."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import flowtwin
from flowtwin.clock import DAY, as_minutes
from flowtwin.errors import InputError
from flowtwin.scenarios import resolve
from flowtwin.selection import meets
from flowtwin.staffing.roster import Roster
from flowtwin.staffing.roster_file import roster_frame, roster_of

HEADER = "pool,activities,held_until,where,from,servers\n"
CASES = 60


@pytest.fixture(scope="module")
def log():
    case = np.repeat(np.arange(CASES), 4)
    frame = pd.DataFrame(
        {
            "case_id": case,
            "activity": np.tile(["Triage", "Roomed", "Seen", "Home"], CASES),
            "timestamp": pd.Timestamp("2025-01-06") + pd.to_timedelta(7 * np.arange(4 * CASES), unit="min"),
            "acuity": case % 5 + 1,
            "age": 10 + 3 * (case % 23),
            "mode": np.where(case % 2, "Walk-in", "Ambulance"),
        }
    )
    return flowtwin.read_log(frame, flowtwin.LogOptions(attributes=("acuity", "age", "mode")))


@pytest.fixture
def read(log, tmp_path):
    def pools(rows, header=HEADER):
        (tmp_path / "roster.csv").write_text(header + rows, encoding="utf-8-sig")
        return roster_of(log, tmp_path / "roster.csv").pools

    return pools


@pytest.mark.parametrize(
    ("typed", "query"),
    [
        ("acuity=4|5", "acuity >= 4"),
        (" Acuity = 5 | 4.0 ", "acuity >= 4"),
        ('"acuity=4,5"', "acuity >= 4"),
        ("acuity=4-5", "acuity >= 4"),
        ("acuity>3", "acuity >= 4"),
        ("age<18", "age < 18"),
        ("age\u226565", "age >= 65"),
        ("age=18-64", "18 <= age <= 64"),
        ("acuity>=4; mode=walk-in", "acuity >= 4 and mode == 'Walk-in'"),
        ("mode=walk-in and age>40", "age > 40 and mode == 'Walk-in'"),
    ],
)
def test_a_where_picks_its_cases_and_is_written_as_it_is_read(log, read, typed, query):
    (pool,) = read(f"doctors,Seen,,,00:00,2\ndoctors,Seen,,{typed},10:00,1\ndoctors,Seen,,{typed},22:00,0\n")
    (reserved,) = pool.reserved
    assert meets(reserved.where, log.attributes).tolist() == log.attributes.eval(query).tolist()
    assert pool.hours_a_week == 7 * (48 + 12)
    (again,) = roster_of(log, roster_frame(Roster((pool,)))).pools
    assert meets(again.reserved[0].where, log.attributes).tolist() == log.attributes.eval(query).tolist()
    assert again.hours_a_week == pool.hours_a_week


def test_reserved_shifts_add_up_apart_from_the_others(read):
    rows = "doctors,Seen,,08:00,20:00\ndoctors,Seen,acuity=5,10:00,14:00\ndoctors,Seen,acuity = 5,12:00,16:00\n"
    (pool,) = read(rows, "pool,activities,where,from,to\n")
    assert [group.week.max() for group in pool.groups] == [2, 1]


@pytest.mark.parametrize(
    ("typed", "held_until"), [("home", ("Home",)), ("End", ()), ("Seen|end", ("Seen",)), ("", None)]
)
def test_one_row_says_until_when_a_pool_is_held(log, read, typed, held_until):
    (pool,) = read(f"beds,Roomed,{typed},,00:00,9\nbeds,,,,08:00,12\n")
    assert pool.held_until == held_until
    assert roster_of(log, roster_frame(Roster((pool,)))).pools[0].held_until == held_until


def test_servers_may_all_be_reserved_if_they_take_everyone_and_a_missing_value_may_use_any(read):
    (pool,) = read("doctors,Seen,,acuity<4,00:00,2\ndoctors,Seen,,acuity=4|5,00:00,1\n")
    takes = pool.takes(pd.DataFrame({"acuity": [1.0, 5.0, np.nan]}))
    assert takes[:, :2].tolist() == [[True, False], [False, True], [True, True]]


@pytest.mark.parametrize(("first", "last"), [(0, 21), (50, 84)], ids=["closed", "opened"])
@pytest.mark.parametrize("as_shifts", [True, False])
def test_a_dated_fast_track_is_there_only_while_it_is_listed(read, first, last, as_shifts):
    def rows(where, days):
        dates = [(pd.Timestamp("2025-01-06") + pd.Timedelta(days=day)).date() for day in days]
        row = "d,Seen,{1},{0} 10:00,1,{0} 22:00\n" if as_shifts else "d,Seen,{1},{0} 10:00,1\nd,Seen,{1},{0} 22:00,0\n"
        return "".join(row.format(date, where) for date in dates)

    header = f"pool,activities,where,from,servers{',to' * as_shifts}\n"
    (pool,) = read(rows("", range(84)) + rows("acuity=5", range(first, last)), header)
    noons = as_minutes(pd.Timestamp("2025-01-06 12:00")) + DAY * np.arange(90)
    on_duty = pool.reserved[0].shifts(noons[0], noons[-1]).at(noons)
    assert np.flatnonzero(on_duty).tolist() == list(range(first, last if last < 84 else 90))


@pytest.mark.parametrize(("typed", "ages"), [("age<18", {"max": 17}), ("age>17; age<=64", {"min": 18, "max": 64})])
def test_a_scenario_can_close_a_track_that_is_reserved_by_age(read, log, typed, ages):
    roster = Roster(read(f"doctors,Seen,,,00:00,2\ndoctors,Seen,,{typed},00:00,1\n"))
    closed = flowtwin.Scenario("closed", capacity={"pool": "doctors", "servers": 0, "where": {"age": ages}})
    assert not resolve(closed, log.activities, {"age": None}, roster).roster.pools[0].reserved


@pytest.mark.parametrize(
    ("rows", "options", "says"),
    [
        ("doctors,Seen,,,00:00,2\nnurses,Seen,,,00:00,2", {"starts": ("Seen",)}, 'shares "Seen" with "nurses"'),
        ("beds,Roomed|Seen,end,,00:00,9", {"parallel": ("Roomed", "Seen")}, "which run side by side"),
    ],
)
def test_pools_that_the_log_cannot_tell_apart_are_refused(read, log, rows, options, says):
    with pytest.raises(InputError, match=says):
        flowtwin.study_staffing(replace(log, options=replace(log.options, **options)), Roster(read(rows)))


@pytest.mark.parametrize(
    ("rows", "says"),
    [
        ("beds,Roomed,Triage,,00:00,9", 'row 3: .* held until "Triage", which comes before "Roomed"'),
        ("beds,Roomed,Gone,,00:00,9", 'row 3: in "held_until", the activity "Gone" is not in the log'),
        ("beds,Roomed,Home,,00:00,9\nbeds,Roomed,Seen,,08:00,9", 'row 4: .* another "held_until" than in row 3'),
        ("nurse,Seen,,,08:00,2", 'row 3: the pool "nurse" does the same work as "nurses"'),
        ("doctors,Seen,,zone=B,00:00,1", 'row 3: "where" names the attribute "zone"'),
        ("doctors,Seen,,acuity=7,00:00,1", 'row 3: "where" names the value "7"'),
        ("doctors,Seen,,minors,00:00,1", 'row 3: where is "minors"'),
        ("doctors,Seen,,acuity!=1,00:00,1", 'row 3: where is "acuity!=1"'),
        ("doctors,Seen,,acuity=4|5,00:00,1", "row 3: .* 36 other cases need them too, and no server may take those"),
    ],
)
def test_a_mistake_is_refused_with_its_row(read, rows, says):
    with pytest.raises(InputError, match=rf"roster\.csv.*{says}"):
        read(f"nurses,Seen,,,00:00,1\n{rows}\n")
