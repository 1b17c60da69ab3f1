import json
import shlex

from flowtwin.logs import LogOptions, inspect_log, read_log


def test_every_row_and_case_is_accounted_for(department, write):
    frame = department(days=2).astype(str)
    frame = frame[frame["timestamp"] < "2025-01-07 18:00"]
    path = write(frame.to_csv(index=False) + "Total,,,123\n")
    report = inspect_log(read_log(path))
    assert report.rows == report.events + len(report.set_aside) == len(frame) + 1
    assert report.cases == report.whole_cases + len(report.partial_cases) > report.whole_cases
    assert report.cases_set_aside == ("Total",)
    assert report.columns == {"case": "case_id", "activity": "activity", "time": "timestamp"}
    assert report.candidate_attributes == ("acuity",)


def test_the_json_of_a_log_with_no_whole_case_has_no_nan(read):
    log = read("in,out\n2025-03-14 08:00,", steps=("in", "out"))
    plain = json.loads(json.dumps(inspect_log(log).as_dict(), allow_nan=False))
    assert (plain["cases"], plain["events"], plain["activities"]) == (1, 1, ["in"])
    assert plain["kpis"]["los_mean"] is None


def test_the_fit_command_repeats_the_options_and_survives_a_shell(write):
    path = write("case_id,activity,timestamp,age\na,Doctor's $visit,14/03/2025 08:00,40\n", "my log.csv")
    report = inspect_log(read_log(path, LogOptions(seen=("doctor's $visit",), attributes=("age",))))
    options = ["--attributes", "age", "--seen", "Doctor's $visit", "--date-order", "dmy"]
    assert shlex.split(report.fit_command()) == ["flowtwin", "fit", str(path), *options, "--out", "twin"]


def test_visits_whose_end_was_never_recorded_are_pointed_out(department):
    frame = department(days=3)
    frame = frame[~frame["case_id"].isin(["V100", "V200"]) | frame["activity"].isin(["Arrival", "Triage"])]
    assert any('stop at "Triage"' in note and ": 2," in note for note in inspect_log(read_log(frame)).notes)


def test_a_stay_that_moves_the_mean_is_pointed_out(department):
    frame = department(days=1).astype(str)
    frame.loc[frame.index[frame["case_id"] == "V7"][-1], "timestamp"] = "2025-02-06 08:00:00"
    assert any('case "V7"' in note for note in inspect_log(read_log(frame)).notes)
