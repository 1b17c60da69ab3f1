import numpy as np
import pandas as pd
import pytest

from flowtwin.clock import DAY, HOUR, as_minutes
from flowtwin.logs import LogOptions, read_log
from flowtwin.logs.coverage import covered
from flowtwin.logs.kpis import kpis


def whole_ids(log):
    return set(log.cases["id"][log.whole])


def untouched(frame, removed):
    return set(frame["case_id"]) - set(frame["case_id"][removed])


@pytest.mark.parametrize(("days", "seed"), [(0.05, 0), (0.5, 1), (3, 2), (7, 3)])
def test_a_complete_log_loses_no_visit(department, days, seed):
    log = read_log(department(days, seed=seed))
    assert log.whole.all()
    assert len(covered(log)) == 1


@pytest.mark.parametrize("end", [(), ("Discharged", "Admitted", "Transferred")])
def test_an_extract_cut_by_event_time_scores_only_the_visits_inside_it(department, end):
    frame = department(days=5)
    inside = frame["timestamp"].between("2025-01-07 13:00", "2025-01-10 13:00")
    log = read_log(frame[inside], LogOptions(end=end))
    assert whole_ids(log) == untouched(frame, ~inside)
    assert len(log.cases) == frame["case_id"][inside].nunique()


def test_a_queue_that_waits_longer_than_any_before_it_is_still_running(department):
    frame = department(days=5)
    first = frame.groupby("case_id")["timestamp"].transform("min")
    stuck = (first > "2025-01-10 04:00") & (frame["acuity"] == 5)
    removed = (frame["timestamp"] > "2025-01-11") | (stuck & ~frame["activity"].isin(["Arrival", "Triage"]))
    assert whole_ids(read_log(frame[~removed])) == untouched(frame, removed)


def test_where_any_activity_can_be_last_cases_far_from_the_edge_are_whole():
    rng = np.random.default_rng(0)
    case = np.repeat(np.arange(1500), rng.geometric(0.3, 1500))
    hours = case + pd.Series(rng.exponential(5, len(case))).groupby(case).cumsum()
    times = pd.Timestamp("2025-01-06") + pd.to_timedelta(hours, unit="h")
    frame = pd.DataFrame({"case_id": case, "activity": rng.choice(list("ABC"), len(case)), "timestamp": times})
    log = read_log(frame[hours < 1400])
    running = ~log.cases["finished"].to_numpy()
    assert running.any()
    assert (log.done.max() - log.departure[running]).max() < 10 * HOUR


def test_with_named_ends_a_case_is_finished_only_by_one_of_them_or_by_leaving(read):
    log = read("a,Out,2025-03-14 08:00\nb,Gone,2025-03-14 09:00\nc,In,2025-03-14 10:00", end=("Out",), left=("Gone",))
    assert log.whole.tolist() == [True, True, False]


@pytest.mark.parametrize("hours", [4, 72])
def test_a_hole_in_the_extract_is_not_covered_and_the_visits_that_it_cuts_are_not_whole(department, hours):
    frame, start = department(), pd.Timestamp("2025-01-09 10:00")
    hole = frame["timestamp"].between(start, start + pd.Timedelta(hours=hours))
    log = read_log(frame[~hole])
    (_, stop), (resume, _) = covered(log) - as_minutes(start)
    assert -HOUR < stop <= 0 <= resume - hours * HOUR < HOUR
    assert whole_ids(log) == untouched(frame, hole)


def test_a_closed_day_is_a_gap_but_nights_and_weekends_are_not(department):
    def office(times):
        return (times.day_of_week < 5) & (times.hour * 60 + times.minute >= 450) & (times.hour < 17)

    assert len(covered(read_log(department(28, is_open=office)))) == 1
    log = read_log(department(28, is_open=lambda times: office(times) & (times.day != 15)))
    (_, stop), (resume, _) = covered(log)
    assert stop < as_minutes(pd.Timestamp("2025-01-15")) < resume < stop + 2 * DAY
    assert log.whole.all()


def test_a_sparse_log_has_no_gaps(department):
    assert len(covered(read_log(department(days=400, per_hour=0.08)))) == 1


def test_a_log_until_an_instant_is_the_extract_taken_then(department):
    frame, instant = department(days=3), pd.Timestamp("2025-01-08 15:00")
    earlier, extract = read_log(frame).until(as_minutes(instant)), read_log(frame[frame["timestamp"] <= instant])
    pd.testing.assert_frame_equal(earlier.events, extract.events)
    pd.testing.assert_frame_equal(earlier.cases, extract.cases)
    assert kpis(earlier) == kpis(extract)
