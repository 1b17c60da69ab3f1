import csv

import numpy as np
import pandas as pd
import pytest

from flowtwin.errors import InputError
from flowtwin.logs import LogOptions, read_log, to_frame, write_csv, write_log
from flowtwin.logs.export import SUFFIXES

VISITS = """
case_id,activity,start,timestamp,arrival,resource,mode,age
007,=1+1,,2025-03-30 01:10{winter},2025-03-30 01:00{winter},Zoë,@home,40
007,<b>Out</b>,2025-03-30 01:20{winter},2025-03-30 03:30:01.25{summer},,,,
-1,<b>Out</b>,,2025-03-30 04:00{summer},2025-03-30 03:45{summer},,walk-in,
"""


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize(("winter", "summer"), [("", ""), ("+01:00", "+01:00"), ("+01:00", "+02:00")])
def test_a_written_log_is_read_back_unchanged(read, tmp_path, suffix, winter, summer):
    log = read(VISITS.format(winter=winter, summer=summer), attributes=("mode", "age"))
    write_log(log, path := tmp_path / f"out{suffix}")
    again = read_log(path, log.options)
    for part in ("events", "cases", "attributes"):
        pd.testing.assert_frame_equal(getattr(again, part), getattr(log, part), check_exact=True)
    assert again.clock == log.clock


@pytest.mark.filterwarnings("ignore")
def test_pm4py_reads_the_same_stays_from_xes(read, tmp_path):
    import pm4py

    log = read(VISITS.format(winter="+01:00", summer="+02:00"))
    write_log(log, path := tmp_path / "out.xes.gz")
    events = pm4py.read_xes(str(path))
    assert events["case:concept:name"].tolist() == ["007", "007", "-1"]
    assert events["concept:name"].tolist() == log.events["activity"].tolist()
    minutes = (events["time:timestamp"] - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(minutes=1)
    np.testing.assert_allclose(minutes, log.done, rtol=0, atol=1e-6)


def test_a_frame_has_the_local_clock_and_only_the_columns_that_say_something(department):
    frame = department(days=0.2)
    exported = to_frame(read_log(frame, LogOptions(timezone="Asia/Tokyo")))
    assert exported.columns.tolist() == ["case_id", "activity", "timestamp"]
    assert sorted(exported["timestamp"]) == frame["timestamp"].tolist()


def test_a_spreadsheet_sees_text_as_text_and_numbers_as_numbers(tmp_path):
    write_csv(pd.DataFrame({"=name": ["=1+1", "-x", "plain"], "change": [-1.5, 2, None]}), path := tmp_path / "t.csv")
    rows = list(csv.reader(path.read_text().splitlines()))
    assert rows == [["'=name", "change"], ["'=1+1", "-1.5"], ["'-x", "2.0"], ["plain", ""]]


@pytest.mark.parametrize(("name", "cause"), [("log.txt", "suffix"), ("missing/log.csv", "cannot be written")])
def test_a_path_that_cannot_be_written_gets_a_message(read, tmp_path, name, cause):
    with pytest.raises(InputError, match=cause):
        write_log(read("a,In,2025-03-14 08:00"), tmp_path / name)


def test_one_format_reads_all_the_times_of_a_csv_file(read, tmp_path):
    write_log(read(VISITS.format(winter="+01:00", summer="+02:00")), path := tmp_path / "out.csv")
    assert pd.to_datetime(pd.read_csv(path)["timestamp"], utc=True).dt.hour.tolist() == [0, 1, 2]


def test_names_that_xml_cannot_hold_are_written_to_xes_and_stay_apart(read, tmp_path):
    log = read(VISITS.format(winter="", summer=""), attributes=("mode",))
    log.events["activity"] = log.events["activity"].cat.rename_categories(["a\x01b", "a\x02b"])
    log.attributes["mode"] = ["walk\x1bin", "\uffff"]
    write_log(log, path := tmp_path / "out.xes")
    assert set(read_log(path).activities) == {"a\u2401b", "a\u2402b"}
