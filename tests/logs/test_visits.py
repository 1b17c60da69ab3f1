"""The rule of visits, and what counts as a step of one."""

import numpy as np
import pandas as pd
import pytest

from flowtwin.errors import InputError
from flowtwin.logs import LogOptions, inspect_log, read_log
from flowtwin.logs.kpis import kpis, visits

ENDS = ("Discharged", "Admitted", "Transferred")
STEPS = ("arrived", "seen", "departed")


def stays(log):
    return visits(log)["los"].round(6).tolist()


def on_one_day(header, *rows):
    """Each cell that is a time of day gets a date."""
    dated = [",".join(f"2025-03-14 {cell}" if ":" in cell else cell for cell in row.split(",")) for row in rows]
    return "\n".join([header, *dated])


def with_patient_numbers(frame):
    """Each patient comes about every two days."""
    return frame.assign(case_id=frame["case_id"].str[1:].astype(int) % 480)


@pytest.mark.parametrize("end", [(), ENDS])
def test_a_patient_number_as_the_id_gives_the_same_visits(department, end):
    frame = department(days=6)
    log = read_log(with_patient_numbers(frame), LogOptions(end=end))
    np.testing.assert_array_equal(log.done, read_log(frame).done)
    assert log.cases["id"].is_unique


def test_notes_between_the_visits_of_one_patient_belong_to_neither(department):
    frame = department(days=6)
    ends = frame[frame["activity"].isin(ENDS)].iloc[::3]
    notes = ends.assign(activity="Note signed", timestamp=ends["timestamp"] + pd.Timedelta(hours=8))
    log = read_log(with_patient_numbers(pd.concat([frame, notes])), LogOptions(end=ENDS))
    assert stays(log) == stays(read_log(frame))
    assert len(log.set_aside) == len(notes)
    assert any("--end" in note for note in inspect_log(read_log(pd.concat([frame, notes]))).notes)


def test_a_visit_with_no_end_is_not_joined_to_the_patients_next(department):
    frame = department(days=6)
    frame = frame[~((frame["case_id"] == "V5") & frame["activity"].isin(ENDS))]
    assert stays(read_log(with_patient_numbers(frame), LogOptions(end=ENDS))) == stays(
        read_log(frame, LogOptions(end=ENDS))
    )


def test_a_new_time_in_the_arrival_column_is_a_new_visit(read):
    rows = ["p,Seen,08:30,08:00", "p,Out,09:00,08:00", "p,Seen,15:10,15:00", "p,Out,15:30,15:00"]
    assert stays(read(on_one_day("case_id,activity,timestamp,arrival", *rows))) == [60, 30]


def test_a_stray_event_before_the_first_arrival_is_no_visit(department):
    frame = department(days=1)
    stray = frame.iloc[:1].assign(activity="Discharged", timestamp=frame["timestamp"][0] - pd.Timedelta(minutes=5))
    assert len(read_log(pd.concat([stray, frame])).cases) == frame["case_id"].nunique()


def test_a_case_that_goes_round_again_is_one_case(read):
    rows = [
        f"a,{activity},{8 + hour:02}:00" for hour, activity in enumerate(["Call", "Check", "Call", "Check", "Done"])
    ]
    assert stays(read(on_one_day("case_id,activity,timestamp", *rows))) == [240]


def test_events_that_a_join_has_repeated_count_once(department):
    frame = department(days=1)
    codes = pd.DataFrame({"case_id": [*frame["case_id"].unique(), "V3", "V3", "V9"]})
    log = read_log(frame.merge(codes.assign(diagnosis=codes.index)))
    pd.testing.assert_frame_equal(log.events, read_log(frame).events)
    assert log.whole.all()


def test_two_tests_that_are_done_together_are_two_steps(read):
    assert (
        len(
            read(on_one_day("case_id,activity,timestamp,test", "a,In,08:00,", "a,Lab,09:00,K", "a,Lab,09:00,Na")).events
        )
        == 3
    )


@pytest.mark.parametrize("id_column", ["csn", "visit_id", "MRN", "AttendanceKey"])
def test_a_visit_that_a_join_has_repeated_counts_once(read, id_column):
    rows = ["1,08:00,08:10,09:00,R07", "2,08:30,09:30,11:30,J18", "2,08:30,09:00,11:30,E11"]
    rows[2] = rows[2] if id_column in ("csn", "visit_id") else rows[1].replace("J18", "E11")
    log = read(on_one_day(f"{id_column},arrived,seen,departed,diagnosis", *rows), steps=STEPS)
    assert stays(log) == [60, 180]
    assert log.set_aside["row"].tolist() == [4]


def test_many_equal_visits_with_no_id_are_asked_about(read):
    text = on_one_day("in,out,code", *(f"08:{minute:02},10:00,{code}" for minute in range(20) for code in "AB"))
    with pytest.raises(InputError, match="--case"):
        read(text, steps=("in", "out"))
    assert len(read(text, steps=("in", "out"), case="").cases) == 40


def test_a_visit_without_its_departure_has_no_stay(read):
    assert stays(read(on_one_day("arrived,seen,departed", "07:30,07:50,", "08:00,08:20,08:50"), steps=STEPS)) == [50]


def test_a_visit_may_end_in_one_of_several_columns(read):
    text = on_one_day("arrived,admitted,discharged,gone", "08:00,11:00,,", "09:00,,10:00,", "10:00,,,10:30", "11:00,,,")
    assert stays(read(text, steps=("arrived", "admitted", "discharged", "gone"), left=("gone",))) == [180, 60, 30]


def test_a_visit_begins_at_its_earliest_time_unless_that_is_being_seen(read):
    rows = ["09:10,09:00,09:30,10:00", ",10:00,10:30,11:00", ",,11:00,11:40", ",,,12:00"]
    log = read(on_one_day("in,triaged,seen,out", *rows), steps=("in", "triaged", "seen", "out"), seen=("seen",))
    assert visits(log)[["tpia", "los"]].to_numpy().tolist() == [[30, 60], [30, 60]]
    assert len(log.cases) == 4


def test_a_departure_before_the_arrival_is_refused(read):
    with pytest.raises(InputError, match='"out" before the arrival'):
        read(on_one_day("in,out", "23:00,01:00"), steps=("in", "out"))


def test_the_ending_names_the_last_step_and_those_who_left_were_not_seen(read):
    rows = ["08:00,08:20,10:00,Home", "08:10,08:50,12:10,", "08:20,10:20,10:20,Did not wait", "08:30,,,did not wait"]
    text = on_one_day("arrived,seen,departed,status", *rows)
    log = read(text, steps=STEPS, seen=("seen",), ending="status", left=("DID NOT WAIT",), end=("departed",))
    assert log.events["activity"].tolist()[:8] == [*STEPS[:2], "Home", *STEPS, "arrived", "Did not wait"]
    assert [kpis(log)[name] for name in ("tpia_mean", "los_mean", "left_share")] == [30, 160, 0.5]


def test_the_ending_also_names_the_last_of_a_visits_events(read):
    rows = [
        "a,In,08:00,Home",
        "a,Seen,08:20,Home",
        "a,Out,09:00,Home",
        "b,In,08:00,Left",
        "b,Seen,09:00,",
        "b,Out,09:00,",
    ]
    log = read(on_one_day("case_id,activity,timestamp,how", *rows), seen=("Seen",), ending="how", left=("Left",))
    assert [kpis(log)[name] for name in ("tpia_mean", "left_share")] == [20, 0.5]


def test_the_resource_of_a_visit_row_did_the_seen_step(read):
    log = read(
        on_one_day("arrived,seen,departed,doctor", "08:00,08:20,09:00,D1"),
        steps=STEPS,
        seen=("seen",),
        resource="doctor",
    )
    assert log.events["resource"].isna().tolist() == [True, False, True]


@pytest.mark.parametrize("heading", ["lifecycle:transition", "event_type", "Status", "phase of the step"])
@pytest.mark.parametrize("words", ["start complete", "BEGIN END", "In Progress|Done", "started finished"])
def test_a_lifecycle_is_found_under_any_heading_and_being_seen_counts_from_its_start(read, heading, words):
    start, end = words.split("|" if "|" in words else " ")
    rows = [f"a,In,{end},08:00", f"a,Seen,{start},08:20", f"a,Seen,{end},08:45", f"a,Out,{end},09:00"]
    log = read(on_one_day(f"case_id,activity,{heading},timestamp", *rows), seen=("Seen",))
    assert (len(log.events), kpis(log)["tpia_mean"]) == (3, 20)


@pytest.mark.parametrize("word", ["requested", "Cancelled", "parked"])
def test_only_a_completion_is_a_step(read, word):
    rows = ["a,In,complete,08:00", "a,Out,complete,09:00", f"a,Imaging,{word},11:00"]
    assert stays(read(on_one_day("case_id,activity,status,timestamp", *rows))) == [60]


def test_a_word_that_may_be_the_completion_is_asked_about(read):
    text = on_one_day(
        "case_id,activity,lifecycle,timestamp", "a,In,complete,08:00", "a,Seen,start,08:10", "a,Seen,over,08:30"
    )
    with pytest.raises(InputError, match='"over", which may or may not complete'):
        read(text)
    assert len(read(text, lifecycle="").events) == 3


def test_the_status_of_a_whole_visit_is_no_lifecycle(read):
    rows = ["a,In,Closed,08:00", "a,Out,Closed,09:00", "b,In,Cancelled,08:00", "b,Out,Cancelled,08:30"]
    assert stays(read(on_one_day("case_id,activity,status,timestamp", *rows))) == [60, 30]


def test_an_instance_pairs_each_start_with_its_own_completion(read):
    rows = ["a,Lab,start,1,08:00", "a,Lab,start,2,08:10", "a,Lab,complete,1,08:30", "a,Lab,complete,2,09:00"]
    log = read(on_one_day("case_id,activity,lifecycle:transition,concept:instance,timestamp", *rows))
    assert (log.done - log.events["start"]).tolist() == [30, 50]


def test_an_activity_that_never_has_an_end_is_an_instant(read):
    columns = on_one_day("case_id,activity,start,end", "a,In,08:00,", "a,Seen,08:20,08:40", "a,Out,09:00,")
    rows = ["a,In,start,08:00", "a,Seen,start,08:20", "a,Seen,complete,08:40", "a,Out,start,09:00"]
    for text in (columns, on_one_day("case_id,activity,lifecycle,timestamp", *rows)):
        assert visits(read(text, seen=("Seen",)))[["tpia", "los"]].to_numpy().tolist() == [[20, 60]]


def test_a_step_that_is_under_way_leaves_its_visit_unfinished(read):
    rows = ["a,In,08:00,", "a,Seen,08:20,08:40", "b,In,08:30,", "b,Seen,08:45,"]
    assert read(on_one_day("case_id,activity,start,end", *rows)).whole.tolist() == [True, False]


def events(read, *rows, columns="timestamp", **options):
    return read(on_one_day(f"case_id,activity,{columns}", *rows), **options)


def test_someone_who_left_and_came_back_has_two_visits(read):
    rows = ["a,In,08:00", "a,Left,09:00", "a,In,15:00", "a,Out,17:00"]
    assert stays(events(read, *rows, left=("Left",))) == [60, 120]


def test_a_return_by_another_door_is_a_new_visit(read):
    rows = ["a,In,08:00", "a,Seen,08:30", "a,Out,09:00", "a,Ambulance,15:00", "a,Seen,16:30", "a,Out,17:00"]
    assert stays(events(read, *rows, end=("Out",))) == [60, 120]


def test_an_arrival_days_after_a_visit_with_no_end_is_a_new_visit(read):
    rows = "a,In,2025-03-14 08:00\na,In,2025-03-20 08:00\na,Out,2025-03-20 09:00"
    assert stays(read(rows, end=("Out",))) == [60]


def test_a_patients_status_is_no_lifecycle(read):
    rows = ["a,In,Waiting,08:00", "a,Seen,In progress,08:30", "a,Out,Closed,10:00"]
    assert len(events(read, *rows, columns="status,timestamp").events) == 3


def test_an_arrival_that_is_only_ever_created_is_still_the_arrival(read):
    rows = ["a,In,created,08:00", "a,Seen,start,08:30", "a,Seen,complete,09:00"]
    assert stays(events(read, *rows, columns="status,timestamp")) == [60]


def test_a_common_activity_is_not_lost_to_an_unknown_word(read):
    rows = [row for case in "abcde" for row in (f"{case},In,complete,08:00", f"{case},Out,gone,09:00")]
    with pytest.raises(InputError, match='"gone"'):
        events(read, *rows, columns="lifecycle,timestamp")


@pytest.mark.parametrize(
    ("columns", "consultation"),
    [
        ("lifecycle,timestamp", ["started,08:10", "in progress,08:30", "complete,08:40"]),
        ("lifecycle,timestamp", ["start,08:10"]),
        ("start,end", ["08:10,"]),
        ("start,end", ["08:10,11:00"]),
    ],
)
def test_being_seen_counts_from_its_start_however_its_end_is_charted(read, columns, consultation):
    other = ["b,Seen,08:10,08:30"] if columns == "start,end" else ["b,Seen,start,08:10", "b,Seen,complete,08:30"]
    rows = ["a,In,,08:00", *(f"a,Seen,{cells}" for cells in consultation), "a,Out,,09:00", *other]
    log = events(read, *rows, columns=columns, seen=("Seen",), end=("Out",))
    assert visits(log)[["tpia", "los"]].to_numpy().tolist() == [[10, 60]]


def test_any_row_of_a_joined_visit_may_give_its_ending(read):
    text = on_one_day("csn,arrived,seen,departed,code", "1,08:00,08:50,09:00,", "1,08:00,08:50,09:00,7.0")
    assert kpis(read(text, steps=STEPS, seen=("seen",), ending="code", left=("7",)))["left_share"] == 1


def test_a_column_that_follows_the_departure_is_no_part_of_the_stay(read):
    assert stays(
        read(on_one_day("arrived,departed,coded", "08:00,09:00,21:00"), steps=("arrived", "departed", "coded"))
    ) == [60]


def test_a_last_column_that_many_visits_lack_is_asked_about(read):
    text = on_one_day("in,xray,out", *(f"08:{minute:02},09:00,{'10:00' * (minute % 2)}" for minute in range(60)))
    with pytest.raises(InputError, match="--end"):
        read(text, steps=("in", "xray", "out"))
    assert len(stays(read(text, steps=("in", "xray", "out"), end=("out",)))) == 30
