import json
import subprocess
import sys
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest

from flowtwin.clock import as_times
from flowtwin.errors import InputError
from flowtwin.logs import LogOptions, read_log
from flowtwin.logs.kpis import kpis, visits
from flowtwin.logs.limits import MAX_ACTIVITIES, MAX_CASE_EVENTS

XES = """<?xml version="1.0" encoding="UTF-8"?>
<log xmlns="http://www.xes-standard.org/">
<trace><string key="concept:name" value="NA"/><int key="age" value="40"/>
<event><string key="concept:name" value="In"/><date key="time:timestamp" value="2025-07-01T08:00:00+02:00"/></event>
<event><string key="concept:name" value="Out"/><date key="time:timestamp" value="2025-07-01T09:00:00+02:00"/></event>
</trace><trace><string key="concept:name" value="hollow"/></trace></log>"""


def route(log):
    return log.events["activity"].tolist()


def test_importing_the_reader_loads_no_slow_library():
    check = "import sys, flowtwin.logs; print({'torch', 'numba', 'pm4py'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", check], text=True).strip() == "set()"


def test_the_order_of_rows_does_not_matter(department):
    frame = department(days=2)
    ordered, shuffled = read_log(frame), read_log(frame.sample(frac=1, random_state=0))
    pd.testing.assert_frame_equal(ordered.events, shuffled.events)
    pd.testing.assert_frame_equal(ordered.cases, shuffled.cases)


def test_ties_keep_the_order_of_the_file_and_its_direction(read):
    rows = ["a,Triage,2025-03-14 08:00", "a,Register,2025-03-14 08:00", "a,Out,2025-03-14 09:00"]
    assert route(read("\n".join(rows))) == route(read("\n".join(rows[::-1]))) == ["Triage", "Register", "Out"]


def test_ids_are_text(read):
    ids = ["a", "007", "7", "7.0", "NA", "null", "None"]
    assert read("\n".join(f"{name},In,2025-03-14 08:00" for name in ids)).cases["id"].tolist() == ids


def test_ids_that_a_spreadsheet_rounded_are_refused(read):
    with pytest.raises(InputError, match="row 3: a spreadsheet has rounded"):
        read("a,In,2025-03-14 08:00\n1.23457E+11,In,2025-03-14 08:00")


def test_spellings_make_no_new_activity_and_options_follow_the_log(read):
    log = read("a,Seen,2025-03-14 08:00\nb, SEEN,2025-03-14 09:00\nc,Seen ,2025-03-14 10:00", seen=("seen",))
    assert log.activities == log.options.seen == ("Seen",)


@pytest.mark.parametrize("flag", ["seen", "left", "end"])
def test_an_unknown_activity_is_refused_with_the_known_ones(read, flag):
    with pytest.raises(InputError, match=f'no activity "Doctor". Give --{flag} one of "In"'):
        read("a,In,2025-03-14 08:00", **{flag: ("Doctor",)})


def test_a_missing_column_is_named(read):
    with pytest.raises(InputError, match=r"usual name for the time\. Give --time"):
        read("case_id,activity\na,In")


def test_the_options_of_a_log_read_a_later_export_in_the_same_way(read):
    options = read("a,In,13/03/2025 08:00").options
    later = read("a,In,03/04/2025 08:00", **json.loads(json.dumps(asdict(options))))
    assert as_times(later.arrival).month.tolist() == [4]


def test_lifecycle_rows_fold_into_steps(read):
    log = read("""
        case_id,activity,lifecycle:transition,timestamp
        a,In,COMPLETE,2025-03-14 08:00
        a,Seen,SCHEDULE,2025-03-14 08:01
        a,Seen,START,2025-03-14 08:05
        a,Seen,START,2025-03-14 08:20
        a,Seen,COMPLETE,2025-03-14 08:45
        b,In,COMPLETE,2025-03-14 08:00
        b,Seen,START,2025-03-14 08:30
    """)
    assert route(log) == ["In", "Seen", "In"]
    assert log.done[1] - log.events["start"][1] == 25
    assert log.set_aside["row"].tolist() == [4, 8]
    assert log.whole.tolist() == [True, False]


def test_overlapping_steps_give_no_negative_duration(read):
    log = read("""
        case_id,activity,start_time,end_time
        a,Lab,2025-03-14 08:00,2025-03-14 09:30
        a,Imaging,2025-03-14 08:20,2025-03-14 08:50
    """)
    assert route(log) == ["Imaging", "Lab"]
    assert (log.done - log.ready).tolist() == [50, 40]


def test_an_arrival_column_starts_the_stay_unless_it_holds_no_times(read):
    header = "case_id,activity,timestamp,arrival\n"
    assert kpis(read(header + "a,Out,2025-03-14 09:00,2025-03-14 08:15"))["los_mean"] == 45
    assert "arrival" not in read(header + "a,Out,2025-03-14 09:00,ambulance").reading.columns


def test_a_row_per_visit_skips_blank_steps_and_needs_no_id(read):
    log = read(
        """
        Arrived,Seen By Doctor,Left
        2025-03-14 08:00,2025-03-14 08:40,2025-03-14 10:00
        2025-03-14 09:00,NULL,2025-03-14 10:00
        2025-03-14 09:00,NULL,2025-03-14 10:00
        2025-03-14 09:30,,
        """,
        steps=("arrived", "seen_by_doctor", "left"),
        seen=("Seen By Doctor",),
    )
    assert log.whole.tolist() == [True, True, True, False]
    assert (kpis(log)["los_mean"], kpis(log)["tpia_mean"]) == (80, 40)


def test_an_id_that_returns_with_another_arrival_is_another_visit(read):
    rows = [f"7,2025-03-{day} 08:00,2025-03-{day} 09:00" for day in (14, 14, 15)]
    log = read("\n".join(["visit,in,out", *rows]), steps=("in", "out"))
    assert visits(log)["los"].tolist() == [60, 60]
    assert log.cases["id"].is_unique
    assert log.set_aside["row"].tolist() == [3]


@pytest.mark.parametrize(
    ("column", "cell", "reason"),
    [
        ("timestamp", "yesterday", 'cannot be read ("yesterday")'),
        ("timestamp", "", "has no time"),
        ("timestamp", "2052-01-06 08:00:00", "far outside the period"),
        ("activity", "", "has no activity"),
    ],
)
def test_a_broken_row_is_listed_and_its_case_is_not_scored(department, write, column, cell, reason):
    frame = department(days=1).astype(str)
    frame.loc[500, column] = cell
    log = read_log(write(frame.to_csv(index=False)))
    ((row, case, why),) = log.set_aside.to_numpy()
    assert (row, case) == (502, frame["case_id"][500])
    assert reason in why
    assert log.cases["id"][~log.whole].tolist() == [case]


def test_many_broken_rows_are_an_error(department):
    frame = department(days=1).astype(str)
    frame.loc[10::20, "timestamp"] = "#####"
    with pytest.raises(InputError, match=r"row 11 .*#####.*too many to set aside"):
        read_log(frame)


def test_two_overlapping_exports_in_one_file_give_the_log_of_one(department, write):
    frame = department(days=1)
    log = read_log(write(frame[:900].to_csv(index=False) + frame[600:].to_csv(index=False)))
    pd.testing.assert_frame_equal(log.events, read_log(frame).events)
    assert len(log.set_aside) == 301
    assert log.whole.all()


def test_limits_on_activities_and_trace_length_point_at_the_wrong_column():
    time = pd.Timestamp("2025-03-14") + pd.to_timedelta(np.arange(MAX_CASE_EVENTS + 1), unit="s")
    frame = pd.DataFrame({"case_id": "a", "activity": "In", "timestamp": time})
    with pytest.raises(InputError, match="Give --case"):
        read_log(frame)
    with pytest.raises(InputError, match="Give --activity"):
        read_log(frame.assign(activity=frame.index % (MAX_ACTIVITIES + 1)))


def test_xes_keeps_the_local_clock_and_prints_nothing(write, capfd):
    log = read_log(write(XES, "log.xes"), LogOptions(attributes=("age",)))
    assert as_times(log.clock.wall(log.done)).hour.tolist() == [8, 9]
    assert (log.cases["id"].tolist(), log.attributes["age"].tolist()) == (["NA"], [40])
    assert log.set_aside["case"].tolist() == ["hollow"]
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("name", ["", "NULL", "twice"])
def test_xes_traces_without_a_name_of_their_own_stay_apart(write, name):
    head, trace, _ = XES.replace('"NA"', f'"{name}"').split("<trace>")
    assert visits(read_log(write(f"{head}<trace>{trace}<trace>{trace}</log>", "log.xes")))["los"].tolist() == [60, 60]


@pytest.mark.parametrize(("later", "remedy"), [(False, "out of --attributes"), (True, "Export it with them")])
def test_a_blank_attribute_is_refused_with_a_remedy_that_the_command_has(write, later, remedy):
    path = write("case_id,activity,timestamp,acuity\na,In,2025-03-14 08:00,\n")
    with pytest.raises(InputError, match=remedy):
        read_log(path, LogOptions(attributes=("acuity",)), later_export=later)


def test_xes_that_is_cut_short_is_refused(write):
    with pytest.raises(InputError, match="cannot be read as XES"):
        read_log(write(XES[:-40], "log.xes"))


def test_a_pm4py_log_is_read(write):
    from pm4py.objects.log.importer.xes.variants import iterparse

    traces = iterparse.import_from_string(XES, {"show_progress_bar": False})
    assert kpis(read_log(traces))["los_mean"] == 60


@pytest.mark.parametrize("marker", ["", "NULL", r"\N", "#N/A", "nan"])
def test_rows_with_no_case_id_are_not_joined_into_a_case(read, marker):
    rows = [f"{case},In,2025-03-14 08:00\n{case},Out,2025-03-14 09:00" for case in ("a", "b", "c", "NA")]
    log = read("\n".join([*rows, f"{marker},In,2025-03-14 08:00", f"{marker},Out,2025-03-16 08:00"]))
    assert log.cases["id"].tolist() == ["a", "b", "c", "NA"]
    assert log.set_aside[["row", "reason"]].to_numpy().tolist() == [[10, "has no case id"], [11, "has no case id"]]
    assert kpis(log)["los_mean"] == 60


def test_visits_with_no_id_that_arrive_together_are_both_kept(read):
    rows = "visit,in,out\nNULL,2025-03-14 08:00,2025-03-14 09:00\nNULL,2025-03-14 08:00,2025-03-14 10:00"
    assert visits(read(rows, steps=("in", "out")))["los"].tolist() == [60, 120]


def test_rows_with_no_id_in_the_table_of_cases_do_not_clash(write):
    cases = write("case_id,acuity\nNULL,1\nNULL,2\na,3\n", "cases.csv")
    path = write("case_id,activity,timestamp\na,In,2025-03-14 08:00\n")
    assert read_log(path, LogOptions(attributes=("acuity",)), cases).attributes["acuity"].tolist() == [3]


@pytest.mark.parametrize("given", ["Assessment", ["Assessment"]])
def test_a_list_or_a_lone_name_serves_for_a_tuple_of_names(given):
    assert LogOptions(seen=given, attributes=given) == LogOptions(seen=("Assessment",), attributes=("Assessment",))
